"""The control-flow graph of Python source: names read and written, liveness, post-dominators."""

from serrate.cfg.batching import batch
from serrate.cfg.graph import Graph, Occurrence, build
from serrate.cfg.liveness import Liveness

__all__ = ["Graph", "Liveness", "Occurrence", "batch", "build"]
