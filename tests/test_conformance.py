"""Ordinary Python functions mean what CPython says, or are refused."""

import re
import subprocess
import sys

from support import SHARED, needs_shared


@needs_shared("conformance/check_python.py")
def test_nothing_fails_and_little_is_refused():
    command = [sys.executable, "-B", SHARED / "conformance" / "check_python.py"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=1200)
    report = "\n".join(line for line in done.stdout.splitlines() if not line.startswith("matched"))
    counts = re.search(r"^(\d+) passed, (\d+) failed(?:, (\d+) skipped)?$", report, re.MULTILINE)
    assert counts, report + done.stderr
    passed, failed, skipped = map(int, counts.groups("0"))
    assert passed and not failed and not done.returncode, report
    assert skipped <= 6, report
