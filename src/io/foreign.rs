//! Formats that are not read, each with a way to convert it.

const UNPACK: &[(&[u8], &str)] = &[
    (b"BZh", "it is compressed by bzip2; unpack it with `bunzip2`, or pipe `bzcat` into /dev/stdin"),
    (b"\xfd7zXZ", "it is compressed by xz; unpack it with `unxz`, or pipe `xzcat` into /dev/stdin"),
    (
        b"\x28\xb5\x2f\xfd",
        "it is compressed by zstd; unpack it with `unzstd`, or pipe `zstdcat` into /dev/stdin",
    ),
    (
        b"MATLAB ",
        "it is a MATLAB file; convert it by scipy.io.mmwrite(\"A.mtx\", scipy.io.loadmat(FILE)[\"A\"]), after `save -v7` if it has version 7.3",
    ),
    (b"\x89HDF", "it is an HDF5 file; read it with h5py, and save it by scipy.sparse.save_npz or numpy.save"),
    (b"\xd0\xcf\x11\xe0", SPREADSHEET),
];

pub(super) const SPREADSHEET: &str = "it is a spreadsheet; save it as CSV";

pub(super) const AMGX: &str = "this AmgX file embeds more than a matrix; move b to a file of its own, list the diagonal among \
     the entries, and delete the solution and this line";

/// A binary format, by its first bytes.
pub(super) fn by_mark(head: &[u8]) -> Option<&'static str> {
    UNPACK.iter().find(|(mark, _)| head.starts_with(mark)).map(|&(_, advice)| advice)
}

/// A matrix in text without a Matrix Market banner, by its first lines.
pub(super) fn by_text(head: &[u8]) -> Option<&'static str> {
    let text = String::from_utf8_lossy(head).to_ascii_lowercase();
    let lines: Vec<Vec<&str>> = text.lines().map(|line| line.split_whitespace().collect()).collect();
    let counts =
        |line: &[&str], len: usize| line.len() == len && line.iter().all(|word| word.parse::<u64>().is_ok());
    let is_type = |word: &&str| {
        matches!(word.as_bytes(), [b'r' | b'c' | b'p' | b'i', b's' | b'u' | b'h' | b'z' | b'r', b'a' | b'e'])
    };
    Some(match &lines[..] {
        [_, _, third, ..] if third.first().is_some_and(is_type) => {
            "it is a Harwell-Boeing or Rutherford-Boeing file; convert it by scipy.io.mmwrite(\"A.mtx\", scipy.io.hb_read(FILE)), \
             or download the collection's Matrix Market form"
        }
        _ if text.starts_with("# created by octave") => {
            "it is Octave's text; `save -v7` gives a MATLAB file, which scipy.io.loadmat reads"
        }
        _ if text.starts_with("mat object") => {
            "it is PETSc's text; write the binary form, as by `-mat_view binary`"
        }
        [first, second, ..] if counts(first, 4) && second.len() == 3 && counts(&second[..2], 2) => {
            "it looks like a hypre IJ file; join the ranks' files, add 1 to the indices if they start at 0, and replace their first \
             lines by `%%MatrixMarket matrix coordinate real general` and a line with the rows, columns and entries"
        }
        _ => return None,
    })
}

/// Whether a comment before the size line says that AmgX has put vectors after the entries.
pub(super) fn is_amgx_system(comment: &str) -> bool {
    let comment = comment.trim_start_matches('%').to_ascii_lowercase();
    let mut words = comment.split_whitespace();
    matches!(words.next(), Some("amgx" | "nvamg"))
        && words.any(|word| matches!(word, "rhs" | "solution" | "diagonal"))
}
