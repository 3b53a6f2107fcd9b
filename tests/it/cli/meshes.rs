//! `cudirect bp5` with conditions by tag.

use std::fs;

use approx::assert_relative_eq;
use cudirect::Handle;
use tempfile::{TempDir, tempdir};

use super::{assert_refused, cudirect, device_of, json};
use crate::fem::gmsh::{bytes, path};

in_f64!(conditions_and_materials_go_by_tag);

/// Two cubes side by side, each with vertices of its own.
const APART: &str = "$MeshFormat\n2.2 0 8\n$EndMeshFormat\n$Nodes\n16\n\
    1 0 0 0\n2 1 0 0\n3 1 1 0\n4 0 1 0\n5 0 0 1\n6 1 0 1\n7 1 1 1\n8 0 1 1\n\
    21 1 0 0\n22 2 0 0\n23 2 1 0\n24 1 1 0\n25 1 0 1\n26 2 0 1\n27 2 1 1\n28 1 1 1\n$EndNodes\n\
    $Elements\n2\n7 5 0 1 2 3 4 5 6 7 8\n9 5 0 21 22 23 24 25 26 27 28\n$EndElements\n";

fn folder() -> TempDir {
    let folder = tempdir().unwrap();
    fs::copy(path("order6-2"), folder.path().join("ring.msh.gz")).unwrap();
    fs::write(folder.path().join("apart.msh"), APART).unwrap();
    let periodic = [bytes("order1-4"), b"$Periodic\n0\n$EndPeriodic\n".into()].concat();
    fs::write(folder.path().join("periodic.msh"), periodic).unwrap();
    folder
}

fn conditions_and_materials_go_by_tag(handle: &Handle) {
    let folder = folder();
    let run = |options: &str| json(folder.path(), &format!("bp5 {options} --device {}", device_of(handle)));
    let (inside, outside) = (1.5_f64.ln(), (2.0_f64 / 1.5).ln());
    for (options, expected) in [
        ("--dirichlet inner=1 --dirichlet 2=-1 --source 0", 1.0 - 2.0 * inside / (inside + outside)),
        (
            "--dirichlet inner=1 --neumann outer=-3 --diffusion core=4 --diffusion 9 --source 0",
            1.0 - 1.5 * inside,
        ),
        ("--neumann inner=1 --robin outer=5,10 --source 0 --diffusion 2 --problem bp3", 2.1 + outside / 2.0),
        ("--dirichlet outer=0 --source core=8 --source shell=0 --smoother jacobi", 5.0 * outside),
    ] {
        let report =
            run(&format!("--mesh ring.msh.gz --degree 7 {options} --probe 0.9,1.2,0.5 --probe -1,0,0"));
        assert_relative_eq!(report["probes"][0]["u"].as_f64().unwrap(), expected, max_relative = 1e-6);
        assert!(report["probes"][1]["u"].is_null() && report["elements"] == 4);
    }
    assert!(
        run("--mesh ring.msh.gz --degree 8 --rhs sine --output u.vtu")["l2_error"].as_f64().unwrap() < 1e-3
    );
    assert!(fs::read(folder.path().join("u.vtu")).unwrap().ends_with(b"</VTKFile>\n"));

    // Only fluxes: u = x - 1/2.
    let report =
        run("--elements 2 --degree 3 --neumann xmin=-1 --neumann xmax=1 --source 0 --probe 0.75,0,0");
    assert_relative_eq!(report["probes"][0]["u"].as_f64().unwrap(), 0.25, max_relative = 1e-6);
}

#[test]
fn what_cannot_be_meant_is_refused() {
    let folder = folder();
    for (options, status, words) in [
        ("--mesh apart.msh", 2, "element 9 does not share vertex 2 at [1.0, 0.0, 0.0]"),
        ("--mesh kersaw", 2, "kershaw"),
        ("--mesh absent.msh", 2, "absent.msh"),
        ("--mesh apart.msh --output apart.msh", 2, "replace an input"),
        ("--mesh ring.msh.gz --elements 3", 2, "not for a file"),
        ("--mesh ring.msh.gz --geometry recomputed", 2, "stored geometry"),
        ("--mesh ring.msh.gz --dirichlet Inner=1", 2, "\"inner\" (tag 1)"),
        ("--mesh ring.msh.gz --dirichlet interface=1", 2, "is no boundary"),
        ("--mesh ring.msh.gz --dirichlet inner=1 --neumann 3=1", 2, "two conditions"),
        ("--mesh ring.msh.gz --diffusion core=3", 2, "\"shell\", which is given no value"),
        ("--dirichlet xmin", 2, "then = and the value"),
        ("--dirichlet xmin=1,5", 2, "a point for decimals"),
        ("--robin xmin=1", 2, "not 2 finite numbers"),
        ("--robin xmin=-1,0", 2, "negative"),
        ("--diffusion 0", 2, "positive"),
        ("--source 1 --source 2", 2, "twice"),
        ("--dirichlet xmin=0 --rhs sine", 2, "--rhs sine"),
        ("--mesh periodic.msh --dirichlet inner=1", 2, "periodic conditions are not supported"),
        ("--neumann xmin=-0.9 --elements 2", 3, "no steady state"),
        ("--elements 2 --rtol 1e-30", 3, "larger --rtol"),
    ] {
        assert_refused(
            &mut cudirect(folder.path(), &format!("bp5 --degree 2 --device cpu {options}")),
            status,
            words,
        );
    }
}

#[test]
fn an_imbalance_and_separate_bodies_are_noted() {
    let folder = folder();
    for (options, words) in [
        ("--elements 2 --neumann xmin=-0.99", "do not balance"),
        ("--mesh apart.msh --allow-slits", "2 separate bodies"),
    ] {
        let mut command = cudirect(folder.path(), &format!("bp5 --degree 2 --device cpu {options}"));
        let notes = String::from_utf8(command.assert().success().get_output().stderr.clone()).unwrap();
        assert!(notes.contains(words), "{notes}");
    }
}
