"""Find the Z boson in collision events, as a peak in the mass of pairs of muons.

A file has an event a row. Either its column `muons` is a list of {px, py, pz, e, charge}, or it has
CMS's parallel lists Muon_pt, Muon_eta, Muon_phi, Muon_mass and Muon_charge. Momenta are in GeV.
"""

import argparse
import itertools
from pathlib import Path

import numpy as np
from plotting import figure

import serrate as sr

Z_MASS, Z_WIDTH = 91.19, 2.5


def mass(a, b):
    """Of two particles together. Compiled code calls this on records, and on arrays of them."""
    momentum_squared = (a.px + b.px) ** 2 + (a.py + b.py) ** 2 + (a.pz + b.pz) ** 2
    return np.sqrt(np.maximum((a.e + b.e) ** 2 - momentum_squared, 0))


# An array function works on all events at once. Here the result has a list for each event.
@sr.jit
def pair_masses(muons):
    a, b = sr.combinations(muons, 2)
    return mass(a, b)[a.charge != b.charge]


# A row function is plain Python for one event. `None` becomes a null.
@sr.rowwise
def nearest_to_z(muons):
    masses = [mass(a, b) for a, b in itertools.combinations(muons, 2) if a.charge != b.charge]
    return min(masses, key=lambda m: abs(m - Z_MASS), default=None)


def muons_of(events):
    events = events.astype(np.float64)  # every float field, since the squares in `mass` cancel
    if "muons" in events.fields:
        return events["muons"]
    # Ufuncs work on ragged columns, and `sr.zip` makes lists of records from parallel lists.
    pt, eta, phi = events["Muon_pt"], events["Muon_eta"], events["Muon_phi"]
    momenta = {"px": pt * np.cos(phi), "py": pt * np.sin(phi), "pz": pt * np.sinh(eta)}
    energy = np.hypot(pt * np.cosh(eta), events["Muon_mass"])
    return sr.zip({**momenta, "e": energy, "charge": events["Muon_charge"]})


def seeded_events(count=20_000):
    """Stray muons, and in half of the events the two from a Z boson at rest."""
    rng = np.random.default_rng(0)

    def muons(momenta, charges, lengths):
        columns = np.column_stack([momenta, np.linalg.norm(momenta, axis=1)]).astype(np.float32)
        fields = {**dict(zip(["px", "py", "pz", "e"], columns.T)), "charge": np.int32(charges)}
        return sr.Array.from_lengths(sr.zip(fields), lengths)

    strays, bosons = rng.poisson(1.0, count), rng.integers(0, 2, count)
    noise = muons(rng.normal(0, 15, (strays.sum(), 3)), rng.choice([-1, 1], strays.sum()), strays)
    masses = abs(Z_MASS + Z_WIDTH / 2 * rng.standard_cauchy((bosons.sum(), 1)))
    momenta = rng.normal(size=(len(masses), 3))
    momenta *= masses / 2 / np.linalg.norm(momenta, axis=1, keepdims=True)
    decays = [muons(sign * momenta, np.full(len(masses), sign), bosons) for sign in (1, -1)]
    return sr.array({"muons": np.concatenate([*decays, noise], axis=1)})


def main(path, plot):
    events = sr.read_parquet(path) if path else seeded_events()
    muons = muons_of(events)
    masses = np.asarray(sr.drop_null(pair_masses(muons).flat_values))
    print(f"{len(events):,} events have {len(masses):,} pairs of muons with opposite charges")

    nearest = nearest_to_z(muons)
    candidates = nearest[sr.fill_null(abs(nearest - Z_MASS) < 15, False)]
    print(f"{len(candidates):,} events have a pair within 15 GeV of the Z boson")
    print(f"The median mass of those pairs is {np.median(candidates):.1f} GeV")

    labels = {"xlabel": "Mass of the pair (GeV)", "ylabel": "Pairs per GeV", "yscale": "log"}
    with figure(plot, title="Pairs of muons with opposite charges", **labels) as axes:
        axes.hist(masses, bins=120, range=(0, 120))
        axes.axvline(Z_MASS, color="black", linestyle=":", label=f"Z boson, {Z_MASS} GeV")
        axes.legend(frameon=False)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", nargs="?", type=Path, help="a Parquet file; default: seeded events")
    parser.add_argument("--plot", type=Path, default="masses.png", help="default: %(default)s")
    try:
        main(**vars(parser.parse_args()))
    except (OSError, KeyError, ValueError) as error:
        parser.error(str(error))
