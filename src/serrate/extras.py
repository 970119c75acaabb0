"""Imports an optional library, or says how to install it."""

from importlib import import_module
from typing import Any

# What pip calls those whose module has another name.
_PACKAGES = {"distributed": "'dask[distributed]'", "fontTools": "fonttools"}


def require(module: str, purpose: str) -> Any:
    """The module. The message names the library's own package, as Serrate is in no index."""
    library = module.partition(".")[0]
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        if str(error.name).partition(".")[0] != library:  # it is there, but broken
            raise
        command = f"pip install {_PACKAGES.get(library, library)}"
        message = f"{purpose} needs `{library}`. Install it with: {command}"
        raise ModuleNotFoundError(message, name=library) from None
