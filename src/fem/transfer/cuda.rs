use super::Elements;
use crate::backend::Buffer;
use crate::backend::cuda::{BLOCK, Call, Grid, Numbers, Specialised, kernels};
use crate::error::Result;
use crate::fem::space::{PARTS_HEADER, Part, Space};
use crate::fem::tensor::{LINE_HEADER, Matrix};
use crate::real::Real;

kernels! {
    specialised source!("degrees.cu", LINE_HEADER, PARTS_HEADER), [real = T];
    fn prolong(
        elements: u32, fine: &Out<T>, fine_parts: &In<Part>, fine_free: u32, coarse: &In<T>, coarse_parts: &In<Part>,
        free: u32, values: &Numbers<T>,
    );
    fn restrict_elements(
        elements: u32, shares: &Out<T>, fine: &In<T>, fine_parts: &In<Part>, fine_free: u32, values: &Numbers<T>,
    );
    fn sum_elements(n: usize, coarse: &Out<T>, free: u32, shares: &In<T>, starts: &In<u32>, places: &In<u32>);
}

pub(super) struct Launch<T: Real> {
    /// `prolong`, `restrict_elements` and `sum_elements`.
    kernels: [Specialised; 3],
    values: Numbers<T>,
    elements: u32,
    blocks: usize,
    /// A restricted value at each coarse node of each element.
    shares: Buffer<T>,
}

/// The elements of one block, and the definitions for these nodes along an axis.
fn shape(fine: usize, coarse: usize) -> (usize, String) {
    let group = BLOCK / (fine * fine);
    (group, format!("#define FINE {fine}\n#define COARSE {coarse}\n#define GROUP {group}\n"))
}

impl<T: Real> Launch<T> {
    pub(super) fn new(call: &Call, coarse: &Space, values: &Matrix<T>) -> Result<Self> {
        let (group, defines) = shape(values.rows, values.columns);
        let kernel = |name| call.specialise(kernel::instance::<T>(), &defines, name, (BLOCK, 0));
        let uses = coarse.0.restriction.uses()?;
        Ok(Self {
            kernels: [kernel("prolong")?, kernel("restrict_elements")?, kernel("sum_elements")?],
            values: Numbers(values.folded()),
            elements: coarse.elements() as u32,
            blocks: coarse.elements().div_ceil(group),
            shares: Buffer::zeros(coarse.handle().context(), uses.places.len())?,
        })
    }

    pub(super) fn prolong(
        &self,
        call: &Call,
        of: &Elements<T>,
        fine: &mut Buffer<T>,
        coarse: &Buffer<T>,
    ) -> Result<()> {
        let [fine_parts, parts] = [&of.fine, &of.coarse].map(|space| space.0.restriction.on_device(call));
        let (fine, fine_free, coarse) = (call.write(fine), of.fine.fixed().start as u32, call.read(coarse));
        let (grid, free) = (Grid::Specialised(&self.kernels[0], self.blocks), of.free as u32);
        // SAFETY: the cycle has checked the vectors' lengths against the spaces that the parts are of.
        unsafe {
            kernel::prolong(
                call, grid, self.elements, &fine, &fine_parts, fine_free, &coarse, &parts, free, &self.values,
            )
        }
    }

    pub(super) fn restrict(
        &mut self,
        call: &Call,
        of: &Elements<T>,
        coarse: &mut Buffer<T>,
        fine: &Buffer<T>,
    ) -> Result<()> {
        let ([_, restrict, sum], len, uses) = (&self.kernels, coarse.len(), of.coarse.0.restriction.uses()?);
        let (parts, fine_free) = (of.fine.0.restriction.on_device(call), of.fine.fixed().start as u32);
        let (fine, shares) = (call.read(fine), call.write(&mut self.shares));
        let (coarse, starts, places) = (call.write(coarse), call.read(&uses.starts), call.read(&uses.places));
        // SAFETY: as for `prolong`.
        unsafe {
            let (elements, dofs) =
                (Grid::Specialised(restrict, self.blocks), Grid::Specialised(sum, len.div_ceil(BLOCK)));
            kernel::restrict_elements(
                call, elements, self.elements, &shares, &fine, &parts, fine_free, &self.values,
            )?;
            kernel::sum_elements(call, dofs, len, &coarse, of.free as u32, &shares, &starts, &places)
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::fem::builder::lower_degree;

    #[test]
    #[ignore = "needs NVRTC"]
    fn every_pair_of_degrees_compiles() {
        for degree in 2..=8 {
            let (_, defines) = super::shape(degree + 1, lower_degree(degree) + 1);
            super::kernel::check::<f64>(&defines, (7, 5));
        }
    }
}
