import dataclasses

import numpy as np
import pytest

import serrate as sr

torch = pytest.importorskip("torch", reason="torch is optional, and is not installed")
OFFSETS = torch.tensor([0, 3, 3, 5, 9])


def doubles(*shape):
    generator = torch.Generator().manual_seed(len(shape))
    return torch.randn(shape, generator=generator, dtype=torch.float64, requires_grad=True)


@sr.rowwise
def smooth(row, *, rates):
    level, out = 0.0, []
    for value in row:
        level = level * rates["down"] if value < 0 else np.tanh(level + value * rates["up"][0])
        out.append(level)
    return out, level


def test_gradcheck_with_values_and_offsets():
    def run(values, down, up):
        (levels, offsets), last = sr.to_torch(smooth)(
            (values, OFFSETS), rates={"down": down, "up": up}
        )
        assert offsets.tolist() == OFFSETS.tolist()
        return levels, last

    assert torch.autograd.gradcheck(run, (doubles(9), doubles(), doubles(2)))
    assert torch.autograd.gradgradcheck(run, (doubles(9), doubles(), doubles(2)))


def test_gradcheck_with_jagged_tensors_and_ids():
    pool = sr.to_torch(
        lambda x, ids, table: (np.sum(x * sr.take(table, ids, axis=0), axis=1), x * 2)
    )

    def run(values, table):
        x = torch.nested.nested_tensor_from_jagged(values, OFFSETS)
        ids = torch.nested.nested_tensor_from_jagged(torch.arange(9) % 4, OFFSETS)
        pooled, doubled = pool(x, ids, table)
        assert doubled.shape == x.shape
        return pooled, doubled.values()

    assert torch.autograd.gradcheck(run, (doubles(9, 3), doubles(4, 3)))


def test_inputs_are_not_copied(monkeypatch):
    seen, call = [], sr.runtime.compiled.Compiled.__call__
    monkeypatch.setattr(
        sr.runtime.compiled.Compiled,
        "__call__",
        lambda f, *args: seen.extend(args) or call(f, *args),
    )
    values = doubles(9)
    sr.to_torch(lambda x: np.sum(x))((values, OFFSETS))
    assert np.asarray(seen[0].flat_values).ctypes.data == values.data_ptr()


def test_gradients_do_not_share_memory():
    a, b = doubles(3), doubles(3)
    add = sr.to_torch(lambda a, b: a + b)
    add(a, b).sum().backward()
    (add(a, b.detach()) * 2).sum().backward()
    assert (a.grad.tolist(), b.grad.tolist()) == ([3] * 3, [1] * 3)


@dataclasses.dataclass
class Layer:
    weights: object


def test_no_gradient_is_lost_in_silence():
    weights, x = doubles(3), doubles(3).detach()
    sr.to_torch(lambda x, layer: np.sum(x * layer.weights))(x, Layer(weights)).backward()
    assert weights.grad.tolist() == x.tolist()
    with pytest.raises(TypeError, match="requires a gradient"):
        sr.to_torch(lambda x: np.sum(x * weights))(x)
    with pytest.raises(ValueError, match="Pass any other pair as a list"):
        sr.to_torch(lambda batch: np.sum(batch[0]))((x, torch.tensor([0, 1, 2])))


def test_a_changed_input_is_noticed():
    values = doubles(3) * 1
    total = sr.to_torch(lambda x: np.sum(x * x))(values)
    values += 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        total.backward()


def test_a_numpy_argument_may_be_used_again_before_the_way_back():
    values, weights = doubles(3), np.array([1.0, 2.0, 3.0])
    loss = sr.to_torch(lambda x, weights, shape: np.sum(x * weights) * shape[0])
    total = loss(values, weights, values.shape)
    weights[:] = 0
    total.backward()
    assert values.grad.tolist() == [3, 6, 9]


def test_in_forked_workers():
    square = sr.to_torch(lambda x: np.sum(x * x, axis=1))

    def gradient(scale):
        values = torch.full((900_000,), float(scale), requires_grad=True)
        square((values, OFFSETS * 100_000)).sum().backward()
        return values.grad[-1]

    assert gradient(1) == 2  # so that the children inherit running threads
    loader = torch.utils.data.DataLoader(
        range(4),
        num_workers=2,
        collate_fn=lambda batch: gradient(batch[0]),
        multiprocessing_context="fork",
        timeout=60,
    )
    assert [float(each) for each in loader] == [0, 2, 4, 6]
