//! LU of a dense copy: by cuSOLVER on a GPU, and by faer on the CPU.

use cusolver_sys::dense::{LARGEST_ORDER, Square};

use super::budget::Budget;
use super::engine::{Determinant, Engine, Pivots, Size};
use super::host_engine;
use super::scaling::Scaled;
use crate::backend::cuda::{Call, In};
use crate::backend::{Buffer, Target};
use crate::csr::{CsrMatrix, describe};
use crate::error::{Error, Result, check_index};
use crate::handle::Handle;
use crate::scalar::Scalar;
use crate::vector::{Vector, Window};

pub(super) fn engine<T: Scalar>(budget: Budget, order: usize) -> Result<(Size, Box<dyn Engine<T>>)> {
    budget.require("the dense factors", bytes::<T>(order))?;
    // On the CPU too, so that a program that runs there runs on a GPU.
    if order > LARGEST_ORDER {
        let what = "the order of a matrix for LU_dense";
        return Err(Error::TooLarge { what, size: order as u128, limit: LARGEST_ORDER });
    }
    let size = Size { entries: (order as u64).pow(2), bytes: bytes::<T>(order) };
    Ok(match budget.handle.enter()? {
        Target::Cpu(_) => (size, Box::new(host_engine::dense_lu::<T>(budget.handle, order)?)),
        Target::Cuda(_) => (size, Box::new(Lu::new(budget.handle, order)?)),
    })
}

pub(super) fn bytes<T>(order: usize) -> u128 {
    (order as u128).pow(2) * size_of::<T>() as u128
}

struct Lu<T: Scalar> {
    handle: Handle,
    order: usize,
    factors: Vector<T>,
    /// The row that each step of LU swapped with, counted from 1.
    swaps: Buffer<i32>,
    info: Buffer<i32>,
}

impl<T: Scalar> Lu<T> {
    fn new(handle: &Handle, order: usize) -> Result<Self> {
        let context = handle.context();
        let (factors, swaps, info) = (
            Vector::zeros(handle, order * order)?,
            Buffer::zeros(context, order)?,
            Buffer::zeros(context, 1)?,
        );
        context.require_library_room()?;
        Ok(Self { handle: handle.clone(), order, factors, swaps, info })
    }

    fn expand(&mut self, call: &Call, a: &CsrMatrix<T>) -> Result<()> {
        let (library, (csr, _in_use), dense) =
            (call.cusparse()?, describe(call, a), call.write(&mut self.factors.buffer));
        // SAFETY: the matrix is valid, and `factors` holds a dense matrix of its order.
        let bytes = unsafe { library.to_dense_workspace(csr, dense.address) }?;
        let mut workspace = Buffer::<u8>::zeros(self.handle.context(), bytes)?;
        // SAFETY: as above, with the workspace that the library asked for.
        Ok(unsafe { library.to_dense(csr, dense.address, call.write(&mut workspace).address) }?)
    }

    fn factor_in_place(&mut self, call: &Call) -> Result<()> {
        let library = call.cusolver_dense()?;
        let (factors, swaps, info) =
            (call.write(&mut self.factors.buffer), call.write(&mut self.swaps), call.write(&mut self.info));
        let a = square::<T>(self.order, &factors);
        // SAFETY: `factors` holds a dense matrix of this order.
        let len = unsafe { library.getrf_workspace(a) }?;
        let mut workspace = Buffer::<T>::zeros(self.handle.context(), len)?;
        let workspace = call.write(&mut workspace);
        // SAFETY: as above, with the workspace that the library asked for and one swap for each row.
        Ok(unsafe { library.getrf(a, workspace.address, swaps.address, info.address) }?)
    }
}

impl<T: Scalar> Engine<T> for Lu<T> {
    fn factor(&mut self, s: Scaled<T>) -> Result<Pivots> {
        let a = CsrMatrix::from_host(&self.handle, &s.to_host()?)?;
        let call = a.handle().enter()?.expect_cuda();
        self.expand(&call, &a)?;
        self.factor_in_place(&call)?;
        match self.info.to_vec()?[0] {
            0 => Ok(Pivots::Good),
            1.. => Ok(Pivots::Bad(None)),
            argument => {
                Err(Error::Library(format!("cuSOLVER refused argument {} of a factorisation", -argument)))
            }
        }
    }

    fn solve(&mut self, x: &mut Vector<T>, transposed: bool) -> Result<()> {
        let columns =
            (check_index("the number of right-hand side entries", x.len() as u128)? / self.order) as i32;
        let call = self.handle.enter()?.expect_cuda();
        let library = call.cusolver_dense()?;
        let (factors, swaps, info, x) = (
            call.read(&self.factors.buffer),
            call.read(&self.swaps),
            call.write(&mut self.info),
            call.write(&mut x.buffer),
        );
        let a = square::<T>(self.order, &factors);
        // SAFETY: the factors and swaps come from a factorisation without a bad pivot, and `x` holds `columns` columns.
        Ok(unsafe { library.getrs(a, swaps.address, transposed, x.address, columns, info.address) }?)
    }

    fn determinant(&self) -> Result<Option<Determinant>> {
        let places = Vec::from_iter((0..self.order).map(|k| (k * (self.order + 1)) as u32));
        let (places, mut pivots) = (
            Buffer::from_slice(self.handle.context(), &places)?,
            Vector::<T::Wide>::zeros(&self.handle, self.order)?,
        );
        pivots.copy_window(&self.factors, Window { order: Some(&places), ..Window::whole(self.order) })?;
        let exchanges = (1..).zip(self.swaps.to_vec()?).filter(|(row, other)| row != other).count();
        Ok(Some(cudirect_faer::product_of(pivots.to_vec()?.into_iter(), exchanges % 2 == 1)))
    }

    fn capturable(&self) -> bool {
        true
    }

    /// Beyond this, making the inverse takes seconds and gigabytes.
    fn inverse_pays_up_to(&self) -> usize {
        16_384
    }

    fn require_room(&self) -> Result<()> {
        self.handle.context().require_library_room()
    }
}

fn square<T: Scalar>(order: usize, values: &In<T>) -> Square {
    Square { order: order as i32, leading: order as i32, values: values.address, precision: T::PRECISION }
}
