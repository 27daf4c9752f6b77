//! Each operation on real ranks, against the CPU backend on the whole matrix.

#![cfg(feature = "mpi")]

use std::process::Command;

use sparsum_backend::{
    Backend, Borders, Diagonal, Epilogue, Error, Reach, Result, Shape, Storage, Strength,
    Truncation, priority, random_unit,
};
use sparsum_cpu::Cpu;
use sparsum_dist::{Dist, Matrix, World};
use sparsum_gpu::{Cuda, Device};
use sparsum_matrix::{Csr, memory};

/// Rows, and the gap between far couplings: fewer rows than ranks, coarse levels that stay on several, and a border so
/// narrow that products overlap their messages and a device coarsens its rows alone.
const SAMPLES: [(usize, usize); 5] = [(3, 1), (60, 1), (60, 60), (9000, 1), (9000, 40)];

/// Starts the test again under `mpirun`, where it does the work.
fn on_ranks(test: &str, work: fn(World) -> Result<()>) {
    if std::env::var_os("OMPI_COMM_WORLD_SIZE").is_some() {
        // The other ranks would wait for one that has failed.
        std::panic::set_hook(Box::new(|panic| {
            eprintln!("{panic}");
            std::process::exit(1);
        }));
        return work(World::start().unwrap()).unwrap();
    }
    for ranks in ["2", "3", "5"] {
        let mut mpirun = Command::new("mpirun");
        mpirun.args(["--oversubscribe", "--timeout", "100", "-n", ranks]);
        mpirun.arg(std::env::current_exe().unwrap()).env("RAYON_NUM_THREADS", "1");
        mpirun.args(["--include-ignored", "--nocapture", "--exact", test]);
        assert!(mpirun.status().unwrap().success(), "on {ranks} ranks");
    }
}

#[test]
fn ranks_compute_what_one_process_does() {
    on_ranks("ranks_compute_what_one_process_does", |world| {
        share_the_memory(&world);
        compare_all(&world, &Dist::new(world.clone(), Cpu), false)?;
        compare_all(&world, &Dist::resident(world.clone(), Cpu), true)
    });
}

#[test]
#[ignore = "needs a GPU"]
fn ranks_that_share_a_gpu_do_too() {
    on_ranks("ranks_that_share_a_gpu_do_too", |world| {
        compare_all(&world, &Dist::new(world.clone(), Cuda::new(Device::open(0)?)?), true)
    });
}

fn compare_all<B: Borders>(world: &World, ranks: &Dist<B>, is_resident: bool) -> Result<()> {
    SAMPLES.into_iter().try_for_each(|(rows, gap)| {
        let whole = sample(rows, gap);
        let own = ranks.take_over(share(world, &whole)?)?;
        compare(ranks, &own, whole, is_resident && gap > 1)
    })
}

/// Each rank alone would find room for three quarters of the free memory.
fn share_the_memory(world: &World) {
    let (ranks, free) = (Dist::new(world.clone(), Cpu), memory::available().unwrap());
    assert!(matches!(ranks.check_room(free / 4 * 3), Err(Error::OutOfMemory(_))));
    ranks.check_room(if world.rank() == 1 { free / 2 } else { 0 }).unwrap();
}

/// Unsymmetric, with near couplings and a far one every `gap` rows. The even rows and the odd ones
/// form two parts, of which the first floats.
fn sample(rows: usize, gap: usize) -> Csr<f64> {
    let row = |i: usize| {
        let far = priority(i as u32) as usize % rows / 2 * 2 + i % 2;
        let mut columns =
            vec![i, i.wrapping_sub(2), i + 2, if i.is_multiple_of(gap) { far } else { i }];
        columns.retain(|&j| j < rows);
        columns.sort_unstable();
        columns.dedup();
        let coupling =
            move |j: usize| if j == i { 0.0 } else { random_unit(i * rows + j, 1) - 1.1 };
        let diagonal = (i % 2) as f64 - columns.iter().map(|&j| coupling(j)).sum::<f64>();
        columns.into_iter().map(move |j| (j, if j == i { diagonal } else { coupling(j) }))
    };
    Csr::from_rows(rows, (0..rows).map(row)).unwrap()
}

/// Uneven shares of whole nodes.
fn share(world: &World, whole: &Csr<f64>) -> Result<Matrix<f64>> {
    let bound = |rank: usize| whole.rows() / 3 * rank * rank / world.ranks().pow(2) * 3;
    let offsets = &whole.offsets()[bound(world.rank())..=bound(world.rank() + 1)];
    let places = offsets[0]..offsets[offsets.len() - 1];
    let columns: Vec<u64> = whole.columns()[places.clone()].iter().map(|&j| j.into()).collect();
    let offsets = offsets.iter().map(|offset| offset - places.start).collect();
    Matrix::from_rows(world, offsets, &columns, whole.values()[places].to_vec())
}

/// Where the ranks are `decoupled`, each finds other aggregates than one process does.
fn compare<B: Borders>(
    ranks: &Dist<B>,
    own: &Matrix<f64>,
    whole: Csr<f64>,
    are_decoupled: bool,
) -> Result<()> {
    let (rows, whole) = (whole.rows(), Cpu.upload(&whole.into())?);
    let [count, members, smallest] = aggregates(ranks, own, Reach::TwoLinks)?;
    let alone = ranks.local().upload(&Cpu.download(&whole)?)?;
    let [wide, members_alone, _] = aggregates(ranks.local(), &alone, Reach::TwoLinks)?;
    let [narrow, ..] = aggregates(&Cpu, &whole, Reach::OneLink)?;
    let least = if are_decoupled && rows < 1000 { 0.8 } else { 0.98 };
    assert!(
        members >= least * members_alone && smallest >= 2.0,
        "{members} of {rows} rows, {smallest} in one"
    );
    // Those on a border reach one link, and this matrix has much border.
    let is_between = (0.9 * wide..0.95 * narrow).contains(&count);
    assert!(is_between || rows < 1000, "{count} aggregates, not from {wide} to {narrow}");

    let found = findings(ranks, own, !are_decoupled)?;
    let expected = findings(&Cpu, &whole, !are_decoupled)?;
    assert_eq!(found.len(), expected.len());
    for ((name, found), (_, expected)) in found.into_iter().zip(expected) {
        assert!(is_close(found, expected), "{name} of {rows} rows: {found}, not {expected}");
    }
    Ok(())
}

fn is_close(found: f64, expected: f64) -> bool {
    (found - expected).abs() <= 1e-9 * expected.abs().max(1.0)
}

/// Aggregates of two links depend on the borders, so only their number, the rows in them and the
/// size of the smallest can be compared.
fn aggregates<B: Backend>(backend: &B, a: &B::Matrix<f64>, reach: Reach) -> Result<[f64; 3]> {
    let links = backend.strength(a, Strength::Diagonal(0.01))?;
    let labels = backend.aggregate(a, &links, reach)?;
    let members = backend.transpose(&backend.tentative::<f64>(&labels, 1)?, false)?;
    let mut sizes = vec![0.0; members.rows()];
    backend.read_vector(&backend.absolute_sums(&members)?, &mut sizes)?;
    let least = |sizes: Vec<f64>| sizes.into_iter().fold(f64::INFINITY, f64::min);
    let smallest = least(backend.communicator().each_rank(least(sizes)));
    Ok([members.all_rows() as f64, members.all_entries() as f64, smallest])
}

/// Numbers that depend on every element of a result and on its place, but not on who holds it.
struct Notes<'a, B>(&'a B, Vec<(&'static str, f64)>);

impl<B: Backend> Notes<'_, B> {
    fn random(&self, len: usize, seed: u32) -> Result<B::Vector<f64>> {
        let mut x = self.0.zeros(len)?;
        self.0.randomize::<f64>(&mut x, seed);
        Ok(x)
    }

    fn vector(&mut self, name: &'static str, x: &B::Vector<f64>, len: usize) -> Result<()> {
        let along = self.0.inner::<f64>(&self.random(len, 7)?, x)?;
        self.1.push((name, along));
        Ok(())
    }

    fn matrix(&mut self, name: &'static str, a: &B::Matrix<f64>) -> Result<()> {
        self.1.extend([a.all_rows(), a.all_cols()].map(|size| (name, size as f64)));
        self.1.push((name, self.digest(&[a])?));
        Ok(())
    }

    fn product(&self, a: &B::Matrix<f64>, x: &B::Vector<f64>) -> Result<B::Vector<f64>> {
        let mut y = self.0.zeros(a.rows())?;
        self.0.apply::<f64>(&self.0.to_solve_format::<f64, f64>(a, 1.0)?, x, &mut y, Epilogue::Set);
        Ok(y)
    }

    /// The number of a product of matrices, which is never formed.
    fn digest(&self, factors: &[&B::Matrix<f64>]) -> Result<f64> {
        let x = self.random(factors[factors.len() - 1].cols(), 8)?;
        let y = factors.iter().rev().try_fold(x, |x, a| self.product(a, &x))?;
        self.0.inner::<f64>(&self.random(factors[0].rows(), 7)?, &y)
    }

    fn expect_product(&self, whole: &B::Matrix<f64>, factors: &[&B::Matrix<f64>]) -> Result<()> {
        let (found, expected) = (self.digest(&[whole])?, self.digest(factors)?);
        assert!(is_close(found, expected), "{found} for a product of {expected}");
        Ok(())
    }

    /// The share of the floating part on which a prolongator keeps constants.
    fn keeps_constants(&self, p: &B::Matrix<f64>) -> Result<f64> {
        let sums = self.product(p, &self.0.vector(&vec![1.0; p.cols()])?)?;
        let sums = self.0.communicator().concatenate(&self.0.to_host::<f64>(&sums, p.rows())?);
        let kept = sums.iter().step_by(2).filter(|&&sum| is_close(sum, 1.0)).count();
        Ok(kept as f64 / sums.len().div_ceil(2) as f64)
    }
}

fn findings<B: Backend>(
    backend: &B,
    a: &B::Matrix<f64>,
    has_levels: bool,
) -> Result<Vec<(&'static str, f64)>> {
    let (mut notes, rows) = (Notes(backend, Vec::new()), a.rows());
    let (x, b, weights) = (notes.random(rows, 1)?, notes.random(rows, 2)?, notes.random(rows, 3)?);
    let (operator, dot) = (backend.to_solve_format::<f64, f64>(a, 0.5)?, backend.number::<f64>()?);
    let relax = Epilogue::Relax { b: &b, weights: &weights, keep: 0.9, recall: 0.3, gain: 0.7 };
    for finish in [Epilogue::Add, Epilogue::Residual(&b), Epilogue::Dot(&b, &dot), relax] {
        let mut y = notes.random(rows, 4)?;
        backend.apply::<f64>(&operator, &x, &mut y, finish);
        notes.vector("product", &y, rows)?;
    }
    let survey = backend.survey(a)?;
    let counts = [survey.empty, survey.zero_sum, survey.out_of_order, survey.longest_row];
    notes.1.extend(counts.map(|count| ("survey", count as f64)));
    notes.1.extend([("dot", backend.read(&[&dot])?[0]), ("largest", backend.largest::<f64>(&x)?)]);
    notes.vector("diagonal", &backend.diagonal(a, Diagonal::InverseAbsoluteSum)?, rows)?;
    notes.vector("least", &backend.least_in_rows(a, &backend.absolute_sums(a)?)?, rows)?;

    let transposed = backend.transpose(a, false)?;
    notes.vector("projection", &backend.project_rows(a, &transposed)?, rows)?;
    notes.matrix("sum", &backend.add(a, 0.5, &transposed)?)?;
    notes.matrix("double", &backend.add(&transposed, 1.0, &transposed)?)?;
    notes.matrix("square", &backend.multiply(a, &transposed)?)?;
    notes.matrix("scaled", &backend.scale(Some(&x), a, Some(&b))?)?;
    notes.matrix("sparsified", &backend.sparsify(a, 0.3)?)?;
    notes.matrix("blocks", &backend.invert_blocks(a, a.all_rows().min(20))?)?;
    notes.matrix("nodes", &backend.invert_blocks(a, 3)?)?;
    notes.matrix("fitted inverse", &backend.fit_inverse(a, 4)?)?;

    let links = backend.strength(a, Strength::Relative(0.25))?;
    let tentative = backend.tentative::<f64>(&backend.aggregate(a, &links, Reach::OneLink)?, 1)?;
    let smoothed =
        backend.smooth_prolongator(a, Some(&links), 0.6, &tentative, Truncation::NONE)?;
    let classical =
        backend.interpolate(a, &links, &backend.cf_split(a, &links)?, Truncation::NONE)?;
    let nodes = backend.amalgamate(a, 3)?;
    let groups = backend.aggregate(
        &nodes,
        &backend.strength(&nodes, Strength::Diagonal(0.1))?,
        Reach::OneLink,
    )?;
    let (fitted, images) =
        backend.fit_candidates::<f64>(&groups, 3, &notes.random(3 * rows, 5)?, 3)?;
    if has_levels {
        notes.vector("coarse candidates", &images, 3 * fitted.cols())?;
    }
    // The prolongator's smoother is the same for any aggregates.
    let identity = Csr::from_rows(rows, (0..rows).map(|row| [(row, 1.0)])).unwrap();
    let identity = backend.upload(&identity.into())?;
    let smoother = backend.smooth_prolongator(a, Some(&links), 0.6, &identity, Truncation::NONE)?;
    notes.matrix("smoother", &smoother)?;
    notes.expect_product(&smoothed, &[&smoother, &tentative])?;
    let share = notes.keeps_constants(&classical)?;
    assert!(share > 0.99 || a.all_rows() < 1000, "{share} of the rows interpolate constants");
    let fitted = backend.smooth_prolongator(a, None, 0.6, &fitted, Truncation::NONE)?;
    for (name, p) in
        [("plain", tentative), ("smoothed", smoothed), ("classical", classical), ("fitted", fitted)]
    {
        let r = backend.transpose(&p, false)?;
        let coarse = backend.galerkin(&r, a, &p)?;
        notes.expect_product(&coarse, &[&r, a, &p])?;
        if has_levels {
            [&coarse, &r, &p].into_iter().try_for_each(|matrix| notes.matrix(name, matrix))?;
        }
    }

    let (parts, mut projected) = (backend.singular_components(a)?, notes.random(rows, 6)?);
    notes.1.push(("mean", backend.project_out_null_space::<f64>(&parts, &mut projected)?));
    notes.vector("projected", &projected, rows)?;
    let [_, floating] = backend.partition::<f64>(&backend.indicator(&parts)?)?;
    let place = backend.tentative::<f64>(&floating, 1)?;
    let pick = backend.transpose(&place, false)?;
    notes.matrix("floating block", &backend.submatrix(&pick, &transposed, &place)?)?;
    // These have been lent out and changed on the way.
    for lent in [&place, &transposed, a] {
        notes.matrix("lent", lent)?;
    }
    Ok(notes.1)
}
