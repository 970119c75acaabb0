"""What to write for the names that users of Awkward, TensorFlow and Arrow try first."""

from serrate.array.dispatch import OPS

_OURS = {
    "from_row_lengths": "sr.Array.from_lengths(values, lengths)",
    "from_row_splits": "sr.Array.from_offsets(values, offsets)",
    "num": "x.lengths()",
    "numpy": "x.to_numpy()",
    "row_lengths": "x.lengths()",
    "row_splits": "x.offsets",
    "to_list": "x.tolist()",
    "to_padded": "x.to_padded(fill)",
    "to_pylist": "x.tolist()",
    "to_tensor": "x.to_padded(fill)",
    "unflatten": "sr.Array.from_lengths(values, lengths)",
    "value_lengths": "x.lengths()",
    "value_rowids": "x.row_ids()",
}


def instead_of(name: str) -> str:
    """Advice for a method or a function that is not there, or nothing."""
    ours = _OURS.get(name, f"sr.{name}(x)" if name in OPS else "")
    return f"Use `{ours}`." if ours else ""
