"""`featurize` and `generate`: the same row functions, on one program or compiled for many."""

from collections.abc import Callable
from functools import cache, cached_property
from typing import Any

import numpy as np

from serrate.array import Array, array
from serrate.programs import encoders, execution, language, rows
from serrate.programs.config import Config, whole_number
from serrate.programs.generator import Generator, hide
from serrate.programs.parsing import parse, parse_pair
from serrate.runtime.compiled import rowwise
from serrate.strings.buffers import from_byte_rows

_compiled = cache(rowwise)


def featurize(source: str | tuple[str, str], config: Config) -> dict[str, Any]:
    """The features of one program, or of a pair `(full, partial)`. Nothing is compiled.

    Source that is outside the language raises a `ValueError` that names the line.
    """
    _require_config(config)
    match source:
        case str():
            full = shown = Program(parse(source, config.encoder.objection), config)
        case (str(first), str(second)):
            pair = parse_pair(first, second, config.encoder.objection)
            full, shown = (Program(lines, config) for lines in pair)
        case _:
            raise TypeError(f"expected source text or a pair of them, not {source!r:.60}")
    return features(full, shown)


def generate(config: Config, count: int, seed: int = 0) -> dict[str, Array]:
    """The features of `count` random programs, as columns.

    Program `i` depends only on `config`, `seed` and `i`.
    """
    _require_config(config)
    return features(*draw(config, seed, np.arange(whole_number("`count`", count, 0))))


def _require_config(config: object) -> None:
    if not isinstance(config, Config):
        raise TypeError(f"expected a Config, not {type(config).__name__}")


class Program:
    """One program, and what Python has worked out about it so far."""

    def __init__(self, lines: Any, config: Config) -> None:
        self.lines, self.config = lines, config

    def apply(self, function: Callable[..., Any], *args: Any, **shared: Any) -> Any:
        return function(*args, **shared)

    def finished(self, value: Any) -> Any:
        """What a row function returned, as users get it."""
        is_text = isinstance(value, np.ndarray) and value.dtype == np.uint8
        return value.tobytes().decode() if is_text else value

    @cached_property
    def source(self) -> Any:
        return self.apply(rows.source, self.lines)

    @cached_property
    def tokens(self) -> Any:
        return self.apply(encoders.encode, self.lines, encoder=self.config.encoder)

    @cached_property
    def graph(self) -> Any:
        return self.apply(rows.link, self.lines)

    @cached_property
    def outcome(self) -> Any:
        """The run, without the memory that a trace takes."""
        return self.run(traced_steps=0)

    def run(self, traced_steps: int) -> Any:
        config, links = self.config, self.graph[0]
        limits = {"mod": config.mod, "reported_mod": config.reported_mod}
        limits |= {"max_steps": config.max_steps, "traced_steps": traced_steps}
        return self.apply(execution.run, self.lines, *links, **limits)


class Programs(Program):
    """A column of programs. Each value is a column too, made by compiled code."""

    def apply(self, function: Callable[..., Any], *args: Any, **shared: Any) -> Any:
        return _compiled(function)(*args, **shared)

    def finished(self, value: Any) -> Any:
        if value.dtype == np.uint8:
            return array(from_byte_rows(value, is_str=True))
        return array(np.asarray(value), np.int32) if value.ndim == 1 else value


def _drawn(index: int, *, generator: Generator) -> Any:
    return generator.program(index)


def draw(config: Config, seed: int, indices: Any) -> tuple[Programs, Programs]:
    """The programs with these indices: in full, and as they are shown."""
    generator = Generator(config, whole_number("`seed`", seed, 0))
    lines, hidden = _compiled(_drawn)(indices, generator=generator)
    full = Programs(lines, config)
    return full, Programs(_compiled(hide)(lines, hidden), config) if config.partial else full


def features(full: Program, shown: Program) -> dict[str, Any]:
    """The groups that the config asks for. Unless it is partial, `shown` is `full`."""
    config, apply = shown.config, shown.apply
    groups, slot_size = config.features, config.encoder.slot_size
    in_digits = {"base": config.base, "num_digits": config.num_digits}
    found: dict[str, Any] = {}

    def add(prefix: str, values: dict[str, Any]) -> None:
        found.update({prefix + name: shown.finished(value) for name, value in values.items()})

    def add_steps(prefix: str, tokens: Any, statements: Any, decisions: Any, states: Any) -> None:
        add(prefix, {"statements": tokens, **apply(rows.sizes, statements, slot_size=slot_size)})
        add(prefix, apply(rows.slots, decisions, states, slot_size=slot_size, **in_digits))

    if "code" in groups or "trace" in groups:
        run = shown.outcome = shown.run(traced_steps=config.max_steps)
        linenos = shown.graph[0].linenos
    if "human_readable" in groups:
        answer = apply(rows.decimal, full.outcome.target)
        add("human_readable_", {"code": shown.source, "target_output": answer})
        add("original_human_readable_", {"code": full.source})
    if "output" in groups:
        add("", apply(rows.target, full.outcome.target, full.outcome.error, **in_digits))
        answer = apply(rows.decimal, shown.outcome.target)
        add("", {"lm_text": apply(rows.with_answer, shown.source, answer)})
    if "code" in groups:
        last = apply(rows.last_steps, linenos, run.nodes, run.decisions, run.states)
        add_steps("code_", shown.tokens[0], shown.lines, *last)
    if "trace" in groups:
        traced = apply(language.as_traced, shown.lines)
        tokens = apply(encoders.encode, traced, encoder=config.encoder)
        statements = apply(rows.step_tokens, *tokens, linenos, run.nodes)
        add_steps("trace_", statements, run.nodes, run.decisions, run.states)
    if "cfg" in groups:
        links, steps, max_indent = shown.graph
        add("cfg/", {**apply(rows.graph, *links), "steps": steps, "max_indent": max_indent})
        add("cfg/", apply(rows.node_tokens, *shown.tokens, links.linenos))
        add("cfg/", apply(rows.edges, links.true, links.false, back_edges=True))
        add("cfg_forward/", apply(rows.edges, links.true, links.false, back_edges=False))
    return found
