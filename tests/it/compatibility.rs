//! Which right-hand sides a singular matrix takes, and which components count as floating.

use cudirect::{
    CsrMatrix, Error, Handle, Jacobi, MultiVector, NullSpace, Real, Result, SolverCg, SolverControl,
    SolverDirect, Vector,
};

use crate::null_space::{centred, declared};
use crate::reference::Matrix;
use crate::support::{assert_close, by_precision, csr, nans, sines, solver, vector};

in_reals!(each_component_must_balance_its_sources);
in_f64!(
    a_weakly_held_component_keeps_its_mean,
    a_mass_term_in_short_numbers_holds,
    rounding_in_a_file_holds_nothing,
    enclosed_flow_has_a_free_pressure
);

/// An insulated square with links between 0.5 and 2.
fn room(edge: usize) -> Matrix {
    let links = Matrix::laplacian([edge, edge, 1])
        .map(|i, j, _| if i == j { 0.0 } else { -1.25 - 0.75 * ((i * j) as f64).sin() });
    let sums = links.times(&vec![1.0; edge * edge]);
    links.map(|i, j, value| if i == j { -sums[i] } else { value })
}

fn held(matrix: &Matrix, by: f64) -> Matrix {
    matrix.map(|i, j, value| if i == j { value + by } else { value })
}

fn saved(matrix: &Matrix, digits: usize) -> Matrix {
    matrix.map(|_, _, value| format!("{:.*e}", digits - 1, value).parse().unwrap())
}

fn each_component_must_balance_its_sources<T: Real>(handle: &Handle) {
    let room = Matrix::neumann([15, 15, 1]);
    let matrix = Matrix::side_by_side([room.clone(), room.clone(), Matrix::dense(&[[1e30]])]);
    let (by_components, mut by_vectors) = (declared::<T>(handle, &matrix), csr::<T>(handle, &matrix));
    let islands = Vec::from_iter((0..902).map(|k| T::of(f64::from(k % 451 / 225 == k / 451))));
    by_vectors
        .set_null_space(
            NullSpace::from_vectors(&MultiVector::from_slice(handle, (451, 2), 451, &islands).unwrap())
                .unwrap(),
        )
        .unwrap();

    let (driven, point) = (room.times(&sines(225, 0)), |at: usize, size: f64| {
        Vec::from_iter((0..225).map(|row| size * f64::from(row == at)))
    });
    let off = Vec::from_iter(driven.iter().map(|value| value + 1e-3));
    let control = SolverControl::new(1000, 0.0).with_relative_tolerance(by_precision::<T>(1e-8, 1e-4));
    for (first, second, unbalanced) in [
        (point(7, 1.0), vec![0.0; 225], Some(0)),
        (point(7, 1.0), point(9, -1.0), Some(0)),
        (driven.clone(), point(9, 1e-3), Some(225)),
        (driven.clone(), vec![0.0; 225], None),
        (driven.clone(), vec![100.0 * T::EPSILON; 225], None),
        (off.clone(), off, None),
    ] {
        let b = vector::<T>(handle, &[first, second, vec![1e30]].concat());
        let direct = |a: &CsrMatrix<T>| {
            SolverDirect::new(handle, control, "Cholesky").solve(a, &mut nans(handle, 451), &b)
        };
        let iterative = |a: &CsrMatrix<T>| {
            SolverCg::new(handle, control).solve(a, &mut Vector::zeros(handle, 451)?, &b, Jacobi::new(a)?)
        };
        for outcome in [direct(&by_components), iterative(&by_components), direct(&by_vectors)] {
            match unbalanced {
                Some(first) => drop(
                    assert_error!(outcome, Error::Incompatible { row, imbalance, .. } if row == first && imbalance > 0.99),
                ),
                None => assert!(outcome.unwrap().incompatible_part.is_some()),
            }
        }
    }
}

fn a_weakly_held_component_keeps_its_mean(handle: &Handle) {
    let (free, wave) = (room(20), centred(&sines(400, 0)));
    let expected = Vec::from_iter(wave.iter().copied().chain(wave.iter().map(|value| value + 300.0)));
    for weak in [
        held(&free, 1e-6),
        held(&free, 1e-9),
        saved(&held(&free, 1e-6), 7),
        held(&Matrix::neumann([20, 20, 1]), 1e-6),
        held(&free, 1e-3),
    ] {
        assert_error!(csr::<f64>(handle, &weak).constants(), Error::NoConstants { .. });
        let matrix = Matrix::side_by_side([free.clone(), weak]);
        let (a, mut x) = (declared::<f64>(handle, &matrix), nans(handle, 800));
        assert_eq!(a.constants().unwrap().dimension(), 1);
        solver(handle, "Cholesky").solve(&a, &mut x, &vector(handle, &matrix.times(&expected))).unwrap();
        assert_close(&x, &expected, 1e-5);
    }
}

/// Entries such as -16129 and 64516.1 could be rounded ones, but for the free component with the same links.
fn a_mass_term_in_short_numbers_holds(handle: &Handle) {
    let free = |scale: f64| Matrix::neumann([9, 9, 1]).map(|_, _, value| scale * value);
    for (scale, by) in [(16129.0, 1.0), (16129.0, 0.1), (1.0, (-20_f64).exp2())] {
        let both = Matrix::side_by_side([free(scale), held(&free(scale), by)]);
        assert_eq!(csr::<f64>(handle, &both).constants().unwrap().dimension(), 1);
    }
    assert_error!(csr::<f64>(handle, &held(&free(16129.0), 1.0)).constants(), Error::NoConstants { .. });
}

fn rounding_in_a_file_holds_nothing(handle: &Handle) {
    let thirds = Matrix::neumann([20, 20, 1]).map(|_, _, value| value / 3.0);
    let single = |matrix: &Matrix| matrix.map(|_, _, value| f64::from(value as f32));
    for exact in [room(20), thirds] {
        let places = exact.map(|_, _, value| format!("{value:.7}").parse().unwrap());
        for matrix in [
            saved(&exact, 7),
            saved(&exact, 6),
            saved(&exact, 12),
            places,
            single(&exact),
            saved(&single(&exact), 9),
        ] {
            assert_eq!(csr::<f64>(handle, &matrix).constants().unwrap().dimension(), 1);
        }
    }
    let rescaled = saved(&room(20), 7).map(|_, _, value| value / 7.0);
    assert_eq!(csr::<f64>(handle, &rescaled).constants().unwrap().dimension(), 1);
}

/// Velocities on the links of a path, and pressures at its nodes.
fn enclosed_flow_has_a_free_pressure(handle: &Handle) {
    for viscosity in [1e-20, 1.0, 1e20] {
        let mut entries = Matrix::tridiagonal(9, 2.0).map(|_, _, value| viscosity * value).entries;
        entries.extend(
            (0..9).flat_map(|i| [(i, 9 + i, -1.0), (i, 10 + i, 1.0), (9 + i, i, -1.0), (10 + i, i, 1.0)]),
        );
        let matrix = Matrix { shape: (19, 19), entries };
        let pressure = Vec::from_iter((0..19).map(|row| f64::from(row >= 9)));
        let mut a = csr::<f64>(handle, &matrix);
        a.set_null_space(
            NullSpace::from_vectors(&MultiVector::from_slice(handle, (19, 1), 19, &pressure).unwrap())
                .unwrap(),
        )
        .unwrap();
        let solve = |b: &[f64]| -> Result<Vector> {
            let mut x = nans(handle, 19);
            solver(handle, "auto").solve(&a, &mut x, &vector(handle, b)).map(|_| x)
        };
        let expected = Vec::from_iter(
            sines(9, 0).into_iter().chain(centred(&sines(10, 1)).into_iter().map(|p| viscosity * p)),
        );
        let mut b = matrix.times(&expected);
        assert_close(&solve(&b).unwrap(), &expected, 1e-12);
        b[9..].fill(1.0);
        assert_error!(solve(&b), Error::Incompatible { row: 9, .. });
    }
}
