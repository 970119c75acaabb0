"""Time `serrate run` on a file larger than memory, beside pyarrow reading the same columns.

    python benchmarks/out_of_core.py FOLDER [--gigabytes 0.8 8] [--row-group-mb 128] [--repeats 3]

The file is seeded, has that many bytes of values in the column that is read, and is deleted
afterwards. Each engine is a whole process, start-up included. The time is the least of the repeats.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

MEAN_LENGTH = 40

JOB = """
def drawdown(prices):
    peak, worst = 1.0, 0.0
    for price in prices:
        if price > peak:
            peak = price
        elif (peak - price) / peak > worst:
            worst = (peak - price) / peak
    return worst
"""
# Both decode on all cores and keep nothing. The faster is the baseline.
READERS = {
    "pyarrow, by row group": """
import sys, pyarrow.parquet as pq
file = pq.ParquetFile(sys.argv[1])
for k in range(file.num_row_groups):
    file.read_row_group(k, ["prices"])
""",
    "pyarrow, as a dataset": """
import sys, pyarrow.dataset as ds
for batch in ds.dataset(sys.argv[1]).to_batches(columns=["prices"]):
    pass
""",
}


def write_input(path: Path, value_bytes: int, group_bytes: int) -> None:
    rng, first = np.random.default_rng(0), 0
    schema = pa.schema({"id": pa.int64(), "prices": pa.large_list(pa.float64())})
    with pq.ParquetWriter(path, schema, use_dictionary=False) as writer:
        for start in range(0, value_bytes, group_bytes):
            rows = max(min(group_bytes, value_bytes - start) // (8 * MEAN_LENGTH), 1)
            offsets = np.concatenate([[0], np.cumsum(rng.poisson(MEAN_LENGTH, rows))])
            prices = pa.LargeListArray.from_arrays(offsets, 1 + rng.random(offsets[-1]))
            writer.write_table(
                pa.table([np.arange(first, first + rows), prices], schema=schema), rows
            )
            first += rows


def measure(command: list[str]) -> tuple[float, float]:
    """Seconds, and the peak resident megabytes."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *command])
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"{command} ended with status {process.returncode}")
    return time.perf_counter() - start, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def compare(folder: Path, gigabytes: float, args: argparse.Namespace) -> None:
    source, job, output = (str(folder / name) for name in ("in.parquet", "job.py", "out.parquet"))
    Path(job).write_text(JOB)
    # In a process of its own, since a child's peak starts from its parent's.
    with ProcessPoolExecutor(1) as pool:
        sizes = int(gigabytes * 1e9), int(args.row_group_mb * 1e6)
        pool.submit(write_input, Path(source), *sizes).result()
    commands = {name: ["-c", code, source] for name, code in READERS.items()}
    commands["serrate run"] = ["-m", "serrate.cli", "run", f"{job}:drawdown", source, "-o", output]
    print(f"{gigabytes:g} GB of values, in row groups of {args.row_group_mb:g} MB")
    best = {}
    for name, command in commands.items():
        seconds, peaks = zip(*(measure(command) for _ in range(args.repeats)))
        best[name] = min(seconds)
        print(f"  {name:22} {best[name]:8.2f} s {max(peaks):8.0f} MB")
    assert pq.read_metadata(output).num_rows == pq.read_metadata(source).num_rows
    ratio = best["serrate run"] / min(best[name] for name in READERS)
    print(f"  serrate run takes {ratio:.2f}x the time of the faster reader")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="where the files are made")
    parser.add_argument("--gigabytes", type=float, nargs="+", default=[0.8, 8])
    parser.add_argument("--row-group-mb", type=float, default=128)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    for gigabytes in args.gigabytes:
        with tempfile.TemporaryDirectory(dir=args.folder) as folder:
            compare(Path(folder), gigabytes, args)


if __name__ == "__main__":
    main()
