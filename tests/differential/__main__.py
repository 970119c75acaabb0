"""Checks many seeds, each in a process of its own, since a bug may crash it.

From `tests/`: `python -m differential rows 0 1000`, or `chains`, `both` of them, or `objects`.
"""

import argparse
import os
import signal
import tempfile
import traceback
from collections import Counter
from pathlib import Path

import serrate as sr
from differential.chains import chain_program
from differential.compare import Mismatch, check_chain, check_objects, check_rows, refusal_label
from differential.objects import object_program
from differential.rows import row_program
from differential.shrink import shrink
from serrate.settings import settings

KINDS = {"rows": (row_program, check_rows), "chains": (chain_program, check_chain)}
KINDS["objects"] = (object_program, check_objects)


def verdict(check, source, seed, seconds=30):
    """A label and details. The label is empty if all is well."""
    reader, writer = os.pipe()
    if not (child := os.fork()):
        signal.alarm(seconds)
        try:
            check(source, seed)
            report = "\n"
        except sr.CompileError as error:
            report = f"{refusal_label(error)}\n{error}"
        except Mismatch as error:
            cause = traceback.format_exception(error.__cause__, limit=-3) if error.__cause__ else []
            report = "\n".join([*error.args, "".join(cause)[:1500]])
        except BaseException as error:
            report = f"{type(error).__name__}\n{traceback.format_exc(limit=-3)}"
        os.write(writer, report.encode())
        os._exit(0)
    os.close(writer)
    with open(reader) as pipe:
        report = pipe.read()
    status = os.waitpid(child, 0)[1]
    label, _, details = report.partition("\n")
    return (signal.Signals(os.WTERMSIG(status)).name, "") if status else (label, details)


def investigate(kind, seed, seconds):
    generate, check = KINDS[kind]
    source = generate(seed)
    label, details = verdict(check, source, seed)
    if not label:
        return "agreed"
    if seconds and label not in ("refused", "SIGALRM"):
        source = shrink(source, lambda text: verdict(check, text, seed, 5)[0] == label, seconds)
        details = verdict(check, source, seed)[1]
    print(f"=== {kind} {seed}: {label}\n{details.strip()}", flush=True)
    print(source * (label != "refused"), flush=True)
    return label


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=[*KINDS, "both"])
    parser.add_argument("first", type=int)
    parser.add_argument("stop", type=int)
    parser.add_argument("--shrink", type=float, default=30, help="seconds for each failure")
    options = parser.parse_args()
    tally = Counter()
    with tempfile.TemporaryDirectory() as cache:
        settings.cache_dir = Path(cache)
        sr.array([[1.0]]) + 1  # so that the children find the runtime loaded
        for seed in range(options.first, options.stop):
            for kind in ["rows", "chains"] if options.kind == "both" else [options.kind]:
                tally[investigate(kind, seed, options.shrink)] += 1
            if seed % 20 == 19 or seed == options.stop - 1:
                print(f"--- up to seed {seed}: {dict(tally)}", flush=True)
    raise SystemExit(bool(tally.keys() - {"agreed", "refused"}))


if __name__ == "__main__":
    main()
