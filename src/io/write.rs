//! Matrices and columns on their way into files, from which they read back to the same bits.

use std::io::{self, Write};
use std::path::Path;

use super::columns::check_finite;
use super::format::Format;
use super::numpy_writer;
use super::whole::write_whole;
use crate::csr::host::symmetry::first_breach;
use crate::csr::host::{HostMatrix, entries, validate};
use crate::csr::{CsrMatrix, Symmetry};
use crate::error::{Result, check_len};
use crate::scalar::{Number, Scalar};

/// Writes columns, given one after another. The name chooses among [`Format::COLUMNS`].
pub fn write_columns<T: Scalar>(path: impl AsRef<Path>, shape: (usize, usize), values: &[T]) -> Result<()> {
    columns_to(path.as_ref(), shape, values)
}

/// Writes a matrix. The name chooses among [`Format::MATRICES`].
///
/// In Matrix Market, one that is exactly Hermitian or symmetric is written as that, by its lower triangle.
pub fn write_matrix<T: Scalar>(path: impl AsRef<Path>, a: &CsrMatrix<T>) -> Result<()> {
    matrix_to(path.as_ref(), a)
}

#[inline(never)]
pub(super) fn columns_to<T: Scalar>(path: &Path, shape: (usize, usize), values: &[T]) -> Result<()> {
    let (rows, columns) = shape;
    check_len("the array", rows.saturating_mul(columns), values.len())?;
    check_finite("the array", rows, values)?;
    let format = Format::for_name(path, Format::COLUMNS)?;
    write_whole(path, |out| match format {
        Format::Npy => numpy_writer::columns(out, shape, values),
        Format::Npz => {
            numpy_writer::archive(out, &[("arr_0", &|out| numpy_writer::columns(out, shape, values))])
        }
        Format::Csv | Format::Tsv => (0..rows * columns).try_for_each(|k| {
            let (row, column, separator) =
                (k / columns, k % columns, if format == Format::Csv { ',' } else { '\t' });
            let ([real, imaginary], end) =
                (parts(values[row + rows * column]), if column + 1 == columns { '\n' } else { separator });
            if T::IS_COMPLEX {
                write!(out, "{real:e}{imaginary:+e}j{end}")
            } else {
                write!(out, "{real:e}{end}")
            }
        }),
        _ => {
            writeln!(out, "%%MatrixMarket matrix array {} general\n{rows} {columns}", field::<T>())?;
            values.iter().try_for_each(|&value| end_line(out, value))
        }
    })
}

#[inline(never)]
pub(super) fn matrix_to<T: Scalar>(path: &Path, a: &CsrMatrix<T>) -> Result<()> {
    let (format, a) = (Format::for_name(path, Format::MATRICES)?, a.to_host()?);
    validate::check_finite(&a)?;
    write_whole(path, |out| match format {
        Format::Npz => {
            let data = |out: &mut dyn Write| numpy_writer::columns(out, (a.nnz(), 1), a.data());
            numpy_writer::csr(out, a.shape(), [&a.proper_indptr(), a.indices()], ("data", &data))
        }
        _ => coordinates(out, &a),
    })
}

fn coordinates<T: Scalar>(out: &mut dyn Write, a: &HostMatrix<T>) -> io::Result<()> {
    // A stored zero without a partner would come back with one, or not at all.
    let has_partners = a.rows() == a.cols() && entries(a).all(|(i, j, _)| a.get(j, i).is_some());
    let has = |symmetry| has_partners && first_breach(a, symmetry, 0.0).is_none();
    let symmetry = match () {
        () if has(Symmetry::Symmetric) => "symmetric",
        () if T::IS_COMPLEX && has(Symmetry::Hermitian) => "hermitian",
        () => "general",
    };
    let mut kept = entries(a).filter(|(i, j, _)| i >= j || symmetry == "general");
    writeln!(out, "%%MatrixMarket matrix coordinate {} {symmetry}", field::<T>())?;
    writeln!(out, "{} {} {}", a.rows(), a.cols(), kept.clone().count())?;
    kept.try_for_each(|(i, j, value)| write!(out, "{} {} ", i + 1, j + 1).and_then(|()| end_line(out, value)))
}

fn field<T: Scalar>() -> &'static str {
    if T::IS_COMPLEX { "complex" } else { "real" }
}

fn end_line<T: Scalar>(out: &mut dyn Write, value: T) -> io::Result<()> {
    let [real, imaginary] = parts(value);
    if T::IS_COMPLEX { writeln!(out, "{real:e} {imaginary:e}") } else { writeln!(out, "{real:e}") }
}

/// In their own precision, which decides the digits.
fn parts<T: Scalar>(value: T) -> [T::Real; 2] {
    [value.real_part(), value.imaginary_part()].map(Number::convert)
}
