"""The functions of `scipy.special` that have code of their own. None has a branch."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cache

from serrate.ir.nodes import Atom, const, element
from serrate.ir.types import F32, F64
from serrate.ops.promotion import REAL, kind_of
from serrate.ops.registry import register
from serrate.staged.broadcasting import elementwise
from serrate.staged.convert import array_like
from serrate.staged.numbers import is_finite, is_nan, operand
from serrate.staged.stage import current
from serrate.staged.values import Value, number

_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6)  # B2, B4, ...
_LARGE = 10  # from here on, the asymptotic series are exact to the last bit
_EULER = 0.5772156649015329
_ROOT_TAU = math.sqrt(math.tau)
_ROOT = (1.4616321449683622, 9.549995429965697e-17)  # digamma's positive root, in two parts


@cache
def _zeta(power: int, first: float) -> float:
    """The sum of `(first + n) ** -power` over all `n`, with Euler and Maclaurin's tail."""
    end = first + 30
    terms = [(first + n) ** -power for n in range(30)]
    terms += [end ** (1 - power) / (power - 1), end**-power / 2]
    for j, bernoulli in enumerate(_BERNOULLI, 1):
        rising = math.perm(power + 2 * j - 2, 2 * j - 1)
        terms.append(bernoulli * rising / math.factorial(2 * j) * end ** (1 - power - 2 * j))
    return math.fsum(terms)


def _polynomial(x: Atom, coefficients: Sequence[float]) -> Atom:
    s = current()
    total: Atom = const(coefficients[-1], F64)
    for coefficient in coefficients[-2::-1]:
        total = s.add(s.mul(total, x), coefficient)
    return total


def _angle(x: Atom) -> Atom:
    """`pi * x`, less whole half turns. The subtraction is exact, so poles keep their accuracy."""
    s = current()
    return s.mul(s.sub(x, s.prim("rint", x)), math.pi)


def _log_gamma(x: Atom) -> Atom:
    """For `x >= -0.5`. The series is about 2, which keeps the zeros at 1 and 2 accurate."""
    s = current()
    nearest = s.prim("rint", x)
    z = s.sub(x, nearest)
    taylor = [1 - _EULER, *((-1) ** k * _zeta(k, 2) / k for k in range(2, 28))]
    series = s.mul(z, _polynomial(z, taylor))
    rising: Atom = const(1, F64)
    for k in range(2, _LARGE):
        rising = s.select(s.prim("lt", k, nearest), s.mul(rising, s.add(z, k)), rising)
    falling = s.prim("abs", s.select(s.prim("lt", nearest, 1), s.mul(x, s.add(x, 1)), x))
    is_low, is_large = s.prim("lt", nearest, 2), s.prim("le", _LARGE, x)
    log = s.prim("log", s.select(is_large, x, s.select(is_low, falling, rising)))
    inverse = s.prim("div", 1, x)
    stirling = [b / (2 * j * (2 * j - 1)) for j, b in enumerate(_BERNOULLI, 1)]
    tail = s.mul(inverse, _polynomial(s.mul(inverse, inverse), stirling))
    large = s.add(s.mul(s.sub(x, 0.5), s.sub(log, 1)), s.add(tail, (math.log(math.tau) - 1) / 2))
    return s.select(is_large, large, s.select(is_low, s.sub(series, log), s.add(series, log)))


def _gammaln(given: Atom) -> Atom:
    s = current()
    x = s.cast(given, F64)
    reflects = s.prim("lt", x, -0.5)
    direct = _log_gamma(s.select(reflects, s.prim("neg", x), x))
    sine = s.prim("abs", s.mul(x, s.prim("sin", _angle(x))))
    mirrored = s.sub(s.prim("log", s.prim("div", math.pi, sine)), direct)
    mirrored = s.select(s.prim("eq", sine, 0), math.inf, mirrored)
    return s.select(is_finite(x), s.select(reflects, mirrored, direct), x)


def _psi(x: Atom) -> Atom:
    """For `x >= 0`. The series is about the root, which keeps it accurate."""
    s = current()
    whole = s.prim("floor", x)
    base = s.add(s.sub(x, whole), 1)
    z = s.sub(s.sub(base, _ROOT[0]), _ROOT[1])
    total = s.mul(z, _polynomial(z, [(-1) ** k * _zeta(k, _ROOT[0]) for k in range(2, 40)]))
    # The recurrence adds 1 / base + 1 / (base + 1) + ..., kept as one fraction.
    above: Atom = const(0, F64)
    below: Atom = const(1, F64)
    for k in range(_LARGE - 2):
        counts, step = s.prim("lt", k + 1, whole), s.add(base, k)
        above = s.select(counts, s.add(s.mul(above, step), below), above)
        below = s.select(counts, s.mul(below, step), below)
    inverse = s.prim("div", 1, x)
    steps = s.select(s.prim("lt", x, 1), s.prim("neg", inverse), s.prim("div", above, below))
    square = s.mul(inverse, inverse)
    tail = s.mul(square, _polynomial(square, [b / (2 * j) for j, b in enumerate(_BERNOULLI, 1)]))
    large = s.sub(s.prim("log", x), s.add(s.mul(inverse, 0.5), tail))
    return s.select(s.prim("le", _LARGE, x), large, s.add(total, steps))


def _digamma(given: Atom) -> Atom:
    s = current()
    x = s.cast(given, F64)
    reflects, angle = s.prim("lt", x, 0), _angle(x)
    direct = _psi(s.select(reflects, s.sub(1, x), x))
    mirrored = s.sub(direct, s.prim("div", math.pi, s.prim("tan", angle)))
    return s.select(reflects, s.select(s.prim("eq", angle, 0), math.nan, mirrored), direct)


def _decay(x: Atom) -> Atom:
    """`exp(-abs(x))`, which never overflows."""
    s = current()
    return s.prim("exp", s.prim("neg", s.prim("abs", x)))


def _expit(x: Atom) -> Atom:
    s, small = current(), _decay(x)
    return s.prim("div", s.select(s.prim("lt", x, 0), small, const(1, element(x))), s.add(small, 1))


def _log_expit(x: Atom) -> Atom:
    s = current()
    return s.sub(s.select(s.prim("lt", x, 0), x, -0.0), s.prim("log1p", _decay(x)))


def _logit(x: Atom) -> Atom:
    """Near its zero at one half, the odds less 1 lose nothing to rounding."""
    s = current()
    rest = s.sub(1, x)
    near = s.prim("log1p", s.prim("div", s.sub(s.mul(x, 2), 1), rest))
    return s.select(s.prim("lt", x, 0.3), s.prim("log", s.prim("div", x, rest)), near)


def _ndtr(given: Atom) -> Atom:
    s = current()
    return s.mul(s.prim("erfc", s.mul(s.cast(given, F64), -math.sqrt(0.5))), 0.5)


def _log_ndtr(given: Atom) -> Atom:
    """Far to the left, where `ndtr` underflows, this is its asymptotic series."""
    s = current()
    x = s.cast(given, F64)
    is_right, square = s.prim("lt", 0, x), s.mul(x, x)
    tail = _ndtr(s.select(is_right, s.prim("neg", x), x))
    odd_factorials = [(-1) ** k * math.prod(range(1, 2 * k, 2)) for k in range(10)]
    series = _polynomial(s.prim("div", 1, square), odd_factorials)
    is_far = s.prim("lt", x, -20)
    log = s.prim("log", s.select(is_far, s.prim("div", series, s.mul(x, -_ROOT_TAU)), tail))
    left = s.select(is_far, s.sub(log, s.mul(s.mul(x, 0.5), x)), log)
    return s.select(is_right, s.prim("log1p", s.prim("neg", tail)), left)


def _times_log(name: str) -> Callable[[Atom, Atom], Atom]:
    """Only a logarithm that would spoil the 0 is replaced, so the slope along `x` is kept."""

    def body(x: Atom, y: Atom) -> Atom:
        s = current()
        is_spoilt = s.negate(s.either(is_finite(s.prim(name, y)), is_nan(y)))
        harmless = s.select(s.both(s.prim("eq", x, 0), is_spoilt), float(name == "log"), y)
        return s.add(s.mul(x, s.prim(name, harmless)), 0.0)  # the sum turns -0.0 into 0.0

    return body


def _special(
    name: str, body: Callable[..., Atom], doc: str, tensorflow: str = "", scipy: str = ""
) -> None:
    names = ("x", "y")[: body.__code__.co_argcount]

    def compute(*given: Value) -> Value:
        s, operands = current(), list(map(array_like, given))
        type_ = F32 if all(kind_of(each) is F32 for each in operands) else F64

        def one(*values: Value) -> Value:
            return number(s.cast(body(*(operand(v, type_) for v in values)), type_))

        return elementwise(one, *operands)

    apply = (lambda x, /: compute(x)) if len(names) == 1 else (lambda x, y, /: compute(x, y))
    apply.__doc__ = doc
    register(
        name,
        apply,
        inputs=[f"{each}: T" for each in names],
        outputs=["z: R" if "y" in names else "y: R"],
        attrs=[f"T: {REAL}", "R: {float32, float64}"],
        ragged=names,
        per="element",
        tensorflow=tensorflow,
        scipy=scipy or name,
    )


_special("erf", lambda x: current().prim("erf", x), "The error function.")
_special("erfc", lambda x: current().prim("erfc", x), "`1 - erf(x)`, accurate for large `x`.")
_special("gammaln", _gammaln, "`log(abs(gamma(x)))`.", "lgamma")
_special("digamma", _digamma, "The derivative of `gammaln`.", scipy="psi")
_special("expit", _expit, "The logistic function, `1 / (1 + exp(-x))`.", "sigmoid")
_special("log_expit", _log_expit, "`log(expit(x))`, without overflow.", "log_sigmoid")
_special("logit", _logit, "`log(x / (1 - x))`, the inverse of `expit`.")
_special("ndtr", _ndtr, "The standard normal distribution function.")
_special("log_ndtr", _log_ndtr, "`log(ndtr(x))`, accurate in both tails.")
_special("xlogy", _times_log("log"), "`x * log(y)`, but 0 where `x` is 0, unless `y` is NaN.")
_special("xlog1py", _times_log("log1p"), "`x * log1p(y)`, but 0 where `x` is 0, unless `y` is NaN.")
