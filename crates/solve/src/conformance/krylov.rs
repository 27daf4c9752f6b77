//! The property that defines each Krylov method.

use std::sync::Arc;

use sparsum_backend::conformance::reference::{apply, assert_close, dot, to_csr};
use sparsum_backend::conformance::samples::{value, values};
use sparsum_backend::{Backend, Result};
use sparsum_matrix::{Csr, Scalar};

use super::harness::{Rig, drifting, norm, residual, tabulate};
use crate::Solvable;

fn plain<'a, B: Backend, T: Solvable>(
    backend: &'a B,
    a: &Arc<Csr<T>>,
    method: &str,
) -> Result<Rig<'a, B, T>> {
    Rig::new(backend, a, &format!("precond.class=dummy solver.type={method}"))
}

/// A Hermitian matrix with a dominant diagonal of the given signs.
fn hermitian<T: Scalar>(n: usize, sign: fn(usize) -> f64) -> Arc<Csr<T>> {
    let diagonal = |i, j| T::from_real(if i == j { sign(i) * (n + 3 * i) as f64 } else { 0.0 });
    let entry = |i, j| value::<T>(n * i + j, 2) + value::<T>(n * j + i, 2).conj() + diagonal(i, j);
    to_csr(n, &tabulate(n, entry))
}

#[track_caller]
fn assert_orthogonal<T: Scalar>(what: &str, u: &[T], v: &[T]) {
    assert!(dot(u, v).modulus() < 1e-9 * norm(u) * norm(v), "{what}: {:?}", dot(u, v));
}

/// The method's last account of the residual is the true one.
#[track_caller]
fn assert_honest<T: Scalar>(what: &str, a: &Csr<T>, b: &[T], (x, history): &(Vec<T>, Vec<f64>)) {
    let found = norm(&residual(a, b, x)) / norm(b);
    assert_close(what, &history[history.len() - 1..], &[found], 100.0);
}

/// CG's residual is orthogonal to the Krylov space, and that of GMRES and MINRES to its image.
pub fn optimal_methods<B: Backend, T: Solvable>(backend: &B) -> Result<()> {
    let (definite, general) = (hermitian::<T>(25, |_| 1.0), drifting(5));
    let (indefinite, b) = (hermitian(25, |i| if i % 3 == 0 { -1.0 } else { 1.0 }), values(25, 1));
    for (method, a, first) in [
        ("cg", &definite, 0),
        ("gmres", &general, 1),
        ("fgmres", &general, 1),
        ("minres", &indefinite, 1),
    ] {
        let run = plain(backend, a, method)?.iterate(&b, 6)?;
        assert_honest(method, a, &b, &run);
        let powers = std::iter::successors(Some(b.clone()), |power| Some(apply(a, power)));
        let r = residual(a, &b, &run.0);
        powers.skip(first).take(6).for_each(|power| assert_orthogonal(method, &power, &r));
    }

    let jacobi = "precond.class=relaxation precond.type=damped_jacobi";
    let mut left =
        Rig::new(backend, &general, &format!("solver.type=gmres solver.pside=left {jacobi}"))?;
    let (x, history) = left.iterate(&b, 4)?;
    let (r, start) = (left.precondition(&residual(&general, &b, &x))?, left.precondition(&b)?);
    assert_close("left", &history[3..], &[norm(&r) / norm(&start)], 100.0);
    assert_orthogonal("left", &left.precondition(&apply(&general, &start))?, &r);

    let negative = hermitian(25, |_| -1.0);
    let run =
        Rig::new(backend, &negative, &format!("solver.type=minres {jacobi}"))?.iterate(&b, 4)?;
    assert_honest("preconditioned minres", &negative, &b, &run);
    assert!(run.1[3] < 0.01);

    // Only the flexible form knows its residual when the preconditioner varies.
    let varying = "solver.type=fgmres precond.class=nested precond.solver.type=bicgstab precond.solver.maxiter=1 precond.precond.class=dummy";
    let run = Rig::new(backend, &general, varying)?.iterate(&b, 4)?;
    assert_honest("flexible", &general, &b, &run);
    Ok(())
}

/// Short recurrences end within their bounds: n steps of BiCG, or n + n/s of IDR(s).
pub fn finite_methods<B: Backend, T: Solvable>(backend: &B) -> Result<()> {
    // Eigenvalues on a circle through the origin, so that nothing converges early by luck.
    let n = 8;
    let cycle = |i: usize, j| T::from_real(if (i + 1) % n == j || i == j { 2.0 } else { 0.0 });
    let a = to_csr(n, &tabulate(n, |i, j| cycle(i, j) + value::<T>(n * i + j, 4).scaled(0.5)));
    let b = values(n, 1);
    for (method, bound) in [
        ("gmres", n),
        ("bicgstab", n),
        ("bicgstabl", n),
        ("bicgstabl solver.L=4 solver.convex=false", n),
        ("bicgstabl solver.delta=1", n),
        ("idrs solver.s=1", 2 * n),
        ("idrs solver.s=2 solver.replacement=true", n + n / 2),
        ("idrs solver.smoothing=true", n + n / 4),
    ] {
        let mut rig = plain(backend, &a, method)?;
        let (early, whole) = (rig.iterate(&b, n - 2)?, rig.iterate(&b, bound)?);
        assert_honest(method, &a, &b, &early);
        let left = norm(&residual(&a, &b, &whole.0));
        assert!(left < 1e-4 * early.1[n - 3], "{method}: {:?}", whole.1);
        assert!(!method.contains("smoothing") || whole.1.is_sorted_by(|old, new| old >= new));
    }
    let history = |method| plain(backend, &a, method)?.iterate(&b, 4).map(|run| run.1);
    assert_close("degree one", &history("bicgstabl solver.L=1")?, &history("bicgstab")?, 1e3);
    // Over one cycle, nothing beats the least-residual polynomial.
    let least = history("bicgstabl solver.convex=false")?[1];
    assert!(least < history("bicgstabl")?[1] && least < history("bicgstab")?[1]);
    Ok(())
}

/// LGMRES leaves nothing to gain along its previous correction, which restarted GMRES does.
pub fn restarted_methods<B: Backend, T: Solvable>(backend: &B) -> Result<()> {
    let (a, b) = (drifting::<T>(6), values(36, 1));
    let mut lgmres = plain(backend, &a, "lgmres solver.M=2 solver.K=1")?;
    let (first, second) = (lgmres.iterate(&b, 3)?, lgmres.iterate(&b, 6)?);
    assert_honest("lgmres", &a, &b, &second);
    let image = apply(&a, &first.0);
    assert_orthogonal("lgmres", &image, &residual(&a, &b, &second.0));
    let restarted = plain(backend, &a, "gmres solver.M=3")?.iterate(&b, 6)?;
    assert_close("first cycle", &restarted.1[..3], &first.1, 1.0);
    assert!(dot(&image, &residual(&a, &b, &restarted.0)).modulus() > 1e-4);

    let mut keeping = plain(backend, &a, "lgmres solver.M=2 solver.K=1 solver.always_reset=false")?;
    keeping.iterate(&b, 3)?;
    let other = values(36, 2);
    assert_orthogonal("carried", &image, &residual(&a, &other, &keeping.iterate(&other, 3)?.0));
    Ok(())
}

/// Richardson's iteration and the single application follow their formulas.
pub fn stationary_methods<B: Backend, T: Solvable>(backend: &B) -> Result<()> {
    let (a, b) = (drifting::<T>(5), values(25, 1));
    let rig = |method| {
        Rig::new(backend, &a, &format!("precond.class=relaxation precond.type=spai0 {method}"))
    };
    let mut once = rig("solver.type=preonly")?;
    assert_close("preonly", &once.iterate(&b, 9)?.0, &once.precondition(&b)?, 1.0);
    let mut x = vec![T::ZERO; 25];
    for _ in 0..3 {
        let step = once.precondition(&residual(&a, &b, &x))?;
        x.iter_mut().zip(step).for_each(|(x, step)| *x += step.scaled(0.7));
    }
    assert_close(
        "richardson",
        &rig("solver.type=richardson solver.damping=0.7")?.iterate(&b, 3)?.0,
        &x,
        1.0,
    );
    Ok(())
}
