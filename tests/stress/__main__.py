"""Runs the checks at full size. From `tests/`: `python -m stress [NAME ...]`.

All of them take about six minutes and 5 GB. They need Linux, and `peaks` needs Numba.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from stress import concurrency, inputs, memory, parsers

# Each check, with the count that the test suite gives it and the full one.
# Those with none have their small form elsewhere.
CHECKS = {
    check.__name__: (check, small, full)
    for check, small, full in [
        (concurrency.eight_threads, 16, 400),
        (concurrency.fork_and_spawn, 2, 60),
        (concurrency.interrupts, 8, 200),
        (concurrency.shared_cache, 3, 40),
        (inputs.many_elements, 2**18, 2**31),
        (inputs.odd_buffers, 5, 70_000),
        (inputs.no_rows, 12, 1000),
        (memory.capped, 3, 40),
        (memory.calls, 20_000, 1_000_000),
        (memory.compilations, 0, 5000),
        (memory.peaks, 0, 4_000_000),
        (parsers.op_definitions, 1500, 200_000),
        (parsers.programs, 500, 40_000),
    ]
}


def in_new_process(name, count, **options):
    """A check may crash, set limits or measure its process, so each has its own, and a cache."""
    code = f"from stress.__main__ import CHECKS; print(CHECKS[{name!r}][0]({count}))"
    with tempfile.TemporaryDirectory() as cache:
        path = [str(Path(__file__).parents[1]), *filter(None, [os.environ.get("PYTHONPATH")])]
        env = {"SERRATE_CACHE_DIR": cache, "PYTHONPATH": os.pathsep.join(path)}
        command = [sys.executable, "-X", "faulthandler", "-c", code]
        return subprocess.run(command, env=os.environ | env, text=True, timeout=1200, **options)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(CHECKS))
    parser.add_argument("--count", type=int, help="in place of each check's own")
    options, failed = parser.parse_args(), []
    if unknown := set(options.names) - set(CHECKS):
        parser.error(f"there is no check named {unknown.pop()}")
    for name in options.names or CHECKS:
        print(f"{name}: ", end="", flush=True)
        if in_new_process(name, options.count or CHECKS[name][2]).returncode:
            failed.append(name)
    raise SystemExit(f"failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
