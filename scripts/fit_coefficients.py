"""Fit the math library's polynomials and write them to `serrate/backend/mathlib/coefficients.py`.

Each polynomial is the minimax fit for the relative error of the function that uses it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from textwrap import wrap

import mpmath as mp

TARGET = Path(__file__).parents[1] / "src/serrate/backend/mathlib/coefficients.py"
PRECISION = {32: 24, 64: 53}
GRID_POINTS = 600

mp.mp.prec = 300
Curve = Callable[[mp.mpf], mp.mpf]


@dataclass(frozen=True)
class Form:
    """`exact(x) = lead(x) + factor(x) * P(x)` for `low < x < high`. `terms` is by float size.

    A `wide` form is evaluated in float64 for both sizes, so its coefficients are rounded to that.
    """

    formula: str
    exact: Curve
    lead: Curve
    factor: Curve
    low: mp.mpf
    high: mp.mpf
    terms: dict[int, int]
    wide: bool = False


def odd(name: str, function: Curve, high: mp.mpf, terms: dict[int, int]) -> Form:
    """The form for an odd function with slope 1 at the origin, on `|r| < high`."""
    formula = f"{name}(r) = r + r^3 P(r^2)"
    return Form(formula, lambda z: function(z**0.5), mp.sqrt, lambda z: z**1.5, 0, high**2, terms)


def scaled_erfc(t: mp.mpf) -> mp.mpf:
    """`(1 + 2 x) exp(x^2) erfc(x)`, which stays between 1 and 1.3, at `t = x / (x + 3) - 1/2`."""
    x = 3 * (0.5 + t) / (0.5 - t)
    return (1 + 2 * x) * mp.exp(x * x) * mp.erfc(x)


def forms() -> dict[str, Form]:
    # Reduced arguments overshoot a little, because the quotient uses a rounded reciprocal.
    step, octant = mp.ln2 / 2 * 1.0001, mp.pi / 4 * 1.01
    half, one = mp.mpf(0.5), mp.mpf(1)
    log_reach = (mp.sqrt(2) - 1) / (mp.sqrt(2) + 1) * 1.0001
    return {
        "EXP": Form(
            "exp(r) = 1 + r + r^2 P(r)",
            mp.exp, lambda r: 1 + r, lambda r: r * r, -step, step, {32: 5, 64: 10},
        ),
        "EXP2": Form(
            "2^r = 1 + r P(r)",
            lambda r: 2**r, lambda r: 1, lambda r: r, -half, half, {32: 6, 64: 11},
        ),
        "EXPM1": Form(
            "exp(r) - 1 = r + r^2 P(r)",
            mp.expm1, lambda r: r, lambda r: r * r, -step, step, {32: 5, 64: 10},
        ),
        "LOG": Form(
            "log((1 + s) / (1 - s)) = 2 s + s^3 P(s^2)",
            lambda z: 2 * mp.atanh(z**0.5), lambda z: 2 * z**0.5, lambda z: z**1.5,
            0, log_reach**2, {32: 3, 64: 7},
        ),
        "COS": Form(
            "cos(r) = 1 + r^2 P(r^2)",
            lambda z: mp.cos(z**0.5), lambda z: 1, lambda z: z, 0, octant**2, {32: 4, 64: 7},
        ),
        "SIN": odd("sin", mp.sin, octant, {32: 3, 64: 6}),
        "ASIN": odd("asin", mp.asin, half, {32: 5, 64: 12}),
        "ATAN": odd("atan", mp.atan, one, {32: 8, 64: 20}),
        "SINH": odd("sinh", mp.sinh, one, {32: 3, 64: 7}),
        "POW_LOG": Form(
            "log((1 + s) / (1 - s)) = 2 s + 2/3 s^3 + 2/5 s^5 + s^7 P(s^2)",
            lambda z: 2 * mp.atanh(z**0.5), lambda z: 2 * z**0.5 * (1 + z / 3 + z * z / 5),
            lambda z: z**3.5, 0, log_reach**2, {32: 3, 64: 8}, wide=True,
        ),
        "POW_EXP": Form(
            "exp(r) = 1 + r + r^2/2 + r^3 P(r)",
            mp.exp, lambda r: 1 + r + r * r / 2, lambda r: r**3, -step, step, {32: 6, 64: 11},
            wide=True,
        ),
        "ERF": Form(
            "erf(r) = r + r P(r^2)",
            lambda z: mp.erf(z**0.5), mp.sqrt, mp.sqrt, 0, one, {32: 7, 64: 13},
        ),
        "ERFC": Form(
            "(1 + 2 x) exp(x^2) erfc(x) = 1 + u P(u - 1/2) for u = x / (x + 3)",
            scaled_erfc, lambda t: 1, lambda t: t + half, -half, mp.mpf(0.402), {32: 10, 64: 23},
        ),
    }  # fmt: skip


def remez(
    xs: Sequence[mp.mpf], ys: Sequence[mp.mpf], weights: Sequence[mp.mpf], terms: int
) -> tuple[list[mp.mpf], mp.mpf]:
    """The polynomial with the least greatest weighted error on a grid, and that error."""
    nodes = [(2 * i + 1) * len(xs) // (2 * terms + 2) for i in range(terms + 1)]
    for _ in range(100):
        rows = [
            [*(xs[i] ** power for power in range(terms)), (-1) ** turn / weights[i]]
            for turn, i in enumerate(nodes)
        ]
        *coefficients, level = mp.lu_solve(rows, [ys[i] for i in nodes])
        errors = [w * (y - horner(coefficients, x)) for x, y, w in zip(xs, ys, weights)]
        worst = max(map(abs, errors))
        if worst < abs(level) * 1.001:
            return coefficients, worst
        nodes = alternating_peaks(errors, abs(level) * (1 - mp.mpf(2) ** -60), terms + 1)
    raise ArithmeticError("the exchange did not converge")


def horner(coefficients: Sequence[mp.mpf], x: mp.mpf) -> mp.mpf:
    total = mp.mpf(0)
    for coefficient in reversed(coefficients):
        total = total * x + coefficient
    return total


def alternating_peaks(errors: Sequence[mp.mpf], floor: mp.mpf, count: int) -> list[int]:
    """Where the error peaks above `floor`: `count` places of alternating sign, with the worst."""
    high = [i for i, error in enumerate(errors) if abs(error) >= floor]
    runs = groupby(high, key=lambda i: errors[i] > 0)
    peaks = [max(run, key=lambda i: abs(errors[i])) for _, run in runs]
    while len(peaks) > count:
        peaks.pop(0 if abs(errors[peaks[0]]) < abs(errors[peaks[-1]]) else -1)
    return peaks


def rounded(number: mp.mpf, bits: int, rounding: str = "n") -> float:
    return float(mp.fadd(number, 0, prec=PRECISION[bits], rounding=rounding))


def fit(form: Form, bits: int) -> tuple[list[float], mp.mpf]:
    """Round one coefficient at a time and refit the rest, so that they make up for it."""
    middle, radius = (form.high + form.low) / 2, (form.high - form.low) / 2
    xs = [middle - radius * mp.cos(mp.pi * (i + 0.5) / GRID_POINTS) for i in range(GRID_POINTS)]
    ys = [(form.exact(x) - form.lead(x)) / form.factor(x) for x in xs]
    weights = [abs(form.factor(x) / form.exact(x)) for x in xs]
    coefficients = []
    for terms in range(form.terms[bits], 0, -1):
        lowest = rounded(remez(xs, ys, weights, terms)[0][0], 64 if form.wide else bits)
        coefficients.append(lowest)
        ys = [(y - lowest) / x for x, y in zip(xs, ys)]
        weights = [w * abs(x) for x, w in zip(xs, weights)]
    return coefficients, max(abs(w * y) for w, y in zip(weights, ys))


def split(number: mp.mpf, parts: int, bits: int) -> list[float]:
    """Floats that sum to `number`. All are positive, so a reduction keeps the sign of a zero."""
    found: list[float] = []
    for _ in range(parts):
        found.append(rounded(number - mp.fsum(found), bits, "d"))
    return found


def table(name: str, comment: str, rows: dict[int, list[float]]) -> list[str]:
    lines = ["", f"# {comment}", f"{name}: Table = {{"]
    for bits, numbers in rows.items():
        lines += [f"    F{bits}: (", *(f"        {number!r}," for number in numbers), "    ),"]
    return [*lines, "}"]


def main() -> None:
    lines = [
        '"""Written by scripts/fit_coefficients.py; do not edit. Lowest powers come first."""',
        "",
        "from serrate.ir.types import F32, F64, Scalar",
        "",
        "Table = dict[Scalar, tuple[float, ...]]",
    ]
    for name, text, number, parts in (
        ("LN2", "log(2)", mp.ln2, 2),
        ("LOG2_E", "1 / log(2)", 1 / mp.ln2, 2),
        ("LOG10_E", "1 / log(10)", 1 / mp.ln10, 2),
        ("LOG10_2", "log10(2)", mp.log10(2), 2),
        ("HALF_PI", "pi/2", mp.pi / 2, 3),
    ):
        rows = {bits: split(number, parts, bits) for bits in PRECISION}
        lines += table(name, f"{text}, as a sum of positive parts.", rows)
    for name, form in forms().items():
        fits = {bits: fit(form, bits) for bits in PRECISION}
        errors = " and ".join(f"{float(error):.1e}" for _, error in fits.values())
        comment = "\n# ".join(wrap(f"{form.formula}, with relative errors {errors}.", 98))
        lines += table(name, comment, {bits: found for bits, (found, _) in fits.items()})
    TARGET.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
