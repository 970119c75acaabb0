"""Chooses how each map runs, and rewrites the IR to say so.

There are three schedules, and they give the same bits:

- *scalar*: one row, and one element, at a time. The baseline, and what finds the first error.
- *split*: vectors run along the elements. What needs no carried state is split off to do so.
- *lanes*: each row has a lane of the vectors, with masks for its branches and loop exits.

A *kernel* is an outermost map. Its iterations are also cut into chunks for threads.
"""

from serrate.backend.schedule.kernels import Plan, Rows, classify_rows, schedule

__all__ = ["Plan", "Rows", "classify_rows", "schedule"]
