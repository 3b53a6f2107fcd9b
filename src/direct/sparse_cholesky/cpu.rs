use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::LltError;
use faer::sparse::linalg::cholesky::{LltRef, SymbolicCholesky, SymbolicCholeskyRaw};
use faer::{Conj, Par, Side};

use crate::backend::Buffer;
use crate::backend::cpu::parallelism;
use crate::direct::engine::{BATCH, Engine, Pivots, batches, scratch};
use crate::error::Result;
use crate::handle::Handle;
use crate::host::{HostMatrix, faer_transpose};
use crate::real::Real;
use crate::vector::Vector;

pub(super) struct Cholesky<T: Real> {
    symbolic: SymbolicCholesky<u32>,
    /// The caller's row at each pivot.
    rows: Vec<u32>,
    factor: Buffer<T>,
    scratch: MemBuffer,
}

impl<T: Real> Cholesky<T> {
    pub(super) fn new(handle: &Handle, symbolic: SymbolicCholesky<u32>, rows: Vec<u32>) -> Result<Self> {
        let factor = Buffer::zeros(handle.context(), symbolic.len_val())?;
        Ok(Self {
            scratch: scratch(symbolic.solve_in_place_scratch::<T>(BATCH, Par::Seq))?,
            symbolic,
            rows,
            factor,
        })
    }
}

impl<T: Real> Engine<T> for Cholesky<T> {
    fn factor(&mut self, a: &HostMatrix<T>) -> Result<Pivots> {
        let threads = parallelism(a.rows());
        let mut scratch =
            scratch(self.symbolic.factorize_numeric_llt_scratch::<T>(threads, Default::default()))?;
        let result = self.symbolic.factorize_numeric_llt(
            self.factor.host_mut(),
            faer_transpose(a),
            Side::Lower,
            Default::default(),
            threads,
            MemStack::new(&mut scratch),
            Default::default(),
        );
        let Err(LltError::NonPositivePivot { index }) = result else {
            return Ok(Pivots::Good);
        };
        // faer counts from 1 in its simplicial code and from 0 in its supernodal code.
        let first = usize::from(matches!(self.symbolic.raw(), SymbolicCholeskyRaw::Simplicial(_)));
        Ok(Pivots::Bad(self.rows.get(index.wrapping_sub(first)).map(|&row| row as usize)))
    }

    fn solve(&mut self, x: &mut Vector<T>, _transposed: bool) -> Result<()> {
        let factor = LltRef::new(&self.symbolic, self.factor.host());
        for batch in batches(x.buffer.host_mut(), self.rows.len()) {
            factor.solve_in_place_with_conj(Conj::No, batch, Par::Seq, MemStack::new(&mut self.scratch));
        }
        Ok(())
    }

    fn capturable(&self) -> bool {
        true
    }
}
