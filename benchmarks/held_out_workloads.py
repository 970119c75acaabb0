"""Ten workloads of the same mix as `wider_workloads.py`, to time before any tuning for them.

    python benchmarks/race.py benchmarks/held_out_workloads.py --peers numba

They show whether gains on the other workloads carry over to code that the compiler has not met.
"""

import math

import numpy as np
from numba import prange
from wider.common import (
    CHUNKS,
    OnListsOfLists,
    OnRecords,
    longest_row,
    packed,
    rows_of_chunk,
    workloads_in,
)
from workloads import Workload, expert, in_order

# Bühlmann's sixteen tissues: nitrogen's half-time in minutes, and the limits that follow from it.
HALF_TIMES = np.array(
    [4, 8, 12.5, 18.5, 27, 38.3, 54.3, 77, 109, 146, 187, 239, 305, 390, 498, 635]
)
LIMIT_A, LIMIT_B = 2 / np.cbrt(HALF_TIMES), 1.005 - 1 / np.sqrt(HALF_TIMES)
UPTAKE_RATES = -math.log(2) / HALF_TIMES


class dive_ceiling(Workload):
    """The least depth in metres to which a diver may rise at the end of a logged dive."""

    style = "loop"
    scale = 0.05

    def columns(self, batch):
        return [batch.uniform(10, 40, "float64"), batch.uniform(0.1, 2, "float64")]

    @staticmethod
    def row(depths, minutes):
        ceiling = 0.0
        for half_time, a, b in zip(HALF_TIMES, LIMIT_A, LIMIT_B):
            nitrogen = 0.79
            for depth, dt in zip(depths, minutes):
                inhaled = 0.79 * (1 + depth / 10)
                nitrogen += (inhaled - nitrogen) * (1 - math.exp(-math.log(2) * dt / half_time))
            ceiling = max(ceiling, ((nitrogen - a) * b - 1) * 10)
        return ceiling

    @staticmethod
    @expert
    def kernel(off, depths, minutes):
        out = np.empty(len(off) - 1)
        for r in prange(len(out)):
            depth, dt, bars = depths[off[r] : off[r + 1]], minutes[off[r] : off[r + 1]], 1.0
            for tissue in range(16):
                rate, metres = UPTAKE_RATES[tissue], 0.0  # the depth that the tissue is used to
                for i in range(len(dt)):
                    metres = depth[i] + (metres - depth[i]) * math.exp(rate * dt[i])
                bars = max(bars, (0.79 + 0.079 * metres - LIMIT_A[tissue]) * LIMIT_B[tissue])
            out[r] = (bars - 1) * 10
        return out


class first_stockout(Workload):
    """The first day on which a shop that reorders at a fixed level runs out of an item, or -1."""

    style = "loop"
    scale = 2

    def columns(self, batch):
        return [batch.rng.poisson(6, batch.size).astype(np.int32)]

    @staticmethod
    def row(demand, reorder_level=38, full=100, lead_days=5):
        stock, on_order, due = full, 0, -1
        for day, wanted in enumerate(demand):
            if day == due:
                stock += on_order
                on_order = 0
            if wanted > stock:
                return day
            stock -= wanted
            if stock <= reorder_level and not on_order:
                on_order, due = full - stock, day + lead_days
        return -1

    @staticmethod
    @in_order
    def kernel(off, demands):
        out = np.empty(len(off) - 1, np.int64)
        for r in prange(len(out)):
            demand = demands[off[r] : off[r + 1]]
            stock, on_order, due, first = 100, 0, -1, -1
            for day in range(len(demand)):  # the only branch is the rare one that ends the row
                stock += (on_order if day == due else 0) - demand[day]
                if stock < 0:
                    first = day
                    break
                orders = (stock <= 38) & (day >= due)
                on_order = 100 - stock if orders else on_order
                due = day + 5 if orders else due
            out[r] = first
        return out


STEP_SIZES = np.round(np.geomspace(7, 32767, 89)).astype(np.int64)
INDEX_CHANGES = np.array([-1, -1, -1, -1, 2, 4, 6, 8])


def adpcm_moves():
    """At `16 * index + code`: the change in the sample, and 16 times the next index."""
    index, code = np.divmod(np.arange(89 * 16), 16)
    change = ((2 * (code & 7) + 1) * STEP_SIZES[index] >> 3) * np.where(code & 8, -1, 1)
    following = 16 * np.clip(index + INDEX_CHANGES[code & 7], 0, 88)
    return change.astype(np.int32), following.astype(np.uint16)


SAMPLE_CHANGES, NEXT_STATES = adpcm_moves()


class decode_adpcm(Workload):
    """The 16-bit samples of a sound clip, stored as adaptive differences of four bits each."""

    style = "loop"
    scale = 0.75

    def columns(self, batch):
        sizes = np.minimum(batch.rng.geometric(0.35, (2, batch.size)) - 1, 7)
        low, high = sizes + 8 * batch.rng.integers(0, 2, sizes.shape)
        return [(low + 16 * high).astype(np.uint8)]

    @staticmethod
    def row(clip):
        samples = []
        sample = index = 0
        for byte in clip:
            for code in (int(byte) & 15, int(byte) >> 4):
                change = (2 * (code & 7) + 1) * STEP_SIZES[index] >> 3
                sample += -change if code & 8 else change
                sample = max(-32768, min(32767, sample))
                index = max(0, min(88, index + INDEX_CHANGES[code & 7]))
                samples.append(sample)
        return np.array(samples, dtype=np.int16)

    @staticmethod
    @in_order
    def kernel(off, data):
        out = np.empty(2 * len(data), np.int16)
        for r in prange(len(off) - 1):
            clip, samples = data[off[r] : off[r + 1]], out[2 * off[r] : 2 * off[r + 1]]
            sample, state = 0, np.uint16(0)
            for i in range(len(clip)):
                for half in range(2):
                    move = np.uint32(state + (clip[i] >> 4 * half & 15))
                    sample = max(-32768, min(32767, sample + SAMPLE_CHANGES[move]))
                    samples[2 * i + half], state = sample, NEXT_STATES[move]
        return out


SITE_X, SITE_Y = 0.3, -0.2


class covers_site(OnListsOfLists, Workload):
    """Whether a region of a map, given as the rings of its islands and holes, covers a point."""

    style = "loop"
    scale = 0.125

    def columns(self, batch):
        corners = batch.rng.poisson(9, batch.size) + 3
        inner = np.concatenate([[0], np.cumsum(corners)])
        angle = 2 * np.pi * np.arange(inner[-1]) / np.repeat(corners, corners)
        x, y = np.repeat(batch.rng.normal(0, 1, (2, batch.size)), corners, axis=1)
        radius = batch.rng.uniform(0.5, 1.5, inner[-1])
        return [inner, x + radius * np.cos(angle), y + radius * np.sin(angle)]

    @staticmethod
    def row(rings_x, rings_y):
        inside = False
        for x, y in zip(rings_x, rings_y):
            j = len(x) - 1
            for i in range(len(x)):
                if (y[i] > SITE_Y) != (y[j] > SITE_Y):
                    crossing = x[i] + (SITE_Y - y[i]) * (x[j] - x[i]) / (y[j] - y[i])
                    if crossing > SITE_X:
                        inside = not inside
                j = i
        return inside

    @staticmethod
    @expert
    def kernel(off, inner, xs, ys):
        out = np.empty(len(off) - 1, np.bool_)
        for r in prange(len(out)):
            crossings = 0
            for ring in range(off[r], off[r + 1]):
                x, y = xs[inner[ring] : inner[ring + 1]], ys[inner[ring] : inner[ring + 1]]
                x0, y0 = x[-1] - SITE_X, y[-1] - SITE_Y
                for i in range(len(x)):  # the sign of a cross product needs no branch or division
                    x1, y1 = x[i] - SITE_X, y[i] - SITE_Y
                    crossings += ((y0 > 0) != (y1 > 0)) & ((x0 * y1 > x1 * y0) == (y1 > 0))
                    x0, y0 = x1, y1
            out[r] = crossings & 1
        return out


class clipped_flux(Workload):
    """A star's mean flux, after up to five rounds of dropping readings three deviations out."""

    style = "python"
    scale = 2

    def columns(self, batch):
        cosmic_rays = batch.rng.exponential(300, batch.size) * (batch.rng.random(batch.size) < 0.03)
        return [1000 + 10 * batch.normal("float64") + cosmic_rays]

    @staticmethod
    def row(fluxes):
        if len(fluxes) == 0:
            return 0.0
        for _ in range(5):
            good = np.abs(fluxes - fluxes.mean()) <= 3 * fluxes.std()
            if good.all():
                break
            fluxes = fluxes[good]
        return fluxes.mean()

    @staticmethod
    @expert
    def kernel(off, fluxes):
        out = np.empty(len(off) - 1)
        for r in prange(len(out)):
            x = fluxes[off[r] : off[r + 1]]
            mean, low, high, before = 0.0, -1e300, 1e300, -1
            for _ in range(6):  # what is left is always an interval, so nothing is copied
                count, total, squares = 0, 0.0, 0.0
                for i in range(len(x)):
                    good = (x[i] >= low) & (x[i] <= high)
                    offset = x[i] - mean if good else 0.0
                    count += good
                    total += offset
                    squares += offset * offset
                shift = total / max(count, 1)
                mean += shift
                if count == before or count <= 10:  # none of ten can be three deviations out
                    break
                reach = 3 * math.sqrt(squares / count - shift * shift)
                low, high, before = max(low, mean - reach), min(high, mean + reach), count
            out[r] = mean
        return out


class suppress_overlaps(OnRecords, Workload):
    """Which of a detector's boxes in an image survive non-maximum suppression, best first."""

    style = "python"
    scale = 0.125
    shapes = ("short", "medium", "tiny", "sparse")  # the work is quadratic in a row's length
    fields = ("score", "left", "top", "right", "bottom")

    def columns(self, batch):
        corner = batch.rng.integers(0, 300, (2, batch.size), dtype=np.int32)
        size = batch.rng.integers(80, 240, (2, batch.size), dtype=np.int32)
        return [batch.uniform(0, 1, "float32"), *corner, *(corner + size)]

    @staticmethod
    def row(boxes):
        def area(box):
            return (box.right - box.left) * (box.bottom - box.top)

        kept = []
        for i in np.argsort(-boxes["score"], kind="stable"):
            box = boxes[i]
            if box.score < 0.25:
                break
            for j in kept:
                other = boxes[j]
                width = min(box.right, other.right) - max(box.left, other.left)
                height = min(box.bottom, other.bottom) - max(box.top, other.top)
                shared = max(width, 0) * max(height, 0)
                if shared / (area(box) + area(other) - shared) > 0.5:
                    break
            else:
                kept.append(i)
        return kept

    @staticmethod
    @in_order
    def select(off, scores, left, top, right, bottom, counts, spaced):
        for chunk in prange(CHUNKS):
            first, last = rows_of_chunk(off, chunk)
            room = longest_row(off, first, last)
            order, kept = np.empty(room, np.int64), np.empty((5, room), np.int32)
            for r in range(first, last):
                score, likely, count = scores[off[r] : off[r + 1]], 0, 0
                for i in range(len(score)):  # on rows this short, counting beats a sort's branches
                    if score[i] >= 0.25:
                        rank = 0
                        for j in range(len(score)):
                            rank += (score[j] > score[i]) | (score[j] == score[i]) & (j < i)
                        order[rank] = i
                        likely += 1
                for rank in range(likely):
                    at = off[r] + order[rank]
                    x0, y0, x1, y1 = left[at], top[at], right[at], bottom[at]
                    area, hidden = (x1 - x0) * (y1 - y0), False
                    for k in range(count):
                        width = max(min(x1, kept[2, k]) - max(x0, kept[0, k]), 0)
                        height = max(min(y1, kept[3, k]) - max(y0, kept[1, k]), 0)
                        hidden |= np.int32(3 * width * height) > np.int32(area + kept[4, k])
                    kept[0, count], kept[1, count], kept[2, count] = x0, y0, x1
                    kept[3, count], kept[4, count], spaced[off[r] + count] = y1, area, order[rank]
                    count += not hidden
                counts[r + 1] = count

    @classmethod
    def kernel(cls, off, *columns):
        counts, spaced = np.zeros(len(off), np.int64), np.empty(off[-1], np.int64)
        cls.select(off, *columns, counts, spaced)
        return packed(off, counts, spaced)


class precipitable_water(OnRecords, Workload):
    """The millimetres of water in the air that a weather balloon rose through."""

    scale = 0.5
    fields = ("hectopascals", "celsius", "humidity")

    def columns(self, batch):
        level = np.arange(batch.size) - batch.offsets[batch.row_ids]
        height = (level + batch.uniform(0, 1, "float64")) / batch.lengths[batch.row_ids]
        celsius = 20 - 75 * height + batch.normal("float64")
        return [1013 * np.exp(-1.6 * height), celsius, batch.uniform(10, 100, "float64")]

    def whole(self, sr):
        def water(levels):
            saturated = 6.112 * np.exp(17.67 * levels.celsius / (levels.celsius + 243.5))
            vapour = saturated * levels.humidity / 100
            mixing_ratio = 0.622 * vapour / (levels.hectopascals - vapour)
            return -np.trapezoid(mixing_ratio, levels.hectopascals, axis=1) * 100 / 9.81

        return water

    @staticmethod
    @expert
    def kernel(off, hectopascals, celsius, humidity):
        out = np.empty(len(off) - 1)
        for r in prange(len(out)):
            lo, hi = off[r], off[r + 1]
            p, t, percent, total = hectopascals[lo:hi], celsius[lo:hi], humidity[lo:hi], 0.0
            for i in range(len(p)):
                vapour = 0.06112 * percent[i] * math.exp(17.67 * t[i] / (t[i] + 243.5))
                total += vapour / (p[i] - vapour) * (p[max(i - 1, 0)] - p[min(i + 1, len(p) - 1)])
            out[r] = total * (0.622 * 50 / 9.81)
        return out


class spectrum_vector(Workload):
    """A mass spectrum's peaks of at least 1% of its highest, weighted and scaled for a search."""

    def columns(self, batch):
        intensity = batch.rng.lognormal(8, 2, batch.size).astype("float32")
        return [batch.uniform(50, 1000, "float32"), intensity]

    def whole(self, sr):
        def vector(mz, intensity):
            strong = intensity >= 0.01 * np.max(intensity, axis=1, keepdims=True)
            weights = mz[strong] * np.sqrt(intensity[strong])
            return weights / np.linalg.norm(weights, axis=1, keepdims=True)

        return vector

    @staticmethod
    @expert
    def kernel(off, mzs, intensities):
        counts, cutoffs = np.zeros(len(off), np.int64), np.empty(len(off) - 1, np.float32)
        for r in prange(len(off) - 1):
            intensity, bits, count = intensities[off[r] : off[r + 1]], np.int32(0), 0
            for i in range(len(intensity)):  # positive floats order as their bits, which vectorise
                bits = max(bits, np.float32(intensity[i]).view(np.int32))
            cutoff = np.float32(0.01) * np.int32(bits).view(np.float32)
            for i in range(len(intensity)):
                count += intensity[i] >= cutoff
            counts[r + 1], cutoffs[r] = count, cutoff
        new = np.cumsum(counts)
        out = np.empty(new[-1], np.float32)
        for r in prange(len(off) - 1):
            mz, intensity = mzs[off[r] : off[r + 1]], intensities[off[r] : off[r + 1]]
            squares, cutoff, total = out[new[r] : new[r + 1]], cutoffs[r], np.float32(0)
            source = target = np.uint64(0)
            while target < len(squares):
                squares[target] = mz[source] * mz[source] * intensity[source]
                target += np.uint64(intensity[source] >= cutoff)
                source += np.uint64(1)
            for i in range(len(squares)):
                total += squares[i]
            for i in range(len(squares)):
                squares[i] = np.sqrt(squares[i] / total)
        return out


class rendering_grad(Workload):
    """Gradient of a volume rendering's squared errors, by the density at each sample of a ray."""

    style = "grad"
    scale = 1.25

    def columns(self, batch):
        densities = batch.rng.gamma(0.3, 10, batch.size).astype("float32")
        photo = batch.rng.random(batch.rows, np.float32)
        steps, shades = batch.uniform(0.01, 0.03, "float32"), batch.uniform(0, 1, "float32")
        return [densities, steps, shades, photo]

    def serrate(self):
        import serrate as sr

        @sr.rowwise
        def render(densities, steps, shades):
            pixel, light = 0.0, 1.0
            for density, step, shade in zip(densities, steps, shades):
                opacity = 1 - np.exp(-density * step)
                pixel += light * opacity * shade
                light *= 1 - opacity
                if light < 1e-4:
                    break
            return pixel + light  # the background is white

        def loss(densities, steps, shades, photo):
            return np.sum((render(densities, steps, shades) - photo) ** 2)

        gradient = sr.grad(loss)
        arrays = [*map(self.batch.serrate, self.data[:3]), sr.array(self.data[3])]
        return lambda: gradient(*arrays)

    @staticmethod
    @expert
    def kernel(off, densities, steps, shades, photo):
        out = np.empty_like(densities)
        for r in prange(len(photo)):
            lo, hi = off[r], off[r + 1]
            density, step, shade, g = densities[lo:hi], steps[lo:hi], shades[lo:hi], out[lo:hi]
            pixel, light, seen = np.float32(0), np.float32(1), len(g)
            for i in range(len(g)):
                passed = light * np.exp(-density[i] * step[i])
                pixel += (light - passed) * shade[i]
                light = passed
                g[i] = pixel + light * shade[i]  # what the pixel would be were this sample opaque
                if light < np.float32(1e-4):
                    seen = i + 1
                    break
            pixel += light
            error, hidden = np.float32(2) * (pixel - photo[r]), g[seen:]
            for i in range(seen):
                g[i] = error * step[i] * (g[i] - pixel)
            for i in range(len(hidden)):
                hidden[i] = 0
        return out


class mortality_grad(Workload):
    """Gradient of the present value of a book of life policies, by the death rate at each age."""

    style = "grad"
    death_rates = np.minimum(0.0002 + 0.00003 * 1.1 ** np.arange(111), 0.5)

    def columns(self, batch):
        ages, covers = batch.rng.integers(20, 65, batch.rows), batch.rng.uniform(1, 5, batch.rows)
        return [batch.uniform(20, 200, "float64"), ages, 100_000 * covers]

    def serrate(self):
        import serrate as sr

        @sr.rowwise
        def policy_value(premiums, entry_age, cover, *, death_rates):
            alive, discount, value = 1.0, 1.0, 0.0
            for month, premium in enumerate(premiums):
                dying = death_rates[min(entry_age + month // 12, 110)] / 12
                value += alive * discount * (premium - dying * cover)
                alive *= 1 - dying
                discount /= 1.0025
            return value

        def book_value(death_rates, *policies):
            return np.sum(policy_value(*policies, death_rates=death_rates))

        gradient = sr.grad(book_value)
        arrays = [self.batch.serrate(self.data[0]), *map(sr.array, self.data[1:])]
        return lambda: gradient(self.death_rates, *arrays)

    @staticmethod
    @expert
    def kernel(off, premiums, entry_ages, covers, death_rates):
        by_chunk = np.zeros((CHUNKS, len(death_rates)))
        for chunk in prange(CHUNKS):
            first, last = rows_of_chunk(off, chunk)
            by_rate, weights = by_chunk[chunk], np.empty(longest_row(off, first, last))
            for r in range(first, last):
                premium, cover = premiums[off[r] : off[r + 1]], covers[r]
                years, weight, later = (len(premium) + 11) // 12, 1.0, 0.0
                for year in range(years):
                    carried = (1 - death_rates[min(entry_ages[r] + year, 110)] / 12) / 1.0025
                    for month in range(12 * year, min(12 * year + 12, len(premium))):
                        weights[np.uint64(month)] = weight
                        weight *= carried
                for year in range(years - 1, -1, -1):  # `later` is the value of the months to come
                    age = min(entry_ages[r] + year, 110)
                    dying, lost = death_rates[age] / 12, 0.0
                    carried, claims = (1 - dying) / 1.0025, dying * cover
                    for month in range(min(12 * year + 12, len(premium)) - 1, 12 * year - 1, -1):
                        lost += weights[np.uint64(month)] * (cover + later / 1.0025)
                        later = premium[np.uint64(month)] - claims + carried * later
                    by_rate[age] -= lost / 12
        return by_chunk.sum(axis=0)

    def numba(self):
        return lambda: self.kernel(self.off, *self.data, self.death_rates)


WORKLOADS = workloads_in(globals())
