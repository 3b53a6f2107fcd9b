//! The null space of a matrix.

use super::CsrMatrix;
use crate::error::{Error, Result, check_square};
use crate::host::{self, validate};
use crate::null_space::{NullSpace, declared};
use crate::real::Real;

impl<T: Real> CsrMatrix<T> {
    /// Declares the null space, or withdraws it with `None`. It stays through changes of the values.
    pub fn set_null_space(&mut self, space: impl Into<Option<NullSpace>>) -> Result<()> {
        self.null_space = declared(space.into(), self.handle(), self.shape())?;
        Ok(())
    }

    /// One constant vector for each connected component whose rows sum to zero, found on the host.
    ///
    /// Stored zeros connect nothing. It is an error if there is no such component.
    /// The matrix must hold both triangles.
    pub fn constants(&self) -> Result<NullSpace> {
        let (order, a) = (check_square(self.shape())?, self.to_host()?);
        validate::check_finite(&a)?;
        let leaks = |row: usize| {
            let values = host::row(&a, row).map(|(_, value)| value.widen());
            values.clone().sum::<f64>().abs()
                > NullSpace::tolerance::<T>() * values.map(f64::abs).sum::<f64>()
        };
        let floating = host::components(&a).filter(|rows| !rows.iter().any(|&row| leaks(row as usize)));
        match (0..order).find(|&row| floating.len() == 0 && leaks(row)) {
            Some(row) => Err(Error::NoConstants { row }),
            None => NullSpace::on_groups(self.handle(), order, &floating, None),
        }
    }
}
