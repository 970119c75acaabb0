"""Text from numbers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from serrate.array import Offsets
from serrate.array.limits import check_fits
from serrate.runtime.hosted import hosted
from serrate.strings.buffers import Flat, arrow, compute, in_threads, pack
from serrate.strings.operands import choice, integer, numeric

_BATCH = 1 << 14  # how many floats are Python objects at one time
_EXACT_POWERS = 22  # the last power of ten that a float holds exactly


@hosted(
    inputs=["x: T"],
    outputs=["text: string"],
    attrs=[
        "T: {realnumbertype, bool}",
        "precision: int = -1",
        "scientific: bool = false",
        "shortest: bool = false",
        "width: int = -1",
        "fill: {'', ' ', '0'} = ''",
    ],
    ragged=("x",),
    per="element",
    tensorflow="strings.as_string",
    namespace="strings",
)
def as_string(
    x: Any,
    precision: int = -1,
    scientific: bool = False,
    shortest: bool = False,
    width: int = -1,
    fill: str = "",
) -> Any:
    """Each number as `str`, as C's `printf` writes `%d` or `%f`. Bools are `true` and `false`.

    precision: For floats, the digits after the point; under `shortest`, in all. By default 6.
    scientific: For floats, whether to use `%e`.
    shortest: For floats, whether to use `%g`.
    width: The least length of a number, which is padded on the left. Bools are not padded.
    fill: What to pad with: `"0"`, or by default a space.
    """
    frame, values = numeric("as_string", x, "x", "biuf", "bools, integers or floats")
    op, pa = frame.op, arrow()
    precision, width = integer(op, precision, "precision"), integer(op, width, "width")
    fill = choice(op, fill, "fill", ("", " ", "0"))
    if scientific and shortest:
        raise ValueError(f"{op}: `scientific` and `shortest` cannot both be set.")
    if values.dtype.kind != "f" and (scientific or shortest or precision >= 0):
        raise ValueError(
            f"{op}: `precision`, `scientific` and `shortest` are for floats, not {values.dtype}."
        )
    check_fits(op, max(len(values), 1) * max(width, precision))
    if values.dtype.kind == "f":
        places = 6 if precision < 0 else precision
        if scientific or shortest:
            flat = _printed(values, f"%.{places}{'e' if scientific else 'g'}")
        else:
            flat = _fixed_point(values, places)
    else:
        flat = in_threads(lambda part: part.cast(pa.large_string()), pa.array(values))
    if width > 0 and values.dtype.kind != "b":
        spaced = compute().ascii_lpad(flat, width)
        flat = _zero_filled(flat, spaced, values, width) if fill == "0" else spaced
    return frame.strings(flat)


def _fixed_point(values: NDArray[Any], places: int) -> Flat:
    """`%f`, by writing a scaled integer wherever that is exact.

    Rounding a product below 2**52 may move it onto a half, but never across one.
    """
    pa, pc, spec = arrow(), compute(), f"%.{places}f"
    if places > _EXACT_POWERS:
        return _printed(values, spec)
    with np.errstate(over="ignore", invalid="ignore"):
        scaled = np.abs(values, dtype=np.float64) * float(10**places)
        nearest = np.rint(scaled)
        is_hard = ~(scaled < 2.0**52) | (np.abs(scaled - nearest) == 0.5)
        flat = pa.array(nearest.astype(np.int64)).cast(pa.large_string())
    if places:
        flat = pc.binary_replace_slice(pc.ascii_lpad(flat, places + 1, "0"), -places, -places, ".")
    if (is_negative := np.signbit(values)).any():
        signs = pack(Offsets.of_lengths(is_negative.astype(np.int64)), b"-" * len(values), True)
        flat = pc.binary_join_element_wise(signs, flat, pa.scalar("", flat.type))
    if is_hard.any():
        flat = pc.replace_with_mask(flat, is_hard, _printed(values[is_hard], spec))
    return flat


def _printed(values: NDArray[Any], spec: str) -> Flat:
    """Arrow has no `printf`, so one `%` formats a whole batch, a line for each number."""
    batches = (values[start : start + _BATCH].tolist() for start in range(0, len(values), _BATCH))
    line = f"{spec}\n".encode()
    lines = b"".join(line * len(batch) % tuple(batch) for batch in batches)
    ends = np.flatnonzero(np.frombuffer(lines, np.uint8) == ord("\n"))
    offsets = np.append(0, ends - np.arange(len(ends)))
    return pack(Offsets(offsets), lines.replace(b"\n", b""), True)


def _zero_filled(flat: Flat, spaced: Flat, values: NDArray[Any], width: int) -> Flat:
    """Zeros go after the sign, and never before `inf` or `nan`."""
    pc = compute()
    filled = pc.ascii_lpad(flat, width, "0")
    if (is_negative := pc.starts_with(flat, "-")).true_count:
        digits = pc.ascii_lpad(pc.ascii_ltrim(flat, "-"), width - 1, "0")
        filled = pc.if_else(is_negative, pc.binary_replace_slice(digits, 0, 0, "-"), filled)
    is_finite = np.isfinite(values)
    return filled if is_finite.all() else pc.if_else(is_finite, filled, spaced)
