"""Ten workloads of the same mix as `wider_workloads.py`, to time before any tuning for them.

    python benchmarks/race.py benchmarks/held_out_workloads.py --peers numba

They show whether gains on the other workloads carry over to code that the compiler has not met.
"""

import math

import numpy as np
from numba import prange
from wider_workloads import (
    CHUNKS,
    OnListsOfLists,
    OnRecords,
    find_slot,
    longest_row,
    packed,
    random_bases,
    random_walk,
    rows_of_chunk,
    table_size,
    workloads_in,
)
from workloads import Workload, expert, in_order


class concordance(Workload):
    """Harrell's index for a trial: of two patients, how often the riskier one fell ill first."""

    style = "loop"
    scale = 0.25
    shapes = ("short", "medium", "tiny")  # the work is quadratic in a row's length

    def columns(self, batch):
        months = batch.rng.exponential(24, batch.size)
        return [batch.normal("float64"), months, batch.rng.random(batch.size) < 0.7]

    @staticmethod
    def row(risk, months, fell_ill):
        agreeing = comparable = 0
        for i in range(len(risk)):
            if not fell_ill[i]:
                continue
            for j in range(len(risk)):
                if months[j] > months[i]:
                    comparable += 1
                    if risk[i] > risk[j]:
                        agreeing += 1
        return agreeing / comparable if comparable else 0.5

    @staticmethod
    @expert
    def kernel(off, risks, all_months, fell_ill):
        out = np.empty(len(off) - 1)
        for r in prange(len(out)):
            lo, hi = off[r], off[r + 1]
            risk, months, agreeing, comparable = risks[lo:hi], all_months[lo:hi], 0, 0
            for i in range(len(risk)):
                if fell_ill[lo + i]:
                    for j in range(len(risk)):
                        later = months[j] > months[i]
                        comparable += later
                        agreeing += later & (risk[i] > risk[j])
            out[r] = agreeing / comparable if comparable else 0.5
        return out


A, C, G, T = b"ACGT"


class first_protein(Workload):
    """The codons from a transcript's first ATG to the next stop in that frame, or 0."""

    style = "loop"
    scale = 2

    def columns(self, batch):
        return [random_bases(batch)]

    @staticmethod
    def row(bases):
        for start in range(len(bases) - 2):
            if bases[start] == A and bases[start + 1] == T and bases[start + 2] == G:
                break
        else:
            return 0
        for i in range(start + 3, len(bases) - 2, 3):
            if (bases[i], bases[i + 1], bases[i + 2]) in ((T, A, A), (T, A, G), (T, G, A)):
                return (i - start) // 3
        return 0

    @staticmethod
    @in_order
    def kernel(off, bases):
        out = np.empty(len(off) - 1, np.int64)
        for r in prange(len(out)):
            b = bases[off[r] : off[r + 1]]
            start, codons = len(b), 0
            for i in range(len(b) - 2):  # `&` leaves one branch a step, and that one is rare
                if (b[i] == A) & (b[i + 1] == T) & (b[i + 2] == G):
                    start = i
                    break
            for i in range(start + 3, len(b) - 2, 3):
                second, third = b[i + 1], b[i + 2]
                ending = (second == A) & ((third == A) | (third == G)) | (second == G) & (
                    third == A
                )
                if (b[i] == T) & ending:
                    codons = (i - start) // 3
                    break
            out[r] = codons
        return out


class cell_temperature(Workload):
    """A battery cell's peak temperature under load. Its resistance follows the Arrhenius law."""

    style = "loop"
    scale = 0.25

    def columns(self, batch):
        return [batch.uniform(0, 30, "float64"), batch.uniform(1, 10, "float64")]

    @staticmethod
    def row(amps, seconds):
        ambient = kelvin = peak = 298.0
        for current, dt in zip(amps, seconds):
            ohms = 0.02 * math.exp(2400 * (1 / kelvin - 1 / ambient))
            kelvin += dt * (current**2 * ohms - 0.15 * (kelvin - ambient)) / 45
            peak = max(peak, kelvin)
        return peak - 273.15

    @staticmethod
    @expert
    def kernel(off, amps, seconds):
        out = np.empty(len(off) - 1)
        for r in prange(len(out)):
            current, dt = amps[off[r] : off[r + 1]], seconds[off[r] : off[r + 1]]
            kelvin = peak = 298.0
            for i in range(len(dt)):
                ohms = 0.02 * math.exp(2400 / kelvin - 2400 / 298)
                kelvin += dt[i] / 45 * (current[i] * current[i] * ohms - 0.15 * (kelvin - 298))
                peak = max(peak, kelvin)
            out[r] = peak - 273.15
        return out


class volume_bars(Workload):
    """The volume-weighted price of each bar of at least a thousand shares, and of the rest."""

    style = "loop"

    def columns(self, batch):
        return [batch.uniform(99, 101, "float64"), batch.rng.geometric(1 / 200, batch.size)]

    @staticmethod
    def row(prices, sizes):
        bars = []
        turnover, volume = 0.0, 0
        for price, size in zip(prices, sizes):
            turnover += price * size
            volume += size
            if volume >= 1000:
                bars.append(turnover / volume)
                turnover, volume = 0.0, 0
        if volume:
            bars.append(turnover / volume)
        return bars

    @staticmethod
    @expert
    def fill(off, prices, sizes, counts, spaced):
        for r in prange(len(off) - 1):
            lo, hi = off[r], off[r + 1]
            price, size, bars = prices[lo:hi], sizes[lo:hi], spaced[lo:hi]
            turnover, volume, count = 0.0, 0, 0
            for i in range(len(price)):  # branch-free: each trade writes its bar so far
                turnover += price[i] * size[i]
                volume += size[i]
                bars[count] = turnover / volume
                is_open = volume < 1000
                count += 1 - is_open
                turnover, volume = turnover * is_open, volume * is_open
            counts[r + 1] = count + (volume > 0)

    @classmethod
    def kernel(cls, off, prices, sizes):
        counts, spaced = np.zeros(len(off), np.int64), np.empty_like(prices)
        cls.fill(off, prices, sizes, counts, spaced)
        return packed(off, counts, spaced)


class simhash(Workload):
    """A document's 32-bit fingerprint: each bit is the one that most of its words' hashes have."""

    style = "python"
    scale = 0.5

    def columns(self, batch):
        return [(batch.rng.zipf(1.2, batch.size) % 50_000).astype(np.int32)]

    @staticmethod
    def row(words):
        votes = [0] * 32
        for word in words:
            hashed = (int(word) * 2654435761 + 12345) & 0xFFFFFFFF
            hashed ^= hashed >> 15
            for bit in range(32):
                votes[bit] += 1 if hashed >> bit & 1 else -1
        return sum(1 << bit for bit in range(32) if votes[bit] > 0)

    @staticmethod
    @in_order
    def kernel(off, words):
        out = np.empty(len(off) - 1, np.int64)
        for chunk in prange(CHUNKS):
            first, last = rows_of_chunk(off, chunk)
            ones = np.zeros(32, np.int32)
            for r in range(first, last):
                row, fingerprint = words[off[r] : off[r + 1]], 0
                for start in range(0, len(row), 255):
                    block = row[start : start + 255]
                    for shift in range(8):
                        counts = 0  # four counters of a byte each, for bits that are 8 apart
                        for i in range(len(block)):
                            hashed = (np.int64(block[i]) * 2654435761 + 12345) & 0xFFFFFFFF
                            counts += (hashed ^ hashed >> 15) >> shift & 0x01010101
                        for byte in range(4):
                            ones[8 * byte + shift] += counts >> 8 * byte & 0xFF
                for bit in range(32):
                    fingerprint |= np.int64(2 * ones[bit] > len(row)) << bit
                    ones[bit] = 0
                out[r] = fingerprint
        return out


class lzw_length(Workload):
    """How many codes LZW needs for a message, as a measure of how predictable it is."""

    style = "python"
    scale = 0.25

    def columns(self, batch):
        return [batch.rng.choice(np.frombuffer(b"eeeettaaoinshr   ", np.uint8), batch.size)]

    @staticmethod
    def row(message):
        phrases = {}
        phrase, codes = int(message[0]), 1
        for byte in message[1:]:
            if (phrase, byte) in phrases:
                phrase = phrases[phrase, byte]
            else:
                phrases[phrase, byte] = 256 + len(phrases)
                phrase = int(byte)
                codes += 1
        return codes

    @staticmethod
    @in_order
    def kernel(off, text):
        out = np.empty(len(off) - 1, np.int64)
        for chunk in prange(CHUNKS):
            first, last = rows_of_chunk(off, chunk)
            room = table_size(longest_row(off, first, last))
            keys, phrases = np.empty(room, np.int64), np.empty(room, np.int64)
            for r in range(first, last):
                message = text[off[r] : off[r + 1]]
                size, phrase, known = table_size(len(message)), np.int64(message[0]), 0
                for k in range(size):
                    keys[k] = -1
                for i in range(1, len(message)):
                    byte = np.int64(message[i])
                    slot = find_slot(keys, size, phrase << 8 | byte)
                    if keys[slot] == -1:
                        keys[slot], phrases[slot] = phrase << 8 | byte, 256 + known
                        phrase, known = byte, known + 1
                    else:
                        phrase = phrases[slot]
                out[r] = known + 1
        return out


class seconds_speeding(OnRecords, Workload):
    """How long a vehicle was over the limit, between its GPS fixes that are accurate enough."""

    style = "loop"
    scale = 0.5
    fields = ("time", "east", "north", "accuracy", "limit")

    def columns(self, batch):
        return [
            random_walk(batch, batch.rng.integers(1, 6, batch.size)),
            random_walk(batch, batch.uniform(0, 50, "float64")),
            random_walk(batch, batch.uniform(-20, 20, "float64")),
            batch.rng.exponential(8, batch.size).astype("float32"),
            batch.rng.choice(np.array([30, 50, 80], np.int16), batch.size),
        ]

    @staticmethod
    def row(fixes):
        seconds, previous = 0, None
        for fix in fixes:
            if fix.accuracy > 20:
                continue
            if previous is not None:
                elapsed = fix.time - previous.time
                metres = math.hypot(fix.east - previous.east, fix.north - previous.north)
                if metres / elapsed * 3.6 > fix.limit:
                    seconds += elapsed
            previous = fix
        return seconds

    @staticmethod
    @expert
    def kernel(off, time, east, north, accuracy, limit):
        out = np.empty(len(off) - 1, np.int64)
        for r in prange(len(out)):
            seconds, previous = 0, -1
            for i in range(off[r], off[r + 1]):
                if accuracy[i] <= 20:
                    if previous >= 0:
                        elapsed = time[i] - time[previous]
                        dx, dy = east[i] - east[previous], north[i] - north[previous]
                        seconds += elapsed * (dx * dx + dy * dy > (limit[i] * elapsed / 3.6) ** 2)
                    previous = i
            out[r] = seconds
        return out


class jet_widths(OnListsOfLists, Workload):
    """For each jet of an event, its constituents' mean distance from its axis, weighted by pt."""

    style = "loop"
    scale = 0.075

    def columns(self, batch):
        inner = self.inner_offsets(batch, 15)
        eta, phi = batch.rng.normal(0, 0.2, (2, inner[-1]))
        return [inner, batch.rng.exponential(5, inner[-1]), eta, phi]

    @staticmethod
    def row(jets_pt, jets_eta, jets_phi):
        widths = []
        for pt, eta, phi in zip(jets_pt, jets_eta, jets_phi):
            axis_eta, axis_phi = np.average(eta, weights=pt), np.average(phi, weights=pt)
            distance = np.sqrt((eta - axis_eta) ** 2 + (phi - axis_phi) ** 2)
            widths.append(np.sum(pt * distance) / np.sum(pt))
        return widths

    @staticmethod
    @expert
    def kernel(off, inner, pts, etas, phis):
        out = np.empty(off[-1])
        for jet in prange(len(out)):
            lo, hi = inner[jet], inner[jet + 1]
            pt, eta, phi = pts[lo:hi], etas[lo:hi], phis[lo:hi]
            total = sum_eta = sum_phi = width = 0.0
            for i in range(len(pt)):
                total += pt[i]
                sum_eta += pt[i] * eta[i]
                sum_phi += pt[i] * phi[i]
            axis_eta, axis_phi = sum_eta / total, sum_phi / total
            for i in range(len(pt)):
                width += pt[i] * math.sqrt((eta[i] - axis_eta) ** 2 + (phi[i] - axis_phi) ** 2)
            out[jet] = width / total
        return out


class average_precision(Workload):
    """The mean precision at each click in a ranked list of recommendations."""

    scale = 2

    def columns(self, batch):
        return [batch.rng.random(batch.size) < 0.2]

    def whole(self, sr):
        def score(clicked):
            precision = np.cumsum(clicked, axis=1) / (sr.local_index(clicked) + 1)
            return np.sum(precision * clicked, axis=1) / np.maximum(np.sum(clicked, axis=1), 1)

        return score

    @staticmethod
    @expert
    def kernel(off, clicks):
        out = np.empty(len(off) - 1)
        for r in prange(len(out)):
            clicked, hits, total = clicks[off[r] : off[r + 1]], 0, 0.0
            for i in range(len(clicked)):
                hits += clicked[i]
                total += hits * clicked[i] / (i + 1)
            out[r] = total / max(hits, 1)
        return out


class runoff_grad(Workload):
    """Gradient of a bucket model's squared errors in river flow, by its three shared parameters."""

    style = "grad"
    scale = 0.5
    params = np.array([20.0, 0.1, 0.05])

    def columns(self, batch):
        rain = batch.rng.exponential(10, batch.size) * (batch.rng.random(batch.size) < 0.4)
        return [rain, batch.rng.gamma(2.0, 1.0, batch.size)]

    def serrate(self):
        import serrate as sr

        @sr.rowwise
        def basin_error(rain, gauged, *, params):
            capacity, drainage, evaporation = params
            stored, error = 10.0, 0.0
            for day in range(len(rain)):
                stored += rain[day]
                flow = 0.0
                if stored > capacity:
                    flow = stored - capacity
                    stored = capacity
                flow += drainage * stored
                stored -= (drainage + evaporation) * stored
                error += (flow - gauged[day]) ** 2
            return error

        def loss(params, rain, gauged):
            return np.mean(basin_error(rain, gauged, params=params))

        gradient, arrays = sr.grad(loss), [self.batch.serrate(column) for column in self.data]
        return lambda: gradient(self.params, *arrays)

    @staticmethod
    @expert
    def kernel(off, rains, flows, params):
        capacity, drainage, kept = params[0], params[1], 1 - params[1] - params[2]
        by_capacity = by_drainage = by_evaporation = 0.0
        for r in prange(len(off) - 1):
            rain, gauged = rains[off[r] : off[r + 1]], flows[off[r] : off[r + 1]]
            # Forward mode needs no tape. Both rates have the same effect on what is stored.
            stored, d_capacity, d_rate = 10.0, 0.0, 0.0
            for i in range(len(rain)):
                wet = stored + rain[i]
                full, stored = np.float64(wet > capacity), min(wet, capacity)
                spill_capacity, spill_rate = full * (d_capacity - 1), full * d_rate
                d_capacity, d_rate = d_capacity - spill_capacity, d_rate - spill_rate
                error = wet - stored + drainage * stored - gauged[i]
                by_capacity += error * (spill_capacity + drainage * d_capacity)
                by_drainage += error * (spill_rate + drainage * d_rate + stored)
                by_evaporation += error * (spill_rate + drainage * d_rate)
                stored, d_capacity, d_rate = (
                    kept * stored,
                    kept * d_capacity,
                    kept * d_rate - stored,
                )
        scale = 2 / (len(off) - 1)
        return np.array([by_capacity * scale, by_drainage * scale, by_evaporation * scale])

    def numba(self):
        return lambda: self.kernel(self.off, *self.data, self.params)


WORKLOADS = workloads_in(globals())
