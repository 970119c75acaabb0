"""What NumPy does differently from one version to the next. Compiled code follows this one."""

import numpy as np

_VERSION = np.lib.NumpyVersion(np.__version__)

CROSSES_PAIRS = _VERSION < "2.5.0"  # `cross` takes vectors of two
WHERE_WRAPS = _VERSION < "2.5.0"  # a Python int that does not fit; later ones raise, as ufuncs do
INTERPOLATES_NOTHING = _VERSION >= "2.5.0"  # `interp` of no points needs no samples
TIMES_OVERFLOW = _VERSION >= "2.5.0"  # before, they wrap
SKIPS_NAT = _VERSION >= "2.6.0"  # in `nansum`, `nanmean`, `nancumsum` and `nanargmin`
