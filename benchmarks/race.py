"""Time Serrate beside its peers on the same ragged work, in one run.

    python benchmarks/race.py [WORKLOADS_FILE] [--peers numba,torch] [--only softmax]

Each engine runs in a process of its own, on all cores, with its inputs already in its own
format. A time is the median of repeated warm calls and includes allocating the result.
Every result is checked against Numba's. A ratio is the fastest peer's time over Serrate's.
First calls are timed with an empty kernel cache.
"""

import argparse
import importlib.util
import json
import os
import runpy
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from batch import SHAPES, Batch, flat

PEERS = ["numba", "numpy", "awkward", "polars", "torch", "jax", "tensorflow"]
Results = dict[str, dict[str, Any]]


def median_seconds(call: Callable[[], Any], budget: float = 0.3, least: int = 3) -> float:
    times: list[float] = []
    while len(times) < least or (sum(times) < budget and len(times) < 2000):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def fingerprint(result: Any) -> list[float]:
    values = flat(result).astype(np.float64)
    sample = values[:: max(1, values.size // 500)]
    return [values.size, float(np.abs(values).sum()), *sample.tolist()]


def chosen_cells(args: argparse.Namespace) -> list[tuple[str, Any, str]]:
    return [
        (f"{workload.__name__}/{shape}", workload, shape)
        for workload in runpy.run_path(args.workloads)["WORKLOADS"]
        if not args.only or {workload.__name__, workload.style} & set(args.only)
        for shape in args.shapes
        if shape in getattr(workload, "shapes", SHAPES)
    ]


def run_engine(args: argparse.Namespace) -> None:
    """Child process: print one JSON line a cell."""
    for cell, workload, shape in chosen_cells(args):
        if not hasattr(workload, args.engine):
            continue
        try:
            elements = int(args.elements * getattr(workload, "scale", 1))
            call = getattr(workload(Batch(shape, elements, args.seed)), args.engine)()
            start = time.perf_counter()
            result = call()
            first = time.perf_counter() - start
            row = {"first": first, "check": fingerprint(result), "time": median_seconds(call)}
        except Exception as error:
            row = {"error": f"{type(error).__name__}: {error}"[:200]}
        print(json.dumps({"cell": cell, **row}), flush=True)


def collect(engine: str) -> Results:
    """Run the script again with `--engine`, in a process of its own, and read its lines."""
    command = [sys.executable, *sys.argv, "--engine", engine]
    with tempfile.TemporaryDirectory() as cache:
        env = {**os.environ, "SERRATE_CACHE_DIR": cache}
        done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    if done.returncode:
        print(f"{engine} exited with {done.returncode}: {done.stderr[-500:]}")
    rows = [json.loads(line) for line in done.stdout.splitlines() if line.startswith('{"cell"')]
    return {row["cell"]: row for row in rows}


def agrees(check: list[float], reference: list[float]) -> bool:
    return check[0] == reference[0] and np.allclose(check, reference, 2e-3, 1e-4, equal_nan=True)


def checked_times(cell: str, results: dict[str, Results]) -> dict[str, float]:
    times = {}
    for engine, rows in results.items():
        if cell not in rows:
            continue
        if "error" in rows[cell]:
            print(f"  {cell}: {engine} failed: {rows[cell]['error']}")
        elif engine == "floor":
            times[engine] = rows[cell]["time"]
        elif "check" not in results["numba"].get(cell, {}):
            print(f"  {cell}: {engine} has no result of Numba's to be checked against")
        elif not agrees(rows[cell]["check"], results["numba"][cell]["check"]):
            print(f"  {cell}: {engine} gave a different result")
        else:
            times[engine] = rows[cell]["time"]
    return times


def first_call_seconds(rows: Results) -> float:
    """The median, over workloads, of what the very first call costs beyond a warm one."""
    extra: dict[str, float] = {}
    for cell, row in rows.items():
        if "first" in row:
            extra.setdefault(cell.split("/")[0], row["first"] - row["time"])
    return max(statistics.median(extra.values()), 1e-4) if extra else float("nan")


def report(args: argparse.Namespace, results: dict[str, Results]) -> bool:
    print(f"{'ms':26}" + "".join(f"{engine:>11}" for engine in results) + f"{'ratio':>8}")
    cells = [cell for cell, _, _ in chosen_cells(args)]
    ratios = {}
    for cell in cells:
        times = checked_times(cell, results)
        line = "".join(f"{times[e] * 1e3:11.3f}" if e in times else f"{'-':>11}" for e in results)
        times.pop("floor", None)
        if own := times.pop("serrate", None):
            ratios[cell] = min(times.values()) / own
            line += f"{ratios[cell]:8.2f}"
        print(f"{cell:26}{line}")
    firsts = {engine: first_call_seconds(rows) for engine, rows in results.items()}
    print("first call, median ms: " + ", ".join(f"{e} {t * 1e3:.0f}" for e, t in firsts.items()))
    if not ratios:
        print(f"Serrate ran 0 of {len(cells)} cells")
        return False
    mean, worst = statistics.geometric_mean(ratios.values()), min(ratios, key=ratios.__getitem__)
    first = firsts["numba"] / firsts["serrate"]
    print(
        f"Serrate ran {len(ratios)} of {len(cells)} cells; geometric mean {mean:.2f}x the fastest"
        f" peer; worst {ratios[worst]:.2f}x ({worst}); first call {first:.1f}x Numba"
    )
    fast = mean >= args.mean and ratios[worst] >= args.worst and first >= args.first
    return len(ratios) == len(cells) and fast


def names(text: str) -> list[str]:
    return text.split(",")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "workloads", nargs="?", default=str(Path(__file__).with_name("workloads.py"))
    )
    parser.add_argument(
        "--peers", type=names, default=PEERS, help="those not installed are left out"
    )
    parser.add_argument(
        "--only", type=names, help="workload names, or styles: array, loop, python, grad"
    )
    parser.add_argument(
        "--shapes", type=names, default=["short", "medium", "long"], help=f"of {SHAPES}"
    )
    parser.add_argument(
        "--floor", action="store_true", help="also time streaming the inputs and the result"
    )
    parser.add_argument("--elements", type=int, default=4_000_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--mean", type=float, default=0, help="fail below this geometric mean")
    parser.add_argument("--worst", type=float, default=0, help="fail if a cell is below this ratio")
    parser.add_argument("--first", type=float, default=0, help="the same for the first call")
    parser.add_argument("--engine", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.engine:
        return run_engine(args)
    if not importlib.util.find_spec("numba"):
        parser.error("results are checked against Numba's, so install it, or run `make bench`")
    others = [e for e in ["serrate", *args.peers] if e != "numba" and importlib.util.find_spec(e)]
    engines = ["numba", *others, *["floor"] * args.floor]
    sys.exit(not report(args, {engine: collect(engine) for engine in engines}))


if __name__ == "__main__":
    main()
