//! Sparse LU with partial pivoting, in the column order of COLAMD.

use faer::dyn_stack::StackReq;
use faer::sparse::linalg::lu::{LuRef, LuSymbolicParams, NumericLu, SymbolicLu, factorize_symbolic_lu};
use faer::sparse::linalg::{LuError, SupernodalThreshold, qr};
use faer::traits::ComplexField;
use faer::{Conj, Par};

use crate::{
    Compressed, Error, Factorization, Number, Pattern, Pivots, Scratch, ScratchSize, columns_of, parallelism,
};

/// The column ordering and the symbolic factorisation.
pub struct LuAnalysis(SymbolicLu<u32>);

impl LuAnalysis {
    /// A matrix that `has_dense_rows` gets no supernodes: they follow the pattern of AᵀA, which one such row fills.
    pub fn new(a: Pattern, has_dense_rows: bool) -> Result<Self, Error> {
        let mut parameters = LuSymbolicParams::default();
        if has_dense_rows {
            parameters.supernodal_flop_ratio_threshold = SupernodalThreshold::FORCE_SIMPLICIAL;
        }
        factorize_symbolic_lu(a.by_columns().pattern(), parameters).map(Self).map_err(Error::of)
    }

    /// The most entries in the factors of `a`, or of some of its rows, under this column ordering.
    ///
    /// Whatever the pivots, L and U each fit in the pattern of the Cholesky factor of AᵀA (George and Ng).
    pub fn entries_bound(&self, a: Pattern) -> Result<u128, Error> {
        let (n, order) = (a.order(), Some(self.0.col_perm()));
        let mut scratch = Scratch::new(ScratchSize(StackReq::any_of(&[
            qr::col_etree_scratch::<u32>(n, n),
            qr::postorder_scratch::<u32>(n),
            qr::column_counts_aat_scratch::<u32>(n, n),
        ])))?;
        let stack = scratch.stack();
        let [mut parents, mut postorder, mut counts, mut first_columns] = std::array::from_fn(|_| vec![0; n]);
        let tree = qr::col_etree(a.by_columns().pattern(), order, &mut parents, stack);
        qr::postorder(&mut postorder, tree, stack);
        qr::column_counts_ata(
            &mut counts,
            &mut first_columns,
            a.as_transpose(),
            order,
            tree,
            &postorder,
            stack,
        );
        Ok(2 * counts.into_iter().map(u128::from).sum::<u128>())
    }
}

pub(crate) struct Lu<T> {
    symbolic: SymbolicLu<u32>,
    numeric: NumericLu<u32, T>,
}

impl<T> Lu<T> {
    pub(crate) fn new(LuAnalysis(symbolic): LuAnalysis) -> Self {
        Self { symbolic, numeric: NumericLu::new() }
    }
}

impl<T: ComplexField + Number> Factorization<T> for Lu<T> {
    fn factor_scratch(&self) -> ScratchSize {
        let threads = parallelism(self.symbolic.nrows());
        ScratchSize(self.symbolic.factorize_numeric_lu_scratch::<T>(threads, Default::default()))
    }

    fn factor(&mut self, a: Compressed<T>, scratch: &mut Scratch) -> Result<Pivots, Error> {
        let (a, threads) = (a.by_columns(), parallelism(self.symbolic.nrows()));
        let Self { symbolic, numeric } = self;
        match symbolic.factorize_numeric_lu(numeric, a.matrix(), threads, scratch.stack(), Default::default())
        {
            Ok(_) => Ok(Pivots::Good),
            Err(LuError::SymbolicSingular { .. }) => Ok(Pivots::Bad(None)),
            Err(LuError::Generic(error)) => Err(Error::of(error)),
        }
    }

    fn solve_scratch(&self, columns: usize) -> ScratchSize {
        let plain = self.symbolic.solve_in_place_scratch::<T>(columns, Par::Seq);
        ScratchSize(plain.or(self.symbolic.solve_transpose_in_place_scratch::<T>(columns, Par::Seq)))
    }

    fn solve(&self, x: &mut [T], transposed: bool, scratch: &mut Scratch) {
        let (factors, x) =
            (LuRef::new_unchecked(&self.symbolic, &self.numeric), columns_of(x, self.symbolic.nrows()));
        if transposed {
            factors.solve_transpose_in_place_with_conj(Conj::No, x, Par::Seq, scratch.stack());
        } else {
            factors.solve_in_place_with_conj(Conj::No, x, Par::Seq, scratch.stack());
        }
    }
}
