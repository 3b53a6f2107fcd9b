use cusparse_sys::{Csr, Precision, Product};

use super::RowValue;
use crate::backend::Buffer;
use crate::backend::cuda::{Call, Grid, Pointer, Source};
use crate::csr::{CsrMatrix, Pattern};
use crate::error::Result;
use crate::real::Real;

const KERNELS: Source = Source { name: "csr.cu", text: include_str!("csr.cu") };

/// The matrix as NVIDIA's libraries take it, and the pointers to keep until the work is enqueued.
pub(crate) fn describe<'a, T: Real>(call: &'a Call, a: &'a CsrMatrix<T>) -> (Csr, [Pointer<'a>; 3]) {
    let pointers =
        [call.read(&a.pattern.offsets), call.read(&a.pattern.indices), call.read(&a.values.buffer)];
    let [offsets, indices, values] = pointers.each_ref().map(|pointer| pointer.address);
    let (rows, columns, entries) = (a.shape().0 as i32, a.shape().1 as i32, a.nnz() as i32);
    (Csr { rows, columns, entries, offsets, indices, values, precision: Precision::of::<T>() }, pointers)
}

pub(super) fn multiply<T: Real>(
    call: &Call,
    a: &CsrMatrix<T>,
    y: &mut Buffer<T>,
    alpha: T,
    x: &Buffer<T>,
    beta: T,
) -> Result<()> {
    let library = call.cusparse()?;
    let ((csr, _in_use), x, y) = (describe(call, a), call.read(x), call.write(y));
    let product = Product { a: csr, x: x.address, y: y.address, alpha: alpha.widen(), beta: beta.widen() };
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
    let (n, (_, [offsets, indices, values])) = (r.len(), describe(call, a));
    let (x, b, r) = (call.read(x), call.read(b), call.write(r));
    // SAFETY: the matrix is valid, and the vectors have its sizes.
    unsafe {
        call.launch::<T>(
            &KERNELS,
            "residual",
            Grid::Threads(n),
            &[&n, &offsets, &indices, &values, &x, &b, &r],
        )
    }
}

pub(super) fn for_rows<T: Real>(
    call: &Call,
    a: &CsrMatrix<T>,
    result: &mut Buffer<T>,
    value: RowValue,
) -> Result<()> {
    let kernel = match value {
        RowValue::Diagonal => "diagonal",
        RowValue::Magnitudes => "magnitudes",
    };
    let (n, (_, [offsets, indices, values])) = (result.len(), describe(call, a));
    // SAFETY: the matrix is valid and has at least `n` rows.
    unsafe {
        call.launch::<T>(
            &KERNELS,
            kernel,
            Grid::Threads(n),
            &[&n, &offsets, &indices, &values, &call.write(result)],
        )
    }
}

pub(super) fn scale<T: Real>(
    call: &Call,
    pattern: &Pattern,
    values: &mut Buffer<T>,
    rows: &Buffer<T>,
    columns: &Buffer<T>,
) -> Result<()> {
    let (n, offsets, indices) = (rows.len(), call.read(&pattern.offsets), call.read(&pattern.indices));
    // SAFETY: the pattern is valid, and the three arrays have its sizes.
    unsafe {
        call.launch::<T>(
            &KERNELS,
            "scale",
            Grid::Threads(n),
            &[&n, &offsets, &indices, &call.write(values), &call.read(rows), &call.read(columns)],
        )
    }
}
