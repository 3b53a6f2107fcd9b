//! The choice among methods: that of `auto`, and the turn to the host that `LDLT` and `LU` take as their last remedy.

use std::sync::Arc;

use cudirect_analysis::DOMINANCE;

use super::factorization::Factorization;
use super::iterative::{self, Iteration};
use super::options::Options;
use super::ordering::Orderer;
use super::scaled::SECOND_OPINION;
use super::symbolic::Symbolic;
use crate::amg::AlgebraicMultigrid;
use crate::control::Report;
use crate::csr::{CsrMatrix, Pattern};
use crate::error::{Error, ErrorKind, Result};
use crate::method::DirectMethod;
use crate::operator::Operator;
use crate::scalar::Scalar;
use crate::vector::{MultiVector, Vector};

/// The orders up to which dense LU beats the host's sparse LU.
const DENSE_ON_A_GPU: usize = 4096;
const DENSE_ON_THE_CPU: usize = 512;

/// What solves the system. An iteration has a symmetric matrix, and so ignores `transposed`.
pub(super) enum Chosen<T: Scalar> {
    Direct(Box<Factorization<T>>),
    Iterative(Box<dyn Iteration<T>>),
}

impl<T: Scalar> Chosen<T> {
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

    pub(super) fn solve(&mut self, x: &mut Vector<T>, b: &Vector<T>, transposed: bool) -> Result<Report> {
        match self {
            Self::Direct(factors) => factors.solve(x, b, transposed),
            Self::Iterative(iterative) => iterative.solve(x, b),
        }
    }

    pub(super) fn solve_many(
        &mut self,
        x: &mut MultiVector<T>,
        b: &MultiVector<T>,
        transposed: bool,
    ) -> Result<Vec<Report>> {
        match self {
            Self::Direct(factors) => factors.solve_many(x, b, transposed),
            Self::Iterative(iterative) => iterative.solve_columns(&mut x.values, &b.values),
        }
    }

    pub(super) fn apply(&mut self, x: &mut Vector<T>, b: &Vector<T>, transposed: bool) -> Result<()> {
        match self {
            Self::Direct(factors) => factors.apply(x, b, transposed),
            Self::Iterative(iterative) => iterative.solve_columns(x, b).map(drop),
        }
    }
}

/// All that is needed to choose again, after a failed `refactor` or `solve`.
pub(super) struct Choice {
    options: Options,
    /// `Auto`, or a method with static pivoting.
    asked: DirectMethod,
    multigrid: AlgebraicMultigrid,
    /// As the caller gives it.
    pattern: Arc<Pattern>,
    orderer: Orderer,
    /// The user's analysis, for the method that was asked for.
    known: Option<Symbolic>,
    pub(super) fallback: Option<String>,
}

impl Choice {
    /// `None` for a method that has nothing to turn to.
    pub(super) fn new<T: Scalar>(
        options: &Options,
        multigrid: &AlgebraicMultigrid,
        a: &CsrMatrix<T>,
        known: Option<&Symbolic>,
    ) -> Result<Option<Self>> {
        let asked = options.check(a)?;
        Ok((asked == DirectMethod::Auto || asked.properties().pivots_statically()).then(|| Self {
            options: options.clone(),
            asked,
            multigrid: multigrid.clone(),
            pattern: a.pattern.clone(),
            orderer: Orderer::default(),
            known: known.cloned(),
            fallback: None,
        }))
    }

    pub(super) fn fits<T: Scalar>(&self, a: &CsrMatrix<T>) -> Result<bool> {
        self.pattern.equals(a.handle(), &a.pattern)
    }

    pub(super) fn factor<T: Scalar>(&mut self, a: &CsrMatrix<T>) -> Result<Chosen<T>> {
        let (mut method, mut refusal) = (self.asked, None);
        if method == DirectMethod::Auto {
            let mut error = match self.multifrontal(DirectMethod::Cholesky, a) {
                Ok(chosen) => return Ok(self.take(chosen, None)),
                Err(error) => recoverable(error)?,
            };
            if lacks_room(&error) && !T::IS_COMPLEX && self.options.may_iterate {
                match iterative::new(&self.options, &self.multigrid, a) {
                    Ok(iterative) => {
                        let why = format!(
                            "Cholesky does not fit: {error}; for elasticity and other systems of \
                             equations, multigrid needs the block size and the rigid-body modes"
                        );
                        return Ok(self.take(Chosen::Iterative(iterative), Some(why)));
                    }
                    Err(other) => error = recoverable(other)?,
                }
            }
            method = if matches!(error, Error::NotSymmetric { .. }) {
                DirectMethod::Lu
            } else {
                DirectMethod::Ldlt
            };
            refusal = Some(error).filter(|error| matches!(error.root_cause(), Error::Singular { .. }));
        }
        let mut outcome = self.multifrontal(method, a);
        // That a complex matrix is not Hermitian has left open whether it is symmetric.
        if self.asked == DirectMethod::Auto && matches!(outcome, Err(Error::NotHermitian { .. })) {
            method = DirectMethod::Lu;
            outcome = self.multifrontal(method, a);
        }
        match outcome {
            Ok(chosen) => Ok(self.take(chosen, None)),
            // Cholesky has found the matrix singular, so neither more memory nor a third opinion would help.
            Err(error)
                if refusal.is_some() && (lacks_room(&error) || matches!(error, Error::Singular { .. })) =>
            {
                Err(refusal.unwrap_or(error))
            }
            Err(error) => self.after(method, error, a),
        }
    }

    /// For a matrix with the first one's pattern.
    pub(super) fn refactor<T: Scalar>(&mut self, chosen: &mut Chosen<T>, a: &CsrMatrix<T>) -> Result<()> {
        let method = chosen.factorization().map_or(DirectMethod::Auto, Factorization::method);
        // A failed solve refactors the whole symmetric matrix, whose pattern is not that of a declared triangle.
        if (self.asked == DirectMethod::Auto || self.asked == method) && chosen.fits(a)? {
            let Err(error) = chosen.refactor(a) else { return Ok(()) };
            let has_climbed = method.properties().pivots_statically()
                && matches!(error, Error::Singular { .. } | Error::Unstable);
            if has_climbed || self.asked == method {
                *chosen = self.after(method, error, a)?;
                return Ok(());
            }
            recoverable(error)?;
        }
        *chosen = self.factor(a)?;
        Ok(())
    }

    /// `auto` takes a factor in f64 where one in f32 fails.
    fn multifrontal<T: Scalar>(&self, method: DirectMethod, a: &CsrMatrix<T>) -> Result<Chosen<T>> {
        let options = Options { dominance: DOMINANCE, ..self.options.with_method(method) };
        match self.direct(&options, a) {
            Err(Error::NeedsDoublePrecision | Error::NotPositiveDefinite { .. })
                if options.single_precision_factor && self.asked == DirectMethod::Auto =>
            {
                self.direct(&Options { single_precision_factor: false, ..options }, a)
            }
            other => other,
        }
    }

    /// Turns to the methods with dynamic pivoting, once `failed` has given this error.
    fn after<T: Scalar>(
        &mut self,
        failed: DirectMethod,
        error: Error,
        a: &CsrMatrix<T>,
    ) -> Result<Chosen<T>> {
        let (is_auto, mut options) = (self.asked == DirectMethod::Auto, self.options.clone());
        let why = match error {
            Error::Unstable => format!("{failed} is unstable on this matrix"),
            // Another scaling may see the matrix as regular. That is seldom, and not worth a long wait.
            Error::Singular { row: None } => {
                options.memory_budget = Some(SECOND_OPINION.min(options.memory_budget.unwrap_or(usize::MAX)));
                format!("the matrix is singular to working precision as {failed} scales it")
            }
            _ if is_auto && lacks_room(&error) => format!("{failed} does not fit: {error}"),
            _ => return Err(error),
        };
        let [first, second] = if is_auto { lu_methods(a) } else { [DirectMethod::LuHost; 2] };
        let by = |method| self.direct(&options.with_method(method), a);
        let outcome = match by(first) {
            Err(other) if is_auto && lacks_room(&other) => by(second),
            outcome => outcome,
        };
        let outcome = match outcome {
            // The other LU takes the columns in another order, and may be spared the growth.
            Err(Error::Unstable) if is_auto => by(DirectMethod::QrHost)
                .or_else(|other| if lacks_room(&other) { by(second).or(Err(other)) } else { Err(other) }),
            outcome => outcome,
        };
        match outcome {
            Ok(chosen) => Ok(self.take(chosen, Some(why))),
            Err(other) if lacks_room(&other) && !matches!(error, Error::Unstable) => Err(error),
            Err(other) => Err(other),
        }
    }

    /// The methods to try when `tried`, or an iteration, has had its answer refused.
    fn later<T: Scalar>(&self, tried: Option<DirectMethod>, a: &CsrMatrix<T>) -> Vec<DirectMethod> {
        use DirectMethod::{Auto, Cholesky, Ldlt, Lu, LuDense, LuHost, QrHost};
        // A dense copy of a large matrix would take far longer than the rest together.
        let from = |first| if first == LuDense { &[LuDense, QrHost, LuHost][..] } else { &[LuHost, QrHost] };
        match tried {
            Some(Ldlt | Lu) if self.asked != Auto => vec![LuHost],
            _ if self.asked != Auto => Vec::new(),
            // The matrix misses its declared null vectors by more than the tolerance, and no other method changes that.
            Some(Cholesky) if a.null_space().is_some() => Vec::new(),
            Some(QrHost) => Vec::new(),
            Some(method @ (LuDense | LuHost)) => from(method)[1..].to_vec(),
            Some(Ldlt | Lu) => from(lu_methods(a)[0]).to_vec(),
            _ => [&[Lu], from(lu_methods(a)[0])].concat(),
        }
    }

    fn direct<T: Scalar>(&self, options: &Options, a: &CsrMatrix<T>) -> Result<Chosen<T>> {
        let known = self.known.as_ref().filter(|_| options.method().is_ok_and(|method| method == self.asked));
        Ok(Chosen::Direct(Box::new(Factorization::new(options, &self.orderer, a, known)?)))
    }

    fn take<T: Scalar>(&mut self, chosen: Chosen<T>, fallback: Option<String>) -> Chosen<T> {
        fallback.iter().for_each(|why| tracing::warn!(why, "turning to another method"));
        self.fallback = fallback;
        chosen
    }
}

/// Runs a checked solve. If there is a choice and the answer is refused, the slower methods try too, and the first
/// that succeeds stays. Otherwise the first refusal stands.
pub(super) fn solve<T: Scalar, R>(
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
    for method in choice.later(tried, &a) {
        let options = Options { triangle: None, ..choice.options.with_method(method) };
        match choice.direct(&options, &a).and_then(|mut other| Ok((solve(&mut other)?, other))) {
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

/// The faster one first.
fn lu_methods<T: Scalar>(a: &CsrMatrix<T>) -> [DirectMethod; 2] {
    match a.shape().0 <= if a.handle().is_gpu() { DENSE_ON_A_GPU } else { DENSE_ON_THE_CPU } {
        true => [DirectMethod::LuDense, DirectMethod::LuHost],
        false => [DirectMethod::LuHost, DirectMethod::LuDense],
    }
}

/// `Ok` with an error after which another method is worth trying, and `Err` with any other.
pub(super) fn recoverable(error: Error) -> Result<Error> {
    if error.kind() == ErrorKind::NoSolution || lacks_room(&error) { Ok(error) } else { Err(error) }
}

fn lacks_room(error: &Error) -> bool {
    error.kind() == ErrorKind::Memory || matches!(error.root_cause(), Error::TooLarge { .. })
}
