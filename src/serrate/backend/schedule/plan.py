"""Which schedule a kernel gets, from its body and from what the call's rows are like."""

from __future__ import annotations

from enum import Enum
from typing import NamedTuple

from serrate.backend.lanes import GATHER_COST, Lanes, obstacle_to_lanes
from serrate.backend.schedule.fission import is_mostly_stateless
from serrate.backend.schedule.logs import logged
from serrate.backend.schedule.searching import is_search
from serrate.errors import Position
from serrate.ir.nodes import Atom, Block, Const, Map, Slice, Stmt, walk
from serrate.passes import survey

_WORTH_A_LOG = 30  # additions for each element
SHORT_ROW = Map(lanes=8, short=True)


class Rows(Enum):
    """What the row lengths of a call are like. Each kind may get its own machine code."""

    TINY = "tiny"
    SHORT = "short"
    MEDIUM = "medium"
    LONG = "long"
    FEW = "too few to fill the lanes"
    HUGE = "few and huge"

    __hash__ = object.__hash__  # far quicker than Enum's own, and each call looks its code up

    @property
    def are_short(self) -> bool:
        return self in (Rows.TINY, Rows.SHORT)


_SMALL_BATCH = Rows.SHORT  # looking a member up would show in the time of a small call


def classify_rows(rows: int, elements: int, threads: int) -> Rows:
    if elements < 1024:
        return _SMALL_BATCH
    if elements < 12 * rows:
        return Rows.TINY if elements < 2 * rows else Rows.SHORT
    if rows < 2 * threads and elements > rows << 17:
        return Rows.HUGE
    return Rows.FEW if rows < 8 else Rows.MEDIUM if elements < 128 * rows else Rows.LONG


# How many elements ahead lanes prefetch. Medium rows are sorted, so it is the whole next tile.
_REACH = {Rows.TINY: 512, Rows.SHORT: 512, Rows.MEDIUM: 12_288}


class Way(Enum):
    """How a map's iterations run. The value describes it, given the number of lanes."""

    SCALAR = "scalar rows"
    VECTOR = "vectors of {}"
    SPLIT = "split loop, with vectors along each row"
    LANES = "a row to each of {} lanes"
    IN_TURN = "one row at a time"  # so that the maps inside it are kernels


class Decision(NamedTuple):
    where: Position | None
    schedule: str
    reason: str


class Plan(NamedTuple):
    rows: Rows
    forced: str  # a schedule to use wherever it applies, or nothing
    vector_bytes: int
    is_uneven: bool = False  # whether a call has had rows far too long for their neighbours' lanes

    def choose(self, kernel: Stmt) -> tuple[Way, str]:
        """How to run an outermost map, and why."""
        assert isinstance(kernel.op, Map)
        body, rows = kernel.blocks[0], self.rows
        if self.forced == "scalar":
            return Way.SCALAR, "asked for"
        repays_a_log = not rows.are_short and survey.cost(body, 1) > _WORTH_A_LOG
        log = logged(kernel) if repays_a_log or self.forced == "lanes" else None
        obstacle = obstacle_to_lanes(log.kernel if log else kernel, self._gather_cost(kernel))
        if not survey.has_loops(body) and not obstacle:
            return Way.VECTOR, "it has no inner loops"
        if self.forced == "lanes" and not obstacle:
            return Way.LANES, "asked for"
        maps = [s for s in walk(body) if isinstance(s.op, Map) and not _is_tiny(s.args[0])]
        ordered = [loop for loop in survey.outer_loops(body) if loop not in maps]
        if maps and not rows.are_short:
            ends = survey.loops_for_ends(body)
            ordered = [loop for loop in ordered if loop.results or loop not in ends]
        if rows is Rows.HUGE and maps and not kernel.op.ordered:
            return Way.IN_TURN, "the rows are few and huge, so each uses all threads"
        if self.forced == "split":
            return Way.SPLIT, "asked for"
        if obstacle:
            return Way.SPLIT, f"rows cannot have a lane each: {obstacle}"
        is_flat = maps and not survey.row_offsets(body)
        if is_flat and all(map(Lanes(body).tallies_a_shared_table, maps)):
            return Way.LANES, "all compare with the same table"
        if rows.are_short:  # only math repays the stages that run flat
            maps = [stmt for stmt in maps if survey.has_math(stmt.blocks[0])]
        splits_well = not rows.are_short and all(map(is_mostly_stateless, ordered))
        if not ordered or splits_well or _cost(maps) > _cost(ordered):
            return Way.SPLIT, "most of its work needs no carried state"
        if not survey.repeats_math(body):
            if not rows.are_short and any(map(is_search, ordered)):
                return Way.SPLIT, "vectors along a row find where its loop stops"
            if Lanes(body).strays():
                return Way.SPLIT, "lanes would read their rows at different places"
        columns = sum(isinstance(stmt.op, Slice) for stmt in body.stmts)
        if rows is Rows.TINY and columns > 2 and not survey.repeats_math(body):
            return Way.SPLIT, "loading its columns into lanes would cost more than its work"
        if rows in (Rows.FEW, Rows.HUGE) and survey.row_offsets(body):
            return Way.SPLIT, f"the rows are {rows.value}"
        return Way.LANES, "its loops carry state from one element to the next"

    def keeps_to_one_thread(self, loop: Stmt) -> bool:
        """Whether a loop outside any kernel goes over rows too small to be kernels themselves."""
        trip = loop.blocks[0]
        # The order in which such a map adds is that of a kernel's blocks, whatever the rows.
        has_ordered = any(isinstance(s.op, Map) and s.op.ordered for s in walk(trip))
        may_split = self.forced != "scalar" and self.rows not in (Rows.FEW, Rows.HUGE)
        return may_split and not has_ordered and survey.visits_rows(trip)

    def _gather_cost(self, kernel: Stmt) -> int:
        """A list is scattered twice. But scalar code mispredicts the end of each short row."""
        assert isinstance(kernel.op, Map)
        if self.forced == "lanes":
            return 0
        if "concat" not in kernel.op.outputs:
            return GATHER_COST
        if survey.is_quadratic(body := kernel.blocks[0]):
            return GATHER_COST * 8
        if self.rows is Rows.SHORT:
            return GATHER_COST // 2
        return GATHER_COST * (2 if survey.repeats_math(body) else 4)

    def vector_map(self, body: Block, count: Atom | None = None, is_row: bool = False) -> Map:
        """The schedule of a map whose iterations fill the lanes. It may be over one row."""
        if is_row and self.rows.are_short:
            gathers = survey.looks_up(body) and not survey.has_math(body)
            return Map() if gathers else SHORT_ROW
        lanes = self.vector_bytes // survey.widest_element(body)
        # Two registers at once hide the latency of carried state, and halve a light loop's trips.
        if survey.has_loops(body) or survey.cost(body) <= 4:
            lanes *= 2
        if isinstance(count, Const):
            lanes = min(lanes, 1 << max(count.value - 1, 0).bit_length())
        return Map(lanes=min(lanes, 32))

    def row_lanes(self) -> Map:
        return Map(lanes=16 if self.vector_bytes == 64 else 8, reach=_REACH.get(self.rows, 0))


def _is_tiny(count: Atom) -> bool:
    return isinstance(count, Const) and count.value <= 4


def _cost(loops: list[Stmt]) -> int:
    return sum(survey.cost(loop.blocks[0]) for loop in loops)
