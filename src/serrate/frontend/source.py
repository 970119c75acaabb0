"""Finds the syntax tree of a function, and makes sure that it is the code that would run."""

from __future__ import annotations

import ast
import copy
import dis
import itertools
import linecache
import warnings
from collections.abc import Iterator
from functools import cached_property, lru_cache
from types import CodeType
from typing import Any
from weakref import WeakKeyDictionary

from serrate.cfg import Liveness
from serrate.cfg.source import candidates_for, first_line
from serrate.errors import Refusal

Definition = ast.FunctionDef | ast.Lambda
KEPT_SOURCE = (
    "__serrate_source__"  # a global with its module's entry for `linecache`, which forgets
)
_OF_TYPES = ("annotation", "returns", "bound", "default_value")  # fields of `ast` nodes


class NoSource(Refusal):
    pass


class Syntax:
    """A function definition, with what staging asks about it again and again."""

    def __init__(self, node: Definition, file: str) -> None:
        self.node, self.file = node, file
        self.name = getattr(node, "name", "<lambda>")
        self._inner: dict[ast.AST, Syntax] = {}

    @cached_property
    def liveness(self) -> Liveness:
        return Liveness(self.node)

    @cached_property
    def own_nodes(self) -> list[ast.AST]:
        """All that is in the body, except within nested functions."""
        body = self.node.body
        found: list[ast.AST] = list(body) if isinstance(body, list) else [body]
        for node in found:
            if not isinstance(node, Definition):
                found += ast.iter_child_nodes(node)
        return found

    @cached_property
    def is_generator(self) -> bool:
        return any(isinstance(node, ast.Yield | ast.YieldFrom) for node in self.own_nodes)

    @cached_property
    def global_names(self) -> set[str]:
        return {
            name for node in self.own_nodes if isinstance(node, ast.Global) for name in node.names
        }

    def only_annotates(self, names: set[str]) -> bool:
        """Whether the body reads these names nowhere but in annotations and other types."""
        types = [
            part
            for node in ast.walk(self.node)
            for field, part in ast.iter_fields(node)
            if isinstance(part, ast.AST)
            and (field in _OF_TYPES or type(node).__name__ == "TypeAlias")
        ]
        unread = {node for part in types for node in ast.walk(part)}
        used = (node for node in ast.walk(self.node) if node not in unread)
        return not any(isinstance(node, ast.Name) and node.id in names for node in used)

    def inner(self, node: Definition) -> Syntax:
        if node not in self._inner:
            self._inner[node] = Syntax(node, self.file)
        return self._inner[node]


_known: WeakKeyDictionary[CodeType, dict[str, Syntax]] = WeakKeyDictionary()


def syntax_of(code: CodeType, module_globals: dict[str, Any], trusted: bool = False) -> Syntax:
    # Code objects compare by value, and equal ones may come from different files.
    by_file, file = _known.setdefault(code, {}), code.co_filename
    if file not in by_file:
        node = _find(code, module_globals, trusted)
        if node is None and linecache.getlines(file):
            linecache.checkcache(file)
            node = _find(code, module_globals, trusted)
        # `exec` and `python -c` both call their text "<string>".
        if node is None and (file == "<string>" or not linecache.getlines(file)):
            raise NoSource(
                f"Python has not kept the source of `{code.co_name}`.\n"
                "Define it in a file or a notebook, or with `sr.function_from_source`."
            )
        if node is None:
            raise Refusal(
                f"The source of `{code.co_name}` in {file} is no longer the code that is running.\n"
                "Reload the module, or restart Python."
            )
        if isinstance(node, ast.AsyncFunctionDef):
            raise Refusal(
                f"`{code.co_name}` is `async`, which cannot be compiled.\nMake it a plain function."
            )
        by_file[file] = Syntax(node, file)
    return by_file[file]


# Since the later releases of 3.13, text from a prompt or `python -c` is kept by code object.
_typed_lines: Any = getattr(linecache, "_getlines_from_code", lambda code: [])


def lines_around(code: CodeType, module_globals: dict[str, Any]) -> list[str]:
    """The file, cell or entry at a prompt that holds `code`. Messages can quote it afterwards."""
    if kept := module_globals.get(KEPT_SOURCE):
        linecache.cache[kept[-1]] = kept
    if typed := _typed_lines(code):
        remember(code.co_filename, typed)
    return linecache.getlines(code.co_filename, module_globals)


def remember(file: str, lines: list[str]) -> None:
    """An entry with no time is never checked against the disk."""
    linecache.cache[file] = (sum(map(len, lines)), None, lines, file)


@lru_cache(maxsize=32)
def _parse(text: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except SyntaxError:
        return None


def _find(code: CodeType, module_globals: dict[str, Any], trusted: bool) -> Any:
    module = _parse("".join(lines_around(code, module_globals)))
    line = code.co_firstlineno
    for top in module.body if module else ():
        if not first_line(top) <= line <= (top.end_lineno or 0):
            continue
        candidates = candidates_for(code, top)
        if len(candidates) > 1:
            candidates = [node for node in candidates if _surrounds(node, code)][:1]
        assert module is not None
        if candidates and (trusted or _compiles_to(module, top, candidates[0], code)):
            return _mangled(candidates[0], top)
    return None


def _mangled(function: Any, top: ast.stmt) -> Any:
    """The function with its `__private` names as Python spells them inside a class."""
    classes = [node for node in ast.walk(top) if isinstance(node, ast.ClassDef)]
    owners = [node for node in classes if any(inner is function for inner in ast.walk(node))]
    if not owners or not (prefix := owners[-1].name.lstrip("_")):
        return function
    function = copy.deepcopy(function)
    for node in ast.walk(function):
        field = {ast.Attribute: "attr", ast.Name: "id", ast.arg: "arg"}.get(type(node), "")
        name = getattr(node, field, "")
        if name.startswith("__") and not name.endswith("__"):
            setattr(node, field, f"_{prefix}{name}")
    return function


def _surrounds(node: Any, code: CodeType) -> bool:
    """Whether `code` is this lambda, among several on a line: its widest span is the body's."""
    spans = [((a, c), (b, d)) for a, b, c, d in code.co_positions() if d and None not in (a, b, c)]
    if not spans:  # Python 3.12 gives no place to a constant that is returned at once
        constants = compile(ast.Expression(node), code.co_filename, "eval").co_consts
        made = [each for each in constants if isinstance(each, CodeType)]
        return _gist(made[-1], set()) == _gist(code, set())
    start, stop = (
        (node.body.lineno, node.body.col_offset),
        (node.body.end_lineno, node.body.end_col_offset),
    )
    inner = [
        each
        for each in ast.walk(node.body)
        if isinstance(each, ast.Lambda) and _surrounds(each, code)
    ]
    returns = [span for span in spans if span[0] >= start]
    return bool(returns) and not inner and all(span[1] <= stop for span in returns)


def _compiles_to(module: ast.Module, top: ast.stmt, node: ast.AST, code: CodeType) -> bool:
    imports = [each for each in module.body if isinstance(each, ast.Import | ast.ImportFrom)]
    with warnings.catch_warnings(action="ignore"):
        flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
        unit = compile(
            ast.Module([*imports, top], []), code.co_filename, "exec", flags, dont_inherit=True
        )
    rivals = [each for each in nested_code(unit) if each.co_name == code.co_name]
    if code in rivals:
        return True
    # Notebooks compile statement by statement, and pytest rewrites each `assert`.
    asserts = [each for each in ast.walk(node) if isinstance(each, ast.Assert)]
    skipped = {line for each in asserts for line in range(each.lineno, (each.end_lineno or 0) + 1)}
    return any(_gist(each, skipped) == _gist(code, skipped) for each in rivals)


def nested_code(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from nested_code(constant)


def folded_set(code: CodeType, display: ast.Set) -> tuple[frozenset[Any], bool] | None:
    """The constant that Python made of a display in this code, and whether it copies it to a set.

    Both depend on the version of Python, and the order also on whether a `.pyc` file was read.
    """
    place = (display.lineno, display.end_lineno, display.col_offset, display.end_col_offset)
    for each in (code, *nested_code(code)):
        if any(isinstance(constant, frozenset) for constant in each.co_consts):
            for step, following in itertools.pairwise(dis.get_instructions(each)):
                if isinstance(step.argval, frozenset) and step.positions == place:
                    return step.argval, following.opname == "SET_UPDATE"
    return None


_INCIDENTAL = {"PUSH_NULL", "NOP", "EXTENDED_ARG", "JUMP_FORWARD", "JUMP_BACKWARD"}


def _gist(code: CodeType, skipped_lines: set[int]) -> list[object]:
    """A function's instructions, without what depends on how its file was compiled."""
    gist: list[object] = [code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]]
    for each in dis.get_instructions(code):
        line = each.positions.lineno if each.positions else None
        if each.opname not in _INCIDENTAL and line not in skipped_lines and line is not None:
            value = "" if each.opcode in dis.hasjrel else each.argval
            value = _gist(value, skipped_lines) if isinstance(value, CodeType) else repr(value)
            gist.append((line, each.opname.replace("METHOD", "ATTR").replace("_CHECK", ""), value))
    return gist
