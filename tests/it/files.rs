use std::fs;
use std::io::Write;

use cudirect::{Error, Handle, Real, Result, io};
use tempfile::tempdir;

pub fn with_file<R>(name: &str, bytes: impl AsRef<[u8]>, read: impl FnOnce(&std::path::Path) -> R) -> R {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join(name), bytes).unwrap();
    read(&folder.path().join(name))
}

/// The entries row after row.
pub fn read_as(name: &str, bytes: impl AsRef<[u8]>) -> Result<Vec<f64>> {
    let triplets = with_file(name, bytes, |path| io::read_matrix::<f64>(path))?;
    let mut dense = vec![0.0; triplets.shape().0 * triplets.shape().1];
    for (row, column, value) in triplets.to_csr(&Handle::cpu())?.to_triplets()? {
        dense[row * triplets.shape().1 + column] = value;
    }
    Ok(dense)
}

fn read(kind: &str, body: &str) -> Result<Vec<f64>> {
    read_as("a.mtx", format!("%%MatrixMarket matrix {kind}\n{body}"))
}

pub const CLEAN: &str = "%%MatrixMarket matrix coordinate real general\n2 2 3\n1 1 4\n1 2 -1.5\n2 2 3\n";

#[test]
fn files_as_saved_and_typed_read_like_a_clean_one() {
    let utf16: Vec<u8> = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin1 = [&CLEAN.as_bytes()[..46], b"% caf\xe9\n", &CLEAN.as_bytes()[46..]].concat();
    let texts = [
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', " \n\n% a note\n"),
        CLEAN.replace(' ', "\t"),
        CLEAN.replace(' ', "\u{a0} "),
        CLEAN.to_uppercase(),
        CLEAN.trim_end().into(),
        CLEAN[1..].into(),
        format!("\u{feff}\n{CLEAN}"),
        CLEAN.replace(" 4", " +4. % the corner").replace("-1.5", "-.15D+01"),
        CLEAN.replace("2 2 3\n1 1 4", "2 2 5\n2 1 0\n1 1 1\n1 1 3"),
    ];
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16, latin1]) {
        assert_eq!(
            read_as("a.mtx", &bytes).unwrap(),
            [4.0, -1.5, 0.0, 3.0],
            "{:?}",
            String::from_utf8_lossy(&bytes)
        );
    }
}

#[test]
fn every_layout_gives_the_whole_matrix() {
    let symmetric = [4.0, 1.0, 1.0, 3.0];
    assert_eq!(read("coordinate real symmetric", "2 2 3\n1 1 4\n2 1 1\n2 2 3").unwrap(), symmetric);
    assert_eq!(read("coordinate integer symmetric", "2 2 3\n1 1 4\n1 2 1\n2 2 3").unwrap(), symmetric);
    assert_eq!(read("array real symmetric", "2 2\n4\n1\n3").unwrap(), symmetric);
    assert_eq!(
        read("coordinate pattern symmetric", "3 3 2\n2 1\n2 3").unwrap(),
        [0.0, 1.0, 0.0, 1.0, 0.0, 1.0, 0.0, 1.0, 0.0]
    );
    assert_eq!(read("coordinate real skew-symmetric", "2 2 1\n2 1 5").unwrap(), [0.0, -5.0, 5.0, 0.0]);
    assert_eq!(read("array real skew-symmetric", "2 2\n5").unwrap(), [0.0, -5.0, 5.0, 0.0]);
    assert_eq!(read("array real general", "2 3\n1\n2\n3\n4\n5\n6").unwrap(), [1.0, 3.0, 5.0, 2.0, 4.0, 6.0]);
}

#[test]
fn faults_are_named_with_file_and_line() {
    let general = "coordinate real general";
    for (kind, body, expected) in [
        ("coordinate real skew-symmetric", "2 2 1\n1 1 5", "line 3: a skew-symmetric matrix has only zeros"),
        (
            "coordinate real symmetric",
            "3 3 4\n1 1 1\n3 1 1\n2 1 1\n1 2 1",
            "line 6: the banner declares a symmetry, but both (2, 1) and (1, 2)",
        ),
        ("coordinate complex general", "1 1 1\n1 1 1 1", "line 1: complex"),
        ("coordinate real", "1 1 1\n1 1 1", "line 1: the banner needs four words"),
        ("array real general", "2 2\n1 2\n3 4", "line 3: \"2\" is one word too many"),
        (general, "", "line 1: the size line is missing"),
        (general, "2 2 1\n0 1 5", "line 3: row index 0"),
        (general, "2 2 1\n1 3 5", "line 3: column 3 is outside 1..2"),
        (general, "2 2 2\n1 1 5", "line 3: the file is truncated: 2 entries declared, 1 found"),
        (general, "2 2 1000000000000\n1 1 5", "line 2: the number of entries is too large"),
        (general, "2 2 2000000000\n1 1 5", "line 3: the file is truncated"),
        (general, "1000000000000 2 1\n1 1 5", "line 2: the number of rows is too large"),
        (general, "2 2 1\n1 1 5\n\n2 2 5", "line 5: more entries than the 1 declared"),
        (general, "2 2 1\n1 1", "line 3: value missing"),
        (general, "2 2 1\n1 1 nan", "line 3: the value \"nan\" is not finite"),
        (general, "2 2 1\n1 1 1e999", "line 3: the value \"1e999\" is not finite"),
        (general, "2 2 1\n1 1 1.#INF", "line 3: the value \"1.#INF\" is not a number"),
        (general, "2 2 1\n1 1 5%", "line 3: the value \"5%\" is not a number"),
        (general, "2 2 1\n1 1 5,5", "line 3: the value \"5,5\" is not a number; use a decimal point"),
        (general, "2 2 1\n1 1 5 7", "line 3: \"7\" is one word too many"),
    ] {
        let message = assert_error!(read(kind, body), Error::Parse { .. });
        assert!(message.contains(&format!("a.mtx: {expected}")), "{message}");
    }
    assert_error!(read_as("a.mtx", ""), Error::Parse { line: 1, .. });
    assert_error!(read_as("a.mtx", &CLEAN[46..]), Error::Parse { line: 1, .. });
    assert_error!(
        with_file("a.mtx", CLEAN.replace(" 4", " 1e60"), |path| io::read_matrix::<f32>(path)),
        Error::Parse { line: 3, .. }
    );
}

#[test]
fn gzip_is_read_whole_or_refused() {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(CLEAN.as_bytes()).unwrap();
    let bytes = encoder.finish().unwrap();
    assert_eq!(read_as("a.mtx.gz", &bytes).unwrap(), [4.0, -1.5, 0.0, 3.0]);
    assert_error!(read_as("a.mtx.gz", &bytes[..bytes.len() - 4]), Error::Io { .. });
}

#[test]
fn right_hand_sides_come_in_every_form() {
    let read = |text: &str| {
        with_file("b", text, |path| io::read_columns::<f64>(path, 3)).map(|b| (b.shape, b.values))
    };
    for text in [
        "1\n0\n2.5\n",
        "# b\r\n1 0 2.5",
        "%%MatrixMarket matrix array real general\n3 1\n1\n0\n2.5",
        "%%MatrixMarket matrix coordinate real general\n3 1 2\n3 1 2.5\n1 1 1",
    ] {
        assert_eq!(read(text).unwrap(), ((3, 1), vec![1.0, 0.0, 2.5]));
    }
    assert!(
        assert_error!(read("1\n2\n"), Error::InvalidArgument(_)).contains("2 rows, but the matrix has 3")
    );
    assert_error!(
        read("%%MatrixMarket matrix coordinate real general\n3 1 2\n2 1 1e308\n2 1 1e308"),
        Error::NotFinite { row: Some(1), .. }
    );
    assert_error!(read("3 1 2\n1 1 1\n3 1 2.5"), Error::Parse { line: 1, .. });
    assert_error!(
        read("%%MatrixMarket matrix coordinate real general\n3 99999999999 0"),
        Error::Parse { line: 2, .. }
    );
}

#[test]
fn arrays_read_back_to_the_same_bits() {
    fn round_trip<T: Real>(name: &str) {
        let values = [
            T::of(0.1),
            T::of(-1.0 / 3.0),
            T::max_value(),
            T::min_positive_value() / T::of(8.0),
            T::zero(),
            T::one(),
        ];
        let folder = tempdir().unwrap();
        io::write_columns(folder.path().join(name), (3, 2), &values).unwrap();
        let back = io::read_columns::<T>(folder.path().join(name), 3).unwrap();
        assert_eq!((back.shape, back.values), ((3, 2), values.to_vec()));
    }
    round_trip::<f64>("x.mtx");
    round_trip::<f32>("x.mtx.gz");
    for name in ["x.npy", "x.NPY.gz", "x.csv", "x.tsv", "x.txt"] {
        round_trip::<f64>(name);
        round_trip::<f32>(name);
    }
}

#[test]
fn a_refused_write_keeps_the_old_file() {
    with_file("x.mtx", "old", |path| {
        assert_error!(
            io::write_columns(path, (2, 1), &[1.0, f64::NAN]),
            Error::NotFinite { row: Some(1), .. }
        );
        assert_error!(io::write_columns(path.join("below"), (1, 1), &[1.0]), Error::Io { .. });
        assert_eq!(
            (fs::read(path).unwrap(), path.parent().unwrap().read_dir().unwrap().count()),
            (b"old".to_vec(), 1)
        );
    });
}

#[cfg(unix)]
#[test]
fn a_write_follows_a_link_and_keeps_the_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    with_file("x.mtx", "old", |path| {
        let link = path.with_file_name("link");
        symlink(path, &link).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o640)).unwrap();
        io::write_columns(&link, (1, 1), &[2.0]).unwrap();
        assert!(link.is_symlink() && fs::read_to_string(path).unwrap().ends_with("1 1\n2e0\n"));
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o640);
    });
}

#[test]
fn a_value_underflows_only_beside_larger_ones() {
    let columns = |text: &str| with_file("b.txt", text, |path| io::read_columns::<f32>(path, 2));
    assert_eq!(columns("1\n1e-50\n").unwrap().values, [1.0, 0.0]);
    for alone in ["0\n1e-50\n", "1 0\n1 1e-44\n"] {
        let message = assert_error!(columns(alone), Error::Parse { line: 2, .. });
        assert!(message.contains("too small for f32"), "{message}");
    }
    let matrix = |old, new| with_file("a.mtx", CLEAN.replace(old, new), |path| io::read_matrix::<f32>(path));
    assert_eq!(Vec::from_iter(matrix("-1.5", "1e-50").unwrap().iter())[1], (0, 1, 0.0));
    // The first is alone in its column, and the second in its row.
    assert_error!(matrix("1 1 4", "1 1 4e-50"), Error::Parse { line: 3, .. });
    assert_error!(
        matrix("3\n1 1 4\n1 2 -1.5\n2 2 3", "3\n1 1 4\n1 2 1\n2 2 3e-50"),
        Error::Parse { line: 5, .. }
    );
}
