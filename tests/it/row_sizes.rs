//! Large rows must not hide unsolved ones, and CG must not iterate on an unsymmetric matrix.

use cudirect::fem::{ElementOperator, Form, Mesh, Space};
use cudirect::grid::{Stencil, StencilOperator};
use cudirect::{
    AlgebraicMultigrid, CsrMatrix, Error, Handle, Identity, Jacobi, Norm, Operator, Result, Scalar, Side,
    SolverBicgstab, SolverCg, SolverControl, SolverGmres, Vector,
};

use crate::reference::Matrix;
use crate::support::{assert_close, by_precision, csr, host, nans, sines, solver, vector};

everywhere!(penalty_rows_hide_nothing_from_any_method, cg_names_an_unsymmetric_pair_at_once);
in_f64!(
    multigrid_in_f32_takes_any_penalty,
    every_operator_tells_its_row_sizes,
    mildly_different_rows_keep_their_steps,
    a_failure_in_the_small_rows_is_named,
    a_part_that_nothing_holds_is_not_solved,
    a_tolerance_below_rounding_is_not_held_against_small_rows,
    cg_takes_identity_rows_that_it_never_sees,
);

/// Laplace's equation on a square whose walls are held by a `penalty`, with a solution.
pub fn penalised(edge: usize, penalty: f64) -> (Matrix, Vec<f64>) {
    let on_wall = |row: usize| [row % edge, row / edge].iter().any(|&at| at == 0 || at == edge - 1);
    let matrix = Matrix::neumann([edge, edge, 1])
        .map(|i, j, value| if i == j && on_wall(i) { value + penalty } else { value });
    (
        matrix,
        Vec::from_iter(
            (0..edge * edge).map(|row| 1.0 + (row % edge) as f64 / edge as f64 + (row as f64 / 90.0).sin()),
        ),
    )
}

fn penalty_rows_hide_nothing_from_any_method<T: Scalar>(handle: &Handle) {
    let tolerance = by_precision::<T>(1e-8, 1e-5);
    let absent = SolverControl::new(2000, 0.0);
    for (penalty, control) in
        [(1e8, absent.with_reduction(tolerance)), (1e30, absent.with_relative_tolerance(tolerance))]
    {
        let (matrix, expected) = penalised(16, penalty);
        let (a, b) = (csr::<T>(handle, &matrix), vector(handle, &matrix.times(&expected)));
        let jacobi = || Jacobi::new(&a).unwrap();
        let mut methods = vec![
            SolverCg::new(handle, control).prepare(&a, jacobi()),
            SolverCg::new(handle, control).prepare_merged(&a, jacobi()),
        ];
        for side in [Side::Left, Side::Right] {
            methods.push(SolverGmres::new(handle, control).with_side(side).prepare(&a, jacobi()));
            methods.push(SolverBicgstab::new(handle, control).with_side(side).prepare(&a, jacobi()));
        }
        for mut method in methods.into_iter().map(Result::unwrap) {
            let (mut first, mut second) =
                (Vector::zeros(handle, 256).unwrap(), Vector::zeros(handle, 256).unwrap());
            let allocations = handle.allocation_count();
            method.solve(&mut first, &b).unwrap();
            method.solve(&mut second, &b).unwrap();
            assert_close(&first, &expected, 300.0 * tolerance);
            assert_eq!((host(&second), handle.allocation_count()), (host(&first), allocations));
        }
        let mut x = Vector::zeros(handle, 256).unwrap();
        let unweighted = SolverCg::new(handle, control.with_row_weights(false));
        assert!(penalty < 1e30 || unweighted.solve(&a, &mut x, &b, jacobi()).unwrap().steps == 1);
    }
}

fn multigrid_in_f32_takes_any_penalty(handle: &Handle) {
    for penalty in [1e12, 1e30, 1e60] {
        let (matrix, expected) = penalised(40, penalty);
        let (a, mut x) = (csr::<f64>(handle, &matrix), Vector::zeros(handle, 1600).unwrap());
        let cycle =
            AlgebraicMultigrid::new().with_coarse_size(100).build(&a, &solver(handle, "Cholesky")).unwrap();
        let b = vector(handle, &matrix.times(&expected));
        assert!(
            SolverCg::new(handle, SolverControl::default()).solve(&a, &mut x, &b, cycle).unwrap().steps < 20
        );
        assert_close(&x, &expected, 1e-6);
    }
}

struct Own(CsrMatrix);

impl Operator for Own {
    fn shape(&self) -> (usize, usize) {
        self.0.shape()
    }

    fn apply(&self, y: &mut Vector, x: &Vector) -> Result<()> {
        self.0.apply(y, x)
    }

    fn row_sizes(&self, sizes: &mut Vector) -> Result<bool> {
        sizes.copy_from(&self.0.diagonal()?).and(Ok(true))
    }
}

fn every_operator_tells_its_row_sizes(handle: &Handle) {
    let solves = |a: &dyn Operator, diagonal: Vector| {
        let (expected, mut b) = (sines(diagonal.len(), 0), nans(handle, diagonal.len()));
        a.apply(&mut b, &vector(handle, &expected)).unwrap();
        let (mut x, jacobi) =
            (Vector::zeros(handle, b.len()).unwrap(), Jacobi::from_diagonal(&diagonal).unwrap());
        SolverCg::new(handle, SolverControl::default()).solve(a, &mut x, &b, jacobi).unwrap();
        assert_close(&x, &expected, 1e-5);
    };
    let own = Own(csr(handle, &penalised(12, 1e20).0));
    solves(&own, own.0.diagonal().unwrap());

    for stencil in [Stencil::seven_point(), Stencil::twenty_seven_point()] {
        let weights = |[x, _, _]: [usize; 3]| {
            let mut weights = stencil.weights();
            weights[13] = if x == 0 { 1e20 } else { weights[13] };
            weights
        };
        let a = StencilOperator::from_fn(handle, [7, 6, 5], weights).unwrap();
        solves(&a, a.diagonal().unwrap());
        let mut sizes = nans(handle, 210);
        assert!(a.row_sizes(&mut sizes).unwrap() && host(&sizes) == host(&a.diagonal().unwrap()));
    }

    let space = Space::new(handle, &Mesh::unit_box([3; 3]).unwrap(), 2, |_| false).unwrap();
    let a = ElementOperator::new(&space, &Form::helmholtz(|[x, _, _]| if x < 0.01 { 1e20 } else { 1.0 }))
        .unwrap();
    solves(&a, a.diagonal().unwrap());
}

fn mildly_different_rows_keep_their_steps(handle: &Handle) {
    let scale = |row: usize| 1.0 + (row % 5) as f64;
    let a =
        csr::<f64>(handle, &Matrix::laplacian([20, 20, 1]).map(|i, j, value| scale(i) * value * scale(j)));
    let [weighted, plain] = [true, false].map(|weights| {
        let (mut x, b) = (Vector::zeros(handle, 400).unwrap(), vector(handle, &sines(400, 0)));
        let cg = SolverCg::new(handle, SolverControl::default().with_row_weights(weights));
        (cg.solve(&a, &mut x, &b, Jacobi::new(&a).unwrap()).unwrap().steps, host(&x))
    });
    assert_eq!(weighted, plain);
}

fn a_failure_in_the_small_rows_is_named(handle: &Handle) {
    let (matrix, expected) = penalised(16, 1e30);
    let (a, b) = (csr::<f64>(handle, &matrix), vector(handle, &matrix.times(&expected)));
    let solve = |control| {
        SolverCg::new(handle, control).solve(&a, &mut Vector::zeros(handle, 256)?, &b, Jacobi::new(&a)?)
    };
    let short = SolverControl::new(5, 0.0).with_relative_tolerance(1e-8);
    let message = assert_error!(solve(short), Error::NotConverged { weighted: true, residual_norm, tolerance, .. } if residual_norm > tolerance);
    assert!(message.contains("only the large rows are solved"), "{message}");
    // An absolute tolerance is the caller's own word.
    assert_eq!(solve(SolverControl::new(5, 1e20).with_relative_tolerance(1e-8)).unwrap().steps, 1);
}

/// There x runs away, until its roundings are as large as the residual.
fn a_part_that_nothing_holds_is_not_solved(handle: &Handle) {
    let (held, expected) = penalised(12, 1e30);
    let matrix =
        Matrix::side_by_side([held.clone(), Matrix::neumann([12, 12, 1]).map(|_, _, value| value / 3.0)]);
    let a = csr::<f64>(handle, &matrix);
    for load in [1.0, 1e-5] {
        let b = vector(
            handle,
            &[held.times(&expected), sines(144, 0).iter().map(|s| load * s.abs()).collect()].concat(),
        );
        let (cg, zeros) =
            (SolverCg::new(handle, SolverControl::default()), || Vector::zeros(handle, 288).unwrap());
        assert!(cg.solve(&a, &mut zeros(), &b, Jacobi::new(&a).unwrap()).is_err());
        assert!(cg.solve(&a, &mut zeros(), &b, cudirect::IncompleteFactors::cholesky(&a).unwrap()).is_err());
    }
}

/// The only source is in a row that is 1,000 times the rest, and so is tiny beside x once it is weighted.
fn a_tolerance_below_rounding_is_not_held_against_small_rows(handle: &Handle) {
    let scale = |row: usize| if row == 0 { 1e3 } else { 1.0 };
    let matrix = Matrix::neumann([20, 20, 1])
        .map(|i, j, value| scale(i) * (value + if i == j { 1e-6 / 3.0 } else { 0.0 }));
    let (a, source) = (csr::<f64>(handle, &matrix), Vec::from_iter((0..400).map(|row| f64::from(row == 0))));
    let (mut x, control) =
        (Vector::zeros(handle, 400).unwrap(), SolverControl::new(500, 0.0).with_relative_tolerance(1e-11));
    let exact = solver(handle, "LU_host").factor(&a).unwrap();
    SolverGmres::new(handle, control).solve(&a, &mut x, &vector(handle, &source), exact).unwrap();
    assert_close(&x, &matrix.solve(&source), 1e-8);
}

fn cg_names_an_unsymmetric_pair_at_once<T: Scalar>(handle: &Handle) {
    let windy =
        Matrix::laplacian([40, 40, 1]).map(|i, j, value| if j == i + 1 { 0.5 * value } else { value });
    let half = Matrix {
        shape: windy.shape,
        entries: windy.entries.iter().copied().filter(|&(i, j, _)| i >= j).collect(),
    };
    for matrix in [windy, half] {
        let (a, b) = (csr::<T>(handle, &matrix), vector(handle, &sines(1600, 0)));
        let control = SolverControl::default().with_history(true);
        for cg in [
            SolverCg::new(handle, control).prepare(&a, Identity),
            SolverCg::new(handle, control).prepare_merged(&a, Identity),
            SolverCg::new(handle, control.with_norm(Norm::Natural)).prepare(&a, Identity),
        ] {
            let mut cg = cg.unwrap();
            let entry = |i, j| {
                matrix.entries.iter().find(|entry| (entry.0, entry.1) == (i, j)).map_or(0.0, |entry| entry.2)
            };
            let (row, column, values) = match cg.solve(&mut Vector::zeros(handle, 1600).unwrap(), &b) {
                Err(Error::NotSymmetric { row, column, value, mirrored, .. }) => {
                    (row, column, [value, mirrored])
                }
                Err(Error::NotHermitian { row, column, value, mirrored, .. }) => {
                    (row, column, [value.re, mirrored.re])
                }
                other => panic!("{other:?}"),
            };
            assert_eq!(values, [entry(row, column), entry(column, row)]);
            assert!(cg.history().len() <= 33);
        }
    }
}

/// Many codes zero the rows of fixed unknowns and leave their columns.
fn cg_takes_identity_rows_that_it_never_sees(handle: &Handle) {
    let is_fixed = |row: usize| row.is_multiple_of(30);
    let matrix =
        Matrix::laplacian([30, 30, 1]).map(|i, j, value| if is_fixed(i) { f64::from(i == j) } else { value });
    let expected = Vec::from_iter(
        sines(900, 0).into_iter().enumerate().map(|(row, value)| if is_fixed(row) { 0.0 } else { value }),
    );
    let (a, b, mut x) = (
        csr::<f64>(handle, &matrix),
        vector(handle, &matrix.times(&expected)),
        Vector::zeros(handle, 900).unwrap(),
    );
    assert!(
        SolverCg::new(handle, SolverControl::default()).solve(&a, &mut x, &b, Identity).unwrap().steps > 32
    );
    assert_close(&x, &expected, 1e-6);
}
