//! `cudirect solve` under a launcher, and the parts of a file.

use std::fs;
use std::path::Path;

use cudirect::{Handle, io};
use tempfile::tempdir;

use super::commands::{report, run};
use super::{Way, run_body, text};
use crate::flow::vortex;
use crate::formats::petsc;
use crate::heap::peak_of;
use crate::reference::Matrix;
use crate::support::{csr, sines};

by_way!(a_file_is_solved_as_on_one_rank);
on_ranks!(a_rank_reads_only_its_part);

fn save(folder: &Path, name: &str, a: &Matrix) {
    io::write_matrix(folder.join(name), &csr::<f64>(&Handle::cpu(), a)).unwrap();
}

fn a_file_is_solved_as_on_one_rank(way: Way, ranks: usize) {
    let folder = tempdir().unwrap();
    let (folder, mut lower, neumann) =
        (folder.path(), Matrix::laplacian([12, 12, 12]), Matrix::neumann([12; 3]));
    lower.entries.retain(|entry| entry.0 >= entry.1);
    [("lower.mtx", &lower), ("vortex.mtx", &vortex(12, 3, 5.0)), ("neumann.mtx", &neumann)]
        .into_iter()
        .for_each(|(name, a)| save(folder, name, a));
    io::write_columns(
        folder.join("b.npy"),
        (1728, 2),
        &[1, 2].map(|k| neumann.times(&sines(1728, k))).concat(),
    )
    .unwrap();
    // Two ranks take half of the cases, and more ranks the other half.
    let cases = [
        ("lower.mtx --triangle lower", "cg"),
        ("vortex.mtx --transpose", "gmres"),
        ("neumann.mtx --null-space constant", "cg"),
        ("vortex.mtx --method bicgstab --pc ilu", "bicgstab"),
    ];
    for (case, method) in cases.into_iter().skip(ranks / 3).step_by(2).filter(|_| ranks > 1) {
        let solve = |way, ranks| {
            let fields =
                report(folder, way, ranks, &format!("solve {case} --rhs b.npy --rtol 1e-11 --output x.mtx"));
            (fields, io::read_columns::<f64>(folder.join("x.mtx"), 1728).unwrap().values)
        };
        let ((split, x), (alone, expected)) = (solve(way, ranks), solve(Way::Cpu, 1));
        assert_eq!((&split["method"], &split["unknowns"]), (&method.into(), &alone["unknowns"]));
        approx::assert_abs_diff_eq!(x[..], expected[..], epsilon = 1e-8);
    }
}

fn a_rank_reads_only_its_part(handle: &Handle) {
    let (folder, matrix) = (tempdir().unwrap(), vortex(30, 2, 5.0));
    save(folder.path(), "a.mtx", &matrix);
    let part = io::read_matrix_part::<f64>(folder.path().join("a.mtx"), handle, 9).unwrap();
    assert!(part.nnz() <= matrix.entries.len() / handle.ranks() + 120);
    assert_eq!(part.to_csr(&handle.local()).is_ok(), handle.ranks() == 1);
    let a = part.to_partitioned(handle).unwrap();
    assert!(a.own_rows().start.is_multiple_of(9));
    assert_eq!(a.to_whole().unwrap().to_triplets().unwrap(), matrix.entries);
}

#[test]
fn no_rank_holds_a_whole_binary_file() {
    run_body(Way::Cpu, 4, |handle| {
        let (folder, matrix) = (tempdir().unwrap(), Matrix::laplacian([32; 3]));
        save(folder.path(), "a.npz", &matrix);
        let (rows, entries) = (32_768, &matrix.entries);
        let lengths = entries.chunk_by(|a, b| a.0 == b.0).map(<[_]>::len);
        let integers = [1_211_216, rows, rows, entries.len()].into_iter().chain(lengths);
        let integers = Vec::from_iter(integers.chain(entries.iter().map(|entry| entry.1)).map(|k| k as i64));
        let values = Vec::from_iter(entries.iter().map(|entry| entry.2));
        fs::write(folder.path().join("a.petsc"), petsc(4, &integers, &values)).unwrap();
        for name in ["a.npz", "a.petsc"] {
            let (part, bytes) =
                peak_of(|| io::read_matrix_part::<f64>(folder.path().join(name), handle, 1).unwrap());
            // The whole matrix takes 12 bytes for each entry, and 16 as triplets.
            assert!(bytes < 11 * entries.len(), "{name}: {bytes} bytes for {} entries", entries.len());
            let whole = part.to_partitioned(handle).unwrap().to_whole().unwrap();
            assert_eq!(&whole.to_triplets().unwrap(), entries);
        }
    });
}

#[test]
fn a_fault_in_one_rank_s_rows_is_told_once() {
    let folder = tempdir().unwrap();
    let laplacian = Matrix::laplacian([40, 40, 1]);
    save(folder.path(), "a.mtx", &laplacian);
    save(folder.path(), "vortex.mtx", &vortex(9, 2, 1.0));
    save(
        folder.path(),
        "zero.mtx",
        &laplacian.map(|i, j, value| if (i, j) == (1500, 1500) { 0.0 } else { value }),
    );
    fs::write(
        folder.path().join("c.mtx"),
        "%%MatrixMarket matrix coordinate complex general\n1 1 1\n1 1 1 1\n",
    )
    .unwrap();
    fs::write(folder.path().join("one.mtx"), "%%MatrixMarket matrix coordinate real general\n1 1 1\n1 1 4\n")
        .unwrap();
    for (arguments, status, words) in [
        ("zero.mtx", 3, "zero at row 1501"),
        ("zero.mtx --pc jacobi", 3, "zero at row 1501"),
        ("vortex.mtx --triangle lower", 2, "entry (1, 2) in the other"),
        ("a.mtx --method LU", 2, "a direct method works on one rank only"),
        ("a.mtx --pc schur", 2, "--pc schur works on one rank only"),
        ("a.mtx --block-size 7", 2, "block size"),
        ("c.mtx", 2, "a complex matrix works on one rank only"),
        ("absent.mtx", 2, "absent.mtx"),
        ("one.mtx", 0, "unknowns"),
    ] {
        let output = run(folder.path(), Way::Cpu, 3, &format!("solve {arguments}"));
        let told = text(&output);
        assert_eq!(
            (output.status.code(), told.matches(words).count()),
            (Some(status), 1),
            "{arguments}: {told}"
        );
    }
}
