//! Tables, and the files of NumPy, SciPy, PETSc and the SuiteSparse collection.

use std::io::{Cursor, Write};

use cudirect::{Error, ErrorKind, Result, Triangle, io};
use zip::write::SimpleFileOptions;

use crate::files::{CLEAN, read_as, with_file};

/// `CLEAN`, row after row.
const DENSE: [f64; 4] = [4.0, -1.5, 0.0, 3.0];

fn columns(bytes: impl AsRef<[u8]>, rows: usize) -> Result<Vec<f64>> {
    with_file("b", bytes, |path| io::read_columns(path, rows)).map(|columns| columns.values)
}

pub fn npy(kind: &str, fortran: bool, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!(
        "{{'descr': '{kind}', 'fortran_order': {}, 'shape': {shape}, }}\n",
        if fortran { "True" } else { "False" }
    );
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat()
}

fn reals(shape: &str, values: &[f64]) -> Vec<u8> {
    npy("<f8", false, shape, &Vec::from_iter(values.iter().flat_map(|value| value.to_le_bytes())))
}

fn fortran(shape: &str, values: &[f64]) -> Vec<u8> {
    npy("<f8", true, shape, &Vec::from_iter(values.iter().flat_map(|value| value.to_le_bytes())))
}

fn integers(values: &[i32]) -> Vec<u8> {
    npy(
        "<i4",
        false,
        &format!("({},)", values.len()),
        &Vec::from_iter(values.iter().flat_map(|value| value.to_le_bytes())),
    )
}

fn zip(members: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in members {
        archive.start_file(name, SimpleFileOptions::default()).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

pub fn npz(format: &str, data: Vec<u8>, indices: &[(&str, &[i32])]) -> Vec<u8> {
    let fixed = [
        ("format.npy", npy("|S3", false, "()", format.as_bytes())),
        ("shape.npy", integers(&[2, 2])),
        ("data.npy", data),
    ];
    zip(&Vec::from_iter(
        fixed.into_iter().chain(indices.iter().map(|&(name, values)| (name, integers(values)))),
    ))
}

pub fn petsc(width: usize, integers: &[i64], reals: &[f64]) -> Vec<u8> {
    let integers = integers.iter().flat_map(|number| number.to_be_bytes()[8 - width..].to_vec());
    integers.chain(reals.iter().flat_map(|number| number.to_be_bytes())).collect()
}

fn petsc_system(width: usize) -> Vec<u8> {
    [
        petsc(width, &[1_211_216, 2, 2, 3, 2, 1, 0, 1, 1], &[4.0, -1.5, 3.0]),
        petsc(width, &[1_211_214, 2], &[7.0, 8.0]),
    ]
    .concat()
}

fn tar(members: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, text) in members {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        archive.append_data(&mut header, name, text.as_bytes()).unwrap();
    }
    archive.into_inner().unwrap()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn matrices() -> Vec<Vec<u8>> {
    vec![
        reals("(2, 2)", &DENSE),
        npy(">f4", true, "(2, 2)", [4.0_f32, 0.0, -1.5, 3.0].map(f32::to_be_bytes).as_flattened()),
        npz(
            "csr",
            reals("(3,)", &[-1.5, 4.0, 3.0]),
            &[("indptr.npy", &[0, 2, 3]), ("indices.npy", &[1, 0, 1])],
        ),
        npz(
            "csc",
            reals("(3,)", &[4.0, -1.5, 3.0]),
            &[("indptr.npy", &[0, 1, 3]), ("indices.npy", &[0, 0, 1])],
        ),
        npz(
            "coo",
            reals("(4,)", &[4.0, -1.5, 1.0, 2.0]),
            &[("row.npy", &[0, 0, 1, 1]), ("col.npy", &[0, 1, 1, 1])],
        ),
        npz("bsr", reals("(1, 2, 2)", &DENSE), &[("indptr.npy", &[0, 1]), ("indices.npy", &[0])]),
        npz("dia", reals("(2, 2)", &[4.0, 3.0, 9.0, -1.5]), &[("offsets.npy", &[0, 1])]),
        // In Fortran's order, and with room for a block that is not used.
        npz(
            "bsr",
            fortran("(3, 2, 1)", &[4.0, -1.5, 9.0, 0.0, 3.0, 9.0]),
            &[("indptr.npy", &[0, 2]), ("indices.npy", &[0, 1, 0])],
        ),
        npz("dia", fortran("(2, 2)", &[4.0, 9.0, 3.0, -1.5]), &[("offsets.npy", &[0, 1])]),
        zip(&[
            ("format.npy", npy("|S3", false, "()", b"coo")),
            ("shape.npy", integers(&[2, 2])),
            ("data.npy", reals("(3,)", &[4.0, -1.5, 3.0])),
            ("coords.npy", npy("|u1", false, "(2, 3)", &[0, 0, 1, 0, 1, 1])),
        ]),
        zip(&[("arr_0.npy", reals("(2, 2)", &DENSE))]),
        petsc_system(4),
        petsc_system(8),
        petsc(4, &[1_211_216, 2, 2, -1], &DENSE),
        tar(&[("heat/heat_coord.mtx", "other"), ("heat/heat.mtx", CLEAN)]),
        CLEAN.replace("1 2 -1.5", "1.0e+00 2.000 -1.5").into(),
    ]
}

#[test]
fn every_format_gives_the_same_matrix_under_any_name() {
    for (index, bytes) in matrices().iter().enumerate() {
        assert_eq!(read_as("a.mtx", bytes).unwrap(), DENSE, "{index}");
        assert_eq!(read_as("a", gzip(bytes)).unwrap(), DENSE, "{index}");
    }
    // Release 0.1.0 wrote Matrix Market under every name.
    assert_eq!(read_as("a.npy", CLEAN).unwrap(), DENSE);
}

#[test]
fn a_damaged_binary_file_is_refused_without_a_panic() {
    for bytes in matrices() {
        let cut = (0..bytes.len().min(700)).step_by(3).map(|len| bytes[..len].to_vec());
        let flipped = (0..bytes.len().min(700)).map(|at| {
            let mut flipped = bytes.clone();
            flipped[at] ^= [0x01, 0x08, 0x80][at % 3];
            flipped
        });
        for damaged in cut.chain(flipped) {
            if let Err(error) = with_file("a", &damaged, |path| io::read_matrix::<f64>(path)) {
                assert!(matches!(error.kind(), ErrorKind::Input | ErrorKind::Memory), "{error}");
            }
        }
    }
}

#[test]
fn a_right_hand_side_is_found_beside_its_matrix() {
    let b = "%%MatrixMarket matrix array real general\n2 1\n7\n8\n";
    let [before, after] = [[("x/x_b.mtx", b), ("x/x.mtx", CLEAN)], [("x/x.mtx", CLEAN), ("x/x_b.mtx", b)]];
    for bytes in [petsc_system(4), petsc_system(8), gzip(&tar(&before)), tar(&after)] {
        assert_eq!(columns(&bytes, 2).unwrap(), [7.0, 8.0]);
        assert!(with_file("a", bytes, |path| io::read_matrix::<f64>(path)).unwrap().has_right_hand_side());
    }
    let message = assert_error!(columns(tar(&after[..1]), 2), Error::InvalidArgument(_));
    assert!(message.contains("NAME_b.mtx") && message.contains("x/x.mtx"), "{message}");
}

#[test]
fn tables_read_as_people_save_them() {
    for text in [
        "1.5 4\n-2 0\n0.25 7\n",
        "1.5\t4\r\n-2\t0\r\n0.25\t7",
        "1.5, 4\n-2, 0\n0.25, 7 # the last\n",
        "Loads, 3 cases\n\nheat,load\n1.5,4\n-2,0\n,\n0.25,7\n",
        "sep=;\nheat;load;\n1,5;4;\n-2;0;\n0,25;7;\n;;\n",
        "1,5\t4\n−2\t0\n2,5E-01\t7\n",
        "\"1,5\",\"4\"\n\"-2\",\"0\"\n\"0,25\",\"7\"\n",
        ",,\n,1.5,4\n,-2,0\n,0.25,7\n",
        ",0,1\n0,1.5,4\n1,-2,0\n2,0.25,7\n",
        "\ta\tb\n4\t1.5\t4\n9\t-2\t0\n2\t0.25\t7\n",
        "\"a\" \"b\"\n\"1\" 1.5 4\n\"2\" -2 0\n\"3\" 0.25 7\n",
        "1.5\t\t4\n-2\t\t0\n0.25\t7\n",
        "0,1\n1.5,4\n-2,0\n0.25,7\n",
        "\"\",\"a\",\"b\"\n\"1\",1.5,4\n\"2\",-2,0\n\"3\",0.25,7\n",
    ] {
        assert_eq!(columns(text, 3).unwrap(), [1.5, -2.0, 0.25, 4.0, 0.0, 7.0], "{text}");
    }
    for text in [
        "1.5,-2,0.25",
        "\"x\"\n1,5\n-2\n0,25\n",
        "%%MatrixMarket matrix array real general\n3\n1.5\n-2\n0.25",
        "%%MatrixMarket matrix array real general\n1 3\n1.5\n-2\n0.25",
        "%%MatrixMarket vector array real general\n3\n1.5\n-2\n0.25",
        "%%MatrixMarket vector coordinate real general\n3 3\n3 0.25\n1 1.5\n2 -2",
    ] {
        assert_eq!(columns(text, 3).unwrap(), [1.5, -2.0, 0.25], "{text}");
    }
    for text in ["a,b\n1,5\n2,25\n", "# a,b\n1,5\n2,25\n"] {
        assert_eq!(columns(text, 2).unwrap(), [1.0, 2.0, 5.0, 25.0]);
    }
}

#[test]
fn an_ambiguous_or_broken_table_is_named() {
    for (text, words) in [
        ("1,5\n2,25\n", "line 1: \"1,5\" may be one number or several"),
        ("load\n1,234.5\n7,345.6\n", "line 2: \"1,234.5\" may be one number or several"),
        ("1.234,5\n7.345,6\n", "may be one number or several"),
        ("1\u{a0}234,5\n7\u{a0}345,6\n", "line 1: the value"),
        ("a\tb\n1.5\t\n\t2.5\n", "line 3: its numbers do not stand in the same columns"),
        (",b\n0.5,1.5\n0.25,2.5\n", "line 2: the first column has no name"),
        ("a,b\n#DIV/0!,3\n1.5,2\n", "line 2: the value \"#DIV/0!\" is not a number"),
        ("n1,1.5\nn2,2.5\n", "line 2: the value \"n2\" is not a number"),
        ("0 1\n0 1.5\n1 2.5\n", "hypre"),
        ("1,234;5\n2;7\n", "line 1: the comma in \"1,234\" may be a decimal one or not"),
        ("1.234;5\n2,5;7\n", "line 2: the comma"),
        ("1.5,2\n,3\n", "line 2: its numbers do not stand in the same columns"),
        ("1 2\n3\n", "line 2: its numbers do not stand in the same columns"),
        ("1\nn/a\n", "line 2: the value \"n/a\" is not a number"),
        ("1\nnan\n", "line 2: the value in row 2, column 1 is NaN"),
        ("1.o\n2\n", "line 1, \"1.o\", was taken for a header"),
        ("1\n2\n3\n", "has 3 rows, but the matrix has 2"),
        ("1\n2\n3\n4\n", "has more than 3 rows, but the matrix has 2"),
    ] {
        let message = columns(text, 2).unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }
}

#[test]
fn other_formats_are_named_with_a_way_out() {
    let amgx = CLEAN.replacen('\n', "\n%%AMGX sorted rhs\n", 1) + "1\n1\n";
    for (bytes, words) in [
        (b"MATLAB 5.0 MAT-file".to_vec(), "scipy.io.loadmat"),
        (b"BZh91AY&SY".to_vec(), "bunzip2"),
        (b"\x89HDF\r\n".to_vec(), "h5py"),
        (b"Title\n 5 1 1 3\nRUA 2 2 3 0\n".to_vec(), "Harwell-Boeing"),
        (b"0 1 0 1\n0 0 4.0e+00\n".to_vec(), "hypre"),
        (amgx.into(), "AmgX"),
        (zip(&[("[Content_Types].xml", Vec::new())]), "save it as CSV"),
        (npy("<c16", false, "(1, 1)", &[0; 16]), "complex"),
        (npy("|O", false, "()", &[]), "save_npz"),
        (npy("<f8", false, "(4294967296, 4294967296)", &[]), "not that of a plain array"),
        (npz("dia", npy("<f8", false, "(2, 4000000000)", &[]), &[]), "the number of entries"),
        (npz("coo", reals("(1,)", &[1.0]), &[("row.npy", &[0, 1]), ("col.npy", &[0])]), "do not fit"),
        (petsc(4, &[1_211_216, 1, 1, 1, 1, 0], &[1.0, 0.0]), "complex"),
        (petsc(4, &[1_211_214, 1], &[1.0]), "a PETSc vector"),
    ] {
        let message = read_as("a", bytes).unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }
}

#[test]
fn one_triangle_is_noticed_and_can_be_mirrored() {
    let upper = with_file("a.mtx", CLEAN, |path| io::read_matrix::<f64>(path)).unwrap();
    assert_eq!(upper.triangle(), Some(Triangle::Upper));
    assert!(
        assert_error!(upper.clone().mirrored(Triangle::Lower), Error::InvalidMatrix(_)).contains("(1, 2)")
    );
    let whole = upper.mirrored(Triangle::Upper).unwrap();
    assert_eq!((whole.nnz(), whole.triangle()), (4, None));
    assert!(whole.iter().any(|entry| entry == (1, 0, -1.5)));
}
