"""Arrays that stay in their files, and run a partition at a time, here or on a cluster.

Calls on lazy arrays build a `graph`, in which each value is either spread over the partitions or
shared by them. The `rules` say, op by op, how a call is carried out, or that it is refused.
`split` cuts the graph into passes over the data, each of which is one compiled function.
"""

from serrate.lazy import across, bins, indexing, within  # noqa: F401 (they add the rules)
from serrate.lazy.array import LazyArray, collect, scan_jsonl, scan_parquet

__all__ = ["LazyArray", "collect", "scan_jsonl", "scan_parquet"]
