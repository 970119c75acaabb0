"""Computational geometry, on rows of points."""

import heapq
import math
from collections import Counter, deque
from dataclasses import dataclass
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np

from programs.cases import case

EARTH_RADIUS_KM = 6371.0088
NEIGHBOURS = [(1, 0), (-1, 0), (0, 1), (0, -1)]


class Point(NamedTuple):
    x: float
    y: float


@dataclass(frozen=True)
class Vec:
    x: float
    y: float

    def __sub__(self, other):
        return Vec(self.x - other.x, self.y - other.y)

    def dot(self, other):
        return self.x * other.x + self.y * other.y

    def cross(self, other):
        return self.x * other.y - self.y * other.x


def orientation(o, a, b):
    return (a[0] - o[0]) * (b[1] - o[1]) - (a[1] - o[1]) * (b[0] - o[0])


@case("rowwise", "core", "polygon")
def shoelace_area(vertices):
    if len(vertices) < 3:
        return 0.0
    x, y = vertices[:, 0], vertices[:, 1]
    return 0.5 * abs(np.dot(x, np.roll(y, -1)) - np.dot(y, np.roll(x, -1)))


@case("rowwise", "core", "polygon")
def polygon_centroid(poly):
    n = len(poly)
    if n < 3:
        raise ValueError(f"a polygon needs at least 3 vertices, got {n}")
    area = cx = cy = 0.0
    for i in range(n):
        x0, y0 = poly[i]
        x1, y1 = poly[(i + 1) % n]
        step = x0 * y1 - x1 * y0
        area += step / 2
        cx += (x0 + x1) * step
        cy += (y0 + y1) * step
    return Point(cx / (6 * area), cy / (6 * area))


@case("rowwise", "core", "cell")
def convex_hull(points):
    points = sorted(set(map(tuple, points)))
    if len(points) <= 1:
        return points

    def half(sequence):
        chain = []
        for p in sequence:
            while len(chain) >= 2 and orientation(chain[-2], chain[-1], p) <= 0:
                chain.pop()
            chain.append(p)
        return chain[:-1]

    return half(points) + half(reversed(points))


@case("rowwise", "core", "xy")
def closest_pair_distance(points):
    """The smallest distance between two of the points, if there are two."""
    pairs = combinations(points.tolist(), 2)
    return min((math.dist(p, q) for p, q in pairs), default=None)


def haversine(lat1, lon1, lat2, lon2):
    lat1, lon1, lat2, lon2 = map(math.radians, (lat1, lon1, lat2, lon2))
    a = math.sin((lat2 - lat1) / 2) ** 2
    a += math.cos(lat1) * math.cos(lat2) * math.sin((lon2 - lon1) / 2) ** 2
    return 2 * EARTH_RADIUS_KM * math.asin(math.sqrt(a))


@case("rowwise", "core", "gps")
def trip_summary(track):
    legs = [haversine(*a, *b) for a, b in pairwise(track)]
    return {
        "distance_km": math.fsum(legs),
        "longest_leg_km": max(legs, default=0.0),
        "stops": sum(leg < 2.0 for leg in legs),
    }


@case("rowwise", "core", "xy", epsilon=1.5)
def douglas_peucker(points, epsilon):
    def simplify(lo, hi):
        base = math.hypot(*(points[hi] - points[lo]))
        farthest, index = 0.0, lo
        for i in range(lo + 1, hi):
            d = abs(orientation(points[lo], points[hi], points[i])) / base
            if d > farthest:
                farthest, index = d, i
        if farthest > epsilon:
            return simplify(lo, index)[:-1] + simplify(index, hi)
        return [lo, hi]

    if len(points) < 3:
        return list(range(len(points)))
    return simplify(0, len(points) - 1)


@case("rowwise", "core", "polygon")
def is_convex(poly):
    corners = [Vec(x, y) for x, y in poly]
    signs = set()
    for i, here in enumerate(corners):
        before, earlier = corners[i - 1], corners[(i - 2) % len(corners)]
        signs.add((before - earlier).cross(here - before) > 0)
    return len(corners) >= 3 and len(signs) == 1


@case("rowwise", "core", "xy", "real[]", "real[]")
def distance_to_polyline(line, px, py):
    p = Vec(px, py)
    best = float("inf")
    for k in range(len(line) - 1):
        a, b = Vec(*line[k]), Vec(*line[k + 1])
        ab, ap = b - a, p - a
        t = max(0.0, min(1.0, ap.dot(ab) / ab.dot(ab)))
        best = min(best, math.hypot(ap.x - t * ab.x, ap.y - t * ab.y))
    return best


@case("rowwise", "core", "polygon", limit=0.5)
def clip_to_half_plane(subject, limit):
    """One pass of Sutherland-Hodgman: keep the part with x <= limit."""
    output = []
    for i in range(len(subject)):
        prev, cur = Point(*subject[i - 1]), Point(*subject[i])
        if (prev.x <= limit) != (cur.x <= limit):
            t = (limit - prev.x) / (cur.x - prev.x)
            output.append(Point(limit, prev.y + t * (cur.y - prev.y)))
        if cur.x <= limit:
            output.append(cur)
    return output


@case("rowwise", "core", "i64[]", "i64[]", "i64[]", "i64[]")
def bresenham(x0, y0, x1, y1):
    dx, dy = abs(x1 - x0), -abs(y1 - y0)
    sx = 1 if x0 < x1 else -1
    sy = 1 if y0 < y1 else -1
    error = dx + dy
    pixels = []
    while True:
        pixels.append((x0, y0))
        if x0 == x1 and y0 == y1:
            return pixels
        doubled = 2 * error
        if doubled >= dy:
            error += dy
            x0 += sx
        if doubled <= dx:
            error += dx
            y0 += sy


@case("rowwise", "core", "cell")
def max_points_on_a_line(cells):
    points = list(dict.fromkeys((int(x), int(y)) for x, y in cells))
    best = min(len(points), 1)
    for i, (x1, y1) in enumerate(points):
        slopes = Counter()
        for x2, y2 in points[i + 1 :]:
            dx, dy = x2 - x1, y2 - y1
            g = math.gcd(dx, dy)
            if (dx, dy) < (0, 0):
                g = -g
            slopes[dx // g, dy // g] += 1
        if slopes:
            best = max(best, 1 + max(slopes.values()))
    return best


@case("rowwise", "core", "cell")
def count_islands(cells):
    land = {(x, y) for x, y in cells}
    islands = 0
    while land:
        islands += 1
        queue = deque([land.pop()])
        while queue:
            x, y = queue.popleft()
            for dx, dy in NEIGHBOURS:
                if (step := (x + dx, y + dy)) in land:
                    land.remove(step)
                    queue.append(step)
    return islands


@case("rowwise", "core", "xy", k=3)
def k_nearest_to_origin(points, k):
    heap = []
    for i, (x, y) in enumerate(points):
        heapq.heappush(heap, (-(x * x + y * y), i))
        if len(heap) > k:
            heapq.heappop(heap)
    return [i for _, i in sorted(heap, reverse=True)]


@case("rowwise", "core", "xy+", "xy+")
def hausdorff_distance(a, b):
    distances = np.linalg.norm(a[:, None, :] - b[None, :, :], axis=-1)
    forward = distances.min(axis=1).max()
    backward = distances.min(axis=0).max()
    return max(forward, backward)


@case("rowwise", "core", "xy+", t=0.3)
def de_casteljau(control, t):
    points = [list(p) for p in control[:8]]
    while len(points) > 1:
        points = [
            [(1 - t) * u + t * v for u, v in zip(p, q, strict=True)] for p, q in pairwise(points)
        ]
    return tuple(points[0])


class DisjointSet:
    def __init__(self, n):
        self.parent = list(range(n))

    def find(self, a):
        while self.parent[a] != a:
            self.parent[a] = self.parent[self.parent[a]]
            a = self.parent[a]
        return a

    def union(self, a, b):
        a, b = self.find(a), self.find(b)
        self.parent[a] = b
        return a != b


@case("rowwise", "core", "cell")
def cost_to_connect_points(cells):
    pts = cells.tolist()
    edges = sorted(
        (abs(pts[i][0] - pts[j][0]) + abs(pts[i][1] - pts[j][1]), i, j)
        for i in range(len(pts))
        for j in range(i)
    )
    forest = DisjointSet(len(pts))
    return sum(cost for cost, i, j in edges if forest.union(i, j))


@case("rowwise", "core", "xy")
def principal_axis_degrees(points):
    if points.shape[0] < 2:
        return None
    cov = np.cov(points.T)
    angle = 0.5 * np.arctan2(2 * cov[0, 1], cov[0, 0] - cov[1, 1])
    return np.degrees(angle)


@case("jit", "core", "real[n,3]", k=4)
def farthest_point_sampling(cloud, k):
    chosen = np.zeros(k, dtype=int)
    nearest = np.full(len(cloud), np.inf)
    for i in range(1, k):
        d = np.sum((cloud - cloud[chosen[i - 1]]) ** 2, axis=1)
        nearest = np.minimum(nearest, d)
        if nearest.max() == 0:
            break
        chosen[i] = np.argmax(nearest)
    return chosen


@case("jit", "core", "real[4]", "real[4]", "prob[]")
def quaternion_slerp(q0, q1, t):
    q0 = q0 / np.linalg.norm(q0)
    q1 = q1 / np.linalg.norm(q1)
    dot = np.dot(q0, q1)
    if dot < 0:
        q1, dot = -q1, -dot
    if dot > 0.9995:
        blend = q0 + t * (q1 - q0)
        return blend / np.linalg.norm(blend)
    theta = np.arccos(dot)
    return (np.sin((1 - t) * theta) * q0 + np.sin(t * theta) * q1) / np.sin(theta)


@case("jit", "core", "real[5,3]")
def gram_schmidt(vectors):
    basis = []
    for v in vectors:
        w = v - sum(np.dot(v, b) * b for b in basis)
        if np.linalg.norm(w) > 1e-6:
            basis.append(w / np.linalg.norm(w))
    return np.array(basis)
