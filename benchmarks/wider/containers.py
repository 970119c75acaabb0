"""Row functions with local arrays, lists or dicts."""

import math

import numpy as np
from numba import prange
from workloads import Workload, expert, in_order

from wider.common import (
    CHUNKS,
    OnRecords,
    find_slot,
    longest_row,
    packed,
    random_bases,
    random_walk,
    rows_of_chunk,
    table_size,
)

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
