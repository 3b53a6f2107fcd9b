//! Sparse Cholesky in a given order of elimination.

use std::sync::Arc;

use faer::linalg::cholesky::llt::factor::LltError;
use faer::perm::PermRef;
use faer::sparse::linalg::cholesky::supernodal::SupernodalLltRef;
use faer::sparse::linalg::cholesky::{
    LltRef, SymbolicCholesky, SymbolicCholeskyRaw, SymmetricOrdering, factorize_symbolic_cholesky,
};
use faer::traits::ComplexField;
use faer::{Conj, Par, Side};
use num_complex::Complex64;

use crate::{
    Compressed, Error, Factorization, LogDeterminant, Number, Pattern, Pivots, Scratch, ScratchSize,
    columns_of, parallelism, product_of, zeros,
};

/// The symbolic factorisation, which any number of numeric ones may share.
pub struct CholeskyAnalysis {
    symbolic: SymbolicCholesky<u32>,
    permutation: Vec<u32>,
}

impl CholeskyAnalysis {
    /// For a lower triangle with its whole diagonal. `permutation` lists the rows in the order of their elimination.
    pub fn new(lower: Pattern, permutation: Vec<u32>) -> Result<Self, Error> {
        let mut inverse = vec![0; permutation.len()];
        permutation.iter().zip(0..).for_each(|(&row, step)| inverse[row as usize] = step);
        let ordering = SymmetricOrdering::Custom(PermRef::new_checked(&permutation, &inverse, lower.order()));
        let symbolic =
            factorize_symbolic_cholesky(lower.as_transpose(), Side::Upper, ordering, Default::default());
        Ok(Self { symbolic: symbolic.map_err(Error::of)?, permutation })
    }

    /// The numbers that a factor stores, with the zeros in its supernodes.
    pub fn factor_len(&self) -> usize {
        self.symbolic.len_val()
    }

    /// The rows in the order of their elimination.
    pub fn permutation(&self) -> &[u32] {
        &self.permutation
    }
}

pub(crate) struct Cholesky<T> {
    analysis: Arc<CholeskyAnalysis>,
    factor: Vec<T>,
}

impl<T: Clone + Default> Cholesky<T> {
    pub(crate) fn new(analysis: Arc<CholeskyAnalysis>) -> Result<Self, Error> {
        Ok(Self { factor: zeros(analysis.factor_len())?, analysis })
    }
}

impl<T: ComplexField + Number> Factorization<T> for Cholesky<T> {
    fn factor_scratch(&self) -> ScratchSize {
        let symbolic = &self.analysis.symbolic;
        ScratchSize(
            symbolic.factorize_numeric_llt_scratch::<T>(parallelism(symbolic.nrows()), Default::default()),
        )
    }

    fn factor(&mut self, a: Compressed<T>, scratch: &mut Scratch) -> Result<Pivots, Error> {
        let CholeskyAnalysis { symbolic, permutation } = &*self.analysis;
        // faer reads only the upper side, which in the transpose is our lower triangle.
        let result = symbolic.factorize_numeric_llt(
            &mut self.factor,
            a.as_transpose(),
            Side::Upper,
            Default::default(),
            parallelism(symbolic.nrows()),
            scratch.stack(),
            Default::default(),
        );
        let Err(LltError::NonPositivePivot { index }) = result else { return Ok(Pivots::Good) };
        // faer counts from 1 in its simplicial code and from 0 in its supernodal code.
        let first = usize::from(matches!(symbolic.raw(), SymbolicCholeskyRaw::Simplicial(_)));
        Ok(Pivots::Bad(permutation.get(index.wrapping_sub(first)).map(|&row| row as usize)))
    }

    fn solve_scratch(&self, columns: usize) -> ScratchSize {
        ScratchSize(self.analysis.symbolic.solve_in_place_scratch::<T>(columns, Par::Seq))
    }

    fn solve(&self, x: &mut [T], transposed: bool, scratch: &mut Scratch) {
        let symbolic = &self.analysis.symbolic;
        let x = columns_of(x, symbolic.nrows());
        // What was factored is the transpose, which is the conjugate.
        let conjugates = if transposed { Conj::No } else { Conj::Yes };
        LltRef::new(symbolic, &self.factor).solve_in_place_with_conj(
            conjugates,
            x,
            Par::Seq,
            scratch.stack(),
        );
    }

    fn determinant(&self) -> Option<LogDeterminant<Complex64>> {
        let mut roots: Vec<T> = Vec::with_capacity(self.analysis.permutation.len());
        match self.analysis.symbolic.raw() {
            SymbolicCholeskyRaw::Simplicial(symbolic) => {
                let starts = &symbolic.col_ptr()[..symbolic.ncols()];
                roots.extend(starts.iter().map(|&start| self.factor[start as usize]));
            }
            SymbolicCholeskyRaw::Supernodal(symbolic) => {
                for index in 0..symbolic.n_supernodes() {
                    let panel = SupernodalLltRef::new(symbolic, &self.factor).supernode(index).val();
                    roots.extend((0..panel.ncols()).map(|k| panel[(k, k)]));
                }
            }
        }
        Some(product_of(roots.into_iter().map(|root| root.real_dot(root)), false))
    }
}
