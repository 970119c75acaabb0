"""Measure and thin out routes, which are ragged twice over: lines of points.

A file has a route a row, with the strings `street` and `kind`, and `lines`, which is nested as
line, point, [longitude, latitude].
"""

import argparse
import math
from pathlib import Path

import numpy as np

import serrate as sr

EARTH_KM = 6371.0088
METRES_A_DEGREE = math.radians(EARTH_KM * 1000)


# In an array function, a slice applies to every line, whatever its length.
@sr.jit
def length_km(lines):
    lon, lat = np.radians(lines[..., 0]), np.radians(lines[..., 1])
    narrowing = np.cos(lat[..., :-1]) * np.cos(lat[..., 1:])
    chord = np.sin(np.diff(lat) / 2) ** 2 + narrowing * np.sin(np.diff(lon) / 2) ** 2
    return np.sum(2 * EARTH_KM * np.arcsin(np.sqrt(chord)), axis=(1, 2))


def metres_off(point, start, end):
    """How far `point` is from a segment, on a map that is flat around `start`."""
    narrowing = math.cos(math.radians(start[1]))
    x, y = (point[0] - start[0]) * narrowing, point[1] - start[1]
    dx, dy = (end[0] - start[0]) * narrowing, end[1] - start[1]
    along = min(1.0, max(0.0, (x * dx + y * dy) / (dx * dx + dy * dy))) if dx or dy else 0.0
    return METRES_A_DEGREE * math.hypot(x - along * dx, y - along * dy)


# Douglas and Peucker's method has no array form, so it is a row function, with a list as its stack.
# A keyword argument is shared by all rows.
@sr.rowwise
def thinned(lines, *, metres):
    result = []
    for line in lines:
        keep = np.ones(len(line), dtype=bool)
        spans = [(0, len(line) - 1)]
        while spans:
            first, last = spans.pop()
            farthest, most = None, metres
            for i in range(first + 1, last):
                if (distance := metres_off(line[i], line[first], line[last])) > most:
                    farthest, most = i, distance
            if farthest is None:
                keep[first + 1 : last] = False
            else:
                spans += [(first, farthest), (farthest, last)]
        result.append([point for point, kept in zip(line, keep) if kept])
    return result


def seeded_routes(count=1000):
    """Walks through Chicago that turn a little at each step."""
    rng = np.random.default_rng(0)

    def line():
        headings = rng.uniform(0, 2 * math.pi) + rng.normal(0, 0.1, rng.integers(2, 80)).cumsum()
        steps = 2e-4 * np.column_stack([np.cos(headings), np.sin(headings)])
        return (rng.normal([-87.7, 41.85], 0.05) + steps.cumsum(axis=0)).tolist()

    kinds = rng.choice(["BIKE LANE", "SHARED-LANE", "OFF-STREET TRAIL"], count, p=[0.6, 0.3, 0.1])
    lines = [[line() for _ in range(rng.integers(1, 3))] for _ in range(count)]
    return sr.array({"street": [f"{k} ST" for k in range(count)], "kind": kinds, "lines": lines})


def main(path, metres):
    routes = sr.read_parquet(path, ["street", "kind", "lines"]) if path else seeded_routes()
    routes = sr.with_field(routes, "km", length_km(routes["lines"]))
    print(f"{len(routes):,} routes are {np.sum(routes['km']):,.1f} km long")

    # Records move whole, and `group_by` makes a ragged table with a row for each kind.
    for route in routes[np.argsort(-routes["km"])[:3]].tolist():
        print(f"  {route['km']:7.1f} km  {route['street']}")
    print("By kind:")
    kinds = sr.group_by(routes[["kind", "km"]], "kind")
    for kind, km in zip(kinds["kind"].tolist(), np.sum(kinds["km"], axis=1).tolist()):
        print(f"  {km:7.1f} km  {kind}")

    lines = thinned(routes["lines"], metres=metres)
    before, after = (np.sum(sr.ones_like(x[..., 0], int)) for x in (routes["lines"], lines))
    print(f"Thinned to within {metres:g} m, they keep {after:,} of {before:,} points")
    print(f"and are {np.sum(length_km(lines)):,.1f} km long")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", nargs="?", type=Path, help="a Parquet file; default: seeded routes")
    parser.add_argument("--metres", type=float, default=10, help="how far a line may move")
    try:
        main(**vars(parser.parse_args()))
    except (OSError, KeyError, ValueError) as error:
        parser.error(str(error))
