"""Fit a recurrence with branches to thousands of series of different lengths, by gradient descent.

Each value is a hidden level plus noise, and moves the level: at one rate if it lies above, at
another if below, and by more once it is beyond a knee. The series are made with known parameters,
so the fit can be checked.
"""

import argparse
from pathlib import Path

import numpy as np
from plotting import figure

import serrate as sr

TRUE = {"up": 0.15, "down": 0.5, "knee": 1.0, "surge": 0.7}
GUESS = {"up": 0.35, "down": 0.25, "knee": 0.5, "surge": 0.3}


def moved(level, surprise, params):
    if surprise < 0:
        return level + params["down"] * surprise
    if surprise < params["knee"]:
        return level + params["up"] * surprise
    return level + params["up"] * params["knee"] + params["surge"] * (surprise - params["knee"])


@sr.rowwise
def simulate(noise, *, params):
    level, series = 0.0, []
    for surprise in noise:
        series.append(level + surprise)
        level = moved(level, surprise, params)
    return series


# A keyword argument is shared by all rows, so its gradient is the sum of theirs.
@sr.rowwise
def surprises(series, *, params):
    level, found = 0.0, []
    for value in series:
        found.append(value - level)
        level = moved(level, value - level, params)
    return found


def loss(params, series):
    return np.mean(surprises(series, params=params) ** 2)


def fit(params, series, steps):
    """Gradient descent with momentum. Gives the parameters, and the loss before each step."""
    value_and_grad = sr.value_and_grad(loss)
    speeds, losses = dict.fromkeys(params, 0.0), []
    for _ in range(steps):
        value, slopes = value_and_grad(params, series)  # `slopes` is a dict, as `params` is
        speeds = {name: 0.8 * speeds[name] - 0.07 * slopes[name] for name in params}
        params = {name: params[name] + speeds[name] for name in params}
        losses.append(value)
    return params, losses


def main(count, steps, plot):
    rng = np.random.default_rng(0)
    lengths = rng.geometric(1 / 100, count)
    noise = sr.Array.from_lengths(rng.standard_normal(lengths.sum()), lengths)
    series = simulate(noise, params=TRUE)
    print(f"{count:,} series of {lengths.min()} to {lengths.max()} values")

    fitted, losses = fit(GUESS, series, steps)
    print(f"{'':6}{'guess':>8}{'fitted':>8}{'true':>8}")
    for name in TRUE:
        print(f"{name:6}{GUESS[name]:8.3f}{fitted[name]:8.3f}{TRUE[name]:8.3f}")
    print(f"{'loss':6}" + "".join(f"{loss(each, series):8.3f}" for each in (GUESS, fitted, TRUE)))

    labels = {"xlabel": "Step", "xscale": "log", "ylabel": "Mean squared error"}
    with figure(plot, title=f"Fitting a recurrence to {count:,} series", **labels) as axes:
        axes.plot(range(1, steps + 1), losses, label="While fitting")
        axes.axhline(loss(TRUE, series), color="black", linestyle=":", label="True parameters")
        axes.legend(frameon=False)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=5000, help="of series; default: %(default)s")
    parser.add_argument("--steps", type=int, default=400, help="default: %(default)s")
    parser.add_argument("--plot", type=Path, default="loss.png", help="default: %(default)s")
    args = parser.parse_args()
    if min(args.count, args.steps) < 1:
        parser.error("--count and --steps must be at least 1")
    main(**vars(args))
