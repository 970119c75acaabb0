"""Rewrites of the IR. A pass returns the very same function when it changes nothing."""

from collections.abc import Callable, Mapping
from functools import partial

from serrate.ir.nodes import Func, const
from serrate.passes.aliases import freeze_unwritten
from serrate.passes.calls import inline_calls, over_callees
from serrate.passes.coordinates import join_coordinates
from serrate.passes.dead_code import remove_dead_code
from serrate.passes.ends import split_off_ends
from serrate.passes.factoring import factor_sums, is_way_back
from serrate.passes.fusion import inline_cheap_maps, join_maps
from serrate.passes.gradients import expand_gradients
from serrate.passes.rechecks import drop_rechecked_maps
from serrate.passes.rewrite import substitute
from serrate.passes.simplify import anonymous_checks, rely_on_hopes, simplify
from serrate.passes.sizes import checked_sizes, resolve_sizes
from serrate.passes.survey import accumulates
from serrate.passes.windows import unroll_windows

Pass = Callable[[Func], Func]

CLEANING: list[Pass] = [simplify, remove_dead_code]
# In order of preference: joining repeats no work, so it gets the first chance each time.
FUSION: list[Pass] = [join_maps, inline_cheap_maps]


def optimise(func: Func, *, exact: bool = False, hopeful: bool = False) -> Func:
    """The whole pipeline.

    Fusion keeps whether a program fails, but not which failure comes first. So the fast code
    reports only that one happened, and the `exact` code, which is not fused, then finds it.
    `hopeful` code also fails where something that `usually` holds does not.
    """
    func = over_callees(func, rely_on_hopes) if hopeful else func

    expanded = expand_gradients(func, partial(_fused, exact=exact), exact)
    if expanded is not func:
        expanded = over_callees(expanded, partial(_factored, exact=exact))
    fused = _fused(expanded, exact=exact)
    return checked_sizes(fused if exact else over_callees(fused, _with_flat_windows))


def _with_flat_windows(func: Func, fusion: list[Pass] = FUSION, *, ends: bool = True) -> Func:
    for flatten in [split_off_ends] * ends + [unroll_windows, join_coordinates]:
        if (flat := flatten(func)) is not func:
            func = _settle(flat, fusion)
    return func


def with_constants(func: Func, values: Mapping[int, int]) -> Func:
    """An optimised function, for calls in which the parameters at these positions are as given."""
    params = func.body.params
    body = substitute(func.body, {params[k]: const(value) for k, value in values.items()})
    func = _settle(Func(func.name, body), [drop_rechecked_maps])
    # More loops would change the work by which a kernel is cut into blocks, and so its sums' bits.
    return _with_flat_windows(func, [], ends=not accumulates(func.body))


def _factored(func: Func, exact: bool) -> Func:
    """It comes after all derivatives are taken, and before the user's code is inlined beside it."""
    return factor_sums(_fused(func, exact=False)) if is_way_back(func) and not exact else func


def _fused(func: Func, budget: int = 0, *, exact: bool) -> Func:
    def settle(each: Func) -> Func:
        each = resolve_sizes(each if exact else anonymous_checks(each))
        return _settle(remove_dead_code(each), [] if exact else FUSION)

    return over_callees(inline_calls(func, budget), settle)


def _settle(func: Func, fusion: list[Pass]) -> Func:
    while True:
        before = func
        for clean in CLEANING:
            func = clean(func)
        for fuse in fusion:
            if (fused := fuse(func)) is not func:
                func = fused
                break
        if func is before and (func := freeze_unwritten(func)) is before:
            return func
