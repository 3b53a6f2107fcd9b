//! What `solve` says on stderr beside a success.

use std::fs;

use cudirect::io::{read_columns, write_columns};
use serde_json::Value;
use tempfile::TempDir;

use super::amg::{save, with_matrices};
use super::{assert_refused, cudirect, json};
use crate::reference::Matrix;

#[track_caller]
fn noted(folder: &TempDir, arguments: &str, words: &str) -> Value {
    let mut command =
        cudirect(folder.path(), &format!("solve {arguments} --output x.npy --device cpu --json"));
    let output = command.assert().success().get_output().clone();
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert!(stderr.starts_with("note: ") && stderr.contains(words), "{stderr}");
    serde_json::from_slice(&output.stdout).unwrap()
}

fn solution(folder: &TempDir, rows: usize) -> Vec<f64> {
    read_columns(folder.path().join("x.npy"), rows).unwrap().values
}

#[test]
fn a_triangle_is_noted_or_declared() {
    let folder = with_matrices();
    save(&folder, "half.mtx", 2, &[(0, 0, 4.0), (1, 0, 1.0), (1, 1, 3.0)]);
    noted(&folder, "half.mtx b.mtx", "--triangle lower");
    assert_eq!(
        json(folder.path(), "solve half.mtx b.mtx --triangle lower --output x.npy --memory-budget 2G")["method"],
        "Cholesky"
    );
    approx::assert_abs_diff_eq!(solution(&folder, 2)[..], [1.0, 1.0, 1.0, 0.0], epsilon = 1e-15);
}

#[test]
fn a_right_answer_with_a_large_residual_is_explained() {
    let folder = with_matrices();
    let weak = Matrix::neumann([9, 9, 1])
        .map(|i, j, value| value / 3.0 + if i == j { 1e-12 * (1 + i) as f64 } else { 0.0 });
    save(&folder, "weak.mtx", 81, &weak.entries);
    let report = noted(&folder, "weak.mtx", "nearly singular");
    assert!(
        report["error_bound"].as_f64().unwrap() < 1e-8
            && report["relative_residual"].as_f64().unwrap() > 1e-8
    );
    assert!(json(folder.path(), "solve definite.mtx --method cg")["error_bound"].is_null());
}

#[test]
fn a_null_space_comes_from_a_file_and_what_it_removes_is_noted() {
    let folder = with_matrices();
    write_columns(folder.path().join("null.npy"), (64, 1), &[2.0; 64]).unwrap();
    fs::write(folder.path().join("off.txt"), format!("1\n{}-1\n", "1e-4\n".repeat(62))).unwrap();
    assert_eq!(noted(&folder, "path.mtx off.txt --null-space null.npy", "was removed")["null_vectors"], 1);
    assert!(solution(&folder, 64).iter().sum::<f64>().abs() < 1e-10);
    assert_refused(
        &mut cudirect(folder.path(), "solve path.mtx --null-space null.npy"),
        3,
        "orthogonal to the null vectors",
    );
}

#[test]
fn an_absent_diagonal_entry_is_not_called_singular() {
    let folder = with_matrices();
    save(&folder, "saddle.mtx", 2, &[(0, 0, 2.0), (0, 1, 1.0), (1, 0, 1.0)]);
    let mut command = cudirect(folder.path(), "solve saddle.mtx --method gmres");
    let stderr = String::from_utf8(command.assert().code(3).get_output().stderr.clone()).unwrap();
    assert!(stderr.contains("--pc ilu") && !stderr.contains("singular"), "{stderr}");
    assert_eq!(json(folder.path(), "solve saddle.mtx --method gmres --pc ilu")["iterations"], 1);
}
