"""Makes a loop that keeps a place in its row keep the elements at that place too.

After `best = i` or `previous = point`, each lane has a place of its own, so a read there is a
gather. But the trip that moved the place had just read the element, as a plain vector.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from serrate.ir.builder import Builder
from serrate.ir.nodes import (
    FALSE,
    TRUE,
    ZERO,
    Atom,
    Load,
    Loop,
    Slice,
    Stmt,
    const,
    element,
    walk,
)
from serrate.passes.rewrite import Env, Rewriter
from serrate.passes.steps import alternatives

_MOST_TERMS = 16


class _Bookmark(NamedTuple):
    load: Stmt
    state: int  # which of the loop's states is the place
    elements: Env  # for each place to which a trip may move it, what the trip read there


def with_bookmarked_elements(kernel: Stmt) -> Stmt:
    body = Rewriter({Loop: [_carry_elements]}).rewritten(kernel.blocks[0], {})
    return replace(kernel, blocks=(body,))


def _carry_elements(loop: Stmt, r: Rewriter) -> Sequence[Atom] | None:
    """Each bookmark adds two states: whether its element is kept yet, and the element."""
    if not (marks := list(_bookmarks(loop, r))):
        return None
    trip, count = loop.blocks[0], len(loop.results)
    starts = [_first_element(mark.load, loop.args[mark.state], r) for mark in marks]

    def body(i: Atom, *state: Atom) -> list[Atom]:
        env: Env = dict(zip(trip.params, (i, *state)))
        pairs = zip(state[count::2], state[count + 1 :: 2], starts)
        held = [(TRUE if start[0] is TRUE else flag, kept) for flag, kept, start in pairs]
        reads = {mark.load.results[0]: pair for mark, pair in zip(marks, held)}

        def read(load: Stmt, r: Rewriter) -> Sequence[Atom] | None:
            if load.results[0] not in reads:
                return None
            is_kept, kept = reads[load.results[0]]
            return r.branch(is_kept, lambda: [kept], lambda: r.append(load))

        with r.using({Load: [read]}):
            results = r.replay(trip, env, fresh=False)
        for (_, k, elements), (is_kept, kept) in zip(marks, held):
            moved = {env.get(place, place): env[value] for place, value in elements.items()}
            results.append(_chosen(results[k], dict.fromkeys(moved, TRUE), is_kept, r))
            results.append(_chosen(results[k], moved, kept, r))
        return results

    firsts = [*loop.args[1:], *(atom for start in starts for atom in start)]
    return r.loop(loop.args[0], firsts, body, loop.op)[:count]


def _bookmarks(loop: Stmt, b: Builder) -> Iterator[_Bookmark]:
    """The reads at a state of the loop that moves only to places which every trip reads."""
    trip = loop.blocks[0]
    at_hand = {_address(s.args[0], s.args[1], b): s for s in trip.stmts if s.op == Load()}
    visible = {*trip.params, *(var for stmt in trip.stmts for var in stmt.results)}
    for load in (stmt for stmt in walk(trip) if isinstance(stmt.op, Load)):
        view, place = load.args[0], _before_wrapping(load, b)
        root, start = _address(view, ZERO, b)
        is_steady = root.frozen and all(_is_outside(a, b) for a in (root, *dict(start)))
        if not (is_steady and place in trip.params[1:]):
            continue
        k = trip.params.index(place)
        moves = _choices(trip.results[k], b).difference([place])
        reads = {to: read for to in moves if (read := at_hand.get(_address(view, to, b)))}
        if place is not load.args[1]:  # only a read of this very view shows that `to` is not < 0
            reads = {to: read for to, read in reads.items() if read.args == (view, to)}
        if moves and moves == reads.keys() and moves <= visible:
            yield _Bookmark(load, k, {to: read.results[0] for to, read in reads.items()})


def _is_outside(atom: Atom, b: Builder) -> bool:
    return b.depth(atom) < len(b.scopes)


def _address(view: Atom, index: Atom, b: Builder) -> tuple[Atom, frozenset[tuple[Atom, int]]]:
    """The buffer under a view, and the terms that add up to the index there, with their counts."""
    root, starts = b.under_views(view)
    pending, terms = [index, *starts], Counter[Atom]()
    for term in pending:
        name, args = b.prim_of(term)
        if name == "add" and len(pending) < _MOST_TERMS:
            pending += args
        elif term is not ZERO:
            terms[term] += 1
    return root, frozenset(terms.items())


def _before_wrapping(load: Stmt, b: Builder) -> Atom:
    """The index as it was written, if a negative one counts from the end of the view."""
    (view, index), (name, args) = load.args, b.prim_of(load.args[1])
    if name == "select" and (length := _length(view, b)):
        tests = b.prim_of(args[0]) == ("lt", (args[2], ZERO))
        return args[2] if tests and b.prim_of(args[1]) == ("add", (args[2], length)) else index
    return index


def _length(view: Atom, b: Builder) -> Atom | None:
    source = b.defs.get(view)
    return source.args[2] if source and isinstance(source.op, Slice) else None


def _choices(atom: Atom, b: Builder) -> set[Atom]:
    """The atoms from which the present trip picks this one."""
    found, seen, pending = set[Atom](), {atom}, [atom]
    for each in pending:
        is_inside = each in b.defs and not _is_outside(each, b)
        arms = alternatives(each, b.defs[each]) if is_inside else ()
        found.update(() if arms else [each])
        pending += [arm for arm in arms if arm not in seen]
        seen.update(arms)
    return found


def _first_element(load: Stmt, place: Atom, b: Builder) -> Sequence[Atom]:
    """Whether the element is known before the first trip, and what it is.

    One that is out of range is never used, since the check before its read stays in the loop.
    """
    view = load.args[0]
    if not (length := _length(view, b)) or not _is_outside(view, b):
        return FALSE, const(0, element(view))
    index = b.select(b.prim("lt", place, 0), b.add(place, length), place)
    return TRUE, b.load_or_zero(view, index, length)


def _chosen(place: Atom, values: Env, otherwise: Atom, b: Builder) -> Atom:
    """The value for `place`, if it is one of those listed."""
    for to, value in values.items():
        otherwise = b.select(b.prim("eq", place, to), value, otherwise)
    return otherwise
