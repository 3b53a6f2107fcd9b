//! The engines that faer runs on the host.

use std::sync::Arc;

use cudirect_analysis::{has_full_structural_rank, is_dense};
use cudirect_faer::{
    CholeskyAnalysis, Compressed, Factorization, LuAnalysis, Pattern, QrAnalysis, Scratch, ScratchSize,
    SparseQr,
};

use super::budget::Budget;
use super::engine::{Determinant, Engine, Pivots, RHS_BLOCK, Size};
use super::scaling::Scaled;
use crate::backend::{Reservation, refuse_in_graph, require_host_memory, threads};
use crate::csr::CsrMatrix;
use crate::csr::host::HostMatrix;
use crate::error::{Error, Result};
use crate::handle::Handle;
use crate::real::reciprocal_power_of_two;
use crate::scalar::{Number, Scalar};
use crate::vector::Vector;

/// `F` is the precision of the factors.
pub(super) struct HostEngine<F: Scalar> {
    factors: Box<dyn Factorization<F>>,
    order: usize,
    solve_scratch: Scratch,
    /// A block of right-hand sides in that precision.
    columns: Vec<F>,
    /// Set where the engine is the CPU backend's twin of one on a GPU. Its factors then count as the handle's memory,
    /// and it may run inside a graph.
    on_device: Option<Reservation>,
    inverse_pays_up_to: usize,
}

/// For the CPU backend.
pub(super) fn cholesky<F: Scalar>(handle: &Handle, analysis: Arc<CholeskyAnalysis>) -> Result<HostEngine<F>> {
    let (order, on_device) = (analysis.permutation().len(), reserve::<F>(handle, analysis.factor_len())?);
    Ok(HostEngine { on_device, ..HostEngine::new(F::cholesky(analysis).map_err(Error::of_faer)?, order)? })
}

/// For the CPU backend.
pub(super) fn dense_lu<T: Scalar>(handle: &Handle, order: usize) -> Result<HostEngine<T>> {
    let on_device = reserve::<T>(handle, order * order)?;
    let engine = HostEngine::new(T::dense_lu(order).map_err(Error::of_faer)?, order)?;
    // Both read n² numbers, so the product gains only its threads while the matrix is in cache.
    Ok(HostEngine { on_device, inverse_pays_up_to: 1024, ..engine })
}

/// For vectors on any device. Its size is the bound that holds for any pivots, since faer does not tell the true one.
pub(super) fn sparse_lu<T: Scalar>(budget: Budget, a: &CsrMatrix<T>) -> Result<(Size, Box<dyn Engine<T>>)> {
    a.pattern.require_on_host("the analysis", [128, 48])?;
    let (offsets, indices) = (a.pattern.offsets.to_vec()?, a.pattern.indices.to_vec()?);
    let whole = Pattern { offsets: &offsets, indices: &indices };
    let thinned = without_dense_rows(whole);
    let analysis = LuAnalysis::new(whole, thinned.is_some()).map_err(Error::of_faer)?;
    // Dense rows fill the factors only as early pivots, which is rare; a user's budget must hold even then.
    let counted = thinned.as_ref().filter(|_| budget.limit.is_none());
    let counted = counted.map_or(whole, |(offsets, indices)| Pattern { offsets, indices });
    let entries = analysis.entries_bound(counted).map_err(Error::of_faer)?;
    let size = Size { entries: entries as u64, bytes: entries * size_of::<T>() as u128 };
    budget.require_on_host("the sparse LU factors", size.bytes)?;
    Ok((size, Box::new(HostEngine::new(T::sparse_lu(analysis), whole.order())?)))
}

/// For vectors on any device. It works in f64 whatever their precision.
pub(super) fn sparse_qr<T: Scalar>(budget: Budget, a: &CsrMatrix<T>) -> Result<(Size, Box<dyn Engine<T>>)> {
    a.pattern.require_on_host("the analysis", [256, 64])?;
    let (offsets, indices) = (a.pattern.offsets.to_vec()?, a.pattern.indices.to_vec()?);
    let pattern = Pattern { offsets: &offsets, indices: &indices };
    if !has_full_structural_rank(pattern) {
        return Err(Error::Singular { row: None });
    }
    let analysis = QrAnalysis::new(pattern).map_err(Error::of_faer)?;
    let size = Size { entries: analysis.entries(), bytes: analysis.bytes(size_of::<T::Wide>()) };
    budget.require_on_host("the sparse QR factors", size.bytes)?;
    Ok((
        size,
        Box::new(HostEngine::new(T::Wide::sparse_qr(analysis).map_err(Error::of_faer)?, pattern.order())?),
    ))
}

impl<F: Scalar> HostEngine<F> {
    fn new(factors: Box<dyn Factorization<F>>, order: usize) -> Result<Self> {
        let solve_scratch = scratch(factors.solve_scratch(RHS_BLOCK))?;
        Ok(Self {
            factors,
            order,
            solve_scratch,
            columns: Vec::new(),
            on_device: None,
            inverse_pays_up_to: 0,
        })
    }

    fn solve_on_host<T: Scalar>(&mut self, x: &mut [T], transposed: bool) {
        for block in x.chunks_mut(self.order * RHS_BLOCK) {
            let mut scales = [1.0; RHS_BLOCK];
            self.columns.clear();
            for (column, scale) in block.chunks(self.order).zip(&mut scales) {
                // A column must be brought into the range of a narrower type.
                if F::EPSILON > T::EPSILON {
                    let largest = column.iter().fold(0.0, |largest, value| value.magnitude().max(largest));
                    *scale = reciprocal_power_of_two::<f64>(largest);
                }
                self.columns.extend(column.iter().map(|value| value.widen().times(*scale).convert::<F>()));
            }
            self.factors.solve(&mut self.columns, transposed, &mut self.solve_scratch);
            for ((column, solved), scale) in
                block.chunks_mut(self.order).zip(self.columns.chunks(self.order)).zip(scales)
            {
                column
                    .iter_mut()
                    .zip(solved)
                    .for_each(|(value, solved)| *value = solved.widen().times(scale.recip()).convert());
            }
        }
    }
}

impl<T: Scalar, F: Scalar> Engine<T> for HostEngine<F> {
    fn factor(&mut self, s: Scaled<T>) -> Result<Pivots> {
        let a: HostMatrix<F> = s.to_host()?;
        let pattern = Pattern { offsets: a.indptr().into_raw_storage(), indices: a.indices() };
        let mut scratch = scratch(self.factors.factor_scratch())?;
        self.factors.factor(Compressed { pattern, values: a.data() }, &mut scratch).map_err(Error::of_faer)
    }

    fn solve(&mut self, x: &mut Vector<T>, transposed: bool) -> Result<()> {
        if self.on_device.is_none() {
            refuse_in_graph("reading back to the host")?;
        }
        if let Some(x) = x.buffer.on_cpu_mut() {
            self.solve_on_host(x, transposed);
            return Ok(());
        }
        let mut copy = x.to_vec()?;
        self.solve_on_host(&mut copy, transposed);
        x.copy_from_slice(&copy)
    }

    fn determinant(&self) -> Result<Option<Determinant>> {
        Ok(self.factors.determinant())
    }

    fn capturable(&self) -> bool {
        self.on_device.is_some()
    }

    fn epsilon(&self) -> f64 {
        F::EPSILON.max(T::EPSILON)
    }

    fn inverse_pays_up_to(&self) -> usize {
        self.inverse_pays_up_to
    }
}

fn reserve<F>(handle: &Handle, len: usize) -> Result<Option<Reservation>> {
    refuse_in_graph("allocating")?;
    Ok(Some(handle.context().ledger.reserve(len * size_of::<F>())))
}

fn scratch(size: ScratchSize) -> Result<Scratch> {
    threads::prepare_for_products()?;
    require_host_memory("the scratch of the factorisation", size.bytes() as u128)?;
    Scratch::new(size).map_err(Error::of_faer)
}

/// The offsets and indices without the rows that the column ordering also sets aside, if there are any.
fn without_dense_rows(a: Pattern) -> Option<(Vec<u32>, Vec<u32>)> {
    let dense = |row: usize| is_dense(a.row(row).len(), a.order());
    (0..a.order()).any(dense).then(|| {
        let (mut offsets, mut indices) = (vec![0], Vec::new());
        for row in 0..a.order() {
            if !dense(row) {
                indices.extend(&a.indices[a.row(row)]);
            }
            offsets.push(indices.len() as u32);
        }
        (offsets, indices)
    })
}
