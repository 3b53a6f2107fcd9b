use parking_lot::Mutex;

use super::borders::{DeviceFinish, PATCH_HEADER, finish_borders};
use super::shape::Shape;
use super::{Basis, Finish, Kernels, Stage};
use crate::backend::Buffer;
use crate::backend::cuda::{Call, Grid, Numbers, Pair, Source, Specialised, kernels, source};
use crate::error::Result;
use crate::fem::space::{Layout, Tables};
use crate::fem::tensor::LINE_HEADER;
use crate::real::Real;

static GEOMETRY_HEADER: Source = source!("geometry.cuh");
static SLOTS_HEADER: Source = source!("slots.cuh", PATCH_HEADER);

kernels! {
    specialised source!("element.cu", GEOMETRY_HEADER, LINE_HEADER, SLOTS_HEADER), [real = T];
    fn elements(
        y: &Out<T>, spill: &Out<T>, x: &In<T>, readable: u32, headers: &In<u32>, slots: &In<u16>, words: &In<u32>,
        geometry: &In<Pair<T>>, masses: &In<T>, layout: &Layout, finish: &DeviceFinish<T>, basis: &Numbers<T>,
        ghosts: &In<T>, shares: &Out<T>,
    );
}

pub(super) struct Launch<T: Real> {
    elements: Specialised,
    basis: Numbers<T>,
    /// Locked after the stream, which keeps its users apart.
    spill: Mutex<Buffer<T>>,
}

impl<T: Real> Launch<T> {
    pub(super) fn new(call: &Call, kernels: &Kernels<T>) -> Result<Self> {
        let Kernels { space, form, basis: Basis { points, weights, values, derivatives }, .. } = kernels;
        let shape =
            Shape::new(space.degree(), points.len(), form, size_of::<T>(), space.handle().ranks() > 1);
        let spill = tables(kernels).layout.layers.last().copied().unwrap_or(0);
        Ok(Self {
            elements: call.specialise(
                kernel::instance::<T>(),
                &shape.defines,
                "elements",
                (shape.threads, shape.shared_bytes),
            )?,
            basis: Numbers([&points[..], weights, &values[0].folded(), &derivatives[0].folded()].concat()),
            spill: Mutex::new(Buffer::zeros(space.handle().context(), spill as usize)?),
        })
    }

    pub(super) fn run(
        &self,
        call: &Call,
        kernels: &Kernels<T>,
        y: &mut Buffer<T>,
        x: &Buffer<T>,
        finish: Finish<T>,
        stage: Stage<T>,
    ) -> Result<()> {
        let (Tables { headers, slots, borders, layout, patches, without_ghosts }, weights) =
            (tables(kernels), &kernels.weights);
        let (run, last, edge) = match stage {
            Stage::Whole => (0..*patches, true, None),
            Stage::Early => (0..without_ghosts / 2, false, None),
            Stage::Edge(ghosts, shares) => (*without_ghosts..*patches, false, Some((ghosts, shares))),
            Stage::Late => (without_ghosts / 2..*without_ghosts, true, None),
        };
        let (skipped, (ghosts, shares)) = (run.start * (headers.len() / patches.max(&1)), edge.unzip());
        let (ghosts, shares) = (call.read_if(ghosts), call.write_if(shares));
        let mut spill = self.spill.lock();
        let (y, spill, x) = (call.write(y), call.write(&mut spill), call.read(x));
        let (headers, slots, words) = (call.read(headers), call.read(slots), call.read(borders));
        let geometry = call.read_if(weights.metrics.as_ref().or(weights.maps.as_ref()));
        let (masses, readable) = (call.read_if(weights.masses.as_ref()), kernels.readable(finish) as u32);
        let (finish, geometry, basis) = (finish.on_device(call), geometry.cast(), &self.basis);
        let (grid, headers) = (Grid::Specialised(&self.elements, run.len()), headers.skip(skipped));
        // SAFETY: the vectors have the space's length, and its tables and the weights were made for
        // the sizes that the kernel was compiled with. Only the patches at the edge touch ghosts.
        unsafe {
            kernel::elements(
                call, grid, &y, &spill, &x, readable, &headers, &slots, &words, &geometry, &masses, layout,
                &finish, basis, &ghosts, &shares,
            )?;
            if last {
                finish_borders(call, &y, &x, &spill, layout, &finish)?;
            }
        }
        Ok(())
    }
}

fn tables<T: Real>(kernels: &Kernels<T>) -> &Tables {
    kernels.space.0.tables.as_ref().expect("a space on a GPU has them")
}

#[cfg(test)]
mod tests {
    use super::{Shape, kernel};
    use crate::fem::{Form, Geometry, Quadrature};

    /// Each form with this degree, and its points along an axis.
    fn forms(degree: usize) -> Vec<(Form, usize)> {
        let mut all = Vec::new();
        for form in [Form::laplace(), Form::mass(), Form::helmholtz(|_| 1.0)] {
            for geometry in [Geometry::Stored, Geometry::Recomputed] {
                let form = form.clone().with_geometry(geometry);
                let gauss = |side| (form.clone().with_quadrature(Quadrature::Gauss(side)), side);
                all.extend((degree + 1..=degree + 3).map(gauss));
                all.push((form, degree + 1));
            }
        }
        all
    }

    #[test]
    fn every_shape_fits_the_oldest_gpu() {
        for degree in 1..=8 {
            for ((form, side), bytes) in forms(degree).iter().flat_map(|form| [(form, 4), (form, 8)]) {
                let shape = Shape::new(degree, *side, form, bytes, false);
                assert!(shape.threads <= 1024 && shape.shared_bytes <= 64 << 10, "{}", shape.defines);
            }
        }
    }

    #[test]
    #[ignore = "needs NVRTC"]
    fn a_share_of_the_forms_compiles_at_every_degree() {
        for degree in 1..=8 {
            for (index, (form, side)) in forms(degree).into_iter().enumerate().skip(degree % 5).step_by(5) {
                let defines = |bytes| Shape::new(degree, side, &form, bytes, degree % 2 == 0).defines;
                match index % 2 {
                    0 => kernel::check::<f64>(&defines(8), (9, 0)),
                    _ => kernel::check::<f32>(&defines(4), (7, 5)),
                }
            }
        }
    }
}
