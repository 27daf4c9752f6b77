"""A solve that torch can differentiate."""

from __future__ import annotations

from typing import Any, Unpack

import torch

from ._options import Keywords
from ._solver import Solver

__all__ = ["solve"]


class _Solve(torch.autograd.Function):  # type: ignore[misc, unused-ignore]
    """With `Aᴴ y = ∂x`, the gradients are `∂b = y` and `∂A[i, j] = -y[i] conj(x[j])`."""

    @staticmethod
    def forward(
        ctx: Any, values: torch.Tensor, b: torch.Tensor, solver: Solver, places: Any
    ) -> torch.Tensor:
        x: torch.Tensor = solver.solve(b)
        ctx.save_for_backward(x)
        ctx.solver, ctx.places, ctx.types = solver, places, (values.dtype, b.dtype)
        return x

    @staticmethod
    @torch.autograd.function.once_differentiable  # type: ignore[untyped-decorator, unused-ignore]
    def backward(ctx: Any, of_x: torch.Tensor) -> Any:
        (x,), y = ctx.saved_tensors, ctx.solver.solve(of_x, trans="H")
        of_values = None
        if ctx.needs_input_grad[0]:
            left, right = y.reshape(len(y), -1), x.conj().reshape(len(x), -1)
            if ctx.places is None:
                of_values = -left @ right.T
            else:
                of_values = -(left[ctx.places[0]] * right[ctx.places[1]]).sum(1)
            of_values = _as(of_values, ctx.types[0])
        return of_values, _as(y, ctx.types[1]), None, None


def _as(gradient: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    return (gradient if dtype.is_complex else gradient.real).to(dtype)


def solve(
    A: torch.Tensor, b: torch.Tensor, **options: Unpack[Keywords]
) -> torch.Tensor:
    """Solves `A x = b`, differentiably in the stored values of `A` and in `b`.

    `A` is a CSR, COO or dense tensor, on the device of `b`. The backward pass is one
    adjoint solve with the same setup, and cannot be differentiated again. `x` has the
    common type of both. The options are those of `sparsum.Solver`.
    """
    if A.device != b.device:
        raise ValueError(f"the matrix lies on {A.device}, but b on {b.device}")
    if options.get("least_squares"):
        raise ValueError("a least-squares solve is not differentiable here")
    if torch.is_grad_enabled() and (A.requires_grad or b.requires_grad):
        # What an update would keep serves the adjoint too.
        options.setdefault("expects_updates", True)
    # It checks the indices, which torch takes on trust.
    solver = Solver(A.detach(), **options)
    places: Any = None
    if A.layout == torch.sparse_csr:
        lengths = A.crow_indices().diff().long()
        places = torch.repeat_interleave(lengths), A.col_indices().long()
    elif A.layout != torch.strided:
        A = A.to_sparse_coo().coalesce()
        places = A.indices()
    values = A if places is None else A.values()
    x: torch.Tensor = _Solve.apply(values, b, solver, places)
    dtype = torch.promote_types(A.dtype, b.dtype)
    return x.to(dtype) if dtype.is_floating_point or dtype.is_complex else x
