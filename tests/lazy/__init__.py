"""Lazy arrays, against the same programs in memory."""
