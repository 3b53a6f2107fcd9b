//! The command under a memory cap, with full disks, closed pipes, a terminal and a cache of kernels.

use std::fs;
use std::io::Write;
use std::path::Path;

use assert_cmd::Command;

use super::{BANNER, assert_refused, cudirect, folder};
use crate::support::gpu;

/// Runs a line of shell in which `$0` is the command.
pub fn shell(folder: &Path, line: &str) -> Command {
    let mut command = Command::new("sh");
    command.current_dir(folder).args(["-c", line, env!("CARGO_BIN_EXE_cudirect")]);
    command.timeout(std::time::Duration::from_secs(120));
    command
}

#[test]
fn a_malformed_file_is_named_with_line_and_cause() {
    let folder = folder();
    for (symmetry, body, words) in [
        ("skew-symmetric", "2 2 1\n1 1 5", "a.mtx: line 3: a skew-symmetric matrix has only zeros"),
        ("general", "2 2 1\n0 1 5", "a.mtx: line 3: row index 0"),
        ("general", "2 2 2\n1 1 5", "a.mtx: line 3: the file is truncated"),
        ("general", "2 2 1\n1 1 nan", "a.mtx: line 3: the value \"nan\""),
    ] {
        fs::write(folder.path().join("a.mtx"), format!("{}\n{body}", BANNER.replace("general", symmetry)))
            .unwrap();
        assert_refused(&mut cudirect(folder.path(), "solve a.mtx --device cpu"), 2, words);
    }
}

#[test]
fn what_exceeds_a_memory_cap_is_refused() {
    let folder = folder();
    let sparse = |name: &str, size: &str, len| {
        let mut file = fs::File::create(folder.path().join(name)).unwrap();
        writeln!(file, "{BANNER}\n{size}").unwrap();
        file.set_len(len).unwrap();
    };
    sparse("long.mtx", "1000000 1000000 500000000", 1 << 33);
    sparse("endless.mtx", "2 2 1", 1 << 33);
    fs::write(folder.path().join("many.mtx"), format!("{BANNER}\n2 2000000000 0")).unwrap();
    for cap in ["-v", "-d"] {
        for (arguments, status, words) in [
            ("solve long.mtx", 4, "not enough memory for the file's entries: 8000000000 bytes"),
            ("solve endless.mtx", 2, "a line is longer than"),
            ("solve /dev/zero", 2, "a line is longer than"),
            ("solve definite.mtx --rhs /dev/zero", 2, "a line is longer than"),
            ("solve definite.mtx --rhs many.mtx", 4, "not enough memory"),
            ("solve hollow.mtx --null-space constant", 3, "singular"),
            ("poisson --size 300", 4, "not enough memory"),
            ("poisson --size 24 --coarse LU_dense --coarse-size 20000", 4, "not enough memory"),
            ("bench direct --matrices 1200^2 --cholesky-only", 4, "not enough memory"),
            ("kspsolve -n 200", 4, "not enough memory"),
            ("heat 600 1 0 0 1", 4, "not enough memory"),
            ("bp5 --elements 60", 4, "not enough memory"),
        ] {
            let line =
                format!("ulimit {cap} 1000000 && RAYON_NUM_THREADS=2 \"$0\" {arguments} --device cpu --json");
            assert_refused(&mut shell(folder.path(), &line), status, words);
        }
    }
}

#[test]
fn under_a_cap_a_job_runs_or_is_refused() {
    let folder = folder();
    super::amg::save(
        &folder,
        "square.mtx",
        14_400,
        &crate::reference::Matrix::laplacian([120, 120, 1]).entries,
    );
    for arguments in ["solve square.mtx", "bp5 --elements 3"] {
        for megabytes in [60, 100, 150, 200, 300, 4000] {
            let line =
                format!("ulimit -v {megabytes}000 && RAYON_NUM_THREADS=64 \"$0\" {arguments} --device cpu");
            let output = shell(folder.path(), &line).output().unwrap();
            let allowed = if megabytes < 4000 { [Some(0), Some(4)] } else { [Some(0); 2] };
            assert!(allowed.contains(&output.status.code()), "{line}: {output:?}");
        }
    }
}

#[test]
fn an_endless_right_hand_side_is_refused() {
    let folder = folder();
    for (line, words) in [
        ("1", "more than 3 rows"),
        ("title", "is not a number"),
        ("'# a comment that never ends'", "hold no number"),
    ] {
        let line = format!("yes {line} | \"$0\" solve definite.mtx /dev/stdin --device cpu");
        assert_refused(&mut shell(folder.path(), &line), 2, words);
    }
}

const COMMANDS: [&str; 7] = [
    "--help",
    "info",
    "solve definite.mtx",
    "poisson --size 8 --json",
    "kspsolve -n 8",
    "heat 8 2 0 1 1",
    "bp5 --elements 1 --degree 2",
];

#[test]
fn a_closed_pipe_or_a_full_disk_is_a_plain_error() {
    let folder = folder();
    for arguments in COMMANDS {
        assert_refused(
            &mut shell(folder.path(), &format!("\"$0\" {arguments} --device cpu >/dev/full")),
            2,
            "error: stdout: No space",
        );
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_cudirect"));
        command.current_dir(&folder).args(arguments.split(' ')).args(["--device", "cpu"]);
        let (_, unread) = std::io::pipe().unwrap();
        let ended = command.stdout(unread).output().unwrap();
        let stderr = String::from_utf8(ended.stderr).unwrap();
        assert!(
            ended.status.code() == Some(2) && stderr.contains("error: stdout: Broken pipe"),
            "{arguments}: {stderr}"
        );
    }
    shell(folder.path(), "\"$0\" solve absent.mtx --device cpu 2>/dev/full").assert().code(2);
    assert_refused(
        &mut cudirect(folder.path(), "solve definite.mtx --output /dev/full --device cpu"),
        2,
        "/dev/full: No space",
    );

    let listing =
        || (fs::read(folder.path().join("b.mtx")).unwrap(), folder.path().read_dir().unwrap().count());
    let (before, line) =
        (listing(), "trap '' XFSZ; ulimit -f 4; \"$0\" poisson --size 20 --output b.mtx --device cpu");
    assert_refused(&mut shell(folder.path(), line), 2, "b.mtx: File too large");
    assert_eq!(listing(), before);
}

#[test]
fn a_terminal_sees_progress() {
    let folder = folder();
    // The matrix comes late, so the spinner has time to show.
    let line = "export TERM=xterm; script -qec \"(sleep 1; cat definite.mtx) | '$0' solve /dev/stdin --device cpu\" /dev/null";
    let seen =
        String::from_utf8(shell(folder.path(), line).assert().success().get_output().stdout.clone()).unwrap();
    assert!(seen.contains("reading") && seen.contains("Cholesky"), "{seen}");
}

#[test]
#[ignore = "needs a GPU"]
fn no_state_of_the_cache_changes_an_answer() {
    let (_turn, folder) = (gpu(), folder());
    let run = |cache: &str| {
        let mut command = cudirect(folder.path(), "poisson --size 24 --device cuda --json");
        let outcome = command.env("CUDIRECT_CACHE", cache).assert().success().stderr("");
        serde_json::from_slice::<serde_json::Value>(&outcome.get_output().stdout).unwrap()["error_norm"]
            .clone()
    };
    let files = || {
        let paths = folder.path().join("cache").read_dir().unwrap().map(|entry| entry.unwrap().path());
        std::collections::BTreeMap::from_iter(
            paths.map(|path| (path.clone(), path.metadata().unwrap().modified().unwrap())),
        )
    };
    let expected = run("");
    std::thread::scope(|scope| (0..2).for_each(|_| drop(scope.spawn(|| assert_eq!(run("cache"), expected)))));
    let written = files();
    assert!(written.len() > 3 && run("cache") == expected && files() == written, "nothing is compiled again");

    written.keys().for_each(|path| fs::write(path, &fs::read(path).unwrap()[..100]).unwrap());
    assert_eq!([run("cache"), run("/proc/unwritable")], [expected.clone(), expected]);
    assert!(files().keys().all(|path| path.metadata().unwrap().len() > 100));
}
