"""Puts together a result with nulls, text or records in it, from the flat arrays of its paths."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from serrate.array import Array, Layout, Offsets, array
from serrate.frontend.results import Nested
from serrate.staged.convert import VALID, Path, Schema


def assemble(result: Nested, layouts: Sequence[Layout]) -> Any:
    schema = result.schema.item
    assert schema is not None
    paths = dict(zip(schema.paths(), layouts))
    needed = {
        path: each for path, each in paths.items() if VALID not in path or not each.values.all()
    }
    leaf = schema.leaf()
    if len(needed) == 1 and not leaf.labels and leaf.fields is None:
        return Array.from_layout(layouts[0])
    return array(_arrow(schema, needed, 0, layouts[0].length))


def _arrow(schema: Schema, paths: dict[Path, Layout], depth: int, count: int) -> Any:
    """The Arrow array of the `count` values at one place in the schema, `depth` lists down."""
    import pyarrow as pa

    def below(step: Any) -> dict[Path, Layout]:
        return {path[1:]: layout for path, layout in paths.items() if path[:1] == (step,)}

    nulls = ~paths[VALID,].values if (VALID,) in paths else None
    mask = None if nulls is None else pa.array(nulls)
    if schema.item:
        axis = next(iter(below(None).values())).axes[depth]
        size = axis.total if isinstance(axis, Offsets) else count * axis
        items = _arrow(schema.item, below(None), depth + 1, size)
        if isinstance(axis, Offsets):
            return pa.LargeListArray.from_arrays(axis.array, items, mask=mask)
        return pa.FixedSizeListArray.from_arrays(items, axis, mask=mask)
    if schema.fields is not None:
        fields = [_arrow(inner, below(key), depth, count) for key, inner in schema.fields.items()]
        return pa.StructArray.from_arrays(fields, list(map(str, schema.fields)), mask=mask)
    values = pa.array(paths[()].values, mask=nulls)
    return pa.array(schema.labels).take(values) if schema.labels else values
