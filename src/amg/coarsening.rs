//! From one level to the next: the patterns once, and the values as often as they change.

use std::sync::Arc;

use super::entries::Entries;
use super::level::{self, Smoother};
use super::patterns::transpose;
use super::product::{self, Right};
use super::rows;
use super::scaled::{Modes, Scaled};
use super::summary::LevelSize;
use super::tentative::Tentative;
use crate::backend::Buffer;
use crate::csr::{CsrMatrix, Pattern};
use crate::error::Result;
use crate::multigrid::Level;
use crate::real::Real;
use crate::vector::Vector;

/// The Jacobi step that smooths the prolongation, times the bound on the eigenvalues: the usual 4/3,
/// with the bound's margin taken out.
const DAMPING: f64 = 1.45;

/// The patterns of `P = (I - ω D⁻¹ A) T`, of its transpose `R`, of `A P` and of `R A P`.
pub(super) struct Coarsening {
    marks: Option<Buffer<u8>>,
    tentative: Tentative,
    prolongation: Arc<Pattern>,
    restriction: Arc<Pattern>,
    /// The place in `P` of each entry of `R`.
    sources: Buffer<u32>,
    half: Pattern,
    coarse: Arc<Pattern>,
}

pub(super) struct Coarsened<T: Real> {
    pub(super) level: Level<'static, T>,
    pub(super) size: LevelSize,
    pub(super) coarse: CsrMatrix<f64>,
    pub(super) modes: Modes,
}

impl Coarsening {
    pub(super) fn new<V: Real>(fine: &Scaled<V>) -> Result<Self> {
        let _span = tracing::debug_span!("patterns").entered();
        let (handle, a) = (fine.a.handle(), &fine.a.pattern);
        let (aggregates, marks) = fine.aggregate()?;
        let tentative = Tentative::new(handle, &aggregates, fine.modes.block, fine.modes.count)?;
        let prolongation = Arc::new(product::pattern(handle, a, marks.as_ref(), &tentative.pattern)?);
        let (restriction, sources) = transpose(handle, &prolongation)?;
        let half = product::pattern(handle, a, None, &prolongation)?;
        let coarse = Arc::new(product::pattern(handle, &restriction, None, &half)?);
        Ok(Self { marks, tentative, prolongation, restriction: Arc::new(restriction), sources, half, coarse })
    }

    /// For a matrix with the pattern and the shape of modes that this was made for. The products are in f64
    /// whatever the cycle's precision `S`, since the energies of smooth modes come from cancellation.
    pub(super) fn coarsen<V: Real, T: Real, S: Real>(
        &self,
        fine: Scaled<V>,
        dominant: bool,
    ) -> Result<Coarsened<T>> {
        let _span = tracing::debug_span!("values").entered();
        let smoother = Smoother::<T, S>::new(fine.a, [&fine.scales, &fine.diagonal], dominant)?;
        let (p, modes) = self.prolongation(&fine, smoother.bound)?;
        let Scaled { a, scales, diagonal, modes: used } = fine;
        drop((diagonal, used));

        let r = Entries { sources: Some(&self.sources), ..Entries::new(&self.restriction, &p) };
        let half =
            product::values(Entries::of(a).scaled(&scales), Right::new(&self.prolongation, &p), &self.half)?;
        let coarse = CsrMatrix::assemble(
            self.coarse.clone(),
            product::values(r, Right::new(&self.half, &half), &self.coarse)?,
        );
        drop(half);

        let rounded = |pattern: &Arc<Pattern>, values: &Vector<f64>, sources| -> Result<CsrMatrix<S>> {
            let mut matrix = CsrMatrix::assemble(pattern.clone(), Vector::zeros(a.handle(), p.len())?);
            matrix.gather_values(values, sources)?;
            Ok(matrix)
        };
        let transfers =
            [rounded(&self.prolongation, &p, None)?, rounded(&self.restriction, &p, Some(&self.sources))?];
        // Where the diagonal dominates, a third step would cost more than it gains.
        let degree = if dominant { 2 } else { 3 };
        let size = LevelSize {
            rows: a.shape().0,
            entries: a.nnz(),
            prolongation_entries: p.len(),
            bytes_read: 2 * degree * smoother.bytes() + transfers[0].bytes() + transfers[1].bytes(),
        };
        Ok(Coarsened { level: level::new(smoother, degree, transfers, scales)?, size, coarse, modes })
    }

    /// The values of `P`, and the coarse modes.
    fn prolongation<V: Real>(&self, fine: &Scaled<V>, bound: f64) -> Result<(Vector<f64>, Modes)> {
        let (t, mut values) = self.tentative.fit(&fine.modes.values)?;
        let filtered = Entries { marks: self.marks.as_ref(), ..fine.entries() };
        let [factors, own] = rows::damp(filtered, [&fine.diagonal, &fine.modes.values], [DAMPING, bound])?;
        let jacobi = Entries { factors: Some([&factors, &fine.scales]), diagonal: Some(&own), ..filtered };
        let mut p = product::values(
            jacobi,
            Right::new(&self.tentative.pattern, &t).with_rows_up_to(fine.modes.count),
            &self.prolongation,
        )?;
        // Smoothing can nearly cancel a rough column, whose energy would then pass for a null vector's.
        rows::normalise((&self.restriction, &self.sources), &mut p, &mut values)?;
        Ok((p, Modes { values, count: fine.modes.count, block: fine.modes.count }))
    }
}
