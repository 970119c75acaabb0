"""`serrate run`, `explain`, `ops` and `cache`."""

import contextlib
import json
import os
import pty
import resource
import signal
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

import serrate as sr
from serrate.cli import app
from serrate.settings import settings

ROWS = [
    {"id": 7, "prices": [1.0, 3.0], "tag": "a"},
    {"id": 8, "prices": [2.0], "tag": "é"},
    {"id": 9, "prices": [], "tag": "c"},
]
JOBS = """
import dataclasses
import numpy as np
import serrate as sr

@dataclasses.dataclass
class Totals:
    count: int
    spent: float

def spent(prices, rate=2):
    return rate * sum(prices)

def totals(prices):
    return Totals(len(prices), np.sum(prices))

def pair(id, tag):
    return id + 1, tag

def first(prices):
    return prices[0]

def noisy(prices):
    print(prices)

def slow(id):
    level = 1.0 + id
    for _ in range(100_000):
        level = level**0.5 + 1
    return level

def misnamed(price):
    return price

@sr.jit
def mean(prices):
    return np.mean(prices)

@sr.jit
def dear(prices):
    return prices.flat_values[prices.flat_values > 1]

@sr.jit
def count(id):
    return len(id)

@sr.jit
def ranked(id):
    return np.sort(id)
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "jobs.py").write_text(JOBS)
    sr.write_parquet(ROWS, "in.parquet", row_group_size=2)
    sr.write_jsonl(ROWS, "in.jsonl.gz")
    sr.write_jsonl([], "empty.jsonl")


def serrate(line):
    return CliRunner().invoke(app, line.split())


@pytest.mark.parametrize("file", ["in.parquet", "in.jsonl.gz"])
def test_run_writes_a_column_named_after_the_function(file):
    assert serrate(f"run jobs.py:spent {file} {file} -o out.parquet --keep id").exit_code == 0
    want = {"id": [7, 8, 9] * 2, "spent": [8.0, 4.0, 0.0] * 2}
    assert pq.read_table("out.parquet").to_pydict() == want


@pytest.mark.parametrize(
    ("function", "first_row", "count"),
    [
        ("totals", {"count": 2, "spent": 4.0}, 3),
        ("pair", {"pair": {"0": 8, "1": "a"}}, 3),
        ("mean", {"mean": 2.0}, 1),
        ("dear", {"dear": 3.0}, 2),
    ],
)
def test_run_prints_what_it_would_write(function, first_row, count):
    lines = serrate(f"run jobs.py:{function} in.parquet").stdout.splitlines()
    assert (json.loads(lines[0]), len(lines)) == (first_row, count)
    serrate(f"run jobs.py:{function} in.parquet -o out.parquet")
    assert pq.read_table("out.parquet").to_pylist() == list(map(json.loads, lines))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("jobs.py:first in.parquet", "IndexError: "),
        ("jobs.py:first in.parquet", "in row 2 of "),
        ("jobs.py:noisy in.parquet", "`print` cannot run in compiled code"),
        ("jobs.py:ranked in.parquet", "`sort` cannot be split"),
        ("jobs.py:misnamed in.parquet", "takes `price`, but the input has no such column"),
        ("jobs.py:absent in.parquet", "has no function 'absent'. It defines ['Totals', 'spent'"),
        ("jobs.py in.parquet", "as FILE.py:FUNCTION"),
        ("absent.py:f in.parquet", "There is no file absent.py"),
        ("in.parquet:f in.parquet", "while running in.parquet"),
        ("jobs.py:spent absent.parquet", "No file matches: 'absent.parquet'"),
        ("jobs.py:spent empty.jsonl", "The input is empty"),
        ("jobs.py:spent jobs.py", "not Parquet"),
        ("jobs.py:spent in.parquet in.jsonl.gz", "all Parquet or all JSON Lines"),
        ("jobs.py:spent in.parquet --keep absent", "there is no column 'absent'"),
        ("jobs.py:dear in.parquet --keep id", "one result for each row"),
        ("jobs.py:spent in.parquet -o in.parquet", "both an input and the output"),
        ("jobs.py:count in.parquet -o ./in.parquet", "both an input and the output"),
        ("jobs.py:spent in.parquet -o jobs.py", "both an input and the output"),
        ("jobs.py:spent in.parquet -o absent/out.parquet", "No such file or directory"),
    ],
)
def test_bad_input_gives_one_message_and_no_file(line, message):
    before = sorted(os.listdir())
    result = serrate(f"run {line}" + " -o out.parquet" * (" -o " not in line))
    assert result.exit_code == 1 and result.stderr.startswith("Error: ")
    assert message in result.stderr and "Traceback" not in result.stderr
    assert sorted(os.listdir()) == before


def command(line, **options):
    args = [sys.executable, "-m", "serrate.cli", *line.split()]
    return subprocess.run(args, capture_output=True, text=True, **options)


def test_running_out_of_space_keeps_the_old_output():
    prices = sr.Array.from_lengths(np.random.default_rng(0).random(200_000), [1] * 200_000)
    sr.write_parquet({"prices": prices}, "long.parquet")
    pq.write_table(pa.table({"old": [1]}), "out.parquet")
    before = sorted(os.listdir())

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000))

    result = command("run jobs.py:spent long.parquet -o out.parquet", preexec_fn=limit)
    assert result.returncode == 1 and result.stderr == "Error: [Errno 27] File too large\n"
    assert pq.read_table("out.parquet").column_names == ["old"] and sorted(os.listdir()) == before


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_terminal_shows_progress_and_a_signal_leaves_nothing(number):
    sr.write_parquet({"id": np.arange(10**6)}, "long.parquet", row_group_size=1000)
    before, (ours, theirs) = sorted(os.listdir()), pty.openpty()
    line = ["run", "jobs.py:slow", "long.parquet", "-o", "out.parquet"]
    with subprocess.Popen([sys.executable, "-m", "serrate.cli", *line], stderr=theirs) as process:
        os.close(theirs)
        shown = b""
        while b"Pass 1 of 1" not in shown:
            shown += os.read(ours, 4096)
        process.send_signal(number)
        with contextlib.suppress(OSError):  # which is how a terminal ends
            while more := os.read(ours, 4096):
                shown += more
    os.close(ours)
    assert process.returncode == 128 + number and b"Traceback" not in shown
    assert sorted(os.listdir()) == before


def test_explain():
    text = serrate("explain jobs.py:spent in.parquet").stdout
    assert "pass 1 over" in text and "reads: prices\n" in text and "kernel" in text


def test_ops():
    assert "segment_sum" in serrate("ops").stdout and "strings.upper" in serrate("ops").stdout
    assert serrate("ops sum").stdout.startswith("sr.sum(x, /, axis=None")
    assert "Did you mean cumsum" in serrate("ops cumsun").stderr


def test_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(settings, "cache_dir", tmp_path / "cache")
    assert serrate("cache").stdout.startswith("0 kernels")
    sr.jit(lambda x: x + 1)(np.ones(3))
    assert serrate("cache --clear").stdout.startswith("Deleted 1 kernels")
    assert serrate("cache").stdout.startswith("0 kernels")
