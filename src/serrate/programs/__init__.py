"""Control-flow programs: random programs, their runs and their graphs, for learning to execute.

This is the data set of Bieber, Sutton, Larochelle and Tarlow's IPA-GNN paper (NeurIPS 2020).
"""

from serrate.programs.config import Config
from serrate.programs.execution import ERROR_TYPES
from serrate.programs.features import featurize, generate
from serrate.programs.splits import write_splits

__all__ = ["ERROR_TYPES", "Config", "featurize", "generate", "write_splits"]
