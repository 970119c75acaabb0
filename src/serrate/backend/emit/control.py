"""Emits checks, branches and loops. Where lanes disagree, masks stand in for jumps."""

from __future__ import annotations

from serrate.backend.emit import prefetch
from serrate.backend.emit.emitter import Emitter, Handlers, masked
from serrate.backend.llvm import Cell, Value, greatest, select
from serrate.ir.nodes import (
    FOREVER,
    TRUE,
    Atom,
    Block,
    Call,
    Check,
    Const,
    Fence,
    Host,
    If,
    Loop,
    Map,
    Prim,
    Span,
    Stmt,
    walk,
)
from serrate.ir.types import I64, Buffer
from serrate.passes.survey import walks_memory


def _check(e: Emitter, stmt: Stmt) -> None:
    assert isinstance(stmt.op, Check)
    failed = ~e.value(stmt.args[0])
    failed = failed if failed.width == 1 else masked(e.mask, failed).any()
    e.frame.fail_if(failed, stmt.op.failure, list(map(e.value, stmt.args[1:])))


def _branch(e: Emitter, stmt: Stmt) -> None:
    condition, cells = e.value(stmt.args[0]), list(map(e.cell, stmt.results))
    if condition.width == 1:
        _one_arm(e, stmt, condition, cells)
    else:
        _both_arms(e, stmt, condition, cells)
    e.values.update(zip(stmt.results, (cell.get() for cell in cells)))


def _one_arm(e: Emitter, stmt: Stmt, condition: Value, cells: list[Cell]) -> None:
    """All lanes agree, so this is a plain branch."""
    fn = e.fn
    otherwise, end = fn.label(), fn.label()

    def run(arm: Block) -> None:
        e.block(arm)
        for cell, atom in zip(cells, arm.results):
            cell.set(e.value(atom))

    fn.jump_if(~condition, otherwise)
    run(stmt.blocks[0])
    fn.jump(end)
    fn.place(otherwise)
    run(stmt.blocks[1])
    fn.place(end)


def _both_arms(e: Emitter, stmt: Stmt, condition: Value, cells: list[Cell]) -> None:
    """Each arm runs for the lanes that take it, if there are any."""
    for cell in cells:
        cell.set(0)
    for is_second, taken in enumerate((condition, ~condition)):
        arm = stmt.blocks[is_second]
        if not arm.stmts and not cells:
            continue
        mask, skip = masked(e.mask, taken), e.fn.label()
        if arm.stmts:
            e.fn.jump_if(~mask.any(), skip)
        with e.lanes(e.width, mask):
            e.block(arm)
        for cell, value in zip(cells, map(e.value, arm.results)):
            cell.set(select(taken, value, cell.get()) if is_second else value)
        e.fn.place(skip)


def _loop(e: Emitter, stmt: Stmt) -> None:
    assert isinstance(stmt.op, Loop)
    fn, body, count = e.fn, stmt.blocks[0], e.value(stmt.args[0])
    cells = list(map(e.cell, stmt.results))
    # A result's cell keeps what each lane left with. State that is the same in the lanes that
    # are still on has a scalar cell too, which is the one that the trips read.
    states = [
        cell if cell.width == 1 or param in e.across.varying else e.cell(param)
        for cell, param in zip(cells, body.params[1:])
    ]
    for cell, state, first in zip(cells, states, stmt.args[1:]):
        for each in dict.fromkeys((cell, state)):
            each.set(e.value(first))
    # Lanes leave at different times unless the count is uniform and nothing ends it early.
    is_varying = e.width > 1 and (count.width > 1 or body.results[0] is not TRUE)
    going = e.value(TRUE) if stmt.args[0] is FOREVER else count > 0
    going = masked(e.mask, going).spread(e.width) if is_varying else going
    start, backward = fn.const(0, I64), stmt.op.backward
    if backward:  # a lane joins in when the counter comes down to its own last trip
        start = (select(going, count, 0).fold(greatest) if is_varying else count) - 1
    active, counter = fn.cell(going), fn.cell(start)
    polls = plan_polling(e, stmt, count)
    if e.width > 1 and not (is_varying or backward):
        for load, lookup in prefetch.lookups(stmt, e.defs).items():
            if e.is_uniform(lookup.ids):
                e.lookups[load] = lookup, lookup.later_ids(e.value(lookup.ids), count)
    turning = list(e.windows.values()) if backward else []
    for window in turning:
        window.head(backward=True)
    outer = len(e.carried)
    e.carried += [param for param in body.params if isinstance(param.type, Buffer)]
    with fn.when(going.any()), fn.loop() as end:
        mask = active.get() if is_varying else e.mask
        before = [counter.get(), *(state.get() for state in states)]
        if backward and is_varying:
            mask = masked(e.mask, before[0] < count)
        e.values.update(zip(body.params, before))
        with e.lanes(e.width, mask):
            e.block(body)
            go_on, *after = map(e.value, body.results)
        for cell, state, new in zip(cells, states, after):
            if state is not cell:
                state.set(new)
            cell.set(select(mask, new, cell.get()) if is_varying and mask is not None else new)
        counter.set(before[0] + (-1 if backward else 1))
        if polls:
            e.frame.poll()
        if backward:
            going = before[0] > 0
        else:
            go_on = go_on if stmt.args[0] is FOREVER else go_on & (before[0] + 1 < count)
            going = masked(mask if is_varying else None, go_on)
            active.set(going)
        fn.jump_if(~going.any(), end)
        if not is_varying:  # so the next trip need not wait for this one's test
            for cell, atom in zip(cells, body.results[1:]):
                cell.set(e.value(_going_on(e, atom, body.results[0])))
    del e.carried[outer:]
    for window in turning:
        window.head(backward=False)
    for load in body.stmts:
        e.lookups.pop(load, None)
    e.values.update(zip(stmt.results, (cell.get() for cell in cells)))


def _going_on(e: Emitter, atom: Atom, condition: Atom) -> Atom:
    """What `atom` is, given that the loop's `condition` holds."""
    choice, test = e.defs.get(atom), e.defs.get(condition)
    if choice and choice.op == Prim("select"):
        if choice.args[0] is condition:
            return choice.args[1]
        if test and test.op == Prim("not") and test.args[0] is choice.args[0]:
            return choice.args[2]
    return atom


def plan_polling(e: Emitter, stmt: Stmt, count: Value) -> bool:
    """Whether each trip must poll. An innermost loop over data is paid for here instead."""
    if any(isinstance(inner.op, Loop | Map | Call | Host) for inner in walk(stmt.blocks[0])):
        return True
    if isinstance(stmt.op, Loop) and not _is_bounded(e, stmt.args[0], stmt.blocks[0]):
        return True
    e.frame.spend(count & I64.high if count.width == 1 and isinstance(stmt.op, Map) else 64)
    return False


def _is_bounded(e: Emitter, atom: Atom, body: Block, depth: int = 4) -> bool:
    """Whether this count of a loop is small, or about the length of something in memory."""
    if isinstance(atom, Const):
        return bool(atom.value < 1 << 20)
    stmt = e.defs.get(atom)
    if stmt and isinstance(stmt.op, Prim) and stmt.op.name in ("add", "min", "max") and depth:
        return all(_is_bounded(e, arg, body, depth - 1) for arg in stmt.args)
    if stmt and stmt.op == Prim("length"):
        return walks_memory(body)
    return bool(stmt and isinstance(stmt.op, Span))


HANDLERS: Handlers = {Check: _check, Fence: lambda e, stmt: None, If: _branch, Loop: _loop}
