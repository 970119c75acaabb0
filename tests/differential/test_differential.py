"""A slice of the seeds. `python -m differential` runs any number, and shrinks what fails."""

import os
import signal

import pytest

import serrate as sr
from differential.__main__ import verdicts
from differential.chains import chain_program
from differential.compare import (
    Mismatch,
    Raised,
    batch,
    check_chain,
    check_objects,
    check_rows,
    check_schedules,
    refusal_label,
    require_same,
)
from differential.loops import check_loops, loop_program
from differential.objects import object_program
from differential.races import check_chain_races, check_races
from differential.rows import row_program
from differential.shrink import shrink
from differential.slopes import (
    check_chain_gradients,
    check_gradients,
    check_loop_gradients,
    check_object_gradients,
)
from differential.ways import LENGTHS, crowded
from serrate.backend.schedule import Rows, classify_rows


@pytest.mark.parametrize("seed", range(1000, 1060))
def test_program_on_each_schedule(seed):
    source = row_program(seed)
    print(source)
    check_schedules(source, seed)


@pytest.mark.parametrize("seed", range(30))
def test_row_function(seed):
    source = row_program(seed)
    print(source)
    check_rows(source, seed)


@pytest.mark.parametrize("seed", range(30))
def test_gradient_of_a_row_function(seed):
    source = row_program(seed)
    print(source)
    check_gradients(source, seed)


@pytest.mark.parametrize("seed", range(30))
def test_loops_with_special_rules(seed):
    source = loop_program(seed)
    print(source)
    check_loops(source, seed)
    if seed < 6:
        check_loop_gradients(source, seed)


@pytest.mark.parametrize("seed", range(8))
def test_gradient_of_containers_and_of_a_chain(seed):
    check_object_gradients(object_program(seed), seed)
    check_chain_gradients(chain_program(seed), seed)


@pytest.mark.parametrize("seed", [6, 11, 19, 24, 31, 57])
def test_no_access_strays_while_the_inputs_change(seed):
    check_races(row_program(seed), seed)
    check_chain_races(chain_program(seed), seed)


@pytest.mark.parametrize("seed", range(20))
def test_chain_of_array_ops(seed):
    source = chain_program(seed)
    print(source)
    check_chain(source, seed)


@pytest.mark.parametrize("seed", range(60))
def test_containers_and_control_flow(seed):
    source = object_program(seed)
    print(source)
    try:
        check_objects(source, seed)
    except sr.CompileError as error:
        if refusal_label(error) != "refused":
            raise
        pytest.skip(f"refused: {str(error).splitlines()[-2]}")


@pytest.mark.parametrize(
    ("got", "want"),
    [
        ([[0.0]], [[-0.0]]),
        ([[1.0]], [[1]]),
        ([[1.0]], [[1.0000000000000002]]),
        ([[1.0]], Raised(ValueError, 0)),
        (Raised(ValueError, 1), Raised(ValueError, 0)),
        (Raised(IndexError, 0), Raised(ValueError, 0)),
    ],
)
def test_the_comparison_notices(got, want):
    with pytest.raises(Mismatch):
        require_same("label", got, want)


@pytest.mark.parametrize("kind", Rows)
def test_there_is_a_batch_for_each_kind_of_rows(kind):
    xs, *_ = crowded(batch(0, LENGTHS[kind]).arguments(), kind)
    assert classify_rows(len(xs), xs.flat_values.size, threads=2) is kind


def test_shrinking_keeps_only_the_cause():
    source = "def main(x):\n    y = 1\n    if x:\n        y = abs(x // 0) + 2\n    return y\n"
    assert shrink(source, lambda text: "// 0" in text, 60) == "def main(x):\n    y = x // 0\n"


def test_programs_use_all_of_the_grammar():
    text = "".join(map(row_program, range(300)))
    extensions = [
        "0.5",
        "xs[",
        "for ",
        "out.append",
        "helper(",
        "        return",
        "raise",
        "assert",
    ]
    for piece in ["if v0 % 10 ", "v0 //= ", " > 0:", "break", "continue", "elif ", *extensions]:
        assert piece in text, piece


def test_a_crash_is_the_last_verdict():
    def check(source, seed):
        if source == "crash":
            os.kill(os.getpid(), signal.SIGKILL)
        if source == "differ":
            raise Mismatch("label", "details")

    found = verdicts(check, [("agree", 0), ("differ", 1), ("crash", 2), ("agree", 3)])
    assert [label for label, _ in found] == ["", "label", "SIGKILL"]
