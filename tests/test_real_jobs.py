"""Jobs on real files, against the answers in ../shared/conformance/real_jobs.md."""

import math
from itertools import pairwise

import numpy as np
import pytest
from support import SHARED, needs_shared

import serrate as sr

pytestmark = needs_shared("data")


def table(name):
    return sr.read_parquet(SHARED / "data" / f"{name}.parquet")


def assert_answers(values, count, total, largest, edges, bins):
    values = np.asarray(values)
    assert len(values) == count
    assert values.sum() == pytest.approx(total, rel=1e-9)
    assert values.max() == pytest.approx(largest, rel=1e-9)
    assert [np.sum((low <= values) & (values < high)) for low, high in pairwise(edges)] == bins


def haversine_km(start, end):
    lon1, lat1 = math.radians(start[0]), math.radians(start[1])
    lon2, lat2 = math.radians(end[0]), math.radians(end[1])
    north, east = math.sin((lat2 - lat1) / 2), math.sin((lon2 - lon1) / 2)
    return (
        2 * 6371.0088 * math.asin(math.sqrt(north**2 + math.cos(lat1) * math.cos(lat2) * east**2))
    )


def test_g1_route_length():
    @sr.rowwise
    def route_km(lines):
        km = 0.0
        for line in lines:
            for i in range(1, len(line)):
                km += haversine_km(line[i - 1], line[i])
        return km

    km = route_km(table("chicago_bike_routes")["lines"])
    edges = [0, 0.1, 0.5, 1, 2, 5]
    assert_answers(km, 1061, 1025.08370363, 15.289910657, edges, [63, 436, 264, 171, 108])
    assert np.asarray(km).argmax() == 557


def distance_to_segment(point, start, end):
    x, y = point[0] - start[0], point[1] - start[1]
    dx, dy = end[0] - start[0], end[1] - start[1]
    squared = dx * dx + dy * dy
    along = min(1.0, max(0.0, (x * dx + y * dy) / squared)) if squared else 0.0
    return math.hypot(x - along * dx, y - along * dy)


def test_g2_simplified_lines():
    @sr.rowwise
    def kept_latitudes(line, tolerance):
        keep = np.zeros(len(line), dtype=bool)
        keep[0] = keep[-1] = True
        spans = [(0, len(line) - 1)]
        while spans:
            first, last = spans.pop()
            farthest, most = None, tolerance
            for i in range(first + 1, last):
                distance = distance_to_segment(line[i], line[first], line[last])
                if distance > most:
                    farthest, most = i, distance
            if farthest is not None:
                keep[farthest] = True
                spans.append((first, farthest))
                spans.append((farthest, last))
        return [line[i][1] for i in range(len(line)) if keep[i]]

    kept = kept_latitudes(table("chicago_bike_routes")["lines"].values, 1e-4)
    assert_answers(kept.lengths(), 1084, 2989, 93, [2, 3, 5, 10, 20, 100], [846, 164, 58, 12, 4])
    assert np.asarray(kept.flat_values).sum() == pytest.approx(125126.174485, rel=1e-9)


def test_g3_country_area():
    def ring_area(ring):
        x, y = ring[:, 0], ring[:, 1]
        return abs(np.sum(x[:-1] * y[1:] - x[1:] * y[:-1])) / 2

    @sr.rowwise
    def area(polygons):
        total = 0.0
        for rings in polygons:
            total += ring_area(rings[0]) - sum(ring_area(hole) for hole in rings[1:])
        return total

    countries = table("countries")
    areas = area(countries["polygons"])
    edges = [0, 1, 10, 100, 1000, 10000]
    assert_answers(areas, 177, 21496.990988, 6028.83619427, edges, [9, 61, 81, 22, 4])
    south_africa = countries["name"].tolist().index("South Africa")
    assert areas[south_africa] == pytest.approx(112.718523620, rel=1e-9)


def test_u5_final_level():
    @sr.rowwise
    def final_level(quantities):
        level = 0
        for quantity in quantities:
            level = min(500, max(0, level + quantity))
        return level

    levels = final_level(table("retail_customers")["quantity"])
    edges = [0, 1, 100, 250, 500, 501]
    assert_answers(levels, 4372, 1420970, 500, edges, [49, 633, 994, 1129, 1567])


def test_dimuon_mass():
    @sr.rowwise
    def pair_masses(pt, eta, phi, mass, charge):
        def momentum(i):
            p, h, f = float(pt[i]), float(eta[i]), float(phi[i])
            energy = math.hypot(p * math.cosh(h), float(mass[i]))
            return p * math.cos(f), p * math.sin(f), p * math.sinh(h), energy

        masses = []
        for i in range(len(pt)):
            for j in range(i + 1, len(pt)):
                if charge[i] != charge[j]:
                    px, py, pz, e = (a + b for a, b in zip(momentum(i), momentum(j)))
                    masses.append(math.sqrt(max(0.0, e * e - px * px - py * py - pz * pz)))
        return masses

    events = table("cms_dimuon_2012")
    columns = [events[f"Muon_{name}"] for name in ("pt", "eta", "phi", "mass", "charge")]
    masses = pair_masses(*columns).flat_values
    edges = [0, 2, 4, 12, 60, 120]
    assert_answers(masses, 1263, 30875.3800512, 523.903406627, edges, [233, 193, 185, 493, 151])
