"""Rows whose items are records or lists."""

import math

import numpy as np
from numba import prange
from workloads import Workload, expert, in_order

from wider.common import OnListsOfLists, OnRecords, random_walk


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
