"""Loads the support library, and holds the state that it keeps: the memory pool and the team."""

from __future__ import annotations

import ctypes
import os
import struct
import threading
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from serrate.backend import machine, native
from serrate.backend.llvm import Module
from serrate.backend.native.layout import State
from serrate.backend.native.objects import NUMPY_API
from serrate.runtime.cache import cached

POOL_BYTES = 512 << 20

# Aligned, so that the fields meant to have a cache line to themselves do.
_memory = ctypes.create_string_buffer(8 * State.SIZE + 64)
ctypes.pythonapi.Py_IncRef(ctypes.py_object(_memory))  # workers may still be spinning at exit
_address = -(-ctypes.addressof(_memory) // 64) * 64
_state = (ctypes.c_int64 * State.SIZE).from_address(_address)


def _reset() -> None:
    """A forked child has none of the workers, and another thread may have held the pool's lock."""
    in_use = _state[State.IN_USE]
    ctypes.memset(_address, 0, 8 * State.SIZE)
    _state[State.POOL_LIMIT], _state[State.IN_USE] = POOL_BYTES, in_use
    _state[State.MAIN_THREAD] = threading.main_thread().ident or 0


_reset()
os.register_at_fork(after_in_child=_reset)


def pack(module: Module, target: machine.Machine) -> bytes:
    """Object code, after a line each for the names that it defines and that it needs from us."""
    needs = [
        name
        for name in module.declarations
        if name.startswith("serrate_") and name not in module.functions
    ]
    header = f"{' '.join(module.functions)}\n{' '.join(needs)}\n"
    return header.encode() + target.object_code(str(module))


def link(packed: bytes, target: machine.Machine, exports: Sequence[str] = ()) -> machine.Library:
    defines, needs, code = packed.split(b"\n", 2)
    imports = {name: _symbol(name, target) for name in needs.decode().split()}
    return machine.load(code, exports or defines.decode().split(), imports)


def _symbol(name: str, target: machine.Machine) -> int:
    if name == "serrate_state":
        return _address
    if name in NUMPY_API:
        table = _pointer_in(np._core.multiarray._ARRAY_API, None)  # type: ignore[attr-defined]
        return ctypes.c_int64.from_address(table + 8 * NUMPY_API[name]).value
    return _library(native.library_of(name), target)[name]


@cache
def _library(name: str, target: machine.Machine) -> machine.Library:
    def make() -> bytes:
        module = Module(has_cheap_masks=target.vector_bytes == 64)
        native.LIBRARIES[name](module)
        return pack(module, target)

    library = link(cached((name, target.name), make), target)
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(library))  # never unloaded, as workers run in it
    return library


def _from_python(name: str, result: Any, *params: Any) -> Any:
    return ctypes.PYFUNCTYPE(result, *params)((name, ctypes.pythonapi))


_new_builtin = _from_python(
    "PyCFunction_NewEx", ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p
)
_pointer_in = _from_python(
    "PyCapsule_GetPointer", ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p
)
_METH_FASTCALL = 0x80
_BUILTIN_NAME = b"compiled"
_address_of = _from_python("PyBytes_AsString", ctypes.c_void_p, ctypes.py_object)


def builtin(address: int, library: object) -> Callable[..., Any]:
    """Machine code as a Python function, which is far quicker to call than one of ctypes."""
    # A `PyMethodDef`. The function reads it as it dies, and by then the collector of cycles would
    # have emptied a structure of ctypes.
    definition = struct.pack("PPiP", _address_of(_BUILTIN_NAME), address, _METH_FASTCALL, 0)
    return _new_builtin(_address_of(definition), (definition, library), None)  # type: ignore[no-any-return]


@cache
def viewer() -> Callable[[int, np.dtype[Any], int, object], np.ndarray]:
    """`view(address, dtype, count, owner)` makes a read-only array that keeps `owner` alive."""
    return builtin(_symbol("serrate_view", machine.current_machine()), None)


class MemoryUse(NamedTuple):
    in_use: int
    peak: int  # since this was last asked
    pooled: int


def memory_use() -> MemoryUse:
    """The bytes that compiled code holds, for results and scratch."""
    use = MemoryUse(_state[State.IN_USE], _state[State.PEAK], _state[State.POOLED])
    _state[State.PEAK] = use.in_use
    return use
