use parking_lot::Mutex;

use super::borders::{DeviceFinish, PATCH_HEADER, finish_borders};
use super::shape::{Shape, Work};
use super::{Basis, Finish, Kernels, Local, Stage};
use crate::backend::Buffer;
use crate::backend::cuda::{Call, Grid, In, Numbers, Source, Specialised, device_struct, kernels, source};
use crate::error::Result;
use crate::fem::space::{Layout, PARTS_HEADER, Part, Tables};
use crate::fem::tensor::LINE_HEADER;
use crate::fem::weights::Weights;
use crate::real::Real;

static RECIPROCAL_HEADER: Source = source!("reciprocal.cuh");
static GEOMETRY_HEADER: Source = source!("geometry.cuh", RECIPROCAL_HEADER);
static WORK_HEADER: Source = source!("work.cuh");
static FORM_HEADER: Source = source!("form.cuh", GEOMETRY_HEADER, LINE_HEADER, WORK_HEADER);
static SCHWARZ_HEADER: Source = source!("schwarz.cuh", RECIPROCAL_HEADER, WORK_HEADER);
static TENSOR_CORES_HEADER: Source = source!("tensor_cores.cuh", GEOMETRY_HEADER, LINE_HEADER);
static SLOTS_HEADER: Source = source!("slots.cuh", PARTS_HEADER, PATCH_HEADER);

kernels! {
    specialised source!("element.cu", FORM_HEADER, SCHWARZ_HEADER, TENSOR_CORES_HEADER, SLOTS_HEADER), [real = T];
    fn elements(
        y: &Out<T>, spill: &Out<T>, x: &In<T>, readable: u32, headers: &In<u32>, slots: &In<u16>, words: &In<u32>,
        parts: &In<Part>, weights: &DeviceWeights<T>, layout: &Layout, finish: &DeviceFinish<T>, basis: &Numbers<T>,
        ghosts: &In<T>, shares: &Out<T>, energies: &Out<f64>,
    );
}

device_struct! {
    /// `Weights` of element.cu.
    struct DeviceWeights<'a, T> {
        geometry: In<'a, T>, masses: In<'a, T>, diffusion: In<'a, T>, table: In<'a, T>, elements: u32,
    }
}

pub(super) struct Launch<T: Real> {
    elements: Specialised,
    basis: Numbers<T>,
    table: Buffer<T>,
    /// The spill, and each patch's energy. Locked after the stream, which keeps its users apart.
    scratch: Mutex<(Buffer<T>, Buffer<f64>)>,
}

impl<T: Real> Launch<T> {
    pub(super) fn new(call: &Call, kernels: &Kernels<T>) -> Result<Self> {
        let (space, context) = (&kernels.space, kernels.space.handle().context());
        let (work, basis, unfolded) = match &kernels.local {
            Local::Form(form) => {
                let Basis { points, weights, values, derivatives } = &form.basis;
                let work = Work::Form { kind: form.kind, gauss: form.gauss.then_some(points.len()) };
                let basis = [&points[..], weights, &values[0].folded(), &derivatives[0].folded()].concat();
                (work, basis, derivatives[0].entries())
            }
            Local::Schwarz(modes) => (
                Work::Schwarz,
                [modes.vectors[0].entries(), &modes.eigenvalues, &modes.diagonal].concat(),
                &[][..],
            ),
        };
        let shape =
            Shape::new(space.degree(), work, size_of::<T>(), space.handle().ranks() > 1, call.architecture());
        let Tables { layout, patches, .. } = tables(kernels);
        let spill = Buffer::zeros(context, layout.layers.last().copied().unwrap_or(0) as usize)?;
        Ok(Self {
            elements: call.specialise(
                kernel::instance::<T>(),
                &shape.defines,
                "elements",
                (shape.threads, shape.shared_bytes),
            )?,
            table: Buffer::from_slice(context, &[&basis, unfolded].concat())?,
            basis: Numbers(basis),
            scratch: Mutex::new((spill, Buffer::zeros(context, *patches)?)),
        })
    }

    pub(super) fn run(
        &self,
        call: &Call,
        kernels: &Kernels<T>,
        (y, dot): (&mut Buffer<T>, Option<&mut Buffer<f64>>),
        x: &Buffer<T>,
        finish: Finish<T>,
        stage: Stage<T>,
    ) -> Result<()> {
        let Tables { headers, slots, borders, layout, patches, without_ghosts } = tables(kernels);
        let (run, last, edge) = match stage {
            Stage::Whole => (0..*patches, true, None),
            Stage::Early => (0..without_ghosts / 2, false, None),
            Stage::Edge(ghosts, shares) => (*without_ghosts..*patches, false, Some((ghosts, shares))),
            Stage::Late => (without_ghosts / 2..*without_ghosts, true, None),
        };
        let (skipped, (ghosts, shares)) = (run.start * (headers.len() / patches.max(&1)), edge.unzip());
        let (ghosts, shares) = (call.read_if(ghosts), call.write_if(shares));
        let (spill, energies) = &mut *self.scratch.lock();
        let (y, spill, x) = (call.write(y), call.write(spill), call.read(x));
        let (first, energies) = dot.is_some().then_some((run.start, energies)).unzip();
        let (energies, dot) = (call.write_if(energies), call.write_if(dot));
        let (headers, slots, words) = (call.read(headers), call.read(slots), call.read(borders));
        let [geometry, masses, diffusion] = match &kernels.local {
            Local::Form(form) => {
                let Weights { metrics, masses, maps, diffusion } = &form.weights;
                [metrics.as_ref().or(maps.as_ref()), masses.as_ref(), diffusion.as_ref()]
            }
            Local::Schwarz(modes) => [Some(&modes.moduli), None, None],
        }
        .map(|array| call.read_if(array));
        let (table, elements) = (call.read(&self.table), kernels.space.elements() as u32);
        let parts = kernels.space.0.restriction.on_device(call);
        let weights = DeviceWeights { geometry, masses, diffusion, table, elements };
        let (readable, finish, basis) =
            (kernels.readable(finish) as u32, finish.on_device(call), &self.basis);
        let (grid, headers) = (Grid::Specialised(&self.elements, run.len()), headers.skip(skipped));
        // SAFETY: the vectors have the space's length, and its tables and the weights were made for
        // the sizes that the kernel was compiled with. Only the patches at the edge touch ghosts.
        unsafe {
            kernel::elements(
                call,
                grid,
                &y,
                &spill,
                &x,
                readable,
                &headers,
                &slots,
                &words,
                &parts,
                &weights,
                layout,
                &finish,
                basis,
                &ghosts,
                &shares,
                &energies.skip(first.unwrap_or(0)),
            )?;
            if last {
                finish_borders(call, &y, &x, &spill, layout, &finish, (&energies, *patches, &dot))?;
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
    use super::{Shape, Work, kernel};
    use crate::fem::weights::Kind;

    /// All that a kernel of this degree may have to do.
    fn works(degree: usize) -> Vec<Work> {
        let mut all = vec![Work::Schwarz];
        for gauss in (degree + 1..=degree + 3).map(Some).chain([None]) {
            let points = gauss.unwrap_or(degree + 1).pow(3);
            let kinds = [
                (true, true, false, 0),
                (true, true, true, 0),
                (false, true, true, 0),
                (true, false, false, 0),
                (true, false, false, points),
                (true, false, true, 1),
                (false, false, false, 0),
            ];
            all.extend(kinds.map(|(stiffness, stored, masses, diffusion)| Work::Form {
                kind: Kind { stiffness, stored, masses, diffusion },
                gauss,
            }));
        }
        all
    }

    #[test]
    fn every_shape_fits_the_oldest_gpu() {
        for degree in 1..=8 {
            for (work, bytes) in works(degree).into_iter().flat_map(|work| [(work, 4), (work, 8)]) {
                let shape = Shape::new(degree, work, bytes, false, (7, 5));
                assert!(
                    (32..=1024).contains(&shape.threads) && shape.shared_bytes <= 64 << 10,
                    "{}",
                    shape.defines
                );
            }
        }
    }

    #[test]
    #[ignore = "needs NVRTC"]
    fn a_share_of_the_kernels_compiles_at_every_degree() {
        for degree in 1..=8 {
            let is_chosen = |&(index, _): &(usize, Work)| index == 0 || index % 6 == degree % 6;
            for (turn, (_, work)) in works(degree).into_iter().enumerate().filter(is_chosen).enumerate() {
                let defines = |bytes, chip| Shape::new(degree, work, bytes, degree % 2 == 0, chip).defines;
                match (turn + degree) % 2 {
                    0 => kernel::check::<f32>(&defines(4, (7, 5)), (7, 5)),
                    _ => kernel::check::<f64>(&defines(8, (9, 0)), (9, 0)),
                }
            }
        }
        let kind = Kind { stiffness: true, stored: false, masses: false, diffusion: 512 };
        let defines = Shape::new(7, Work::Form { kind, gauss: None }, 8, true, (9, 0)).defines;
        assert!(defines.contains("TENSOR_CORES 1"));
        kernel::check::<f64>(&defines, (9, 0));
    }
}
