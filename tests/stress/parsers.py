"""Fuzzes our own parsers with mutations of good text. Bad text must get its own kind of error."""

import json
import random
import re
import resource
from dataclasses import replace

import numpy as np

import serrate as sr
from serrate.programs import Config, featurize, generate

_ODD = [*"(){}[],:*=<>-+.%#'\"\\ \t\n\r\0é\u0663\u2028\ud800", "\\x", "\\u", "\\777", "1e999", "  "]
_ODD += ["0", "-1", "007", str(2**31 - 1), str(2**31), str(2**63 - 1), str(2**63), "9" * 5000]

ATTRS = [
    "T: {float, int32, numbertype} = DT_FLOAT",
    "N: int >= 1 = 2",
    "L: list(type) >= 1",
    "k: list({'a', \"b\\n\"}) >= 1 = ['a']",
    "rate: float = -1.5e3",
    "flags: list(bool) = [true, false]",
    "size: shape = { dim { size: 2 } dim: { size: -1 } }",
    "start: tensor = { dtype: DT_INT32 tensor_shape { dim { size: 3 } } int_val: [1, 2] }",
    "names: list(tensor) = [{ dtype: DT_STRING string_val: '\\303\\251' }]",
    "f: func = { name: 'g' }",
]
ARGS = ["x: T", "xs: N * T", "any: L", "r: Ref(N * float)", "y: int64"]
DOC = "Summary.\n\nMore text.\n\nx: the input,\n  on two lines\nrate: a number\n"


def _tokens(text):
    return re.findall(r"\w+|.", text, re.DOTALL)


def mutated(text, rng, words):
    tokens = _tokens(text)
    for _ in range(rng.choice([1, 1, 1, 2, 4])):
        start = rng.randrange(len(tokens) + 1)
        numbers = [k for k, token in enumerate(tokens) if token.isdigit()]
        if numbers and rng.random() < 0.3:
            tokens[rng.choice(numbers)] = rng.choice(_ODD[-8:])
        else:
            part = tokens[start : start + rng.randrange(12)]
            new = rng.choice(
                [[], [rng.choice(words)], [rng.choice(_ODD)], part * rng.choice([2, 50])]
            )
            tokens[start : start + rng.choice([0, 1, 1, 3])] = new
    return "".join(tokens)


def op_definitions(count):
    resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))  # a few digits can ask for more
    rng, words, accepted = random.Random(0), _tokens(" ".join([*ATTRS, *ARGS])), 0
    for _ in range(count):
        texts = [["Name"], ARGS[:4], ARGS[4:], ATTRS[:], [DOC]]
        group = rng.choices(texts, [1, 4, 1, 12, 2])[0]
        k = rng.randrange(len(group))
        group[k] = mutated(group[k], rng, words)
        try:
            definition = sr.OpDef.parse(*texts[0], *texts[1:4], *texts[4])
            json.dumps(definition.to_dict(), allow_nan=False)
            accepted += 1
        except sr.OpDefError as error:
            assert error.errors and all(map(str.strip, error.errors))
        except Exception as error:
            raise AssertionError(repr(group[k])) from error
    return f"{count:,} definitions, {accepted:,} accepted"


def programs(count):
    """Text that is accepted is Python, is spelled as we would, and has tokens in the vocabulary."""
    paper = Config(base=1000, max_value=9, mod=1000, length=8, max_steps=50)
    configs = [
        paper,
        replace(paper, encoder_name="text"),
        replace(paper, base=2, num_digits=64, mod=2**31, ops=("//=", "*=", "-=", "+=")),
        replace(paper, base=2**31 - 64, num_digits=2, mod=2**31),
    ]
    sources = generate(replace(paper, features=("human_readable",)), 200)["human_readable_code"]
    sources = [*sources.tolist(), *["v0 = 4\nassert v0 % 3 < 2\nv0 //= v1\n_ = 0\npass"] * 20]
    rng, words, accepted = random.Random(0), _tokens(" ".join(sources[-30:])), 0
    for _ in range(count):
        config, good = rng.choice(configs), rng.choice(sources)
        source = mutated(good, rng, words)
        try:
            features = featurize(source if rng.random() < 0.9 else (good, source), config)
        except ValueError as error:
            assert re.match(r"line \d+: ", str(error)), (source, error)
            continue
        accepted += 1
        compile(source, "program", "exec")
        assert features["human_readable_code"] == source.rstrip("\n"), source
        for key in ("code_statements", "trace_statements", "cfg/data"):
            tokens = np.asarray(features[key])
            assert ((tokens >= 0) & (tokens < config.vocab_size)).all(), (source, key)
    return f"{count:,} programs, {accepted:,} accepted"
