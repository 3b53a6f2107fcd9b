use cudirect::{Complex, Error, Handle, Result, Scalar, Symmetry, Triangle, io};

use super::{Kind, Z};
use crate::files::with_file;
use crate::formats::{npy, npz};
use crate::reference::Matrix;
use crate::support::csr;

type Entries = Vec<(usize, usize, Z)>;

fn entries(triplets: io::Triplets<Z>) -> Entries {
    triplets.to_csr(&Handle::cpu()).unwrap().to_triplets().unwrap()
}

fn read(bytes: impl AsRef<[u8]>) -> Result<io::Triplets<Z>> {
    with_file("a", bytes, |path| io::read_matrix(path))
}

fn market(banner: &str, body: &str) -> Result<io::Triplets<Z>> {
    read(format!("%%MatrixMarket matrix {banner}\n{body}\n"))
}

/// With 4 and 3 on the diagonal, and 1 + 2i below it.
fn with_above(above: Z) -> Entries {
    vec![(0, 0, 4.0.into()), (0, 1, above), (1, 0, Z::new(1.0, 2.0)), (1, 1, 3.0.into())]
}

#[test]
fn each_symmetry_mirrors_in_its_own_way() {
    for (symmetry, above) in [("symmetric", Z::new(1.0, 2.0)), ("Hermitian", Z::new(1.0, -2.0))] {
        for (layout, body) in [
            ("coordinate", "2 2 3\n1 1 4 0\n2 1 1 2\n2 2 3 0"),
            ("coordinate", "2 2 3\r\n1 1 4. -0\r\n% note\r\n 2\t1 1.0D0\t+2e0 \r\n2 2 3 0"),
            ("array", "2 2\n4 0\n1 2\n3 0"),
        ] {
            assert_eq!(
                entries(market(&format!("{layout} complex {symmetry}"), body).unwrap()),
                with_above(above)
            );
        }
    }
    let upper = market("coordinate complex hermitian", "2 2 3\n1 1 4 0\n1 2 1 -2\n2 2 3 0");
    assert_eq!(entries(upper.unwrap()), with_above(Z::new(1.0, -2.0)));
    let skew = market("coordinate complex skew-symmetric", "2 2 1\n2 1 1 2").unwrap();
    assert_eq!(entries(skew), [(0, 1, Z::new(-1.0, -2.0)), (1, 0, Z::new(1.0, 2.0))]);
    // Only a number whose parts are both zero is left out of an array.
    let array = market("array complex general", "2 2\n0 0\n0 1\n0 0\n2 0").unwrap();
    assert_eq!(entries(array), [(1, 0, Z::I), (1, 1, 2.0.into())]);
}

#[test]
fn a_file_tells_whether_it_is_complex() {
    let real = market("coordinate real general", "1 1 1\n1 1 2").unwrap();
    assert!(!real.is_complex());
    assert_eq!(Vec::from_iter(real.into_real().iter()), [(0, 0, 2.0)]);
    assert!(market("coordinate complex general", "1 1 1\n1 1 2 0").unwrap().is_complex());
}

#[test]
fn a_complex_triangle_needs_its_symmetry() {
    let lower = |symmetry| {
        market(&format!("coordinate complex {symmetry}"), "2 2 3\n1 1 4 0\n2 1 1 2\n2 2 3 0").unwrap()
    };
    assert_error!(lower("general").mirrored(Triangle::Lower), Error::InvalidArgument(_));
    assert_error!(
        lower("symmetric").mirrored_as(Triangle::Lower, Symmetry::Hermitian),
        Error::InvalidMatrix(_)
    );
    let hermitian = with_above(Z::new(1.0, -2.0));
    assert_eq!(
        entries(lower("general").mirrored_as(Triangle::Lower, Symmetry::Hermitian).unwrap()),
        hermitian
    );
    assert_eq!(entries(lower("hermitian").mirrored(Triangle::Lower).unwrap()), hermitian);
}

#[test]
fn faults_name_their_line() {
    for (banner, body, words) in [
        ("complex general", "1 1 1\n1 1 2", "line 3: imaginary part missing"),
        ("complex general", "1 1 1\n1 1 2-3", "line 3: the value"),
        ("complex general", "1 1 1\n1 1 2 3i", "line 3: the imaginary part"),
        ("complex general", "1 1 1\n1 1 2 nan", "not finite"),
        ("complex general", "1 1 1\n1 1 2 3 4", "one word too many"),
        ("real general", "1 1 1\n1 1 2 3", "one word too many"),
        ("complex skew-symmetric", "1 1 1\n1 1 0 1", "only zeros on its diagonal"),
    ] {
        let message = assert_error!(market(&format!("coordinate {banner}"), body), Error::Parse { .. });
        assert!(message.contains(words), "{message}");
    }
}

#[test]
fn numpy_and_scipy_files_are_read() {
    let parts = [4.0_f64, 0.0, 0.0, -1.0, 1.0, 2.0, 3.0, 0.0];
    let doubles = Vec::from_iter(parts.iter().flat_map(|part| part.to_le_bytes()));
    let singles = Vec::from_iter(parts.iter().flat_map(|&part| (part as f32).to_be_bytes()));
    let pattern: [(&str, &[i32]); 2] = [("indptr.npy", &[0, 2, 4]), ("indices.npy", &[0, 1, 0, 1])];
    for bytes in [
        npy("<c16", false, "(2, 2)", &doubles),
        npy(">c8", false, "(2, 2)", &singles),
        npz("csr", npy("<c16", false, "(4,)", &doubles), &pattern),
    ] {
        assert_eq!(entries(read(&bytes).unwrap()), with_above(-Z::I));
        let message = assert_error!(
            with_file("a", bytes, |path| io::read_matrix::<f64>(path)),
            Error::InvalidArgument(_)
        );
        assert!(message.contains("complex"), "{message}");
    }
}

#[test]
fn tables_have_complex_cells_as_programs_write_them() {
    let columns = |text: &str| with_file("b", text, |path| io::read_columns::<Z>(path, 3));
    for text in [
        " (1.0e+00+0.0e+00j)\n (2.5e-01-3.0e+00j)\n (0.0e+00+2.0e+00j)\n",
        ",b\n0,(1+0j)\n1,(0.25-3j)\n2,2j\n",
        "i\n1\n0.25-3i\n0+2i\n",
        "1+0i,0.25−3i,0+2J",
    ] {
        let found = columns(text).unwrap();
        assert_eq!(
            (found.values, found.is_complex),
            (vec![Z::ONE, Z::new(0.25, -3.0), 2.0 * Z::I], true),
            "{text}"
        );
    }
    for text in [
        "1 +2i\n1 -2i\n1 +2i\n",
        "1 + 2i\n1 - 2i\n1 + 2i\n",
        "1 -2j\n1 -2j\n1 -2j\n",
        "1 −2i\n1 −2i\n1 −2i\n",
    ] {
        assert!(columns(text).is_err(), "{text}");
    }
}

#[test]
fn columns_read_back_to_the_same_bits() {
    fn round_trip<T: Scalar>() {
        let values = [(0.1, -1e-30), (0.0, 3.0), (-2.0, 0.0), (1e30, 1.0 / 3.0)]
            .map(|(real, imaginary)| T::from_complex(Z::new(real, imaginary)));
        let folder = tempfile::tempdir().unwrap();
        for (name, shape) in ["x.mtx", "x.npy", "x.npz", "x.csv", "x.tsv.gz"]
            .into_iter()
            .flat_map(|name| [(name, (2, 2)), (name, (4, 1))])
        {
            io::write_columns(folder.path().join(name), shape, &values).unwrap();
            let found = io::read_columns::<T>(folder.path().join(name), shape.0).unwrap();
            assert_eq!(
                (found.shape, found.is_complex, &found.values[..]),
                (shape, true, &values[..]),
                "{name}"
            );
        }
    }
    round_trip::<Complex<f64>>();
    round_trip::<Complex<f32>>();
}

#[test]
fn matrices_read_back_with_their_symmetry() {
    fn round_trip<T: Scalar>(banners: [&str; 4]) {
        let (folder, handle) = (tempfile::tempdir().unwrap(), Handle::cpu());
        for (kind, banner) in Kind::ALL.into_iter().zip(banners) {
            let a = csr::<T>(&handle, &kind.matrix::<T>(&Matrix::laplacian([7, 3, 1])));
            for path in ["a.mtx", "a.npz"].map(|name| folder.path().join(name)) {
                io::write_matrix(&path, &a).unwrap();
                let back = io::read_matrix::<T>(&path).unwrap().to_csr(&handle).unwrap();
                assert_eq!(back.to_triplets().unwrap(), a.to_triplets().unwrap());
            }
            let text = std::fs::read_to_string(folder.path().join("a.mtx")).unwrap();
            assert!(text.lines().next().unwrap().ends_with(banner), "{kind:?}");
            assert_error!(io::write_matrix(folder.path().join("a.npy"), &a), Error::InvalidArgument(_));
        }
    }
    round_trip::<Z>(["complex hermitian", "complex hermitian", "complex symmetric", "complex general"]);
    round_trip::<f32>(["real symmetric", "real symmetric", "real symmetric", "real general"]);
}

#[test]
fn a_hermitian_diagonal_is_real_but_for_rounding() {
    let lower = |symmetry, part| {
        market(&format!("coordinate complex {symmetry}"), &format!("2 2 2\n2 1 1 2\n2 2 0 {part}"))
    };
    let clean = entries(lower("hermitian", "0").unwrap());
    assert_eq!(entries(lower("hermitian", "1e-16").unwrap()), clean);
    let declared = lower("general", "1e-9").unwrap().mirrored_as(Triangle::Lower, Symmetry::Hermitian);
    for refused in [lower("hermitian", "1e-9"), declared] {
        let message = refused.unwrap_err().to_string();
        assert!(message.contains("entry (2, 2) is not real"), "{message}");
    }
}
