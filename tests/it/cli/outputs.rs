//! Nothing that was there is lost, and a file is what its name says.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use cudirect::io::{read_columns, write_whole};

use super::surroundings::shell;
use super::{assert_refused, cudirect, folder};

#[test]
fn an_open_descriptor_keeps_what_it_holds() {
    let folder = folder();
    for redirection in ["/dev/stdout >>log", "/dev/stderr 2>>log", "/dev/fd/3 3>>log", "log >>log"] {
        fs::write(folder.path().join("log"), "earlier\n").unwrap();
        shell(folder.path(), &format!("\"$0\" solve definite.mtx --device cpu --output {redirection}"))
            .assert()
            .success();
        let log = fs::read_to_string(folder.path().join("log")).unwrap();
        assert!(log.starts_with("earlier\n%%MatrixMarket"), "{redirection}: {log}");
    }
    shell(folder.path(), "\"$0\" solve definite.mtx --device cpu --output /dev/stdout >log")
        .assert()
        .success();
    let log = fs::read_to_string(folder.path().join("log")).unwrap();
    assert!(log.starts_with("%%MatrixMarket") && log.contains("Cholesky"), "{log}");
}

#[test]
fn a_bad_destination_is_refused_before_the_matrix_is_read() {
    let folder = folder();
    let at = |name: &str| folder.path().join(name);
    fs::create_dir(at("d")).unwrap();
    fs::set_permissions(at("wide.mtx"), Permissions::from_mode(0o444)).unwrap();
    fs::hard_link(at("b.mtx"), at("twin.mtx")).unwrap();
    symlink("same", at("link")).unwrap();
    for (options, words) in [
        ("--output wide.mtx", "read-only"),
        ("--output /proc/x.mtx", "its folder cannot be written"),
        ("--output same --plot d/../same", "the same file"),
        ("--output same --plot link", "the same file"),
        ("b.mtx --output twin.mtx", "would replace an input"),
        ("--output x.vtu", "must end in .mtx or .npy"),
        ("--output x.mat.gz", "not written as .mat"),
        ("--plot history.png", "must end in .svg"),
    ] {
        assert_refused(
            &mut cudirect(folder.path(), &format!("solve absent.mtx {options} --device cpu")),
            2,
            words,
        );
    }
    assert_refused(&mut cudirect(folder.path(), "bp5 --output u.vti --device cpu"), 2, "must end in .vtk");
}

#[test]
fn a_dangling_link_is_followed_and_fields_are_written_as_columns() {
    let folder = folder();
    symlink("new.npy", folder.path().join("link.npy")).unwrap();
    cudirect(folder.path(), "poisson --size 4 --output link.npy --device cpu").assert().success();
    assert!(
        folder.path().join("link.npy").is_symlink()
            && fs::read(folder.path().join("new.npy")).unwrap().starts_with(b"\x93NUMPY")
    );
    assert!(
        read_columns::<f64>(folder.path().join("new.npy"), 64)
            .unwrap()
            .values
            .iter()
            .all(|u| (u - 1.0).abs() < 1e-7)
    );

    cudirect(folder.path(), "bp5 --degree 2 --elements 1 --output u.csv --device cpu").assert().success();
    let table = read_columns::<f64>(folder.path().join("u.csv"), 27).unwrap().values;
    assert!((0..27).all(|row| (table[81 + row] > 0.0)
        == [0, 27, 54].iter().all(|first| (table[first + row] - 0.5).abs() < 1e-12)));
}

/// What is there while a file is written is what an interrupt would leave.
#[test]
fn others_cannot_read_a_draft() {
    let folder = tempfile::tempdir().unwrap();
    write_whole(folder.path().join("x"), |out| {
        out.write_all(&[1; 100_000])?;
        for draft in folder.path().read_dir()? {
            assert_eq!(draft?.metadata()?.permissions().mode() & 0o077, 0);
        }
        Ok(())
    })
    .unwrap();
    fs::write(folder.path().join("plain"), "").unwrap();
    let [ours, plain] = ["x", "plain"].map(|name| folder.path().join(name).metadata().unwrap().permissions());
    assert_eq!((ours, folder.path().read_dir().unwrap().count()), (plain, 2));
}
