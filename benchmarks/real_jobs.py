"""Time jobs on real files in Serrate, beside Awkward, Polars and Awkward inside Numba.

    python benchmarks/real_jobs.py DATA_FOLDER [--elements 5000000] [--only q6,u2] [--peers polars]

Each file is repeated until its longest list column has that many elements. Every engine has its
input in its own format beforehand, and every answer is checked. A time is the median of warm calls.
"""

import argparse
import importlib
import math
import statistics
from functools import partial
from pathlib import Path
from typing import Any

import jobs
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from job_answers import FILES, check
from race import median_seconds

import serrate as sr

STYLES = {"rows": jobs.ROWS, "arrays": jobs.ARRAYS}
GOALS = {"the faster of Awkward and Polars": (["awkward", "polars"], 5), "Numba": (["numba"], 2)}


def element_count(column: Any) -> int:
    """Points and records count as one element each."""
    counts = [len(column)]
    while pa.types.is_list(column.type):
        column = pc.list_flatten(column)
        counts.append(len(column))
    return counts[-2] if len(counts) > 3 and pa.types.is_floating(column.type) else counts[-1]


def repeated(path: Path, elements: int) -> tuple[pa.Table, int]:
    table = pq.read_table(path)
    copies = math.ceil(elements / max(map(element_count, table.columns)))
    return pa.concat_tables([table] * copies).combine_chunks(), copies


def timed(job: str, function: Any, data: Any, copies: int) -> float:
    check(job, function(data), copies)
    return median_seconds(partial(function, data))


def time_jobs(args: argparse.Namespace) -> dict[str, dict[str, float]]:
    peers = {name: importlib.import_module(f"jobs_{name}") for name in args.peers}
    print(f"{'ms':8}" + "".join(f"{name:>10}" for name in [*STYLES, *peers]))
    times: dict[str, dict[str, float]] = {}
    for file in dict.fromkeys(FILES[job] for job in args.only):
        table, copies = repeated(args.folder / f"{file}.parquet", args.elements)
        inputs = dict.fromkeys(STYLES, sr.array(table)) | {
            n: p.load(table) for n, p in peers.items()
        }
        for job in (job for job in args.only if FILES[job] == file):
            entries = {name: style.get(job) for name, style in STYLES.items()}
            entries |= {name: getattr(peer, job, None) for name, peer in peers.items()}
            found = {n: timed(job, f, inputs[n], copies) for n, f in entries.items() if f}
            cells = [f"{1e3 * found[name]:.1f}" if name in found else "-" for name in entries]
            print(f"{job:8}" + "".join(f"{cell:>10}" for cell in cells), flush=True)
            times[job] = found
    return times


def report_means(times: dict[str, dict[str, float]]) -> None:
    for label, (peers, goal) in GOALS.items():
        for styles in (["rows"], ["arrays"], list(STYLES)):
            ratios = [
                min(theirs) / min(ours)
                for found in times.values()
                if (theirs := [found[name] for name in peers if name in found])
                and (ours := [found[name] for name in styles if name in found])
            ]
            if ratios:
                style = styles[0] if len(styles) == 1 else "the faster style"
                mean = statistics.geometric_mean(ratios)
                print(
                    f"Serrate, {style}: {mean:.1f}x {label} over {len(ratios)} jobs (goal {goal}x)"
                )


def report_overheads(elements: int) -> None:
    """The same sums of rows, from a plain column and from two that should cost no more."""
    values = pa.array(np.random.default_rng(0).random(elements))
    offsets = np.arange(0, elements + 1, 4, dtype=np.int32)
    bitmap = pa.array(np.ones(elements, bool)).buffers()[1]
    nullable = pa.Array.from_buffers(values.type, elements, [bitmap, values.buffers()[1]])
    wide = pa.StructArray.from_arrays([values] * 51, ["x", *(f"unread{k}" for k in range(50))])
    total = sr.rowwise(lambda row: sum(row))
    entries = {
        "plain": (total, values),
        "nullable without nulls": (total, nullable),
        "50 unread fields": (sr.rowwise(lambda row: sum(item.x for item in row)), wide),
    }
    times = {}
    for label, (function, items) in entries.items():
        data = sr.array(pa.ListArray.from_arrays(offsets, items))
        np.testing.assert_array_equal(
            function(data), total(pa.ListArray.from_arrays(offsets, values))
        )
        times[label] = median_seconds(partial(function, data))
        print(f"{label}: {1e3 * times[label]:.2f} ms, {times[label] / times['plain']:.2f} of plain")


def main() -> None:
    def names(text: str) -> list[str]:
        return [name for name in text.split(",") if name]

    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="the folder with the Parquet files")
    parser.add_argument("--elements", type=int, default=5_000_000)
    parser.add_argument("--only", type=names, default=list(FILES), help="jobs, with commas between")
    parser.add_argument("--peers", type=names, default=["awkward", "polars", "numba"])
    args = parser.parse_args()
    if unknown := set(args.only) - set(FILES):
        parser.error(f"no job {', '.join(unknown)}; there are {', '.join(FILES)}")
    report_means(time_jobs(args))
    report_overheads(args.elements)


if __name__ == "__main__":
    main()
