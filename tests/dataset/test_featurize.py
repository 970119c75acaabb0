"""One program: its features, and what is refused."""

import dataclasses
import pickle

import numpy as np
import pytest

from serrate import cfg
from serrate.programs import ERROR_TYPES, Config, featurize

PAPER = Config(base=1000, max_value=9, mod=1000, output_mod=1000)
TEXT = dataclasses.replace(PAPER, encoder_name="text", max_steps=20)
LOOP = "v1 = 2\nwhile v1 > 0:\n  v1 -= 1\n  if v0 % 10 < 4:\n    v0 *= 7\n  else:\n    break\n"


def slots(features, key, size=4):
    return features[key].reshape(-1, size).tolist()


def test_a_trace_has_a_slot_for_each_step():
    found = featurize(LOOP, PAPER)
    assert [slot[-1] for slot in slots(found, "trace_intermediate_outputs")] == [1] * 4 + [7] * 4
    assert [slot[-1] for slot in slots(found, "trace_branch_decisions")] == [2, 0, 2, 0, 2, 0, 2, 1]
    assert slots(found, "trace_statements")[3] == [1, 1012, 1036, 5]
    assert (found["trace_num_statements"], found["trace_length"]) == (8, 32)
    assert found["lm_text"] == LOOP.rstrip() + " SEP 7"


def test_code_has_a_slot_for_each_node_from_its_last_step():
    found = featurize("if v0 > 1:\n  v0 = 5\nelse:\n  v0 += 2", PAPER)
    assert slots(found, "code_statements")[2] == [1, 1015, 1015, 1]
    assert slots(found, "code_intermediate_outputs") == [[0, 0, 0, 1], [0] * 4, [0, 0, 0, 3]]
    assert np.flatnonzero(found["code_intermediate_outputs_mask"]).tolist() == [3, 11]
    assert [slot[-1] for slot in slots(found, "code_branch_decisions")] == [1, 2, 2]
    assert np.flatnonzero(found["code_branch_decisions_mask"]).tolist() == [3]


def test_digits_and_variables_as_operands():
    found = featurize("v1 = 407\nv0 -= v1\n_ = 0", Config(num_digits=3, mod=1000))
    assert slots(found, "code_statements", 6) == [
        [1, 14, 47, 5, 1, 8],
        [1, 12, 46, 47, 56, 56],
        [1, 57, 57, 1, 1, 1],
    ]
    assert found["target_output"].tolist() == [5, 9, 4]


def test_long_lines_of_text_take_several_pieces():
    line = "while v0 % 1000 >= 12345:"
    found = featurize(line + "\n  pass", TEXT)
    first, second = slots(found, "code_statements", 21)[:2]
    assert (first[-1], second[-1]) == (1, 2)
    assert bytes(code - 3 for code in first[:-1] + second[:-1] if code).decode() == line
    assert (found["code_length"], found["cfg/lengths"].tolist()) == (42, [42, 0])


@pytest.mark.parametrize(
    ("source", "error", "steps"),
    [
        ("v0 = 5\nv0 //= 0", "ZeroDivisionError", 1),
        ("if v0 % 0 > 1:\n  pass", "ZeroDivisionError", 0),
        ("v3 //= 0", "NameError", 0),
        ("v0 = 5\nv0 = v2", "NameError", 1),
        ("v0 = 5\nassert v0 > 4\nassert v0 % 2 < 1", "AssertionError", 2),
        ("v0 = 5\nwhile v0 > 0:\n  continue", "RuntimeError", 20),
        ("v0 = 1\n" * 20, "NoError", 20),
    ],
)
def test_errors_end_the_run(source, error, steps):
    found = featurize(source, TEXT)
    assert (ERROR_TYPES[found["error_type"]], found["trace_num_statements"]) == (error, steps)
    assert found["target_output"].tolist() == [1]


def test_a_partial_program_has_the_full_ones_answer():
    found = featurize(("v0 = 8\nv0 *= 3\nv0 += 2", "v0 = 8\n_ = 0\nv0 += 2"), PAPER)
    assert (found["human_readable_target_output"], found["lm_text"][-6:]) == ("26", "SEP 10")
    for other in ["v0 = 8\nv0 *= 4\nv0 += 2", "v0 = 8", "_ = 0\n_ = 0\nv0 += 2"]:
        with pytest.raises(ValueError, match=r"^line 2: a partial program"):
            featurize(("v0 = 8\nv0 *= 3\nv0 += 2", other), PAPER)


def nested(heading, depth):
    return "".join(f"{'  ' * level}{heading}\n" for level in range(depth)) + "  " * depth + "pass"


@pytest.mark.parametrize(
    ("source", "line"),
    [
        ("", 1),
        ("v0 = 1\n\nv0 = 2", 2),
        ("v0 = 1\r\nv0 = 2", 1),
        ("v0 = 07", 1),
        ("v0 = \N{ARABIC-INDIC DIGIT ONE}", 1),
        ("v0 = v10", 1),
        ("vV = N", 1),
        ("_ = 1", 1),
        ("(v0 > 1)", 1),
        ("v0 = 1 ", 1),
        ("v0 = " + "9" * 5000, 1),
        ("if v0 % 2147483648 > 1:\n  pass", 1),
        ("  v0 = 1", 1),
        ("v0 = 1\n  v0 = 2", 2),
        ("if v0 > 1:\n pass", 2),
        ("if v0 > 1:\npass", 2),
        ("pass\nif v0 > 1:", 2),
        ("if v0 > 1:\n  pass\npass\nelse:\n  pass", 4),
        ("if v0 > 1:\n  pass\nelse:\n  pass\nelse:\n  pass", 5),
        ("if v0 > 1:\n  else:\n    pass", 2),
        ("while v0 > 1:\n  pass\ncontinue", 3),
        ("v0 = 1000\nimport os", 1),
        ("v0 //= 2", 1),
        ("assert v0 > 0", 1),
        (nested("while v0 > 1:", 21), 21),
        (nested("if v0 > 1:", 100), 101),
        ("pass\n" * 10_001, 10_001),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_refusals_name_the_first_bad_line(source, line):
    with pytest.raises(ValueError, match=f"^line {line}: ") as caught:
        featurize(source, PAPER)
    assert len(str(caught.value)) < 200


@pytest.mark.parametrize("source", [nested("while v0 > 1:", 20), nested("if v0 > 1:", 99)], ids=len)
def test_nesting_goes_as_deep_as_pythons(source):
    compile(source, "program", "exec")
    assert featurize(source, PAPER)["cfg/steps"] == cfg.build(source).steps


def test_huge_source_is_refused():
    with pytest.raises(ValueError, match="more than 2,000,000 characters"):
        featurize(" " * 2_000_001, PAPER)


@pytest.mark.parametrize(
    "fields",
    [
        {"length": 1},
        {"length": 2.0},
        {"length": 10**9},
        {"base": True},
        {"mod": 2**31 + 1},
        {"mod": 11},
        {"output_mod": 0},
        {"max_value": 10},
        {"max_value": 0},
        {"max_repetitions": 10},
        {"max_steps": -1},
        {"num_digits": 22, "encoder_name": "text"},
        {"ops": ()},
        {"ops": ("+=", "+=")},
        {"ops": ("=",)},
        {"features": "cfg"},
        {"features": ("graph",)},
        {"encoder_name": None},
        {"partial": "no"},
        {"length_distribution": {1: 1.0}},
        {"length_distribution": {3: 1.5, 4: -0.5}},
        {"length_distribution": {3: float("nan")}},
        {"length_distribution": {}},
    ],
    ids=str,
)
def test_a_bad_config_names_its_field(fields):
    with pytest.raises(ValueError, match=f"`{next(iter(fields))}`"):
        Config(**fields)


def test_a_config_is_a_value():
    shares = {3: 0.5, 4: 0.5}
    config = Config(ops=["+="], length_distribution=shares)
    shares[3] = 0.0
    assert config.vocab_size == 56
    assert {config} == {pickle.loads(pickle.dumps(config))}
    assert config == Config(ops=("+=",), length_distribution={3: 0.5, 4: 0.5})
    with pytest.raises(dataclasses.FrozenInstanceError):
        config.length = 5


def test_default_lengths():
    shares = Config(length=5).length_probabilities
    assert shares == pytest.approx({5: 0.9, 4: 0.05, 3: 0.025, 2: 0.025})
    assert Config(length=2).length_probabilities == {2: 1}
