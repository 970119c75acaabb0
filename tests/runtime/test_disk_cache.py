"""The disk cache saves compiling, and nothing that happens to it changes a result."""

import errno
import os
import tempfile

import pytest
from children import output
from kernels import RUNS_HASWELL
from support import using

import serrate as sr
from serrate.backend.machine import Machine
from serrate.runtime import cache


def doubled_sum(row):
    total = 0
    for value in row:
        total += 2 * value
    return total


@pytest.fixture
def compiles(monkeypatch, tmp_path):
    """Gives a function that calls a row function afresh, and says whether LLVM had to run."""
    x, made, object_code = sr.array([[1, 2], [], [3]]), [], Machine.object_code

    def counting(machine, text):
        made.append(text)
        return object_code(machine, text)

    def compiles(function=doubled_sum):
        made.clear()
        assert sr.rowwise(function)(x).tolist() == [function(row) for row in x.tolist()]
        return bool(made)

    compiles()  # loads the support library, so that the new folder holds kernels alone
    monkeypatch.setattr(Machine, "object_code", counting)
    with using(cache_dir=tmp_path / "cache"):
        yield compiles


def entries(tmp_path):
    return sorted(path for path in (tmp_path / "cache").rglob("*") if path.is_file())


def test_a_second_process_compiles_nothing(tmp_path):
    source = """
        from kernels import batch, drawdown, softmax
        from serrate.backend.machine import Machine

        if sys.argv[1] == "warm":
            del Machine.object_code
        x = batch("float64", "medium")
        print(softmax(x)[7].tolist(), drawdown(x)[:9].tolist())
    """
    folder = str(tmp_path / "cache")
    cold = output(tmp_path, source, "cold", SERRATE_CACHE_DIR=folder)
    assert output(tmp_path, source, "warm", SERRATE_CACHE_DIR=folder) == cold


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:20],
        lambda data: data[: len(data) // 2],
        lambda data: data[:200] + bytes([data[200] ^ 1]) + data[201:],
        lambda data: data + b"\0",
    ],
    ids=["emptied", "cut in the checksum", "cut in the code", "one bit changed", "extended"],
)
def test_a_damaged_entry_is_replaced(compiles, tmp_path, damage):
    assert compiles()
    (entry,) = entries(tmp_path)
    entry.write_bytes(damage(entry.read_bytes()))
    assert compiles()
    assert not compiles()


def test_an_entry_under_another_name_is_not_used(compiles, tmp_path):
    assert compiles() and compiles(lambda row: len(row))
    first, second = entries(tmp_path)
    one, other = first.read_bytes(), second.read_bytes()
    first.write_bytes(other)
    second.write_bytes(one)
    assert compiles() and compiles(lambda row: len(row))


def test_a_read_only_folder_is_read(compiles, tmp_path, monkeypatch):
    def refuse(*args, **kwargs):
        raise PermissionError(errno.EACCES, "Permission denied")

    assert compiles()
    (entry,) = entries(tmp_path)
    folders = entry.parents[:2]
    for folder in folders:
        folder.chmod(0o500)
    if os.access(entry.parent, os.W_OK):  # modes do not bind the superuser
        monkeypatch.setattr(tempfile, "mkstemp", refuse)
    assert not compiles()
    assert compiles(lambda row: len(row))
    assert entries(tmp_path) == [entry]
    for folder in folders:
        folder.chmod(0o700)


def test_a_file_in_place_of_the_folder_is_survived(compiles, tmp_path):
    (tmp_path / "cache").write_text("in the way")
    assert compiles() and compiles()


def test_a_failed_write_leaves_nothing(compiles, tmp_path, monkeypatch):
    def full(*args):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "replace", full)
    assert compiles()
    assert not entries(tmp_path)


@pytest.mark.parametrize("mode", [0o770, 0o707])
def test_a_folder_that_others_can_write_to_is_not_used(compiles, tmp_path, mode):
    assert compiles()
    (entry,) = entries(tmp_path)
    assert {folder.stat().st_mode & 0o777 for folder in entry.parents[:2]} == {0o700}
    cache.kernel_folder().chmod(mode)
    assert compiles() and compiles(lambda row: len(row))
    assert entries(tmp_path) == [entry]


def test_an_entry_that_others_can_write_to_is_replaced(compiles, tmp_path):
    assert compiles()
    entries(tmp_path)[0].chmod(0o666)
    assert compiles() and not compiles()


def test_a_link_in_place_of_the_folder_is_not_followed(compiles, tmp_path):
    for name in ("cache", "elsewhere"):
        (tmp_path / name).mkdir(0o700)
    cache.kernel_folder().symlink_to(tmp_path / "elsewhere")
    assert compiles()
    assert not any((tmp_path / "elsewhere").iterdir())


def test_other_text_with_the_same_ir_shares_an_entry(compiles):
    def doubled_sum(numbers):
        """Other names, on other lines."""
        so_far = 0
        for number in numbers:
            so_far = so_far + 2 * number
        return so_far

    assert compiles()
    assert not compiles(doubled_sum)


def test_the_same_text_with_other_ir_does_not(compiles):
    def through(helper):
        return lambda row: helper(len(row), 1)

    assert compiles(through(min)) and compiles(through(max))
    assert not compiles(through(min))


@pytest.mark.skipif(not RUNS_HASWELL, reason="this processor has no AVX2")
def test_each_processor_has_its_own_entry(compiles):
    assert compiles()
    with using(cpu="haswell"):
        assert compiles() and not compiles()


def test_a_new_compiler_does_not_use_old_entries(compiles, monkeypatch):
    assert compiles()
    monkeypatch.setattr(cache, "_compiler_version", lambda: "the next")
    assert compiles()


def test_the_cache_is_never_over_its_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "_MOST_BYTES", 8000)
    with using(cache_dir=tmp_path / "cache"):
        for key in range(200):
            cache.cached(key, lambda: bytes(100))
            assert sum(entry.stat().st_size for entry in cache.entries()) <= 8000
        assert len(cache.entries()) > 40
