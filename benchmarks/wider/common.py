"""What the wider and the held-out workloads share: kernel helpers, inputs and base classes."""

import numpy as np
from numba import prange
from workloads import Workload, helper, in_order

# A kernel with scratch space splits the rows into this many chunks, and allocates once in each.
CHUNKS = 64


@helper
def rows_of_chunk(off, chunk):
    rows = len(off) - 1
    return rows * chunk // CHUNKS, rows * (chunk + 1) // CHUNKS


@helper
def longest_row(off, first, last):
    longest = 0
    for r in range(first, last):
        longest = max(longest, off[r + 1] - off[r])
    return longest


@helper
def table_size(keys):
    """A power of two, at which a hash table of so many keys is at most half full."""
    size = 4
    while size < 2 * keys:
        size *= 2
    return size


@helper
def find_slot(keys, size, key):
    """Where `key` is, or belongs, in an open-addressed table whose free slots hold -1."""
    slot = (key * 2654435761 >> 16) & (size - 1)
    while keys[slot] != key and keys[slot] != -1:
        slot = (slot + 1) & (size - 1)
    return slot


@in_order
def packed(off, counts, spaced):
    """The first `counts[r + 1]` items of each row of `spaced`, with no gaps between the rows."""
    new = np.cumsum(counts)
    out = np.empty(new[-1], spaced.dtype)
    for r in prange(len(off) - 1):
        source, target = spaced[off[r] : off[r + 1]], out[new[r] : new[r + 1]]
        for i in range(len(target)):
            target[i] = source[i]
    return out


def random_walk(batch, steps):
    """The running totals of `steps`, which start again in each row."""
    totals = np.cumsum(steps)
    return totals - (totals - steps)[np.repeat(batch.offsets[:-1], batch.lengths)]


def random_bases(batch):
    return batch.rng.choice(np.frombuffer(b"ACGT", np.uint8), batch.size)


class OnRecords:
    """Serrate gets lists of records, with a column for each of `fields`. Numba gets the columns."""

    def serrate(self):
        import serrate as sr

        function = sr.rowwise(self.row) if hasattr(self, "row") else sr.jit(self.whole(sr))
        records = sr.zip(dict(zip(self.fields, map(self.batch.serrate, self.data))))
        return lambda: function(records)


class OnListsOfLists:
    """Each item of a row is a list. The first column is the offsets of these in the others."""

    @staticmethod
    def inner_offsets(batch, mean_length):
        return np.concatenate([[0], np.cumsum(batch.rng.poisson(mean_length - 1, batch.size) + 1)])

    def serrate(self):
        import serrate as sr

        function = sr.rowwise(self.row) if hasattr(self, "row") else sr.jit(self.whole(sr))
        inner, *columns = self.data
        arrays = [self.batch.serrate(sr.Array.from_offsets(column, inner)) for column in columns]
        return lambda: function(*arrays)


def workloads_in(namespace):
    """The workloads that a module defines, leaving out those of the modules that it imports."""
    return [cls for cls in Workload.__subclasses__() if namespace.get(cls.__name__) is cls]
