"""Inputs that are huge, empty, or laid out in ways that kernels cannot read as they are."""

import runpy
import tempfile
from pathlib import Path

import numpy as np
from support import assert_same, using

import serrate as sr
from serrate.settings import SCHEDULES

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"


@sr.rowwise
def _last_marked(row):
    last = -1
    for i in range(len(row)):
        if row[i] > 0:
            last = i
    return last


def many_elements(count):
    """Marks on both sides of position `count`, among zeros that take no memory."""
    import pyarrow as pa

    size, width = count + 2**16, 2**10
    values, marks = np.zeros(size, np.uint8), np.array([5, count - 1, count, size - 1])
    values[marks] = [1, 2, 3, 4]
    flat, dense = sr.array(values), values.reshape(-1, width)
    whole, rows = (sr.Array.from_lengths(values, n) for n in ([0, size], [width] * len(dense)))
    ends = np.full(len(dense), -1)
    ends[marks // width] = marks % width

    def on_each_schedule(function, *args):
        for schedule in SCHEDULES:
            with using(schedule=schedule):
                yield function(*args)

    def picked(result, places=marks):
        return np.asarray(result.flat_values)[places]

    cases = {
        "sum": (lambda: [sr.sum(flat), sr.sum(whole), sr.sum(rows)], [10] * 3),
        "count": (lambda: sr.jit(lambda x: np.sum(x == 0, axis=1))(whole), [0, size - 4]),
        "argmax": (lambda: sr.argmax(whole, axis=1), [-1, size - 1]),
        "loop over one row": (lambda: _last_marked(whole), [-1, size - 1]),
        "loop over rows": (lambda: [*on_each_schedule(_last_marked, rows)], [ends] * 3),
        "loop over dense rows": (lambda: _last_marked(dense), ends),
        "columns": (lambda: sr.jit(lambda x: np.max(x, axis=0)[-1])(dense), 4),
        "map": (lambda: picked(rows + 1), [2, 3, 4, 5]),
        "flip": (lambda: picked(whole[:, ::-1], size - 1 - marks), [1, 2, 3, 4]),
        "a row an element": (lambda: picked(sr.rowwise(lambda v: v + v)(flat)), [2, 4, 6, 8]),
        "mask": (lambda: sr.jit(lambda x: x[x > 0])(whole), [[], [1, 2, 3, 4]]),
        "mask that keeps most": (lambda: sr.jit(lambda x: x[x != 1])(rows)[-1, -1], 4),
        "take": (lambda: sr.take(flat, np.tile(marks, 16)), [1, 2, 3, 4] * 16),
        "take rows": (lambda: sr.sum(rows[marks // width], axis=1), [1, 2, 3, 4]),
        "slice": (lambda: whole[:, count - 1 : count + 2], [[], [2, 3, 0]]),
        "Arrow": (lambda: sr.sum(sr.array(pa.array(whole)), axis=1), [0, 10]),
    }
    for name, (call, want) in cases.items():
        try:
            assert_same(call(), want)
        except AssertionError as error:
            raise AssertionError(name) from error
    return f"{len(cases)} cases on {size:,} elements"


def _layouts(table, folder):
    """The same 2-D values, held in each way."""
    unaligned = np.zeros(table.nbytes + 1, np.uint8)[1:].view(table.dtype).reshape(table.shape)
    fields = np.zeros(table.shape, [("pad", "u1"), ("value", table.dtype)])
    unaligned[...] = fields["value"] = table
    for skip in (0, 3):
        (path := Path(folder, f"{table.dtype}{skip}")).write_bytes(bytes(skip) + table.tobytes())
        yield np.memmap(path, table.dtype, "r", skip, table.shape)
    yield np.frombuffer(table.tobytes(), table.dtype).reshape(table.shape)  # read-only
    yield from (unaligned, fields["value"], np.asfortranarray(table))
    yield np.repeat(table, 2, axis=1)[:, ::2]
    yield table[::-1, ::-1].copy()[::-1, ::-1]
    yield table.astype(table.dtype.newbyteorder())


def odd_buffers(rows):
    held = {}
    scaled = sr.rowwise(lambda row, *, table: row * table[-1, 1] + table[0])
    product, captured = sr.jit(lambda a: a * a[0]), sr.jit(lambda: held["table"][1:, 2])
    slope = sr.grad(lambda a: np.sum(a**2))
    ways = [
        product,
        _last_marked,
        lambda a: scaled(a, table=a),
        lambda a: held.update(table=a) or captured(),
        lambda a: sr.sum(sr.Array.from_lengths(a, [1, 0, rows - 1]), axis=1),
        lambda a: sr.sort(sr.Array.from_lengths(a[:, 0], [1, 0, rows - 1])),
        lambda a: slope(a) if a.dtype.kind == "f" else sr.take(np.arange(9), a),
    ]
    calls = 0
    with tempfile.TemporaryDirectory() as folder:
        for dtype in ("float64", "int16"):
            table = np.random.default_rng(0).integers(0, 9, (rows, 3)).astype(dtype)
            for way in ways:
                want = way(table)
                for layout in _layouts(table, folder):
                    assert np.array_equal(layout, table)
                    assert np.array_equal(way(layout).flat_values, want.flat_values)
                    calls += 1
    return f"{calls} calls"


def no_rows(count):
    """Up to `count` ops, on no rows and on only empty ones, give no elements or an exception."""
    cases = runpy.run_path(str(BENCHMARKS / "op_cases.py"))["CASES"]
    calls = [case["serrate"] for case in cases.values() if "special" not in case["serrate"]]
    calls, raised = calls[:: max(len(calls) // count, 1)], []
    for rows in (0, 3):
        names = _empty_inputs(rows)
        for call in calls:
            try:
                result = eval(call, {"np": np, "sr": sr}, names)
            except IndexError:  # there is no first element, or no row to pick
                assert rows, call
                raised.append(call)
            else:
                repr(result)
    return f"{2 * len(calls)} calls, of which these raise IndexError: {raised}"


def _empty_inputs(rows):
    def ragged(dtype, *inner):
        return sr.Array.from_lengths(np.zeros((0, *inner), dtype), np.zeros(rows, int))

    kinds = {
        "x u w rising few": ragged("float32"),
        "i j k": ragged("int32"),
        "m n": ragged(bool),
        "z": ragged("complex64"),
        "s digits encoded": ragged(str),
        "zipped": ragged(bytes),
        "column": ragged("float32", 1),
        "vectors": ragged("float32", 4),
        "rows lengths": np.zeros(rows, int),
        "places": np.zeros((rows, 2), int),
        "flags": np.zeros(rows, bool),
        "table some": np.arange(5),
        "matrix": np.eye(4),
        "lists": [[]] * rows,
    }
    return {name: value for names, value in kinds.items() for name in names.split()}
