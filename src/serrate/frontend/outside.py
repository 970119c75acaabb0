"""Objects that belong to the caller."""

from __future__ import annotations

import sys
import types
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any


@dataclass(eq=False)
class Outside:
    """An object with no staged form. `place` is the binder's name for it.

    `role` says what it is to the user, for when they try to change it.
    """

    obj: Any
    place: str
    role: str

    @property
    def cls(self) -> type:
        return type(self.obj)


class OutsideSet(frozenset[Any]):
    """The caller's set, as a constant that iterates in the set's own order."""

    def __init__(self, keys: Iterable[Any]) -> None:
        self.order = tuple(keys)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.order)


def is_trusted(obj: Any) -> bool:
    """Whether this belongs to Python, NumPy or Serrate, whose attributes nobody rebinds."""
    name = obj.__name__ if isinstance(obj, types.ModuleType) else getattr(obj, "__module__", None)
    if str(name).startswith(("serrate.programs", "serrate.cfg")):
        return False  # their row functions are compiled just as users' are
    top = str(name).partition(".")[0]
    if top in ("numpy", "scipy", "serrate"):
        return True
    # The user's own module may be called `signal` or `statistics`.
    file = getattr(sys.modules.get(top), "__file__", None) or sys.base_prefix
    is_installed = file.startswith((sys.base_prefix, sys.base_exec_prefix, _STANDARD_LIBRARY))
    return top in sys.stdlib_module_names and is_installed


_STANDARD_LIBRARY = types.__file__.rpartition("types.py")[0]
