"""`serrate programs`, and `write_splits` behind it."""

import dataclasses
import os
import pty
import signal
import subprocess
import sys
import time

import numpy as np
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

import serrate as sr
from serrate import cfg
from serrate.cli import app, programs
from serrate.cli.terminal import failing_cleanly
from serrate.programs import Config, featurize, generate, splits, write_splits

FILES = ["test.parquet", "train.parquet", "validation.parquet"]
SOURCES = Config(length=4, features=("human_readable",))


def run(*args):
    return CliRunner().invoke(app, ["programs", *map(str, args)])


def column(folder, key="human_readable_code"):
    return {name: pq.read_table(folder / name)[key].to_pylist() for name in FILES}


def test_the_splits_hold_every_feature(tmp_path):
    result = run(tmp_path, "--count", 60, "--base", 1000, "--mod", 1000, "--ops", "-=,//=")
    assert result.exit_code == 0 and "Dropped 0 repeats" in result.output
    assert sorted(os.listdir(tmp_path)) == FILES
    config = Config(base=1000, mod=1000, ops=("-=", "//="))
    rows = pq.read_table(tmp_path / "train.parquet").to_pylist()
    examples = [featurize(row["human_readable_code"], config) for row in rows]
    for row, example in zip(rows, examples):
        assert row == {key: np.asarray(value).tolist() for key, value in example.items()}
    table = sr.read_parquet(tmp_path / "train.parquet")
    np.testing.assert_equal(cfg.batch(table[3:9]), cfg.batch(examples[3:9]))


def test_repeats_go_however_the_work_is_cut(tmp_path, monkeypatch):
    rows = write_splits(tmp_path / "whole", SOURCES, 4000, 5)
    monkeypatch.setattr(splits, "_LINES_AT_ONCE", 3000)
    monkeypatch.setattr(splits, "_BYTES_AT_ONCE", 300_000)
    progress = []
    write_splits(tmp_path / "cut", SOURCES, 4000, 5, on_progress=progress.append)
    assert progress == sorted(progress) and progress[-1] == 4000
    assert pq.ParquetFile(tmp_path / "cut" / "train.parquet").num_row_groups > 6

    found = column(tmp_path / "cut")
    distinct = set(generate(SOURCES, 4000, 5)["human_readable_code"].tolist())
    assert found == column(tmp_path / "whole") and len(distinct) < 4000
    assert sorted(source for split in found.values() for source in split) == sorted(distinct)
    assert [rows[name] / len(distinct) for name in rows] == pytest.approx([0.7, 0.2, 0.1], abs=0.03)


def test_partial_programs_repeat_in_neither_form(tmp_path):
    write_splits(tmp_path, dataclasses.replace(SOURCES, partial=True), 3000)
    for key in ["human_readable_code", "original_human_readable_code"]:
        sources = [source for split in column(tmp_path, key).values() for source in split]
        assert 500 < len(sources) == len(set(sources))


def test_an_empty_split_has_its_columns(tmp_path):
    assert write_splits(tmp_path, SOURCES, 9, shares=(0, 1, 0))["validation"] == 9
    assert column(tmp_path)["train.parquet"] == column(tmp_path)["test.parquet"] == []


def test_every_field_is_an_option():
    options = [each.name for each in programs.params]
    assert all(field.name in options for field in dataclasses.fields(Config))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--length", 1], "`length`"),
        (["--count", -1], "`count`"),
        (["--seed", -1], "`seed`"),
        (["--ops", "**="], "`ops`"),
        (["--shares", "0.5,0.5"], "three numbers"),
        (["--shares", "0.5,0.5,0.5"], "sum to 1.5"),
        (["--shares", "half"], "--shares"),
        (["--length-distribution", "5"], "--length-distribution"),
    ],
)
def test_bad_options_get_one_line(tmp_path, options, cause):
    result = run(tmp_path / "out", *options)
    [message] = result.output.splitlines()
    assert result.exit_code == 1 and cause in message and not os.listdir(tmp_path)


def test_existing_files_are_kept_unless_asked(tmp_path):
    (tmp_path / "test.parquet").write_text("mine")
    assert "already exists" in run(tmp_path, "--count", 5).output
    assert run(tmp_path / "test.parquet", "--count", 5).exit_code == 1
    assert (tmp_path / "test.parquet").read_text() == "mine"
    assert run(tmp_path, "--count", 5, "--overwrite").exit_code == 0
    assert sum(map(len, column(tmp_path).values())) == 5


def test_an_interrupted_run_changes_nothing(tmp_path):
    def interrupt(drawn):
        raise KeyboardInterrupt

    (tmp_path / "train.parquet").write_text("mine")
    for folder in [tmp_path, tmp_path / "new" / "deeper"]:
        with pytest.raises(KeyboardInterrupt):
            write_splits(folder, SOURCES, 100, overwrite=True, on_progress=interrupt)
        assert os.listdir(tmp_path) == ["train.parquet"]
        assert (tmp_path / "train.parquet").read_text() == "mine"


def test_a_terminal_shows_progress_and_a_signal_leaves_nothing(tmp_path):
    """The other signals share its handling, and tests/cli tries each."""
    reader, terminal = pty.openpty()
    command = [
        sys.executable,
        "-m",
        "serrate.cli",
        "programs",
        tmp_path / "out",
        "--count=99999999",
    ]
    environment = {**os.environ, "TERM": "xterm", "COLUMNS": "120"}
    with subprocess.Popen(
        [*command, "--features=output"], stderr=terminal, env=environment
    ) as process:
        os.close(terminal)
        try:
            shown = b""
            while not (tmp_path / "out").exists():
                shown += os.read(reader, 4096)
            process.send_signal(signal.SIGTERM)
            assert process.wait(60) == 128 + signal.SIGTERM
        finally:
            process.kill()
            os.close(reader)
    assert b"Drawing programs" in shown and not os.listdir(tmp_path)


def test_an_interrupt_during_a_finaliser_is_not_lost():
    class Interrupted:
        def __del__(self):
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt), failing_cleanly():
        Interrupted()
        for _ in range(1000):
            time.sleep(0.01)
