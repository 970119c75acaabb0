"""Random programs, run by CPython, the reference interpreter and machine code."""
