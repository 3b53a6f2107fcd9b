//! Which unknowns are eliminated (the interior) and which are kept (the border).

use cudirect_analysis::inverse;

use crate::backend::{Buffer, NONE};
use crate::csr::CsrMatrix;
use crate::csr::host::{self, validate};
use crate::direct::options::Options;
use crate::direct::ordering::Ordering;
use crate::error::{Error, Result};
use crate::handle::Handle;
use crate::scalar::Scalar;
use crate::vector::{Vector, Window};

pub(super) struct Split {
    /// The rows of the interior in increasing order, and then those of the border as the caller lists them.
    pub(super) rows: Vec<u32>,
    /// The place of each row in that list.
    pub(super) numbers: Vec<u32>,
    pub(super) interior: usize,
    /// On the device: the two parts of `rows`, and `numbers`.
    parts: [Buffer<u32>; 2],
    places: Buffer<u32>,
}

#[derive(Clone, Copy)]
pub(super) enum Part {
    Interior,
    Border,
}

impl Split {
    pub(super) fn new(handle: &Handle, order: usize, indices: &[usize]) -> Result<Self> {
        let mut is_kept = vec![false; order];
        for &index in indices {
            match is_kept.get_mut(index) {
                Some(is_kept @ false) => *is_kept = true,
                Some(true) => {
                    return Err(Error::InvalidArgument(format!("the unknown {index} is listed twice")));
                }
                None => {
                    return Err(Error::InvalidArgument(format!("there is no unknown {index} among {order}")));
                }
            }
        }
        let rows = Vec::from_iter(
            (0..order).filter(|&row| !is_kept[row]).chain(indices.iter().copied()).map(|row| row as u32),
        );
        let (numbers, interior, upload) = (inverse(&rows), order - indices.len(), |rows: &[u32]| {
            Buffer::from_slice(handle.context(), rows)
        });
        Ok(Self {
            parts: [upload(&rows[..interior])?, upload(&rows[interior..])?],
            places: upload(&numbers)?,
            rows,
            numbers,
            interior,
        })
    }

    pub(super) fn border(&self) -> usize {
        self.rows.len() - self.interior
    }

    /// Zeros on the pattern of `A11`, and the place of each of its entries in `a`.
    pub(super) fn interior_of<T: Scalar>(&self, a: &CsrMatrix<T>) -> Result<(CsrMatrix<T>, Buffer<u32>)> {
        let names =
            Vec::from_iter(self.numbers.iter().map(|&number| self.interior_number(number).unwrap_or(NONE)));
        let places = host::select(
            &a.pattern.download((0..a.nnz() as u32).collect())?,
            &self.rows[..self.interior],
            &names,
        );
        Ok((
            CsrMatrix::zeros_like(a.handle(), &places)?,
            Buffer::from_slice(a.handle().context(), places.data())?,
        ))
    }

    /// The options for `A11`, which has both triangles, and beside which so many bytes are held.
    pub(super) fn interior_options(&self, options: &Options, held: usize) -> Result<Options> {
        let ordering = match &options.ordering {
            Ordering::Given(order) => {
                let order = validate::permutation(self.rows.len(), order)?.into_iter();
                Ordering::Given(
                    order
                        .filter_map(|row| Some(self.interior_number(self.numbers[row as usize])? as usize))
                        .collect(),
                )
            }
            other => other.clone(),
        };
        let signs = options
            .signs
            .as_ref()
            .map(|signs| self.rows[..self.interior].iter().map(|&row| signs[row as usize]).collect());
        let memory_budget = options.memory_budget.map(|budget| budget - held);
        Ok(Options { ordering, signs, memory_budget, triangle: None, may_iterate: false, ..options.clone() })
    }

    /// Enqueues a copy of one part of a whole vector to `out`, from this entry on.
    pub(super) fn take<T: Scalar>(
        &self,
        part: Part,
        whole: &Vector<T>,
        out: &mut Vector<T>,
        to: usize,
    ) -> Result<()> {
        let rows = &self.parts[part as usize];
        out.copy_window(whole, Window { to, order: Some(rows), ..Window::whole(rows.len()) })
    }

    /// Enqueues the whole vector of one that has the interior first.
    pub(super) fn join<T: Scalar>(&self, whole: &mut Vector<T>, parts: &Vector<T>) -> Result<()> {
        whole.copy_window(parts, Window { order: Some(&self.places), ..Window::whole(self.rows.len()) })
    }

    /// Puts an error of `A11` into the terms of the whole matrix.
    pub(super) fn of_interior(&self, error: Error) -> Error {
        let error = error.renumbered(|row| self.rows.get(row).map_or(row, |&row| row as usize));
        if error.kind() == crate::ErrorKind::NoSolution {
            Error::Interior { cause: Box::new(error) }
        } else {
            error
        }
    }

    fn interior_number(&self, number: u32) -> Option<u32> {
        Some(number).filter(|&number| (number as usize) < self.interior)
    }
}
