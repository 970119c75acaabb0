"""The race's workloads. A method is named after an engine and returns the call to time.

The Numba entries are what an expert writes by hand: one parallel pass over the offsets, with
fast-math wherever the job allows reordering. Serrate gets the plain code a user would write.

There are four styles. "array" is whole-array code under `jit`, and "loop" a numeric loop under
`rowwise`. "python" is a row function with local arrays, lists or dicts; Numba compiles the very
same function and calls it from a parallel loop over the rows. "grad" is a gradient, which for Numba
is derived by hand.
"""

import math

import numpy as np
from batch import Batch, flat
from numba import njit, prange

expert = njit(parallel=True, fastmath=True, error_model="numpy")
in_order = njit(parallel=True, error_model="numpy")
helper = njit(error_model="numpy")
NO_EMPTY_ROWS = ("short", "medium", "long", "tiny", "mixed", "single")


def one_value_a_row(row_function, *columns):
    """Numba's version of a per-row function of one to three aligned columns."""
    row = helper(row_function)

    @in_order
    def one(off, a):
        out = np.empty(len(off) - 1)
        for r in prange(len(out)):
            out[r] = row(a[off[r] : off[r + 1]])
        return out

    @in_order
    def two(off, a, b):
        out = np.empty(len(off) - 1)
        for r in prange(len(out)):
            out[r] = row(a[off[r] : off[r + 1]], b[off[r] : off[r + 1]])
        return out

    @in_order
    def three(off, a, b, c):
        out = np.empty(len(off) - 1)
        for r in prange(len(out)):
            lo, hi = off[r], off[r + 1]
            out[r] = row(a[lo:hi], b[lo:hi], c[lo:hi])
        return out

    return [one, two, three][len(columns) - 1]


def one_value_an_element(row_function, dtype):
    """Numba's version of a row function that returns a sequence as long as its row."""
    row = helper(row_function)

    @in_order
    def kernel(off, x):
        out = np.empty(len(x), dtype)
        for r in prange(len(off) - 1):
            result = row(x[off[r] : off[r + 1]])
            for i in range(len(result)):
                out[off[r] + i] = result[i]
        return out

    return kernel


@in_order
def read_all(words):
    total = 0
    for i in prange(len(words)):
        total += words[i]
    return total


@in_order
def write_all(words):
    for i in prange(len(words)):
        words[i] = i


class Workload:
    """Subclasses give `columns`, and either `row` (one row, plain Python) or `whole` (arrays)."""

    style = "array"

    def __init__(self, batch: Batch) -> None:
        self.batch, self.off, self.data = batch, batch.offsets, self.columns(batch)

    def serrate(self):
        import serrate as sr

        function = sr.rowwise(self.row) if hasattr(self, "row") else sr.jit(self.whole(sr))
        arrays = [self.batch.serrate(column) for column in self.data]
        return lambda: function(*arrays)

    def numba(self):
        cls = type(self)
        if not hasattr(cls, "kernel"):
            cls.kernel = staticmethod(one_value_a_row(self.row, *self.data))
        return lambda: cls.kernel(self.off, *self.data)

    def floor(self):
        """Only read the offsets and the columns, and write as many bytes as the result has."""
        inputs = [np.frombuffer(a, np.int64, a.nbytes // 8) for a in (self.off, *self.data)]
        result = np.empty(flat(self.numba()()).nbytes // 8, np.int64)
        return lambda: [*map(read_all, inputs), write_all(result)][0]

    def on(self, engine, function):
        arrays = [getattr(self.batch, engine)(column) for column in self.data]
        return lambda: function(*arrays)

    def on_jax(self, function):
        """`function` gets (segment reduction, row ids, columns), compiled for this one shape."""
        import jax

        jax.config.update("jax_enable_x64", True)

        def traced(ids, *columns):
            def by_row(op, values):
                return op(values, ids, self.batch.rows, indices_are_sorted=True)

            return function(by_row, ids, *columns)

        compiled = jax.jit(traced)
        arrays = jax.device_put([self.batch.row_ids, *self.data])
        return lambda: compiled(*arrays).block_until_ready()


class row_sum(Workload):
    def columns(self, batch):
        return [batch.uniform(0, 1, "float32")]

    def whole(self, sr):
        return lambda x: sr.sum(x, axis=1)

    @staticmethod
    @expert
    def kernel(off, x):
        out = np.empty(len(off) - 1, x.dtype)
        for r in prange(len(out)):
            row, total = x[off[r] : off[r + 1]], np.float32(0)
            for i in range(len(row)):
                total += row[i]
            out[r] = total
        return out

    def numpy(self):
        return lambda: np.add.reduceat(self.data[0], self.off[:-1])

    def awkward(self):
        return self.on("awkward", lambda x: np.sum(x, axis=1))

    def polars(self):
        return self.on("polars", lambda x: x.list.sum())

    def torch(self):
        import torch

        x, off = torch.from_numpy(self.data[0]), torch.from_numpy(self.off)
        return lambda: torch.segment_reduce(x, "sum", offsets=off, unsafe=True)

    def jax(self):
        from jax.ops import segment_sum

        return self.on_jax(lambda by_row, ids, x: by_row(segment_sum, x))

    def tensorflow(self):
        import tensorflow as tf

        return self.on("tensorflow", tf.function(lambda x: tf.reduce_sum(x, 1), autograph=False))


class softmax(Workload):
    def columns(self, batch):
        return [batch.normal("float32")]

    @staticmethod
    def formula(x):
        e = np.exp(x - np.max(x, axis=1, keepdims=True))
        return e / np.sum(e, axis=1, keepdims=True)

    def whole(self, sr):
        return self.formula

    @staticmethod
    @expert
    def kernel(off, x):
        out = np.empty_like(x)
        for r in prange(len(off) - 1):
            row, result = x[off[r] : off[r + 1]], out[off[r] : off[r + 1]]
            top, total = row[0], np.float32(0)
            for i in range(len(row)):
                top = max(top, row[i])
            for i in range(len(row)):
                result[i] = np.exp(row[i] - top)
                total += result[i]
            for i in range(len(row)):
                result[i] /= total
        return out

    def numpy(self):
        (x,), starts, lengths = self.data, self.off[:-1], self.batch.lengths

        def call():
            e = np.exp(x - np.repeat(np.maximum.reduceat(x, starts), lengths))
            return e / np.repeat(np.add.reduceat(e, starts), lengths)

        return call

    def awkward(self):
        return self.on("awkward", self.formula)

    def polars(self):
        import polars as pl

        e = (pl.element() - pl.element().max()).exp()
        return self.on("polars", lambda x: x.list.eval(e / e.sum()))

    def torch(self):
        import torch

        x = torch.nested.nested_tensor_from_jagged(
            torch.from_numpy(self.data[0])[:, None], torch.from_numpy(self.off)
        )
        return lambda: torch.softmax(x, dim=1).values()

    def jax(self):
        import jax

        def call(by_row, ids, x):
            e = jax.numpy.exp(x - by_row(jax.ops.segment_max, x)[ids])
            return e / by_row(jax.ops.segment_sum, e)[ids]

        return self.on_jax(call)

    def tensorflow(self):
        import tensorflow as tf

        return self.on("tensorflow", tf.function(tf.nn.softmax, autograph=False))


class zscore(Workload):
    def columns(self, batch):
        return [batch.normal("float64")]

    @staticmethod
    def formula(x):
        centred = x - np.mean(x, axis=1, keepdims=True)
        return centred / np.sqrt(np.mean(centred * centred, axis=1, keepdims=True) + 1e-6)

    def whole(self, sr):
        return self.formula

    @staticmethod
    @expert
    def kernel(off, x):
        out = np.empty_like(x)
        for r in prange(len(off) - 1):
            row, result = x[off[r] : off[r + 1]], out[off[r] : off[r + 1]]
            total = squares = 0.0
            for i in range(len(row)):
                total += row[i]
            mean = total / len(row)
            for i in range(len(row)):
                squares += (row[i] - mean) ** 2
            scale = 1 / math.sqrt(squares / len(row) + 1e-6)
            for i in range(len(row)):
                result[i] = (row[i] - mean) * scale
        return out

    def awkward(self):
        return self.on("awkward", self.formula)

    def polars(self):
        import polars as pl

        centred = pl.element() - pl.element().mean()
        return self.on(
            "polars", lambda x: x.list.eval(centred / ((centred**2).mean() + 1e-6).sqrt())
        )

    def jax(self):
        import jax

        def call(by_row, ids, x):
            count = by_row(jax.ops.segment_sum, jax.numpy.ones_like(x))
            centred = x - (by_row(jax.ops.segment_sum, x) / count)[ids]
            variance = by_row(jax.ops.segment_sum, centred * centred) / count
            return centred / jax.numpy.sqrt(variance + 1e-6)[ids]

        return self.on_jax(call)

    def tensorflow(self):
        import tensorflow as tf

        def call(x):
            centred = x - tf.reduce_mean(x, 1, keepdims=True)
            return centred / tf.sqrt(tf.reduce_mean(centred * centred, 1, keepdims=True) + 1e-6)

        return self.on("tensorflow", tf.function(call, autograph=False))


class decayed_spend(Workload):
    def columns(self, batch):
        return [batch.uniform(1, 100, "float32"), batch.uniform(0, 60, "float32")]

    @staticmethod
    def formula(price, age):
        return np.sum(np.where(age < 30, price * np.exp(-age / 7), 0), axis=1)

    def whole(self, sr):
        return self.formula

    @staticmethod
    @expert
    def kernel(off, price, age):
        out = np.empty(len(off) - 1, price.dtype)
        for r in prange(len(out)):
            p, a, total = price[off[r] : off[r + 1]], age[off[r] : off[r + 1]], np.float32(0)
            for i in range(len(p)):
                if a[i] < 30:
                    total += p[i] * np.exp(-a[i] / np.float32(7))
            out[r] = total
        return out

    def numpy(self):
        price, age = self.data
        return lambda: np.add.reduceat(price * np.exp(-age / 7) * (age < 30), self.off[:-1])

    def awkward(self):
        return self.on("awkward", self.formula)

    def jax(self):
        import jax

        def call(by_row, ids, price, age):
            return by_row(jax.ops.segment_sum, (age < 30) * price * jax.numpy.exp(-age / 7))

        return self.on_jax(call)

    def tensorflow(self):
        import tensorflow as tf

        def call(price, age):
            return tf.reduce_sum(price * tf.exp(-age / 7) * tf.cast(age < 30, tf.float32), 1)

        return self.on("tensorflow", tf.function(call, autograph=False))


class keep_positive(Workload):
    def columns(self, batch):
        return [batch.normal("float32")]

    def whole(self, sr):
        return lambda x: x[x > 0]

    @staticmethod
    @in_order
    def kernel(off, x):
        counts = np.zeros(len(off), np.int64)
        for r in prange(len(off) - 1):
            row, count = x[off[r] : off[r + 1]], 0
            for i in range(len(row)):
                count += row[i] > 0
            counts[r + 1] = count
        new = np.cumsum(counts)
        out = np.empty(new[-1], x.dtype)
        for r in prange(len(off) - 1):
            source, target = off[r], new[r]
            while target < new[r + 1]:
                out[target] = x[source]
                target += x[source] > 0
                source += 1
        return out

    def awkward(self):
        return self.on("awkward", lambda x: x[x > 0])

    def polars(self):
        import polars as pl

        return self.on("polars", lambda x: x.list.filter(pl.element() > 0))

    def tensorflow(self):
        import tensorflow as tf

        return self.on(
            "tensorflow", tf.function(lambda x: tf.ragged.boolean_mask(x, x > 0), autograph=False)
        )


class sort_rows(Workload):
    scale = 0.5

    def columns(self, batch):
        return [batch.normal("float32")]

    def whole(self, sr):
        return lambda x: sr.sort(x, axis=1)

    @staticmethod
    @in_order
    def kernel(off, x):
        out = x.copy()
        for r in prange(len(off) - 1):
            row = out[off[r] : off[r + 1]]
            if len(row) > 32:
                row.sort()
                continue
            for i in range(1, len(row)):
                value, j = row[i], i
                while j > 0 and row[j - 1] > value:
                    row[j] = row[j - 1]
                    j -= 1
                row[j] = value
        return out

    def numpy(self):
        def call():
            out = self.data[0].copy()
            for lo, hi in zip(self.off[:-1].tolist(), self.off[1:].tolist()):
                out[lo:hi].sort()
            return out

        return call

    def awkward(self):
        return self.on("awkward", lambda x: np.sort(x, axis=1))

    def polars(self):
        return self.on("polars", lambda x: x.list.sort())


class embedding_mean(Workload):
    scale = 0.25

    def columns(self, batch):
        self.table = batch.rng.standard_normal((20_000, 32)).astype("float32")
        return [batch.rng.integers(0, 20_000, batch.size)]

    def serrate(self):
        import serrate as sr

        function = sr.jit(lambda ids, table: sr.mean(table[ids], axis=1))
        ids, table = self.batch.serrate(self.data[0]), sr.array(self.table)
        return lambda: function(ids, table)

    @staticmethod
    @expert
    def kernel(off, ids, table):
        out = np.empty((len(off) - 1, table.shape[1]), table.dtype)
        for r in prange(len(out)):
            result = out[r]
            result[:] = 0
            for i in range(off[r], off[r + 1]):
                vector = table[ids[i]]
                for k in range(len(vector)):
                    result[k] += vector[k]
            scale = np.float32(1 / (off[r + 1] - off[r]))
            for k in range(len(result)):
                result[k] *= scale
        return out

    def numba(self):
        return lambda: self.kernel(self.off, self.data[0], self.table)

    def torch(self):
        import torch

        ids, table, starts = map(torch.from_numpy, (self.data[0], self.table, self.off[:-1]))
        counts = torch.from_numpy(self.batch.lengths.astype("float32"))[:, None]
        return lambda: torch.nn.functional.embedding_bag(ids, table, starts, mode="sum").div_(
            counts
        )

    def tensorflow(self):
        import tensorflow as tf

        table = tf.constant(self.table)
        call = tf.function(lambda ids: tf.reduce_mean(tf.gather(table, ids), 1), autograph=False)
        return self.on("tensorflow", call)


class attention_grad(Workload):
    """Gradient of sum(pooled**2) by the scores, pooled being the softmax-weighted row sum."""

    style = "grad"

    def columns(self, batch):
        return [batch.normal("float32"), batch.normal("float32")]

    def whole(self, sr):
        def loss(scores, values):
            return np.sum(np.sum(softmax.formula(scores) * values, axis=1) ** 2)

        return sr.grad(loss)

    @staticmethod
    @expert
    def kernel(off, scores, values):
        out = np.empty_like(scores)
        for r in prange(len(off) - 1):
            lo, hi = off[r], off[r + 1]
            s, v, g = scores[lo:hi], values[lo:hi], out[lo:hi]
            top, total, pooled = s[0], np.float32(0), np.float32(0)
            for i in range(len(s)):
                top = max(top, s[i])
            for i in range(len(s)):
                g[i] = np.exp(s[i] - top)
                total += g[i]
                pooled += g[i] * v[i]
            pooled /= total
            for i in range(len(s)):
                g[i] *= np.float32(2) * pooled / total * (v[i] - pooled)
        return out

    def torch(self):
        import torch

        scores, values = map(torch.from_numpy, self.data)
        off, ids = torch.from_numpy(self.off), torch.from_numpy(self.batch.row_ids).long()

        def call():
            s = scores.detach().requires_grad_()
            e = torch.exp(s - torch.segment_reduce(scores, "max", offsets=off, unsafe=True)[ids])
            zeros = torch.zeros(self.batch.rows)
            pooled = zeros.index_add(0, ids, e * values) / zeros.index_add(0, ids, e)
            return torch.autograd.grad((pooled**2).sum(), s)[0]

        return call

    def jax(self):
        import jax

        def call(by_row, ids, scores, values):
            def loss(s):
                e = jax.numpy.exp(s - jax.lax.stop_gradient(by_row(jax.ops.segment_max, s))[ids])
                pooled = by_row(jax.ops.segment_sum, e * values) / by_row(jax.ops.segment_sum, e)
                return (pooled**2).sum()

            return jax.grad(loss)(scores)

        return self.on_jax(call)


class drawdown(Workload):
    style = "loop"
    shapes = NO_EMPTY_ROWS

    def columns(self, batch):
        return [batch.uniform(50, 150, "float64")]

    @staticmethod
    def row(prices):
        peak = prices[0]
        worst = 0.0
        for price in prices:
            if price > peak:
                peak = price
            elif (peak - price) / peak > worst:
                worst = (peak - price) / peak
        return worst


class smooth_with_reset(Workload):
    style = "loop"

    def columns(self, batch):
        return [batch.normal("float64")]

    @staticmethod
    def row(readings):
        smoothed = []
        level = 0.0
        for reading in readings:
            if abs(reading - level) > 1.5:
                level = reading
            else:
                level += 0.1 * (reading - level)
            smoothed.append(level)
        return smoothed

    @staticmethod
    @in_order
    def kernel(off, x):
        out = np.empty_like(x)
        for r in prange(len(off) - 1):
            row, result, level = x[off[r] : off[r + 1]], out[off[r] : off[r + 1]], 0.0
            for i in range(len(row)):
                if abs(row[i] - level) > 1.5:
                    level = row[i]
                else:
                    level += 0.1 * (row[i] - level)
                result[i] = level
        return out


class session_lengths(Workload):
    style = "loop"
    shapes = NO_EMPTY_ROWS

    def columns(self, batch):
        return [np.cumsum(batch.rng.exponential(1200, batch.size).astype(np.int64))]

    @staticmethod
    def row(times):
        lengths = []
        start = times[0]
        for i in range(1, len(times)):
            if times[i] - times[i - 1] > 1800:
                lengths.append(times[i - 1] - start)
                start = times[i]
        lengths.append(times[-1] - start)
        return lengths

    @staticmethod
    @in_order
    def kernel(off, x):
        counts = np.zeros(len(off), np.int64)
        for r in prange(len(off) - 1):
            times, count = x[off[r] : off[r + 1]], 1
            for i in range(1, len(times)):
                count += times[i] - times[i - 1] > 1800
            counts[r + 1] = count
        new = np.cumsum(counts)
        out = np.empty(new[-1], np.int64)
        for r in prange(len(off) - 1):
            times, target = x[off[r] : off[r + 1]], new[r]
            start = times[0]
            for i in range(1, len(times)):
                if times[i] - times[i - 1] > 1800:
                    out[target] = times[i - 1] - start
                    target += 1
                    start = times[i]
            out[target] = times[-1] - start
        return out


class newton_yield(Workload):
    style = "loop"
    shapes = NO_EMPTY_ROWS

    def columns(self, batch):
        return [batch.uniform(0.1, 1.1, "float64")]

    @staticmethod
    def row(payments):
        discount = 0.9
        for _ in range(50):
            value = slope = 0.0
            for payment in payments:
                slope = slope * discount + value
                value = value * discount + payment
            step = (value * discount - 3.0) / (slope * discount + value)
            discount -= step
            if abs(step) < 1e-9:
                break
        return discount


class route_length(Workload):
    style = "loop"
    scale = 0.5

    def columns(self, batch):
        return [batch.uniform(41.6, 42.0, "float64"), batch.uniform(-87.9, -87.5, "float64")]

    @staticmethod
    def row(lat, lon):
        km = 0.0
        for i in range(1, len(lat)):
            north = math.sin(math.radians(lat[i] - lat[i - 1]) / 2)
            east = math.sin(math.radians(lon[i] - lon[i - 1]) / 2)
            narrowing = math.cos(math.radians(lat[i])) * math.cos(math.radians(lat[i - 1]))
            km += 12742.0 * math.asin(math.sqrt(north**2 + narrowing * east**2))
        return km


class best_pair_mass(Workload):
    style = "loop"
    scale = 0.5
    shapes = ("short", "tiny")

    def columns(self, batch):
        bounds = [(10, 80), (-2.4, 2.4), (-math.pi, math.pi)]
        return [batch.uniform(low, high, "float64") for low, high in bounds]

    @staticmethod
    def row(pt, eta, phi):
        best = 0.0
        for i in range(len(pt)):
            for j in range(i + 1, len(pt)):
                opening = math.cosh(eta[i] - eta[j]) - math.cos(phi[i] - phi[j])
                mass = math.sqrt(2 * pt[i] * pt[j] * opening)
                if abs(mass - 91.2) < abs(best - 91.2):
                    best = mass
        return best


class edit_distance(Workload):
    style = "python"
    scale = 0.1
    shapes = ("short", "medium", "tiny")  # the work is quadratic in a row's length

    def columns(self, batch):
        return [batch.rng.integers(0, 6, batch.size) for _ in range(2)]

    @staticmethod
    def row(a, b):
        above = np.arange(len(b) + 1)
        row = np.empty_like(above)
        for i in range(1, len(a) + 1):
            row[0] = i
            for j in range(1, len(b) + 1):
                row[j] = min(above[j] + 1, row[j - 1] + 1, above[j - 1] + (a[i - 1] != b[j - 1]))
            above, row = row, above
        return above[-1]


# Log-probabilities of going from one of four states to another. Both compilers read it as a global.
TRANSITIONS = np.log(np.random.default_rng(0).dirichlet(np.ones(4), 4))


class viterbi(Workload):
    style = "python"
    scale = 0.1

    def columns(self, batch):
        return [np.log(batch.rng.dirichlet(np.ones(4), batch.size))]

    @staticmethod
    def row(emissions):
        steps, states = emissions.shape
        back = np.zeros((steps, states), dtype=np.int64)
        score = emissions[0].copy()
        for t in range(1, steps):
            new = np.empty(states)
            for s in range(states):
                options = score + TRANSITIONS[:, s]
                back[t, s] = np.argmax(options)
                new[s] = options[back[t, s]] + emissions[t, s]
            score = new
        path = [np.argmax(score)]
        for t in range(steps - 1, 0, -1):
            path.append(back[t, path[-1]])
        return path[::-1]

    kernel = staticmethod(one_value_an_element(row.__func__, np.int64))


class steps_to_higher(Workload):
    """For each value, how far away the next higher one is, or 0. The list is a stack."""

    style = "python"
    scale = 0.5

    def columns(self, batch):
        return [batch.normal("float64")]

    @staticmethod
    def row(values):
        steps = np.zeros(len(values), dtype=np.int64)
        waiting = []
        for i in range(len(values)):
            while len(waiting) > 0 and values[waiting[-1]] < values[i]:
                j = waiting.pop()
                steps[j] = i - j
            waiting.append(i)
        return steps

    kernel = staticmethod(one_value_an_element(row.__func__, np.int64))


class most_common(Workload):
    """The value that occurs most often, the first to appear winning a tie."""

    style = "python"
    scale = 0.25

    def columns(self, batch):
        return [batch.rng.zipf(1.3, batch.size) % 1000]

    @staticmethod
    def row(tokens):
        counts = {}
        for token in tokens:
            if token in counts:
                counts[token] += 1
            else:
                counts[token] = 1
        best, most = -1, 0
        for token, count in counts.items():
            if count > most:
                best, most = token, count
        return best


WORKLOADS = Workload.__subclasses__()
