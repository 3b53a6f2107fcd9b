//! Multifrontal LDLᵀ and LU on the CPU, with the tree, the layout and the pivoting of the GPU's.
//!
//! Only the diagonal tiles are inverted, since substitution by tiles keeps a processor as busy as a product does.

mod border;
mod factor;
mod inversion;
mod plan;
mod solve;

use std::sync::Arc;

use cudirect_analysis::FailedPivot;
use cudirect_faer::Pivot;
pub(in crate::direct) use plan::CpuPlan;
use plan::{MIRRORED, UNUSED};

use super::pivots;
use crate::backend::{Reservation, cpu, refuse_in_graph, threads};
use crate::csr::CsrMatrix;
use crate::direct::engine::{Bordered, Counts, Determinant, Engine, Inversion, Pivots, RHS_BLOCK, Room};
use crate::direct::scaling::{Scaled, Scaling};
use crate::error::Result;
use crate::scalar::{Number, Scalar, same};
use crate::vector::Vector;

/// `F` is the precision of the factor.
pub(in crate::direct) struct CpuFronts<F: Scalar> {
    plan: Arc<CpuPlan>,
    factor: Vec<F>,
    /// For each entry of the matrix, its place in the factor.
    places: Vec<u64>,
    pivots: Vec<Pivot>,
    /// Those that the user has declared, in the order of elimination.
    signs: Option<Vec<i8>>,
    /// As in the last scaling.
    hermitian: bool,
    _reservation: Reservation,
}

impl<F: Scalar> CpuFronts<F> {
    pub(in crate::direct) fn new<T: Scalar>(
        plan: Arc<CpuPlan>,
        a: &CsrMatrix<T>,
        signs: Option<Vec<i8>>,
    ) -> Result<Self> {
        refuse_in_graph("allocating")?;
        threads::prepare_for_products()?;
        let bytes = plan.factor_len() * size_of::<F>() + plan.bytes_beside_factor(a.nnz(), size_of::<F>());
        let _reservation = a.handle().context().ledger.reserve(bytes);
        // Zeros cost nothing until they are written, which all threads do together.
        let (factor, mut places) = (vec![F::zero(); plan.factor_len()], vec![0; a.nnz()]);
        plan.place(&a.pattern, &mut places);
        Ok(Self {
            pivots: vec![Pivot::default(); a.shape().0],
            plan,
            factor,
            places,
            signs,
            hermitian: false,
            _reservation,
        })
    }

    /// `[L11⁻¹; -L21 L11⁻¹]` of the forward sweep or of the backward one, row after row, as a GPU stores it.
    fn inverted_panel(&self, index: usize, backward: bool) -> Vec<F> {
        let (shape, side) = (self.plan.shape(index), usize::from(backward) * (self.plan.layout.sides() - 1));
        let mut panel = vec![F::zero(); shape.height * shape.width];
        panel.iter_mut().step_by(shape.width + 1).take(shape.width).for_each(|entry| *entry = F::one());
        F::sweep_front(shape, &self.factor[self.plan.panel(side, index)], &mut panel, false);
        panel.iter_mut().for_each(|entry| *entry = entry.conjugate_if(backward && self.hermitian));
        panel
    }

    /// Whether this pivot has a minus sign between the sweeps.
    fn is_negative(&self, pivot: usize) -> bool {
        self.plan.layout.sides() == 1 && self.pivots[pivot].value < 0.0
    }
}

impl<T: Scalar, F: Scalar> Engine<T> for CpuFronts<F> {
    fn factor(&mut self, s: Scaled<T>) -> Result<Pivots> {
        self.hermitian = s.scaling.hermitian;
        let (factor, mut places) = (&mut self.factor, self.places.iter());
        let (rows, columns) = (s.scaling.rows.buffer.host(), s.scaling.columns.buffer.host());
        cpu::for_pieces(factor, 16 * cpu::PIECE, |_, piece| piece.fill(F::zero()));
        for (i, scale) in rows.iter().enumerate() {
            for ((j, value), &place) in
                s.a.host_row(i).zip(&mut places).filter(|(_, place)| **place != UNUSED)
            {
                let value = value.widen().conjugate_if(self.hermitian && place >= MIRRORED);
                factor[(place % MIRRORED) as usize] =
                    (value * scale.real_part() * columns[j].real_part()).convert();
            }
        }
        self.factor_fronts(s.least_pivot);
        Ok(Pivots::Good)
    }

    fn solve(&mut self, x: &mut Vector<T>, transposed: bool) -> Result<()> {
        for block in x.buffer.host_mut().chunks_mut(self.pivots.len() * RHS_BLOCK) {
            self.solve_block(block, transposed);
        }
        Ok(())
    }

    fn capturable(&self) -> bool {
        true
    }

    fn epsilon(&self) -> f64 {
        F::EPSILON
    }

    fn determinant(&self) -> Result<Option<Determinant>> {
        Ok(Some(pivots::determinant(&self.plan.tree, &self.pivots, self.plan.layout.sides() == 1)))
    }

    fn has_panels(&self) -> bool {
        F::NAME == T::NAME
    }

    fn invert_selected(&mut self, s: Scaled<T>, pass: Inversion<T>, room: Room) -> Result<f64> {
        same::<CpuFronts<T>>(self).expect("it has panels").select(s, pass, room)
    }

    fn complement(
        &mut self,
        scaling: &Scaling<T>,
        whole: Bordered<T>,
        out: &mut Vector<T>,
        room: Room,
    ) -> Result<()> {
        same::<CpuFronts<T>>(self).expect("it has panels").eliminate_from(scaling, whole, out, room)
    }

    fn counts(&self) -> Result<Counts> {
        let count = |counts: fn(&&Pivot) -> bool| self.pivots.iter().filter(counts).count();
        Ok(Counts {
            negative: count(|pivot| pivot.value < 0.0),
            perturbed: count(|pivot| pivot.is_perturbed),
        })
    }

    fn failures(&self) -> Result<Vec<FailedPivot>> {
        Ok(pivots::failures(&self.plan.tree, &self.pivots))
    }
}
