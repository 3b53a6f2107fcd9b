//! Algebraic multigrid, null spaces and histories on the command line.

use std::fmt::Write;
use std::fs;

use cudirect::Handle;
use cudirect::io::{read_columns, write_columns};
use tempfile::TempDir;

use super::{BANNER, assert_refused, cudirect, device_of, folder, json};
use crate::problems::elastic;
use crate::reference::Matrix;

in_f64!(
    commands_use_algebraic_multigrid,
    auto_turns_to_it_where_the_factor_does_not_fit,
    neumann_problems_are_declared
);

pub fn save(folder: &TempDir, name: &str, order: usize, entries: &[(usize, usize, f64)]) {
    let mut text = format!("{BANNER}\n{order} {order} {}\n", entries.len());
    entries.iter().for_each(|(i, j, value)| writeln!(text, "{} {} {value:e}", i + 1, j + 1).unwrap());
    fs::write(folder.path().join(name), text).unwrap();
}

pub fn with_matrices() -> TempDir {
    let folder = folder();
    save(&folder, "cube.mtx", 1728, &Matrix::laplacian([12; 3]).entries);
    let path =
        Matrix::tridiagonal(64, 2.0).map(|i, j, value| if i == j && i % 63 == 0 { 1.0 } else { value });
    save(&folder, "path.mtx", 64, &path.entries);
    fs::write(folder.path().join("ends.txt"), format!("1\n{}-1\n", "0\n".repeat(62))).unwrap();
    folder
}

fn commands_use_algebraic_multigrid(handle: &Handle) {
    let folder = with_matrices();
    let run = |arguments: &str| json(folder.path(), &format!("{arguments} --device {}", device_of(handle)));
    let (body, modes) = elastic(&Handle::cpu(), 7, true).unwrap();
    save(&folder, "body.mtx", 1029, &body.to_triplets().unwrap());
    write_columns(folder.path().join("modes.mtx"), modes.shape(), &modes.values().to_vec().unwrap()).unwrap();
    for (arguments, most) in [
        ("solve cube.mtx --method cg --pc amg --coarse-size 30 --plot history.svg", 10),
        ("solve cube.mtx --method gmres --pc AMG --coarse-size 30", 10),
        ("solve cube.mtx --method bicgstab --pc amg --coarse-size 30 --precision f32 --rtol 1e-5", 5),
        (
            "solve body.mtx --method cg --pc amg --coarse-size 30 --block-size 3 --near-null-space modes.mtx",
            13,
        ),
        ("poisson --size 20 --pc amg --coarse-size 30 --coarse LU_host", 9),
    ] {
        let report = run(arguments);
        let levels = report["hierarchy"].as_array().unwrap();
        assert!(report["iterations"].as_u64().unwrap() <= most, "{arguments}: {report}");
        assert!(report["levels"] == levels.len() && levels.last().unwrap()["rows"].as_u64().unwrap() <= 30);
        assert!(report["operator_complexity"].as_f64().unwrap() > 1.0);
    }
    let svg = fs::read_to_string(folder.path().join("history.svg")).unwrap();
    assert!(svg.contains("relative residual") && svg.contains("1e-8") && svg.matches("<circle").count() > 7);

    for method in ["cg", "gmres"] {
        let report = run(&format!("kspsolve -n 16 -pc_type gamg -ksp_type {method}"));
        assert!(report["iterations"].as_u64().unwrap() <= 6 && report["error_norm"].as_f64().unwrap() < 1e-2);
    }
    assert_eq!(run("bp5 --elements 11 --degree 2 --coarse AMG")["coarse_solver"], "amg");
    let report =
        run("bench amg --sizes 14 --problems poisson,renumbered,anisotropic,jumping,elastic --profile");
    let rows = report["rows"].as_array().unwrap();
    assert_eq!(rows.iter().filter(|row| row["relative_residual"].as_f64().unwrap() <= 1e-8).count(), 5);
    assert!(report["phases"].to_string().contains("aggregate"));
}

fn auto_turns_to_it_where_the_factor_does_not_fit(handle: &Handle) {
    let folder = with_matrices();
    let command = |options: &str| {
        cudirect(
            folder.path(),
            &format!("solve cube.mtx --memory-budget 100000 --device {} {options}", device_of(handle)),
        )
    };
    let output = command("--json").assert().success().get_output().clone();
    assert!(String::from_utf8(output.stderr).unwrap().contains("turning to --method cg --pc amg"));
    let report: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(
        report["method"] == "cg"
            && report["levels"] == 2
            && report["relative_residual"].as_f64().unwrap() <= 1e-8
    );
    assert_refused(&mut command("--method Cholesky"), 4, "not enough memory");

    let load = Vec::from_iter((0..1728).map(|row| if row < 144 { 1e12 } else { 1.0 }));
    let held = Matrix::laplacian([12; 3]).map(|i, j, value| if i == j && i < 144 { 1e12 } else { value });
    save(&folder, "cube.mtx", 1728, &held.entries);
    write_columns(folder.path().join("load.mtx"), (1728, 1), &load).unwrap();
    command("--rhs load.mtx --output x.mtx").assert().success();
    let x = read_columns::<f64>(folder.path().join("x.mtx"), 1728).unwrap().values;
    assert!(held.residual(&x, &load)[144..].iter().all(|r| r.abs() < 1e-6));
}

fn neumann_problems_are_declared(handle: &Handle) {
    let folder = with_matrices();
    for method in ["auto", "LU_host", "cg --pc amg --coarse-size 32", "gmres --restart 64"] {
        let common = format!("solve path.mtx --device {} --method {method}", device_of(handle));
        let report =
            json(folder.path(), &format!("{common} --null-space constant --rhs ends.txt --output x.mtx"));
        assert!(report["incompatible_part"] == 0.0 && report["null_vectors"] == 1);
        let x = read_columns::<f64>(folder.path().join("x.mtx"), 64).unwrap().values;
        approx::assert_abs_diff_eq!(
            x[..],
            Vec::from_iter((0..64).map(|i| 31.5 - f64::from(i)))[..],
            epsilon = 1e-5
        );
        assert_refused(&mut cudirect(folder.path(), &common), 3, "try --null-space constant");
        assert_refused(
            &mut cudirect(folder.path(), &format!("{common} --null-space constant")),
            3,
            "unless --rhs",
        );
    }
}

#[test]
fn options_without_effect_are_refused_and_a_failure_is_drawn() {
    let folder = with_matrices();
    let path = Matrix::tridiagonal(64, 0.666_666_7).map(|i, j, value| match (i == j, i % 63) {
        (true, 0) => 0.333_333_3,
        (true, _) => value,
        _ => -0.333_333_3,
    });
    save(&folder, "rounded.mtx", 64, &path.entries);
    save(&folder, "negative.mtx", 64, &Matrix::tridiagonal(64, 2.0).map(|_, _, value| -value).entries);
    save(&folder, "hollow.mtx", 64, &[(0, 0, 1.0), (63, 63, 1.0), (0, 63, -1.0), (63, 0, -1.0)]);
    assert_eq!(
        json(folder.path(), "solve hollow.mtx --rhs ends.txt --null-space constant --device cpu")["null_vectors"],
        63
    );
    fs::write(folder.path().join("near.txt"), format!("1\n-1\n{}", "0\n".repeat(62))).unwrap();
    for (arguments, status, words) in [
        ("solve rounded.mtx --null-space constant --rhs near.txt --rtol 1e-12", 3, "digits of the file"),
        ("solve negative.mtx --method gmres --pc amg --coarse-size 9", 3, "negate"),
        ("solve unsymmetric.mtx --rhs b.mtx --method cg", 3, "right-hand side 1 fails"),
        ("solve cube.mtx --method cg --coarse-size 5", 2, "need --pc amg"),
        ("solve cube.mtx --method cg --memory-budget 5", 2, "direct method"),
        ("solve cube.mtx --method cg --pc amg --block-size 5", 2, "divide the 1728 rows"),
        ("solve cube.mtx --near-null-space ends.txt", 2, "has 64 rows"),
        ("solve cube.mtx --null-space constant", 2, "row 1 sums to 3.3e-1"),
        ("solve cube.mtx --plot x.mtx --output ./x.mtx", 2, "same file"),
        ("solve cube.mtx --plot cube.mtx", 2, "would replace an input"),
        (
            "solve singular.mtx --method cg --pc amg --coarse-size 1",
            3,
            "level 0: the diagonal is zero at row 2",
        ),
        ("poisson --pc amg --coefficients stored", 2, "--pc amg"),
        ("bp5 --coarse QR", 2, "amg"),
        ("bench amg --sizes 1", 2, "4..=400"),
        ("solve cube.mtx --method cg --max-iterations 5 --plot short.svg", 3, "not converged"),
    ] {
        assert_refused(cudirect(folder.path(), arguments).args(["--device", "cpu"]), status, words);
    }
    assert_eq!(fs::read_to_string(folder.path().join("short.svg")).unwrap().matches("<circle").count(), 6);
    json(folder.path(), "solve definite.mtx --rhs b.mtx --plot exact.svg --device cpu");
    assert!(fs::read_to_string(folder.path().join("exact.svg")).unwrap().contains("b 2"));
}
