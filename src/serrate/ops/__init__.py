"""The op catalogue. Each op has one body, which serves eager calls, `jit` and rows."""

import importlib
import pkgutil

from serrate.ops.registry import BY_NUMPY, OPS, Op

__all__ = ["BY_NUMPY", "OPS", "Op"]

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
