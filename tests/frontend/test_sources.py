"""Code compiles wherever it lives."""

import ast
import functools
import importlib.util
import linecache
import subprocess
import sys

import numpy as np
import pytest
from jupyter_client.manager import start_new_kernel
from support import assert_matches, assert_same, ragged

import serrate as sr

X = ragged()
COUNT = "def count(x, limit=0):\n    return len([v for v in x if v > math.floor(limit)])\n"


def test_lambdas_on_one_line_are_told_apart():
    first, second, make = lambda x: x.sum(), lambda x: len(x), lambda k: lambda x: len(x) * k
    for function in (first, second, make(3), lambda x: 7):
        assert assert_matches(function, X) is None


def test_methods():
    class Scaler:
        def __init__(self, gain):
            self.gain = gain

        def plain(self, x):
            return x.sum() * self.gain

        @sr.rowwise
        def compiled(self, x):
            return self.plain(x) + 1

        @sr.jit
        def whole(self, x):
            return self.compiled(x) * 2

        __call__ = plain

    scaler = Scaler(2.0)
    assert assert_matches(scaler.plain, X) is assert_matches(scaler, X) is None
    assert_same(scaler.whole(X), scaler.compiled.reference(X) * 2)


def test_decorated_functions_and_partials():
    def negated(function):
        @functools.wraps(function)
        def wrapper(*args, **kwargs):
            return -function(*args, **kwargs)

        return wrapper

    @negated
    def count(limit, x, weight=1):
        return (x > limit).sum() * weight

    assert assert_matches(count, 3, X, weight=2) is None
    assert assert_matches(functools.partial(count, 3, weight=2), X) is None
    assert assert_matches(np.sum, X) is assert_matches(len, X) is None


@pytest.mark.parametrize("source", [COUNT, ast.parse(COUNT), ast.parse(COUNT).body[0]])
def test_function_from_source_runs_plainly_and_compiled(source):
    count = sr.function_from_source(source, "count")
    assert count([1, -1, 2]) == 2
    linecache.clearcache()
    assert assert_matches(count, X, limit=2.5) is None


def test_function_from_source_names_what_is_wrong():
    with pytest.raises(ValueError, match="does not define a function called 'other'"):
        sr.function_from_source(COUNT, "other")
    with pytest.raises(SyntaxError):
        sr.function_from_source("def f(:", "f")


def test_source_that_has_changed_on_disk_is_refused(tmp_path):
    path = tmp_path / "edited.py"
    path.write_text("def f(x):\n    return x.sum() + 1\n")
    spec = importlib.util.spec_from_file_location("edited", path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    path.write_text("def f(x):\n    return x.sum() + 2\n")
    with pytest.raises(sr.CompileError, match="no longer the code that is running"):
        sr.rowwise(module.f)(X)


def without_source(text, **names):
    namespace = {"np": np, **names}
    exec(compile(text, "<stdin>", "exec"), namespace)
    return namespace


def test_array_code_compiles_without_source():
    module = without_source(
        "def f(x, mode='max'):\n"
        "    for _ in range(2):\n"
        "        if mode == 'max' and x.ndim == 2:\n"
        "            x = x - np.max(x, axis=1, keepdims=True) * GAIN\n"
        "    return x[x < 0], len(x)\n"
        "g = lambda row: np.sqrt((row * row).sum())\n",
        GAIN=0.5,
    )
    compiled = sr.jit(module["f"])
    for module["GAIN"] in (0.5, 2.0):
        assert_same(compiled(X), module["f"](X))
    assert assert_matches(module["g"], X) is None


@pytest.mark.parametrize("body", ["1 if x.sum() > 0 else 2", "[v for v in x]", "{x[0]: 1}[2]"])
def test_anything_else_without_source_says_what_to_do(body):
    with pytest.raises(sr.CompileError, match=r"(?s)<stdin>, line 1.*function_from_source"):
        sr.rowwise(without_source(f"f = lambda x: {body}")["f"])(X)


def test_python_dash_c():
    code = (
        "import serrate as sr\n"
        "print(sr.jit(lambda x: x.sum(axis=1) + 1)(sr.array([[1], []])).tolist())"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[2, 1]\n"


def test_notebook_cells(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.setenv("JUPYTER_RUNTIME_DIR", str(tmp_path))
    manager, client = start_new_kernel(kernel_name="python3")
    printed = []
    try:
        for cell in (
            "import math, serrate as sr\nx = sr.array([[1.0, 4.0], []])",
            "%env UNUSED=1\nimport numpy as np\n\n@sr.rowwise\ndef f(row):\n    n = 0\n"
            "    for v in row:\n        if np.abs(v) > LIMIT:\n            n += math.sqrt(v)\n"
            "    return n",
            "LIMIT = 2\nprint('got', f(x).tolist())",
            "LIMIT = 0\nprint('got', f(x).tolist())",
            "f = sr.rowwise(lambda row: 1 if len(row) else 0)\nprint('got', f(x).tolist())",
        ):
            reply = client.execute_interactive(cell, output_hook=printed.append, timeout=120)
            assert reply["content"]["status"] == "ok", reply["content"]
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    lines = "".join(message["content"].get("text", "") for message in printed).splitlines()
    assert lines[1:] == ["got [2.0, 0.0]", "got [3.0, 0.0]", "got [1, 0]"]
