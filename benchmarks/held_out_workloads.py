"""Workloads of the same mix as `wider_workloads.py`, to time before any tuning for them.

    python benchmarks/race.py benchmarks/held_out_workloads.py --peers numba

They show whether gains on the other workloads carry over to code that the compiler has not met.
"""

from wider.common import workloads_in

WORKLOADS = workloads_in(globals())
