use std::fs;

use cudirect::{Complex, Handle, io};

use super::{assert_refused, cudirect, device_of, folder, json};
use crate::reference::Matrix;

in_f64!(solve_turns_complex_with_either_file);

type Z = Complex<f64>;

fn complex_folder() -> tempfile::TempDir {
    let folder = folder();
    for (name, text) in [
        ("general.mtx", "coordinate complex general\n2 2 4\n1 1 4 1\n2 1 1 2\n1 2 0 -1\n2 2 3 0"),
        ("hermitian.mtx", "coordinate complex hermitian\n2 2 3\n1 1 4 0\n2 1 1 2\n2 2 3 0"),
        ("lower.mtx", "coordinate complex general\n2 2 3\n1 1 4 0\n2 1 1 2\n2 2 3 0"),
        ("z.mtx", "array complex general\n2 2\n1 2\n3 0\n0 0\n0 -1"),
    ] {
        fs::write(folder.path().join(name), format!("%%MatrixMarket matrix {text}\n")).unwrap();
    }
    folder
}

fn solve_turns_complex_with_either_file(handle: &Handle) {
    let folder = complex_folder();
    let matrix = |[first, above, below]: [Z; 3]| Matrix {
        shape: (2, 2),
        entries: vec![(0, 0, first), (0, 1, above), (1, 0, below), (1, 1, 3.0.into())],
    };
    let (four, below) = (Z::from(4.0), Z::new(1.0, 2.0));
    let (general, hermitian) = (matrix([four + Z::I, -Z::I, below]), matrix([four, below.conj(), below]));
    let real = matrix([four, 9.0.into(), Z::ONE]);
    for (options, matrix, method) in [
        ("general.mtx", &general, "LU"),
        ("general.mtx --transpose --precision f32", &general.transposed(), "LU"),
        ("general.mtx --adjoint", &general.adjoint(), "LU"),
        ("general.mtx --adjoint --method gmres --pc ilu", &general.adjoint(), "gmres"),
        ("hermitian.mtx --method cg", &hermitian, "cg"),
        ("lower.mtx --triangle lower --symmetry hermitian", &hermitian, "Cholesky"),
        ("lower.mtx --triangle lower --symmetry symmetric", &matrix([four, below, below]), "LDLT"),
        ("unsymmetric.mtx --adjoint", &real.transposed(), "LU"),
        ("definite.mtx --method cg --pc amg", &matrix([four, Z::ONE, Z::ONE]), "cg"),
    ] {
        let report = json(
            folder.path(),
            &format!("solve {options} --rhs z.mtx --output x.npy --device {}", device_of(handle)),
        );
        assert_eq!(report["method"], method, "{options}");
        let x = io::read_columns::<Z>(folder.path().join("x.npy"), 2).unwrap().values;
        let expected = [matrix.solve(&[below, 3.0.into()]), matrix.solve(&[Z::ZERO, -Z::I])].concat();
        assert!(
            x.len() == 4 && x.iter().zip(expected).all(|(x, expected)| (x - expected).norm() < 1e-5),
            "{options}"
        );
    }
    let report = json(folder.path(), &format!("solve general.mtx --device {}", device_of(handle)));
    assert!(
        (report["determinant_angle"].as_f64().unwrap() - general.log_determinant().1.arg()).abs() < 1e-14
    );
    assert!(report["determinant_sign"].is_null() && report["inertia"].is_null());
    let bench = json(
        folder.path(),
        &format!("bench direct --matrices hermitian.mtx,general.mtx --device {}", device_of(handle)),
    );
    let rows = bench["rows"].as_array().unwrap();
    assert!(
        rows.len() == 3 && rows.iter().all(|row| row["relative_residual"].as_f64().unwrap() < 1e-6),
        "{bench}"
    );
}

#[test]
fn what_a_complex_matrix_cannot_do_is_refused() {
    let folder = complex_folder();
    for (options, status, words) in [
        ("lower.mtx --triangle lower", 2, "--symmetry hermitian"),
        ("hermitian.mtx --method cg --pc amg", 2, "need a real matrix"),
        ("hermitian.mtx --null-space constant", 2, "needs a real matrix"),
        ("definite.mtx --null-space z.mtx", 2, "complex values"),
        ("general.mtx --adjoint --transpose", 2, "cannot be used with"),
        ("general.mtx --method Cholesky", 3, "not Hermitian: entry (1, 1)"),
    ] {
        assert_refused(&mut cudirect(folder.path(), &format!("solve {options} --device cpu")), status, words);
    }
}
