//! The settings of a solver.

use std::ffi::{CStr, c_char};

use cudirect::{
    AlgebraicMultigrid, DirectMethod, Handle, Result, SolverControl, SolverDirect, Symmetry, Triangle,
};
use cudirect_bindings::{Singular, invalid, with_near_null_space};

use crate::arrays::{count, cudirect_dense, dense};

/// For `triangle`: no entry lies right of the diagonal.
pub const CUDIRECT_LOWER: i32 = 1;
/// For `triangle`: no entry lies left of it.
pub const CUDIRECT_UPPER: i32 = 2;
/// For `symmetry`: the matrix equals its transpose.
pub const CUDIRECT_SYMMETRIC: i32 = 1;
/// For `symmetry`: it equals its conjugate transpose.
pub const CUDIRECT_HERMITIAN: i32 = 2;

/// Zero is the default of every field, so write `cudirect_options options = {.size = sizeof options};`.
/// A null pointer in place of the struct asks for all the defaults.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct cudirect_options {
    /// The size of this struct, by which a later library knows which fields a program has.
    pub size: usize,
    /// "auto", "Cholesky", "LDLT", "LU", "LU_dense", "LU_host" or "QR_host". NULL is "auto", and under multigrid
    /// "Cholesky" for the coarsest level.
    pub method: *const c_char,
    /// For a direct solver: which triangle of a symmetric or Hermitian matrix is given. 0 is the whole matrix.
    pub triangle: i32,
    /// How a complex triangle is mirrored.
    pub symmetry: i32,
    /// Not 0: factors of a `double` matrix are kept in `float`. `cudirect_solve` still refines to `double`.
    pub single_precision: i32,
    /// Not 0: a matrix that is singular to working precision is accepted, as inverse iteration needs it.
    pub nearly_singular: i32,
    /// Not 0: the matrix is singular, with a constant null vector on each component whose rows sum to zero.
    pub constant_null_space: i32,
    /// For multigrid: so many consecutive rows belong to one node. 0 is 1.
    pub block_size: i32,
    /// For multigrid: vectors that the matrix nearly annihilates, such as the rigid-body modes.
    pub near_null_space: *const cudirect_dense,
    /// The most bytes that the factors may take. 0 is what the device has free.
    pub memory_budget: usize,
    /// The most iterations. 0 is 10,000.
    pub max_steps: i64,
    /// An iteration ends once the residual's norm is this share of that of b. If both tolerances are 0, it is 1e-8,
    /// or 1e-5 for `float`.
    pub relative_tolerance: f64,
    /// It also ends once the norm is this small.
    pub absolute_tolerance: f64,
}

// SAFETY: they are only read, by whichever thread does the work of a call while its caller waits.
unsafe impl Sync for cudirect_options {}

impl cudirect_options {
    /// # Safety
    /// The pointer is null, or leads to at least the first field.
    pub(crate) unsafe fn read(options: *const Self) -> Result<Self> {
        // SAFETY: the rest is read only once the size is known to be ours.
        match unsafe { options.cast::<usize>().as_ref() } {
            None => Ok(Self::default()),
            // SAFETY: as above.
            Some(&size) if size == size_of::<Self>() => Ok(unsafe { *options }),
            Some(size) => {
                invalid(format!("options->size is {size}, not this library's {}", size_of::<Self>()))
            }
        }
    }

    pub(crate) fn control(&self, default_tolerance: f64) -> Result<SolverControl> {
        let (default, steps) = (SolverControl::default(), count("options->max_steps", self.max_steps)?);
        let has_tolerance = self.relative_tolerance != 0.0 || self.absolute_tolerance != 0.0;
        Ok(SolverControl::new(if steps == 0 { default.max_steps() } else { steps }, self.absolute_tolerance)
            .with_relative_tolerance(if has_tolerance { self.relative_tolerance } else { default_tolerance }))
    }

    pub(crate) fn singular(&self) -> Option<Singular> {
        (self.constant_null_space != 0).then_some(Singular::Constants)
    }

    /// # Safety
    /// The method is null or a C string.
    pub(crate) unsafe fn solver(&self, handle: &Handle, default: DirectMethod) -> Result<SolverDirect> {
        // SAFETY: the caller vouches for the string.
        let named =
            (!self.method.is_null()).then(|| unsafe { CStr::from_ptr(self.method) }.to_string_lossy());
        let method = named.map_or(Ok(default), |name| name.parse())?;
        let mut solver =
            SolverDirect::new(handle, self.control(SolverControl::default().relative_tolerance())?, method)
                .with_single_precision(self.single_precision != 0)
                .with_nearly_singular(self.nearly_singular != 0);
        if let Some(triangle) = choice("triangle", self.triangle, [Triangle::Lower, Triangle::Upper])? {
            solver = solver.with_triangle(triangle);
        }
        if let Some(symmetry) = choice("symmetry", self.symmetry, [Symmetry::Symmetric, Symmetry::Hermitian])?
        {
            solver = solver.with_symmetry(symmetry);
        }
        Ok(if self.memory_budget == 0 { solver } else { solver.with_memory_budget(self.memory_budget) })
    }

    /// For a matrix of so many `rows`.
    ///
    /// # Safety
    /// The near-null space is null or a true description.
    pub(crate) unsafe fn multigrid(&self, handle: &Handle, rows: usize) -> Result<AlgebraicMultigrid> {
        let block = count("options->block_size", self.block_size.into())?;
        let multigrid = AlgebraicMultigrid::new().with_block_size(block.max(1));
        // SAFETY: the caller vouches for the description.
        match unsafe {
            self.near_null_space.as_ref().map(|modes| dense(handle, "options->near_null_space", Some(modes)))
        } {
            Some(modes) => with_near_null_space(multigrid, handle, rows, modes?),
            None => Ok(multigrid),
        }
    }
}

/// The constants of a field are 1 and 2.
fn choice<C>(field: &str, value: i32, [first, second]: [C; 2]) -> Result<Option<C>> {
    match value {
        0 => Ok(None),
        1 => Ok(Some(first)),
        2 => Ok(Some(second)),
        _ => invalid(format!("options->{field} is {value}, not 0, 1 or 2")),
    }
}
