"""The jobs of `benchmarks/jobs.py` on real files, against their known answers."""

import importlib
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from support import SHARED, assert_same, needs_shared

import serrate as sr

pytestmark = needs_shared("data")

FOLDER = Path(__file__).parents[1] / "benchmarks"
with pytest.MonkeyPatch.context() as patch:
    patch.syspath_prepend(FOLDER)
    jobs, answers = map(importlib.import_module, ["jobs", "job_answers"])
STYLES = {"rows": jobs.ROWS, "arrays": jobs.ARRAYS}


@cache
def table(job):
    return sr.read_parquet(SHARED / "data" / f"{answers.FILES[job]}.parquet")


def result(job, style="rows"):
    return STYLES[style][job](table(job))


def test_every_job_is_written_both_ways_where_it_can_be():
    assert set(jobs.ROWS) == set(answers.FILES) == {*jobs.ARRAYS, "g2", "u5"}


@pytest.mark.parametrize(
    ("style", "job"), [(style, job) for style in STYLES for job in STYLES[style]]
)
def test_answer(style, job):
    answers.check(job, result(job, style))


@pytest.mark.parametrize("job", ["q6", "q8", "u3", "u6"])
def test_python_agrees(job):
    some = table(job)[:150]
    got, want = jobs.ROWS[job](some), jobs.ROWS[job].reference(some)
    for pair in zip(got, want) if isinstance(got, tuple) else [(got, want)]:
        assert_same(*pair, tolerance=1e-12)


def test_routes_and_countries_in_detail():
    assert np.argmax(result("g1")) == 557
    assert sr.sum(result("g2")[..., 1]) == pytest.approx(125126.174485, rel=1e-9)
    south_africa = table("g3")["name"].tolist().index("South Africa")
    assert result("g3")[south_africa] == pytest.approx(112.718523620, rel=1e-9)


@pytest.mark.parametrize("style", STYLES)
def test_recent_items_in_detail(style):
    items = result("u6", style).tolist()
    assert sum("85123A" in row for row in items) == 211
    assert sum(row[:1] == ["POST"] for row in items) == 237
    assert items[0] == ["23166"]
    assert " ".join(items[1]) == "23508 23506 23271 21265 20719 23084 21731 84625A 21064 23552"


def test_the_benchmark_runs():
    options = ["--elements", "4000", "--only", "q2", "--peers", "polars"]
    command = [sys.executable, FOLDER / "real_jobs.py", SHARED / "data", *options]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert "Polars over 1 jobs" in done.stdout
