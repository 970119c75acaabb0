"""Each example runs as a script, on its seeded data and on a file, and prints the right answers."""

import math
import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from support import SHARED, assert_same, needs_shared

import serrate as sr

FOLDER = Path(__file__).parents[1] / "examples"
PNG = b"\x89PNG"


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    """Runs an example in an empty folder, and gives what it printed."""
    monkeypatch.syspath_prepend(FOLDER)
    monkeypatch.chdir(tmp_path)

    def printed(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(FOLDER / f"{name}.py"), run_name="__main__")
        return capsys.readouterr().out

    return printed


def test_seeded_collisions_peak_at_the_z_boson(run):
    out = run("collisions", "--plot", "peak.png")
    assert "20,000 events" in out and "median mass of those pairs is 91.2 GeV" in out
    assert Path("peak.png").read_bytes().startswith(PNG)


def test_collisions_in_either_schema(run):
    def muon(px, charge):
        return {"px": px, "py": 0.0, "pz": 0.0, "e": abs(px), "charge": charge}

    muons = [[muon(45.0, 1), muon(-45.0, -1), muon(-5.0, -1)], [muon(9.0, 1)], [], None]
    sr.write_parquet({"muons": muons}, "records.parquet")
    muons = sr.array(muons)
    zeros, phi = muons["py"], np.arctan2(muons["py"], muons["px"])
    lists = {"pt": muons["e"], "eta": zeros, "phi": phi, "mass": zeros, "charge": muons["charge"]}
    sr.write_parquet({f"Muon_{name}": x for name, x in lists.items()}, "lists.parquet")
    for path in ("records.parquet", "lists.parquet"):
        out = run("collisions", path)
        assert "4 events have 2 pairs" in out and "is 90.0 GeV" in out


def test_seeded_routes_keep_their_length_when_thinned(run):
    out = run("routes").replace(",", "")
    before, after = map(float, re.findall(r"([\d.]+) km long", out))
    kept, points = map(int, re.search(r"keep (\d+) of (\d+)", out).groups())
    assert "1000 routes" in out and 0.99 * before < after < before and kept < points / 4


def test_routes_from_a_file(run):
    straight, bent = [[0.0, 0.0], [0.0, 0.5], [0.0, 1.0]], [[1.0, 0.0], [0.0, 0.0], [0.0, 1.0]]
    lines = [[straight, []], [bent], []]
    sr.write_parquet({"street": list("ABC"), "kind": list("xyx"), "lines": lines}, "in.parquet")
    out, degree = run("routes", "in.parquet"), math.radians(6371.0088)
    assert f"{2 * degree:.1f} km  B" in out and f"{degree:.1f} km  x" in out
    assert "keep 5 of 6 points" in out


def test_features_of_seeded_customers_are_those_of_plain_python(run):
    out = run("customers", "--out", "features.parquet")
    example = runpy.run_path(str(FOLDER / "customers.py"))
    customers, features = example["seeded_customers"](), sr.read_parquet("features.parquet")
    assert f"{len(customers):,} customers" in out
    for name, column in example["habits"].reference(customers).items():
        assert_same(features[name], column, 1e-12)
    spent = [np.dot(row["quantity"], row["price"]) for row in customers.tolist()]
    assert_same(features["spent"], spent, 1e-9)


def test_the_fit_recovers_the_true_parameters(run):
    out = run("fit_recurrence", "--count", 2000)
    rows = re.findall(r"^(?:up|down|knee|surge) +(\S+) +(\S+) +(\S+)$", out, re.MULTILINE)
    guess, fitted, true = np.array(rows, float).T
    assert len(rows) == 4 and min(abs(guess - true)) > 0.1
    np.testing.assert_allclose(fitted, true, atol=0.04)
    assert Path("loss.png").read_bytes().startswith(PNG)


@needs_shared("data")
@pytest.mark.parametrize(
    ("name", "file", "answer"),
    [
        ("collisions", "cms_dimuon_2012", "1,000 events have 1,263 pairs"),
        ("collisions", "hzz_events", "median mass of those pairs is 90.9 GeV"),
        ("routes", "chicago_bike_routes", "1,061 routes are 1,025.1 km long"),
        ("customers", "retail_customers", "19,969 visits\n1,374 of them never came back"),
    ],
)
def test_on_real_data(run, name, file, answer):
    assert answer in run(name, SHARED / "data" / f"{file}.parquet")


@pytest.mark.parametrize("name", ["collisions", "routes", "customers"])
def test_a_file_of_another_schema_is_named(run, capsys, name):
    sr.write_parquet({"other": [1.0]}, "other.parquet")
    with pytest.raises(SystemExit):
        run(name, "other.parquet")
    assert "are ['other']" in capsys.readouterr().err


def test_a_missing_extra_names_its_install_command(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    with pytest.raises(SystemExit, match="pip install matplotlib"):
        run("fit_recurrence", "--count", 10, "--steps", 1)
