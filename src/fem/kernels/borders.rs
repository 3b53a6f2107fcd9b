//! The second kernel of a product on a GPU, which sums the rows that several patches share.

use super::Finish;
use crate::backend::cuda::{Call, Grid, In, Out, Source, device_struct, kernels, source};
use crate::error::Result;
use crate::fem::space::Layout;
use crate::real::Real;

pub(super) static PATCH_HEADER: Source = source!("patch.cuh");

kernels! {
    source!("borders.cu", PATCH_HEADER), [real = T];
    fn borders(
        y: &Out<T>, x: &In<T>, spill: &In<T>, layout: &Layout, finish: &DeviceFinish<T>, energies: &In<f64>,
        patches: usize, dot: &Out<f64>, partials: &Out<f64>,
    );
}

device_struct! {
    /// `Finish` of patch.cuh.
    pub(super) struct DeviceFinish<'a, T> {
        b: In<'a, T>, scales: In<'a, T>, latest: In<'a, T>, own: T, old: T, fresh: T,
    }
}

impl<'a, T: Real> Finish<'a, T> {
    pub(super) fn on_device(self, call: &'a Call) -> DeviceFinish<'a, T> {
        let [b, scales, latest] =
            self.vectors().map(|vector| call.read_if(vector.map(|vector| &vector.buffer)));
        let [own, old, fresh] = if let Self::Smooth(step) = self { step.factors } else { [T::zero(); 3] };
        DeviceFinish { b, scales, latest, own, old, fresh }
    }
}

/// # Safety
/// The vectors have the layout's length, and `spill` holds its layers. With `dot`, there are so many `energies`.
pub(super) unsafe fn finish_borders<T: Real>(
    call: &Call,
    y: &Out<T>,
    x: &In<T>,
    spill: &In<T>,
    layout: &Layout,
    finish: &DeviceFinish<T>,
    (energies, patches, dot): (&In<f64>, usize, &Out<f64>),
) -> Result<()> {
    // A thread takes two rows.
    let grid = Grid::Threads((layout.len - layout.inner).div_ceil(2) as usize);
    // SAFETY: the caller vouches for the arrays.
    unsafe {
        kernel::borders(call, grid, y, x, spill, layout, finish, energies, patches, dot, &call.partials())
    }
}
