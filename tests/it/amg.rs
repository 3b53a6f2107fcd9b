//! Algebraic multigrid.

use approx::assert_relative_eq;
use cudirect::fem::{ElementOperator, Form, Mesh, PMultigrid, Space};
use cudirect::grid::{Stencil, StencilOperator};
use cudirect::{
    AlgebraicCycle, AlgebraicMultigrid, CsrMatrix, Error, Handle, MultiVector, Operator, Preconditioner,
    Real, SolverCg, SolverControl, SolverGmres, Vector,
};

use crate::patterns::{irregular, random_graph};
use crate::problems::{anisotropic, elastic, jumping, renumbered};
use crate::reference::{Matrix, dot, norm};
use crate::support::{assert_close, by_precision, csr, gpu, host, nans, runs_graphs, sines, solver, vector};

in_reals!(the_cycle_is_symmetric_and_repeats_its_bits, irregular_graphs_are_solved, bad_input_is_refused);
in_f64!(
    iterations_stay_flat_under_refinement,
    the_numbering_hardly_matters,
    an_update_keeps_the_patterns_and_follows_the_values,
    units_and_penalties_do_not_matter,
    distant_columns_are_reached,
    far_reaching_rows_leave_the_coarse_levels_sparse,
    convection_is_solved_under_gmres,
    it_solves_degree_one_under_p_multigrid,
    the_summary_lists_the_levels,
);

fn small() -> AlgebraicMultigrid {
    AlgebraicMultigrid::new().with_coarse_size(40)
}

fn build<T: Real>(builder: &AlgebraicMultigrid, a: &CsrMatrix<T>) -> AlgebraicCycle<T> {
    builder.build(a, &solver(a.handle(), "Cholesky")).unwrap()
}

fn apply<T: Real>(cycle: &mut AlgebraicCycle<T>, handle: &Handle, r: &[f64]) -> Vec<f64> {
    let mut z = nans(handle, r.len());
    cycle.apply(&mut z, &vector(handle, r)).unwrap();
    host(&z)
}

fn iterations(a: &CsrMatrix, cycle: impl Preconditioner<f64>) -> usize {
    let (handle, mut b) = (a.handle(), nans(a.handle(), a.shape().0));
    a.apply(&mut b, &vector(handle, &vec![1.0; a.shape().0])).unwrap();
    let mut x = Vector::zeros(handle, b.len()).unwrap();
    let report = SolverCg::new(handle, SolverControl::default()).solve(a, &mut x, &b, cycle).unwrap();
    assert_eq!(report.captured, runs_graphs(handle));
    report.steps
}

fn poisson(handle: &Handle, size: [usize; 3]) -> CsrMatrix {
    StencilOperator::new(handle, size, Stencil::twenty_seven_point()).unwrap().to_csr().unwrap()
}

fn with_modes(modes: &MultiVector) -> AlgebraicMultigrid {
    small().with_block_size(3).with_near_null_space(modes).unwrap()
}

fn the_cycle_is_symmetric_and_repeats_its_bits<T: Real>(handle: &Handle) {
    let a = csr::<T>(handle, &Matrix::laplacian([23, 17, 13]));
    let (u, v) = (sines(a.shape().0, 1), sines(a.shape().0, 2));
    for (builder, tolerance) in
        [(small(), 1e-5), (small().with_single_precision(false), by_precision::<T>(1e-13, 1e-5))]
    {
        let mut cycle = build(&builder, &a);
        assert!(cycle.hierarchy().levels().len() >= 3);
        let (mu, mv) = (apply(&mut cycle, handle, &u), apply(&mut cycle, handle, &v));
        assert!((dot(&v, &mu) - dot(&u, &mv)).abs() <= tolerance * dot(&u, &mu));

        let (mut z, mut product) = (nans::<T>(handle, u.len()), nans(handle, 1));
        cycle.apply_dot(&mut z, &vector(handle, &u), &mut product).unwrap();
        assert_eq!(host(&z), mu);
        assert_relative_eq!(host(&product)[0], dot(&u, &mu), max_relative = tolerance);
        for threads in [1, 5] {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            assert_eq!(pool.install(|| apply(&mut build(&builder, &a), handle, &u)), mu);
        }
    }
}

/// These reach every tier of the sparse products, and both ways to store a level.
#[test]
#[ignore = "needs a GPU"]
fn the_gpu_builds_the_cycle_that_the_cpu_builds() {
    let cases = |handle: &Handle| {
        let (body, modes) = elastic(handle, 13, true).unwrap();
        let rough = Matrix::laplacian([30, 20, 10])
            .map(|i, j, value| value + 0.01 * if i == j { 6.0 } else { ((i * j) as f64).sin() });
        // Between equal links, rounding would decide.
        let uneven = random_graph(20_000, 4)
            .map(|i, j, value| value * if i == j { 1.1 } else { 1.0 + 0.05 * ((i * j) as f64).sin() });
        let graphs = irregular().into_iter().map(|case| case.1).chain([rough, uneven]);
        let scalar = graphs.map(|matrix| (csr::<f64>(handle, &matrix), small()));
        Vec::from_iter(scalar.chain([(body, with_modes(&modes))]))
    };
    let (cpu, gpu) = (Handle::cpu(), gpu());
    for ((a, builder), (on_gpu, gpu_builder)) in cases(&cpu).into_iter().zip(cases(&gpu)) {
        for (single, tolerance) in [(false, 1e-9), (true, 3e-3)] {
            let mut expected = build(&builder.clone().with_single_precision(single), &a);
            let mut found = build(&gpu_builder.clone().with_single_precision(single), &on_gpu);
            let sizes = |cycle: &AlgebraicCycle| {
                Vec::from_iter(
                    cycle
                        .hierarchy()
                        .levels()
                        .iter()
                        .take(2)
                        .map(|level| (level.nnz, level.prolongation_nnz > 0)),
                )
            };
            assert_eq!(sizes(&found), sizes(&expected), "{a:?}");
            let r = sines(a.shape().0, 3);
            assert_close::<f64>(
                &vector(&cpu, &apply(&mut found, &gpu, &r)),
                &apply(&mut expected, &cpu, &r),
                tolerance,
            );
        }
    }
}

fn irregular_graphs_are_solved<T: Real>(handle: &Handle) {
    for (name, matrix) in irregular() {
        let (a, b) = (csr::<T>(handle, &matrix), sines(matrix.shape.0, 0));
        let (reduction, mut x) = (by_precision::<T>(1e-10, 1e-4), Vector::zeros(handle, b.len()).unwrap());
        let cg = SolverCg::new(handle, SolverControl::new(25, 0.0).with_reduction(reduction));
        let cycle = build(&small(), &a);
        assert!(cycle.hierarchy().levels().last().unwrap().rows <= 40, "{name}");
        cg.solve(&a, &mut x, &vector(handle, &b), cycle).unwrap_or_else(|error| panic!("{name}: {error}"));
        assert!(norm(&matrix.residual(&host(&x), &b)) <= 1.01 * reduction * norm(&b), "{name}");
    }
}

fn iterations_stay_flat_under_refinement(handle: &Handle) {
    let counts = |edge: usize| {
        let matrices = [
            poisson(handle, [edge; 3]),
            anisotropic(handle, edge, [1.0, 1e-3, 1e-3]).unwrap(),
            anisotropic(handle, edge, [1.0, 1e-3, 1.0]).unwrap(),
            jumping(handle, edge).unwrap(),
        ];
        let (body, modes) = elastic(handle, edge / 2, true).unwrap();
        let scalar = matrices.iter().map(|a| iterations(a, build(&small(), a)));
        Vec::from_iter(scalar.chain([iterations(&body, build(&with_modes(&modes), &body))]))
    };
    let (coarse, fine) = (counts(20), counts(40));
    assert!(
        coarse.iter().zip(&fine).all(|(coarse, &fine)| fine <= (coarse + 3).min(14)),
        "{coarse:?} {fine:?}"
    );

    let (body, modes) = elastic(handle, 12, true).unwrap();
    let [rigid, translations] = [with_modes(&modes), small().with_block_size(3)]
        .map(|builder| iterations(&body, build(&builder, &body)));
    assert!(3 * rigid < 2 * translations, "{rigid} {translations}");
}

fn the_numbering_hardly_matters(handle: &Handle) {
    let a = poisson(handle, [30; 3]);
    let [ordered, shuffled] = [&a, &renumbered(&a).unwrap()].map(|a| iterations(a, build(&small(), a)));
    assert!(shuffled.abs_diff(ordered) <= 1, "{ordered} {shuffled}");
}

fn an_update_keeps_the_patterns_and_follows_the_values(handle: &Handle) {
    let matrix = Matrix::laplacian([20, 18, 16]);
    let (mut a, r) = (csr::<f64>(handle, &matrix), sines(matrix.shape.0, 0));
    let mut cycle = build(&small(), &a);
    let (before, sizes) = (apply(&mut cycle, handle, &r), cycle.hierarchy().to_string());
    a.scale(4.0).unwrap();
    cycle.update(&a).unwrap();
    assert_eq!(Vec::from_iter(apply(&mut cycle, handle, &r).iter().map(|z| 4.0 * z)), before);

    assert_error!(cycle.update(&csr(handle, &Matrix::laplacian([18, 20, 16]))), Error::PatternMismatch);
    assert_eq!(4.0 * apply(&mut cycle, handle, &r)[7], before[7]);
    assert_error!(
        cycle.update(&csr(handle, &matrix.map(|_, _, value| -value))),
        Error::Level { level: 0, .. }
    );
    assert_error!(cycle.apply(&mut nans(handle, r.len()), &vector(handle, &r)), Error::NotFactored);
    cycle.update(&a).unwrap();

    let mut cg =
        SolverCg::new(handle, SolverControl::new(12, 0.0).with_reduction(1e-8)).prepare(a, cycle).unwrap();
    let shifted = matrix.map(|i, j, value| if i == j { value + (i % 7) as f64 } else { value });
    let (a, cycle) = cg.parts_mut();
    a.copy_values_from(csr(handle, &shifted).values()).unwrap();
    cycle.update(a).unwrap();
    assert_eq!(cycle.hierarchy().to_string(), sizes);
    let mut x = Vector::zeros(handle, r.len()).unwrap();
    cg.record().unwrap();
    let (b, allocations) = (vector(handle, &r), handle.allocation_count());
    cg.solve(&mut x, &b).unwrap();
    assert_eq!(handle.allocation_count(), allocations);
    assert!(norm(&shifted.residual(&host(&x), &r)) <= 1e-8 * norm(&r));
}

fn units_and_penalties_do_not_matter(handle: &Handle) {
    let matrix = Matrix::laplacian([24, 20, 12]);
    let steps = |matrix: &Matrix| {
        let (a, b) = (csr::<f64>(handle, matrix), vector(handle, &sines(matrix.shape.0, 0)));
        let mut x = Vector::zeros(handle, b.len()).unwrap();
        SolverCg::new(handle, SolverControl::default())
            .solve(&a, &mut x, &b, build(&small(), &a))
            .unwrap()
            .steps
    };
    let plain = steps(&matrix);
    let (a, huge) =
        (csr(handle, &matrix), MultiVector::from_slice(handle, (5760, 1), 5760, &[1e200; 5760]).unwrap());
    assert!(iterations(&a, build(&small().with_near_null_space(&huge).unwrap(), &a)) <= plain);
    // Badly conditioned for f32, but exact in it.
    build(&small(), &csr::<f32>(handle, &Matrix::tridiagonal(100_000, 2.0)));
    for factor in [1e-100, 3e100] {
        assert!(steps(&matrix.map(|_, _, value| factor * value)).abs_diff(plain) <= 1);
    }
    assert!(steps(&matrix.map(|i, j, value| if i == j && i % 97 < 9 { 1e30 } else { value })) <= plain + 2);
}

fn far_reaching_rows_leave_the_coarse_levels_sparse(handle: &Handle) {
    let (grid, hub) = (Matrix::laplacian([100, 100, 1]), 10_000);
    let spokes = (0..hub).flat_map(|i| [(i, i, 1e-3), (hub, hub, 1e-3), (i, hub, -1e-3), (hub, i, -1e-3)]);
    let wheel =
        Matrix { shape: (hub + 1, hub + 1), entries: grid.entries.into_iter().chain(spokes).collect() };
    let expander = random_graph(20_000, 3).map(|i, j, value| if i == j { value } else { -value.abs() });
    for (matrix, block) in [(&wheel, 1), (&expander, 1), (&expander, 2)] {
        let a = csr(handle, matrix);
        let cycle = build(&small().with_block_size(block), &a);
        assert!(cycle.hierarchy().operator_complexity() < 2.0 + block as f64, "{}", cycle.hierarchy());
        assert!(iterations(&a, cycle) <= 14);
    }
}

/// Neighbours lie further apart than 16 bits can count.
fn distant_columns_are_reached(handle: &Handle) {
    let a = poisson(handle, [370, 360, 2]);
    let [packed, plain] = [small(), small().with_single_precision(false)].map(|builder| build(&builder, &a));
    let read = |cycle: &AlgebraicCycle| cycle.hierarchy().levels()[0].bytes_read;
    assert_eq!(2 * read(&packed) < read(&plain), handle.is_gpu());
    assert!(iterations(&a, packed).abs_diff(iterations(&a, plain)) <= 1);
}

fn convection_is_solved_under_gmres(handle: &Handle) {
    let upwind = |i, j, value| {
        value
            + if i == j {
                0.5
            } else if i == j + 1 {
                -0.5
            } else {
                0.0
            }
    };
    let matrix = Matrix::laplacian([24, 24, 12]).map(upwind);
    let (a, b) = (csr::<f64>(handle, &matrix), sines(matrix.shape.0, 0));
    assert_error!(small().build(&a, &solver(handle, "Cholesky")), Error::Level { ref cause, .. } if matches!(**cause, Error::NotSymmetric { .. }));
    let cycle = small().with_single_precision(false).build(&a, &solver(handle, "LU_dense")).unwrap();
    let mut x = Vector::zeros(handle, b.len()).unwrap();
    let control = SolverControl::new(16, 0.0).with_reduction(1e-8);
    SolverGmres::new(handle, control).solve(&a, &mut x, &vector(handle, &b), cycle).unwrap();
    assert!(norm(&matrix.residual(&host(&x), &b)) <= 1e-8 * norm(&b));
}

fn it_solves_degree_one_under_p_multigrid(handle: &Handle) {
    let (space, form) =
        (Space::new(handle, &Mesh::unit_box([10; 3]).unwrap(), 2, |_| true).unwrap(), Form::laplace());
    let (a, b) = (
        ElementOperator::<f64>::new(&space, &form).unwrap(),
        space.load(form.quadrature(), |_| 1.0).unwrap(),
    );
    let direct = PMultigrid::new().build(&space, &form, &solver(handle, "Cholesky"));
    let nested = PMultigrid::new().build_with(&space, &form, |matrix| Ok(build(&small(), &matrix)));
    let [direct, nested] = [direct, nested].map(|cycle| {
        let mut u = Vector::zeros(handle, b.len()).unwrap();
        SolverCg::new(handle, SolverControl::default()).solve(&a, &mut u, &b, cycle.unwrap()).unwrap().steps
    });
    assert!(nested <= direct + 2, "{direct} {nested}");
}

fn the_summary_lists_the_levels(handle: &Handle) {
    let a = poisson(handle, [24; 3]);
    handle.take_memory_peak();
    let (before, cycle) = (handle.memory_in_use(), build(&small(), &a));
    let (held, peak) = (handle.memory_in_use() - before, handle.take_memory_peak() - before);
    assert!(held < peak && peak < 18 * a.nnz(), "{held} {peak}");

    let (hierarchy, levels) = (cycle.hierarchy(), cycle.hierarchy().levels());
    assert_eq!((levels.len(), levels[0].rows, levels[0].nnz), (3, 13_824, 343_000));
    assert_relative_eq!(
        hierarchy.operator_complexity(),
        (343_000 + levels[1].nnz + levels[2].nnz) as f64 / 343_000.0
    );
    assert_relative_eq!(
        hierarchy.grid_complexity(),
        (13_824 + levels[1].rows + levels[2].rows) as f64 / 13_824.0
    );
    let text = hierarchy.to_string();
    assert!(
        text.contains("13824      343000     24.8") && text.contains("operator complexity 1.0"),
        "{text}"
    );

    let whole = build(&small().with_coarse_size(64), &poisson(handle, [4; 3]));
    assert_eq!((whole.hierarchy().levels().len(), whole.hierarchy().operator_complexity()), (1, 1.0));
}

fn bad_input_is_refused<T: Real>(handle: &Handle) {
    let (matrix, coarse) = (Matrix::tridiagonal(100, 2.0), solver(handle, "Cholesky"));
    let with_diagonal =
        |own: f64| csr::<T>(handle, &matrix.map(|i, j, value| if (i, j) == (7, 7) { own } else { value }));
    let message = |a: &CsrMatrix<T>| small().build(a, &coarse).unwrap_err().to_string();
    assert!(message(&with_diagonal(0.0)).starts_with("on multigrid level 0: the diagonal is zero at row 7"));
    assert_eq!(
        message(&with_diagonal(-2.0)),
        "on multigrid level 0: the matrix is not positive definite at row 7"
    );
    assert!(message(&csr(handle, &Matrix::tridiagonal(100, 1.0))).contains("not positive definite"));
    for place in [20, 21] {
        let (mut a, mut values) = (with_diagonal(2.0), host(with_diagonal(2.0).values()));
        values[place] = f64::INFINITY;
        a.copy_values_from(&vector(handle, &values)).unwrap();
        assert_error!(small().build(&a, &coarse), Error::NotFinite { row: Some(7), .. });
    }

    let a = with_diagonal(2.0);
    assert_error!(
        small().build(&CsrMatrix::<T>::from_triplets(handle, (2, 3), &[]).unwrap(), &coarse),
        Error::NotSquare { .. }
    );
    assert_error!(small().build(&a, &solver(handle, "QR")), Error::UnknownMethod { .. });
    assert_error!(small().build(&a, &solver(&Handle::cpu(), "Cholesky")), Error::HandleMismatch { .. });
    for block in [0, 3, 50] {
        assert_error!(small().with_block_size(block).build(&a, &coarse), Error::InvalidArgument(_));
    }
    let near = |handle: &Handle, shape| {
        small().with_near_null_space(&MultiVector::<T>::zeros(handle, shape).unwrap()).unwrap()
    };
    assert_error!(near(handle, (99, 1)).build(&a, &coarse), Error::SizeMismatch { .. });
    assert_error!(near(handle, (100, 0)).build(&a, &coarse), Error::InvalidArgument(_));
    assert_error!(near(handle, (100, 33)).build(&a, &coarse), Error::InvalidArgument(_));
    assert_error!(near(&Handle::cpu(), (100, 1)).build(&a, &coarse), Error::HandleMismatch { .. });
    let broken = MultiVector::from_slice(handle, (2, 2), 2, &[1.0, 1.0, 1.0, f64::NAN]).unwrap();
    assert_error!(small().with_near_null_space(&broken), Error::NotFinite { row: Some(1), .. });
    assert_error!(
        build(&small(), &a).apply(&mut nans(handle, 99), &nans(handle, 99)),
        Error::SizeMismatch { .. }
    );
}
