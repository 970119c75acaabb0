"""A library that is not installed is named, with a command that installs it."""

import sys

import pytest

import serrate as sr
from serrate.extras import require

USES = {
    "awkward": lambda: sr.array([[1]]).to_awkward(),
    "pandas": lambda: sr.array([[1]]).to_pandas(),
    "torch": lambda: sr.to_torch(sr.sum),
}


@pytest.mark.parametrize("library", USES)
def test_a_missing_library_names_its_install_command(monkeypatch, library):
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(ModuleNotFoundError, match=f"Install it with: pip install {library}$"):
        USES[library]()


def test_a_broken_library_is_not_called_missing(monkeypatch, tmp_path):
    (tmp_path / "half_installed.py").write_text("import its_absent_dependency")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(ModuleNotFoundError, match="No module named 'its_absent_dependency'"):
        require("half_installed", "This")
