"""What a lazy program reads and writes, and what it says when a file or a row is bad."""

import errno
import gzip
import json
import math
import os
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import serrate as sr
from lazy.tables import assert_same, make_table, write_in_parts
from serrate.lazy import parquet, sink
from serrate.lazy.merges import end_to_end
from serrate.lazy.reading import read_ahead
from serrate.lazy.work import Work

TABLE = make_table()


@pytest.fixture
def path(tmp_path):
    pq.write_table(TABLE, made := tmp_path / "in.parquet", row_group_size=16)
    return made


@pytest.fixture
def columns_read(monkeypatch):
    names, read_batches = set(), parquet.read_batches

    def spying(name, metadata, row_group, leaves, rows):
        names.update(metadata.schema.column(k).path.replace(".list.element", "") for k in leaves)
        return read_batches(name, metadata, row_group, leaves, rows)

    monkeypatch.setattr(parquet, "read_batches", spying)
    return names


@sr.rowwise
def either(event):
    if event.n > 99:
        return event.f
    return sum(jet.pt for jet in event.jets)


@pytest.mark.parametrize(
    ("program", "wanted"),
    [
        (either, {"n", "f", "jets.pt"}),
        (lambda t: t[t.n > 2].jets.q, {"n", "jets.q"}),
        (lambda t: t.jets.lengths(), {"jets.pt"}),
        (lambda t: t.jets[t.f > 0], {"f", "jets.pt", "jets.q"}),
        (lambda t: sr.local_index(t, 0), set()),
    ],
)
def test_only_what_the_program_reads_on_any_branch_is_read(path, columns_read, program, wanted):
    assert_same(program(sr.scan_parquet(path)).collect(), program(sr.array(TABLE)))
    assert columns_read == wanted


def test_a_field_that_only_a_null_leads_to(path, columns_read):
    filled = sr.rowwise(lambda e: e.id if e.maybe is None else e.maybe + 1)
    assert_same(filled(sr.scan_parquet(path)).collect(), filled(sr.array(TABLE)))
    assert columns_read == {"maybe", "id"}


def test_paths_patterns_and_folders(tmp_path):
    paths = write_in_parts(TABLE, tmp_path, 1)
    for given in (paths, str(tmp_path / "part-*.parquet"), tmp_path):
        assert sr.scan_parquet(given).id.collect().tolist() == list(range(60))
    t = sr.scan_parquet(paths)
    assert (len(t), t.fields, t.d.shape) == (60, sr.array(TABLE).fields, (60, 3))
    assert repr(t.v[t.n > 0]) == "LazyArray(shape=(?, None), dtype=float64)"
    with pytest.raises(FileNotFoundError, match="nothing"):
        sr.scan_parquet(tmp_path / "nothing*")


def test_types_that_ride_along(tmp_path):
    columns = {
        "map": pa.array([[("a", 1)], None], pa.map_(pa.string(), pa.int8())),
        "money": pa.array([1, 2], pa.decimal128(9, 2)),
        "zoned": pa.array([1, 2], pa.timestamp("ms", "UTC")),
        "kind": pa.array(["x", "y"]).dictionary_encode(),
        "a.b": [1, 2],
    }
    pq.write_table(pa.table(columns), path := tmp_path / "in.parquet", row_group_size=1)
    t = sr.scan_parquet(path)
    t[t["a.b"] > 0].sink_parquet(out := tmp_path / "out.parquet")
    assert sr.read_parquet(out).tolist() == pa.table(columns).to_pylist()


def test_head_stops_reading(path):
    inverse = sr.rowwise(lambda i: 1 // (59 - int(i)))
    assert inverse(sr.scan_parquet(path).id).head(20).tolist() == [0] * 20


def test_reading_runs_ahead_within_its_bound():
    made, is_full = [], threading.Event()

    def endless():
        for k in range(10**9):
            made.append(k)
            if k == 5:
                is_full.set()
            yield k

    items = read_ahead([endless], threads=1, most_items=4)
    assert next(items) == 0 and is_full.wait(30)
    items.close()
    assert len(made) <= 7


def test_a_huge_row_group_is_never_held_whole(tmp_path, monkeypatch):
    x = sr.Array.from_lengths(np.random.default_rng(0).random(4_000_000), [40] * 100_000)
    sr.write_parquet({"x": x}, path := tmp_path / "in.parquet", use_dictionary=False)
    before, held, on = pa.total_allocated_bytes(), [], Work.on

    def measuring(*args):
        held.append(pa.total_allocated_bytes() - before)
        return on(*args)

    monkeypatch.setattr("serrate.lazy.sources.PARTITION_BYTES", 1 << 17)
    monkeypatch.setattr(Work, "on", measuring)
    assert sr.scan_parquet(path).x.sum().collect() == pytest.approx(x.sum())
    assert pq.read_metadata(path).num_row_groups == 1 and max(held) < 12e6


def test_the_benchmark_runs(tmp_path):
    script = Path(__file__).parents[2] / "benchmarks" / "out_of_core.py"
    args = [sys.executable, script, tmp_path, "--gigabytes", "0.001", "--repeats", "1"]
    printed = subprocess.run(args, capture_output=True, text=True, check=True).stdout
    assert "serrate run takes" in printed and not list(tmp_path.iterdir())


# ---- Writing ----


def test_sink(path, tmp_path, monkeypatch):
    monkeypatch.setattr(sink, "_GROUP_BYTES", 2000)
    t, out, whole = sr.scan_parquet(path), tmp_path / "out.parquet", sr.array(TABLE)
    t[t.n > 1].sink_parquet(out, compression="zstd")
    assert_same(sr.read_parquet(out), whole[whole.n > 1])
    assert pq.read_metadata(out).num_row_groups > 1
    sr.rowwise(lambda v: {"size": len(v), "v": v})(t.v).sink_parquet(out)
    assert sr.read_parquet(out).tolist() == [{"size": len(v), "v": v} for v in whole.v.tolist()]
    t.n.sum().sink_parquet(out)
    assert sr.read_parquet(out).tolist() == [{"value": whole.n.sum()}]
    t.v[t.n > 9].sink_parquet(out)
    assert sr.read_parquet(out)["value"].shape == (0, None)


def test_a_later_partition_may_widen_the_type(path, tmp_path):
    late = sr.rowwise(lambda i: math.inf if i == 40 else i + 1)
    lazy, want = late(sr.scan_parquet(path).id), late(sr.array(TABLE).id)
    lazy.sink_parquet(out := tmp_path / "out.parquet")
    assert_same(sr.read_parquet(out)["value"], want)
    assert_same(lazy.collect(), want)


@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space")])
def test_a_failed_run_leaves_the_folder_as_it_was(path, tmp_path, monkeypatch, error):
    (out := tmp_path / "out.parquet").write_bytes(b"before")
    write, calls = pq.ParquetWriter.write_table, []

    def failing(self, table, *args, **kwargs):
        calls.append(len(table))
        if sum(calls) > 20:
            raise error
        write(self, table, *args, **kwargs)

    monkeypatch.setattr(sink, "_GROUP_BYTES", 1)
    monkeypatch.setattr(pq.ParquetWriter, "write_table", failing)
    with pytest.raises(type(error)):
        sr.scan_parquet(path).v.sink_parquet(out)
    assert out.read_bytes() == b"before" and sorted(tmp_path.iterdir()) == [path, out]


def test_an_output_that_is_an_input_is_refused(path, tmp_path):
    (link := tmp_path / "link.parquet").symlink_to(path)
    with pytest.raises(ValueError, match="both an input and the output"):
        sr.scan_parquet(path).f.sink_parquet(link)
    assert pq.read_table(path).num_columns == TABLE.num_columns


# ---- Bad input ----


def test_a_failing_row_is_named_by_its_file_even_after_a_filter(path, tmp_path):
    pq.write_table(TABLE.slice(0, 7), first := tmp_path / "first.parquet")
    t = sr.scan_parquet([first, path])
    with pytest.raises(ZeroDivisionError) as raised:
        sr.rowwise(lambda i: 1 // (int(i) % 20 - 17))(t.id[t.id % 2 == 1]).collect()
    assert raised.value.__notes__[0] == f"in row 17 of {path}"
    assert "test_files.py, line" in raised.value.__notes__[1]


def test_schemas_that_differ(path, tmp_path):
    other = tmp_path / "other.parquet"
    pq.write_table(TABLE.set_column(2, "f", TABLE["n"]), other)
    with pytest.raises(ValueError, match=r"other.parquet.* row 60 .*'f' is int64.* is float64"):
        sr.scan_parquet([path, other])
    pq.write_table(TABLE.drop_columns("v"), other)
    with pytest.raises(ValueError, match="'v' is missing"):
        sr.scan_parquet([path, other])
    # Neither the order of columns nor Arrow's way of storing them counts.
    sr.write_parquet(TABLE.select(TABLE.column_names[::-1]), other)
    assert sr.scan_parquet([path, other]).collect().tolist() == sr.array(TABLE).tolist() * 2


def test_a_corrupt_row_group(path):
    start, data = pq.read_metadata(path).row_group(2).column(2).data_page_offset, path.read_bytes()
    path.write_bytes(data[:start] + b"\xff" * 24 + data[start + 24 :])
    t = sr.scan_parquet(path)
    assert t.n.sum().collect() == np.sum(TABLE["n"])
    with pytest.raises(ValueError, match=r"row group 2 of .*in.parquet, between row 32 and row 47"):
        t.f.sum().collect()
    path.write_bytes(data[:-9])
    with pytest.raises(ValueError, match="has changed since it was scanned"):
        t.f.sum().collect()
    with pytest.raises(ValueError, match=r"in\.parquet is truncated"):
        sr.scan_parquet(path)


# ---- JSON Lines ----

LINES = [
    {"a": 1, "v": [], "r": None, "day": "2020-01-01"},
    {"a": 2, "v": [1, 2], "r": {"x": None}},
    {"a": True, "v": None, "r": {"y": [[], ["s"]]}},
    {"a": 2.5, "v": [math.inf, None], "r": {"x": 3}, "late": "é"},
]


@pytest.mark.parametrize("name", ["rows.jsonl", "rows.jsonl.gz"])
@pytest.mark.parametrize("lines", [LINES, [[], [1], None, [2.5]]])
def test_json_lines_read_as_they_do_in_memory(tmp_path, monkeypatch, name, lines):
    monkeypatch.setattr("serrate.lazy.sources.PARTITION_BYTES", 2)
    data = ("\ufeff" + "\r\n\r\n".join(map(json.dumps, lines))).encode()
    (path := tmp_path / name).write_bytes(gzip.compress(data) if name.endswith("gz") else data)
    assert_same(sr.scan_jsonl(path).collect(), sr.read_jsonl(path))


@pytest.mark.parametrize(("module", "method"), [("running", "collect"), ("sink", "head")])
def test_a_few_kept_rows_do_not_hold_their_partitions(tmp_path, monkeypatch, module, method):
    ids, held = np.arange(400_000), []
    sr.write_parquet({"id": ids}, path := tmp_path / "ids.parquet", row_group_size=10_000)

    def measuring(*parts):
        held.append(pa.total_allocated_bytes())
        return end_to_end(*parts)

    monkeypatch.setattr(f"serrate.lazy.{module}.end_to_end", measuring)
    t, before = sr.scan_parquet(path), pa.total_allocated_bytes()
    assert getattr(t[t.id == 399_999], method)().tolist() == [{"id": 399_999}]
    assert held[0] - before < ids.nbytes / 2


def test_json_lines_rewritten_at_the_same_size(tmp_path):
    (path := tmp_path / "rows.jsonl").write_text("1\n2\n")
    scan = sr.scan_jsonl(path)
    path.write_text("1.5\n")
    os.utime(path, (0, 0))
    with pytest.raises(ValueError, match="has changed since it was scanned"):
        scan.collect()


def test_bad_json_lines(tmp_path, monkeypatch):
    monkeypatch.setattr("serrate.lazy.sources.PARTITION_BYTES", 2)
    (path := tmp_path / "rows.jsonl").write_text('{"a": 1}\n\n{"a": 2}\n{"a": }\n')
    with pytest.raises(ValueError, match=r"rows\.jsonl as JSON Lines. Line 4, column 7"):
        sr.scan_jsonl(path)
    path.write_text('{"a": 1}\n{"a": "one"}\n')
    with pytest.raises(ValueError, match=r"rows\.jsonl, in the lines from 2 on.*field 'a'"):
        sr.scan_jsonl(path)
