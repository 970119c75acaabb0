"""Python objects for results: arrays on the pool's blocks, and capsules that release the blocks.

A capsule runs no Python code when it dies, so it cannot swallow a Ctrl-C as `__del__` would.
"""

from __future__ import annotations

from serrate.backend.llvm import PTR, Function, Module
from serrate.ir.types import I32, I64

# What is imported from NumPy's C interface, with each one's place in its table.
NUMPY_API = {"serrate_ndarray": 2, "serrate_new_array": 94, "serrate_set_base": 282}


def define(module: Module) -> None:
    _drop(Function(module, "serrate_drop", [PTR]))
    _view(Function(module, "serrate_view", [PTR, PTR, I64], PTR))


def _drop(fn: Function) -> None:
    block = fn.call("PyCapsule_GetPointer", PTR, fn.params[0], fn.const(0, PTR))
    fn.call("serrate_release", None, block)


def _view(fn: Function) -> None:
    """The builtin `view(address, dtype, count, owner)`: a read-only array that holds `owner`."""
    address, dtype, count, owner = (fn.params[1].at(k, I64).load(PTR) for k in range(4))
    shape, null, flags = fn.stack(8), fn.const(0, PTR), fn.const(0, I32)
    shape.store(fn.call("PyLong_AsLongLong", I64, count))
    data = fn.call("PyLong_AsVoidPtr", PTR, address)
    fn.call("Py_IncRef", None, dtype)  # both calls below take over a reference
    described = (fn.symbol("serrate_ndarray"), dtype, fn.const(1, I32), shape, null)
    array = fn.call("serrate_new_array", PTR, *described, data, flags, null)
    with fn.when(array.ne(0) & data.ne(0)):
        fn.call("Py_IncRef", None, owner)
        fn.call("serrate_set_base", I32, array, owner)
    fn.ret(array)
