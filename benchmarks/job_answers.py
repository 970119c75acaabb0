"""Which file each job reads, and what it must give on that file."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


class Answer(NamedTuple):
    """The count, sum and maximum of some numbers, and how many fall in each `[low, high)`."""

    count: int
    total: float
    largest: float
    edges: list[float]
    bins: list[int]


GEV = [0, 20, 40, 60, 100, 200]
FILES = {
    **dict.fromkeys(["q1", "q2", "q3", "q4", "q5", "q6", "q7", "q8"], "hzz_events"),
    "dimuon": "cms_dimuon_2012",
    **dict.fromkeys(["g1", "g2"], "chicago_bike_routes"),
    "g3": "countries",
    **dict.fromkeys(["u1", "u2", "u3", "u4", "u5", "u6"], "retail_customers"),
}
ANSWERS = {
    "q1": [Answer(2421, 77067.2387519, 341.885149355, GEV, [1077, 749, 306, 203, 73])],
    "q2": [Answer(2773, 167863.299221, 602.085661526, GEV, [0, 816, 1004, 688, 234])],
    "q3": [Answer(1368, 84571.1987675, 602.085661526, GEV, [0, 392, 507, 327, 124])],
    "q4": [Answer(463, 13448.9590235, 341.885149355, GEV, [215, 157, 58, 22, 10])],
    "q5": [Answer(1312, 39005.3318956, 341.885149355, GEV, [672, 381, 117, 89, 45])],
    "q6": [
        Answer(204, 16949.2667922, 303.617160856, GEV, [8, 24, 47, 67, 50]),
        Answer(204, -17.4568558931, 4.56725883484, [-2, 0, 1, 2, 4, 8], [155, 0, 8, 36, 5]),
    ],
    "q7": [Answer(2421, 167825.243315, 1085.32130523, GEV, [716, 231, 332, 549, 467])],
    "q8": [Answer(127, 4225.83691647, 120.513535358, GEV, [46, 41, 23, 14, 3])],
    "dimuon": [
        Answer(
            1263, 30875.3800512, 523.903406627, [0, 2, 4, 12, 60, 120], [233, 193, 185, 493, 151]
        )
    ],
    "g1": [
        Answer(1061, 1025.08370363, 15.289910657, [0, 0.1, 0.5, 1, 2, 5], [63, 436, 264, 171, 108])
    ],
    "g2": [Answer(1084, 2989, 93, [2, 3, 5, 10, 20, 100], [846, 164, 58, 12, 4])],
    "g3": [
        Answer(177, 21496.990988, 6028.83619427, [0, 1, 10, 100, 1000, 10000], [9, 61, 81, 22, 4])
    ],
    "u1": [Answer(4372, 19969, 212, [1, 2, 3, 5, 10, 50], [1374, 848, 871, 819, 447])],
    "u2": [
        Answer(
            19969,
            8300065.814,
            62368.8,
            [-1000.005, 0.005, 100.005, 500.005, 1000.005, 5000.005],
            [3050, 1277, 11468, 2828, 1208],
        )
    ],
    "u3": [
        Answer(
            2998, 182099.723611, 365.981944444, [0, 1, 7, 30, 90, 180], [25, 178, 1040, 1128, 438]
        )
    ],
    "u4": [
        Answer(
            4372,
            1472071.00127,
            45714.3196177,
            [-10, 1, 10, 100, 1000, 10000],
            [603, 524, 1095, 1878, 240],
        )
    ],
    "u5": [Answer(4372, 1420970, 500, [0, 1, 100, 250, 500, 501], [49, 633, 994, 1129, 1567])],
    "u6": [Answer(4372, 40276, 10, [0, 1, 10, 11], [33, 635, 3704])],
}
# These give lists, whose lengths are what is checked. The number is how many axes lie above them.
COUNTED = {"g2": 2, "u6": 1}


def numbers(job: str, column: Any) -> np.ndarray:
    """The numbers that are checked in one result, from any library, without the nulls."""
    if type(column).__module__.startswith("awkward"):
        import awkward as ak

        column = ak.to_arrow(column, extensionarray=False)
    found = column.to_arrow() if hasattr(column, "to_arrow") else pa.array(column)
    depth = 1
    while hasattr(found.type, "value_type"):
        found = pc.list_value_length(found) if depth == COUNTED.get(job) else pc.list_flatten(found)
        depth += 1
    return np.asarray(found.drop_null())


def check(job: str, result: Any, copies: int = 1) -> None:
    """Raise `AssertionError` unless this is the job's result for so many copies of its file."""
    columns = result if isinstance(result, tuple) else (result,)
    for column, want in zip(columns, ANSWERS[job], strict=True):
        got = numbers(job, column)
        bins = [np.sum((low <= got) & (got < high)) for low, high in pairwise(want.edges)]
        counts = copies * np.array([want.count, *want.bins])
        np.testing.assert_array_equal([len(got), *bins], counts, err_msg=job)
        sizes = [copies * want.total, want.largest]
        np.testing.assert_allclose([got.sum(), got.max()], sizes, rtol=1e-9, err_msg=job)
