use crate::backend::Buffer;
use crate::backend::cuda::{BLOCK, Call, Grid, Numbers, Specialised, kernels};
use crate::error::Result;
use crate::fem::mesh::Incidence;
use crate::fem::space::Space;
use crate::fem::tensor::{LINE_HEADER, Matrix};
use crate::real::Real;

kernels! {
    specialised source!("degrees.cu", LINE_HEADER), [real = T];
    fn prolong(
        elements: u32, fine: &Out<T>, owned: &In<u32>, coarse: &In<T>, coarse_dofs: &In<u32>, free: u32,
        values: &Numbers<T>,
    );
    fn restrict_elements(elements: u32, shares: &Out<T>, fine: &In<T>, owned: &In<u32>, values: &Numbers<T>);
    fn sum_elements(n: usize, coarse: &Out<T>, free: u32, shares: &In<T>, starts: &In<u32>, places: &In<u32>);
}

pub(super) struct Launch<T: Real> {
    /// `prolong`, `restrict_elements` and `sum_elements`.
    kernels: [Specialised; 3],
    values: Numbers<T>,
    elements: u32,
    blocks: usize,
    /// As in `Elements`.
    free: u32,
    coarse_dofs: Buffer<u32>,
    /// The `Incidence` of `coarse_dofs`.
    starts: Buffer<u32>,
    places: Buffer<u32>,
    /// A restricted value at each coarse node of each element.
    shares: Buffer<T>,
}

/// The elements of one block, and the definitions for these nodes along an axis.
fn shape(fine: usize, coarse: usize) -> (usize, String) {
    let group = BLOCK / (fine * fine);
    (group, format!("#define FINE {fine}\n#define COARSE {coarse}\n#define GROUP {group}\n"))
}

impl<T: Real> Launch<T> {
    pub(super) fn new(call: &Call, coarse: &Space, free: usize, values: &Matrix<T>) -> Result<Self> {
        let (context, dofs) = (coarse.handle().context(), &coarse.0.element_dofs);
        let (group, defines) = shape(values.rows, values.columns);
        let kernel = |name| call.specialise(kernel::instance::<T>(), &defines, name, (BLOCK, 0));
        let uses = Incidence::new(free, dofs);
        Ok(Self {
            kernels: [kernel("prolong")?, kernel("restrict_elements")?, kernel("sum_elements")?],
            values: Numbers(values.folded()),
            elements: coarse.elements() as u32,
            blocks: coarse.elements().div_ceil(group),
            free: free as u32,
            coarse_dofs: Buffer::from_slice(context, dofs)?,
            starts: Buffer::from_slice(context, &uses.starts)?,
            places: Buffer::from_slice(context, &uses.places)?,
            shares: Buffer::zeros(context, dofs.len())?,
        })
    }

    pub(super) fn prolong(
        &self,
        call: &Call,
        owned: &Buffer<u32>,
        fine: &mut Buffer<T>,
        coarse: &Buffer<T>,
    ) -> Result<()> {
        let (fine, owned) = (call.write(fine), call.read(owned));
        let (coarse, dofs) = (call.read(coarse), call.read(&self.coarse_dofs));
        // SAFETY: the cycle has checked the vectors' lengths against the spaces that the maps are of.
        unsafe {
            let grid = Grid::Specialised(&self.kernels[0], self.blocks);
            kernel::prolong(call, grid, self.elements, &fine, &owned, &coarse, &dofs, self.free, &self.values)
        }
    }

    pub(super) fn restrict(
        &mut self,
        call: &Call,
        owned: &Buffer<u32>,
        coarse: &mut Buffer<T>,
        fine: &Buffer<T>,
    ) -> Result<()> {
        let ([_, restrict, sum], len) = (&self.kernels, coarse.len());
        let (fine, owned, shares) = (call.read(fine), call.read(owned), call.write(&mut self.shares));
        let (coarse, starts, places) = (call.write(coarse), call.read(&self.starts), call.read(&self.places));
        // SAFETY: as for `prolong`.
        unsafe {
            let (elements, dofs) =
                (Grid::Specialised(restrict, self.blocks), Grid::Specialised(sum, len.div_ceil(BLOCK)));
            kernel::restrict_elements(call, elements, self.elements, &shares, &fine, &owned, &self.values)?;
            kernel::sum_elements(call, dofs, len, &coarse, self.free, &shares, &starts, &places)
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
