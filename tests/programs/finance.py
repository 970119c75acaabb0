"""Indicators, pricing and bookkeeping, on rows of prices and cash flows."""

import bisect
import heapq
import math
import operator
import statistics
from collections import deque, namedtuple
from dataclasses import dataclass
from functools import reduce
from itertools import accumulate

import numpy as np

from programs.cases import case

TRADING_DAYS = 252
BRACKETS = [0, 11_000, 44_725, 95_375, 182_100]
TAX_RATES = [0.10, 0.12, 0.22, 0.24, 0.32]
Trade = namedtuple("Trade", "entry exit profit")


@case("rowwise", "core", "ret", risk_free=0.02)
def sharpe_ratio(returns, risk_free):
    excess = [r - risk_free / TRADING_DAYS for r in returns.tolist()]
    try:
        return statistics.fmean(excess) / statistics.stdev(excess) * math.sqrt(TRADING_DAYS)
    except statistics.StatisticsError:
        return None


@case("rowwise", "core", "price", period=4)
def relative_strength_index(prices, period):
    if len(prices) <= period:
        return None
    deltas = np.diff(prices)
    gains, losses = np.clip(deltas, 0, None), np.clip(-deltas, 0, None)
    up, down = gains[:period].mean(), losses[:period].mean()
    for gain, loss in zip(gains[period:], losses[period:], strict=True):
        up = (up * (period - 1) + gain) / period
        down = (down * (period - 1) + loss) / period
    return 100.0 if down == 0 else 100 - 100 / (1 + up / down)


def ema(values, span):
    alpha = 2 / (span + 1)
    return list(accumulate(values, lambda level, v: level + alpha * (v - level)))


@case("rowwise", "core", "price")
def macd(close, fast=12, slow=26, smoothing=9):
    line = [f - s for f, s in zip(ema(close, fast), ema(close, slow), strict=True)]
    signal = ema(line, smoothing)
    histogram = np.array(line) - np.array(signal)
    return {"macd": line, "signal": signal, "histogram": histogram}


@case("rowwise", "core", "price", window=5, width=2.0)
def bollinger_bands(prices, window, width):
    upper = np.full(len(prices), np.nan)
    lower = upper.copy()
    for i in range(window - 1, len(prices)):
        recent = prices[i - window + 1 : i + 1]
        upper[i] = recent.mean() + width * recent.std(ddof=1)
        lower[i] = recent.mean() - width * recent.std(ddof=1)
    return lower, upper


@case("rowwise", "core", "pos+", outlay=10.0)
def internal_rate_of_return(inflows, outlay):
    flows = [-outlay, *inflows.tolist()]

    def npv(rate):
        return sum(cf / (1 + rate) ** t for t, cf in enumerate(flows))

    low, high = -0.5, 2.0
    if npv(low) * npv(high) > 0:
        return None
    while high - low > 1e-6:
        mid = (low + high) / 2
        low, high = (mid, high) if npv(mid) > 0 else (low, mid)
    return (low + high) / 2


def normal_cdf(x):
    return 0.5 * (1 + math.erf(x / math.sqrt(2)))


@case("rowwise", "core", "price[]", "rate[]", "prob[]", strike=100.0, kind="put")
def black_scholes(spot, rate, sigma, strike, kind, years=0.5):
    d1 = (math.log(spot / strike) + (rate + sigma**2 / 2) * years) / (sigma * math.sqrt(years))
    d2 = d1 - sigma * math.sqrt(years)
    discounted = strike * math.exp(-rate * years)
    if kind == "call":
        return spot * normal_cdf(d1) - discounted * normal_cdf(d2)
    if kind == "put":
        return discounted * normal_cdf(-d2) - spot * normal_cdf(-d1)
    raise ValueError(f"unknown option kind: {kind!r}")


@case("rowwise", "core", "rate[]", "count[]", principal=10_000.0)
def amortization_schedule(annual_rate, months, principal):
    r = annual_rate / 12
    payment = principal * r / (1 - (1 + r) ** -months)
    balance, schedule = principal, []
    for month in range(1, months + 1):
        interest = balance * r
        balance -= payment - interest
        schedule.append(
            {"month": month, "interest": round(interest, 2), "balance": round(balance, 2)}
        )
    return schedule


@case("rowwise", "core", "pos")
def income_tax(payslips):
    income = 1000 * sum(payslips)
    top = bisect.bisect_right(BRACKETS, income) - 1
    tax = (income - BRACKETS[top]) * TAX_RATES[top]
    for i in range(top):
        tax += (BRACKETS[i + 1] - BRACKETS[i]) * TAX_RATES[i]
    return tax, TAX_RATES[top]


@dataclass
class Lot:
    shares: int
    cost: float


@case("rowwise", "core", "i64", "price=")
def fifo_realized_gain(quantities, prices):
    lots = deque()
    realized = 0.0
    for quantity, price in zip(quantities, prices, strict=True):
        if quantity > 0:
            lots.append(Lot(quantity, price))
            continue
        to_sell = -quantity
        while to_sell and lots:
            sold = min(to_sell, lots[0].shares)
            realized += sold * (price - lots[0].cost)
            lots[0].shares -= sold
            to_sell -= sold
            if lots[0].shares == 0:
                lots.popleft()
    return realized, sum(lot.shares for lot in lots)


@case("rowwise", "core", "ret", confidence=0.95)
def value_at_risk(returns, confidence):
    if returns.size == 0:
        raise ValueError("no returns")
    cutoff = np.percentile(returns, 100 * (1 - confidence))
    tail = returns[returns <= cutoff]
    return {"var": -cutoff, "expected_shortfall": -tail.mean()}


@case("rowwise", "core", "price", short=2, long=5)
def crossover_backtest(prices, short, long):
    trades, entry = [], None
    for day in range(long, len(prices)):
        bullish = np.mean(prices[day - short : day]) > np.mean(prices[day - long : day])
        if bullish and entry is None:
            entry = day
        elif not bullish and entry is not None:
            trades.append(Trade(entry, day, prices[day] - prices[entry]))
            entry = None
    return trades


@case("rowwise", "core", "price")
def stock_span(prices):
    spans, stack = [], []
    for price in prices:
        span = 1
        while stack and stack[-1][0] <= price:
            span += stack.pop()[1]
        stack.append((price, span))
        spans.append(span)
    return spans


@case("rowwise", "core", "price", "bool=")
def match_unit_orders(limits, is_buy):
    bids, asks, fills = [], [], []
    for i, limit in enumerate(limits):
        if is_buy[i]:
            heapq.heappush(bids, -limit)
        else:
            heapq.heappush(asks, limit)
        if bids and asks and -bids[0] >= asks[0]:
            fills.append((heapq.heappop(asks) - heapq.heappop(bids)) / 2)
    spread = asks[0] + bids[0] if bids and asks else None
    return fills, spread


@case("rowwise", "core", "ret")
def annualized_return(monthly):
    """Compound annual growth from monthly returns."""
    growth = reduce(operator.mul, (1 + r for r in monthly), 1.0)
    years = len(monthly) / 12
    return growth ** (1 / years) - 1


@case("rowwise", "core", "price", "count=", size=4)
def candlesticks(ticks, volumes, size):
    bars = []
    for start in range(0, len(ticks), size):
        p, v = ticks[start : start + size], volumes[start : start + size]
        bars.append((p[0], p.max(), p.min(), p[-1], np.average(p, weights=v)))
    return bars


@case("rowwise", "core", "pos+")
def gini_coefficient(incomes):
    ordered = np.sort(incomes)
    n = ordered.size
    ranks = np.arange(1, n + 1)
    return ((2 * ranks - n - 1) @ ordered) / (n * ordered.sum())


@case("rowwise", "core", "ret", "ret=")
def capm_regression(asset, market):
    if len(asset) < 3:
        return {"alpha": None, "beta": None}
    beta, alpha = np.polyfit(market, asset, 1)
    return {"alpha": alpha * TRADING_DAYS, "beta": beta}


@case("jit", "core", "price[]", "rate[]", strike=100.0, steps=20)
def american_put_binomial(spot, rate, strike, steps, sigma=0.3):
    dt = 1 / steps
    u = np.exp(sigma * np.sqrt(dt))
    p = (np.exp(rate * dt) - 1 / u) / (u - 1 / u)
    prices = spot * u ** np.arange(-steps, steps + 1, 2)
    values = np.maximum(strike - prices, 0)
    for _ in range(steps):
        prices = prices[:-1] * u
        values = np.exp(-rate * dt) * (p * values[1:] + (1 - p) * values[:-1])
        values = np.maximum(values, strike - prices)
    return values[0]


@case("jit", "core", "ret[n,4]", band=0.01)
def threshold_rebalancing(returns, band):
    target = np.array([0.4, 0.3, 0.2, 0.1])
    holdings = 1000 * target
    rebalances = 0
    for day in returns:
        holdings *= 1 + day
        total = holdings.sum()
        if np.any(np.abs(holdings / total - target) > band):
            holdings = target * (total - 0.001 * np.abs(holdings - total * target).sum())
            rebalances += 1
    return holdings, rebalances


@case("jit", "core", "ret[n]", omega=1e-5, alpha=0.05, beta=0.85, gamma=0.1)
def gjr_garch_likelihood(returns, omega, alpha, beta, gamma):
    variance = np.empty_like(returns)
    variance[0] = omega / (1 - alpha - beta - gamma / 2)
    for t in range(1, len(returns)):
        shock = returns[t - 1] ** 2
        variance[t] = omega + alpha * shock + beta * variance[t - 1]
        if returns[t - 1] < 0:
            variance[t] += gamma * shock
    return -0.5 * np.sum(np.log(2 * np.pi * variance) + returns**2 / variance)
