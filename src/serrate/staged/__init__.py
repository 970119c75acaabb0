"""Python's values, with parts that are known only at run time, and control flow over them.

Staging runs the user's function once, on these values, and what it does to them is recorded as
IR. A value that is known already stays a plain Python object.
"""
