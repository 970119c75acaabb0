"""Textbook and interview dynamic programming."""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from dataclasses import dataclass
from functools import cache

import numpy as np

from programs.cases import case

MOD = 10**9 + 7
MATCH, MISMATCH, GAP = 2, -1, -2
LEXICON = {b"A", b"C", b"GT", b"TG", b"GA", b"TC", b"GG", b"TT", b"TA", b"GCA"}


@case("rowwise", "core", "count", "pos=", capacity=20)
def knapsack(weights, values, capacity):
    n = len(weights)
    table = [[0.0] * (capacity + 1) for _ in range(n + 1)]
    for i in range(1, n + 1):
        for w in range(capacity + 1):
            table[i][w] = table[i - 1][w]
            if weights[i - 1] <= w:
                table[i][w] = max(table[i][w], table[i - 1][w - weights[i - 1]] + values[i - 1])
    taken, w = [], capacity
    for i in range(n, 0, -1):
        if table[i][w] != table[i - 1][w]:
            taken.append(i - 1)
            w -= weights[i - 1]
    return table[n][capacity], taken[::-1]


@case("rowwise", "core", "count", "amount[]")
def fewest_coins(coins, amount):
    dp = [0] + [float("inf")] * amount
    for coin in set(coins):
        for total in range(coin, amount + 1):
            dp[total] = min(dp[total], dp[total - coin] + 1)
    return dp[amount] if dp[amount] != float("inf") else -1


@case("rowwise", "core", "i64")
def longest_increasing_subsequence(nums):
    tails = []
    for x in nums:
        i = bisect_left(tails, x)
        if i == len(tails):
            tails.append(x)
        else:
            tails[i] = x
    return len(tails)


@case("rowwise", "core", "tok", "tok")
def longest_common_subsequence(a, b):
    a, b = a.tolist(), b.tolist()
    dp = [[0 for _ in range(len(b) + 1)] for _ in range(len(a) + 1)]
    for i, x in enumerate(a, 1):
        for j, y in enumerate(b, 1):
            dp[i][j] = dp[i - 1][j - 1] + 1 if x == y else max(dp[i - 1][j], dp[i][j - 1])
    common = []
    i, j = len(a), len(b)
    while i and j:
        if a[i - 1] == b[j - 1]:
            common.insert(0, a[i - 1])
            i, j = i - 1, j - 1
        elif dp[i - 1][j] >= dp[i][j - 1]:
            i -= 1
        else:
            j -= 1
    return common


@case("rowwise", "core", "i64")
def maximum_product_subarray(nums):
    first, *rest = [v / 8 for v in nums]
    best = high = low = first
    for x in rest:
        options = (x, high * x, low * x)
        high, low = max(options), min(options)
        best = max(best, high)
    return best


@case("rowwise", "core", "amount")
def rob_circular_street(houses):
    def rob(street):
        skip = take = 0
        for cash in street:
            skip, take = max(skip, take), skip + cash
        return max(skip, take)

    if len(houses) == 1:
        return houses[0]
    return max(rob(houses[1:]), rob(houses[:-1]))


@case("rowwise", "core", "count")
def can_partition_equally(nums):
    half, odd = divmod(sum(nums.tolist()), 2)
    if odd:
        return False
    reachable = {0}
    for x in nums.tolist():
        reachable |= {s + x for s in reachable if s + x <= half}
    return half in reachable


@case("rowwise", "core", "count+")
def matrix_chain_cost(dims):
    dims = dims[:10]

    @cache
    def cost(i, j):
        if j - i < 2:
            return 0
        return min(cost(i, k) + cost(k, j) + dims[i] * dims[k] * dims[j] for k in range(i + 1, j))

    return cost(0, len(dims) - 1)


@case("rowwise", "core", "dna")
def word_break(sequence):
    s = sequence.tobytes()
    ok = [True] + [False] * len(s)
    for end in range(1, len(s) + 1):
        ok[end] = any(ok[i] and s[i:end] in LEXICON for i in range(max(0, end - 3), end))
    return ok[-1]


@case("rowwise", "core", "digits")
def decode_ways(s):
    two_back, one_back = 0, 1
    for i in range(len(s)):
        ways = one_back if s[i] != ord("0") else 0
        if i > 0 and 10 <= int(chr(s[i - 1]) + chr(s[i])) <= 26:
            ways += two_back
        two_back, one_back = one_back, ways % MOD
    return one_back


@case("rowwise", "core", "dna", probe="GATTACA")
def smith_waterman(read, probe):
    score = np.zeros((len(read) + 1, len(probe) + 1), dtype=np.int32)
    for i in range(1, len(read) + 1):
        for j in range(1, len(probe) + 1):
            pair = MATCH if read[i - 1] == ord(probe[j - 1]) else MISMATCH
            score[i, j] = max(
                0, score[i - 1, j - 1] + pair, score[i - 1, j] + GAP, score[i, j - 1] + GAP
            )
    row, col = np.unravel_index(score.argmax(), score.shape)
    return {"score": score.max(), "read_end": row, "probe_end": col}


@dataclass
class Job:
    start: int
    end: int
    profit: float


@case("rowwise", "core", "amount", "count=", "pos=")
def weighted_job_scheduling(starts, durations, profits):
    jobs = [Job(s, s + d, p) for s, d, p in zip(starts, durations, profits, strict=True)]
    jobs.sort(key=lambda job: job.end)
    ends = [job.end for job in jobs]
    best = [0.0]
    for job in jobs:
        best.append(max(best[-1], best[bisect_right(ends, job.start)] + job.profit))
    return best[-1]


@case("rowwise", "core", "count", "i64[]")
def target_sum_ways(nums, target):
    ways = {0: 1}
    for x in nums[:12].tolist():
        following = defaultdict(int)
        for total, count in ways.items():
            following[total + x] += count
            following[total - x] += count
        ways = following
    return ways.get(target, 0)


@case("rowwise", "core", "count", width=20)
def minimum_raggedness(lengths, width):
    memo = {}

    def solve(i):
        if i == len(lengths):
            return 0
        if i not in memo:
            best, used = math.inf, -1
            for j in range(i, len(lengths)):
                used += lengths[j] + 1
                if used > width:
                    break
                slack = 0 if j == len(lengths) - 1 else (width - used) ** 2
                best = min(best, slack + solve(j + 1))
            memo[i] = best
        return memo[i]

    return solve(0)


@case("rowwise", "core", "count")
def trapped_rain_water(heights):
    left = np.maximum.accumulate(heights)
    right = np.maximum.accumulate(heights[::-1])[::-1]
    level = np.minimum(left, right)
    return int((level - heights).sum())


@case("rowwise", "core", "cell+")
def held_karp_tour(cities):
    cities = cities[:6].tolist()
    n = len(cities)
    dist = [[abs(ax - bx) + abs(ay - by) for bx, by in cities] for ax, ay in cities]
    dp = [[None] * n for _ in range(1 << n)]
    dp[1][0] = 0
    for mask in range(1 << n):
        for u in range(n):
            if dp[mask][u] is None:
                continue
            for v in range(n):
                if not mask & (1 << v):
                    length, known = dp[mask][u] + dist[u][v], dp[mask | 1 << v][v]
                    if known is None or length < known:
                        dp[mask | 1 << v][v] = length
    return min(d + dist[u][0] for u, d in enumerate(dp[-1]) if d is not None)


@case("jit", "core", "amount[7,7]")
def floyd_warshall(adjacency):
    dist = np.where(adjacency > 10, adjacency, np.inf)
    np.fill_diagonal(dist, 0)
    n = len(dist)
    for k in range(n):
        for i in range(n):
            for j in range(n):
                if dist[i, k] + dist[k, j] < dist[i, j]:
                    dist[i, j] = dist[i, k] + dist[k, j]
    return dist


@case("jit", "core", "amount[n,m]")
def lowest_energy_seam(energy):
    rows, cols = energy.shape
    total = energy.copy()
    for r in range(1, rows):
        for c in range(cols):
            total[r, c] += total[r - 1, max(c - 1, 0) : c + 2].min()
    seam = np.empty(rows, dtype=np.int64)
    seam[-1] = total[-1].argmin()
    for r in reversed(range(rows - 1)):
        left = max(seam[r + 1] - 1, 0)
        seam[r] = left + total[r, left : seam[r + 1] + 2].argmin()
    return seam


@case("jit", "core", "prob[3,5,5]", "real[3,5]", gamma=0.8)
def value_iteration(weights, rewards, gamma, tolerance=1e-4):
    transitions = weights / weights.sum(axis=2, keepdims=True)
    values = np.zeros(rewards.shape[1])
    while True:
        q = rewards + gamma * np.einsum("ast,t->as", transitions, values)
        delta = np.max(np.abs(q.max(axis=0) - values))
        values = q.max(axis=0)
        if delta < tolerance:
            break
    return values, q.argmax(axis=0)


@case("jit", "core", "bool[n,m]")
def maximal_square(matrix):
    side = np.zeros(matrix.shape, dtype=int)
    for (i, j), filled in np.ndenumerate(matrix):
        if not filled:
            continue
        if i == 0 or j == 0:
            side[i, j] = 1
        else:
            side[i, j] = 1 + min(side[i - 1, j], side[i, j - 1], side[i - 1, j - 1])
    return side.max() ** 2
