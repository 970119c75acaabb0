"""Calls compiled code: dispatch, loading, the disk cache, and making the results."""
