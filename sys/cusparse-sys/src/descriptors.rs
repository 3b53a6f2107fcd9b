//! Owned cuSPARSE descriptors. They record addresses on the host and never follow them.

use std::ptr::null_mut;

use crate::{Error, Precision, check, load, raw};

/// A CSR matrix in device memory, with zero-based 32-bit indices.
#[derive(Debug, Clone, Copy)]
pub struct Csr {
    /// The number of rows.
    pub rows: i32,
    /// The number of columns.
    pub columns: i32,
    /// The number of stored entries.
    pub entries: i32,
    /// The address of `rows + 1` offsets.
    pub offsets: u64,
    /// The address of `entries` column indices.
    pub indices: u64,
    /// The address of `entries` numbers.
    pub values: u64,
    /// The type of those numbers.
    pub precision: Precision,
}

pub(crate) struct SparseMatrix(pub(crate) raw::cusparseSpMatDescr_t);

impl SparseMatrix {
    pub(crate) fn new(a: Csr) -> Result<Self, Error> {
        let index = raw::cusparseIndexType_t::CUSPARSE_INDEX_32I;
        let mut created = null_mut();
        // SAFETY: the call only writes the descriptor.
        check("cusparseCreateCsr", unsafe {
            raw::cusparseCreateCsr(
                &mut created,
                a.rows.into(),
                a.columns.into(),
                a.entries.into(),
                a.offsets as _,
                a.indices as _,
                a.values as _,
                index,
                index,
                raw::cusparseIndexBase_t::CUSPARSE_INDEX_BASE_ZERO,
                a.precision.data_type(),
            )
        })?;
        Ok(Self(created))
    }
}

pub(crate) struct DenseVector(pub(crate) raw::cusparseDnVecDescr_t);

impl DenseVector {
    pub(crate) fn new(len: i32, values: u64, precision: Precision) -> Result<Self, Error> {
        let mut created = null_mut();
        // SAFETY: the call only writes the descriptor.
        check("cusparseCreateDnVec", unsafe {
            raw::cusparseCreateDnVec(&mut created, len.into(), values as _, precision.data_type())
        })?;
        Ok(Self(created))
    }
}

pub(crate) struct DenseMatrix(pub(crate) raw::cusparseDnMatDescr_t);

impl DenseMatrix {
    /// A column-major matrix with the shape and precision of `a`.
    pub(crate) fn like(a: Csr, values: u64) -> Result<Self, Error> {
        let (rows, columns) = (a.rows.into(), a.columns.into());
        let (kind, order) = (a.precision.data_type(), raw::cusparseOrder_t::CUSPARSE_ORDER_COL);
        let mut created = null_mut();
        // SAFETY: the call only writes the descriptor.
        check("cusparseCreateDnMat", unsafe {
            raw::cusparseCreateDnMat(&mut created, rows, columns, rows, values as _, kind, order)
        })?;
        Ok(Self(created))
    }
}

/// The legacy descriptor of a general, zero-based matrix, which cuSOLVER's sparse calls take.
#[derive(Debug)]
pub struct GeneralMatrix(raw::cusparseMatDescr_t);

// SAFETY: the descriptor is plain host memory that belongs to this value.
unsafe impl Send for GeneralMatrix {}

impl GeneralMatrix {
    /// Creates the descriptor.
    pub fn new() -> Result<Self, Error> {
        load()?;
        let mut created = null_mut();
        // SAFETY: the call only writes the descriptor.
        check("cusparseCreateMatDescr", unsafe { raw::cusparseCreateMatDescr(&mut created) })?;
        Ok(Self(created))
    }

    /// The descriptor, valid while `self` lives.
    pub fn as_raw(&self) -> raw::cusparseMatDescr_t {
        self.0
    }
}

macro_rules! destroy_on_drop {
    ($($owner:ty => $destroy:ident),*) => {$(
        impl Drop for $owner {
            fn drop(&mut self) {
                // SAFETY: the descriptor is ours and is not used again.
                unsafe { raw::$destroy(self.0) };
            }
        }
    )*};
}

destroy_on_drop!(
    SparseMatrix => cusparseDestroySpMat,
    DenseVector => cusparseDestroyDnVec,
    DenseMatrix => cusparseDestroyDnMat,
    GeneralMatrix => cusparseDestroyMatDescr
);
