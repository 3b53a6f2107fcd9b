//! Geometric factors at quadrature points, times coefficients. They are found in f64 on the device.

mod host;

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

pub(super) use host::{HostSampler, METRIC, times};

use self::host::Point;
use super::basis::Rule;
use super::cubes::runs;
use super::space::Space;
use super::weights::metric_place;
use crate::backend::cpu::for_pieces;
use crate::backend::cuda::{Call, Grid, In, device_struct, kernels};
use crate::backend::{Buffer, Target};
use crate::error::Result;
use crate::real::Real;

kernels! {
    source!("sample.cu"), [real = T];
    fn sample(
        n: usize, first: u32, shapes: &DeviceShapes, diffusion: &DeviceFactor, reaction: &DeviceFactor,
        metrics: &Out<T>, packed: bool, masses: &Out<T>, faults: &Out<u64>,
    );
}

device_struct! {
    /// `Shapes` of sample.cu.
    struct DeviceShapes<'a> { points: In<'a, f64>, corners: In<'a, u32>, tables: In<'a, f64>, nodes: u32, side: u32 }
}

device_struct! {
    /// `Factor` of sample.cu.
    struct DeviceFactor<'a> { values: In<'a, f64>, constant: f64, first: u32, by_point: bool }
}

/// What a geometric factor is multiplied by.
#[derive(Clone, Copy)]
pub(super) enum Factor<'a> {
    Constant(f64),
    /// One for each point or each element, from the element `first` on.
    Values {
        values: &'a Buffer<f64>,
        first: usize,
        by_point: bool,
    },
}

/// What to find for a run of elements. The arrays start with its first.
pub(super) struct Outputs<'a, T: Real> {
    pub(super) diffusion: Factor<'a>,
    pub(super) reaction: Factor<'a>,
    /// `diffusion weight det(J) J⁻¹ J⁻ᵀ`, as six cubes or, if `packed`, placed by `metric_place`.
    pub(super) metrics: Option<&'a mut Buffer<T>>,
    pub(super) packed: bool,
    /// `reaction weight det(J)`.
    pub(super) masses: Option<&'a mut Buffer<T>>,
}

impl<'a, T: Real> Outputs<'a, T> {
    /// Nothing yet. A coefficient that is absent is 1.
    pub(super) fn with(diffusion: Option<Factor<'a>>, reaction: Option<Factor<'a>>) -> Self {
        let [diffusion, reaction] =
            [diffusion, reaction].map(|factor| factor.unwrap_or(Factor::Constant(1.0)));
        Self { diffusion, reaction, metrics: None, packed: false, masses: None }
    }
}

// What can be wrong at a point; sample.cu has the same list.
const INVERTED: usize = 0;
const NOT_POSITIVE: usize = 1;
const NOT_FINITE: usize = 2;

const INVERTED_CAUSE: &str = "is inverted or flat";

pub(super) fn not_finite_cause<T: Real>() -> String {
    format!("has a coefficient or a size that is not finite in {}", T::NAME)
}

pub(super) struct Sampler<'a> {
    space: &'a Space,
    rule: &'a Rule,
    /// The shape's values and derivatives at the points along an axis, and their weights.
    tables: Buffer<f64>,
    /// For each kind of fault, the complement of the first point that has it, or 0.
    faults: Buffer<u64>,
}

impl<'a> Sampler<'a> {
    pub(super) fn new(space: &'a Space, rule: &'a Rule) -> Result<Self> {
        let (shape, context) = (Rule::lobatto(space.0.shapes.degree + 1), space.handle().context());
        let tables =
            [shape.values(rule).entries(), shape.derivatives(rule).entries(), &rule.weights].concat();
        Ok(Self {
            space,
            rule,
            tables: Buffer::from_slice(context, &tables)?,
            faults: Buffer::zeros(context, 3)?,
        })
    }

    pub(super) fn runs(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        runs(self.space, self.rule.len())
    }

    /// Faults are only noted, so that the device need not be waited for.
    #[inline(never)]
    pub(super) fn run<T: Real>(&mut self, run: &Range<usize>, outputs: Outputs<T>) -> Result<()> {
        let (each, n) = (self.rule.len().pow(3), run.len() * self.rule.len().pow(3));
        let Outputs { diffusion, reaction, metrics, packed, masses } = outputs;
        assert!(
            metrics.as_ref().is_none_or(|out| out.len() == 6 * n)
                && masses.as_ref().is_none_or(|out| out.len() == n)
        );
        assert!(
            run.end <= self.space.elements() && diffusion.covers(run, each) && reaction.covers(run, each)
        );
        let Target::Cuda(call) = self.space.handle().enter()? else {
            self.run_on_cpu(run, Outputs { diffusion, reaction, metrics, packed, masses });
            return Ok(());
        };
        let own = &self.space.0.shapes;
        let shapes = DeviceShapes {
            points: call.read_if(own.points.as_ref()),
            corners: call.read_if(own.corners.as_ref()),
            tables: call.read(&self.tables),
            nodes: own.degree as u32 + 1,
            side: self.rule.len() as u32,
        };
        let (diffusion, reaction) = (diffusion.on_device(&call), reaction.on_device(&call));
        let (metrics, masses, faults) =
            (call.write_if(metrics), call.write_if(masses), call.write(&mut self.faults));
        let (grid, first) = (Grid::Threads(n), run.start as u32);
        // SAFETY: the lengths were checked, and the shapes are those of the space's elements.
        unsafe {
            kernel::sample(
                &call, grid, n, first, &shapes, &diffusion, &reaction, &metrics, packed, &masses, &faults,
            )
        }
    }

    fn run_on_cpu<T: Real>(&mut self, run: &Range<usize>, outputs: Outputs<T>) {
        let (side, each) = (self.rule.len(), self.rule.len().pow(3));
        let Outputs { diffusion, reaction, metrics, packed, masses } = outputs;
        let (sampler, faults) = (HostSampler::new(self.space, [self.rule; 3]), [0, 0, 0].map(AtomicU64::new));
        let mut metrics = metrics.map(|out| out.host_mut().chunks_mut(6 * each));
        let mut masses = masses.map(|out| out.host_mut().chunks_mut(each));
        let with_outputs = |element| {
            (element, metrics.as_mut().and_then(Iterator::next), masses.as_mut().and_then(Iterator::next))
        };
        let mut elements: Vec<_> = run.clone().map(with_outputs).collect();
        let fill = |element: usize,
                    points: &[Point],
                    metrics: &mut Option<&mut [T]>,
                    masses: &mut Option<&mut [T]>| {
            for (q, point) in points.iter().enumerate() {
                let note = |kind: usize, is_sound: bool| {
                    if !is_sound {
                        faults[kind].fetch_max(!((element * each + q) as u64), Ordering::Relaxed);
                    }
                };
                let store = |out: &mut T, value: f64| {
                    *out = T::of(value);
                    note(NOT_FINITE, out.is_finite());
                };
                let ((volume, metric), k) = (point.volume_and_metric(), diffusion.at(element, q, each));
                note(INVERTED, volume > 0.0 && volume.is_finite());
                note(NOT_POSITIVE, k > 0.0 && k.is_finite());
                if let Some(masses) = masses {
                    store(&mut masses[q], volume * reaction.at(element, q, each));
                }
                let Some(metrics) = metrics else { continue };
                let (plane, column) = (q / (side * side), q % (side * side));
                for (entry, value) in metric.into_iter().enumerate() {
                    let place =
                        if packed { metric_place(side, plane, column, entry) } else { entry * each + q };
                    store(&mut metrics[place], k * value);
                }
            }
        };
        for_pieces(&mut elements, 4096_usize.div_ceil(each), |_, elements| {
            let mut sampler = sampler.clone();
            for (element, metrics, masses) in elements {
                fill(*element, sampler.sample(*element), metrics, masses);
            }
        });
        let noted = self.faults.host_mut().iter_mut().zip(faults);
        noted.for_each(|(first, fault)| *first = fault.into_inner().max(*first));
    }

    /// Fails if an element was inverted at a point. A load or a norm judges its own values.
    pub(super) fn check_shapes(&self) -> Result<()> {
        self.refuse(&[INVERTED_CAUSE])
    }

    /// Fails if anything was wrong with an operator's weights, which were stored in `T`.
    pub(super) fn check_weights<T: Real>(&self) -> Result<()> {
        let not_positive = "has a diffusion coefficient that is not positive and finite";
        self.refuse(&[INVERTED_CAUSE, not_positive, &not_finite_cause::<T>()])
    }

    /// `causes` are for the first kinds of fault, and the others do not count.
    fn refuse(&self, causes: &[&str]) -> Result<()> {
        let first = self.faults.to_vec()?.into_iter().zip(causes).find(|&(fault, _)| fault != 0);
        let Some((fault, cause)) = first else { return Ok(()) };
        let (point, each) = (!fault as usize, self.rule.len().pow(3));
        let position =
            HostSampler::new(self.space, [self.rule; 3]).sample(point / each)[point % each].position;
        Err(self.space.part().refuse(point / each, format!("{cause} at {position:?}")))
    }
}

impl<'a> Factor<'a> {
    fn covers(self, run: &Range<usize>, points: usize) -> bool {
        let Self::Values { values, first, by_point } = self else { return true };
        first <= run.start && (run.end - first) * if by_point { points } else { 1 } <= values.len()
    }

    fn at(self, element: usize, point: usize, points: usize) -> f64 {
        match self {
            Self::Constant(value) => value,
            Self::Values { values, first, by_point: true } => {
                values.host()[(element - first) * points + point]
            }
            Self::Values { values, first, by_point: false } => values.host()[element - first],
        }
    }

    fn on_device(self, call: &'a Call) -> DeviceFactor<'a> {
        match self {
            Self::Constant(constant) => {
                DeviceFactor { values: call.read_if(None), constant, first: 0, by_point: false }
            }
            Self::Values { values, first, by_point } => {
                DeviceFactor { values: call.read(values), constant: 0.0, first: first as u32, by_point }
            }
        }
    }
}
