"""The IPA-GNN example computes the model, has the right gradients, and learns."""

import importlib
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner

import serrate as sr
from serrate.programs import featurize

ROOT = Path(__file__).parents[1]
FOLDER = ROOT / "examples" / "ipagnn"
WIDTH = 5


@pytest.fixture(scope="module")
def example():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(FOLDER)
        yield SimpleNamespace(
            **{n: importlib.import_module(n) for n in ("data", "models", "train")}
        )


@pytest.fixture(scope="module")
def programs(example):
    found = example.data.programs_of_length(10, 6, seed=0)
    nodes = np.arange(100)
    assert any(np.any(np.asarray(p["if_true"]) < nodes[: len(p["nodes"])]) for p in found)  # a loop
    return found


@pytest.fixture(scope="module")
def parameters(example):
    return example.train.start(np.random.default_rng(0), WIDTH)[0]


def python_loss(models, parameters, model, programs):
    losses, _ = models.judge.reference(programs, model=model, w=models.weights(parameters))
    return np.mean(np.asarray(losses))


@pytest.mark.parametrize("name", ["ipagnn", "line_rnn"])
def test_loss_and_gradient_are_those_of_cpython(example, parameters, programs, name):
    models, rng = example.models, np.random.default_rng(1)
    model = getattr(models, name)
    (loss, _), gradient = models.gradient(parameters, model, programs)
    assert float(loss) == pytest.approx(python_loss(models, parameters, model, programs), 1e-5)
    for key, value in parameters.items():
        nudge = rng.normal(0, 0.003, value.shape).astype(np.float32)
        above, below = (
            python_loss(models, parameters | {key: value + way}, model, programs)
            for way in (nudge, -nudge)
        )
        slope = np.sum(np.asarray(gradient[key]) * nudge)
        assert slope == pytest.approx((above - below) / 2, rel=0.02, abs=5e-7), key


def test_without_branches_ipagnn_reads_line_by_line(example, parameters):
    features = featurize("v0 = 3\nv0 *= 7\nv0 -= 2", example.data.SHORT)
    columns = {key: sr.array([np.asarray(value).tolist()]) for key, value in features.items()}
    program, models = example.data.model_inputs(columns, 10), example.models
    w = models.weights(parameters)
    graph, line = (
        models.judge.reference(program, model=model, w=w)[0][0]
        for model in (models.ipagnn, models.line_rnn)
    )
    assert program["answer"].tolist() == [9]
    assert graph == pytest.approx(line, 1e-5)


def test_training_fits_a_few_programs(example, programs):
    models = example.models
    trained = example.train.train(models.ipagnn, programs, WIDTH, steps=200, rate=0.05, seed=0)
    (loss, accuracy), _ = models.gradient(trained, models.ipagnn, programs)
    assert loss < 0.2 and accuracy == 1


def test_loss_gradient_and_step_agree_with_jax():
    pytest.importorskip("jax")
    command = [sys.executable, ROOT / "benchmarks" / "ipagnn.py", "--width=5", "--batch=6"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0 and "A step takes" in done.stdout, done.stdout + done.stderr


def test_the_command_trains_tests_and_plots(example, tmp_path):
    pytest.importorskip("matplotlib")
    sizes = ["--width=5", "--steps=3", "--programs=1000", "--tests=10", "--longest=30"]
    options = [*sizes, "--rate=0.01", f"--plot={tmp_path / 'plot.svg'}"]
    # In this process, which has compiled most of it already.
    output = CliRunner().invoke(example.train.main, options, catch_exceptions=False).output
    assert re.findall(r"programs of (\d+) lines: IPA-GNN .*RNN .*answer", output) == ["20", "30"]
    assert "Lines in a program" in (tmp_path / "plot.svg").read_text()
