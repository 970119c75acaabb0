"""Pickles functions with their source, which another process needs in order to compile them.

cloudpickle takes what cannot be imported by value: the code, and the helpers and globals that it
reaches. This adds the text of that code's files or notebook cells.
"""

from __future__ import annotations

import io
import marshal
import pickle
import sys
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any

from serrate.frontend.source import lines_around, remember

_PLAIN_MARSHAL = 2  # the last version whose bytes do not depend on reference counts


def is_importable(obj: Any) -> bool:
    module = getattr(obj, "__module__", None)
    found: object = None if module == "__main__" else sys.modules.get(module or "")
    for part in getattr(obj, "__qualname__", "").split("."):
        found = getattr(found, part, None)
    return found is obj


@lru_cache(maxsize=1024)
def _code(marshalled: bytes) -> Any:
    """The same object each time, so that what was compiled for it still applies."""
    return marshal.loads(marshalled)


def _initialise(compiled: Any, args: tuple[Any, ...]) -> None:
    compiled.__init__(*args)


def dumps(value: Any) -> bytes:
    import cloudpickle

    sources: dict[str, list[str]] = {}

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, obj: Any) -> Any:
            if hasattr(type(obj), "by_value") and not is_importable(obj):
                cls, args = obj.by_value()  # in two steps, since its globals may lead back to it
                return object.__new__, (cls,), args, None, None, _initialise
            if isinstance(obj, CodeType):  # cloudpickle would drop the name of its file
                return _code, (marshal.dumps(obj, _PLAIN_MARSHAL),)
            reduced = super().reducer_override(obj)
            is_by_value = isinstance(obj, FunctionType) and reduced is not NotImplemented
            if is_by_value and (lines := lines_around(obj.__code__, obj.__globals__)):
                sources[obj.__code__.co_filename] = lines
            return reduced

    Pickler(stream := io.BytesIO()).dump(value)
    return pickle.dumps((sources, stream.getvalue()))


def loads(data: bytes) -> Any:
    sources, pickled = pickle.loads(data)
    for file, lines in sources.items():
        remember(file, lines)
    return pickle.loads(pickled)
