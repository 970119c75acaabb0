"""Short programs to learn from, and longer ones to be tested on."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

import serrate as sr
from serrate.programs import Config, generate, write_splits

# Up to 10 lines that compute modulo 10, so the answer is one digit. Every length is drawn equally
# often, because the shortest programs are the quickest way to learn the arithmetic.
SHORT = Config(
    length=10,
    length_distribution=dict.fromkeys(range(2, 11), 1 / 9),
    base=10,
    mod=10,
    features=("code", "output", "cfg"),
)


def model_inputs(features, length):
    """A table of what the models read, for the programs that end without an error."""
    programs = {
        "tokens": features["code_statements"],
        "nodes": features["cfg/data"],  # each node's tokens; the last node is the exit
        "if_true": features["cfg/true_branch_nodes"],
        "if_false": features["cfg/false_branch_nodes"],
        "steps": np.minimum(features["cfg/steps"], 3 * length),
        "answer": features["target_output"][:, 0],
    }
    return sr.array(programs)[features["error_type"] == 0]


def short_programs(count, seed):
    """For training and for validation: `count` are drawn, and then repeats are dropped."""
    with tempfile.TemporaryDirectory() as folder:
        write_splits(folder, SHORT, count, seed, shares=(0.98, 0.02, 0))
        splits = [Path(folder, f"{split}.parquet") for split in ("train", "validation")]
        return [model_inputs(sr.read_parquet(split), SHORT.length) for split in splits]


def programs_of_length(length, count, seed):
    config = replace(SHORT, length=length, length_distribution=None, exact_length=True)
    return model_inputs(generate(config, count, seed), length)
