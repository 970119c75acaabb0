"""Jobs on collision events, routes and customers, each as a row function and in array style.

`ROWS` and `ARRAYS` hold compiled functions of one table. `job_answers.py` says what they must give.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

import serrate as sr

ROWS, ARRAYS = {}, {}


def rows(function):
    ROWS[function.__name__.removesuffix("_row")] = sr.rowwise(function)
    return function


def arrays(function):
    ARRAYS[function.__name__] = sr.jit(function)
    return function


# ---- Collision events ----


class Momentum(NamedTuple):
    """Of one particle, or of arrays of them."""

    px: float
    py: float
    pz: float
    e: float

    def __add__(self, other):
        return Momentum(
            self.px + other.px, self.py + other.py, self.pz + other.pz, self.e + other.e
        )

    @property
    def pt(self):
        return np.hypot(self.px, self.py)

    @property
    def eta(self):
        return np.arcsinh(self.pz / self.pt)

    @property
    def phi(self):
        return np.arctan2(self.py, self.px)

    @property
    def mass(self):
        return np.sqrt(np.maximum(0.0, self.e**2 - self.px**2 - self.py**2 - self.pz**2))


def wide(x):
    return x.astype(np.float64)


def p4(particle):
    return Momentum(wide(particle.px), wide(particle.py), wide(particle.pz), wide(particle.e))


def missing(event):
    return Momentum(wide(event.met_px), wide(event.met_py), 0.0, 0.0)


def delta_r(eta1, phi1, eta2, phi2):
    return np.hypot(eta1 - eta2, (phi1 - phi2 + math.pi) % (2 * math.pi) - math.pi)


def transverse_mass(lepton, met):
    return np.sqrt(2 * lepton.pt * met.pt * (1 - np.cos(lepton.phi - met.phi)))


@rows
def q1_row(event):
    return missing(event).pt


@arrays
def q1(events):
    return missing(events).pt


@rows
def q2_row(event):
    return [p4(jet).pt for jet in event.jets]


@arrays
def q2(events):
    return p4(events.jets).pt


@rows
def q3_row(event):
    return [jet.pt for jet in map(p4, event.jets) if abs(jet.eta) < 1]


@arrays
def q3(events):
    jets = p4(events.jets)
    return jets.pt[abs(jets.eta) < 1]


@rows
def q4_row(event):
    hard = sum(p4(jet).pt > 40 for jet in event.jets)
    return missing(event).pt if hard >= 2 else None


@arrays
def q4(events):
    return missing(events).pt[np.sum(p4(events.jets).pt > 40, axis=1) >= 2]


@rows
def q5_row(event):
    for a, b in itertools.combinations(event.muons, 2):
        if a.charge != b.charge and 60 < (p4(a) + p4(b)).mass < 120:
            return missing(event).pt
    return None


@arrays
def q5(events):
    a, b = sr.combinations(events.muons, 2)
    mass = (p4(a) + p4(b)).mass
    return missing(events).pt[np.any((a.charge != b.charge) & (mass > 60) & (mass < 120), axis=1)]


def total(trio):
    return p4(trio[0]) + p4(trio[1]) + p4(trio[2])


@rows
def q6_row(event):
    if len(event.jets) < 3:
        return None
    trios = itertools.combinations(event.jets, 3)
    best = min(trios, key=lambda trio: abs(total(trio).mass - 172.5))
    return total(best).pt, max(wide(jet.btag) for jet in best)


@arrays
def q6(events):
    trios = sr.combinations(events.jets[events.jets.lengths() >= 3], 3)
    nearest = np.argmin(abs(total(trios).mass - 172.5), axis=1, keepdims=True)
    a, b, c = (np.take_along_axis(member, nearest, axis=1)[:, 0] for member in trios)
    return total((a, b, c)).pt, wide(np.maximum(np.maximum(a.btag, b.btag), c.btag))


@rows
def q7_row(event):
    def is_isolated(jet):
        return not any(
            lepton.pt > 10 and delta_r(jet.eta, jet.phi, lepton.eta, lepton.phi) < 0.4
            for lepton in map(p4, itertools.chain(event.electrons, event.muons))
        )

    return sum((jet.pt for jet in map(p4, event.jets) if jet.pt > 30 and is_isolated(jet)), 0.0)


@arrays
def q7(events):
    jets, leptons = p4(events.jets), p4(np.concatenate([events.electrons, events.muons], axis=1))
    apart = delta_r(
        jets.eta[:, :, None], jets.phi[:, :, None], leptons.eta[:, None], leptons.phi[:, None]
    )
    is_near = np.any((leptons.pt[:, None] > 10) & (apart < 0.4), axis=2)
    return np.sum(np.where((jets.pt > 30) & ~is_near, jets.pt, 0.0), axis=1)


@rows
def q8_row(event):
    if len(event.electrons) + len(event.muons) < 3:
        return None
    pairs = [
        (a, b)
        for kind in (event.electrons, event.muons)
        for a, b in itertools.combinations(kind, 2)
        if a.charge != b.charge
    ]
    if not pairs:
        return None
    a, b = min(pairs, key=lambda pair: abs((p4(pair[0]) + p4(pair[1])).mass - 91.2))
    leptons = itertools.chain(event.electrons, event.muons)
    others = (p4(lepton) for lepton in leptons if lepton is not a and lepton is not b)
    return transverse_mass(max(others, key=lambda lepton: lepton.pt), missing(event))


@arrays
def q8(events):
    events = events[events.electrons.lengths() + events.muons.lengths() >= 3]
    kinds = [sr.with_field(events.electrons, "kind", 0), sr.with_field(events.muons, "kind", 1)]
    leptons = np.concatenate(kinds, axis=1)
    leptons = sr.with_field(leptons, "place", sr.local_index(leptons))
    a, b = sr.combinations(leptons, 2)
    is_pair = (a.kind == b.kind) & (a.charge != b.charge)
    gap = np.where(is_pair, abs((p4(a) + p4(b)).mass - 91.2), np.inf)
    nearest = np.argmin(gap, axis=1, keepdims=True)
    first, second = (np.take_along_axis(each.place, nearest, axis=1) for each in (a, b))
    pt = np.where((leptons.place != first) & (leptons.place != second), p4(leptons).pt, -1.0)
    lead = np.take_along_axis(leptons, np.argmax(pt, axis=1, keepdims=True), axis=1)[:, 0]
    return transverse_mass(p4(lead), missing(events))[np.any(is_pair, axis=1)]


def muon_momentum(pt, eta, phi, mass):
    pt, eta, phi = wide(pt), wide(eta), wide(phi)
    energy = np.hypot(pt * np.cosh(eta), wide(mass))
    return Momentum(pt * np.cos(phi), pt * np.sin(phi), pt * np.sinh(eta), energy)


@rows
def dimuon_row(event):
    momenta = map(muon_momentum, event.Muon_pt, event.Muon_eta, event.Muon_phi, event.Muon_mass)
    pairs = itertools.combinations(zip(momenta, event.Muon_charge), 2)
    return [(a + b).mass for (a, q), (b, r) in pairs if q != r]


@arrays
def dimuon(events):
    momenta = muon_momentum(events.Muon_pt, events.Muon_eta, events.Muon_phi, events.Muon_mass)
    a, b = sr.combinations(sr.with_field(sr.zip(momenta), "charge", events.Muon_charge), 2)
    return (p4(a) + p4(b)).mass[a.charge != b.charge]


# ---- Routes and polygons ----


def haversine_km(lon1, lat1, lon2, lat2):
    north, east = np.sin(np.radians(lat2 - lat1) / 2), np.sin(np.radians(lon2 - lon1) / 2)
    chord = north**2 + np.cos(np.radians(lat1)) * np.cos(np.radians(lat2)) * east**2
    return 2 * 6371.0088 * np.arcsin(np.sqrt(chord))


@rows
def g1_row(route):
    km = 0.0
    for line in route.lines:
        for i in range(1, len(line)):
            km += haversine_km(line[i - 1][0], line[i - 1][1], line[i][0], line[i][1])
    return km


@arrays
def g1(routes):
    lon, lat = routes.lines[..., 0], routes.lines[..., 1]
    return np.sum(haversine_km(lon[..., :-1], lat[..., :-1], lon[..., 1:], lat[..., 1:]), (1, 2))


def distance_to_segment(point, start, end):
    x, y = point[0] - start[0], point[1] - start[1]
    dx, dy = end[0] - start[0], end[1] - start[1]
    squared = dx * dx + dy * dy
    along = min(1.0, max(0.0, (x * dx + y * dy) / squared)) if squared else 0.0
    return math.hypot(x - along * dx, y - along * dy)


def simplified(line):
    keep = np.zeros(len(line), dtype=bool)
    keep[0] = keep[-1] = True
    spans = [(0, len(line) - 1)]
    while spans:
        first, last = spans.pop()
        farthest, most = None, 1e-4
        for i in range(first + 1, last):
            distance = distance_to_segment(line[i], line[first], line[last])
            if distance > most:
                farthest, most = i, distance
        if farthest is not None:
            keep[farthest] = True
            spans += [(first, farthest), (farthest, last)]
    return [(line[i][0], line[i][1]) for i in range(len(line)) if keep[i]]


@rows
def g2_row(route):
    return [simplified(line) for line in route.lines]


def ring_area(ring):
    x, y = ring[:, 0], ring[:, 1]
    return abs(np.sum(x[:-1] * y[1:] - x[1:] * y[:-1])) / 2


@rows
def g3_row(country):
    area = 0.0
    for rings in country.polygons:
        area += ring_area(rings[0]) - sum(ring_area(hole) for hole in rings[1:])
    return area


@arrays
def g3(countries):
    x, y = countries.polygons[..., 0], countries.polygons[..., 1]
    areas = abs(np.sum(x[..., :-1] * y[..., 1:] - x[..., 1:] * y[..., :-1], axis=-1)) / 2
    return np.sum(np.where(sr.local_index(areas) == 0, areas, -areas), axis=(1, 2))


# ---- Customers ----

PAUSE, DAY, TODAY = np.timedelta64(30, "m"), np.timedelta64(1, "D"), np.datetime64("2011-12-10")


@rows
def u1_row(customer):
    return 1 + np.sum(np.diff(customer.time) > PAUSE)


@arrays
def u1(customers):
    return 1 + np.sum(np.diff(customers.time) > PAUSE, axis=1)


@rows
def u2_row(customer):
    spent, previous = [], None
    for time, quantity, price in zip(customer.time, customer.quantity, customer.price):
        if previous is None or time - previous > PAUSE:
            spent.append(0.0)
        spent[-1] += quantity * price
        previous = time
    return spent


def session_starts(times):
    return (np.diff(times, prepend=times[:, :1]) > PAUSE) | (sr.local_index(times) == 0)


@arrays
def u2(customers):
    values = customers.quantity * customers.price
    return np.sum(sr.split_rows(values, session_starts(customers.time)), axis=2)


@rows
def u3_row(customer):
    times = customer.time
    starts = [times[0], *(b for a, b in itertools.pairwise(times) if b - a > PAUSE)]
    return np.median(np.diff(starts) / DAY) if len(starts) > 1 else None


@arrays
def u3(customers):
    gaps = np.diff(customers.time[session_starts(customers.time)]) / DAY
    return np.where(gaps.lengths() > 0, np.median(gaps, axis=1), None)


@rows
def u4_row(customer):
    ages = (TODAY - customer.time) / DAY
    return np.sum(customer.quantity * customer.price * 0.5 ** (ages / 30))


@arrays
def u4(customers):
    ages = (TODAY - customers.time) / DAY
    return np.sum(customers.quantity * customers.price * 0.5 ** (ages / 30), axis=1)


@rows
def u5_row(customer):
    level = 0
    for quantity in customer.quantity:
        level = min(500, max(0, level + quantity))
    return level


@rows
def u6_row(customer):
    recent = []
    for item, quantity in zip(reversed(customer["item"]), reversed(customer.quantity)):
        if quantity > 0 and item not in recent:
            recent.append(item)
            if len(recent) == 10:
                break
    return recent


@arrays
def u6(customers):
    bought = customers["item"][customers.quantity > 0][:, ::-1]
    _, firsts = np.unique(bought, return_index=True, axis=1)
    return np.take_along_axis(bought, np.sort(firsts)[:, :10], axis=1)
