//! LDLT and LU on seeded random matrices, against dense algorithms.

use cudirect::{DirectMethod, Error, Handle, Inertia, Ordering, Real};

use crate::general_systems::{Random, negative_eigenvalues, permuted, pivots, saddle, square};
use crate::reference::Matrix;
use crate::support::{by_precision, csr, host, nans, sines, solver, vector};

in_reals!(saddle_points, symmetric_matrices_without_a_diagonal, permuted_matrices, singular_matrices);
in_f64!(signs_that_cancel_move_pivots_up_the_tree, the_bound_holds_where_unknowns_share_their_errors);

const SEEDS: u64 = 24;

fn sparse(random: &mut Random, order: usize, each: usize) -> Matrix {
    square(order, (0..order * each).map(|k| (k / each, random.below(order), random.entry())))
}

fn symmetrised(a: &Matrix) -> Matrix {
    square(a.shape.0, a.entries.iter().chain(&a.transposed().entries).copied())
}

fn with_diagonal(random: &mut Random, mut a: Matrix) -> Matrix {
    a.entries.extend((0..a.shape.0).map(|i| (i, i, random.entry())));
    a
}

/// Checks all that the factors tell of `core`, in units that differ from row to row. Returns false, and checks nothing,
/// if the matrix is too near to singular for the reference to be one.
fn check<T: Real>(handle: &Handle, random: &mut Random, core: &Matrix, method: DirectMethod) -> bool {
    let (n, pivots) = (core.shape.0, pivots(core));
    if pivots.iter().any(|pivot| pivot.abs() < by_precision::<T>(1e-6, 2e-2)) {
        return false;
    }
    let reach = by_precision::<T>(40.0, 10.0) * random.below(2) as f64;
    let rows = random.units(n, reach);
    let columns = if method == DirectMethod::Ldlt { rows.clone() } else { random.units(n, reach) };
    let a = csr::<T>(handle, &core.map(|i, j, value| rows[i] * value * columns[j]));
    let solver = solver(handle, method.name()).with_explicit_inverse(random.below(2) == 0);
    let mut factors = solver.factor(&a).unwrap();

    let b = sines(n, 1);
    for (transposed, matrix, [rows, columns]) in
        [(false, core, [&rows, &columns]), (true, &core.transposed(), [&columns, &rows])]
    {
        let (expected, mut x) = (matrix.solve(&b), nans(handle, n));
        let b = vector(handle, &Vec::from_iter(b.iter().zip(rows).map(|(b, unit)| b * unit)));
        let largest = expected.iter().fold(0.0, |largest: f64, x| largest.max(x.abs()));
        let is_within = |x: Vec<f64>, share: f64| {
            (0..n).all(|i| (x[i] * columns[i] - expected[i]).abs() <= share * largest)
        };
        let report = if transposed { factors.solve_transpose(&mut x, &b) } else { factors.solve(&mut x, &b) };
        assert_eq!(report.unwrap().method, Some(method));
        assert!(is_within(host(&x), by_precision::<T>(1e-8, 1e-3)));
        if transposed { factors.apply_transpose(&mut x, &b) } else { factors.apply(&mut x, &b) }.unwrap();
        assert!(is_within(host(&x), by_precision::<T>(1e-4, 5e-2)));
    }

    let determinant = factors.log_determinant().unwrap();
    let expected: f64 = pivots.iter().chain(&rows).chain(&columns).map(|factor| factor.abs().ln()).sum();
    assert!(
        (determinant.log_abs - expected).abs() < by_precision::<T>(1e-5, 2e-2),
        "{determinant:?} for {expected}"
    );
    assert_eq!(determinant.sign, pivots.iter().map(|pivot| pivot.signum()).product::<f64>());
    let inertia = (method == DirectMethod::Ldlt).then(|| negative_eigenvalues(core));
    assert_eq!(
        factors.inertia(),
        inertia.map(|negative| Inertia { positive: n - negative, negative, zero: 0 })
    );
    true
}

#[track_caller]
fn check_many<T: Real>(handle: &Handle, methods: &[DirectMethod], make: fn(&mut Random) -> Matrix) {
    let mut checked = 0;
    for mut random in (0..SEEDS).map(Random) {
        let core = make(&mut random);
        checked += methods.iter().filter(|&&method| check::<T>(handle, &mut random, &core, method)).count();
    }
    assert!(3 * checked >= methods.len() * SEEDS as usize, "only {checked} were regular");
}

fn saddle_points<T: Real>(handle: &Handle) {
    check_many::<T>(handle, &[DirectMethod::Ldlt, DirectMethod::Lu], |random| {
        let unknowns = 2 + random.below(70);
        let constraints = 1 + random.below(unknowns);
        let h = symmetrised(&sparse(random, unknowns, 1));
        let h = with_diagonal(random, h);
        let own = (0..constraints).map(|i| (i, i, 1.0));
        let others =
            Vec::from_iter((0..2 * constraints).map(|k| (k / 2, random.below(unknowns), random.entry())));
        let order = random.permutation(unknowns + constraints);
        permuted(&saddle(h, constraints, own.chain(others)), &order, &order)
    });
}

/// Their matchings have long cycles, odd ones too.
fn symmetric_matrices_without_a_diagonal<T: Real>(handle: &Handle) {
    check_many::<T>(handle, &[DirectMethod::Ldlt, DirectMethod::Lu], |random| {
        let order = 3 + random.below(90);
        let ring = (0..order).map(|i| (i, (i + 1) % order, 1.5));
        let others = sparse(random, order, 1).entries.into_iter().filter(|(i, j, _)| i != j);
        symmetrised(&square(order, ring.chain(others)))
    });
}

fn permuted_matrices<T: Real>(handle: &Handle) {
    check_many::<T>(handle, &[DirectMethod::Lu], |random| {
        let (order, each) = (1 + random.below(110), 1 + random.below(4));
        let mut a = sparse(random, order, each);
        a.entries.extend((0..order).map(|i| (i, i, random.entry().signum())));
        permuted(&a, &random.permutation(order), &random.permutation(order))
    });
}

/// One row, and for LDLT one column, is the sum of two others.
fn singular_matrices<T: Real>(handle: &Handle) {
    for mut random in (0..SEEDS).map(Random) {
        let order = 2 + random.below(80);
        let a = sparse(&mut random, order, 2);
        let a = with_diagonal(&mut random, a);
        let summed = [random.below(order), random.below(order)];
        let extend = |a: &Matrix| {
            let copies = a
                .entries
                .iter()
                .filter(|entry| summed.contains(&entry.0))
                .map(|&(_, j, value)| (order, j, value));
            square(order + 1, a.entries.iter().copied().chain(copies))
        };
        let mut wide = a.clone();
        wide.entries.extend((0..order).step_by(3).map(|i| (i, order, 1.0)));
        let symmetric = extend(&extend(&symmetrised(&a)).transposed());
        for (method, matrix) in [("LU", extend(&wide)), ("LU", symmetric.clone()), ("LDLT", symmetric)] {
            let units = random.units(order + 1, 8.0);
            let a = csr::<T>(handle, &matrix.map(|i, j, value| units[i] * value * units[j]));
            assert_error!(solver(handle, method).factor(&a), Error::Singular { .. });
        }
    }
}

/// The unknowns differ hugely once they are scaled. The reference is a method whose errors stay with their own unknowns.
fn the_bound_holds_where_unknowns_share_their_errors(handle: &Handle) {
    let mut compared = 0;
    for mut random in (0..600).map(Random) {
        let n = 3 + random.below(7);
        let mut a = sparse(&mut random, n, 2);
        a.entries.iter_mut().for_each(|entry| entry.2 *= (100.0 * random.entry()).round().exp2());
        let matrix = symmetrised(&a);
        let (a, b) = (csr::<f64>(handle, &matrix), vector(handle, &matrix.times(&sines(n, 1))));
        let solve = |method| {
            let mut x = nans(handle, n);
            let bound = solver(handle, method).solve(&a, &mut x, &b).ok()?.error_bound?;
            Some((host(&x), bound * x.norm_inf().unwrap()))
        };
        let Some((expected, slack)) = solve("LU_host") else { continue };
        for (x, bound) in ["LDLT", "LU"].map(solve).into_iter().flatten() {
            assert!(
                x.iter().zip(&expected).all(|(x, expected)| (x - expected).abs() <= bound + slack),
                "{matrix:?}"
            );
            compared += 1;
        }
    }
    assert!(compared > 200, "{compared}");
}

/// With entries of ±1, many leading blocks are exactly singular, whatever the matching.
fn signs_that_cancel_move_pivots_up_the_tree(handle: &Handle) {
    let mut moved = 0;
    for (seed, method) in (0..SEEDS).zip([DirectMethod::Ldlt, DirectMethod::Lu].into_iter().cycle()) {
        let (mut random, n) = (Random(seed), 1600);
        let signs = Vec::from_iter((0..2 * n).map(|_| random.entry().signum()));
        let sign = |i: usize, j: usize| {
            if method == DirectMethod::Lu { signs[i + j] * signs[i] } else { signs[i + j] }
        };
        let matrix = Matrix::laplacian([40, 40, 1]).map(|i, j, _| sign(i, j));
        let a = csr::<f64>(handle, &matrix);
        let analysis =
            solver(handle, method.name()).with_ordering(Ordering::MinimumDegree).analyse(&a).unwrap();
        let mut factors = analysis.factor(&a).unwrap();
        moved += usize::from(factors.factor_nnz() != analysis.factor_nnz());

        let (expected, mut x) = (sines(n, 0), nans(handle, n));
        let (b, before) = (vector(handle, &matrix.times(&expected)), handle.allocation_count());
        factors.refactor(&a).unwrap();
        assert_eq!(handle.allocation_count(), before, "the new plan is kept");
        factors.apply(&mut x, &b).unwrap();
        crate::support::assert_close(&x, &expected, 1e-3);
        assert_eq!(factors.solve(&mut x, &b).unwrap().method, Some(method));
        assert_eq!(factors.inertia().is_some(), method == DirectMethod::Ldlt);
    }
    assert!(moved > 0);
}
