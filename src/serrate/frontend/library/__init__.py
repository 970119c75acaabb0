"""Python's and NumPy's functions, written in the Python that Serrate compiles.

The frontend interprets these as it does the user's code, so they need to know nothing about
staging. Their globals are constants, and an error in one is reported at the user's call.
"""

import importlib
import pkgutil


def load() -> None:
    """Import every module here, which fills the tables of `natives`."""
    importlib.import_module("serrate.frontend.intrinsics")
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
