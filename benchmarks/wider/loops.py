"""Nested loops and early exits."""

import math

import numpy as np
from numba import prange
from workloads import Workload, expert, in_order

from wider.common import random_walk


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
