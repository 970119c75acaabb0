"""Compares gradients with finite differences."""

import numpy as np
from support import using

import serrate as sr
from serrate.runtime.gradients import plain, puller


def is_float(value):
    return isinstance(value, float) or getattr(getattr(value, "dtype", None), "kind", "") == "f"


def flat(value):
    is_ragged = isinstance(value, sr.Array) and None in value.shape
    values = value.flat_values if is_ragged else value
    values = values.to_numpy() if isinstance(values, sr.Array) else values
    return np.ma.filled(values, np.nan).astype(np.float64).reshape(-1)


def like(model, values):
    """These flat values, in the form of `model`."""
    if isinstance(model, sr.Array) and None in model.shape:
        return sr.Array.from_lengths(like(model.values, values), sr.fill_null(model.lengths(), 0))
    if isinstance(model, float):
        return type(model)(values[0])
    return values.astype(model.dtype).reshape(np.shape(model))[()]


def each_float(tree, change):
    """`tree` with its floats changed, and None for the rest. Records become dicts."""
    if isinstance(tree, sr.Array) and tree.fields:
        tree = {name: tree[name] for name in tree.fields}
    if isinstance(tree, dict):
        return {key: each_float(part, change) for key, part in tree.items()}
    if isinstance(tree, tuple | list):
        return [each_float(part, change) for part in tree]
    return change(tree) if is_float(tree) else None


def all_floats(tree):
    found = [np.zeros(0)]
    each_float(tree, lambda leaf: found.append(flat(leaf)))
    return np.concatenate(found)


def slopes(measure, step=1e-6):
    """The slope at 0 of each thing measured, and whether it is smooth enough there to tell."""
    low, middle, high = measure(-step), measure(0.0), measure(step)
    if not low.shape == middle.shape == high.shape:
        return None, None
    with np.errstate(all="ignore"):
        central, bend = (high - low) / (2 * step), (high - 2 * middle + low) / step
        noise = 1e-15 * abs(middle) / step
        return central, abs(bend) + 1e3 * noise <= 1e-3 * (1 + abs(central))


def assert_gradient(function, *args, ways=({},), seed=0, may_skip=False, **kwargs):
    """A random cotangent, pulled back, agrees with the slope in a random direction.

    Results that are not finite, or are at a kink, get no cotangent. Some must be left, unless
    the caller `may_skip`. Returns how many of those have a slope that is not zero.
    """
    rng, compiled = np.random.default_rng(seed), plain(function)
    floats = [k for k, arg in enumerate(args) if is_float(arg)]
    directions = {k: rng.normal(size=flat(args[k]).size) for k in floats}

    def run(*args):
        with using(schedule="scalar"):  # the quickest to compile
            return compiled(*args, **kwargs)

    def measure(step):
        moved = {k: like(args[k], flat(args[k]) + step * way) for k, way in directions.items()}
        return all_floats(run(*(moved.get(k, arg) for k, arg in enumerate(args))))

    want, is_smooth = slopes(measure)
    if want is None or not is_smooth.any():
        assert may_skip, "no result is smooth enough to check"
        return 0
    weights = np.where(is_smooth, rng.normal(size=want.size), 0)
    left = iter(weights)
    cotangent = each_float(
        run(*args),
        lambda leaf: like(leaf, np.fromiter(left, float, flat(leaf).size)),
    )

    results = []
    pull_back = puller(function, False, tuple((0, k) for k in floats))
    for way in ways:
        with using(**way):
            results.append(pull_back(args, tuple(kwargs.items()), cotangent))
        assert [np.size(g) for g in results[-1]] == [np.size(args[k]) for k in floats]
        np.testing.assert_array_equal(all_floats(results[-1]), all_floats(results[0]), str(way))
    got = sum(flat(gradient) @ directions[k] for k, gradient in zip(floats, results[0]))
    terms = weights[is_smooth] * want[is_smooth]
    assert abs(got - terms.sum()) <= 2e-6 * (1 + abs(terms).sum()), (got, terms.sum())
    return np.count_nonzero(want[is_smooth])
