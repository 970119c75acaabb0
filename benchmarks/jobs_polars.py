"""The jobs in Polars, as lazy queries over exploded lists. G2 and U5 have none."""

import datetime
import math

import polars as pl
from polars import col

P4 = ["px", "py", "pz", "e"]
PAUSE, TODAY, DAY_MS = datetime.timedelta(minutes=30), datetime.datetime(2011, 12, 10), 86_400_000


def load(table):
    return pl.from_arrow(table)


def long(table, *names):
    """A line for each item of these lists, with the number of its row."""
    lists = table.lazy().select(*names).with_row_index("row")
    return lists.filter(col(names[0]).list.len() > 0).explode(*names)


def particles(events, name):
    return long(events, name).unnest(name).cast({pl.Float32: pl.Float64})


def hypot(x, y):
    return (x * x + y * y).sqrt()


def met(events):
    x, y = col("met_px").cast(pl.Float64), col("met_py").cast(pl.Float64)
    return events.lazy().select(met=hypot(x, y), met_phi=pl.arctan2(y, x)).with_row_index("row")


PT, PHI = hypot(col("px"), col("py")), pl.arctan2("py", "px")
ETA = (col("pz") / PT).arcsinh()


def summed(*suffixes):
    return [sum(col(name + suffix) for suffix in suffixes) for name in P4]


def mass(px, py, pz, e):
    return (e * e - px * px - py * py - pz * pz).clip(0).sqrt()


def pairs(lines):
    """The lines of each row, two at a time. The second's columns end in `_b`."""
    lines = lines.with_row_index("place")
    return lines.join(lines, on="row", suffix="_b").filter(col("place") < col("place_b"))


def result(query):
    return query.collect().to_series(-1)


def q1(events):
    return result(met(events).select("met"))


def q2(events):
    return result(particles(events, "jets").select(PT))


def q3(events):
    return result(particles(events, "jets").filter(ETA.abs() < 1).select(PT))


def met_of(events, rows):
    return result(met(events).join(rows, on="row", how="semi").select("met"))


def q4(events):
    counts = particles(events, "jets").filter(PT > 40).group_by("row").len()
    return met_of(events, counts.filter(col("len") >= 2))


def q5(events):
    is_near = mass(*summed("", "_b")).is_between(60, 120, closed="none")
    found = pairs(particles(events, "muons")).filter(col("charge") != col("charge_b"), is_near)
    return met_of(events, found)


def q6(events):
    jets = particles(events.filter(col("jets").list.len() >= 3), "jets")
    third = jets.with_row_index("place")
    trios = pairs(jets).join(third, on="row", suffix="_c").filter(col("place_b") < col("place_c"))
    total = summed("", "_b", "_c")
    trios = trios.select(
        "row",
        gap=(mass(*total) - 172.5).abs(),
        pt=hypot(*total[:2]),
        btag=pl.max_horizontal("btag", "btag_b", "btag_c"),
    )
    best = trios.group_by("row").agg(col("pt", "btag").get(col("gap").arg_min())).collect()
    return best["pt"], best["btag"]


def leptons(events):
    kinds = enumerate(["electrons", "muons"])
    return pl.concat([particles(events, name).with_columns(kind=k) for k, name in kinds])


def q7(events):
    jets = particles(events, "jets").select("row", pt=PT, eta=ETA, phi=PHI).filter(col("pt") > 30)
    jets = jets.with_row_index("jet")
    hard = leptons(events).filter(PT > 10).select("row", eta_b=ETA, phi_b=PHI)
    turn = (col("phi") - col("phi_b") + math.pi) % (2 * math.pi) - math.pi
    near = jets.join(hard, on="row").filter(hypot(col("eta") - col("eta_b"), turn) < 0.4)
    sums = jets.join(near, on="jet", how="anti").group_by("row").agg(col("pt").sum())
    everything = pl.LazyFrame().select(row=pl.int_range(len(events), dtype=pl.UInt32))
    return result(everything.join(sums, on="row", how="left").select(col("pt").fill_null(0)))


def q8(events):
    events = events.filter(col("electrons").list.len() + col("muons").list.len() >= 3)
    found = pairs(leptons(events))
    found = found.filter(col("kind") == col("kind_b"), col("charge") != col("charge_b"))
    nearest = (mass(*summed("", "_b")) - 91.2).abs().arg_min()
    best = found.group_by("row").agg(a=col("place").get(nearest), b=col("place_b").get(nearest))
    others = leptons(events).with_row_index("place").join(best, on="row")
    others = others.filter(col("place") != col("a"), col("place") != col("b"))
    others = others.select("row", pt=PT, phi=PHI)
    lead = others.group_by("row").agg(col("pt", "phi").get(col("pt").arg_max()))
    squared = 2 * col("pt") * col("met") * (1 - (col("phi") - col("met_phi")).cos())
    return result(lead.join(met(events), on="row").select(squared.sqrt()))


def dimuon(events):
    pt, eta, phi = col("Muon_pt"), col("Muon_eta"), col("Muon_phi")
    muons = long(events, *events.columns).cast({pl.Float32: pl.Float64})
    muons = muons.select(
        "row",
        q="Muon_charge",
        px=pt * phi.cos(),
        py=pt * phi.sin(),
        pz=pt * eta.sinh(),
        e=hypot(pt * eta.cosh(), col("Muon_mass")),
    )
    return result(pairs(muons).filter(col("q") != col("q_b")).select(mass(*summed("", "_b"))))


def continuing(name):
    return col(name) == col(name).shift()


def g1(routes):
    points = long(routes, "lines").with_row_index("line").explode("lines")
    lon, lat = (col("lines").list.get(k).radians() for k in (0, 1))
    points = points.select("row", "line", lon=lon, lat=lat)
    lon, lat = col("lon"), col("lat")
    chord = (lat.diff() / 2).sin() ** 2 + lat.cos() * lat.shift().cos() * (
        lon.diff() / 2
    ).sin() ** 2
    km = pl.when(continuing("line")).then(2 * 6371.0088 * chord.sqrt().arcsin())
    return result(points.select("row", km=km).group_by("row").agg(col("km").sum()))


def g3(countries):
    rings = long(countries, "polygons").with_row_index("polygon").explode("polygons")
    sign = pl.when(continuing("polygon")).then(-0.5).otherwise(0.5)
    rings = rings.with_columns(sign=sign).with_row_index("ring")
    x, y = (col("polygons").arr.get(k) for k in (0, 1))
    cross = pl.when(continuing("ring")).then(x.shift() * y - x * y.shift())
    points = rings.select("ring", "polygons").explode("polygons").select("ring", cross=cross)
    areas = points.group_by("ring").agg(col("cross").sum().abs())
    areas = areas.join(rings.select("ring", "row", "sign"), on="ring")
    return result(areas.group_by("row").agg((col("cross") * col("sign")).sum()))


STARTS = (col("time").diff() > PAUSE).fill_null(True) | ~continuing("row")
VALUE = col("quantity") * col("price")


def u1(customers):
    flags = long(customers, "time").select("row", starts=STARTS)
    return result(flags.group_by("row").agg(col("starts").sum()))


def u2(customers):
    lines = long(customers, "time", "quantity", "price")
    lines = lines.select("row", session=STARTS.cum_sum(), value=VALUE)
    sessions = lines.group_by("session", maintain_order=True)
    sessions = sessions.agg(col("row").first(), col("value").sum())
    return result(sessions.group_by("row").agg("value"))


def u3(customers):
    days = col("time").diff().dt.total_milliseconds() / DAY_MS
    gaps = long(customers, "time").filter(STARTS).with_columns(days=days).filter(continuing("row"))
    return result(gaps.group_by("row").agg(col("days").median()))


def u4(customers):
    ages = (TODAY - col("time")).dt.total_milliseconds() / DAY_MS
    lines = long(customers, "time", "quantity", "price")
    lines = lines.select("row", value=VALUE * 0.5 ** (ages / 30))
    return result(lines.group_by("row").agg(col("value").sum()))


def u6(customers):
    recent = col("item").filter(col("quantity") > 0).reverse().unique(maintain_order=True).head(10)
    return result(long(customers, "item", "quantity").group_by("row").agg(recent))
