use super::Smoother;
use crate::backend::Buffer;
use crate::backend::cuda::{Call, Grid, MOST_BLOCKS, Source, Specialised, device_struct, kernels, source};
use crate::error::Result;
use crate::grid::axis::{AXIS_HEADER, Ends};
use crate::grid::coefficients::Coefficients;
use crate::grid::stencil::Reach;
use crate::grid::stored::STORED_HEADER;
use crate::grid::tiling::{TILING_HEADER, Tiling};
use crate::grid::weights::CLASSES;
use crate::multigrid::Steps;
use crate::real::Real;
use crate::vector::Vector;

static COLUMN_HEADER: Source = source!("column.cuh", AXIS_HEADER, STORED_HEADER);
static BY_CLASS_HEADER: Source = source!("by_class.cuh", COLUMN_HEADER);
static BY_POINT_HEADER: Source = source!("by_point.cuh", COLUMN_HEADER);

kernels! {
    specialised source!("level.cu", BY_CLASS_HEADER, BY_POINT_HEADER, TILING_HEADER), [real = T, inner = S];
    fn descend(tiling: Tiling, table: &Table<S>, layers: &In<S>, x: &Out<S>, b: &In<T>, coarse_b: &Out<T>);
    fn ascend(
        tiling: Tiling, table: &Table<S>, layers: &In<S>, x: &In<S>, b: &In<T>, result: &Out<T>, coarse_x: &In<T>,
        scales: Scales<T>, partials: &Out<f64>, dot: &Out<f64>,
    );
}

device_struct! {
    /// For each class of points its weights, padded with a zero, and the lengths ω of the two Chebyshev steps `x += ω
    /// (b - A x)`.
    struct Table<S> { weight: [[S; 28]; CLASSES], length: [[S; CLASSES]; 2], ends: [Ends<S>; 3] }
}

device_struct! { struct Scales<T> { result: T, coarse: T } }

/// One kernel for the way down and one for the way up.
pub(super) struct FusedLevel<S: Real> {
    smoother: Smoother<S>,
    table: Table<S>,
    down: (Specialised, Tiling),
    up: (Specialised, Tiling),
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
        // Threads, rows for each, blocks on a multiprocessor, and planes in one unrolled iteration.
        let [threads, rows, resident, unrolled] = match (form, size_of::<S>()) {
            (Form::Stored, 4) => [384, 2, 1, 1],
            (Form::Stored, _) | (Form::Classes, 8) => [256, 2, 1, 1],
            (Form::Mirrored | Form::Uniform, 4) => [256, 4, 2, 2],
            _ => [256, 2, 2, 2],
        };
        let by_point = u8::from(form == Form::Stored);
        let (mirrored, uniform) = (form == Form::Mirrored, matches!(form, Form::Mirrored | Form::Uniform));
        let defines = format!(
            "#undef BLOCK\n#define BLOCK {threads}\n#define BY_POINT {by_point}\nconstexpr unsigned HELD = {};\n\
             constexpr int ROWS = {rows}, RESIDENT = {resident}, UNROLLED = {unrolled};\n\
             constexpr bool UNIFORM = {uniform}, MIRRORED = {mirrored};\n",
            reach.0
        );
        Self { defines, threads, tile: [32, threads / 32 * rows] }
    }
}

impl<S: Real> FusedLevel<S> {
    pub(super) fn new<T: Real>(call: &Call, smoother: Smoother<S>) -> Result<Self> {
        let Smoother { a, lengths, axes, .. } = &smoother;
        let Shape { defines, threads, tile } = Shape::of(a);
        let kernel = |name, overlap| -> Result<_> {
            let kernel = call.specialise(kernel::instance::<T, S>(), &defines, name, (threads, 0))?;
            let tiling = Tiling::new(a.size(), tile, overlap, call.resident_blocks(&kernel)?);
            Ok((kernel, tiling))
        };
        let table = Table {
            weight: a.table().map(|class| std::array::from_fn(|k| class.get(k).copied().unwrap_or_default())),
            length: lengths.by_class,
            ends: axes.map(|axis| axis.ends()),
        };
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
        let (grid, table) = (Grid::Specialised(kernel, tiling.blocks().min(MOST_BLOCKS)), &self.table);
        // SAFETY: the cycle has checked that the vectors have the sizes of the fine and the coarse
        // grid, and the kernels skip points outside them.
        unsafe {
            let Some(coarse_x) = coarse_x else {
                return kernel::descend(&call, grid, *tiling, table, &layers, &x, &b, &out);
            };
            let (coarse_x, partials, dot) = (call.read(coarse_x), call.partials(), call.write_if(dot));
            let scales = Scales { result: T::of(*scale), coarse: T::of(scale.recip()) };
            kernel::ascend(
                &call, grid, *tiling, table, &layers, &x, &b, &out, &coarse_x, scales, &partials, &dot,
            )
        }
    }
}

impl<T: Real, S: Real> Steps<T> for FusedLevel<S> {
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

#[test]
#[ignore = "needs NVRTC"]
fn kernels_take_what_is_declared() {
    for (form, reach) in
        [(Form::Mirrored, Reach::STAR), (Form::Classes, Reach::ALL), (Form::Stored, Reach::ALL)]
    {
        kernel::check::<f64, f32>(&Shape::new::<f32>(form, reach).defines, (9, 0));
        kernel::check::<f64, f64>(&Shape::new::<f64>(form, reach).defines, (7, 5));
    }
}
