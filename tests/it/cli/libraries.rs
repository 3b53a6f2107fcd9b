//! Which of NVIDIA's libraries the command takes. The C compiler makes stand-ins for them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use super::{assert_refused, cudirect, folder};
use crate::support::gpu;

const STUB_LIBRARY: i32 = 34;
const NOT_SUPPORTED: i32 = 801;

/// A driver in which every function returns `status`.
fn driver(root: &TempDir, file: &str, status: i32) -> PathBuf {
    let names = include_str!("../../../src/backend/cuda/driver.rs")
        .lines()
        .filter_map(|line| line.strip_prefix("    \"cu")?.strip_suffix("\","));
    let (source, file) = (root.path().join("driver.c"), root.path().join(file));
    fs::write(
        &source,
        names.map(|name| format!("int cu{name}() {{ return {status}; }}\n")).collect::<Vec<_>>().concat(),
    )
    .unwrap();
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    let built = Command::new("cc")
        .args(["-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-o"])
        .args([&file, &source])
        .status();
    assert!(built.unwrap().success());
    file.parent().unwrap().into()
}

/// With these folders before those of the library path.
fn with_path(arguments: &str, folders: &[&Path]) -> assert_cmd::Command {
    let inherited = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let path = folders.iter().map(PathBuf::from).chain(std::env::split_paths(&inherited));
    let mut command = cudirect(Path::new("."), arguments);
    command.env("LD_LIBRARY_PATH", std::env::join_paths(path).unwrap());
    command
}

#[test]
fn a_stub_anywhere_on_the_path_loses_to_the_driver() {
    let root = folder();
    let real = driver(&root, "real/libcuda.so.1", NOT_SUPPORTED);
    let stubs =
        [driver(&root, "stubs/libcuda.so", STUB_LIBRARY), driver(&root, "copied/libcuda.so.1", STUB_LIBRARY)];
    for stub in &stubs {
        for order in [[stub.as_path(), &real], [&real, stub]] {
            assert_refused(&mut with_path("info", &order), 4, "CUDA_ERROR_NOT_SUPPORTED");
        }
    }
}

#[test]
fn a_stub_never_leads_to_the_cpu_in_silence() {
    let root = folder();
    let output = with_path("info", &[&driver(&root, "stubs/libcuda.so", STUB_LIBRARY)])
        .assert()
        .success()
        .get_output()
        .clone();
    let (on_cpu, stderr) =
        (output.stdout.starts_with(b"device             cpu"), String::from_utf8(output.stderr).unwrap());
    assert_eq!(on_cpu, stderr.contains("stubs/libcuda.so, is a stub"), "{stderr}");
}

/// The file that this process has loaded under a name that starts so.
fn loaded(name: &str) -> PathBuf {
    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    maps.lines()
        .filter_map(|line| line.split_whitespace().nth(5))
        .find(|file| file.contains(&format!("/{name}")))
        .unwrap()
        .into()
}

#[test]
#[ignore = "needs a GPU"]
fn stubs_and_old_toolkits_do_not_hide_the_real_libraries() {
    let (_turn, root) = (gpu(), folder());
    let stubs = driver(&root, "lib/libcuda.so", STUB_LIBRARY);
    for name in ["libcuda.so.1", "libnvrtc.so", "libcublas.so", "libcusparse.so", "libcusolver.so"] {
        fs::copy(stubs.join("libcuda.so"), stubs.join(name)).unwrap();
    }
    let output = with_path("info", &[&stubs]).assert().success().stderr("").get_output().clone();
    assert!(output.stdout.starts_with(b"device             cuda"));
}

#[test]
#[ignore = "needs a GPU"]
fn the_cache_does_not_survive_another_build_of_nvrtc() {
    let (_turn, root) = (gpu(), folder());
    let (original, cache) = (loaded("libnvrtc.so"), root.path().join("cache"));
    let major = original.to_str().unwrap().rsplit_once(".so.").unwrap().1.split('.').next().unwrap();
    let copy = root.path().join(format!("libnvrtc.so.{major}"));
    fs::copy(&original, &copy).unwrap();
    let cached = || {
        let mut command =
            with_path("poisson --size 4 --pc none --device cuda", &[root.path(), original.parent().unwrap()]);
        command.env("CUDIRECT_CACHE", &cache).assert().success();
        cache.read_dir().unwrap().count()
    };
    let first = cached();
    assert_eq!(cached(), first);
    std::io::Write::write_all(&mut fs::File::options().append(true).open(copy).unwrap(), b"patched").unwrap();
    assert_eq!(cached(), 2 * first);
}
