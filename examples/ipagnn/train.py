"""The optimiser, the choice of a learning rate, the test and the plot. See docs/ipagnn.md."""

import time
from pathlib import Path

import data
import models
import numpy as np
from click import BadParameter, FloatRange, IntRange, command, option

import serrate as sr
from serrate.extras import require

MODELS = {"IPA-GNN": models.ipagnn, "Line-by-line RNN": models.line_rnn}
BATCH = 32
RATES = (0.001, 0.003, 0.01)
LARGEST_NORM = 5.0  # of a gradient


@sr.jit
def step(parameters, moments, model, batch, rate, t):
    """Step `t` of Adam, counting from 1. Returns the new parameters and moments, and the loss."""
    (loss, _), gradient = models.gradient(parameters, model, batch)
    norm = np.sqrt(sum(np.sum(g * g) for g in gradient.values()))
    clip = LARGEST_NORM / np.maximum(norm, LARGEST_NORM)
    rate = rate * (1 - 0.999**t) ** 0.5 / (1 - 0.9**t)
    new_parameters, new_moments = {}, {}
    for name, (mean, square) in moments.items():
        g = clip * gradient[name]
        mean, square = 0.9 * mean + 0.1 * g, 0.999 * square + 0.001 * g * g
        new_parameters[name] = parameters[name] - rate * mean / (np.sqrt(square) + 1e-8)
        new_moments[name] = mean, square
    return new_parameters, new_moments, loss


def start(rng, width):
    """Random parameters, and Adam's moments for them."""
    parameters = models.initial_parameters(rng, data.SHORT.vocab_size, data.SHORT.base, width)
    moments = {name: (np.zeros_like(p), np.zeros_like(p)) for name, p in parameters.items()}
    return parameters, moments


def train(model, programs, width, steps, rate, seed):
    """The learning rate falls in a straight line from `rate` towards 0."""
    rng = np.random.default_rng(seed)
    parameters, moments = start(rng, width)
    for t in range(steps):
        batch = programs[rng.integers(len(programs), size=BATCH)]
        falling = rate * (1 - t / steps)
        parameters, moments, _ = step(parameters, moments, model, batch, falling, t + 1)
    return parameters


def tune(name, training, validation, width, steps, rates, seed):
    """Train once at each rate, and keep the parameters with the least validation loss."""
    runs = []
    for rate in rates:
        began = time.process_time()
        parameters = train(MODELS[name], training, width, steps, rate, seed)
        loss, accuracy = map(float, models.loss_and_accuracy(parameters, MODELS[name], validation))
        seconds = time.process_time() - began
        print(f"{name}, rate {rate}: validation loss {loss:.4f}, accuracy {accuracy:.1%}", end="")
        print(f", {seconds:.0f} s of CPU time", flush=True)
        runs.append((loss, parameters))
    return min(runs, key=lambda run: np.nan_to_num(run[0], nan=np.inf))[1]


def accuracies(trained, programs):
    """The commonest answer is that of these very programs, so no constant guess does better."""
    found = {
        name: float(models.loss_and_accuracy(parameters, MODELS[name], programs)[1])
        for name, parameters in trained.items()
    }
    counts = np.bincount(np.asarray(programs["answer"]))
    return found | {"Commonest answer": counts.max() / len(programs)}


def new_figure(path):
    """Made before training, so that a plot which cannot be saved does not waste a run."""
    if path.suffix not in (".png", ".svg") or path.is_dir() or not path.parent.is_dir():
        raise BadParameter("--plot must be a .png or .svg file in a folder that exists")
    return require("matplotlib.figure", "--plot").Figure(figsize=(6.4, 3.6), layout="constrained")


def draw(figure, by_length):
    axes, lengths = figure.subplots(), list(by_length)
    for name, style in zip(by_length[lengths[0]], ("o-", "s-", "k:")):
        axes.plot(lengths, [100 * by_length[n][name] for n in lengths], style, label=name)
    axes.set(xlabel="Lines in a program", ylabel="Accuracy, %", xticks=lengths, ylim=(0, 100))
    axes.set_title(f"Trained on programs of up to {data.SHORT.length} lines")
    axes.grid(alpha=0.3)
    axes.legend()


@command(context_settings={"show_default": True})
@option("--width", type=IntRange(1), default=64, help="Of the embeddings and the LSTM")
@option("--steps", type=IntRange(1), default=20_000, help=f"Batches of {BATCH} in each run")
@option("--rate", type=FloatRange(0), multiple=True, default=RATES, help="Learning rates to try")
@option("--programs", type=IntRange(1000), default=500_000, help="Short programs to draw")
@option("--tests", type=IntRange(10), default=500, help="Test programs to draw of each length")
@option("--longest", type=IntRange(20), default=100, help="Lines in the longest of them")
@option("--seed", type=IntRange(0), default=0)
@option("--plot", type=Path, help="A PNG or SVG to write")
def main(width, steps, rate, programs, tests, longest, seed, plot):
    """Train IPA-GNN and a line-by-line RNN on short programs, and test them on longer ones."""
    figure = plot and new_figure(plot)
    training, validation = data.short_programs(programs, seed)
    print(f"{len(training)} programs for training, and {len(validation)} for validation")
    trained = {name: tune(name, training, validation, width, steps, rate, seed) for name in MODELS}

    by_length = {}
    for length in range(20, longest + 1, 10):
        held_out = data.programs_of_length(length, tests, seed + length)
        by_length[length] = accuracies(trained, held_out)
        found = ", ".join(f"{name} {share:.1%}" for name, share in by_length[length].items())
        print(f"{len(held_out)} programs of {length} lines: {found}", flush=True)
    if plot:
        draw(figure, by_length)
        figure.savefig(plot)


if __name__ == "__main__":
    main()
