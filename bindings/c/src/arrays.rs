//! The descriptions of a caller's matrices and columns.

use std::ffi::c_void;

use cudirect::cudarc::driver::sys::{CUmemorytype, CUpointer_attribute, cuPointerGetAttributes};
use cudirect::{Handle, Result};
use cudirect_bindings::{Array, Dense, Element, Sparse, invalid};

use crate::status::given;

/// The type of an array's entries, from CUDIRECT_INT32 to CUDIRECT_COMPLEX_DOUBLE.
pub type cudirect_type = i32;

/// `int32_t`.
pub const CUDIRECT_INT32: cudirect_type = 1;
/// `int64_t`.
pub const CUDIRECT_INT64: cudirect_type = 2;
/// `float`.
pub const CUDIRECT_FLOAT: cudirect_type = 3;
/// `double`.
pub const CUDIRECT_DOUBLE: cudirect_type = 4;
/// Two `float`: the real part, and then the imaginary one.
pub const CUDIRECT_COMPLEX_FLOAT: cudirect_type = 5;
/// Two `double`. On a GPU, a complex array starts at a multiple of its entries' size.
pub const CUDIRECT_COMPLEX_DOUBLE: cudirect_type = 6;

/// Where arrays lie: CUDIRECT_MEMORY_HOST or CUDIRECT_MEMORY_DEVICE.
pub type cudirect_memory = i32;

/// In the host's memory. A GPU works on a copy.
pub const CUDIRECT_MEMORY_HOST: cudirect_memory = 0;
/// In the memory of the context's GPU.
pub const CUDIRECT_MEMORY_DEVICE: cudirect_memory = 1;

/// A square matrix in compressed sparse rows that count from 0. Rows may be unsorted, and repeats are summed.
/// No call keeps these pointers.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct cudirect_csr {
    /// The number of rows, and of columns.
    pub rows: i64,
    /// The number of stored entries, which is also the last offset.
    pub entries: i64,
    /// Where each row starts, and where the last ends.
    pub offsets: *const c_void,
    /// The column of each entry.
    pub indices: *const c_void,
    /// The value of each entry.
    pub values: *const c_void,
    /// That of the offsets and the indices.
    pub index_type: cudirect_type,
    /// That of the values.
    pub value_type: cudirect_type,
    /// Where all three arrays lie.
    pub memory: cudirect_memory,
}

/// One vector or several, column after column. No call keeps the pointer.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct cudirect_dense {
    /// The entries of a column.
    pub rows: i64,
    /// The number of columns.
    pub columns: i64,
    /// The entries from the start of one column to that of the next, or 0 for `rows`. Padding is left alone.
    pub leading_dimension: i64,
    /// The first entry. Only an answer is written to.
    pub values: *mut c_void,
    /// That of the values, which is the matrix's. A checked solve also takes complex ones for a real matrix.
    pub value_type: cudirect_type,
    /// Where they lie.
    pub memory: cudirect_memory,
}

// SAFETY: a description is only read, by whichever thread does the work of a call while its caller waits.
unsafe impl Sync for cudirect_csr {}
// SAFETY: as above.
unsafe impl Sync for cudirect_dense {}

/// # Safety
/// The description is true.
pub(crate) unsafe fn sparse(handle: &Handle, a: Option<&cudirect_csr>) -> Result<Sparse> {
    // SAFETY: the caller vouches for the arrays.
    unsafe {
        let (pattern, a) = (pattern(handle, a)?, given("a", a)?);
        let values = array(handle, "a->values", (a.values, a.entries as usize), a.value_type, a.memory)?;
        Ok(Sparse { values, ..pattern })
    }
}

/// The same without values.
///
/// # Safety
/// The description of the offsets and the indices is true.
pub(crate) unsafe fn pattern(handle: &Handle, a: Option<&cudirect_csr>) -> Result<Sparse> {
    let a = given("a", a)?;
    let (rows, entries) = (count("a->rows", a.rows)?, count("a->entries", a.entries)?);
    // SAFETY: the caller vouches for the arrays.
    let part = |what, pointer, len, kind| unsafe { array(handle, what, (pointer, len), kind, a.memory) };
    Ok(Sparse {
        order: rows,
        offsets: part("a->offsets", a.offsets, rows + 1, a.index_type)?,
        indices: part("a->indices", a.indices, entries, a.index_type)?,
        values: part("a->values", a.values, 0, CUDIRECT_DOUBLE)?,
    })
}

/// # Safety
/// The description is true.
pub(crate) unsafe fn dense(
    handle: &Handle,
    name: &'static str,
    columns: Option<&cudirect_dense>,
) -> Result<Dense> {
    let given = given(name, columns)?;
    let size = |field, value| count(&format!("{name}->{field}"), value);
    let shape = (size("rows", given.rows)?, size("columns", given.columns)?);
    let stride = if given.leading_dimension == 0 {
        shape.0
    } else {
        size("leading_dimension", given.leading_dimension)?
    };
    // SAFETY: the caller vouches for the array.
    Dense::new(shape, stride, |len| unsafe {
        array(handle, name, (given.values, len), given.value_type, given.memory)
    })
}

pub(crate) fn count(name: &str, value: i64) -> Result<usize> {
    usize::try_from(value).or_else(|_| invalid(format!("{name} is {value}, and must not be negative")))
}

unsafe fn array(
    handle: &Handle,
    what: &'static str,
    (pointer, len): (*const c_void, usize),
    kind: cudirect_type,
    memory: cudirect_memory,
) -> Result<Array> {
    let element = match kind {
        CUDIRECT_INT32 => Element::I32,
        CUDIRECT_INT64 => Element::I64,
        CUDIRECT_FLOAT => Element::F32,
        CUDIRECT_DOUBLE => Element::F64,
        CUDIRECT_COMPLEX_FLOAT => Element::ComplexF32,
        CUDIRECT_COMPLEX_DOUBLE => Element::ComplexF64,
        _ => return invalid(format!("the type of {what} is {kind}, which is no cudirect_type")),
    };
    let is_checked = handle.is_gpu() && len > 0 && !pointer.is_null();
    let found = is_checked.then(|| locate(pointer)).transpose()?;
    let gpu = match (memory, found) {
        (CUDIRECT_MEMORY_HOST, Some(Place::Gpu(gpu))) => {
            return invalid(format!("{what} is declared on the host, but is on cuda:{gpu}"));
        }
        (CUDIRECT_MEMORY_HOST, _) => None,
        (CUDIRECT_MEMORY_DEVICE, _) if !handle.is_gpu() => {
            return invalid(format!("{what} is declared on the device, but the context is the CPU"));
        }
        (CUDIRECT_MEMORY_DEVICE, Some(Place::Host)) => {
            return invalid(format!("{what} is declared on the device, but is on the host"));
        }
        (CUDIRECT_MEMORY_DEVICE, Some(Place::Gpu(gpu))) => Some(gpu),
        (CUDIRECT_MEMORY_DEVICE, _) => handle.ordinal(),
        _ => return invalid(format!("the memory of {what} is {memory}, which is no cudirect_memory")),
    };
    // SAFETY: the caller vouches for the array.
    unsafe { Array::new(what, pointer as usize, len, element, gpu) }
}

enum Place {
    Host,
    Gpu(usize),
    Managed,
}

/// A pointer of the wrong kind would end the process, or spoil the GPU's context for good. The driver must be loaded.
fn locate(pointer: *const c_void) -> Result<Place> {
    use CUpointer_attribute::{
        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_IS_MANAGED,
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
    };
    let mut asked = [
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
        CU_POINTER_ATTRIBUTE_IS_MANAGED,
        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
    ];
    let mut answers = [0_u32; 3];
    let mut places = answers.each_mut().map(|answer| std::ptr::from_mut(answer).cast());
    // SAFETY: each attribute takes at most four bytes, and the call gives zeros for an address that it does not know.
    unsafe { cuPointerGetAttributes(3, asked.as_mut_ptr(), places.as_mut_ptr(), pointer as u64) }.result()?;
    Ok(match answers {
        [_, managed, _] if managed != 0 => Place::Managed,
        [kind, _, gpu] if kind == CUmemorytype::CU_MEMORYTYPE_DEVICE as u32 => Place::Gpu(gpu as usize),
        _ => Place::Host,
    })
}
