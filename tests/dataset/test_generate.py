"""Many programs: compiled code agrees with Python, with `serrate.cfg`, and with itself."""

import subprocess
import sys
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from support import SHARED, needs_shared, using

from serrate import cfg
from serrate.programs import Config, featurize, generate
from serrate.programs.generator import Generator
from serrate.programs.language import spell
from serrate.programs.randomness import Random, key_of

PAPER = Config(base=1000, max_value=9, mod=1000, output_mod=1000)
LONG = replace(PAPER, length=60, max_steps=200)
WIDE = Config(base=1000, num_digits=4, mod=2**31, ops=("*=", "//=", "-="))
TEXT = Config(length=25, max_steps=60, encoder_name="text", partial=True)


def sources(config, count, seed=0):
    config = replace(config, features=("human_readable",))
    return generate(config, count, seed)["human_readable_code"].tolist()


@pytest.mark.parametrize("config", [LONG, WIDE, TEXT], ids=["long", "wide", "partial text"])
def test_each_row_is_featurize_of_its_source(config):
    columns = generate(config, 30, 1)
    lists = {key: column.tolist() for key, column in columns.items()}
    pairs = zip(lists["original_human_readable_code"], lists["human_readable_code"])
    examples = [featurize(pair, config) for pair in pairs]
    assert list(columns) == list(examples[0])
    for key, column in columns.items():
        assert lists[key] == [np.asarray(example[key]).tolist() for example in examples], key
        if not isinstance(value := examples[0][key], str):
            assert column.dtype == getattr(value, "dtype", np.int32)
            inner = (None, 2) if key.endswith("_list") else (None,) * np.ndim(value)
            assert column.shape == (30, *inner)
    for options in [{}, {"back_edges": False, "multiple": 7}]:
        np.testing.assert_equal(cfg.batch(columns, **options), cfg.batch(examples, **options))


def test_linking_lines_gives_the_graph_of_their_syntax():
    columns = generate(LONG, 150, 2)
    names = ["linenos", "true_branch_nodes", "false_branch_nodes", "steps", "max_indent"]
    graphs = list(map(cfg.build, columns["human_readable_code"].tolist()))
    for name in names:
        wanted = [np.asarray(getattr(graph, name)).tolist() for graph in graphs]
        assert columns[f"cfg/{name}"].tolist() == wanted


def test_targets_are_what_python_computes():
    columns = generate(replace(PAPER, length=20), 200, 3)
    keys = ["human_readable_code", "target_output", "error_type"]

    class Reduced(dict):
        def __setitem__(self, name, value):
            super().__setitem__(name, value % 1000)

    for source, [target], error in zip(*(columns[key].tolist() for key in keys)):
        exec(source, {}, variables := Reduced())
        assert (variables["v0"], error) == (target, 0)


def test_a_program_depends_only_on_the_seed_and_its_index():
    many = sources(PAPER, 3000, 2**70)
    with using(threads=1):
        assert sources(PAPER, 20, 2**70) == many[:20] != sources(PAPER, 20, 2**70 + 1)
    generator = Generator(PAPER, 2**70)
    assert [bytes(spell(generator.program(i)[0])).decode() for i in range(20)] == many[:20]


def test_lengths_follow_their_distribution():
    config = replace(PAPER, length_distribution={2: 0.25, 5: 0.0, 12: 0.75})
    counts = Counter(source.count("\n") + 1 for source in sources(config, 4000))
    assert counts.keys() == {2, 12} and 880 < counts[2] < 1120
    exact = sources(replace(config, exact_length=True), 100)
    assert {source.count("\n") + 1 for source in exact} == {10}


def test_rules_are_picked_by_weight():
    shown = sources(replace(PAPER, length=2), 8000)
    assert 420 < sum(source.endswith("pass") for source in shown) < 580  # 1 in 16
    assert not any("pass" in source for source in sources(replace(TEXT, length=2), 200))


def test_draws_from_a_wide_range_are_even():
    random = Random(key_of(0), 0)
    counts = Counter(random.below(3 * 2**29) % 3 for _ in range(9000))
    assert all(2850 < count < 3150 for count in counts.values())


def test_loops_need_a_token_for_counting_down():
    with pytest.raises(ValueError, match="count down with `-=`"):
        generate(replace(PAPER, ops=("+=",)), 1)
    assert generate(replace(PAPER, ops=("+=",), length=4), 50)["code_statements"].min() > 0


def test_no_programs():
    columns = generate(PAPER, 0)
    assert {len(column) for column in columns.values()} == {0}
    np.testing.assert_equal(cfg.batch(columns), cfg.batch([]))


@pytest.mark.parametrize(("count", "seed"), [(-1, 0), (1.5, 0), (1, -1), (1, None)])
def test_bad_counts_and_seeds(count, seed):
    with pytest.raises(ValueError, match=r"`(count|seed)` must be a whole number"):
        generate(PAPER, count, seed)


@needs_shared("conformance/check_programs.py")
def test_recorded_answers():
    command = [sys.executable, "-B", SHARED / "conformance" / "check_programs.py"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
