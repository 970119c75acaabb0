"""Check the IPA-GNN of examples/ipagnn against one in JAX, and time a training step of each.

    python benchmarks/ipagnn.py [--width 64] [--length 10] [--batch 32]

Both get one fixed batch, so compiling is not counted, and each is timed in a process of its own.
JAX's batch is padded to its most nodes and steps. A step is the gradient, clipping and Adam.
"""

import argparse
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from race import median_seconds

sys.path.insert(0, str(Path(__file__).parents[1] / "examples" / "ipagnn"))

import data
import models
import train

RATE = 0.003
BUDGET = 3.0  # seconds of timing, in the first of which Serrate compiles again for these widths
TOLERANCE = 1e-4  # of an array's largest magnitude; the sums are float32, in different orders


def padded(programs: Any) -> dict[str, np.ndarray]:
    """Padding nodes point at node 0, and nothing points at them."""
    columns = {name: programs[name].to_padded(0) for name in ("nodes", "if_true", "if_false")}
    columns |= {name: programs[name] for name in ("steps", "answer")}
    columns["end"] = programs["nodes"].lengths() - 1
    columns["clock"] = np.arange(np.max(np.asarray(programs["steps"])))
    return {name: np.asarray(column) for name, column in columns.items()}


def jax_loss(parameters: Any, batch: Any) -> Any:
    import jax
    import jax.numpy as jnp

    p, (count, nodes, _) = parameters, batch["nodes"].shape
    # What each token adds to the gates is found outside the steps: (token, program, node, 4w).
    table = p["embedding"] @ p["input"] + p["gate_bias"]
    inputs = table[jnp.moveaxis(batch["nodes"], 2, 0)]
    edges = jax.nn.one_hot(jnp.stack([batch["if_true"], batch["if_false"]], 2), nodes)
    is_exit = (jnp.arange(nodes) == batch["end"][:, None])[..., None]

    def step(carried: Any, t: Any) -> Any:
        states, pointer = carried
        c, h = jnp.split(states, 2, -1)
        for token in inputs:
            product = h.reshape(count * nodes, -1) @ p["recurrent"]
            i, f, g, o = jnp.split(token + product.reshape(token.shape), 4, -1)
            c = jax.nn.sigmoid(f) * c + jax.nn.sigmoid(i) * jnp.tanh(g)
            h = jax.nn.sigmoid(o) * jnp.tanh(c)
        proposed = jnp.where(is_exit, states, jnp.concatenate([c, h], -1))
        shares = pointer[..., None] * jax.nn.softmax(proposed @ p["branch"] + p["branch_bias"])
        flow = jnp.sum(shares[..., None] * edges, 2)  # (program, from, to)
        arrived = flow.sum(1)
        merged = jnp.einsum("bnm,bnw->bmw", flow, proposed) / (arrived[..., None] + 1e-7)
        runs = (t < batch["steps"])[:, None]
        return (jnp.where(runs[..., None], merged, states), jnp.where(runs, arrived, pointer)), None

    first = jnp.zeros((count, nodes, len(p["answer"]))), jnp.zeros((count, nodes)).at[:, 0].set(1)
    # On a CPU, running each step again is quicker than keeping all that it computed.
    (states, _), _ = jax.lax.scan(jax.checkpoint(step, prevent_cse=False), first, batch["clock"])
    logits = states[jnp.arange(count), batch["end"]] @ p["answer"] + p["answer_bias"]
    return -jax.nn.log_softmax(logits)[jnp.arange(count), batch["answer"]].mean()


def jax_step(parameters: Any, moments: Any, batch: Any, rate: float, t: int) -> Any:
    import jax
    import jax.numpy as jnp

    loss, gradient = jax.value_and_grad(jax_loss)(parameters, batch)
    norm = jnp.sqrt(sum(jnp.vdot(g, g) for g in gradient.values()))
    gradient = jax.tree.map(lambda g: g * jnp.minimum(1, train.LARGEST_NORM / norm), gradient)
    moments = {
        name: (0.9 * mean + 0.1 * gradient[name], 0.999 * square + 0.001 * gradient[name] ** 2)
        for name, (mean, square) in moments.items()
    }
    rate = rate * jnp.sqrt(1 - 0.999**t) / (1 - 0.9**t)
    parameters = {
        name: parameters[name] - rate * mean / (jnp.sqrt(square) + 1e-8)
        for name, (mean, square) in moments.items()
    }
    return parameters, moments, loss


def inputs(args: argparse.Namespace) -> tuple[Any, Any, Any]:
    programs = data.programs_of_length(args.length, args.batch, seed=0)
    return *train.start(np.random.default_rng(0), args.width), programs


def run_serrate(args: argparse.Namespace) -> tuple[dict[str, np.ndarray], float]:
    """The loss and the gradients by name, and the seconds that a step takes."""
    parameters, moments, programs = inputs(args)
    (loss, _), gradient = models.gradient(parameters, models.ipagnn, programs)

    def step() -> Any:
        return train.step(parameters, moments, models.ipagnn, programs, RATE, 1)

    step()
    arrays = {k: np.asarray(v) for k, v in {"loss": loss, **gradient}.items()}
    return arrays, median_seconds(step, BUDGET)


def run_jax(args: argparse.Namespace) -> tuple[dict[str, np.ndarray], float]:
    import jax

    parameters, moments, programs = inputs(args)
    parameters, moments, batch = jax.device_put((parameters, moments, padded(programs)))
    loss, gradient = jax.jit(jax.value_and_grad(jax_loss))(parameters, batch)
    compiled = jax.jit(jax_step)

    def step() -> Any:
        return jax.block_until_ready(compiled(parameters, moments, batch, RATE, 1))

    step()
    arrays = {k: np.asarray(v) for k, v in {"loss": loss, **gradient}.items()}
    return arrays, median_seconds(step, BUDGET)


def alone(run: Any, args: argparse.Namespace) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(run, args).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--width", type=int, default=64, help="of the embeddings and the LSTM")
    parser.add_argument("--length", type=int, default=10, help="lines in each program")
    parser.add_argument("--batch", type=int, default=train.BATCH, help="programs in the batch")
    args = parser.parse_args()
    (ours, our_time), (theirs, their_time) = alone(run_serrate, args), alone(run_jax, args)

    print(f"The loss is {ours['loss']:.6f}, and in JAX {theirs['loss']:.6f}.")
    print("Differences in it and in each gradient, relative to the largest entry:")
    errors = {k: np.max(abs(ours[k] - v)) / np.max(abs(v), initial=1e-6) for k, v in theirs.items()}
    for name, error in errors.items():
        print(f"  {name:12} {error:.1e}")
    if not all(error < TOLERANCE for error in errors.values()):
        sys.exit("Serrate and JAX do not agree.")
    print(f"A step takes {1e3 * our_time:.2f} ms, and in JAX {1e3 * their_time:.2f} ms: ", end="")
    print(f"{their_time / our_time:.2f}x (the goal is 1.5x).")


if __name__ == "__main__":
    main()
