"""Hard use of the whole library. Each check takes a count, and returns what it found."""
