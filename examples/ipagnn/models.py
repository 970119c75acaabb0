"""IPA-GNN and the line-by-line RNN. Each is a function from one program to its answer's logits."""

import numpy as np

import serrate as sr


def initial_parameters(rng, tokens, answers, width):
    def dense(inputs, outputs):
        return rng.normal(0, inputs**-0.5, (inputs, outputs))

    parameters = {
        "embedding": rng.uniform(-1, 1, (tokens, width)),
        "input": dense(width, 4 * width),
        "recurrent": dense(width, 4 * width),
        "gate_bias": np.repeat([0, 1, 0, 0], width),  # the cell starts by keeping what it has
        "branch": dense(2 * width, 2),  # only IPA-GNN has a use for these two
        "branch_bias": np.zeros(2),
        "answer": dense(2 * width, answers),
        "answer_bias": np.zeros(answers),
    }
    return {name: value.astype(np.float32) for name, value in parameters.items()}


def weights(parameters):
    """What a token adds to the LSTM's gates is the same everywhere, so it is worked out once."""
    token_gates = parameters["embedding"] @ parameters["input"] + parameters["gate_bias"]
    return {**parameters, "token_gates": token_gates}


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def lstm(state, tokens, w):
    """The state after reading the tokens. A state is the cell, followed by the output."""
    cell, output = np.split(state, 2)
    for token in tokens:
        gates = w["token_gates"][token] + output @ w["recurrent"]
        write, keep, new, show = np.split(gates, 4)
        cell = sigmoid(keep) * cell + sigmoid(write) * np.tanh(new)
        output = sigmoid(show) * np.tanh(cell)
    return np.concatenate((cell, output))


def ipagnn(program, w):
    """Runs the program softly: `pointer[n]` is the probability that node `n` is next."""
    end = len(program.nodes) - 1
    states = np.zeros((end + 1, len(w["answer"])), np.float32)
    pointer = np.zeros(end + 1, np.float32)
    pointer[0] = 1
    for _ in range(program.steps):
        arriving, next_pointer = np.zeros_like(states), np.zeros_like(pointer)
        arriving[end], next_pointer[end] = pointer[end] * states[end], pointer[end]
        for n in range(end):
            if pointer[n] == 0:  # no path leads here in this many steps
                continue
            state = lstm(states[n], program.nodes[n], w)
            shares = pointer[n] * sr.softmax(state @ w["branch"] + w["branch_bias"])
            for successor, share in zip((program.if_true[n], program.if_false[n]), shares):
                arriving[successor] += share * state
                next_pointer[successor] += share
        states, pointer = arriving / (next_pointer[:, None] + 1e-7), next_pointer
    return states[end] @ w["answer"] + w["answer_bias"]


def line_rnn(program, w):
    """Reads the source once, from top to bottom."""
    state = lstm(np.zeros(len(w["answer"]), np.float32), program.tokens, w)
    return state @ w["answer"] + w["answer_bias"]


@sr.rowwise
def judge(program, *, model, w):
    """The cross-entropy, and whether the likeliest answer is right."""
    logits = model(program, w)
    return -sr.log_softmax(logits)[program.answer], np.argmax(logits) == program.answer


@sr.jit
def loss_and_accuracy(parameters, model, programs):
    losses, is_right = judge(programs, model=model, w=weights(parameters))
    return np.mean(losses), np.mean(is_right)


gradient = sr.value_and_grad(loss_and_accuracy, has_aux=True)
