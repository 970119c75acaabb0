"""Which names a piece of syntax reads and writes, in order, and whose they are."""

import ast
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
Kind = Literal["parameter", "load", "store", "delete"]
_KINDS: dict[type, Kind] = {ast.Load: "load", ast.Store: "store", ast.Del: "delete"}


class Access(NamedTuple):
    """One use of a name. It is `certain` if whatever holds it cannot finish without it."""

    name: str
    kind: Kind
    syntax: ast.AST
    certain: bool


class _Mode(NamedTuple):
    """How the surroundings of an expression evaluate it."""

    certain: bool = True
    deferred: bool = False  # at some later time, through a closure
    hidden: frozenset[str] = frozenset()  # comprehension variables and type parameters

    def maybe(self) -> "_Mode":
        return _Mode(False, self.deferred, self.hidden)

    def inside(self, names: Iterable[str], *, deferred: bool) -> "_Mode":
        return _Mode(False, self.deferred or deferred, self.hidden.union(names))


_Parts = list[tuple[ast.AST | Access, _Mode]]


class Scope:
    """The names of a module, function or class, gathered as its parts are scanned."""

    def __init__(self, owner: Function | ast.ClassDef | ast.Module) -> None:
        self.owner = owner
        self.parameters = parameters(owner.args) if isinstance(owner, Function) else []
        self._bound = {parameter.arg for parameter in self.parameters}
        self._mentioned: set[str] = set()
        self._globals: set[str] = set()
        self._nonlocals: set[str] = set()
        self._inner_free: set[str] = set()
        self._inner_globals: set[str] = set()

    def locals(self) -> frozenset[str]:
        if isinstance(self.owner, ast.Module):
            return frozenset(self._bound)
        return frozenset(self._bound - self._globals - self._nonlocals)

    def captured(self) -> frozenset[str]:
        """The locals that nested scopes can reach."""
        if isinstance(self.owner, ast.Module):
            return self.locals() & (self._inner_free | self._inner_globals)
        return self.locals() & self._inner_free

    def scan(self, *roots: ast.AST | None) -> list[Access]:
        """Return what `roots` access as they run, in evaluation order."""
        accesses: list[Access] = []
        # An explicit stack, because a long sum or `elif` chain is as deep as it is long.
        stack = _each(roots, _Mode())[::-1]
        while stack:
            item, mode = stack.pop()
            if isinstance(item, ast.Name):
                access = Access(item.id, _KINDS[type(item.ctx)], item, mode.certain)
            elif isinstance(item, Access):
                access = item
            else:
                stack += reversed(self._parts(item, mode))
                continue
            if access.name in mode.hidden:
                continue
            if access.kind != "load":
                self._bound.add(access.name)
            if mode.deferred:
                self._inner_free.add(access.name)
            else:
                self._mentioned.add(access.name)
                accesses.append(access)
        return accesses

    def _parts(self, node: ast.AST, mode: _Mode) -> _Parts:
        """The children of `node` that run, in the order in which they do."""
        match node:
            case ast.Constant():
                return []
            case ast.BinOp():
                return [(node.left, mode), (node.right, mode)]
            case ast.Assign():
                return _each([node.value, *node.targets], mode)
            case ast.AugAssign(target=ast.Name(id=name) as target):
                load = Access(name, "load", target, mode.certain)
                return [(load, mode), (node.value, mode), (target, mode)]
            case ast.Compare(comparators=[second, *rest]):
                return _each([node.left, second], mode) + _each(rest, mode.maybe())
            case ast.BoolOp(values=[first, *rest]):
                return [(first, mode), *_each(rest, mode.maybe())]
            case ast.IfExp():
                return [(node.test, mode), *_each([node.body, node.orelse], mode.maybe())]
            case ast.NamedExpr():
                return [(node.value, mode), (node.target, mode)]
            case ast.Dict():
                return _each((part for pair in zip(node.keys, node.values) for part in pair), mode)
            case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
                return _comprehension(node, mode)
            case ast.Assert():  # `python -O` skips all of it
                return _each([node.test, node.msg], mode.maybe())
            case ast.AnnAssign():
                return self._annotated(node, mode)
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.Lambda() | ast.ClassDef():
                return self._definition(node, mode)
            case ast.alias() if node.name != "*":
                return _store(node.asname or node.name.partition(".")[0], node, mode)
            case ast.ExceptHandler():
                header = _each([node.type], mode) + _store(node.name, node, mode)
                return header + _each(node.body, mode)
            case ast.MatchAs(name=name) | ast.MatchStar(name=name) | ast.MatchMapping(rest=name):
                return _each(ast.iter_child_nodes(node), mode) + _store(name, node, mode)
            case ast.Global():
                self._globals.update(node.names)
            case ast.Nonlocal():
                self._nonlocals.update(node.names)
            case ast.stmt() if type(node).__name__ == "TypeAlias":  # the class is new in 3.12
                alias, *lazy = ast.iter_child_nodes(node)
                return [*_each(lazy, _generic(node, mode)), (alias, mode)]
        return _each(ast.iter_child_nodes(node), mode)

    def _annotated(self, node: ast.AnnAssign, mode: _Mode) -> _Parts:
        parts: _Parts = []
        if node.value or not isinstance(node.target, ast.Name):
            parts = _each([node.value, node.target], mode)
        elif node.simple:
            self._bound.add(node.target.id)
        if not isinstance(self.owner, Function):  # functions never evaluate these annotations
            parts.append((node.annotation, mode.maybe()))
        return parts

    def _definition(self, node: Function | ast.ClassDef, mode: _Mode) -> _Parts:
        """Note what a nested scope captures, and return the parts that run in this one."""
        inner = Scope(node)
        inner.scan(*([node.body] if isinstance(node, ast.Lambda) else node.body))
        own = inner._bound - inner._nonlocals | inner._globals
        if isinstance(node, ast.ClassDef):
            # Methods do not see the class's names, and it reads its unset ones from the module.
            free = inner._mentioned - own | inner._inner_free
            self._inner_globals |= inner._mentioned
        else:
            free = (inner._mentioned | inner._inner_free) - own
        type_params = getattr(node, "type_params", [])
        header = _generic(node, mode) if type_params else mode
        self._inner_free |= (free | inner._nonlocals) - header.hidden
        self._inner_globals |= inner._globals | inner._inner_globals

        if isinstance(node, ast.ClassDef):
            parts = _each([*type_params, *node.bases, *node.keywords], header)
        else:
            parts = _each([*node.args.defaults, *node.args.kw_defaults], mode)
            if isinstance(node, ast.Lambda):
                return parts
            annotations = [parameter.annotation for parameter in inner.parameters]
            parts += _each([*type_params, *annotations, node.returns], header.maybe())
        return _each(node.decorator_list, mode) + parts + _store(node.name, node, mode)


def parameters(args: ast.arguments) -> list[ast.arg]:
    every = [*args.posonlyargs, *args.args, args.vararg, *args.kwonlyargs, args.kwarg]
    return [parameter for parameter in every if parameter]


def _each(nodes: Iterable[ast.AST | None], mode: _Mode) -> _Parts:
    return [(node, mode) for node in nodes if node and node._fields]


def _store(name: str | None, syntax: ast.AST, mode: _Mode) -> _Parts:
    return [(Access(name, "store", syntax, mode.certain), mode)] if name else []


def _generic(node: ast.AST, mode: _Mode) -> _Mode:
    """Type parameters open a scope of their own, which reaches this one through a closure."""
    return mode.inside((p.name for p in getattr(node, "type_params", [])), deferred=True)


def _comprehension(
    node: ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp, mode: _Mode
) -> _Parts:
    """The first iterable is evaluated at once and outside; the rest may never run."""
    parts: list[ast.AST] = []
    for clause in node.generators:
        parts += [clause.iter, clause.target, *clause.ifs]
    parts += [node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt]
    variables = _unpacked([clause.target for clause in node.generators])
    inside = mode.inside(variables, deferred=isinstance(node, ast.GeneratorExp))
    return [(parts[0], mode), *_each(parts[1:], inside)]


def _unpacked(targets: Sequence[ast.expr]) -> Iterator[str]:
    for target in targets:
        match target:
            case ast.Name():
                yield target.id
            case ast.Starred():
                yield from _unpacked([target.value])
            case ast.Tuple() | ast.List():
                yield from _unpacked(target.elts)
