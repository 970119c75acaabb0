"""Records, in row functions and in ops."""

import decimal
import itertools
from collections import namedtuple

import awkward as ak
import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pytest

import serrate as sr
from serrate.frontend import stage_call


def jet(k):
    return {"pt": float(k * 7 % 11), "q": (-1) ** k, "tag": f"j{k}", "hits": list(range(k % 3))}


JETS = [[jet(0), jet(1), jet(2)], [], [jet(3)], [jet(4), jet(5), jet(6), jet(7)]]
EVENTS = [
    {"id": k, "met": {"x": k / 2, "y": -1.0}, "jets": jets, "muons": [jet(k + 8)] * (k % 2)}
    for k, jets in enumerate(JETS)
]
Best = namedtuple("Best", "pt tag")


def hardest(event):
    return max(event["jets"], key=lambda jet: jet["pt"], default=None)


def by_pt(event):
    return sorted(event["jets"], key=lambda jet: -jet["pt"])


def opposite_pairs(event):
    pairs = itertools.combinations(event["jets"], 2)
    return [(a["pt"], b["pt"]) for a, b in pairs if a["q"] != b["q"]]


def spare(event):
    if len(event["jets"]) < 3:
        return None
    a, b = min(itertools.combinations(event["jets"], 2), key=lambda p: p[0]["pt"] + p[1]["pt"])
    return [jet["tag"] for jet in event["jets"] if jet is not a and jet is not b]


def not_in_pair(event):
    return [jet["pt"] for jet in event["jets"] if jet not in event["jets"][:2]]


def leptons(event):
    both = event["muons"] + event["jets"][1:]
    both.sort(key=lambda each: each["pt"])
    return both


def nested(event):
    return event["met"]["x"] + sum(sum(jet["hits"]) for jet in event["jets"])


def unpacked(event):
    if not event["jets"]:
        return []
    first, *rest = event["jets"]
    return [{**jet, "pt": jet["pt"] - first["pt"]} for jet in rest]


def as_dict(event):
    met = event["met"]
    return [met.get("x"), met.get("z", 9.0), len(met), "y" in met, *met.values()]


def reverse(event):
    return event["jets"][::-1]


def first_or_made_up(event):
    return event["jets"][0] if event["jets"] else {"pt": 0.0, "q": 0, "tag": "", "hits": [9]}


def whole(event):
    return event


@pytest.mark.parametrize(
    "function",
    [
        hardest,
        by_pt,
        spare,
        not_in_pair,
        leptons,
        nested,
        unpacked,
        as_dict,
        reverse,
        first_or_made_up,
        whole,
    ],
)
def test_rows_mean_what_dicts_and_lists_do(function):
    compiled, want = sr.rowwise(function), list(map(function, EVENTS))
    assert compiled(EVENTS).tolist() == want
    assert compiled.reference(EVENTS).tolist() == want


def test_pairs():
    want = [list(map(list, opposite_pairs(event))) for event in EVENTS]
    assert sr.rowwise(opposite_pairs)(EVENTS).tolist() == want


def test_fields_are_attributes_and_columns():
    @sr.rowwise
    def hard(event):
        jets = event.jets
        return np.sum(jets.pt[jets["q"] > 0]) + event.met.x, jets[jets.pt > 4].tag

    for total, tags in (hard(EVENTS), hard.reference(EVENTS)):
        assert total.tolist() == [3.0, 0.5, 1.0, 16.5]
        assert tags.tolist() == [["j1"], [], ["j3"], ["j4", "j6", "j7"]]


def test_a_field_named_like_a_method():
    total = sr.rowwise(lambda order: sum(order.items))
    orders = [{"items": [1, 2]}, {"items": []}]
    assert total(orders).tolist() == total.reference(orders).tolist() == [3, 0]


def test_a_missing_field_lists_the_others():
    with pytest.raises(KeyError, match="'pt', 'q'"):
        sr.jit(lambda jets: jets["eta"])(sr.array(JETS))
    with pytest.raises(KeyError):
        sr.rowwise(lambda event: event["eta"])(EVENTS)


def test_records_cannot_be_changed():
    def change(event):
        event["id"] = 1

    with pytest.raises(sr.CompileError, match="Cannot write to `event`"):
        sr.rowwise(change)(EVENTS)


def test_one_row_function_feeds_another():
    @sr.rowwise
    def best(jets):
        return [Best(jet.pt * 2, jet.tag.upper()) for jet in jets]

    @sr.rowwise
    def last(lines):
        return [line.tag for line in list(lines) if line.pt > 8][-1:]

    want = [["J1"], [], ["J3"], ["J7"]]
    assert last(best(JETS)).tolist() == want
    assert sr.jit(lambda jets: last(best(jets)))(sr.array(JETS)).tolist() == want


MOVES = {
    "mask": lambda x: x[x["pt"] > 4],
    "rows": lambda x: x[np.array([3, 0, 0])],
    "slices": lambda x: x[1:, :2],
    "element": lambda x: x[3, -1],
    "row": lambda x: x[3],
    "flip": lambda x: sr.flip(x, 1),
    "flatten": lambda x: sr.flatten(x),
    "sorted": lambda x: sr.take_along_axis(x, sr.argsort(x["pt"], axis=1), 1),
    "concatenate": lambda x: sr.concatenate([x, x[::-1]], axis=1),
    "stack": lambda x: sr.stack([x, x]),
    "where": lambda x: sr.where(x["q"] > 0, x, sr.flip(x, 1)),
    "where_rows": lambda x: sr.where_rows(np.array([True, False, True, False]), x, x[::-1]),
    "repeat": lambda x: sr.repeat(x, 2, axis=1),
    "combinations": lambda x: sr.combinations(x, 2)[1],
    "cartesian": lambda x: sr.cartesian([x["q"], x])[1],
    "split_rows": lambda x: sr.split_rows(x, x["q"] > 0),
    "from_lengths": lambda x: sr.Array.from_lengths(x.values, np.array([5, 3])),
}


@pytest.mark.parametrize("name", MOVES)
def test_records_move_whole(name):
    """A record's tag says what all its other fields must be."""

    def look_up(numbers):
        return list(map(look_up, numbers)) if isinstance(numbers, list) else jet(numbers)

    def plain(value):
        if isinstance(value, dict):
            return {key: plain(field) for key, field in value.items()}
        return value.tolist() if hasattr(value, "tolist") else value

    x, move = sr.array(JETS), MOVES[name]
    got = plain(move(x))
    numbers = sr.strings.to_number(sr.strings.substr(move(x)["tag"], 1, 1), np.int64)
    assert got == look_up(numbers.tolist())
    whole, pt, hits = sr.jit(lambda x: (move(x), move(x)["pt"], move(x)["hits"]))(x)
    assert plain(whole) == got
    assert (plain(pt), plain(hits)) == (plain(move(x)["pt"]), plain(move(x)["hits"]))


def test_moves_put_records_in_the_right_places():
    x = sr.array(JETS)
    assert x[x["pt"] > 4].tolist() == [[j for j in row if j["pt"] > 4] for row in JETS]
    assert x[1:, :2].tolist() == [row[:2] for row in JETS[1:]]
    assert x[3, "tag"].tolist() == ["j4", "j5", "j6", "j7"]
    assert x[["q", "pt"]].tolist() == [[{"q": j["q"], "pt": j["pt"]} for j in row] for row in JETS]
    pairs = zip(*(member.values.tolist() for member in sr.combinations(x, 2)))
    assert list(pairs) == [pair for row in JETS for pair in itertools.combinations(row, 2)]


def test_records_of_two_sources_join():
    def joined(events):
        both = sr.concatenate([events.muons, events.jets], axis=1)
        return both, both.pt

    both, pt = sr.jit(joined)(sr.array(EVENTS))
    want = [event["muons"] + event["jets"] for event in EVENTS]
    assert both.tolist() == want
    assert pt.tolist() == [[each["pt"] for each in row] for row in want]
    in_rows = sr.rowwise(lambda event: np.concatenate([event.muons, event.jets]).pt)
    assert in_rows(EVENTS).tolist() == in_rows.reference(EVENTS).tolist() == pt.tolist()
    with pytest.raises(TypeError, match="different fields"):
        sr.concatenate([sr.array([{"a": 1}]), sr.array([{"b": 1}])])


def test_zip():
    a, b = sr.array([[1, 2], []]), sr.array([["x", "y"], []])
    assert sr.zip({"a": a, "b": b}).tolist() == [[{"a": 1, "b": "x"}, {"a": 2, "b": "y"}], []]
    table = sr.zip({"n": [7, 8], "a": a, "c": 0.5})
    assert table.tolist() == [{"n": 7, "a": [1, 2], "c": 0.5}, {"n": 8, "a": [], "c": 0.5}]
    assert sr.zip((a, np.array([7, 8])), depth=2)["1"].tolist() == [[7, 7], []]
    assert sr.zip({"a": sr.array([[1], None]), "b": [[2], [3]]}).tolist() == [
        [{"a": 1, "b": 2}],
        None,
    ]
    with pytest.raises(ValueError, match="depth=1"):
        sr.zip({"a": a, "b": [[1], [2]]})


def test_a_row_functions_dict_makes_a_table():
    made = sr.rowwise(lambda event: {"id": event.id, "n": len(event.jets)})(EVENTS)
    want = [{"id": event["id"], "n": len(event["jets"])} for event in EVENTS]
    assert sr.zip(made).tolist() == pa.table(made).to_pylist() == want


def test_with_field():
    x = sr.array(JETS)
    made = sr.with_field(sr.with_field(x, "pt", x["pt"] * 2), "event", np.arange(4))
    want = [[{**j, "pt": 2 * j["pt"], "event": k} for j in row] for k, row in enumerate(JETS)]
    assert made.tolist() == want
    kept = sr.jit(lambda x: sr.with_field(x, "pt", x.pt * 2)[x.q > 0].pt)(x)
    assert kept.tolist() == [[2 * j["pt"] for j in row if j["q"] > 0] for row in JETS]
    assert sr.with_field(sr.array([{"a": 1}, None]), "b", [[1], [2]]).tolist() == [
        {"a": 1, "b": [1]},
        None,
    ]


def test_astype_converts_only_floats():
    narrow = sr.array(EVENTS).astype(np.float32)
    assert narrow["met"]["x"].dtype == narrow["jets"]["pt"].dtype == np.float32
    assert narrow["jets"]["q"].dtype == np.int64
    assert narrow.tolist() == EVENTS
    third = sr.array([{"x": 1 / 3}])
    back = sr.jit(lambda t: t.astype(np.float32).astype(np.float64).x)(third)
    assert back.tolist() == [float(np.float32(1 / 3))]


def test_other_types_ride_along():
    prices = [decimal.Decimal("1.50"), None, decimal.Decimal("2.25")]
    zoned = pa.array([0, 1, 2], pa.timestamp("s", "+02:00"))
    tags = pa.array([[("a", 1)], [], None], pa.map_(pa.string(), pa.int64()))
    table = pa.table({"n": [1, 2, 3], "price": prices, "at": zoned, "tags": tags})
    x = sr.array(table)
    assert pa.table(x[x["n"] != 2]).equals(table.take([0, 2]))
    assert sr.concatenate([x["price"], sr.array(table)["price"]]).tolist() == prices * 2
    assert sr.rowwise(lambda row: [row.price] * row.n)(table).tolist()[1:] == [
        [None] * 2,
        prices[2:] * 3,
    ]
    with pytest.raises(sr.CompileError, match="can only be moved"):
        sr.rowwise(lambda row: row.price == 2)(table)
    with pytest.raises(TypeError, match="can only be moved"):
        sr.sum(x["price"])


def test_unread_fields_are_not_touched():
    total = sr.rowwise(lambda event: sum(jet.pt for jet in event.jets))
    want = total(EVENTS).tolist()
    pruned = [{"jets": [{"pt": jet["pt"]} for jet in event["jets"]]} for event in EVENTS]
    assert total(pruned).tolist() == want
    assert len(total.versions) == 1
    program = stage_call(total.function, total._apply, [sr.array(EVENTS)], {})
    assert program.fields_read == {
        ("event",): False,
        ("event", "jets"): False,
        ("event", "jets", "pt"): True,
    }


def test_a_field_compiles_as_if_passed_alone():
    def body(function, data):
        return function.ir(data).partition("\n")[2].replace("jets_pt", "jets")

    records = sr.rowwise(lambda jets: max([jet.pt for jet in jets], default=0.0))
    plain = sr.rowwise(lambda jets: max([pt for pt in jets], default=0.0))
    assert body(records, sr.array(JETS)) == body(plain, sr.array(JETS)["pt"])


def test_other_libraries_objects_are_taken_directly():
    table = pa.Table.from_pylist([{"k": 1, "v": [1.5, 2.0]}, {"k": 2, "v": []}])
    total = sr.rowwise(lambda row: row.k + np.sum(row.v))
    for data in (table, pl.from_arrow(table), table.to_pandas(), ak.from_arrow(table)):
        assert total(data).tolist() == total.reference(data).tolist() == [4.5, 2.0]
    assert total(duckdb.from_arrow(table)).tolist() == [4.5, 2.0]
    assert sr.sum(pl.from_arrow(table)["v"], axis=1).tolist() == [3.5, 0.0]


def test_a_column_whose_dtype_depends_on_the_data_becomes_a_field():
    total = sr.rowwise(lambda row: sum(row))  # the int 0, if every row is empty

    @sr.jit
    def table(x):
        made = sr.array({"sum": total(x), "inner": {"sum": total(x)}})
        return sr.with_field(made, "more", {"sum": total(x)})

    want = [{"sum": v, "inner": {"sum": v}, "more": {"sum": v}} for v in (1.5, 0)]
    assert table(sr.array([[1.5], []])).tolist() == want


def test_asking_for_one_field_depends_on_no_other():
    has = sr.rowwise(
        lambda row: ("a" in row, row.get("b", 5), hasattr(row, "a"), getattr(row, "a", 0))
    )
    for other in "cd":
        assert [column[0] for column in has(sr.array([{"a": 3, other: 1}]))] == [True, 5, True, 3]
    assert len(has.versions) == 1
