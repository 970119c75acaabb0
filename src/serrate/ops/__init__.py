"""The op catalogue. Each op has one body, which serves eager calls, `jit` and rows."""

from serrate.ops import elementwise, filling, indexing, reductions, structure
from serrate.ops.registry import BY_NUMPY, OPS, Op

__all__ = ["BY_NUMPY", "OPS", "Op", "elementwise", "filling", "indexing", "reductions", "structure"]
