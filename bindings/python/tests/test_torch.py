"""Gradients. They need torch, and so run with `-m gpu`; `-k "not cuda"` needs no card."""

import numpy as np
import pytest
import sparsum
from systems import assert_solves, flow, noise

pytestmark = [pytest.mark.gpu, pytest.mark.parametrize("device", ["cpu", "cuda"])]


@pytest.fixture
def torch():
    import torch

    return torch


def builder(torch, a, layout, device):
    """Makes a tensor from the values of `a`."""
    offsets, columns, rows = (
        torch.tensor(part.astype(np.int64), device=device)
        for part in (a.indptr, a.indices, a.tocoo().row)
    )

    def build(values):
        if layout == "csr":
            return torch.sparse_csr_tensor(offsets, columns, values, a.shape)
        if layout == "coo":
            return torch.sparse_coo_tensor(
                torch.stack([rows, columns]), values, a.shape
            )
        return values.new_zeros(a.shape).index_put((rows, columns), values)

    return build


# Whether A and b are complex, and the further shape of b.
KINDS = [((0, 0), ()), ((0, 0), (2,)), ((0, 1), ()), ((1, 1), ()), ((1, 0), (2,))]


# torch cannot differentiate the making of a complex CSR tensor.
@pytest.mark.parametrize(
    ("layout", "is_complex", "columns"),
    [("csr", *kind) for kind in KINDS[:3]]
    + [(layout, *kind) for layout in ("coo", "dense") for kind in KINDS],
)
def test_gradcheck(torch, device, layout, is_complex, columns):
    a = flow(3, 2, is_complex=is_complex[0])
    b = noise(6, *columns, is_complex=is_complex[1])
    build = builder(torch, a, layout, device)
    inputs = [torch.tensor(it, device=device, requires_grad=True) for it in (a.data, b)]

    def solve(values, b):
        return sparsum.torch.solve(build(values), b, tol=1e-13)

    assert_solves(a, b, solve(*inputs).numpy(force=True))
    assert torch.autograd.gradcheck(solve, inputs, nondet_tol=1e-10)


def test_gradient_of_a_sparse_leaf(torch, device):
    a, b, weights = flow(30, 30), noise(900), noise(900, seed=1)
    values = torch.tensor(a.data, device=device)
    matrix = builder(torch, a, "csr", device)(values).requires_grad_()
    side = torch.tensor(b, device=device, requires_grad=True)
    x = sparsum.torch.solve(matrix, side, method="iterative", tol=1e-11)
    x.backward(torch.tensor(weights, device=device))
    y, x, at = side.grad.numpy(force=True), x.numpy(force=True), a.tocoo()
    assert_solves(a.T, weights, y, 1e-11)
    found = matrix.grad.values().numpy(force=True)
    np.testing.assert_allclose(found, -y[at.row] * x[at.col])


def test_single_precision_stays_single(torch, device):
    a = flow(5, 5).astype(np.float32)
    values = torch.tensor(a.data, device=device, requires_grad=True)
    b = torch.ones(25, device=device)
    x = sparsum.torch.solve(builder(torch, a, "csr", device)(values), b)
    x.sum().backward()
    assert x.dtype == values.grad.dtype == torch.float32 and x.device == b.device
    assert_solves(a, np.ones(25), x.numpy(force=True), 1e-5)


@pytest.mark.parametrize("layout", ["coo", "csc"])
def test_other_layouts_are_checked_before_torch_converts_them(torch, device, layout):
    a, b = flow(5, 5), torch.ones(25, device=device)
    matrix = torch.tensor(a.toarray(), device=device)
    matrix = matrix.to_sparse_coo() if layout == "coo" else matrix.to_sparse_csc()
    assert_solves(a, np.ones(25), sparsum.solve(matrix, b).numpy(force=True))
    (matrix._indices()[0] if layout == "coo" else matrix.row_indices())[-1] = 2**30
    with pytest.raises(ValueError, match="outside"):
        sparsum.solve(matrix, b)


def test_offsets_out_of_order_are_refused(torch, device):
    a = flow(5, 5)
    matrix = builder(torch, a, "csr", device)(torch.tensor(a.data, device=device))
    matrix.crow_indices()[3] = -1
    with pytest.raises(ValueError):
        sparsum.torch.solve(matrix, torch.ones(25, device=device))
