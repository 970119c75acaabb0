"""Time `sr.value_and_grad` on five losses, beside the value alone, JAX and torch.

    python benchmarks/gradients.py [--only recurrence] [--shapes short] [--peers jax]

"cost" is `value_and_grad` over the value alone, which should be at most 4. "lead" is the fastest
peer over `value_and_grad`, which should be at least 2. A peer's time is that of its faster layout,
padded or by segments, with the data already laid out so. Each engine runs in a process of its own,
and a time counts only if the value and every gradient agree with Serrate's.
"""

import argparse
import functools
import importlib.util
import json
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from batch import SHAPES, Batch
from race import Results, collect, fingerprint, median_seconds, names

MOST_COST, LEAST_LEAD = 4, 2
Calls = dict[str, Callable[[], Any]]

# ---- The losses ----


class Loss:
    """A function of `params`, of `columns` with an item an element, and `targets` with one a row.

    `serrate` gives it as a user would write it. `peer` is the same sum over rows for JAX or torch:
    `xp` is the library, and `rows` one of the `layouts` below.
    """

    dtype = "float64"
    layouts = ("padded", "segments")

    def __init__(self, batch: Batch, dtype: str | None = None) -> None:
        self.batch, self.dtype = batch, dtype or self.dtype
        self.params, self.columns, self.targets = self.data(batch)

    def normal(self, *shape: int, scale: float = 1.0) -> np.ndarray:
        return (scale * self.batch.rng.standard_normal(shape)).astype(self.dtype)


class recurrence(Loss):
    """The squared errors of a forecast that follows rises, falls and jumps at different rates."""

    layouts = ("steps",)

    def data(self, batch):
        return {"up": 0.3, "down": 0.1, "jump": 0.8}, [self.normal(batch.size)], []

    def serrate(self, sr):
        @sr.rowwise
        def squared_error(series, *, rates):
            level = total = 0.0
            for value in series:
                error = value - level
                total += error**2
                if abs(error) > 2:
                    level += rates["jump"] * error
                elif error > 0:
                    level += rates["up"] * np.tanh(error)
                else:
                    level += rates["down"] * error
            return total

        return lambda params, series: np.sum(squared_error(series, rates=params))

    def peer(self, xp, rows, rates, series):
        def step(state, value, is_real):
            level, total = state
            error = value - level
            change = xp.where(error > 0, rates["up"] * xp.tanh(error), rates["down"] * error)
            change = xp.where(abs(error) > 2, rates["jump"] * error, change)
            return level + change, total + is_real * error**2

        zeros = xp.zeros_like(series[0])
        return xp.scan(step, (zeros, zeros), series, rows.mask)[1].sum()


class robust_centre(Loss):
    """Each row's centre, found by weighting outliers down until it settles, against a target."""

    layouts = ("steps", "segments")

    def data(self, batch):
        return {"width": 2.0, "gain": 1.2}, [self.normal(batch.size)], [self.normal(batch.rows)]

    def serrate(self, sr):
        @sr.rowwise
        def centre_of(readings, *, width):
            centre, trips = np.mean(readings), 0
            while trips < 8:
                weights = 1 / (1 + ((readings - centre) / width) ** 2)
                step = np.sum(weights * readings) / np.sum(weights) - centre
                centre += step
                if abs(step) < 1e-3:
                    break
                trips += 1
            return centre

        def loss(params, readings, target):
            centres = centre_of(params["gain"] * readings, width=params["width"])
            return np.sum((centres - target) ** 2)

        return loss

    def peer(self, xp, rows, params, readings, target):
        readings = params["gain"] * readings
        centre = rows.sum(readings) / rows.lengths
        is_moving = rows.lengths > 0
        for _ in range(8):
            weights = 1 / (1 + ((readings - rows.spread(centre)) / params["width"]) ** 2)
            step = rows.sum(weights * readings) / rows.sum(weights) - centre
            centre = centre + is_moving * step
            is_moving = is_moving & (abs(step) >= 1e-3)
        return ((centre - target) ** 2).sum()


class text_classifier(Loss):
    """An embedding table, mean pooling, and a softmax over ten classes with cross-entropy."""

    dtype = "float32"

    def data(self, batch):
        params = {
            "table": self.normal(20_000, 32),
            "head": self.normal(32, 10, scale=0.2),
            "bias": self.normal(10),
        }
        tokens = batch.rng.integers(0, 20_000, batch.size)
        return params, [tokens], [batch.rng.integers(0, 10, batch.rows)]

    def serrate(self, sr):
        def loss(params, tokens, labels):
            pooled = np.mean(params["table"][tokens], axis=1)
            logits = pooled @ params["head"] + params["bias"]
            logits = logits - np.max(logits, axis=1, keepdims=True)
            chosen = logits[np.arange(len(labels)), labels]
            return np.sum(np.log(np.sum(np.exp(logits), axis=1)) - chosen)

        return loss

    def peer(self, xp, rows, params, tokens, labels):
        pooled = rows.embedded_sum(params["table"], tokens) / rows.lengths[:, None]
        return xp.cross_entropy(pooled @ params["head"] + params["bias"], labels)


class deep_sets(Loss):
    """A dense layer on each element, mean pooling, and a linear read-out with squared error."""

    dtype = "float32"

    def data(self, batch):
        params = {
            "weights": self.normal(4, 16, scale=0.5),
            "bias": self.normal(16),
            "out": self.normal(16, scale=0.25),
        }
        return params, [self.normal(batch.size, 4)], [self.normal(batch.rows)]

    def serrate(self, sr):
        def loss(params, points, target):
            hidden = np.tanh(points @ params["weights"] + params["bias"])
            return np.sum((np.mean(hidden, axis=1) @ params["out"] - target) ** 2)

        return loss

    def peer(self, xp, rows, params, points, target):
        hidden = xp.tanh(points @ params["weights"] + params["bias"])
        return ((rows.sum(hidden) @ params["out"] / rows.lengths - target) ** 2).sum()


class inequality(Loss):
    """The Gini index of each row's modelled incomes, from a sort and a scan, against a target."""

    layouts = ("padded",)

    def data(self, batch):
        target = batch.rng.uniform(0, 1, batch.rows)
        return {"weights": self.normal(3, scale=0.5)}, [self.normal(batch.size, 3)], [target]

    def serrate(self, sr):
        def loss(params, features, target):
            incomes = np.sort(np.exp(features @ params["weights"]), axis=1)
            lorenz = np.cumsum(incomes, axis=1) / np.sum(incomes, axis=1, keepdims=True)
            return np.sum((1 - 2 * np.mean(lorenz, axis=1) - target) ** 2)

        return loss

    def peer(self, xp, rows, params, features, target):
        # The padding is zero, so it sorts first and adds nothing.
        running = xp.cumsum(xp.sorted(xp.exp(features @ params["weights"]) * rows.mask), 1)
        return ((1 - 2 * running.sum(1) / running[:, -1] / rows.lengths - target) ** 2).sum()


LOSSES = Loss.__subclasses__()

# ---- How the peers hold ragged data ----


class Padded:
    """Some rows, padded to the longest of them. Their elements run along `axis`."""

    def __init__(self, xp, lengths, mask, *, axis):
        self.xp, self.lengths, self.mask, self.axis = xp, lengths, mask, axis

    def sum(self, x):
        return (x * (self.mask if x.ndim == 2 else self.mask[..., None])).sum(self.axis)

    def spread(self, x):
        return x[:, None] if self.axis else x

    def embedded_sum(self, table, ids):
        return self.sum(self.xp.embedding(ids, table))


class Segments:
    """All elements in one flat array, each with the number of its row."""

    def __init__(self, xp, lengths, row_ids, starts):
        self.xp, self.lengths, self.row_ids, self.starts = xp, lengths, row_ids, starts

    def sum(self, x):
        return self.xp.segment_sum(x, self.row_ids, len(self.lengths))

    def spread(self, x):
        return self.xp.take(x, self.row_ids)

    def embedded_sum(self, table, ids):
        return self.xp.embedding_bag(ids, table, self)


def laid_out(loss: Loss, layout: str) -> tuple[Callable[..., Any], list[Any]]:
    """The class of `rows`, and for each part of the batch, its arguments and those of the loss."""
    batch, lengths = loss.batch, loss.batch.lengths.astype(loss.dtype)
    if layout == "segments":
        rows = [lengths, batch.row_ids.astype(np.int64), batch.offsets[:-1]]
        return Segments, [(rows, [*loss.columns, *loss.targets])]
    # Three buckets by length, so that a few long rows do not make all the others mostly padding.
    axis, parts = int(layout == "padded"), []
    for bucket in np.split(np.argsort(lengths), [int(share * batch.rows) for share in (0.7, 0.97)]):
        places = np.arange(batch.lengths[bucket].max())
        mask = places < lengths[bucket, None]
        index = mask * (batch.offsets[bucket, None] + places)
        mask, index = (np.ascontiguousarray(x if axis else x.T) for x in (mask, index))
        data = [*(x[index] for x in loss.columns), *(x[bucket] for x in loss.targets)]
        parts.append(([lengths[bucket], mask.astype(loss.dtype)], data))
    return functools.partial(Padded, axis=axis), parts


def peer_value(loss: Loss, xp: Any, make_rows: Callable[..., Any], params: Any, parts: Any) -> Any:
    return sum(loss.peer(xp, make_rows(xp, *rows), params, *data) for rows, data in parts)


class Library:
    """A module, and what the losses need that JAX and torch spell differently."""

    def __init__(self, module: Any, **extras: Callable[..., Any]) -> None:
        vars(self).update(extras, module=module)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.module, name)


# ---- The engines: each gives its calls by name ----


def serrate_calls(loss: Loss) -> Calls:
    import serrate as sr

    function = loss.serrate(sr)
    data = [*map(loss.batch.serrate, loss.columns), *loss.targets]
    return {
        "value": functools.partial(sr.jit(function), loss.params, *data),
        "serrate": functools.partial(sr.value_and_grad(function), loss.params, *data),
    }


def jax_calls(loss: Loss) -> Calls:
    import jax

    jax.config.update("jax_enable_x64", True)

    def scan(step, state, *columns):
        return jax.lax.scan(lambda state, items: (step(state, *items), None), state, columns)[0]

    def cross_entropy(logits, labels):
        return -jax.numpy.take_along_axis(jax.nn.log_softmax(logits), labels[:, None], 1).sum()

    xp = Library(
        jax.numpy,
        scan=scan,
        sorted=jax.numpy.sort,
        segment_sum=functools.partial(jax.ops.segment_sum, indices_are_sorted=True),
        take=lambda x, ids: x.at[ids].get(indices_are_sorted=True),
        embedding=lambda ids, table: table[ids],
        embedding_bag=lambda ids, table, rows: rows.sum(table[ids]),
        cross_entropy=cross_entropy,
    )

    def call(layout):
        make_rows, parts = laid_out(loss, layout)
        compiled = jax.jit(jax.value_and_grad(functools.partial(peer_value, loss, xp, make_rows)))
        arguments = jax.device_put((loss.params, parts))
        return lambda: jax.block_until_ready(compiled(*arguments))

    return {layout: call(layout) for layout in loss.layouts}


def torch_calls(loss: Loss) -> Calls:
    import torch
    from torch.nn import functional

    def scan(step, state, *columns):
        for items in zip(*columns):
            state = step(state, *items)
        return state

    xp = Library(
        torch,
        scan=scan,
        sorted=lambda x: x.sort().values,
        segment_sum=lambda x, ids, rows: x.new_zeros(rows, *x.shape[1:]).index_add_(0, ids, x),
        take=lambda x, ids: x.index_select(0, ids),
        embedding=functional.embedding,
        embedding_bag=lambda ids, table, rows: functional.embedding_bag(
            ids, table, rows.starts, mode="sum"
        ),
        cross_entropy=functools.partial(functional.cross_entropy, reduction="sum"),
    )
    params = {k: torch.tensor(np.asarray(p), requires_grad=True) for k, p in loss.params.items()}

    def call(layout):
        make_rows, parts = laid_out(loss, layout)
        parts = [[list(map(torch.from_numpy, arrays)) for arrays in part] for part in parts]

        def value_and_grad():
            value = peer_value(loss, xp, make_rows, params, parts)
            return value.detach(), torch.autograd.grad(value, params)

        return value_and_grad

    return {layout: call(layout) for layout in loss.layouts}


ENGINES = {"serrate": serrate_calls, "jax": jax_calls, "torch": torch_calls}

# ---- Timing and reporting ----


def chosen_cells(args: argparse.Namespace) -> list[tuple[str, type[Loss], str]]:
    chosen = [loss for loss in LOSSES if not args.only or loss.__name__ in args.only]
    return [(f"{loss.__name__}/{shape}", loss, shape) for loss in chosen for shape in args.shapes]


def measured(call: Callable[[], Any]) -> dict[str, Any]:
    start = time.perf_counter()
    result = call()
    is_slow = time.perf_counter() - start > 1
    value, gradient = result if isinstance(result, tuple) else (result, {})
    check = [fingerprint(part) for part in (value, *(gradient[k] for k in sorted(gradient)))]
    return {"check": check, "time": median_seconds(call, least=1 if is_slow else 3)}


def run_engine(args: argparse.Namespace) -> None:
    """Child process: print one JSON line a cell."""
    for cell, loss, shape in chosen_cells(args):
        try:
            calls = ENGINES[args.engine](loss(Batch(shape, args.elements, args.seed)))
            row = {"calls": {name: measured(call) for name, call in calls.items()}}
        except Exception as error:
            row = {"error": f"{type(error).__name__}: {error}"[:400]}
        print(json.dumps({"cell": cell, **row}), flush=True)


def agrees(check: list[list[float]], reference: list[list[float]]) -> bool:
    """Sums of many terms cancel, so an entry is compared on the scale of its array's largest."""
    return all(
        got[0] == want[0] and np.allclose(got, want, 2e-3, 2e-3 * np.abs(want[2:]).max())
        for got, want in zip(check, reference)
    )


def report(args: argparse.Namespace, results: dict[str, Results]) -> bool:
    """Print the table. The result is whether every engine ran every cell, and agreed."""
    peers, costs, leads, is_sound = list(results)[1:], [], [], True
    heads = "".join(f"{peer:>10}{'':9}" for peer in peers)
    print(f"{'ms':24}{'value':>9}{'and grad':>10}{heads}{'cost':>7}{'lead':>7}")
    for cell, _, _ in chosen_cells(args):
        rows = {engine: results[engine].get(cell, {"error": "no result"}) for engine in results}
        faults = [f"{e} failed: {row['error']}" for e, row in rows.items() if "error" in row]
        faults = faults or [
            f"{engine} ({name}) gave a different result"
            for engine, row in rows.items()
            for name, call in row["calls"].items()
            if not agrees(call["check"], rows["serrate"]["calls"]["serrate"]["check"])
        ]
        if faults:
            print(f"{cell:24}{'; '.join(faults)}")
            is_sound = False
            continue
        value, both = (rows["serrate"]["calls"][name]["time"] for name in ("value", "serrate"))
        best = [min((call["time"], name) for name, call in rows[p]["calls"].items()) for p in peers]
        costs.append(both / value)
        line = "".join(f"{seconds * 1e3:10.2f} {layout:8}" for seconds, layout in best)
        line += f"{costs[-1]:7.2f}"
        if best:
            leads.append(min(best)[0] / both)
            line += f"{leads[-1]:7.2f}"
        print(f"{cell:24}{value * 1e3:9.2f}{both * 1e3:10.2f}{line}")
    for aim, ratios, met in [
        (f"cost is at most {MOST_COST}x", costs, sum(cost <= MOST_COST for cost in costs)),
        (f"lead is at least {LEAST_LEAD}x", leads, sum(lead >= LEAST_LEAD for lead in leads)),
    ]:
        if ratios:
            mean = statistics.geometric_mean(ratios)
            print(f"The {aim} in {met} of {len(ratios)} cells; geometric mean {mean:.2f}x")
    return is_sound


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    known = {"only": [loss.__name__ for loss in LOSSES], "shapes": SHAPES}
    known["peers"] = ["jax", "torch", "none"]
    parser.add_argument("--only", type=names, default=[], help=f"of {known['only']}")
    parser.add_argument("--shapes", type=names, default=SHAPES[:3], help=f"of {SHAPES}")
    parser.add_argument(
        "--peers", type=names, default=["jax", "torch"], help="of jax and torch, or none"
    )
    parser.add_argument("--elements", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--engine", help=argparse.SUPPRESS)
    args = parser.parse_args()
    for option, choices in known.items():
        if not set(getattr(args, option)) <= set(choices):
            parser.error(f"--{option} takes {', '.join(choices)}")
    if args.engine:
        return run_engine(args)
    peers = [peer for peer in args.peers if peer in ENGINES and importlib.util.find_spec(peer)]
    sys.exit(not report(args, {engine: collect(engine) for engine in ["serrate", *peers]}))


if __name__ == "__main__":
    main()
