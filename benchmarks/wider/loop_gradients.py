"""Gradients through loops."""

import math

import numpy as np
from numba import prange
from workloads import Workload, expert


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
