import os
import tempfile

# Set before Serrate is imported, so that no test reads or fills the user's own cache.
_cache = tempfile.TemporaryDirectory(prefix="serrate-tests-")
os.environ["SERRATE_CACHE_DIR"] = _cache.name
