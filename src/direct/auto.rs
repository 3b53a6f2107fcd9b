//! The method `auto`: Cholesky, then multigrid if that does not fit, then LU, then QR if LU is unstable.

use std::sync::Arc;

use super::factorization::Factorization;
use super::iterative::Iterative;
use super::options::Options;
use crate::amg::AlgebraicMultigrid;
use crate::control::Report;
use crate::csr::{CsrMatrix, Pattern};
use crate::error::{Error, ErrorKind, Result};
use crate::method::DirectMethod;
use crate::operator::Operator;
use crate::real::Real;
use crate::vector::{MultiVector, Vector};

/// The orders up to which dense LU beats the host's sparse LU.
const DENSE_ON_A_GPU: usize = 4096;
const DENSE_ON_THE_CPU: usize = 512;

/// What solves the system.
pub(super) enum Chosen<T: Real> {
    Direct(Box<Factorization<T>>),
    Iterative(Box<Iterative<T>>),
}

impl<T: Real> Chosen<T> {
    pub(super) fn factorization(&self) -> Option<&Factorization<T>> {
        if let Self::Direct(factors) = self { Some(factors) } else { None }
    }

    pub(super) fn fits(&self, a: &CsrMatrix<T>) -> Result<bool> {
        self.factorization().map_or(Ok(true), |factors| factors.fits(a))
    }

    pub(super) fn refactor(&mut self, a: &CsrMatrix<T>) -> Result<()> {
        match self {
            Self::Direct(factors) => factors.refactor(a),
            Self::Iterative(iterative) => iterative.update(a),
        }
    }

    pub(super) fn solve(&mut self, x: &mut Vector<T>, b: &Vector<T>) -> Result<Report> {
        match self {
            Self::Direct(factors) => factors.solve(x, b),
            Self::Iterative(iterative) => iterative.solve(x, b),
        }
    }

    pub(super) fn solve_many(&mut self, x: &mut MultiVector<T>, b: &MultiVector<T>) -> Result<Vec<Report>> {
        match self {
            Self::Direct(factors) => factors.solve_many(x, b),
            Self::Iterative(iterative) => iterative.solve_columns(&mut x.values, &b.values),
        }
    }

    pub(super) fn apply(&mut self, x: &mut Vector<T>, b: &Vector<T>) -> Result<()> {
        match self {
            Self::Direct(factors) => factors.apply(x, b),
            Self::Iterative(iterative) => iterative.solve_columns(x, b).map(drop),
        }
    }
}

/// All that `auto` needs to choose again, after a failed `refactor` or `solve`.
pub(super) struct Choice {
    options: Options,
    multigrid: AlgebraicMultigrid,
    /// As the caller gives it.
    pattern: Arc<Pattern>,
    pub(super) fallback: Option<String>,
}

impl Choice {
    pub(super) fn new<T: Real>(options: &Options, multigrid: &AlgebraicMultigrid, a: &CsrMatrix<T>) -> Self {
        Self {
            options: options.clone(),
            multigrid: multigrid.clone(),
            pattern: a.pattern.clone(),
            fallback: None,
        }
    }

    pub(super) fn fits<T: Real>(&self, a: &CsrMatrix<T>) -> Result<bool> {
        self.pattern.equals(&a.pattern)
    }

    pub(super) fn factor<T: Real>(&mut self, a: &CsrMatrix<T>) -> Result<Chosen<T>> {
        let cholesky = self.options.with_method(DirectMethod::Cholesky);
        let refusal = match direct(&cholesky, a) {
            Err(Error::NeedsDoublePrecision | Error::NotPositiveDefinite { .. })
                if cholesky.single_precision_factor =>
            {
                direct(&Options { single_precision_factor: false, ..cholesky }, a)
            }
            other => other,
        };
        let mut refusal = match refusal {
            Ok(chosen) => return Ok(self.take(chosen, None)),
            Err(error) => recoverable(error)?,
        };
        if lacks_room(&refusal) {
            match Iterative::new(&self.options, &self.multigrid, a) {
                Ok(iterative) => {
                    let why = format!(
                        "Cholesky does not fit: {refusal}; for elasticity and other systems of \
                         equations, multigrid needs the block size and the rigid-body modes"
                    );
                    return Ok(self.take(Chosen::Iterative(Box::new(iterative)), Some(why)));
                }
                Err(error) => refusal = recoverable(error)?,
            }
        }
        let [first, second] = lu_methods(a).map(|method| self.options.with_method(method));
        let lu = direct(&first, a).or_else(|error| match lacks_room(&error) {
            true => direct(&second, a).map_err(|other| if lacks_room(&other) { error } else { other }),
            false => Err(error),
        });
        match lu {
            Ok(chosen) => Ok(self.take(chosen, None)),
            Err(Error::Unstable) => {
                // The other LU takes the columns in another order, and may be spared the growth.
                let qr = direct(&self.options.with_method(DirectMethod::QrHost), a);
                let chosen = qr.or_else(|error| {
                    if lacks_room(&error) { direct(&second, a).or(Err(error)) } else { Err(error) }
                })?;
                Ok(self.take(chosen, Some(format!("{} is unstable on this matrix", first.method_name))))
            }
            // Cholesky has found the matrix singular, so more memory for LU would not help.
            Err(error) if lacks_room(&error) && matches!(refusal.root_cause(), Error::Singular { .. }) => {
                Err(refusal)
            }
            Err(error) => Err(error),
        }
    }

    /// For a matrix with the first one's pattern.
    pub(super) fn refactor<T: Real>(&mut self, chosen: &mut Chosen<T>, a: &CsrMatrix<T>) -> Result<()> {
        // A failed solve refactors the whole symmetric matrix, whose pattern is not that of a declared triangle.
        if chosen.fits(a)? {
            let Err(error) = chosen.refactor(a) else { return Ok(()) };
            recoverable(error)?;
        }
        *chosen = self.factor(a)?;
        Ok(())
    }

    fn take<T: Real>(&mut self, chosen: Chosen<T>, fallback: Option<String>) -> Chosen<T> {
        fallback.iter().for_each(|why| tracing::warn!(why, "auto turns to another method"));
        self.fallback = fallback;
        chosen
    }
}

/// Runs a checked solve. If `auto` has chosen and the answer is refused, the slower methods try too, and the first
/// that succeeds stays. Otherwise the first refusal stands.
pub(super) fn solve<T: Real, R>(
    choice: Option<&mut Choice>,
    chosen: &mut Chosen<T>,
    solve: &mut dyn FnMut(&mut Chosen<T>) -> Result<R>,
) -> Result<R> {
    let (refusal, choice) = match (solve(chosen), choice) {
        (Err(error), Some(choice)) if error.kind() == ErrorKind::NoSolution => (error, choice),
        (outcome, _) => return outcome,
    };
    let (a, tried) = match chosen {
        _ if matches!(refusal, Error::Incompatible { .. }) => return Err(refusal),
        Chosen::Direct(factors) => (factors.matrix()?, Some(factors.method())),
        Chosen::Iterative(iterative) => (iterative.matrix().try_clone()?, None),
    };
    let later = match tried {
        // The matrix misses its declared null vectors by more than the tolerance, and no other method changes that.
        Some(DirectMethod::Cholesky) if a.null_space().is_some() => Vec::new(),
        Some(DirectMethod::QrHost) => Vec::new(),
        Some(DirectMethod::LuDense) => vec![DirectMethod::QrHost, DirectMethod::LuHost],
        // A dense copy of a large matrix would take far longer than the rest together.
        Some(DirectMethod::LuHost) => vec![DirectMethod::QrHost],
        _ => vec![lu_methods(&a)[0], DirectMethod::QrHost],
    };
    for method in later {
        let options = Options { triangle: None, ..choice.options.with_method(method) };
        match direct(&options, &a).and_then(|mut other| Ok((solve(&mut other)?, other))) {
            Ok((solved, other)) => {
                let first = tried.map_or("cg", DirectMethod::name);
                *chosen = choice.take(other, Some(format!("{first} fails: {refusal}")));
                return Ok(solved);
            }
            Err(error) => drop(recoverable(error)?),
        }
    }
    Err(refusal)
}

fn direct<T: Real>(options: &Options, a: &CsrMatrix<T>) -> Result<Chosen<T>> {
    Ok(Chosen::Direct(Box::new(Factorization::new(options, a, None)?)))
}

/// The faster one first.
fn lu_methods<T: Real>(a: &CsrMatrix<T>) -> [DirectMethod; 2] {
    match a.shape().0 <= if a.handle().is_gpu() { DENSE_ON_A_GPU } else { DENSE_ON_THE_CPU } {
        true => [DirectMethod::LuDense, DirectMethod::LuHost],
        false => [DirectMethod::LuHost, DirectMethod::LuDense],
    }
}

/// `Ok` with an error after which another method is worth trying, and `Err` with any other.
fn recoverable(error: Error) -> Result<Error> {
    if error.kind() == ErrorKind::NoSolution || lacks_room(&error) { Ok(error) } else { Err(error) }
}

fn lacks_room(error: &Error) -> bool {
    error.kind() == ErrorKind::Memory || matches!(error.root_cause(), Error::TooLarge { .. })
}
