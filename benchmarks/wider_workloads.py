"""Twenty more workloads, written as their fields write them, with no thought for the compiler.

    python benchmarks/race.py benchmarks/wider_workloads.py --peers numba

The styles are those of `workloads.py`. Each Numba entry is an expert's: parallel over the offsets,
with scratch space that rows share, and fast-math where the job allows. A workload with no `kernel`
is one whose plain loop is already what an expert would write.
"""

import math

import numpy as np
from numba import prange
from workloads import Workload, expert, helper, in_order

# A kernel with scratch space splits the rows into this many chunks, and allocates once in each.
CHUNKS = 64


@helper
def rows_of_chunk(off, chunk):
    rows = len(off) - 1
    return rows * chunk // CHUNKS, rows * (chunk + 1) // CHUNKS


@helper
def longest_row(off, first, last):
    longest = 0
    for r in range(first, last):
        longest = max(longest, off[r + 1] - off[r])
    return longest


@helper
def table_size(keys):
    """A power of two, at which a hash table of so many keys is at most half full."""
    size = 4
    while size < 2 * keys:
        size *= 2
    return size


@helper
def find_slot(keys, size, key):
    """Where `key` is, or belongs, in an open-addressed table whose free slots hold -1."""
    slot = (key * 2654435761 >> 16) & (size - 1)
    while keys[slot] != key and keys[slot] != -1:
        slot = (slot + 1) & (size - 1)
    return slot


@in_order
def packed(off, counts, spaced):
    """The first `counts[r + 1]` items of each row of `spaced`, with no gaps between the rows."""
    new = np.cumsum(counts)
    out = np.empty(new[-1], spaced.dtype)
    for r in prange(len(off) - 1):
        source, target = spaced[off[r] : off[r + 1]], out[new[r] : new[r + 1]]
        for i in range(len(target)):
            target[i] = source[i]
    return out


def random_walk(batch, steps):
    """The running totals of `steps`, which start again in each row."""
    totals = np.cumsum(steps)
    return totals - np.repeat((totals - steps)[batch.offsets[:-1]], batch.lengths)


def random_bases(batch):
    return batch.rng.choice(np.frombuffer(b"ACGT", np.uint8), batch.size)


class OnRecords:
    """Serrate gets lists of records, with a column for each of `fields`. Numba gets the columns."""

    def serrate(self):
        import serrate as sr

        function = sr.rowwise(self.row) if hasattr(self, "row") else sr.jit(self.whole(sr))
        records = sr.zip(dict(zip(self.fields, map(self.batch.serrate, self.data))))
        return lambda: function(records)


class OnListsOfLists:
    """Each item of a row is a list. The first column is the offsets of these in the others."""

    @staticmethod
    def inner_offsets(batch, mean_length):
        return np.concatenate([[0], np.cumsum(batch.rng.poisson(mean_length - 1, batch.size) + 1)])

    def serrate(self):
        import serrate as sr

        function = sr.rowwise(self.row) if hasattr(self, "row") else sr.jit(self.whole(sr))
        inner, *columns = self.data
        arrays = [self.batch.serrate(sr.Array.from_offsets(column, inner)) for column in columns]
        return lambda: function(*arrays)


def workloads_in(namespace):
    """The workloads that a module defines, leaving out those of the modules that it imports."""
    return [cls for cls in Workload.__subclasses__() if namespace.get(cls.__name__) is cls]


class lennard_jones(Workload):
    """The energy of a cluster of atoms, from all pairs within a cut-off."""

    style = "loop"
    scale = 0.25
    shapes = ("short", "medium", "tiny")  # the work is quadratic in a row's length

    def columns(self, batch):
        return [batch.uniform(0, 6, "float64") for _ in range(3)]

    @staticmethod
    def row(x, y, z):
        energy = 0.0
        for i in range(len(x)):
            for j in range(i):
                r2 = (x[i] - x[j]) ** 2 + (y[i] - y[j]) ** 2 + (z[i] - z[j]) ** 2
                if r2 < 2.5**2:
                    inverse6 = 1 / r2**3
                    energy += 4 * (inverse6**2 - inverse6)
        return energy

    @staticmethod
    @expert
    def kernel(off, xs, ys, zs):
        out = np.empty(len(off) - 1)
        for r in prange(len(out)):
            lo, hi = off[r], off[r + 1]
            x, y, z, energy = xs[lo:hi], ys[lo:hi], zs[lo:hi], 0.0
            for i in range(len(x)):
                for j in range(i):
                    dx, dy, dz = x[i] - x[j], y[i] - y[j], z[i] - z[j]
                    r2 = dx * dx + dy * dy + dz * dz
                    inverse6 = 1 / (r2 * r2 * r2)
                    energy += inverse6 * (inverse6 - 1) if r2 < 6.25 else 0.0
            out[r] = 4 * energy
        return out


class ljung_box(Workload):
    """The Ljung-Box statistic of a model's residuals, over up to ten lags."""

    style = "loop"
    scale = 0.5

    def columns(self, batch):
        return [batch.normal("float64")]

    @staticmethod
    def row(residuals):
        n = len(residuals)
        centred = residuals - residuals.mean()
        variance = np.sum(centred**2)
        q = 0.0
        for lag in range(1, min(10, n - 1) + 1):
            covariance = 0.0
            for t in range(lag, n):
                covariance += centred[t] * centred[t - lag]
            q += (covariance / variance) ** 2 / (n - lag)
        return n * (n + 2) * q

    @staticmethod
    @expert
    def kernel(off, residuals):
        out = np.empty(len(off) - 1)
        for r in prange(len(out)):
            x = residuals[off[r] : off[r + 1]]
            n, total, variance, q = len(x), 0.0, 0.0, 0.0
            for t in range(n):
                total += x[t]
            mean = total / n
            for t in range(n):
                variance += (x[t] - mean) ** 2
            for lag in range(1, min(10, n - 1) + 1):
                later, covariance = x[lag:], 0.0
                for t in range(len(later)):
                    covariance += (later[t] - mean) * (x[t] - mean)
                q += covariance * covariance / (n - lag)
            out[r] = n * (n + 2) * q / (variance * variance) if n > 1 else 0.0
        return out


class stay_points(Workload):
    """How many times a GPS track, in metres, stays within 50 m of one fix for two minutes."""

    style = "loop"
    scale = 0.25

    def columns(self, batch):
        east, north = (random_walk(batch, 25 * batch.normal("float64")) for _ in range(2))
        return [east, north, random_walk(batch, batch.uniform(10, 50, "float64"))]

    @staticmethod
    def row(east, north, seconds):
        stays = i = 0
        while i < len(east):
            j = i + 1
            while j < len(east):
                if math.hypot(east[j] - east[i], north[j] - north[i]) > 50:
                    break
                j += 1
            if seconds[j - 1] - seconds[i] >= 120:
                stays += 1
                i = j
            else:
                i += 1
        return stays

    @staticmethod
    @expert
    def kernel(off, east, north, seconds):
        out = np.empty(len(off) - 1, np.int64)
        for r in prange(len(out)):
            stays, i, end = 0, off[r], off[r + 1]
            while i < end:
                j = i + 1
                while j < end and (east[j] - east[i]) ** 2 + (north[j] - north[i]) ** 2 <= 2500:
                    j += 1
                stayed = seconds[j - 1] - seconds[i] >= 120
                stays += stayed
                i = j if stayed else i + 1
            out[r] = stays
        return out


class bracket_order(Workload):
    """The return on a trade that closes at a stop loss, a profit target or its last bar."""

    style = "loop"

    def columns(self, batch):
        close = 100 * np.exp(random_walk(batch, 0.002 * batch.normal("float64")))
        above, below = (batch.uniform(0, 0.2, "float64") for _ in range(2))
        return [close + above, close - below, close]

    @staticmethod
    def row(high, low, close):
        entry = close[0]
        stop, target = entry * 0.97, entry * 1.06
        for bar in range(1, len(close)):
            if low[bar] <= stop:
                return stop / entry - 1
            if high[bar] >= target:
                return target / entry - 1
        return close[-1] / entry - 1


class first_bad_utf8(Workload):
    """Where the first sequence with a wrong lead or continuation byte starts, or -1."""

    style = "loop"

    def columns(self, batch):
        letters = batch.rng.choice(list("etaoin shrdlu.,ETA" * 4 + "éß€語🙂"), batch.size)
        text = np.frombuffer("".join(letters).encode(), np.uint8)[: batch.size].copy()
        text[batch.rng.random(batch.size) < 0.0005] = 0xFF
        return [text]

    @staticmethod
    def row(data):
        i = 0
        while i < len(data):
            lead = data[i]
            if lead < 0x80:
                i += 1
                continue
            if 0xC2 <= lead <= 0xDF:
                size = 2
            elif 0xE0 <= lead <= 0xEF:
                size = 3
            elif 0xF0 <= lead <= 0xF4:
                size = 4
            else:
                return i
            for k in range(i + 1, i + size):
                if k >= len(data) or data[k] & 0xC0 != 0x80:
                    return i
            i += size
        return -1


class hawkes_likelihood(Workload):
    """The log-likelihood of the times of trades, each of which excites more for a while."""

    style = "loop"
    scale = 0.25

    def columns(self, batch):
        return [random_walk(batch, batch.rng.exponential(1.0, batch.size))]

    @staticmethod
    def row(times, base=0.6, jump=0.5, decay=1.3):
        excitement = 0.0
        likelihood = math.log(base) - base * times[-1]
        for i in range(1, len(times)):
            excitement = math.exp(-decay * (times[i] - times[i - 1])) * (1 + excitement)
            likelihood += math.log(base + jump * excitement)
        for time in times:
            likelihood -= jump / decay * (1 - math.exp(-decay * (times[-1] - time)))
        return likelihood

    @staticmethod
    @expert
    def kernel(off, times):
        out = np.empty(len(off) - 1)
        for r in prange(len(out)):
            t = times[off[r] : off[r + 1]]
            excitement, likelihood = 0.0, math.log(0.6) - 0.6 * t[-1]
            for i in range(1, len(t)):
                excitement = math.exp(-1.3 * (t[i] - t[i - 1])) * (1 + excitement)
                likelihood += math.log(0.6 + 0.5 * excitement)
            # The last excitement is the sum of exponentials that the second loop would compute.
            out[r] = likelihood - 0.5 / 1.3 * (len(t) - 1 - excitement)
        return out


class elo_rating(Workload):
    """A player's rating after a run of games. It moves faster in the first thirty."""

    style = "loop"
    scale = 0.25

    def columns(self, batch):
        return [batch.uniform(1200, 1900, "float64"), batch.rng.integers(0, 3, batch.size) / 2]

    @staticmethod
    def row(opponents, scores):
        rating = 1500.0
        for game, (opponent, score) in enumerate(zip(opponents, scores)):
            expected = 1 / (1 + math.exp((opponent - rating) * math.log(10) / 400))
            rating += (40 if game < 30 else 20) * (score - expected)
        return rating

    @staticmethod
    @expert
    def kernel(off, opponents, scores):
        out = np.empty(len(off) - 1)
        for r in prange(len(out)):
            o, s, rating = opponents[off[r] : off[r + 1]], scores[off[r] : off[r + 1]], 1500.0
            for i in range(len(o)):
                expected = 1 / (1 + math.exp((o[i] - rating) * (math.log(10) / 400)))
                rating += (40.0 if i < 30 else 20.0) * (s[i] - expected)
            out[r] = rating
        return out


class neuron_spikes(Workload):
    """When a leaky integrate-and-fire neuron fires, given the times and weights of its inputs."""

    style = "loop"
    scale = 0.5

    def columns(self, batch):
        times = random_walk(batch, batch.rng.exponential(3.0, batch.size))
        return [times, batch.uniform(-0.2, 0.8, "float64")]

    @staticmethod
    def row(times, weights):
        spikes = []
        voltage = previous = 0.0
        for time, weight in zip(times, weights):
            voltage = voltage * math.exp((previous - time) / 20) + weight
            previous = time
            if voltage >= 1:
                spikes.append(time)
                voltage = 0.0
        return spikes

    @staticmethod
    @expert
    def fire(off, times, weights, counts, spaced):
        for r in prange(len(off) - 1):
            lo, hi = off[r], off[r + 1]
            t, w, spikes = times[lo:hi], weights[lo:hi], spaced[lo:hi]
            voltage, previous, count = 0.0, 0.0, 0
            for i in range(len(t)):
                voltage = voltage * math.exp((previous - t[i]) / 20) + w[i]
                previous = spikes[count] = t[i]
                count += voltage >= 1
                voltage = 0.0 if voltage >= 1 else voltage
            counts[r + 1] = count

    @classmethod
    def kernel(cls, off, times, weights):
        counts, spaced = np.zeros(len(off), np.int64), np.empty_like(times)
        cls.fire(off, times, weights, counts, spaced)
        return packed(off, counts, spaced)


class decode_postings(Workload):
    """The document ids in a search index's posting list, stored as gaps in base-128 varints."""

    style = "loop"

    def columns(self, batch):
        continues = batch.rng.random(batch.size) < 0.3
        continues[::3] = continues[batch.offsets[1:] - 1] = False
        return [(batch.rng.integers(1, 128, batch.size) + 128 * continues).astype(np.uint8)]

    @staticmethod
    def row(data):
        documents = []
        document = gap = shift = 0
        for byte in data:
            gap |= int(byte & 0x7F) << shift
            if byte & 0x80:
                shift += 7
            else:
                document += gap
                documents.append(document)
                gap = shift = 0
        return documents

    @staticmethod
    @in_order
    def kernel(off, data):
        counts = np.zeros(len(off), np.int64)
        for r in prange(len(off) - 1):
            row, count = data[off[r] : off[r + 1]], 0
            for i in range(len(row)):
                count += row[i] < 0x80
            counts[r + 1] = count
        new = np.cumsum(counts)
        out = np.empty(new[-1], np.int64)
        for r in prange(len(off) - 1):
            row, target, document, shift = data[off[r] : off[r + 1]], new[r], 0, 0
            for i in range(len(row)):  # branch-free: a row's last byte always ends a number
                byte = np.int64(row[i])
                document += (byte & 0x7F) << shift
                out[target] = document
                target += 1 - (byte >> 7)
                shift = (shift + 7) * (byte >> 7)
        return out


def crc_table():
    table = np.arange(256)
    for _ in range(8):
        table = np.where(table & 1, (table >> 1) ^ 0xEDB88320, table >> 1)
    return table


CRC_TABLE = crc_table()


class packet_crc(Workload):
    """The CRC-32 of each packet from a sensor."""

    style = "loop"

    def columns(self, batch):
        return [batch.rng.integers(0, 256, batch.size, dtype=np.uint8)]

    @staticmethod
    def row(packet):
        crc = 0xFFFFFFFF
        for byte in packet:
            crc = CRC_TABLE[(crc ^ int(byte)) & 0xFF] ^ (crc >> 8)
        return crc ^ 0xFFFFFFFF

    @staticmethod
    @in_order
    def kernel(off, data):
        out = np.empty(len(off) - 1, np.int64)
        for r in prange(len(out)):
            packet, crc = data[off[r] : off[r + 1]], 0xFFFFFFFF
            for i in range(len(packet)):
                crc = CRC_TABLE[(crc ^ np.int64(packet[i])) & 0xFF] ^ (crc >> 8)
            out[r] = crc ^ 0xFFFFFFFF
        return out


BASE_CODES = np.zeros(256, np.int64)
BASE_CODES[list(b"ACGT")] = range(4)


class dust_score(Workload):
    """How repetitive a read of DNA is, from the counts of its 64 kinds of triplet."""

    style = "python"

    def columns(self, batch):
        return [random_bases(batch)]

    @staticmethod
    def row(read):
        if len(read) < 4:
            return 0.0
        codes = BASE_CODES[read]
        counts = np.zeros(64, dtype=np.int64)
        for i in range(len(read) - 2):
            counts[codes[i] * 16 + codes[i + 1] * 4 + codes[i + 2]] += 1
        return np.sum(counts * (counts - 1) / 2) / (len(read) - 3)

    @staticmethod
    @in_order
    def kernel(off, bases):
        out = np.zeros(len(off) - 1)
        for chunk in prange(CHUNKS):
            first, last = rows_of_chunk(off, chunk)
            counts = np.empty(64, np.int32)
            for r in range(first, last):
                read = bases[off[r] : off[r + 1]]
                if len(read) < 4:
                    continue
                for k in range(64):
                    counts[k] = 0
                triplet, pairs = BASE_CODES[read[0]] * 4 + BASE_CODES[read[1]], 0
                for i in range(2, len(read)):
                    triplet = (triplet * 4 + BASE_CODES[read[i]]) & 63
                    pairs += counts[triplet]
                    counts[triplet] += 1
                out[r] = pairs / (len(read) - 3)
        return out


class days_since_bought(Workload):
    """For each purchase, the days since the customer last bought that product, or -1."""

    style = "python"
    scale = 0.25

    def columns(self, batch):
        products = batch.rng.zipf(1.3, batch.size) % 50_000 * 7919
        return [products, random_walk(batch, batch.rng.poisson(2, batch.size))]

    @staticmethod
    def row(products, days):
        last_bought = {}
        gaps = []
        for product, day in zip(products, days):
            gaps.append(day - last_bought[product] if product in last_bought else -1)
            last_bought[product] = day
        return gaps

    @staticmethod
    @in_order
    def kernel(off, products, days):
        out = np.empty_like(days)
        for chunk in prange(CHUNKS):
            first, last = rows_of_chunk(off, chunk)
            room = table_size(longest_row(off, first, last))
            keys, last_bought = np.empty(room, np.int64), np.empty(room, np.int64)
            for r in range(first, last):
                size = table_size(off[r + 1] - off[r])
                for k in range(size):
                    keys[k] = -1
                for i in range(off[r], off[r + 1]):
                    slot = find_slot(keys, size, products[i])
                    out[i] = -1 if keys[slot] == -1 else days[i] - last_bought[slot]
                    keys[slot], last_bought[slot] = products[i], days[i]
        return out


class despike(Workload):
    """A sensor's readings, each replaced by the median of the five that end with it."""

    style = "python"
    scale = 0.25

    def columns(self, batch):
        return [batch.normal("float64")]

    @staticmethod
    def row(readings):
        cleaned = np.empty(len(readings))
        for i in range(len(readings)):
            cleaned[i] = np.median(readings[max(0, i - 4) : i + 1])
        return cleaned

    @staticmethod
    @expert
    def kernel(off, readings):
        out = np.empty_like(readings)
        for r in prange(len(off) - 1):
            x, cleaned = readings[off[r] : off[r + 1]], out[off[r] : off[r + 1]]
            cleaned[0] = x[0]
            if len(x) > 1:
                cleaned[1] = (x[0] + x[1]) / 2
            if len(x) > 2:
                cleaned[2] = max(min(x[0], x[1]), min(max(x[0], x[1]), x[2]))
            if len(x) > 3:
                a, b, c, d = x[0], x[1], x[2], x[3]
                cleaned[3] = (max(min(a, b), min(c, d)) + min(max(a, b), max(c, d))) / 2
            for i in range(len(x) - 4):
                a, b, c, d, e = x[i], x[i + 1], x[i + 2], x[i + 3], x[i + 4]
                p, q = max(min(a, b), min(c, d)), min(max(a, b), max(c, d))
                cleaned[i + 4] = max(min(p, q), min(max(p, q), e))
        return out


class realised_profit(OnRecords, Workload):
    """An account's profit on the shares that it sold, at average cost and after fees."""

    style = "loop"
    scale = 0.5
    fields = ("is_buy", "shares", "price", "fee")

    def columns(self, batch):
        return [
            batch.rng.random(batch.size) < 0.55,
            batch.rng.integers(1, 500, batch.size, dtype=np.int32),
            batch.uniform(90, 110, "float64"),
            batch.uniform(0, 2, "float64"),
        ]

    @staticmethod
    def row(trades):
        held, cost, profit = 0, 0.0, 0.0
        for trade in trades:
            if trade.is_buy:
                cost = (cost * held + trade.price * trade.shares) / (held + trade.shares)
                held += trade.shares
            else:
                sold = min(held, trade.shares)
                profit += sold * (trade.price - cost)
                held -= sold
            profit -= trade.fee
        return profit

    @staticmethod
    @expert
    def kernel(off, is_buy, shares, price, fee):
        out = np.empty(len(off) - 1)
        for r in prange(len(out)):
            held, cost, profit = 0, 0.0, 0.0
            for i in range(off[r], off[r + 1]):  # branch-free: buys and sells come at random
                bought = shares[i] * is_buy[i]
                sold = min(held, shares[i] - bought)
                profit += sold * (price[i] - cost) - fee[i]
                held += bought - sold
                cost += (price[i] - cost) * (bought / max(held, 1))
            out[r] = profit
        return out


class missing_momentum(OnRecords, Workload):
    """The transverse momentum that an event's central charged tracks leave unbalanced."""

    scale = 0.5
    fields = ("pt", "eta", "phi", "charge")

    def columns(self, batch):
        return [
            batch.rng.exponential(5, batch.size).astype("float32"),
            batch.uniform(-4, 4, "float32"),
            batch.uniform(-math.pi, math.pi, "float32"),
            batch.rng.integers(-1, 2, batch.size, dtype=np.int8),
        ]

    def whole(self, sr):
        def missing(particles):
            tracks = particles[(particles.charge != 0) & (np.abs(particles.eta) < 2.5)]
            px = np.sum(tracks.pt * np.cos(tracks.phi), axis=1)
            py = np.sum(tracks.pt * np.sin(tracks.phi), axis=1)
            return np.hypot(px, py)

        return missing

    @staticmethod
    @expert
    def kernel(off, pt, eta, phi, charge):
        out = np.empty(len(off) - 1, np.float32)
        for r in prange(len(out)):
            px = py = np.float32(0)
            for i in range(off[r], off[r + 1]):
                if (charge[i] != 0) & (abs(eta[i]) < 2.5):
                    px += pt[i] * np.cos(phi[i])
                    py += pt[i] * np.sin(phi[i])
            out[r] = np.sqrt(px * px + py * py)
        return out


WORD_WEIGHTS = np.random.default_rng(0).gamma(2.0, 1.0, 10_000)


class key_sentence(OnListsOfLists, Workload):
    """Which sentence of a document has the weightiest words, leaving out those under four words."""

    style = "loop"
    scale = 0.125

    def columns(self, batch):
        inner = self.inner_offsets(batch, 12)
        return [inner, (batch.rng.zipf(1.2, inner[-1]) % len(WORD_WEIGHTS)).astype(np.int32)]

    @staticmethod
    def row(document):
        best, best_score = -1, 0.0
        for position, sentence in enumerate(document):
            if len(sentence) < 4:
                continue
            score = sum(WORD_WEIGHTS[word] for word in sentence) / math.sqrt(len(sentence))
            if score > best_score:
                best, best_score = position, score
        return best

    @staticmethod
    @in_order
    def kernel(off, inner, words):
        out = np.empty(len(off) - 1, np.int64)
        for r in prange(len(out)):
            best, best_score = -1, 0.0
            for s in range(off[r], off[r + 1]):
                sentence, total = words[inner[s] : inner[s + 1]], 0.0
                for i in range(len(sentence)):
                    total += WORD_WEIGHTS[np.uint32(sentence[i])]
                score = total / math.sqrt(len(sentence))
                if (len(sentence) >= 4) & (score > best_score):
                    best, best_score = s - off[r], score
            out[r] = best
        return out


class mean_order_value(OnListsOfLists, Workload):
    """What a customer pays for an order on average, with shipping charged on those below 50."""

    scale = 0.25

    def columns(self, batch):
        inner = self.inner_offsets(batch, 4)
        quantity = batch.rng.integers(1, 4, inner[-1], dtype=np.int32)
        return [inner, batch.rng.uniform(1, 15, inner[-1]), quantity]

    def whole(self, sr):
        def value(price, quantity):
            orders = np.sum(price * quantity, axis=2)
            return np.mean(np.where(orders < 50, orders + 4.95, orders), axis=1)

        return value

    @staticmethod
    @expert
    def kernel(off, inner, price, quantity):
        out = np.empty(len(off) - 1)
        for r in prange(len(out)):
            total = 0.0
            for k in range(off[r], off[r + 1]):
                order = 0.0
                for i in range(inner[k], inner[k + 1]):
                    order += price[i] * quantity[i]
                total += order + (4.95 if order < 50 else 0.0)
            out[r] = total / (off[r + 1] - off[r])
        return out


class dcg_at_ten(Workload):
    """The discounted gain of the ten items that a recommender scores highest for each user."""

    scale = 0.5

    def columns(self, batch):
        return [batch.normal("float32"), batch.rng.integers(0, 5, batch.size)]

    def whole(self, sr):
        def gain(scores, relevance):
            best = np.argsort(-scores, axis=1)[:, :10]
            gains = 2.0 ** np.take_along_axis(relevance, best, axis=1) - 1
            return np.sum(gains / np.log2(sr.local_index(gains) + 2), axis=1)

        return gain

    @staticmethod
    @expert
    def kernel(off, scores, relevance):
        out = np.empty(len(off) - 1)
        for chunk in prange(CHUNKS):
            first, last = rows_of_chunk(off, chunk)
            top, where, discount = np.empty(10, np.float32), np.empty(10, np.int64), np.empty(10)
            for k in range(10):
                discount[k] = 1 / math.log2(k + 2)
            for r in range(first, last):
                kept, total = 0, 0.0
                for i in range(off[r], off[r + 1]):
                    if kept < 10 or scores[i] > top[9]:
                        k, kept = min(kept, 9), min(kept + 1, 10)
                        while k > 0 and top[k - 1] < scores[i]:
                            top[k], where[k] = top[k - 1], where[k - 1]
                            k -= 1
                        top[k], where[k] = scores[i], i
                for k in range(kept):
                    total += ((1 << relevance[where[k]]) - 1) * discount[k]
                out[r] = total
        return out


class garch_grad(Workload):
    """Gradient of the GARCH(1, 1) loss of many assets' returns, by its three shared parameters."""

    style = "grad"
    scale = 0.5
    params = np.array([0.1, 0.08, 0.85])

    def columns(self, batch):
        return [batch.normal("float64")]

    def serrate(self):
        import serrate as sr

        @sr.rowwise
        def asset_loss(returns, *, params):
            omega, alpha, beta = params
            variance, total = 1.0, 0.0
            for r in returns:
                total += 0.5 * (math.log(variance) + r**2 / variance)
                variance = omega + alpha * r**2 + beta * variance
            return total

        gradient = sr.grad(lambda params, returns: np.sum(asset_loss(returns, params=params)))
        returns = self.batch.serrate(self.data[0])
        return lambda: gradient(self.params, returns)

    @staticmethod
    @expert
    def kernel(off, returns, params):
        omega, alpha, beta = params[0], params[1], params[2]
        by_omega = by_alpha = by_beta = 0.0
        for r in prange(len(off) - 1):
            x = returns[off[r] : off[r + 1]]
            variance, d_omega, d_alpha, d_beta = 1.0, 0.0, 0.0, 0.0  # forward mode needs no tape
            for i in range(len(x)):
                square = x[i] * x[i]
                slope = 0.5 * (variance - square) / (variance * variance)
                by_omega += slope * d_omega
                by_alpha += slope * d_alpha
                by_beta += slope * d_beta
                d_omega = 1 + beta * d_omega
                d_alpha = square + beta * d_alpha
                d_beta = variance + beta * d_beta
                variance = omega + alpha * square + beta * variance
        return np.array([by_omega, by_alpha, by_beta])

    def numba(self):
        return lambda: self.kernel(self.off, self.data[0], self.params)


class rnn_saliency(Workload):
    """Gradient of a one-unit recurrent network's squared forecast errors, by each reading."""

    style = "grad"
    scale = 0.125

    def columns(self, batch):
        return [batch.normal("float64")]

    def whole(self, sr):
        @sr.rowwise
        def errors(readings):
            hidden = total = 0.0
            for reading in readings:
                total += (1.5 * hidden - reading) ** 2
                hidden = math.tanh(0.7 * hidden + 0.4 * reading)
            return total

        return sr.grad(lambda readings: np.sum(errors(readings)))

    @staticmethod
    @expert
    def kernel(off, readings):
        out = np.empty_like(readings)
        for r in prange(len(off) - 1):
            x, g, hidden = readings[off[r] : off[r + 1]], out[off[r] : off[r + 1]], 0.0
            g[0] = 0.0  # the result holds the states until the way back overwrites them
            for i in range(len(x) - 1):
                hidden = 1 - 2 / (math.exp(1.4 * hidden + 0.8 * x[i]) + 1)  # quicker than tanh
                g[i + 1] = hidden
            by_sum = 0.0
            for i in range(len(x) - 1, -1, -1):
                hidden = g[i]
                error = 2 * (1.5 * hidden - x[i])
                g[i] = 0.4 * by_sum - error
                by_sum = (0.7 * by_sum + 1.5 * error) * (1 - hidden * hidden)
        return out


WORKLOADS = workloads_in(globals())
