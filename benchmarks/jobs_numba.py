"""The jobs as Numba loops over Awkward arrays, writing into NumPy buffers made beforehand."""

import math

import awkward as ak
import numpy as np
from jobs import DAY, PAUSE, TODAY
from jobs_awkward import load
from numba import njit

__all__ = ["load"]


def count_of(lists):
    return int(ak.sum(ak.num(lists)))


@njit
def p4(particle):
    px, py = np.float64(particle.px), np.float64(particle.py)
    return px, py, np.float64(particle.pz), np.float64(particle.e)


@njit
def add(a, b):
    return a[0] + b[0], a[1] + b[1], a[2] + b[2], a[3] + b[3]


@njit
def pt(p):
    return math.hypot(p[0], p[1])


@njit
def eta(p):
    return math.asinh(p[2] / pt(p))


@njit
def mass(p):
    return math.sqrt(max(0.0, p[3] ** 2 - p[0] ** 2 - p[1] ** 2 - p[2] ** 2))


@njit
def met(event):
    return math.hypot(np.float64(event.met_px), np.float64(event.met_py))


@njit
def q1(events):
    out = np.empty(len(events))
    for k, event in enumerate(events):
        out[k] = met(event)
    return out


@njit
def _jet_pts(jets, out, central):
    n = 0
    for row in jets:
        for jet in row:
            if not central or abs(eta(p4(jet))) < 1:
                out[n] = pt(p4(jet))
                n += 1
    return out[:n]


def q2(events):
    return _jet_pts(events.jets, np.empty(count_of(events.jets)), False)


def q3(events):
    return _jet_pts(events.jets, np.empty(count_of(events.jets)), True)


@njit
def q4(events):
    out, n = np.empty(len(events)), 0
    for event in events:
        hard = 0
        for jet in event.jets:
            hard += pt(p4(jet)) > 40
        if hard >= 2:
            out[n] = met(event)
            n += 1
    return out[:n]


@njit
def _has_pair(muons):
    for i in range(len(muons)):
        for j in range(i + 1, len(muons)):
            a, b = muons[i], muons[j]
            if a.charge != b.charge and 60 < mass(add(p4(a), p4(b))) < 120:
                return True
    return False


@njit
def q5(events):
    out, n = np.empty(len(events)), 0
    for event in events:
        if _has_pair(event.muons):
            out[n] = met(event)
            n += 1
    return out[:n]


@njit
def q6(events):
    pts, tags, n = np.empty(len(events)), np.empty(len(events)), 0
    for event in events:
        jets, least = event.jets, np.inf
        for i in range(len(jets)):
            for j in range(i + 1, len(jets)):
                for k in range(j + 1, len(jets)):
                    total = add(add(p4(jets[i]), p4(jets[j])), p4(jets[k]))
                    gap = abs(mass(total) - 172.5)
                    if gap < least:
                        least, pts[n] = gap, pt(total)
                        tags[n] = max(jets[i]["btag"], jets[j]["btag"], jets[k]["btag"])
        n += len(jets) >= 3
    return pts[:n], tags[:n]


@njit
def _is_near(jet, leptons):
    for each in leptons:
        lepton = p4(each)
        if pt(lepton) > 10:
            turn = math.atan2(jet[1], jet[0]) - math.atan2(lepton[1], lepton[0])
            if math.hypot(eta(jet) - eta(lepton), (turn + math.pi) % (2 * math.pi) - math.pi) < 0.4:
                return True
    return False


@njit
def q7(events):
    out = np.zeros(len(events))
    for k, event in enumerate(events):
        for each in event.jets:
            jet = p4(each)
            if pt(jet) > 30 and not (_is_near(jet, event.electrons) or _is_near(jet, event.muons)):
                out[k] += pt(jet)
    return out


@njit
def _best_pair(leptons, start, best):
    for i in range(len(leptons)):
        for j in range(i + 1, len(leptons)):
            if leptons[i].charge != leptons[j].charge:
                gap = abs(mass(add(p4(leptons[i]), p4(leptons[j]))) - 91.2)
                best = (gap, start + i, start + j) if gap < best[0] else best
    return best


@njit
def _lead(leptons, start, pair, lead):
    for i in range(len(leptons)):
        if start + i != pair[1] and start + i != pair[2] and pt(p4(leptons[i])) > pt(lead):
            lead = p4(leptons[i])
    return lead


@njit
def q8(events):
    out, n = np.empty(len(events)), 0
    for event in events:
        electrons, muons = event.electrons, event.muons
        if len(electrons) + len(muons) < 3:
            continue
        pair = _best_pair(muons, len(electrons), _best_pair(electrons, 0, (np.inf, -1, -1)))
        if pair[1] >= 0:
            lead = _lead(
                muons, len(electrons), pair, _lead(electrons, 0, pair, (0.0, 0.0, 0.0, 0.0))
            )
            met_phi = math.atan2(np.float64(event.met_py), np.float64(event.met_px))
            turn = math.atan2(lead[1], lead[0]) - met_phi
            out[n] = math.sqrt(2 * pt(lead) * met(event) * (1 - math.cos(turn)))
            n += 1
    return out[:n]


@njit
def _dimuon(events, out, momenta):
    n = 0
    for event in events:
        charges = event.Muon_charge
        for i in range(len(charges)):
            p, h = np.float64(event.Muon_pt[i]), np.float64(event.Muon_eta[i])
            f, m = np.float64(event.Muon_phi[i]), np.float64(event.Muon_mass[i])
            momenta[i, 0], momenta[i, 1] = p * math.cos(f), p * math.sin(f)
            momenta[i, 2], momenta[i, 3] = p * math.sinh(h), math.hypot(p * math.cosh(h), m)
        for i in range(len(charges)):
            for j in range(i + 1, len(charges)):
                if charges[i] != charges[j]:
                    out[n] = mass(add(momenta[i], momenta[j]))
                    n += 1
    return out[:n]


def dimuon(events):
    counts = ak.num(events.Muon_pt).to_numpy()
    out = np.empty(np.sum(counts * (counts - 1) // 2))
    return _dimuon(events, out, np.empty((counts.max(), 4)))


@njit
def g1(routes):
    out = np.zeros(len(routes))
    for k, route in enumerate(routes):
        for line in route.lines:
            for i in range(1, len(line)):
                a, b = line[i - 1], line[i]
                north = math.sin(math.radians(b[1] - a[1]) / 2)
                east = math.sin(math.radians(b[0] - a[0]) / 2)
                across = math.cos(math.radians(a[1])) * math.cos(math.radians(b[1]))
                out[k] += 2 * 6371.0088 * math.asin(math.sqrt(north**2 + across * east**2))
    return out


@njit
def _keep(line, keep):
    keep[0] = keep[len(line) - 1] = True
    spans = [(0, len(line) - 1)]
    while spans:
        first, last = spans.pop()
        x0, y0 = line[first][0], line[first][1]
        dx, dy = line[last][0] - x0, line[last][1] - y0
        squared, farthest, most = dx * dx + dy * dy, -1, 1e-4
        for i in range(first + 1, last):
            x, y = line[i][0] - x0, line[i][1] - y0
            along = min(1.0, max(0.0, (x * dx + y * dy) / squared)) if squared else 0.0
            distance = math.hypot(x - along * dx, y - along * dy)
            if distance > most:
                farthest, most = i, distance
        if farthest >= 0:
            keep[farthest] = True
            spans.append((first, farthest))
            spans.append((farthest, last))


@njit
def _g2(lines, keep, points):
    counts, n = np.zeros(len(lines), np.int64), 0
    for k, line in enumerate(lines):
        keep[: len(line)] = False
        _keep(line, keep)
        for i in range(len(line)):
            if keep[i]:
                points[n, 0], points[n, 1] = line[i][0], line[i][1]
                n, counts[k] = n + 1, counts[k] + 1
    return points[:n], counts


def g2(routes):
    lines = ak.flatten(routes.lines)
    kept = _g2(lines, np.empty(ak.max(ak.num(lines)), bool), np.empty((count_of(lines), 2)))
    return ak.unflatten(ak.unflatten(*kept), ak.num(routes.lines))


@njit
def g3(countries):
    out = np.zeros(len(countries))
    for k, country in enumerate(countries):
        for rings in country.polygons:
            for r, ring in enumerate(rings):
                twice = 0.0
                for i in range(1, len(ring)):
                    twice += ring[i - 1][0] * ring[i][1] - ring[i][0] * ring[i - 1][1]
                out[k] += abs(twice) / (-2 if r else 2)
    return out


@njit
def u1(customers):
    out = np.ones(len(customers), np.int64)
    for k, customer in enumerate(customers):
        times = customer.time
        for i in range(1, len(times)):
            out[k] += times[i] - times[i - 1] > PAUSE
    return out


@njit
def _u2(customers, out):
    counts, n = np.zeros(len(customers), np.int64), -1
    for k, customer in enumerate(customers):
        times, quantities, prices = customer.time, customer.quantity, customer.price
        for i in range(len(times)):
            if i == 0 or times[i] - times[i - 1] > PAUSE:
                n, counts[k] = n + 1, counts[k] + 1
                out[n] = 0.0
            out[n] += quantities[i] * prices[i]
    return out[: n + 1], counts


def u2(customers):
    return ak.unflatten(*_u2(customers, np.empty(count_of(customers.time))))


@njit
def _u3(customers, gaps):
    out, n = np.empty(len(customers)), 0
    for customer in customers:
        times, count = customer.time, 0
        start = times[0]
        for i in range(1, len(times)):
            if times[i] - times[i - 1] > PAUSE:
                gaps[count] = (times[i] - start) / DAY
                start, count = times[i], count + 1
        if count:
            out[n] = np.median(gaps[:count])
            n += 1
    return out[:n]


def u3(customers):
    return _u3(customers, np.empty(ak.max(ak.num(customers.time))))


@njit
def u4(customers):
    out = np.zeros(len(customers))
    for k, customer in enumerate(customers):
        times, quantities, prices = customer.time, customer.quantity, customer.price
        for i in range(len(times)):
            out[k] += quantities[i] * prices[i] * 0.5 ** ((TODAY - times[i]) / DAY / 30)
    return out


@njit
def u5(customers):
    out = np.empty(len(customers), np.int64)
    for k, customer in enumerate(customers):
        level = 0
        for quantity in customer.quantity:
            level = min(500, max(0, level + quantity))
        out[k] = level
    return out


@njit
def _is_same(a, b):
    if len(a) != len(b):
        return False
    for i in range(len(a)):  # noqa: SIM110
        if a[i] != b[i]:
            return False
    return True


@njit
def _u6(items, quantities):
    places, counts, n = np.empty(10 * len(items), np.int64), np.zeros(len(items), np.int64), 0
    for k in range(len(items)):
        row, bought, first = items[k], quantities[k], n
        for i in range(len(row) - 1, -1, -1):
            is_new = bought[i] > 0
            for j in range(first, n):
                is_new = is_new and not _is_same(row[i], row[places[j]])
            if is_new:
                places[n] = i
                n += 1
                if n - first == 10:
                    break
        counts[k] = n - first
    return places[:n], counts


def u6(customers):
    """The strings are compared as bytes, since Numba would decode each through Python."""
    encoded = ak.without_parameters(customers["item"])
    return customers["item"][ak.unflatten(*_u6(encoded, customers.quantity))]
