"""The derivatives of the scalar ops. One that is not listed is constant between its jumps."""

from __future__ import annotations

import math
from collections.abc import Callable

from serrate.ir.builder import Builder, Operand
from serrate.ir.nodes import Atom, Const, const, element


class Term:
    """An atom with Python's operators, so that the table below reads as formulas."""

    def __init__(self, b: Builder, atom: Atom) -> None:
        self.b, self.atom = b, atom

    def __call__(self, name: str, *others: Term | float) -> Term:
        operands: list[Operand] = [o.atom if isinstance(o, Term) else o for o in others]
        return Term(self.b, self.b.prim(name, self.atom, *operands))

    def like(self, number: float) -> Term:
        return Term(self.b, const(number, element(self.atom)))

    def __add__(self, other: Term | float) -> Term:
        return self("add", other)

    def __sub__(self, other: Term | float) -> Term:
        return self("sub", other)

    def __rsub__(self, other: float) -> Term:
        return self.like(other) - self

    def __mul__(self, other: Term | float) -> Term:
        return self("mul", other)

    def __truediv__(self, other: Term) -> Term:
        return self("div", other)

    def __rtruediv__(self, other: float) -> Term:
        return self.like(other) / self

    def __neg__(self) -> Term:
        return self("neg")

    def times(self, partial: Term) -> Term:
        """This cotangent times a partial derivative. Zero stays zero, whatever that is."""
        is_finite = isinstance(partial.atom, Const) and math.isfinite(partial.atom.value)
        return self("mul" if is_finite else "scale", partial)

    def where(self, condition: Term, otherwise: Term | float = 0.0) -> Term:
        return condition("select", self, otherwise)


# From the cotangent `g`, the result `y` and the operands, the cotangent of one operand.
Rule = Callable[..., Term]


def _times(partial: Rule) -> Rule:
    return lambda g, *values: g.times(partial(*values))


def _same(g: Term, *_: Term) -> Term:
    return g


def _negated(g: Term, *_: Term) -> Term:
    return -g


def _if_chosen(g: Term, y: Term, own: Term, other: Term) -> Term:
    """Two equal operands of a minimum or a maximum share the cotangent."""
    return (g * 0.5).where(own("eq", other), g.where(_is(own, y)))


def _is(x: Term, extreme: Term) -> Term:
    return x("eq", extreme)("or", x("ne", x))


def _sign(x: Term) -> Term:
    return x.like(1)("copysign", x)


def _bell(x: Term) -> Term:
    return (-(x * x))("exp") * (2 / math.sqrt(math.pi))


_PRODUCT = (_times(lambda y, a, b: b), _times(lambda y, a, b: a))
_EXTREME = (_if_chosen, lambda g, y, a, b: _if_chosen(g, y, b, a))

_OF_ONE: dict[str, Rule] = {
    "sqrt": lambda y, x: 0.5 / y,
    "cbrt": lambda y, x: (1 / 3) / (y * y),
    "exp": lambda y, x: y,
    "exp2": lambda y, x: y * math.log(2),
    "expm1": lambda y, x: y + 1,
    "log": lambda y, x: 1 / x,
    "log2": lambda y, x: (1 / math.log(2)) / x,
    "log10": lambda y, x: (1 / math.log(10)) / x,
    "log1p": lambda y, x: 1 / (x + 1),
    "sin": lambda y, x: x("cos"),
    "cos": lambda y, x: -x("sin"),
    "tan": lambda y, x: y * y + 1,
    "asin": lambda y, x: 1 / ((1 - x) * (x + 1))("sqrt"),
    "acos": lambda y, x: -1 / ((1 - x) * (x + 1))("sqrt"),
    "atan": lambda y, x: 1 / (x * x + 1),
    "sinh": lambda y, x: x("cosh"),
    "cosh": lambda y, x: x("sinh"),
    "tanh": lambda y, x: (1 - y) * (y + 1),
    "asinh": lambda y, x: 1 / x("hypot", 1),
    "acosh": lambda y, x: 1 / ((x - 1) * (x + 1))("sqrt"),
    "atanh": lambda y, x: 1 / ((1 - x) * (x + 1)),
    "erf": lambda y, x: _bell(x),
    "erfc": lambda y, x: -_bell(x),
}

PARTIALS: dict[str, tuple[Rule | None, ...]] = {
    **{name: (_times(partial),) for name, partial in _OF_ONE.items()},
    "add": (_same, _same),
    "sub": (_same, _negated),
    "neg": (_negated,),
    "mul": _PRODUCT,
    "scale": _PRODUCT,
    "fma": (_times(lambda y, a, b, c: b), _times(lambda y, a, b, c: a), _same),
    # By the reciprocal, which a loop computes once if the divisor does not change.
    "div": (_times(lambda y, a, b: 1 / b), lambda g, y, a, b: -g.times(1 / b).times(a * (1 / b))),
    "mod": (_same, _times(lambda y, a, b: -a("floordiv", b))),
    "fmod": (_same, _times(lambda y, a, b: ((y - a) / b)("rint"))),
    "abs": (lambda g, y, x: (-g).where(x("lt", 0), g),),
    "copysign": (lambda g, y, a, b: g * (_sign(a) * _sign(b)), None),
    "minimum": _EXTREME,
    "maximum": _EXTREME,
    "select": (
        None,
        lambda g, y, c, a, b: g.where(c),
        lambda g, y, c, a, b: g.where(c("not")),
    ),
    "cast": (lambda g, y, x: Term(g.b, g.b.cast(g.atom, element(x.atom))),),
    "pow": (
        _times(lambda y, a, b: b.times(a("pow", b - 1))),
        _times(lambda y, a, b: y.times(a("log"))),
    ),
    "hypot": (
        _times(lambda y, a, b: a.times(1 / y)),
        _times(lambda y, a, b: b.times(1 / y)),
    ),
    "atan2": (
        _times(lambda y, a, b: b / (a * a + b * b)),
        _times(lambda y, a, b: -a / (a * a + b * b)),
    ),
}


def is_extreme(b: Builder, x: Atom, extreme: Atom) -> Atom:
    """Whether `x` is among those that a minimum or maximum came from. NaN wins both."""
    return _is(Term(b, x), Term(b, extreme)).atom
