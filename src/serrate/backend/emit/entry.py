"""The way in from Python: a builtin function, `entry(bound, threads, host)`.

`bound` is what the binder returned, and `host` serves host calls. The result is a tuple with an
item for each result's word. A buffer has two: its address and what keeps it alive, or else None
and the argument that it is. If the program fails, the result is the run's words, as bytes.
"""

from __future__ import annotations

from collections.abc import Sequence

from serrate.backend.emit.frame import from_word, to_word
from serrate.backend.llvm import PTR, Function, Module, Value, select
from serrate.backend.native.layout import HEADER_BYTES, Header, Run, field, read, write
from serrate.ir.nodes import Atom, Func, Size, Var, walk
from serrate.ir.types import F64, I32, I64, U64, Buffer

ENTRY = "entry"
FIRST_ARGUMENT = 2  # in `bound`, after the two numbers that describe the rows


def result_words(results: Sequence[Atom]) -> list[int]:
    """The word at which each result starts, and last the number of words."""
    starts = [0]
    for atom in results:
        starts.append(starts[-1] + 1 + isinstance(atom.type, Buffer))
    return starts


def packed_words(fn: Function, values: Sequence[Value]) -> Value:
    words = fn.stack(8 * max(len(values), 1))
    for k, value in enumerate(values):
        write(words, k, to_word(value))
    return words


def measured(func: Func) -> list[Var]:
    """The parameters whose sizes follow the arguments."""
    asked = {stmt.args[0] for stmt in walk(func.body) if isinstance(stmt.op, Size)}
    return [param for param in func.body.params if param in asked]


def entry(module: Module, func: Func, callee: str) -> None:
    params, words = func.body.params, result_words(func.body.results)
    fn = Function(module, ENTRY, [PTR, PTR, I64], PTR)
    bound, threads, host = (read(fn.params[1], k, PTR) for k in range(3))
    given = {
        p: fn.call("PyTuple_GetItem", PTR, bound, k) for k, p in enumerate(params, FIRST_ARGUMENT)
    }
    args = [_unboxed(param, given[param]) for param in params]
    args += [_array_size(given[param]) for param in measured(func)]
    run = fn.stack(size := 8 * (Run.RESULTS + words[-1]))
    fn.call("memset", PTR, run, fn.const(0, I32), size)
    write(run, Run.THREADS, fn.call("PyLong_AsLongLong", I64, threads))
    write(run, Run.HOST, host)
    write(run, Run.CALLER, fn.call("pthread_self", I64))
    write(run, Run.THREAD_STATE, thread := fn.call("PyEval_SaveThread", PTR))
    out = field(run, Run.RESULTS)
    fn.call(callee, I32, run, 0, packed_words(fn, args), out)
    fn.call("PyEval_RestoreThread", None, thread)
    with fn.when(read(run, Run.FAILED).ne(0), rarely=True):
        with fn.when(fn.call("PyErr_Occurred", PTR).ne(0)):  # from a signal's handler
            fn.ret(0)
        fn.ret(fn.call("PyBytes_FromStringAndSize", PTR, run, 8 * int(Run.RESULTS)))
    made = fn.call("PyTuple_New", PTR, words[-1])
    with fn.when(made.eq(0), rarely=True):
        fn.ret(0)
    for k, item in enumerate(_boxed(func, out, given, bound)):
        fn.call("PyTuple_SetItem", I32, made, k, item)
    with fn.when(fn.call("PyErr_Occurred", PTR).ne(0), rarely=True):  # no memory for an item
        fn.call("Py_DecRef", None, made)
        fn.ret(0)
    fn.ret(made)


def _array_field(array: Value, k: int) -> Value:
    """After the object's header, a NumPy array has its data, its number of axes and its shape."""
    return array.at(object.__basicsize__ + 8 * k)


def _array_size(array: Value) -> Value:
    size = array.fn.cell(array.fn.const(1, I64))
    with array.fn.count(_array_field(array, 1).load(I32).cast(I64)) as axis:
        size.set(size.get() * _array_field(array, 2).load(PTR).at(axis, I64).load(I64))
    return size.get()


def _unboxed(param: Var, item: Value) -> Value:
    if isinstance(param.type, Buffer):
        return _array_field(item, 0).load(PTR)
    if param.type.is_float:
        return item.fn.call("PyFloat_AsDouble", F64, item)
    return item.fn.call("PyLong_AsUnsignedLongLongMask", I64, item)


def _boxed(func: Func, out: Value, given: dict[Var, Value], bound: Value) -> list[Value]:
    """New references, one for each word."""
    fn, results = out.fn, list(zip(func.body.results, result_words(func.body.results)))
    made = [word for atom, word in results if isinstance(atom.type, Buffer) and atom not in given]
    null, capsules = fn.const(0, PTR), {word: fn.cell(bound) for word in made}
    for word, capsule in capsules.items():
        with fn.when((block := read(out, word + 1, PTR)).ne(0)):
            capsule.set(fn.call("PyCapsule_New", PTR, block, null, fn.symbol("serrate_drop")))

    def shared(item: Value) -> Value:
        fn.call("Py_IncRef", None, item)
        return item

    def owner(word: int) -> Value:
        """A result with no block of its own lies in another's, or else in an argument."""
        found = fn.cell(capsules[word].get())
        with fn.when(read(out, word + 1).eq(0)):
            for other in made if len(made) > 1 else ():
                with fn.when((block := read(out, other + 1, PTR)).ne(0)):
                    size = read(block, Header.BYTES, U64) - HEADER_BYTES
                    is_inside = read(out, word, U64) - block.bitcast(U64) < size
                    found.set(select(is_inside, capsules[other].get(), found.get()))
            shared(found.get())
        return found.get()

    items = []
    for atom, word in results:
        if isinstance(atom, Var) and isinstance(atom.type, Buffer) and atom in given:
            items += [shared(fn.symbol("_Py_NoneStruct")), shared(given[atom])]
        elif isinstance(atom.type, Buffer):
            items += [fn.call("PyLong_FromVoidPtr", PTR, read(out, word, PTR)), owner(word)]
        else:
            maker = _MAKERS[atom.type.kind]
            items.append(fn.call(maker, PTR, to_word(from_word(field(out, word), atom.type))))
    return items


_MAKERS = {
    "b": "PyBool_FromLong",
    "i": "PyLong_FromLongLong",
    "u": "PyLong_FromUnsignedLongLong",
    "f": "PyFloat_FromDouble",
}
