//! Sparse QR on the host, for vectors on any device. It works in f64 whatever their precision.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::sparse::linalg::SupernodalThreshold;
use faer::sparse::linalg::qr::{QrRef, QrSymbolicParams, SymbolicQr, factorize_symbolic_qr};
use faer::{Conj, Par};

use super::budget::Budget;
use super::engine::{BATCH, Engine, Pivots};
use super::scaling::Scaled;
use super::with_faer::{batches, faer_error, scratch};
use crate::backend::cpu::parallelism;
use crate::error::{Error, Result};
use crate::host::transversal::has_full_structural_rank;
use crate::host::{HostMatrix, faer_transpose, transpose};
use crate::real::Real;
use crate::vector::Vector;

pub(super) struct HostQr {
    /// Of the matrix and of its transpose, since faer solves with neither's transpose.
    sides: [Side; 2],
    staging: Vec<f64>,
}

struct Side {
    symbolic: SymbolicQr<u32>,
    indices: Vec<u32>,
    values: Vec<f64>,
    scratch: MemBuffer,
}

impl HostQr {
    pub(super) fn new(budget: Budget, a: &HostMatrix<f64>) -> Result<Self> {
        // faer's solve would panic.
        if !has_full_structural_rank(a) {
            return Err(Error::Singular { row: None });
        }
        // Without supernodes, faer takes quadratic time on a chain of rows.
        let parameters = QrSymbolicParams {
            supernodal_flop_ratio_threshold: SupernodalThreshold::FORCE_SUPERNODAL,
            ..Default::default()
        };
        let analyse = |by_columns| factorize_symbolic_qr(faer_transpose(by_columns).symbolic(), parameters);
        let [first, second] = [&transpose(a), a].map(|by_columns| analyse(by_columns).map_err(faer_error));
        let both = [first?, second?];
        let bytes = both.iter().map(|side| 8 * side.len_val() as u128 + 4 * side.len_idx() as u128).sum();
        budget.require_on_host("the sparse QR factors", bytes)?;
        let [first, second] = both.map(Side::new);
        Ok(Self { sides: [first?, second?], staging: Vec::new() })
    }

    fn factor_on_host(&mut self, a: &HostMatrix<f64>) -> Result<()> {
        self.sides[0].factor(&transpose(a))?;
        self.sides[1].factor(a)
    }
}

impl Side {
    fn new(symbolic: SymbolicQr<u32>) -> Result<Self> {
        Ok(Self {
            indices: vec![0; symbolic.len_idx()],
            values: vec![0.0; symbolic.len_val()],
            scratch: scratch(symbolic.solve_in_place_scratch::<f64>(BATCH, Par::Seq))?,
            symbolic,
        })
    }

    fn factor(&mut self, by_columns: &HostMatrix<f64>) -> Result<()> {
        let threads = parallelism(self.symbolic.nrows());
        let mut scratch =
            scratch(self.symbolic.factorize_numeric_qr_scratch::<f64>(threads, Default::default()))?;
        let (a, stack) = (faer_transpose(by_columns), MemStack::new(&mut scratch));
        self.symbolic.factorize_numeric_qr(
            &mut self.indices,
            &mut self.values,
            a,
            threads,
            stack,
            Default::default(),
        );
        Ok(())
    }

    fn solve(&mut self, columns: &mut [f64]) {
        // SAFETY: an engine solves only after `factor`, which has filled both arrays for this analysis.
        let factors = unsafe { QrRef::new_unchecked(&self.symbolic, &self.indices, &self.values) };
        for batch in batches(columns, self.symbolic.nrows()) {
            factors.solve_in_place_with_conj(Conj::No, batch, Par::Seq, MemStack::new(&mut self.scratch));
        }
    }
}

impl<T: Real> Engine<T> for HostQr {
    /// A zero on the diagonal of R passes here, and shows in the condition estimate.
    fn factor(&mut self, s: Scaled<T>) -> Result<Pivots> {
        self.factor_on_host(&s.to_host()?).and(Ok(Pivots::Good))
    }

    fn solve(&mut self, x: &mut Vector<T>, transposed: bool) -> Result<()> {
        let mut columns = x.to_vec()?;
        self.staging.clear();
        self.staging.extend(columns.iter().map(|value| value.widen()));
        self.sides[usize::from(transposed)].solve(&mut self.staging);
        columns.iter_mut().zip(&self.staging).for_each(|(value, &solved)| *value = T::of(solved));
        x.copy_from_slice(&columns)
    }

    fn capturable(&self) -> bool {
        false
    }
}
