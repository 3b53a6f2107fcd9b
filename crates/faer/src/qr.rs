//! Sparse QR in double precision. faer has no transposed solve with it, so the transpose is factored too.

use faer::sparse::linalg::SupernodalThreshold;
use faer::sparse::linalg::qr::{QrRef, QrSymbolicParams, SymbolicQr, factorize_symbolic_qr};
use faer::traits::ComplexField;
use faer::{Conj, Par};
use num_complex::Complex64;

use crate::{
    Compressed, Error, Factorization, Number, Pattern, Pivots, Scratch, ScratchSize, columns_of, parallelism,
    zeros,
};

/// The symbolic factorisations of a matrix and of its transpose.
pub struct QrAnalysis([SymbolicQr<u32>; 2]);

impl QrAnalysis {
    /// The pattern must have full structural rank, or solves panic.
    pub fn new(a: Pattern) -> Result<Self, Error> {
        // Without supernodes, faer takes quadratic time on a chain of rows.
        let parameters = QrSymbolicParams {
            supernodal_flop_ratio_threshold: SupernodalThreshold::FORCE_SUPERNODAL,
            ..Default::default()
        };
        let analyse = |pattern| factorize_symbolic_qr(pattern, parameters).map_err(Error::of);
        let by_columns = a.by_columns();
        Ok(Self([analyse(by_columns.pattern())?, analyse(a.as_transpose())?]))
    }

    /// The numbers in both factorisations.
    pub fn entries(&self) -> u64 {
        self.0.iter().map(|symbolic| symbolic.len_val() as u64).sum()
    }

    /// What the factors take, with numbers of this size.
    pub fn bytes(&self, number: usize) -> u128 {
        self.0
            .iter()
            .map(|symbolic| number as u128 * symbolic.len_val() as u128 + 4 * symbolic.len_idx() as u128)
            .sum()
    }

    fn allocate<T: ComplexField + Number>(self) -> Result<Box<dyn Factorization<T>>, Error> {
        let [plain, transposed] = self.0.map(|symbolic| {
            Ok(Factors { indices: zeros(symbolic.len_idx())?, values: zeros(symbolic.len_val())?, symbolic })
        });
        Ok(Box::new(Qr { both: [plain?, transposed?], is_factored: false }))
    }
}

/// A number type for which QR is compiled.
pub trait SparseQr: Sized {
    /// Room for the factors.
    fn sparse_qr(analysis: QrAnalysis) -> Result<Box<dyn Factorization<Self>>, Error>;
}

impl SparseQr for f64 {
    #[inline(never)]
    fn sparse_qr(analysis: QrAnalysis) -> Result<Box<dyn Factorization<Self>>, Error> {
        analysis.allocate()
    }
}

impl SparseQr for Complex64 {
    #[inline(never)]
    fn sparse_qr(analysis: QrAnalysis) -> Result<Box<dyn Factorization<Self>>, Error> {
        analysis.allocate()
    }
}

struct Qr<T> {
    /// The factors of the matrix, and of its transpose.
    both: [Factors<T>; 2],
    is_factored: bool,
}

struct Factors<T> {
    symbolic: SymbolicQr<u32>,
    indices: Vec<u32>,
    values: Vec<T>,
}

impl<T: ComplexField + Number> Factorization<T> for Qr<T> {
    fn factor_scratch(&self) -> ScratchSize {
        let [plain, transposed] = self.both.each_ref().map(|Factors { symbolic, .. }| {
            symbolic.factorize_numeric_qr_scratch::<T>(parallelism(symbolic.nrows()), Default::default())
        });
        ScratchSize(plain.or(transposed))
    }

    fn factor(&mut self, a: Compressed<T>, scratch: &mut Scratch) -> Result<Pivots, Error> {
        let (by_columns, threads) = (a.by_columns(), parallelism(a.pattern.order()));
        for (factors, a) in self.both.iter_mut().zip([by_columns.matrix(), a.as_transpose()]) {
            let Factors { symbolic, indices, values } = factors;
            symbolic.factorize_numeric_qr(indices, values, a, threads, scratch.stack(), Default::default());
        }
        self.is_factored = true;
        Ok(Pivots::Good)
    }

    fn solve_scratch(&self, columns: usize) -> ScratchSize {
        let [plain, transposed] = self
            .both
            .each_ref()
            .map(|factors| factors.symbolic.solve_in_place_scratch::<T>(columns, Par::Seq));
        ScratchSize(plain.or(transposed))
    }

    fn solve(&self, x: &mut [T], transposed: bool, scratch: &mut Scratch) {
        assert!(self.is_factored, "a solve comes after a factorisation");
        let Factors { symbolic, indices, values } = &self.both[usize::from(transposed)];
        // SAFETY: `factor` has filled both arrays for this analysis.
        let factors = unsafe { QrRef::new_unchecked(symbolic, indices, values) };
        factors.solve_in_place_with_conj(
            Conj::No,
            columns_of(x, symbolic.nrows()),
            Par::Seq,
            scratch.stack(),
        );
    }
}
