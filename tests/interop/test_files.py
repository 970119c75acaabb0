"""Parquet and JSON Lines files, and atomic writes."""

import gzip
import math
import os
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import SHARED, needs_shared

import serrate as sr
from serrate import read_parquet
from serrate.interop.atomic import atomic_write

DATA = SHARED / "data"
TABLE = pa.table(
    {"id": [1, 2, 3, 4], "rows": [[1, 2, 3], [], [4], [5, 6]], "name": ["a", None, "c", "d"]}
)
EVENTS = [
    {"muons": [{"pt": 1.5, "hit": {"x": 1, "y": [2]}}, None], "run.id": 7, "tag": "é\n"},
    {"muons": None, "run.id": 8, "tag": None},
    {"muons": [], "run.id": 9, "tag": ""},
]


@pytest.fixture
def path(tmp_path):
    pq.write_table(TABLE, tmp_path / "table.parquet", row_group_size=3)
    return tmp_path / "table.parquet"


def test_read_parquet(path):
    x = read_parquet(path)
    assert x.shape == (4,) and x.tolist() == TABLE.to_pylist()
    assert x["rows"].layout.values.tolist() == [1, 2, 3, 4, 5, 6]
    assert read_parquet(str(path), ["rows", "id", "rows"]).fields == ("rows", "id")
    assert read_parquet(path, []).tolist() == [{}] * 4


def test_bad_parquet(path):
    with pytest.raises(ValueError, match=r"no column 'row'.*\['id', 'rows', 'name'\]"):
        read_parquet(path, ["row"])
    with pytest.raises(TypeError, match=r"columns=\['id'\]"):
        read_parquet(path, "id")
    with pytest.raises(FileNotFoundError):
        read_parquet(path.with_name("absent.parquet"))
    whole = path.read_bytes()
    for damaged in (whole[:-20], b"", whole[:4] + b"\xff" * 40 + whole[44:]):
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match=r"table\.parquet is truncated, damaged"):
            read_parquet(path)


@needs_shared("data")
def test_real_files():
    paths = sorted(DATA.rglob("*.parquet"))
    assert paths
    for path in paths:
        x, table = read_parquet(path), pq.read_table(path)
        assert len(x) == len(table), path
        assert x[-50:].tolist() == table[-min(50, len(table)) :].to_pylist(), path
        assert repr(x)
    assert read_parquet(DATA / "hzz_events.parquet")["jets"]["px"].layout.length == 2421
    assert read_parquet(DATA / "countries.parquet")["polygons"].layout.axes[-1] == 2


def test_nested_columns(path):
    sr.write_parquet(EVENTS, path, row_group_size=2)
    assert read_parquet(path).tolist() == EVENTS
    assert read_parquet(path, ["run.id", "muons.hit.y"]).tolist()[:2] == [
        {"run.id": 7, "muons": [{"hit": {"y": [2]}}, None]},
        {"run.id": 8, "muons": None},
    ]
    assert read_parquet(path, ["tag", "muons.pt", "run.id"]).fields == ("tag", "muons", "run.id")
    assert read_parquet(path, ["muons.pt", "muons"])["muons"].fields == ("pt", "hit")
    with pytest.raises(ValueError, match=r"no column 'muons.eta'.*'muons' are \['pt', 'hit'\]"):
        read_parquet(path, ["muons.eta"])


def test_types_that_ride_along_survive_a_file(path):
    table = pa.table(
        {
            "map": pa.array([[("a", 1)], None], pa.map_(pa.string(), pa.int8())),
            "price": [Decimal("1.25"), None],
            "at": [datetime(2020, 2, 29, tzinfo=UTC), None],
        }
    )
    sr.write_parquet(table, path)
    assert pa.table(read_parquet(path)).equals(table)
    assert read_parquet(path, ["at", "map"]).tolist() == table.select(["at", "map"]).to_pylist()


def test_writing_what_is_not_a_table(path):
    sr.write_parquet([[1], []], path)
    assert read_parquet(path)["value"].tolist() == [[1], []]
    sr.write_parquet({"a": np.arange(2), "b": [[], ["x"]]}, path)
    assert read_parquet(path).tolist() == [{"a": 0, "b": []}, {"a": 1, "b": ["x"]}]
    with pytest.raises(TypeError, match="Parquet cannot hold"):
        sr.write_parquet([{"a": {}}], path)
    assert len(read_parquet(path)) == 2 and os.listdir(path.parent) == [path.name]


@pytest.mark.parametrize("name", ["rows.jsonl", "rows.jsonl.gz"])
@pytest.mark.parametrize(
    "rows",
    [EVENTS, [[1, 2], None, []], ["a", "\u2028"], [], [{"x": math.inf}], [{"a": 1}, None] * 3000],
)
def test_jsonl_round_trip(tmp_path, name, rows):
    sr.write_jsonl(rows, tmp_path / name)
    assert sr.read_jsonl(tmp_path / name).tolist() == rows


def test_jsonl_of_other_types(tmp_path):
    path = tmp_path / "rows.jsonl.gz"
    sr.write_jsonl([{"at": datetime(2020, 1, 2), "gap": timedelta(1), "p": Decimal("1.50")}], path)
    want = b'{"at":"2020-01-02T00:00:00","gap":86400.0,"p":"1.50"}\n'
    assert gzip.decompress(path.read_bytes()) == want
    with pytest.raises(TypeError, match="no type for bytes"):
        sr.write_jsonl([b"x"], path)
    assert gzip.decompress(path.read_bytes()) == want and os.listdir(tmp_path) == [path.name]


@pytest.mark.parametrize(
    ("text", "want"),
    [
        (
            '\ufeff{"a": 1, "b": [1]}\r\n\r\n  \r\n{"b": [2.5], "a": 1.5}\r\n{}',
            [{"a": 1.0, "b": [1.0]}, {"a": 1.5, "b": [2.5]}, {"a": None, "b": None}],
        ),
        ("\ufeff[1]\r\n\r\n[1.5, null]\r\n", [[1.0], [1.5, None]]),
        ("[1]\r[]\r", [[1], []]),
        ('{"day": ["2020-01-02"], "n": null}', [{"day": ["2020-01-02"], "n": None}]),
        ('{"a": 1}\n' * 200_000 + '{"a": 0.5}', [{"a": 1.0}] * 200_000 + [{"a": 0.5}]),
        ('{"a": "' + "x" * 3_000_000 + '"}\n{"a": ""}', [{"a": "x" * 3_000_000}, {"a": ""}]),
    ],
    ids=["objects", "lists", "cr", "dates_stay_text", "late_float", "long_line"],
)
def test_jsonl_as_people_save_it(tmp_path, text, want):
    (tmp_path / "rows.jsonl").write_bytes(text.encode())
    assert repr(sr.read_jsonl(tmp_path / "rows.jsonl").tolist()) == repr(want)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{"a": 1}\n\n{"a": ', "Line 3, column 6"),
        (b'{"a": 1}\n{"a": "\xe9"}', "Line 2 is not UTF-8"),
        (b'{"a": 1}\n{"a": "1"}', "field 'a'.*int and str"),
        (b'{"a": [1]}\n{"a": [[1]]}', "field 'a'.*uneven"),
        (b'{"a": ' + b"[" * 40 + b"]" * 40 + b"}", "32 levels"),
        (b"[" * 100_000, "nested too deeply"),
        (b'[\n  {"a": 1}\n]', "Line 1 .* several lines.*json.load"),
    ],
    ids=range(7),
)
def test_bad_jsonl(tmp_path, content, message):
    (tmp_path / "rows.jsonl").write_bytes(content)
    with pytest.raises(ValueError, match=rf"rows\.jsonl.*{message}"):
        sr.read_jsonl(tmp_path / "rows.jsonl")
    with pytest.raises(FileNotFoundError):
        sr.read_jsonl(tmp_path / "absent.jsonl")


def test_an_interrupted_write_changes_nothing(tmp_path):
    (tmp_path / "old").write_bytes(b"old")
    for name in ("old", "new"):
        with pytest.raises(KeyboardInterrupt), atomic_write(tmp_path / name) as file:
            file.write(b"x" * 100_000)
            raise KeyboardInterrupt
    assert os.listdir(tmp_path) == ["old"] and (tmp_path / "old").read_bytes() == b"old"
    with pytest.raises(FileNotFoundError, match="absent/rows"):
        sr.write_jsonl([1], tmp_path / "absent" / "rows")


def test_a_write_that_runs_out_of_room_changes_nothing(tmp_path):
    code = """if True:
        import resource, numpy as np, serrate as sr
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        for write in (sr.write_parquet, sr.write_jsonl):
            for count in (600, 60_000):
                try:
                    write({"a": np.arange(count)}, "old")
                except OSError as error:
                    print(error.errno)
    """
    (tmp_path / "old").write_bytes(b"old")
    printed = subprocess.check_output([sys.executable, "-B", "-c", code], cwd=tmp_path, text=True)
    assert printed.split() == ["27"] * 4
    assert os.listdir(tmp_path) == ["old"] and (tmp_path / "old").read_bytes() == b"old"


def test_permissions_and_links(tmp_path):
    usual, new, link = tmp_path / "usual", tmp_path / "new", tmp_path / "link"
    usual.touch()
    sr.write_jsonl([1], new)
    assert new.stat().st_mode == usual.stat().st_mode
    new.chmod(0o600)
    link.symlink_to(new)
    sr.write_jsonl([2], link)
    assert link.is_symlink() and new.read_text() == "2\n" and new.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(("early", "late"), [(None, [1]), ([], [{"b": 1}])])
def test_a_field_that_is_filled_only_late_in_a_long_file(tmp_path, early, late):
    rows = [{"a": early, "text": "x" * 5000}] * 300 + [{"a": late, "text": ""}]
    sr.write_jsonl(rows, tmp_path / "rows.jsonl")
    assert sr.read_jsonl(tmp_path / "rows.jsonl").tolist() == rows
