//! From one level to the next: the patterns once, and the values as often as they change.

use std::sync::Arc;

use super::level::{self, Smoother};
use super::rows;
use super::scaled::{Modes, Scaled};
use super::summary::LevelSize;
use super::tentative::Tentative;
use crate::backend::Buffer;
use crate::csr::product::{self, Right};
use crate::csr::{CsrMatrix, Entries, Pattern};
use crate::error::{Error, Result};
use crate::handle::Handle;
use crate::multigrid::Level;
use crate::real::Real;
use crate::vector::Vector;

/// `ω` times the bound on the eigenvalues of `D⁻¹ A`. It is the usual 4/3, raised by the bound's safety margin.
const DAMPING: f64 = 1.45;
/// Coarse matrices with fewer entries are cheap however dense.
const FEW_ENTRIES: usize = 1 << 16;

/// The parts of the smoothed prolongation `P = (I - ω D⁻¹ A) T` that new values can reuse.
pub(super) struct Coarsening {
    /// For each entry of `A`, whether the filtered matrix keeps it.
    marks: Buffer<u8>,
    /// Longer rows of `A` leave their rows of `T` as they are.
    longest: usize,
    tentative: Tentative,
    products: Products,
}

/// The patterns of `P`, of its transpose `R`, of `A P` and of `R A P`.
struct Products {
    prolongation: Arc<Pattern>,
    restriction: Arc<Pattern>,
    /// The place in `P` of each entry of `R`.
    sources: Buffer<u32>,
    a_p: Pattern,
    coarse: Arc<Pattern>,
}

pub(super) struct Coarsened<T: Real> {
    pub(super) level: Level<'static, T>,
    pub(super) size: LevelSize,
    pub(super) coarse: CsrMatrix<f64>,
    pub(super) modes: Modes,
}

impl Products {
    fn new(handle: &Handle, a: &Pattern, marks: &Buffer<u8>, tentative: &Pattern) -> Result<Self> {
        let prolongation = Arc::new(product::pattern(handle, a, Some(marks), tentative)?);
        let (restriction, sources) = prolongation.transpose(handle)?;
        let a_p = product::pattern(handle, a, None, &prolongation)?;
        let coarse = Arc::new(product::pattern(handle, &restriction, None, &a_p)?);
        Ok(Self { prolongation, restriction: Arc::new(restriction), sources, a_p, coarse })
    }
}

impl Coarsening {
    pub(super) fn new<V: Real>(fine: &Scaled<V>) -> Result<Self> {
        let _span = tracing::debug_span!("patterns").entered();
        let (handle, a) = (fine.a.handle(), &fine.a.pattern);
        let (aggregates, marks) = fine.aggregate()?;
        let tentative = Tentative::new(handle, &aggregates, fine.modes.block, fine.modes.count)?;
        let initialise = marks.is_none();
        let mut marks = marks.map_or_else(|| Buffer::zeros(handle.context(), a.indices.len()), Ok)?;
        let mut products = |longest| {
            rows::weaken_long_rows(handle, a, longest, &mut marks, initialise)?;
            Products::new(handle, a, &marks, &tentative.pattern).map(|products| (longest, products))
        };
        // Smoothing a very long row would couple all its neighbours' aggregates, so such rows stay unsmoothed. If the
        // coarse matrix still fills in, as for a random graph, all do.
        let most = FEW_ENTRIES.max(2 * a.indices.len());
        let (longest, products) = match products(64.max(8 * a.mean_row_length())) {
            Ok(smoothed) if smoothed.1.coarse.indices.len() <= most => smoothed,
            dense @ (Ok(_) | Err(Error::TooLarge { .. } | Error::OutOfMemory { .. })) => {
                drop(dense);
                products(0)?
            }
            Err(error) => return Err(error),
        };
        Ok(Self { marks, longest, tentative, products })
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
        let (patterns, (p, modes)) = (&self.products, self.prolongation(&fine, smoother.bound)?);
        let Scaled { a, scales, diagonal, modes: used } = fine;
        drop((diagonal, used));

        let r = Entries { sources: Some(&patterns.sources), ..Entries::new(&patterns.restriction, &p) };
        let a_p = product::values(
            Entries::of(a).scaled(&scales),
            Right::new(&patterns.prolongation, &p),
            &patterns.a_p,
        )?;
        let coarse = CsrMatrix::assemble(
            patterns.coarse.clone(),
            product::values(r, Right::new(&patterns.a_p, &a_p), &patterns.coarse)?,
        );
        drop(a_p);

        let rounded = |pattern: &Arc<Pattern>, values: &Vector<f64>, sources| -> Result<CsrMatrix<S>> {
            let mut matrix = CsrMatrix::assemble(pattern.clone(), Vector::zeros(a.handle(), p.len())?);
            matrix.gather_values(values, sources)?;
            Ok(matrix)
        };
        let transfers = [
            rounded(&patterns.prolongation, &p, None)?,
            rounded(&patterns.restriction, &p, Some(&patterns.sources))?,
        ];
        // For a nearly diagonally dominant matrix, a third smoothing step costs more than it gains.
        let degree = if dominant { 2 } else { 3 };
        let size = LevelSize {
            rows: a.shape().0,
            nnz: a.nnz(),
            prolongation_nnz: p.len(),
            bytes_read: 2 * degree * smoother.bytes() + transfers[0].bytes() + transfers[1].bytes(),
        };
        Ok(Coarsened { level: level::new(smoother, degree, transfers, scales)?, size, coarse, modes })
    }

    /// The values of `P`, and the coarse modes.
    fn prolongation<V: Real>(&self, fine: &Scaled<V>, bound: f64) -> Result<(Vector<f64>, Modes)> {
        let (patterns, (t, mut values)) = (&self.products, self.tentative.fit(&fine.modes.values)?);
        let filtered = Entries { marks: Some(&self.marks), ..fine.entries() };
        let [factors, own] =
            rows::damp(filtered, [&fine.diagonal, &fine.modes.values], [DAMPING, bound], self.longest)?;
        let jacobi = Entries { factors: Some([&factors, &fine.scales]), diagonal: Some(&own), ..filtered };
        let mut p = product::values(
            jacobi,
            Right::new(&self.tentative.pattern, &t).with_rows_up_to(fine.modes.count),
            &patterns.prolongation,
        )?;
        // Smoothing can nearly cancel a rough column, whose energy would then pass for a null vector's.
        rows::normalise((&patterns.restriction, &patterns.sources), &mut p, &mut values)?;
        Ok((p, Modes { values, count: fine.modes.count, block: fine.modes.count }))
    }
}
