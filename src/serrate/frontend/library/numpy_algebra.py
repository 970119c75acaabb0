"""Products of vectors and matrices, norms, small linear systems and least squares."""

from __future__ import annotations

from typing import Any

import numpy as np

from serrate.frontend.arrays.primitives import (
    dense,
    flat,
    is_known,
    of_rank,
    operand,
    refuse,
    tabulate,
)
from serrate.frontend.library.primitives import stored
from serrate.frontend.natives import method_of, stands_for
from serrate.staged.numpy_changes import CROSSES_PAIRS

_MOST_SWEEPS = 60  # convergence is quadratic, so a handful is usual


def _dot_rows(u: Any, v: Any) -> Any:
    """Of two rows that are equally long."""
    products = tabulate(len(u), lambda i: stored(u, i) * stored(v, i))
    return products.sum(dtype=products.dtype)


def _inner(a: Any, b: Any) -> Any:
    if a.ndim > 1:
        return tabulate(len(a), lambda i: _inner(stored(a, i), b))
    if b.ndim > 1:
        return tabulate(len(b), lambda j: _inner(a, stored(b, j)))
    return _dot_rows(a, b)


@stands_for(np.inner)
def inner(a: Any, b: Any, /) -> Any:
    a, b = dense(a), dense(b)
    if a.ndim == 0 or b.ndim == 0:
        return a * b
    if a.shape[-1] != b.shape[-1]:
        raise ValueError(f"shapes not aligned: {a.shape[-1]} items against {b.shape[-1]}")
    return _inner(a, b)


@stands_for(np.dot)
@method_of(np.ndarray)
def dot(a: Any, b: Any) -> Any:
    a, b = dense(a), dense(b)
    if a.ndim > 0 and b.ndim in (1, 2):
        return a @ b
    return inner(a, np.swapaxes(b, -1, -2) if b.ndim > 1 else b)


@stands_for(np.vdot)
def vdot(a: Any, b: Any, /) -> Any:
    return inner(flat(a), flat(b))


@stands_for(np.outer)
def outer(a: Any, b: Any) -> Any:
    return flat(a)[:, None] * flat(b)


@stands_for(np.cross)
def cross(a: Any, b: Any, *, axis: Any = -1) -> Any:
    a, b = of_rank(a, 1, 2), of_rank(b, 1, 2)
    axis = -1 if axis is None else axis
    a, b = np.moveaxis(a, axis, -1), np.moveaxis(b, axis, -1)
    sizes = (2, 3) if CROSSES_PAIRS else (3,)
    if a.shape[-1] not in sizes or b.shape[-1] not in sizes:
        raise ValueError("incompatible dimensions for cross product")
    zero = np.result_type(a, b).type(0)
    ax, ay, az = a[..., 0], a[..., 1], a[..., 2] if a.shape[-1] == 3 else zero
    bx, by, bz = b[..., 0], b[..., 1], b[..., 2] if b.shape[-1] == 3 else zero
    z = ax * by - ay * bx
    if a.shape[-1] == 2 and b.shape[-1] == 2:
        if is_known((a.shape[-1], b.shape[-1])):  # else the result's rank would depend on the data
            return z
        raise ValueError("cross of two 2-vectors needs a constant length; write it out instead")
    return np.stack((ay * bz - az * by, az * bx - ax * bz, z), axis)


@stands_for(np.linalg.cross)
def cross_in_space(x1: Any, x2: Any, /, *, axis: Any = -1) -> Any:
    if dense(x1).shape[axis] != 3 or dense(x2).shape[axis] != 3:
        raise ValueError("Both input arrays must be (arrays of) 3-dimensional vectors")
    return cross(x1, x2, axis=axis)


@stands_for(np.vecdot, np.linalg.vecdot)
def vecdot(x1: Any, x2: Any, /, *, axis: Any = -1) -> Any:
    a, b = operand(x1), operand(x2)
    if a.ndim == 0 or b.ndim == 0:
        raise ValueError("vecdot: an operand does not have enough dimensions")
    if (a.shape[axis] == 1) != (b.shape[axis] == 1):  # the product would stretch it
        raise ValueError("vecdot: the operands differ in length along `axis`")
    if a.ndim != b.ndim and (axis % a.ndim + 1 < a.ndim or axis % b.ndim + 1 < b.ndim):
        refuse("Operands of different ranks can be compiled for the last axis.\nAdd axes of 1.")
    products = (np.conjugate(a) if a.dtype.kind == "c" else a) * b
    return np.sum(products, axis if a.ndim == b.ndim else -1, products.dtype)


@stands_for(np.trace)
@method_of(np.ndarray)
def trace(a: Any, offset: Any = 0) -> Any:
    return np.diagonal(a, offset).sum()


def _vector_norm(x: Any, order: Any, axis: Any, keepdims: Any) -> Any:
    if order is None or order == 2:
        return np.sqrt(np.sum(x * x, axis, keepdims=keepdims))
    if order == np.inf:
        return np.max(abs(x), axis, keepdims=keepdims, initial=0)
    if order == -np.inf:
        return np.min(abs(x), axis, keepdims=keepdims)
    if order == 0:
        return np.sum(x != 0, axis, keepdims=keepdims).astype(x.dtype)
    if order == 1:
        return np.sum(abs(x), axis, keepdims=keepdims)
    power = x.dtype.type(order)
    return np.sum(abs(x) ** power, axis, keepdims=keepdims) ** (1 / power)


def _as_floats(x: Any) -> Any:
    x = operand(x)
    if x.dtype.kind == "c":
        return abs(x)
    return x if x.dtype.kind == "f" else x.astype(np.float64)


@stands_for(np.linalg.vector_norm)
def vector_norm(x: Any, /, *, axis: Any = None, keepdims: Any = False, ord: Any = 2) -> Any:
    if isinstance(ord, str):
        raise ValueError("Invalid norm order for vectors")
    return _vector_norm(_as_floats(x), ord, axis, keepdims)


@stands_for(np.linalg.norm)
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: Any = False) -> Any:
    x = _as_floats(x)
    if axis is None and (ord is None or (x.ndim == 2 and ord == "fro")):
        return _vector_norm(x, None, None, keepdims)
    if isinstance(axis, tuple) and len(axis) == 2 and (ord is None or ord == "fro"):
        return _vector_norm(x, None, axis, keepdims)
    if isinstance(axis, tuple) or (axis is None and x.ndim != 1):
        refuse("Of matrix norms, only Frobenius's can be compiled.\nLeave `ord` out.")
    return vector_norm(x, axis=axis, keepdims=keepdims, ord=ord)


def _square(a: Any) -> Any:
    a = of_rank(a, 2)
    if a.shape[0] != a.shape[1]:
        raise np.linalg.LinAlgError("Last 2 dimensions of the array must be square")
    return a


def _solved_type(a: Any, b: Any) -> Any:
    return np.float32 if a.dtype == np.float32 and b.dtype == np.float32 else np.float64


def _eliminate(rows: Any) -> Any:
    """Make the leading square upper triangular, with partial pivoting. Returns its determinant."""
    product = np.float64(1)
    for k in range(len(rows)):
        best = k + np.argmax(abs(rows[k:, k]))
        if best != k:
            product = -product
            for j in range(k, rows.shape[1]):
                rows[k, j], rows[best, j] = rows[best, j], rows[k, j]
        pivot = rows[k, k]
        product *= pivot
        for i in range(k + 1, len(rows) if pivot != 0 else 0):
            factor = rows[i, k] * (1 / pivot)
            for j in range(k + 1, rows.shape[1]):
                rows[i, j] -= factor * rows[k, j]
    return product


@stands_for(np.linalg.det)
def det(a: Any) -> Any:
    a = _square(a)
    return _eliminate(a.astype(np.float64)).astype(_solved_type(a, a))


@stands_for(np.linalg.solve)
def solve(a: Any, b: Any) -> Any:
    a, b = _square(a), of_rank(b, 1, 2)
    size, rows = len(a), np.column_stack((a.astype(np.float64), b))
    _eliminate(rows)
    for k in range(size - 1, -1, -1):
        if rows[k, k] == 0:
            raise np.linalg.LinAlgError("Singular matrix")
        for j in range(size, rows.shape[1]):
            rest = rows[k, j]
            for i in range(k + 1, size):
                rest -= rows[k, i] * rows[i, j]
            rows[k, j] = rest / rows[k, k]
    return (rows[:, size] if b.ndim == 1 else rows[:, size:]).astype(_solved_type(a, b))


@stands_for(np.linalg.inv)
def inv(a: Any) -> Any:
    a = _square(a)
    return solve(a, np.eye(len(a), dtype=a.dtype))


def _rotate(rows: Any, p: int, q: int, cos: Any, sin: Any) -> None:
    for i in range(rows.shape[1]):
        a, b = rows[p, i], rows[q, i]
        rows[p, i], rows[q, i] = cos * a - sin * b, sin * a + cos * b


def _least_squares(columns: Any, target: Any, cutoff: Any) -> Any:
    """The shortest best fit, by Jacobi's rotations, which make `columns` orthogonal in place.

    Their lengths are then the singular values. Those below `cutoff` times the largest count as 0.
    """
    turns = np.eye(len(columns))
    for _ in range(_MOST_SWEEPS):
        is_done = True
        for q in range(len(columns)):
            for p in range(q):
                u, v = columns[p], columns[q]
                uu, vv, uv = _dot_rows(u, u), _dot_rows(v, v), _dot_rows(u, v)
                if abs(uv) > 1e-15 * np.sqrt(uu * vv) and min(uu, vv) > 1e-40:
                    is_done, ratio = False, (vv - uu) / (2 * uv)
                    tan = np.copysign(1, ratio) / (abs(ratio) + np.hypot(1, ratio))
                    cos = 1 / np.hypot(1, tan)
                    _rotate(columns, p, q, cos, cos * tan)
                    _rotate(turns, p, q, cos, cos * tan)
        if is_done:
            break
    squares = (columns * columns).sum(1)
    return (
        np.where(squares > cutoff * cutoff * squares.max(), columns @ target / squares, 0) @ turns
    )


@stands_for(np.polyfit)
def polyfit(x: Any, y: Any, deg: Any) -> Any:
    x, y, degree = of_rank(x, 1) + 0.0, of_rank(y, 1).astype(np.float64), int(deg)
    if degree < 0:
        raise ValueError("expected deg >= 0")
    if len(x) == 0 or len(x) != len(y):
        raise TypeError("expected x and y to have the same length, and not to be empty")
    powers = np.ones((degree + 1, len(x)))
    for k in range(degree - 1, -1, -1):
        powers[k] = powers[k + 1] * x
    scales = np.sqrt((powers * powers).sum(1))
    powers /= scales[:, None]
    if not np.isfinite(powers).all():
        raise np.linalg.LinAlgError("SVD did not converge in Linear Least Squares")
    if not np.isfinite(y).all():
        return np.full(degree + 1, np.nan)
    return _least_squares(powers, y, len(x) * float(np.finfo(x.dtype).eps)) / scales
