"""Loops of each shape that a schedule treats specially get that schedule, and Python's answer."""

import math

import numpy as np
import pytest
from differential.running import staged
from support import assert_matches, assert_same, ragged, using

import serrate as sr
from serrate.backend.lanes import Lanes
from serrate.backend.schedule.bookmarks import with_bookmarked_elements
from serrate.backend.schedule.rereading import with_rows_for_lanes
from serrate.ir.nodes import Load, Loop, Map

_rng = np.random.default_rng(0)
LENGTHS = {
    "short": [*_rng.poisson(3, 40), 0],
    "medium": [*_rng.geometric(1 / 30, 45), 0, 1, 31, 32, 33, 34, 64, 65, 66, 130],
}
STEP = np.array([[0.5, 0.25], [-0.25, 1.0]])


def close_pairs(x):
    total = 0.0
    for i in range(len(x)):
        for j in range(i):
            if abs(x[i] - x[j]) < 2:
                total += x[i] * x[j]
    return total


def warping_distance(x):
    previous, current = np.full(len(x) + 1, np.inf), np.full(len(x) + 1, np.inf)
    previous[0] = 0.0
    for i in range(len(x)):
        current[0] = np.inf
        for j in range(len(x)):
            current[j + 1] = abs(x[i] + x[j]) + min(previous[j], previous[j + 1], current[j])
        previous, current = current, previous
    return previous[-1]


def filtered(x):
    state = np.zeros(2)
    for value in x:
        following = np.empty(2)
        for k in range(2):
            following[k] = STEP[k, 0] * state[0] + STEP[k, 1] * state[1] + value
        state = following
    return state[0] - state[1]


def swapped_at_will(x):
    a, b = np.zeros(3), np.ones(3)
    for value in x:
        if value > 0:
            a, b = b, a
        a[1] += value
    return a[1] * 2 + b[1] + a[0]


def renewed_at_will(x):
    kept = np.zeros(2)
    for value in x:
        if value > 5:
            kept = np.array([kept[1], value])
    return kept[0] + 2 * kept[1]


def commonest_remainder(x):
    counts = np.zeros(5)
    for value in x:
        counts[int(value) % 5] += 0.5
    return counts.max() + counts[2]


def running_position(x):
    table, k = np.zeros(2 * len(x) + 1), 0
    for value in x:
        if value > 18:
            break
        table[k] = value
        k += 2
    return table[k // 2] + k


def first_above(x):
    for i, value in enumerate(x):
        if value > 19:
            return i
    return -1


def first_peak(x):
    for i in range(1, len(x) - 1):
        if x[i] > 17 and x[i - 1] < x[i] and x[i + 1] < x[i]:
            return x[i + 1] / (i - 40)
    return 0.5


def leading_count(x):
    count = 0
    for value in x:
        if value < -19:
            break
        count += 3
    return count


def sum_until(x):
    total = 0.0
    for value in x:
        if value > 19:
            break
        total += value
    return total


def looks_past_the_end(x):
    for i in range(len(x)):
        if x[i] > -100 or x[i + 1] > 0:
            return i
    return -1


def tallies(x):
    above, balance, highest, any_zero = 0, 7, -1, False
    for i, value in enumerate(x):
        if value > 3:
            above += 1
            highest = max(highest, i % 7)
        balance += 1 if value > 0 else -2
        any_zero = any_zero or value == 0
    return above, balance, highest, any_zero


def count_that_is_read(x):
    count = total = 0
    for value in x:
        if value > 0:
            count += 1
        if count % 2:
            total += 1
    return total


def decayed_peaks(x):
    peaks, level, previous = [], 0.0, 3.0
    for value in x:
        level = level * math.exp(-abs(value - previous)) + value
        previous = value
        if level > 10:
            peaks.append(value)
    return [*peaks, previous]


def discounted(x):
    returns, later = np.empty(len(x)), 0.0
    for i in range(len(x) - 1, -1, -1):
        later = x[i] + later / 2
        returns[i] = later
    return returns


def from_both_ends(x):
    total = 0.0
    for i in range(len(x) - 2, 0, -1):
        total = total / 2 + x[i + 1] - x[i - 1] * x[len(x) - 1 - i] + i
    return total


def rises(x):
    count, previous, was_high = 0, 5.0, True
    for value in x:
        count += 2 if value > previous else int(was_high)
        previous, was_high = value, value > 3
    return count, previous, was_high


def remainders(x):
    total = 0
    for value in x:
        whole = int(value * 8)
        large = whole << (55 if whole == 7 else 40)
        total = (total + large // 1_000_003 + large % (whole or 3) - (large + 1) // -7) % 10**15
    return total


def two_lists(x):
    gaps, signs, total = [], [], 0.0
    for value in x:
        total = math.tanh(total) + value
        if value > 0:
            gaps.append(value)
        if total < 3:
            signs.append(value > -5)
    if len(gaps) % 2:
        gaps.append(0.5)
    return gaps, signs, len(signs)


def highest_place(x):
    best = 0
    for i in range(1, len(x)):
        if x[i] > x[best]:
            best = i
    return best


def swings(x):
    last, total = -1, 0.0
    for i in range(len(x)):
        if abs(x[i] - x[last]) > 9:
            total += x[last] * (i - last)
            last = i
    return total


def around_a_ring(x):
    total, n = 0.0, len(x)
    for i in range(n):
        total += x[i - 1] * x[(i + 2) % n] - x[min(i + 1, n - 1)]
    return total


def mismatched_ends(x):
    i, j, count = 0, len(x) - 1, 0
    while i < j:
        if x[i] > x[j]:
            count += 1
        i, j = i + 1, j - 2
    return count, i, j


def pulls(x):
    forces = np.zeros(len(x))
    for i in range(len(x)):
        for j in range(len(x)):
            if x[j] > x[i]:
                forces[i] += x[j] - x[i]
    return forces


def ranks(x):
    below = np.zeros(len(x), np.int64)
    for i in range(len(x)):
        for value in x:
            if value < x[i]:
                below[i] += 1
    return below


def robust_centre(x):
    centre = 0.0
    for _ in range(6):
        step = np.max(np.clip(np.round(x).astype(np.int32) - centre, -2, 2), initial=-2.0)
        centre += step + np.min(x - centre, initial=0.0) / 4
        if abs(step) < 0.5:
            break
    return centre


def partly_written(x):
    """Of the three results, the last is written backward, and all have long stretches left."""
    early, sparse, late, level = np.zeros(len(x)), np.full(len(x), -1), np.ones(len(x), bool), 0.0
    for i in range(len(x)):
        level = level / 2 + x[i]
        if level > 28:
            break
        early[i] = early[i // 2] + level
        if i % 37 == 20:
            sparse[i] = int(level)
    for i in range(len(x) - 1, -1, -1):
        level = level / 2 + x[i]
        if 20 < i < 30 or i > 100:
            late[i] = level > 0
    return early, sparse, late


LANES, ALONG = "a row to each", "split loop"
SHAPES = {
    close_pairs: LANES,
    warping_distance: LANES,
    filtered: LANES,
    first_above: ALONG,
    first_peak: ALONG,
    leading_count: ALONG,
    sum_until: LANES,
    discounted: LANES,
    from_both_ends: LANES,
    remainders: LANES,
    rises: ALONG,
    count_that_is_read: LANES,
    highest_place: LANES,
    swings: LANES,
    around_a_ring: LANES,
    mismatched_ends: "",
    pulls: LANES,
    ranks: ALONG,
    robust_centre: ALONG,
    partly_written: LANES,
    # For these, only the answer matters.
    **dict.fromkeys([swapped_at_will, renewed_at_will, commonest_remainder, running_position], ""),
    **dict.fromkeys([looks_past_the_end, tallies, decayed_peaks, two_lists], ""),
}


@pytest.mark.parametrize("function", SHAPES, ids=lambda function: function.__name__)
@pytest.mark.parametrize(
    ("rows", "schedule", "cpu"),
    [("short", "", ""), ("medium", "", ""), ("medium", "lanes", "haswell")],
)
def test_the_answer_is_pythons(function, rows, schedule, cpu):
    with using(schedule=schedule, cpu=cpu):
        assert assert_matches(function, ragged("float64", LENGTHS[rows])) is None


@pytest.mark.parametrize("function", [f for f in SHAPES if SHAPES[f]], ids=lambda f: f.__name__)
def test_the_schedule(function):
    assert SHAPES[function] in sr.rowwise(function).explain(ragged("float64", LENGTHS["medium"]))


@pytest.mark.parametrize("function", [filtered, discounted, decayed_peaks, count_that_is_read])
def test_a_huge_row_among_short_ones_runs_alone(function):
    compiled, even = sr.rowwise(function), ragged("float64", [3] * 9000)
    uneven = ragged("float64", [3] * 300 + [33_000] + [3] * 9000)
    for x, is_uneven in [(even, False), (uneven, True), (even, True)]:
        assert_same(compiled(x)[:400], compiled.reference(x[:400]))
        assert compiled.versions[0].is_uneven == is_uneven


def test_a_huge_row_runs_alone_if_it_only_sizes_an_array():
    @sr.rowwise
    def decayed(x, y):
        table, total = np.zeros(len(y) + 1), 0.0
        for value in x:
            total = total / 2 + table[0]
            table[0] = value
        return total

    x = ragged("float64", [3] * 400)
    for longest, is_uneven in [(30_000, False), (33_000, True)]:
        y = ragged("float64", [2] * 399 + [longest])
        assert_same(decayed(x, y), decayed.reference(x, y))
        assert decayed.versions[0].is_uneven == is_uneven


def test_lanes_copy_their_own_rows_but_none_that_they_look_up():
    def weighted(x, tables):
        weights, total = tables[len(x) % 2], 0.0
        for i in range(len(x)):
            for j in range(i):
                total = total / 2 + weights[j] * x[j]
        return total

    x, tables = ragged("float32"), ragged("float64", [100, 100])
    assert assert_matches(weighted, x, tables=tables) is None
    func = staged(sr.rowwise(weighted), x, tables=tables)[0].optimised
    (kernel,) = [stmt for stmt in func.body.stmts if isinstance(stmt.op, Map)]
    copies = Lanes(with_rows_for_lanes(kernel).blocks[0]).allocations
    assert [stmt.op.element.numpy for stmt in copies] == [np.float32]


@pytest.mark.parametrize("function", [highest_place, swings, around_a_ring])
def test_lanes_read_a_kept_place_or_a_neighbour_without_gathering(function):
    func = staged(sr.rowwise(function), ragged())[0].optimised
    (kernel,) = [stmt for stmt in func.body.stmts if isinstance(stmt.op, Map)]
    lanes = Lanes(with_bookmarked_elements(kernel).blocks[0])
    trips = [stmt.blocks[0] for stmt in lanes.body.stmts if isinstance(stmt.op, Loop)]
    loads = [stmt for stmt in trips[len(trips) // 2].stmts if isinstance(stmt.op, Load)]
    assert loads and all(map(lanes.path_in_row, loads))


def test_a_record_that_is_kept():
    def detours(points):
        total, previous = 0.0, None
        for point in points:
            if point.y < -5:
                continue
            if previous is not None:
                total = total / 2 + (point.x - previous.x) * previous.y
            previous = point
        return total

    x, y = (ragged("float64", LENGTHS["medium"], seed) for seed in (1, 2))
    points = sr.zip({"x": x, "y": y})
    assert assert_matches(detours, points) is None
    assert LANES in sr.rowwise(detours).explain(points)


def test_a_loop_over_small_rows_starts_no_threads_for_each():
    def tracked(x):
        level = 0.0
        for row in x:
            level = level / 2 + np.sum(np.abs(row - level))
        return level

    x = ragged("float64", LENGTHS["medium"])
    assert assert_matches(tracked, x, compile=sr.jit, tolerance=1e-12) is None
    assert "its rows run in order" in sr.jit(tracked).explain(x)
    assert "in order" not in sr.jit(tracked).explain(ragged("float64", [5000] * 2))


def test_a_bound_that_flees_and_wraps_around():
    def chase(x):
        i, j, count = np.int64(0), np.int64(2), len(x)
        while i < j:
            i, j, count = i + (2**63 - 1), j + (2**63 - 2), count + 1
        return count

    assert sr.rowwise(chase)(ragged(lengths=[0, 3])).tolist() == [1, 4]


def test_a_python_float_that_becomes_numpys_does_not_double_the_code():
    assert sr.rowwise(robust_centre).ir(ragged()).count("map") == 2


def test_elements_that_are_compared_with_one_table_have_a_lane_each():
    members, x = sr.jit(lambda x, table: np.isin(x, table)), ragged("int32", LENGTHS["medium"])
    table = np.arange(-20, 20, 3, dtype=np.int32)
    assert_same(members(x, table).flat_values, np.isin(np.asarray(x.flat_values), table))
    assert "compare with the same table" in members.explain(x, table)


def test_counting_needs_no_loop():
    def above(x):
        count = 0
        for value in x:
            if value > 3:
                count += 1
        return count

    text = sr.rowwise(above).ir(ragged())
    assert "yield count(" in text and "loop" not in text


def test_points_in_lanes():
    def turning(points):
        total = 0.0
        for i in range(1, len(points)):
            total = total / 2 + points[i][0] * points[i - 1][1] - points[i][1]
        return total

    points = ragged("float64", LENGTHS["medium"], inner=(2,))
    assert assert_matches(turning, points) is None
    assert LANES in sr.rowwise(turning).explain(points)
