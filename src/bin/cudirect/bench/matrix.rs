//! The matrices of `bench direct`. The solvers get them as plain CSR.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use cudirect::grid::{Stencil, StencilOperator};
use cudirect::{Complex, CsrMatrix, Handle, Result, io};

/// `M^3` is the 27-point matrix of `poisson`, and `M^2` the 5-point Laplacian.
#[derive(Clone)]
pub enum Matrix {
    Cube(usize),
    Square(usize),
    File(PathBuf),
}

pub enum Assembled {
    Real(CsrMatrix),
    Complex(CsrMatrix<Complex<f64>>),
}

impl Matrix {
    pub fn assemble(&self, handle: &Handle) -> Result<Assembled> {
        let (size, stencil) = match *self {
            Self::File(ref path) => {
                let triplets = io::read_matrix(path)?;
                return match triplets.is_complex() {
                    true => triplets.to_csr(handle).map(Assembled::Complex),
                    false => triplets.into_real().to_csr(handle).map(Assembled::Real),
                };
            }
            Self::Cube(edge) => ([edge; 3], crate::poisson::stencil(edge)?),
            Self::Square(edge) => {
                let weight = |k| match k {
                    13 => 4.0,
                    10 | 12 | 14 | 16 => -1.0,
                    _ => 0.0,
                };
                ([edge, edge, 1], Stencil::new(std::array::from_fn(weight))?)
            }
        };
        StencilOperator::new(handle, size, stencil)?.to_csr().map(Assembled::Real)
    }
}

impl FromStr for Matrix {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.trim().split_once('^').map(|(edge, power)| (edge.parse(), power)) {
            Some((Ok(edge @ 2..), "3")) => Ok(Self::Cube(edge)),
            Some((Ok(edge @ 2..), "2")) => Ok(Self::Square(edge)),
            Some((Ok(_), _)) => Err("expected M^3 or M^2, with at least 2 points M along an edge, or a file"),
            _ => Ok(Self::File(text.into())),
        }
    }
}

impl fmt::Display for Matrix {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Cube(edge) => write!(f, "{edge}^3"),
            Self::Square(edge) => write!(f, "{edge}^2"),
            Self::File(path) => path.display().fmt(f),
        }
    }
}
