use cusparse_sys::{Csr, Precision, Product};

use super::{RowValue, Teams};
use crate::backend::cuda::{Call, Grid, Pointer, Source};
use crate::backend::{Buffer, refuse_in_graph};
use crate::csr::{CsrMatrix, Pattern};
use crate::error::Result;
use crate::real::Real;

const KERNELS: Source =
    Source { name: "csr.cu", text: concat!(include_str!("teams.cuh"), include_str!("csr.cu")) };

/// The matrix as NVIDIA's libraries take it, and the pointers to keep until the work is enqueued.
pub(crate) fn describe<'a, T: Real>(call: &'a Call, a: &'a CsrMatrix<T>) -> (Csr, [Pointer<'a>; 3]) {
    let pointers =
        [call.read(&a.pattern.offsets), call.read(&a.pattern.indices), call.read(&a.values.buffer)];
    let [offsets, indices, values] = pointers.each_ref().map(|pointer| pointer.address);
    let (rows, columns, entries) = (a.shape().0 as i32, a.shape().1 as i32, a.nnz() as i32);
    (Csr { rows, columns, entries, offsets, indices, values, precision: Precision::of::<T>() }, pointers)
}

/// Whether teams would finish the longest row long before the others. If not, cuSPARSE balances the work better.
pub(super) fn has_even_rows<T: Real>(call: &Call, pattern: &Pattern) -> Result<bool> {
    if let Some(&even) = pattern.even_rows.get() {
        return Ok(even);
    }
    refuse_in_graph("a matrix's first product")?;
    let (teams, grid) = (Teams::new(pattern), Grid::Wave(pattern.shape.0));
    // SAFETY: the pattern is valid.
    let longest = call.fetch(|result| unsafe {
        call.launch::<T>(&KERNELS, "longest_row", grid, &[&teams.record(call), &call.partials(), &result])
    })?;
    let most = teams.lanes() * (pattern.indices.len() >> 20).max(16);
    Ok(*pattern.even_rows.get_or_init(|| longest as usize <= most))
}

/// A `dot` needs a square matrix.
pub(super) fn multiply_by_teams<T: Real>(
    call: &Call,
    a: &CsrMatrix<T>,
    (y, x): (&mut Buffer<T>, &Buffer<T>),
    beta: T,
    dot: Option<&mut Buffer<f64>>,
) -> Result<()> {
    let (teams, values, x, y) =
        (Teams::new(&a.pattern), call.read(&a.values.buffer), call.read(x), call.write(y));
    // SAFETY: the matrix is valid, and the vectors have its sizes.
    unsafe {
        call.launch::<T>(
            &KERNELS,
            "multiply",
            teams.grid(),
            &[&teams.record(call), &values, &x, &y, &beta, &call.partials(), &call.write_if(dot)],
        )
    }
}

pub(super) fn multiply<T: Real>(
    call: &Call,
    a: &CsrMatrix<T>,
    y: &mut Buffer<T>,
    x: &Buffer<T>,
    beta: T,
) -> Result<()> {
    let library = call.cusparse()?;
    let ((csr, _in_use), x, y) = (describe(call, a), call.read(x), call.write(y));
    let product = Product { a: csr, x: x.address, y: y.address, alpha: 1.0, beta: beta.widen() };
    let workspace = match a.workspace.get() {
        Some(workspace) => workspace,
        None => {
            // SAFETY: the matrix is valid, and the vectors have its sizes.
            let workspace =
                Buffer::zeros(a.handle().context(), unsafe { library.multiply_workspace(product) }?)?;
            a.workspace.get_or_init(|| workspace)
        }
    };
    // SAFETY: as above. Only products write the workspace, and the stream keeps them apart.
    Ok(unsafe { library.multiply(product, call.read(workspace).address) }?)
}

pub(super) fn residual<T: Real>(
    call: &Call,
    a: &CsrMatrix<T>,
    r: &mut Buffer<T>,
    x: &Buffer<T>,
    b: &Buffer<T>,
) -> Result<()> {
    let (teams, values) = (Teams::new(&a.pattern), call.read(&a.values.buffer));
    let (x, b, r) = (call.read(x), call.read(b), call.write(r));
    // SAFETY: the matrix is valid, and the vectors have its sizes.
    unsafe {
        call.launch::<T>(&KERNELS, "residual", teams.grid(), &[&teams.record(call), &values, &x, &b, &r])
    }
}

pub(super) fn for_rows<T: Real>(
    call: &Call,
    a: &CsrMatrix<T>,
    result: &mut Buffer<T>,
    value: RowValue,
) -> Result<()> {
    let (n, teams, values) = (result.len(), Teams::new(&a.pattern), call.read(&a.values.buffer));
    let (kernel, grid) = match value {
        RowValue::Diagonal => ("diagonal", Grid::Threads(n)),
        RowValue::Magnitudes => ("magnitudes", teams.grid()),
        RowValue::Largest => ("largest", teams.grid()),
    };
    // SAFETY: the matrix is valid, and has `n` rows or, for the diagonal, at least that many.
    unsafe {
        call.launch::<T>(&KERNELS, kernel, grid, &[&teams.record(call), &values, &n, &call.write(result)])
    }
}

pub(super) fn scale<T: Real>(
    call: &Call,
    pattern: &Pattern,
    values: &mut Buffer<T>,
    rows: &Buffer<T>,
    columns: &Buffer<T>,
) -> Result<()> {
    let (teams, values, rows, columns) =
        (Teams::new(pattern), call.write(values), call.read(rows), call.read(columns));
    // SAFETY: the pattern is valid, and the three arrays have its sizes.
    unsafe {
        call.launch::<T>(&KERNELS, "scale", teams.grid(), &[&teams.record(call), &values, &rows, &columns])
    }
}
