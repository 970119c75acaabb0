"""Math functions as inline code, for float32 and float64 at any vector width."""

from collections.abc import Callable

from serrate.backend.llvm import Value, call_by_lane
from serrate.ir.types import F32

_NAMES = """exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan atan2 sinh cosh tanh
asinh acosh atanh hypot pow cbrt erf erfc fmod"""


def _from_libm(name: str) -> Callable[..., Value]:
    return lambda *args: call_by_lane(name + "f" * (args[0].type is F32), *args)


FUNCTIONS: dict[str, Callable[..., Value]] = {name: _from_libm(name) for name in _NAMES.split()}
