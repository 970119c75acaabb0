"""Scores of ranked lists, as whole-array code."""

import math

import numpy as np
from numba import prange
from workloads import Workload, expert

from wider.common import CHUNKS, rows_of_chunk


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
