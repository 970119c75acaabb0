"""`repr` and the notebook's table."""

from xml.etree import ElementTree

import numpy as np
import pyarrow as pa

import serrate as sr
from serrate.array.fields import is_made


def cells(x):
    table = ElementTree.fromstring(x._repr_html_())
    return [["".join(cell.itertext()) for cell in row] for row in table.iter("tr")]


def test_a_table_has_a_column_a_field():
    x = sr.array([{"id": i, "v": [0.5, None]} for i in range(20)])
    shown = cells(x)
    assert shown[:3] == [["", "id", "v"], ["", "int64", "[float64?]"], ["0", "0", "[0.5, None]"]]
    assert [row[0] for row in shown[2:]] == ["0", "1", "2", "3", "...", "16", "17", "18", "19"]
    assert "shape=(20,)" in x._repr_html_()
    assert cells(sr.array([[1], None])) == [["", "[int64]?"], ["0", "[1]"], ["1", "None"]]


def test_text_stays_text():
    x = sr.array([{"<b>\x1b": "<script>&\x1b\n"}])
    assert cells(x)[::2] == [["", r"<b>\x1b"], ["0", r"'<script>&\x1b\n'"]]
    assert "\x1b" not in repr(x)


def test_only_what_is_shown_is_read():
    chunk = pa.array(["text"] * 10_000)
    x = sr.array(pa.table({f"c{k}": pa.chunked_array([chunk] * 10) for k in range(300)}))
    assert len(repr(x)) < 1500 and len(cells(x)[0]) == 22
    assert not any(is_made(x._node, name) for name in x.fields)
    assert cells(sr.array(np.empty((10**12, 0))))[-1] == [str(10**12 - 1), "[]"]
