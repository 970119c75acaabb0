"""Parsing definitions, and binding calls to them."""

import json
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import serrate as sr

parse = sr.OpDef.parse
F32, I32 = np.zeros(2, np.float32), np.zeros(2, np.int32)


def test_a_definition_as_json():
    op = parse(
        "RowTopK",
        inputs=["values: N * T", "state: Ref(resource)"],
        outputs=["top: T"],
        attrs=["k: int >= 1 = 1", "T: {half, float}", "N: int"],
        doc="\nKeeps the best.\n\nIn order.\nk: How\n    many.",
    )
    assert op.to_dict() == {
        "name": "RowTopK",
        "input_arg": [
            {"name": "values", "type_attr": "T", "number_attr": "N"},
            {"name": "state", "type": "resource", "is_ref": True},
        ],
        "output_arg": [{"name": "top", "type_attr": "T"}],
        "attr": [
            {
                "name": "k",
                "type": "int",
                "default_value": 1,
                "has_minimum": True,
                "minimum": 1,
                "description": "How\nmany.",
            },
            {"name": "T", "type": "type", "allowed_values": ["float16", "float32"]},
            {"name": "N", "type": "int", "has_minimum": True, "minimum": 1},
        ],
        "summary": "Keeps the best.",
        "description": "In order.",
        "is_stateful": True,
    }
    with pytest.raises(AttributeError):
        op.name = "other"


@pytest.mark.parametrize(
    ("spec", "value"),
    [
        ("float = 1e40", 1e40),
        ("float = -inf", "-inf"),
        ("int = -0009223372036854775808", -(2**63)),
        (r"string = '\303\251\x41\u00e9\n'", "éAé\n"),
        ("list(type) = [DT_HALF, DT_FLOAT8_E5M2]", ["float16", "float8_e5m2"]),
        ("shape = { dim { size: -1 } dim: { size: 3 } }", [None, 3]),
        ("shape = { unknown_rank: true }", None),
        ("func = { name: 'step' }", {"name": "step"}),
        (
            "tensor = { dtype: DT_INT32 tensor_shape { dim { size: 3 } } int_val: [7, 9] }",
            {"dtype": "int32", "shape": [3], "values": [7, 9, 9]},
        ),
    ],
)
def test_defaults(spec, value):
    assert parse("f", attrs=[f"a: {spec}"]).to_dict()["attr"][0]["default_value"] == value


@pytest.mark.parametrize(
    "kind",
    [
        "int = 1_000",
        "int = 3 4",
        "int = 2.0",
        "int > = 1",
        "int = 9223372036854775808",
        "int = " + "9" * 5000,
        "float >= 0",
        "float = 0x10",
        "type = 1",
        "type = int32",
        "anynumbertype",
        "tensor = { dtype: DT_INT32 tensor_shape { dim { size: 2147483647 } } }",
        "shape = { rank: 2 }",
        "shape = { dim { size: -2 } }",
        r"string = '\xff'",
        r"string = '\777'",
        r"string = '\ud800'",
        r"string = '\q'",
        "{'a', int32}",
        "list(int) >= 2 = [1]",
    ],
    ids=lambda kind: kind[:40],
)
def test_a_bad_attr_gives_one_message_that_quotes_it(kind):
    with pytest.raises(sr.OpDefError) as raised:
        parse("my.op", attrs=[f"a: {kind}"])
    (message,) = raised.value.errors
    assert f"a: {kind}" in message and "my.op" in message


def test_every_error_is_reported_in_order():
    attrs = ["N: int = 0", "T: {flaot}", "M: nope", "U: type = DT_NOPE"]
    inputs = ["a: N * float", "b: T", "c: M * float", "d: U", "e: 2 * float"]
    with pytest.raises(sr.OpDefError) as raised:
        parse("no good", inputs, ["a: float"], attrs, "Sums.\ne: Known.\nNote: not.")
    quotes = ["no good", *attrs, "b: T", "e: 2 * float", "a: float", "Note"]
    assert all(q in m for q, m in zip(quotes, raised.value.errors, strict=True))
    assert pickle.loads(pickle.dumps(raised.value)).errors == raised.value.errors


def test_one_string_is_not_a_list_of_specs():
    with pytest.raises(TypeError, match="list of strings"):
        parse("f", inputs="x: float")


WORDS = "int float list type tensor shape string Ref N T dim size dtype DT_INT32 1 -1 'a' \\ é"
SPECS = st.lists(st.sampled_from([*WORDS.split(), *"(){}[],:*= ", ">="]), max_size=8).map("".join)


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(SPECS, SPECS)
def test_any_text_parses_or_is_reported(attr, arg):
    try:
        json.dumps(parse("f", [f"x: {arg}"], attrs=[f"T: {attr}"]).to_dict())
    except sr.OpDefError as error:
        assert 1 <= len(error.errors) <= 2


MIX = parse(
    "mix",
    inputs=["x: T", "y: T"],
    attrs=["T: {float32, float64, int32}", "k: int >= 1 = 1", "side: {'a', 'b'} = 'a'"],
)
ZIP = parse("zip", ["xs: N * T", "ys: N * int32"], attrs=["N: int >= 0", "T: type = DT_BOOL"])
MISC = parse("misc", ["out: Ref(float32)", "rest: Ts"], attrs=["Ts: list(type)", "rate: float"])


def test_binding_finds_every_attr():
    assert MIX.bind(1, F32, k=None, side="b") == {"T": "float32", "k": 1, "side": "b"}
    assert MIX.bind(1, 2.5)["T"] == MIX.bind(2.5, 1)["T"] == "float64"
    assert ZIP.bind([sr.array([[1.0], []])], [I32]) == {"N": 1, "T": "float64"}
    assert ZIP.bind([], []) == {"N": 0, "T": "bool"}
    assert repr(MISC.bind(F32, [I32, 1.0], 2)) == "{'Ts': ('int32', 'float64'), 'rate': 2.0}"


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: MIX.bind(F32), TypeError, "mix.*`y` is missing"),
        (lambda: MIX.bind(F32, F32, z=1), TypeError, "`z` is not an argument"),
        (lambda: MIX.bind(F32, F32, T="float32"), TypeError, "`T` is inferred"),
        (lambda: MIX.bind(F32, I32), TypeError, "`x` and `y`.*float32 and int32"),
        (lambda: MIX.bind(I32, 1.5), TypeError, "`y` must be int32, like `x`"),
        (lambda: MIX.bind(F32 > 0, 1), TypeError, "`x` must be int32 or floating, not bool"),
        (lambda: MIX.bind(F32, F32, 2.0), TypeError, "`k` must be of kind int, not 2.0"),
        (lambda: MIX.bind(F32, F32, 0), ValueError, "`k` must be at least 1, not 0"),
        (lambda: MIX.bind(F32, F32, side="c"), ValueError, "`side` must be 'a' or 'b', not 'c'"),
        (lambda: ZIP.bind(F32, [I32]), TypeError, "`xs` must be a list"),
        (lambda: ZIP.bind([F32], []), ValueError, "`xs` and `ys` must have one length"),
        (lambda: ZIP.bind([F32], [F32]), TypeError, r"`ys\[0\]` must be int32, not float32"),
        (lambda: MISC.bind(F32, [I32]), TypeError, "`rate` is missing"),
        (lambda: MISC.bind(F32, [], 1), ValueError, "`rest` must have a length of at least 1"),
        (lambda: MISC.bind(sr.array(F32), [I32], 1), TypeError, "`out`.*cannot be written"),
    ],
)
def test_a_bad_call_names_the_argument(call, error, words):
    with pytest.raises(error, match=words):
        call()
