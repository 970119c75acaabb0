"""Ways to run source text: importing it, and interpreting its IR at each stage."""

import hashlib
import linecache
import math

import numpy as np

import serrate as sr
from serrate.ir.interpreter import interpret
from serrate.ir.nodes import element
from serrate.ir.types import Buffer
from serrate.runtime.results import Outcome


def define(source, name="main"):
    """The function that `source` defines, with its text where the frontend looks for it."""
    file = f"generated_{hashlib.sha256(source.encode()).hexdigest()[:12]}.py"
    linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    names = {"__name__": "generated", "math": math, "np": np, "sr": sr}
    exec(compile(source, file, "exec"), names)
    return names[name]


def staged(compiled, *args, **kwargs):
    """The executable for these arguments, and the values of its IR's parameters."""
    version, bound = compiled._version(args, kwargs)
    values = [
        np.reshape(value, -1).view(element(param).numpy)
        if isinstance(param.type, Buffer)
        else np.array(value).astype(param.type.numpy)[()]
        for param, value in zip(version.program.func.body.params, bound[2:], strict=True)
    ]
    return version, values


class _Outcome(Outcome):
    """The interpreter's results, laid out as machine code returns them."""

    def __init__(self, version, results):
        super().__init__({}, ())
        for atom, value in zip(version.program.func.body.results, results, strict=True):
            word = version.results.words[atom]
            if isinstance(value, np.ndarray):
                self.words |= {word: None, word + 1: value}
            else:
                self.words[word] = value.item()

    def array(self, word, dtype, count):
        assert len(self.words[word + 1]) >= count, "a result is shorter than its length"
        return super().array(word, dtype, count)


def interpreted(version, func, values):
    """What the call returns if `func`, some stage of the executable's IR, is interpreted."""
    return version.results.make(_Outcome(version, interpret(func, values)))
