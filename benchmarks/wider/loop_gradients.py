"""Gradients through loops."""

import math

import numpy as np
from numba import prange
from workloads import Workload, expert

from wider.common import CHUNKS, longest_row, rows_of_chunk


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
