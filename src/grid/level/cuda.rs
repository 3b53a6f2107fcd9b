use super::Smoother;
use crate::backend::Buffer;
use crate::backend::cuda::{ByValue, Call, Kernel, MOST_BLOCKS, Source};
use crate::error::Result;
use crate::grid::coefficients::Coefficients;
use crate::grid::stencil::Reach;
use crate::grid::tiling::Tiling;
use crate::multigrid::Steps;
use crate::real::Real;
use crate::vector::Vector;

macro_rules! kernels {
    ($name:literal, $weights:literal) => {
        Source {
            name: $name,
            text: concat!(
                include_str!("../stored.cuh"),
                include_str!("../axis.cuh"),
                include_str!("../tiling.cuh"),
                include_str!("column.cuh"),
                include_str!($weights),
                include_str!("level.cu")
            ),
        }
    };
}

const BY_CLASS: Source = kernels!("level_by_class.cu", "by_class.cuh");
const BY_POINT: Source = kernels!("level_by_point.cu", "by_point.cuh");

/// One kernel for the way down and one for the way up.
pub(super) struct Fused<S: Real> {
    smoother: Smoother<S>,
    /// `Table` of column.cuh.
    table: ByValue<S>,
    down: (Kernel, Tiling),
    up: (Kernel, Tiling),
}

/// How a level's kernels find their weights.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    Mirrored,
    Uniform,
    Classes,
    Stored,
}

/// The kernels for one form and precision.
struct Shape {
    source: &'static Source,
    defines: String,
    threads: usize,
    tile: [usize; 2],
}

impl Shape {
    fn of<S: Real>(a: &Coefficients<S>) -> Self {
        let form = match (&a.stored, a.weights.is_uniform()) {
            (Some(_), _) => Form::Stored,
            (None, true) if a.weights.is_mirrored() => Form::Mirrored,
            (None, true) => Form::Uniform,
            (None, false) => Form::Classes,
        };
        Self::new::<S>(form, a.reach().rounded())
    }

    fn new<S: Real>(form: Form, reach: Reach) -> Self {
        // Threads, rows for each, blocks on a multiprocessor, and planes in one turn of the loop.
        let [threads, rows, resident, unrolled] = match (form, size_of::<S>()) {
            (Form::Stored, 4) => [384, 2, 1, 1],
            (Form::Stored, _) | (Form::Classes, 8) => [256, 2, 1, 1],
            (Form::Mirrored | Form::Uniform, 4) => [256, 4, 2, 2],
            _ => [256, 2, 2, 2],
        };
        let inner = if size_of::<S>() == 4 { "float" } else { "double" };
        let (mirrored, uniform) = (form == Form::Mirrored, matches!(form, Form::Mirrored | Form::Uniform));
        let defines = format!(
            "#undef BLOCK\n#define BLOCK {threads}\ntypedef {inner} inner;\nconstexpr unsigned HELD = {};\n\
             constexpr int ROWS = {rows}, RESIDENT = {resident}, UNROLLED = {unrolled};\n\
             constexpr bool UNIFORM = {uniform}, MIRRORED = {mirrored};\n",
            reach.0
        );
        let source = if form == Form::Stored { &BY_POINT } else { &BY_CLASS };
        Self { source, defines, threads, tile: [32, threads / 32 * rows] }
    }
}

impl<S: Real> Fused<S> {
    pub(super) fn new<T: Real>(call: &Call, smoother: Smoother<S>) -> Result<Self> {
        let Smoother { a, lengths, axes, .. } = &smoother;
        let Shape { source, defines, threads, tile } = Shape::of(a);
        let kernel = |name, overlap| -> Result<_> {
            let kernel = call.specialise::<T>(source, &defines, name, (threads, 0))?;
            let tiling = Tiling::new(a.size(), tile, overlap, call.resident_blocks(&kernel)?);
            Ok((kernel, tiling))
        };
        let rows = a.table().into_iter().flat_map(|class| class.into_iter().chain([S::zero()]));
        let ends = axes.iter().flat_map(|axis| axis.end_weights().map(S::of));
        let table = ByValue(rows.chain(lengths.by_class.into_iter().flatten()).chain(ends).collect());
        Ok(Self { down: kernel("descend", 6)?, up: kernel("ascend", 4)?, table, smoother })
    }

    /// Goes up with `coarse_x`, and else down. `out` is then the level's result or the coarse `b`.
    fn run<T: Real>(
        &mut self,
        out: &mut Vector<T>,
        b: &Vector<T>,
        coarse_x: Option<&Buffer<T>>,
        dot: Option<&mut Buffer<f64>>,
    ) -> Result<()> {
        let Smoother { a, scale, x, .. } = &mut self.smoother;
        let coarse = coarse_x.map_or(0, Buffer::len) * size_of::<T>();
        let weights = a.stored.as_ref().map_or(0, |stored| stored.layers.bytes());
        let _span = tracing::trace_span!(
            "grid level",
            bytes = out.bytes() + b.bytes() + x.bytes() + coarse + weights
        )
        .entered();
        let call = a.handle.enter()?.expect_cuda();
        let (kernel, tiling) = if coarse_x.is_some() { &self.up } else { &self.down };
        let layers = call.read_if(a.stored.as_ref().map(|stored| &stored.layers.buffer));
        let (x, b, out) = (call.write(&mut x.buffer), call.read(&b.buffer), call.write(&mut out.buffer));
        let (coarse_x, scales) = (call.read_if(coarse_x), [*scale, scale.recip()].map(T::of));
        let (partials, dot) = (call.partials(), call.write_if(dot));
        // SAFETY: the cycle has checked that the vectors have the sizes of the fine and the coarse
        // grid, and the kernels skip points outside them. The way down ignores the last four.
        unsafe {
            call.launch_blocks(
                kernel,
                tiling.blocks().min(MOST_BLOCKS),
                &[tiling, &self.table, &layers, &x, &b, &out, &coarse_x, &scales, &partials, &dot],
            )
        }
    }
}

impl<T: Real, S: Real> Steps<T> for Fused<S> {
    fn descend(&mut self, _: &mut Vector<T>, b: &Vector<T>, coarse_b: &mut Vector<T>) -> Result<()> {
        self.run(coarse_b, b, None, None)
    }

    fn ascend(&mut self, x: &mut Vector<T>, b: &Vector<T>, coarse_x: &Vector<T>) -> Result<()> {
        self.run(x, b, Some(&coarse_x.buffer), None)
    }

    fn ascend_dot(
        &mut self,
        x: &mut Vector<T>,
        b: &Vector<T>,
        coarse_x: &Vector<T>,
        dot: &mut Vector<f64>,
    ) -> Result<()> {
        self.run(x, b, Some(&coarse_x.buffer), Some(&mut dot.buffer))
    }

    fn capturable(&self) -> bool {
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::cuda::cubin;

    #[test]
    #[ignore = "needs NVRTC"]
    fn every_form_compiles() {
        for (form, reach) in
            [(Form::Mirrored, Reach::STAR), (Form::Classes, Reach::ALL), (Form::Stored, Reach::ALL)]
        {
            for (shape, architecture) in
                [(Shape::new::<f32>(form, reach), (9, 0)), (Shape::new::<f64>(form, reach), (7, 5))]
            {
                let code = cubin(shape.source, "double", &shape.defines, architecture);
                assert!(code.unwrap_or_else(|error| panic!("{error}")).starts_with(b"\x7fELF"));
            }
        }
    }
}
