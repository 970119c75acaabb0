"""The jobs in Awkward's array style. G2 and U5 have none."""

import awkward as ak
import numpy as np
from jobs import DAY, PAUSE, TODAY, Momentum, delta_r, haversine_km, transverse_mass


def load(table):
    """Without the option types, that hold no nulls, which would only slow Awkward down."""
    return ak.Array(_required(ak.from_arrow(table).layout))


def _required(layout):
    if layout.is_option:
        present = layout.project()
        return _required(present) if len(present) == len(layout) else layout
    if layout.is_record:
        return layout.copy(contents=[_required(field) for field in layout.contents])
    return layout.copy(content=_required(layout.content)) if layout.is_list else layout


def wide(x):
    return ak.values_astype(x, np.float64)


def p4(particles):
    return Momentum(*(wide(particles[name]) for name in Momentum._fields))


def pt_of(particles):
    return np.hypot(wide(particles.px), wide(particles.py))


def missing(events):
    return Momentum(wide(events.met_px), wide(events.met_py), 0.0, 0.0)


def q1(events):
    return missing(events).pt


def q2(events):
    return pt_of(events.jets)


def q3(events):
    pt = pt_of(events.jets)
    return pt[abs(np.arcsinh(wide(events.jets.pz) / pt)) < 1]


def q4(events):
    return missing(events).pt[ak.sum(pt_of(events.jets) > 40, axis=1) >= 2]


def q5(events):
    a, b = ak.unzip(ak.combinations(events.muons, 2))
    mass = (p4(a) + p4(b)).mass
    return missing(events).pt[ak.any((a.charge != b.charge) & (mass > 60) & (mass < 120), axis=1)]


def q6(events):
    trios = ak.combinations(events.jets[ak.num(events.jets) >= 3], 3)
    a, b, c = ak.unzip(trios)
    nearest = ak.argmin(abs((p4(a) + p4(b) + p4(c)).mass - 172.5), axis=1, keepdims=True)
    a, b, c = ak.unzip(trios[nearest][:, 0])
    return (p4(a) + p4(b) + p4(c)).pt, wide(np.maximum(np.maximum(a.btag, b.btag), c.btag))


def directions(particles):
    px, py = wide(particles.px), wide(particles.py)
    pt = np.hypot(px, py)
    return ak.zip({"pt": pt, "eta": np.arcsinh(wide(particles.pz) / pt), "phi": np.arctan2(py, px)})


def q7(events):
    jets = directions(events.jets)
    leptons = ak.concatenate([directions(events.electrons), directions(events.muons)], axis=1)
    jets, leptons = jets[jets.pt > 30], leptons[leptons.pt > 10]
    jet, lepton = ak.unzip(ak.cartesian([jets, leptons], nested=True))
    is_near = ak.any(delta_r(jet.eta, jet.phi, lepton.eta, lepton.phi) < 0.4, axis=2)
    return ak.sum(jets.pt[~is_near], axis=1)


def q8(events):
    events = events[ak.num(events.electrons) + ak.num(events.muons) >= 3]
    kinds = [ak.with_field(events[n], k, "kind") for k, n in enumerate(["electrons", "muons"])]
    leptons = ak.concatenate(kinds, axis=1)
    leptons["place"] = ak.local_index(leptons)
    pairs = ak.combinations(leptons, 2, fields=["a", "b"])
    pairs = pairs[(pairs.a.kind == pairs.b.kind) & (pairs.a.charge != pairs.b.charge)]
    has_pair = ak.num(pairs) > 0
    events, leptons, pairs = events[has_pair], leptons[has_pair], pairs[has_pair]
    nearest = ak.argmin(abs((p4(pairs.a) + p4(pairs.b)).mass - 91.2), axis=1, keepdims=True)
    best = pairs[nearest][:, 0]
    others = leptons[(leptons.place != best.a.place) & (leptons.place != best.b.place)]
    lead = others[ak.argmax(pt_of(others), axis=1, keepdims=True)][:, 0]
    return transverse_mass(p4(lead), missing(events))


def dimuon(events):
    pt, eta, phi = wide(events.Muon_pt), wide(events.Muon_eta), wide(events.Muon_phi)
    energy = np.hypot(pt * np.cosh(eta), wide(events.Muon_mass))
    momenta = Momentum(pt * np.cos(phi), pt * np.sin(phi), pt * np.sinh(eta), energy)
    a, b = ak.unzip(ak.combinations(ak.zip({**momenta._asdict(), "q": events.Muon_charge}), 2))
    return Momentum(*(a[name] + b[name] for name in Momentum._fields)).mass[a.q != b.q]


def g1(routes):
    lon, lat = routes.lines[..., 0], routes.lines[..., 1]
    km = haversine_km(lon[..., :-1], lat[..., :-1], lon[..., 1:], lat[..., 1:])
    return ak.sum(ak.sum(km, axis=-1), axis=-1)


def g3(countries):
    x, y = countries.polygons[..., 0], countries.polygons[..., 1]
    areas = abs(ak.sum(x[..., :-1] * y[..., 1:] - x[..., 1:] * y[..., :-1], axis=-1)) / 2
    return ak.sum(2 * areas[..., 0] - ak.sum(areas, axis=-1), axis=-1)


def u1(customers):
    return 1 + ak.sum(customers.time[:, 1:] - customers.time[:, :-1] > PAUSE, axis=1)


def session_starts(customers):
    """Awkward has no `diff` or `cumsum` along rows, so these work on the flat values."""
    times, lengths = ak.flatten(customers.time).to_numpy(), ak.num(customers.time).to_numpy()
    flags = np.diff(times, prepend=times[0]) > PAUSE
    flags[np.cumsum(lengths) - lengths] = True
    return times, flags, ak.sum(ak.unflatten(flags, lengths), axis=1)


def u2(customers):
    _, flags, counts = session_starts(customers)
    values = ak.flatten(customers.quantity * customers.price).to_numpy()
    return ak.unflatten(np.add.reduceat(values, np.flatnonzero(flags)), counts)


def u3(customers):
    times, flags, counts = session_starts(customers)
    starts = ak.unflatten(times[flags], counts)[counts > 1]
    gaps = ak.sort((starts[:, 1:] - starts[:, :-1]) / DAY)
    count, rows = ak.num(gaps), np.arange(len(gaps))
    return (gaps[rows, (count - 1) // 2] + gaps[rows, count // 2]) / 2


def u4(customers):
    ages = (TODAY - customers.time) / DAY
    return ak.sum(customers.quantity * customers.price * 0.5 ** (ages / 30), axis=1)


def u6(customers):
    bought = customers["item"][customers.quantity > 0][:, ::-1]
    codes = ak.str.to_categorical(bought).layout.content.index.data
    rows = np.repeat(np.arange(len(bought)), ak.num(bought).to_numpy())
    is_first = np.zeros(len(codes), bool)
    is_first[np.unique(rows << 32 | codes, return_index=True)[1]] = True
    return bought[ak.unflatten(is_first, ak.num(bought))][:, :10]
