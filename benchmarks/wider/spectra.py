"""Peaks of spectra, as whole-array code."""

import numpy as np
from numba import prange
from workloads import Workload, expert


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
