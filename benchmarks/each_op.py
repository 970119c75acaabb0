"""Time every op, called eagerly, beside the fastest of Awkward, Polars and `tf.ragged`.

    python benchmarks/each_op.py [--only sort,argsort] [--shapes tiny,short]

A ratio is the fastest peer's time over Serrate's; on the tiny batch, Awkward's is given too.
A peer counts only if its result agrees with Serrate's. Peers that are not installed are left out.
"""

import argparse
import base64
import importlib
import importlib.util
import statistics
import time
import warnings
import zlib
from typing import Any

import numpy as np
import pyarrow as pa
from batch import Batch
from op_cases import CASES
from race import median_seconds

MODULES = {
    "serrate": ("sr", "serrate"),
    "awkward": ("ak", "awkward"),
    "polars": ("pl", "polars"),
    "tensorflow": ("tf", "tensorflow"),
}


def raw_inputs(b: Batch) -> tuple[dict[str, tuple[Any, np.ndarray]], dict[str, Any]]:
    """The ragged inputs, as values and offsets, and those that every engine takes as they are."""
    x, rng = b.normal("float32"), b.rng
    ids = rng.integers(0, 1000, b.size, dtype=np.int32)
    letters = list("etaoinshrdluETA")
    words = ["".join(rng.choice(letters, rng.integers(2, 12))).encode() for _ in range(1000)]
    values = {
        "x": x,
        "u": b.uniform(0.01, 0.99, "float32"),
        "w": b.uniform(1, 9, "float32"),
        "i": ids,
        "j": rng.integers(1, 20, b.size, dtype=np.int32),
        "k": rng.integers(0, b.lengths[b.row_ids]),
        "m": x > 0,
        "n": rng.random(b.size) > 0.5,
        "z": x + 1j * x[::-1],
        "column": x[:, None],
        "rising": x[np.lexsort([x, b.row_ids])],
        "vectors": rng.standard_normal((b.size, 4), np.float32),
        "s": pa.array(words).cast(pa.large_string()).take(ids),
        "digits": pa.array(ids).cast(pa.large_string()),
        "encoded": pa.array(map(base64.urlsafe_b64encode, words), pa.large_string()).take(ids),
        "zipped": pa.array(map(zlib.compress, words), pa.large_binary()).take(ids),
    }
    ragged = {name: (array, b.offsets) for name, array in values.items()}
    few = np.concatenate([[0], np.cumsum(np.minimum(b.lengths, 6))])  # pairs of these fit in memory
    ragged["few"] = (x[: few[-1]], few)
    rows = rng.permutation(b.rows)
    return ragged, {
        "rows": rows,
        "places": np.stack([rows, np.zeros_like(rows)], 1),
        "flags": rng.random(b.rows) > 0.5,
        "lengths": b.lengths,
        "table": rng.standard_normal(1000, np.float32),
        "some": np.arange(0, 1000, 50, dtype=np.int32),
        "matrix": rng.standard_normal((4, 4), np.float32),
        "lists": pa.LargeListArray.from_arrays(b.offsets, x),
    }


class Inputs(dict[str, Any]):
    """The names that a case uses, each put in one engine's format when it is first read."""

    def __init__(self, engine: str, ragged: dict[str, Any], plain: dict[str, Any]) -> None:
        alias, name = MODULES[engine]
        self.engine, self.ragged, self.plain = engine, ragged, plain
        self.module = importlib.import_module(name)
        super().__init__({alias: self.module, "np": np})
        self["special"] = importlib.import_module("scipy.special")
        if engine == "polars":
            self["e"] = self.module.element()

    def __missing__(self, name: str) -> Any:
        if name == "lists":
            return self.setdefault(name, self.plain[name].to_pylist())
        return self.setdefault(name, self.plain[name] if name in self.plain else self._rows(name))

    def _rows(self, name: str) -> Any:
        values, offsets = self.ragged[name]
        if self.engine == "tensorflow":
            values = values if isinstance(values, np.ndarray) else values.to_pylist()
            return self.module.RaggedTensor.from_row_splits(self.module.constant(values), offsets)
        if self.engine == "polars":
            return self.module.Series(pa.LargeListArray.from_arrays(offsets, values))
        if self.engine == "awkward":
            values = values if isinstance(values, np.ndarray) else self.module.from_arrow(values)
            return self.module.unflatten(values, np.diff(offsets))
        return self.module.Array.from_offsets(values, offsets)


def sample(result: Any) -> list[Any]:
    """The first leaves of any engine's result."""
    if not hasattr(result, "__len__") and not hasattr(result, "to_list"):
        return [result.numpy() if hasattr(result, "numpy") else result]
    if getattr(result, "shape", None) == ():
        return [np.asarray(result).item()]
    head = result[:20]
    head = head.numpy() if type(head).__name__ == "EagerTensor" else head
    for method in ("tolist", "to_list"):
        if hasattr(head, method):
            head = getattr(head, method)()
            break
    while head and isinstance(head[0], list):
        head = [item for row in head for item in row]
    return [item.encode() if isinstance(item, str) else item for item in head]


def agree(ours: list[Any], theirs: list[Any]) -> bool:
    if len(ours) != len(theirs) or isinstance(ours[0], bytes):
        return ours == theirs
    return np.allclose(ours, theirs, 2e-3, 1e-3, equal_nan=True)


def times_of(name: str, engines: dict[str, Inputs], budget: float) -> dict[str, float]:
    times: dict[str, float] = {}
    for engine, source in CASES[name].items():
        if engine not in engines:
            continue
        code, names = compile(source, name, "eval"), engines[engine]

        def call(code: Any = code, names: Inputs = names) -> Any:
            return eval(code, {}, names)

        try:
            for used in set(code.co_names) & {*names.ragged, *names.plain}:
                names[used]
            start = time.perf_counter()
            result = call()
            first = time.perf_counter() - start
            found = sample(result)
            del result
        except Exception as error:
            print(f"  {name}: {engine} failed: {type(error).__name__}: {error}"[:150])
            if engine == "serrate":
                raise
            continue
        if engine == "serrate":
            expected = found
        elif not agree(expected, found):
            print(f"  {name}: {engine} gave a different result")
            continue
        # A peer compiles nothing, so one call settles a contest that it loses by this much.
        is_settled = engine != "serrate" and first > max(0.1, 5 * min(times.values()))
        times[engine] = first if is_settled and len(times) > 1 else median_seconds(call, budget)
    return times


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--only", type=lambda text: text.split(","), default=list(CASES))
    parser.add_argument(
        "--shapes", type=lambda text: text.split(","), default=["short", "medium", "long", "tiny"]
    )
    parser.add_argument("--elements", type=int, default=4_000_000)
    parser.add_argument("--budget", type=float, default=0.02, help="seconds for each timing")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    for shape in args.shapes:
        raw = raw_inputs(Batch(shape, args.elements, args.seed))
        engines = {e: Inputs(e, *raw) for e in MODULES if importlib.util.find_spec(e)}
        print(f"{shape + ', ms':30}" + "".join(f"{e:>11}" for e in engines) + f"{'ratio':>8}")
        ratios, to_awkward = {}, {}
        for name in args.only:
            times = times_of(name, engines, args.budget)
            line = "".join(f"{times[e] * 1e3:11.3f}" if e in times else " " * 11 for e in engines)
            own = times.pop("serrate")
            if times:
                ratios[name] = min(times.values()) / own
                line += f"{ratios[name]:8.2f}"
            if "awkward" in times:
                to_awkward[name] = times["awkward"] / own
            print(f"{name:30}{line}", flush=True)
        summarise(f"{shape}, fastest peer", ratios, 1)
        if shape == "tiny":
            summarise("tiny, Awkward", to_awkward, 10)


def summarise(title: str, ratios: dict[str, float], floor: float) -> None:
    if ratios:
        below = sorted((ratio, name) for name, ratio in ratios.items() if ratio < floor)
        print(
            f"{title}: geometric mean {statistics.geometric_mean(ratios.values()):.2f}x over"
            f" {len(ratios)} ops; below {floor}x: "
            + (", ".join(f"{name} {ratio:.2f}" for ratio, name in below) or "none")
        )


if __name__ == "__main__":
    main()
