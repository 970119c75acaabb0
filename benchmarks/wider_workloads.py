"""Forty more workloads, written as their fields write them, with no thought for the compiler.

    python benchmarks/race.py benchmarks/wider_workloads.py --peers numba

The compiler has since been tuned on them. They are in `wider/`, by kind.

All are model-written, in the styles of `workloads.py`. Each Numba entry is parallel over offsets,
with scratch space that rows share, and fast-math where the job allows. A workload with no `kernel`
is one whose plain loop is already the best for Numba.
"""

from wider import (
    byte_strings,
    containers,
    loop_gradients,
    loops,
    nested,
    rankings,
    recurrences,
    spectra,
)
from wider.common import workloads_in

KINDS = [loops, recurrences, byte_strings, containers, nested, rankings, spectra, loop_gradients]
WORKLOADS = [workload for kind in KINDS for workload in workloads_in(vars(kind))]
