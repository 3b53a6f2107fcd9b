//! The names of the direct methods.

use std::fmt;
use std::str::FromStr;

use crate::error::{Error, Result};

/// How [`SolverDirect`](crate::SolverDirect) factors a matrix.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DirectMethod {
    /// `"Cholesky"`: for symmetric positive definite matrices, on the handle's device.
    Cholesky,
    /// `"LDLT"`: for symmetric matrices, definite or not, on the handle's device.
    Ldlt,
    /// `"LU"`: for any square matrix, on the handle's device.
    Lu,
    /// `"LU_dense"`: LU with row pivoting of a dense copy, on the handle's device. It is the default, as in deal.II.
    #[default]
    LuDense,
    /// `"LU_host"`: sparse LU with row pivoting on the host. Each solve moves its vectors.
    LuHost,
    /// `"QR_host"`: sparse QR on the host. It takes several times as long as LU, and is stable where LU's entries grow.
    QrHost,
    /// `"auto"`: the first of these, from the fastest on, that solves the system, or CG with algebraic multigrid where
    /// the factor of a positive definite matrix does not fit. [`Factors::method`](crate::Factors::method) tells which
    /// it took.
    Auto,
}

impl DirectMethod {
    /// Every method that `Auto` chooses from.
    pub const ALL: &'static [Self] =
        &[Self::Cholesky, Self::Ldlt, Self::Lu, Self::LuDense, Self::LuHost, Self::QrHost];

    /// The name that [`FromStr`] reads, in any case and with or without the underscore.
    pub fn name(self) -> &'static str {
        match self {
            Self::Cholesky => "Cholesky",
            Self::Ldlt => "LDLT",
            Self::Lu => "LU",
            Self::LuDense => "LU_dense",
            Self::LuHost => "LU_host",
            Self::QrHost => "QR_host",
            Self::Auto => "auto",
        }
    }

    /// `Auto` has none, since it chooses by the values.
    pub(crate) fn has_analysis(self) -> bool {
        self != Self::Auto && self.properties().multifrontal
    }

    pub(crate) fn properties(self) -> Properties {
        let general = Properties { symmetric: false, definite: false, growth: false, multifrontal: false };
        match self {
            Self::Cholesky => Properties { symmetric: true, definite: true, multifrontal: true, ..general },
            Self::Ldlt => Properties { symmetric: true, growth: true, multifrontal: true, ..general },
            Self::Lu => Properties { growth: true, multifrontal: true, ..general },
            Self::LuDense | Self::LuHost => Properties { growth: true, ..general },
            Self::QrHost => general,
            // It takes every matrix, and hands the multifrontal options to the method that it tries first.
            Self::Auto => Properties { multifrontal: true, ..general },
        }
    }
}

/// What the code that all methods share asks of one, in place of its name.
#[derive(Clone, Copy)]
pub(crate) struct Properties {
    /// It takes only symmetric matrices, factors their lower triangle, and scales rows and columns alike.
    pub(crate) symmetric: bool,
    /// It takes only positive definite matrices, and so does not pivot.
    pub(crate) definite: bool,
    /// Its entries may grow under pivoting, so that it can fail on a well-conditioned matrix.
    pub(crate) growth: bool,
    /// It takes an `Ordering`, and can keep its factor in f32.
    pub(crate) multifrontal: bool,
}

impl Properties {
    /// It plans its pivots before it factors, and so has to judge and perhaps mend its factors.
    pub(crate) fn pivots_statically(self) -> bool {
        self.multifrontal && self.growth
    }
}

impl FromStr for DirectMethod {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let is_named =
            |method: &Self| method.name().replace('_', "").eq_ignore_ascii_case(&name.replace('_', ""));
        let all = Self::ALL.iter().copied().chain([Self::Auto]);
        all.clone().find(is_named).ok_or_else(|| {
            let known: Vec<&str> = all.map(Self::name).collect();
            Error::UnknownMethod { name: name.to_owned(), known: known.join(", ") }
        })
    }
}

impl AsRef<str> for DirectMethod {
    fn as_ref(&self) -> &str {
        self.name()
    }
}

impl fmt::Display for DirectMethod {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}
