"""Loops that carry a state from one element to the next, most of them through `exp`."""

import math

import numpy as np
from numba import prange
from workloads import Workload, expert

from wider.common import packed, random_walk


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
