//! Writes NumPy's `.npy` arrays and `.npz` archives.

use std::io::{self, Write};

use cusparse_sys::Precision;
use npyz::{AutoSerialize, DType, Order, WriteOptions, WriterBuilder};
use num_complex::{Complex32, Complex64};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use crate::scalar::Scalar;

/// An array of an archive: its name, and what writes it.
pub(super) type Member<'a> = (&'a str, &'a dyn Fn(&mut dyn Write) -> io::Result<()>);

/// Columns, one after another. A single one has one axis, as NumPy's users expect.
pub(super) fn columns<T: Scalar>(
    out: &mut dyn Write,
    (rows, columns): (usize, usize),
    values: &[T],
) -> io::Result<()> {
    let shape = &[rows as u64, columns as u64][..if columns == 1 { 1 } else { 2 }];
    match T::PRECISION {
        Precision::Single => array::<f32>(out, shape, bytemuck::cast_slice(values)),
        Precision::Double => array::<f64>(out, shape, bytemuck::cast_slice(values)),
        Precision::ComplexSingle => array::<Complex32>(out, shape, bytemuck::cast_slice(values)),
        Precision::ComplexDouble => array::<Complex64>(out, shape, bytemuck::cast_slice(values)),
    }
}

/// What `scipy.sparse.save_npz` writes for a matrix in compressed rows. All its indices fit 31 bits.
pub(super) fn csr(
    out: &mut dyn Write,
    (rows, columns): (usize, usize),
    [offsets, indices]: [&[u32]; 2],
    data: Member,
) -> io::Result<()> {
    let integers =
        |out: &mut dyn Write, all: &[u32]| array::<i32>(out, &[all.len() as u64], bytemuck::cast_slice(all));
    let format = |out: &mut dyn Write| {
        let kind = DType::Plain("|S3".parse().map_err(io::Error::other)?);
        let mut writer = WriteOptions::<[u8]>::new().dtype(kind).shape(&[]).writer(out).begin_nd()?;
        writer.push(b"csr")?;
        writer.finish()
    };
    archive(
        out,
        &[
            ("format", &format),
            ("shape", &|out| integers(out, &[rows as u32, columns as u32])),
            ("indptr", &|out| integers(out, offsets)),
            ("indices", &|out| integers(out, indices)),
            data,
        ],
    )
}

/// Uncompressed, as by `numpy.savez`.
pub(super) fn archive(out: &mut dyn Write, members: &[Member]) -> io::Result<()> {
    let mut zip = ZipWriter::new_stream(out);
    let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored).large_file(true);
    for (name, write) in members {
        zip.start_file(format!("{name}.npy"), options)?;
        let mut member = io::BufWriter::new(&mut zip);
        write(&mut member)?;
        member.flush()?;
    }
    Ok(zip.finish().map(drop)?)
}

fn array<N: AutoSerialize + Copy>(out: &mut dyn Write, shape: &[u64], values: &[N]) -> io::Result<()> {
    let options = WriteOptions::<N>::new().default_dtype().order(Order::Fortran).shape(shape);
    let mut writer = options.writer(out).begin_nd()?;
    writer.extend(values.iter().copied())?;
    writer.finish()
}
