"""Time the ADL queries over Parquet on a local Dask cluster, beside dask-awkward and Polars.

    python benchmarks/cluster.py DATA_FOLDER SCRATCH_FOLDER [--copies 2000] [--workers 2]

The events are repeated into a file in the scratch folder. Each time includes reading it and
bringing the whole result back, and is the least of the runs after a first that is checked. Polars
uses its streaming engine, in this process. A peer that is not installed is left out.
"""

import argparse
import importlib
import os
import tempfile
import time
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import jobs
import pyarrow as pa
import pyarrow.parquet as pq
from distributed import Client, LocalCluster
from job_answers import check

import serrate as sr

MET, JET_PT = ["met_px", "met_py"], ["jets.px", "jets.py"]
LEPTONS = [f"{kind}.{name}" for kind in ("electrons", "muons") for name in ("px", "py", "pz")]
COLUMNS = {
    "q1": MET,
    "q2": JET_PT,
    "q3": [*JET_PT, "jets.pz"],
    "q4": [*MET, *JET_PT],
    "q5": [*MET, "muons.px", "muons.py", "muons.pz", "muons.e", "muons.charge"],
    "q6": [*JET_PT, "jets.pz", "jets.e", "jets.btag"],
    "q7": [*JET_PT, "jets.pz", *LEPTONS],
    "q8": [*MET, *LEPTONS, "electrons.e", "electrons.charge", "muons.e", "muons.charge"],
}
COPIES_A_GROUP = 100


def required(kind: Any) -> Any:
    """The data has no nulls, and Awkward is slower if the schema allows them."""
    if pa.types.is_struct(kind):
        return pa.struct([pa.field(field.name, required(field.type), False) for field in kind])
    if pa.types.is_list(kind):
        return pa.list_(pa.field("element", required(kind.value_type), False))
    return kind


def write_events(folder: Path, path: Path, copies: int) -> None:
    table = pq.read_table(folder / "hzz_events.parquet")
    table = table.cast(pa.schema(required(pa.struct(table.schema))))
    with pq.ParquetWriter(path, table.schema, use_dictionary=False) as writer:
        for done in range(0, copies, COPIES_A_GROUP):
            writer.write_table(pa.concat_tables([table] * min(COPIES_A_GROUP, copies - done)))


def with_serrate(style: dict[str, Any], client: Any, path: Path, query: str) -> Any:
    return style[query](sr.scan_parquet(path)).collect(client=client)


def with_dask_awkward(client: Any, path: Path, query: str) -> Any:
    import dask
    import dask_awkward as dak

    # Its own choice of fields fails with recent versions of Awkward, so it is told them.
    events = dak.from_parquet(str(path), columns=COLUMNS[query], split_row_groups=True)
    result = getattr(importlib.import_module("jobs_awkward"), query)(events)
    with dask.config.set({"awkward.optimization.which": ["layer-chains"]}):
        return dask.compute(result, scheduler=client)[0]


def with_polars(path: Path, query: str) -> Any:
    import polars as pl

    class Scan:
        """As much of a `DataFrame` as the jobs use."""

        frame = pl.scan_parquet(path)
        lazy, filter = frame.lazy, frame.filter

        def __len__(self) -> int:
            return pq.read_metadata(path).num_rows

    with pl.Config(engine_affinity="streaming"):
        return getattr(importlib.import_module("jobs_polars"), query)(Scan())


def seconds(run: Callable[[], Any]) -> float:
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def compare(client: Any, path: Path, args: argparse.Namespace) -> None:
    engines = {
        "rows, Dask": partial(with_serrate, jobs.ROWS, client),
        "arrays, Dask": partial(with_serrate, jobs.ARRAYS, client),
        "rows, local": partial(with_serrate, jobs.ROWS, None),
    }
    if find_spec("dask_awkward"):
        engines["dask-awkward"] = partial(with_dask_awkward, client)
    if find_spec("polars"):
        engines["Polars"] = with_polars
    print(f"{pq.read_metadata(path).num_rows:,} events, {args.workers} workers of one thread")
    print(f"{'seconds':8}" + "".join(f"{name:>14}" for name in engines))
    for query in args.only:
        print(f"{query:8}", end="")
        for engine in engines.values():
            run = partial(engine, path, query)
            check(query, run(), args.copies)
            print(f"{min(seconds(run) for _ in range(args.repeats)):14.3f}", end="", flush=True)
        print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="the one that holds hzz_events.parquet")
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--copies", type=int, default=2000)
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", type=lambda text: text.split(","), default=list(COLUMNS))
    args = parser.parse_args()
    with (
        tempfile.TemporaryDirectory(dir=args.scratch) as scratch,
        LocalCluster(
            n_workers=args.workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            env={"SERRATE_NUM_THREADS": "1"},
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        write_events(args.folder, path := Path(scratch, "events.parquet"), args.copies)
        compare(client, path, args)


if __name__ == "__main__":
    main()
