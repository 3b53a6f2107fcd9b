//! Damaged files and arrays, against plain readings of the same input.

use std::fmt::Write;

use cudirect::{CsrMatrix, Error, ErrorKind, Handle, Operator, PartitionedMatrix, io};
use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::properties::for_cases;
use crate::support::{host, nans, vector};

const SEEDS: [&str; 6] = [
    "%%MatrixMarket matrix coordinate real general\n% note\n3 3 4\n1 1 4.5\n2 1 -1e-3\n3 3 2\n2 2 .5D+1\n",
    "%%MatrixMarket matrix coordinate integer symmetric\r\n3 3 3\r\n1 1 4\r\n3 1 1\r\n2 3 7\r\n",
    "%%MatrixMarket matrix coordinate pattern skew-symmetric\n3 3 2\n2 1\n3 2",
    "%%MatrixMarket matrix array real general\n3 1\n1\n0\n2.5\n",
    "%%MatrixMarket matrix array real skew-symmetric\n3 3\n1\n2\n3\n",
    "1\n2\n3\n",
];
const WORDS: [&str; 24] = [
    "", " ", "\t", "\n", "\r", "\x0c", "\0", "%", "#", "-", "+", ".", ",", "e", "0", "1", "3", "nan",
    "1e308", "1e-320", "\u{feff}", "\u{a0}", "4294967297", "18446744073709551617",
];

fn damaged_files() -> impl Strategy<Value = Vec<u8>> {
    let word =
        prop_oneof![9 => select(&WORDS[..]).prop_map(Vec::from), 1 => any::<[u8; 1]>().prop_map(Vec::from)];
    let edits = prop::collection::vec((any::<Index>(), 0..3_usize, word), 1..3);
    (select(&SEEDS[..]), edits).prop_map(|(seed, edits)| {
        let mut bytes = Vec::from(seed);
        for (place, cut, word) in edits {
            // Mostly after the banner, which hardly any damage gets past.
            let start = bytes.len() - place.index(bytes.len()).pow(2) / bytes.len();
            bytes.splice(start..bytes.len().min(start + cut), word);
        }
        bytes
    })
}

type Entries = Vec<(usize, usize, f64)>;

fn read(bytes: &[u8]) -> Result<Entries, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    if let Ok(columns) = io::read_columns::<f32>(&file, 3) {
        assert!(
            columns.values.len() == 3 * columns.shape.1
                && columns.values.iter().all(|value| value.is_finite())
        );
    }
    match io::read_matrix::<f64>(&file) {
        Ok(triplets) => {
            let ((rows, columns), entries) = (triplets.shape(), Vec::from_iter(triplets.iter()));
            assert_eq!(entries.len(), triplets.nnz());
            assert!(entries.iter().all(|&(i, j, value)| i < rows && j < columns && value.is_finite()));
            Ok(entries)
        }
        Err(Error::Parse { line, cause, .. }) => Err(format!("line {line}: {cause}")),
        Err(other) => panic!("{other}"),
    }
}

fn index() -> impl Strategy<Value = i64> {
    prop_oneof![30 => 0..4_i64, 1 => select(&[-1, i64::MIN, i64::MAX, 1 << 32, (1 << 32) + 1][..])]
}

/// A wide space before each line keeps it from the reader's path for plain lines.
#[test]
fn a_damaged_file_reads_the_same_on_both_paths() {
    for_cases(5000, damaged_files(), |bytes| {
        let lines = bytes.split_inclusive(|byte| b"\r\n".contains(byte));
        let spaced = lines.enumerate().flat_map(|(index, line)| {
            [if index > 0 && !b"\r\n".contains(&line[0]) { "\u{2003}".as_bytes() } else { &[] }, line]
                .concat()
        });
        assert_eq!(read(&bytes), read(&Vec::from_iter(spaced)));
    });
}

#[test]
fn raw_arrays_are_taken_exactly_if_they_are_valid() {
    let entry = (index(), select(&[1.0, -2.0, 0.0, 5.0, 7.0, f64::NAN][..]));
    let rows = prop::collection::vec(prop::collection::vec(entry, 0..3), 0..4);
    let damage = prop::option::weighted(0.3, (any::<Index>(), prop::option::of(index())));
    for_cases(5000, (rows, select(&[0, 3, 4, 4, 4, usize::MAX][..]), damage), |(rows, columns, damage)| {
        let (indices, values): (Vec<i64>, Vec<f64>) = rows.concat().into_iter().unzip();
        let mut offsets = Vec::from_iter((0..=rows.len()).map(|row| rows[..row].concat().len() as i64));
        if let Some((place, other)) = damage {
            let place = place.index(offsets.len());
            offsets.splice(place..=place, other);
        }
        let (handle, shape) = (Handle::cpu(), (rows.len(), columns));
        let framed = offsets.len() == shape.0 + 1
            && offsets.is_sorted()
            && [offsets[0], offsets[shape.0]] == [0, indices.len() as i64];
        let parts = Vec::from_iter(
            offsets.windows(2).filter(|_| framed).map(|ends| ends[0] as usize..ends[1] as usize),
        );
        let fits = framed
            && columns < 5
            && indices.iter().all(|&j| (0..columns as i64).contains(&j))
            && values.iter().all(|value| value.is_finite());
        let sorted = parts.iter().all(|part| indices[part.clone()].is_sorted_by(|a, b| a < b));

        let plain = CsrMatrix::from_raw_parts(&handle, shape, &offsets, &indices, &values)
            .map(|a| Box::new(a) as Box<dyn Operator>);
        let partitioned = PartitionedMatrix::from_raw_parts(&handle, shape, &offsets, &indices, &values)
            .map(|a| Box::new(a) as _);
        for (made, valid) in [(plain, fits && sorted), (partitioned, fits)] {
            assert_eq!(made.as_ref().err().map(Error::kind), (!valid).then_some(ErrorKind::Input));
            if let Ok(a) = made {
                let (x, mut y) = ([1.0, 10.0, 100.0, 1000.0], nans(&handle, shape.0));
                a.apply(&mut y, &vector(&handle, &x[..columns])).unwrap();
                let sums =
                    parts.iter().map(|part| part.clone().map(|k| values[k] * x[indices[k] as usize]).sum());
                assert_eq!(host(&y), Vec::<f64>::from_iter(sums));
            }
        }
    });
}

/// Several megabytes, so that lines and their ends straddle the blocks and batches of the reader.
#[test]
fn a_long_file_keeps_its_entries_and_line_numbers() {
    const N: usize = 150_000;
    let entry = |k: usize| (k, k * 7 % (k + 1), (k as f64).sin());
    for end in ["\n", "\r\n", "\r"] {
        let file = |kind: &str, declared: usize, last: &str| {
            let mut text =
                format!("%%MatrixMarket matrix coordinate real {kind}{end}{N} {N} {declared}{end}");
            for (i, j, value) in (0..N).map(entry) {
                let extra = if i % 1000 == 0 { format!("{end}% a comment{end}") } else { String::new() };
                write!(text, "{extra}{} {} {value:e}{end}", i + 1, j + 1).unwrap();
            }
            read((text + last).as_bytes())
        };
        assert_eq!(file("general", N, ""), Ok(Vec::from_iter((0..N).map(entry))));
        let (line, (i, j, _)) = (2 + N + 2 * 150, entry(100));
        for (kind, declared, last, line, cause) in [
            ("general", N + 1, "% the end".to_owned(), line, "the file is truncated"),
            ("general", N - 1, String::new(), line, "more entries"),
            ("general", N, "x".to_owned(), line + 1, "more entries"),
            ("general", N + 1, "1 1 x".to_owned(), line + 1, "the value"),
            ("symmetric", N + 1, format!("{} {} 1", j + 1, i + 1), line + 1, "the banner declares"),
        ] {
            let message = file(kind, declared, &last).unwrap_err();
            assert!(message.starts_with(&format!("line {line}: {cause}")), "{message}");
        }
    }
    let array =
        format!("%%MatrixMarket matrix array real symmetric\n900 900\n{}", "0\n0\n1.25\n".repeat(135_150));
    let cells = (0..900).flat_map(|j| (j..900).map(move |i| (i, j, 1.25))).skip(2).step_by(3);
    assert!(read(array.as_bytes()).unwrap().into_iter().filter(|(i, j, _)| i >= j).eq(cells));
}
