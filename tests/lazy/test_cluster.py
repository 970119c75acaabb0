"""The same plans on a real cluster of processes, on loopback."""

import gc
import importlib
import os
import pickle
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from support import SHARED, needs_shared

import serrate as sr
from lazy.tables import assert_same, make_table, write_in_parts
from serrate.cli import app
from serrate.lazy import cluster

distributed = pytest.importorskip("distributed")

TABLE = make_table()
QUERIES = [f"q{k}" for k in range(1, 9)]


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    options["scheduler_kwargs"] = {"dashboard": False}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as local,
        distributed.Client(local, set_as_default=False) as made,
    ):
        yield made


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    return write_in_parts(TABLE, tmp_path_factory.mktemp("parts"), 0)


def test_a_cluster_gives_the_same_bits_as_one_process(client, paths, tmp_path):
    def twice(x):
        return 2 * x

    t, scale = sr.scan_parquet(paths), 3.0
    lazy = (
        sr.rowwise(lambda row: [scale * value for value in row if value > 0])(t.v - t.v.mean()),
        t[t.n > 2],
        t.f.argmax(),
        sr.op(sr.OpDef.parse("twice", ["x: float64"], ["y: float64"]), per="element")(twice)(t.f),
        sr.strings.upper(t.name),
        np.nextafter(t.f, 0),
        sr.grad(lambda w: np.sum(np.tanh(t.d @ w)))(np.ones(3)),
    )
    assert_same(sr.collect(lazy, client=client), sr.collect(lazy))
    lazy[1].sink_parquet(out := tmp_path / "out.parquet", client=client)
    assert_same(sr.read_parquet(out), lazy[1].collect())


def test_the_lowest_failing_row_decides(client, paths, tmp_path):
    def fragile(i):
        return [1, 2][i // 25] // (int(i) - 30)

    with pytest.raises(ZeroDivisionError) as raised:
        sr.rowwise(fragile)(sr.scan_parquet(paths).id).sink_parquet(tmp_path / "o", client=client)
    row, file = raised.value.__notes__[0].removeprefix("in row ").split(" of ")
    assert pq.read_table(file)["id"][int(row)].as_py() == 30
    assert not list(tmp_path.iterdir())


NOTEBOOK = """
import linecache, pickle, sys
import numpy as np
import serrate as sr

def cell(number, text):
    name = f"<cell {number}>"
    linecache.cache[name] = (len(text), None, text.splitlines(True), name)
    exec(compile(text, name, "exec"), globals())

cell(1, "FLOOR = 1\\ndef lifted(v):\\n    return v if v > FLOOR else FLOOR\\n")
cell(2, "@sr.rowwise\\ndef total(row):\\n    return sum(lifted(v) for v in row)\\n")
sys.stdout.buffer.write(pickle.dumps(total))
"""


def test_a_function_from_a_notebook_takes_its_source_along(client, paths):
    made = subprocess.run([sys.executable, "-c", NOTEBOOK], capture_output=True, check=True)
    total = pickle.loads(made.stdout)
    want = [sum(max(value, 1) for value in row) for row in TABLE["k"].to_pylist()]
    assert total(sr.scan_parquet(paths).k).collect(client=client).tolist() == want


def _versions_staged():
    from serrate.runtime.executable import Executable

    return sum(isinstance(each, Executable) for each in gc.get_objects())


def test_a_worker_compiles_a_function_once(client, tmp_path):
    sr.write_parquet(TABLE, path := tmp_path / "even.parquet", row_group_size=3)
    before = client.run(_versions_staged)
    for scale in (2.0, 3.0):
        lazy = sr.rowwise(lambda f, scale=scale: f * scale)(sr.scan_parquet(path).f)
        assert_same(lazy.collect(client=client), sr.array(TABLE).f * scale)
    assert all(count - before[name] <= 1 for name, count in client.run(_versions_staged).items())


def test_the_command_runs_on_a_scheduler(client, paths, tmp_path):
    from click.testing import CliRunner

    (tmp_path / "beside.py").write_text("def bump(n):\n    return n + 1 if n else 0\n")
    (tmp_path / "job.py").write_text("import beside\ndef bumped(n):\n    return beside.bump(n)\n")
    args = [f"{tmp_path}/job.py:bumped", *map(str, paths), "-o", str(out := tmp_path / "o.parquet")]
    result = CliRunner().invoke(app, ["run", *args, "--scheduler", client.scheduler.address])
    assert result.exit_code == 0, result.output
    assert pq.read_table(out)["bumped"].to_pylist() == [n and n + 1 for n in TABLE["n"].to_pylist()]


def test_without_dask_the_message_names_the_extra(paths, monkeypatch):
    with pytest.raises(TypeError, match=r"must be a dask\.distributed\.Client"):
        sr.scan_parquet(paths).collect(client="tcp://127.0.0.1:1")
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(ImportError, match=r"pip install 'dask\[distributed\]'"):
        sr.scan_parquet(paths).collect(client=object())


@pytest.fixture
def benchmarks(monkeypatch, client):
    """Their functions refer to a class of their module, which the workers must import."""
    monkeypatch.syspath_prepend(folder := str(Path(__file__).parents[2] / "benchmarks"))
    client.register_plugin(_OnPath(folder), name="benchmarks")
    return importlib.import_module("jobs"), importlib.import_module("job_answers")


class _OnPath(distributed.WorkerPlugin):
    def __init__(self, folder):
        self.folder = folder

    def setup(self, worker):
        sys.path.append(self.folder)


@pytest.fixture(scope="module")
def events(tmp_path_factory):
    path = tmp_path_factory.mktemp("events") / "events.parquet"
    pq.write_table(pq.read_table(SHARED / "data" / "hzz_events.parquet"), path, row_group_size=200)
    return sr.scan_parquet(path)


@needs_shared("data")
def test_the_adl_queries(client, benchmarks, events):
    jobs, answers = benchmarks
    results = sr.collect({job: jobs.ARRAYS[job](events) for job in QUERIES}, client=client)
    for job, result in results.items():
        answers.check(job, result)


@needs_shared("data")
def test_the_adl_queries_when_a_worker_is_killed_midway(client, benchmarks, events, monkeypatch):
    (jobs, answers), run, killed = benchmarks, cluster.run, []

    def with_a_loss(client, work, tasks, take):
        def take_and_kill(rows, kept):
            take(rows, kept)
            if not killed:
                killed.append(min(client.run(os.getpid).values()))
                os.kill(killed[0], signal.SIGKILL)

        return run(client, work, tasks, take_and_kill)

    monkeypatch.setattr(cluster, "run", with_a_loss)
    lazy = {job: jobs.ROWS[job](events) for job in QUERIES}
    results, total = sr.collect((lazy, np.sum(lazy["q7"])), client=client)
    assert killed and total == pytest.approx(answers.ANSWERS["q7"][0].total, rel=1e-9)
    for job, result in results.items():
        answers.check(job, result)
