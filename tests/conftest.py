import gc
import os
import signal
import tempfile

import pytest

# Set before Serrate is imported, so that no test reads or fills the user's own cache.
_cache = tempfile.TemporaryDirectory(prefix="serrate-tests-")
os.environ["SERRATE_CACHE_DIR"] = _cache.name

# A shell starts a background job with Ctrl-C ignored, and the tests' children would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="module", autouse=True)
def _spare_the_collector():
    """Or each full collection would walk all that earlier files imported and compiled."""
    gc.collect()
    gc.freeze()
