//! Fronts of LDLᵀ and LU, with pivots from inside their diagonal tiles.
//!
//! LU treats its two sides alike: each is a lower triangle that is updated by its product with the other. LDLᵀ is the
//! case of one side, with the signs of the pivots between the factors. A complex symmetric one has none.

use cudirect_faer::{NOTED_MULTIPLIER, Pivot};

use super::{FrontKind, grid};
use crate::backend::Buffer;
use crate::backend::cuda::{Call, In, Out, Source, device_struct, kernels, source};
use crate::direct::engine::{Counts, Determinant};
use crate::direct::multifrontal::arrays::{Front, Fronts, Launch, STAGE_HEADER};
use crate::error::Result;
use crate::handle::Handle;
use crate::scalar::Scalar;

static PIVOTED_HEADER: Source = source!("pivoted.cuh", STAGE_HEADER);
static DIAGONAL_HEADER: Source = source!("diagonal.cuh", PIVOTED_HEADER);

device_struct! {
    /// As pivoted.cuh describes them.
    struct Pivots<'a> {
        values: Out<'a, f64>,
        angles: Out<'a, f64>,
        places: Out<'a, u16>,
        largest: Out<'a, u64>,
        counts: Out<'a, u32>,
        declared: In<'a, u8>,
        least: f64,
        noted: f64,
    }
}

kernels! {
    source!("pivoted.cu", DIAGONAL_HEADER), [scalar = T, stored = F];
    fn factor_symmetric_stage | factor_unsymmetric_stage(fronts: &Fronts<F>, launch: &Launch, pivots: &Pivots);
}

pub(in crate::direct) struct Pivoted {
    values: Buffer<f64>,
    /// For complex numbers.
    angles: Option<Buffer<f64>>,
    places: Buffer<u16>,
    largest: Buffer<u64>,
    counts: Buffer<u32>,
    declared: Option<Buffer<u8>>,
    least: f64,
    symmetric: bool,
}

impl FrontKind for Pivoted {
    fn begin(&mut self, call: &Call, least_pivot: f64) -> Result<()> {
        self.least = least_pivot;
        call.clear(&mut self.largest)?;
        call.clear(&mut self.counts)
    }

    unsafe fn enqueue<T: Scalar, F: Scalar>(
        &mut self,
        call: &Call,
        fronts: &Fronts<F>,
        launch: &Launch,
        _: &Out<F>,
    ) -> Result<()> {
        let pivots = Pivots {
            values: call.write(&mut self.values),
            angles: call.write_if(self.angles.as_mut()),
            places: call.write(&mut self.places),
            largest: call.write(&mut self.largest),
            counts: call.write(&mut self.counts),
            declared: call.read_if(self.declared.as_ref()),
            least: self.least,
            noted: NOTED_MULTIPLIER,
        };
        let kernel = match self.symmetric {
            true => kernel::factor_symmetric_stage::<T, F>,
            false => kernel::factor_unsymmetric_stage::<T, F>,
        };
        // SAFETY: the plan keeps each front inside the factor and the workspace, and the pivots have its order.
        unsafe { kernel(call, grid::<T>(launch), fronts, launch, &pivots) }
    }

    fn signs(&self) -> Option<&Buffer<f64>> {
        self.symmetric.then_some(&self.values)
    }

    fn counts(&self) -> Result<Counts> {
        let mut counts = [0; 2];
        self.counts.download(&mut counts)?;
        Ok(Counts { negative: counts[0] as usize, perturbed: counts[1] as usize })
    }

    fn pivots(&self) -> Result<Vec<Pivot>> {
        let (values, places, largest) =
            (self.values.to_vec()?, self.places.to_vec()?, self.largest.to_vec()?);
        let angles = self.angles.as_ref().map(Buffer::to_vec).transpose()?;
        let pivot = |k: usize| Pivot {
            value: values[k],
            angle: angles.as_ref().map_or(0.0, |angles| angles[k]),
            row: (places[k] / 32) as u8,
            column: (places[k] % 32) as u8,
            multiplier: f32::from_bits((largest[k] >> 32) as u32),
            row_of_largest: largest[k] as u32,
            ..Pivot::default()
        };
        Ok((0..values.len()).map(pivot).collect())
    }

    unsafe fn determinant<T: Scalar, F: Scalar>(
        &self,
        _: &Call,
        tree: &cudirect_analysis::Tree,
        _: &In<Front>,
        _: &In<F>,
    ) -> Result<Determinant> {
        Ok(super::super::pivots::determinant(tree, &self.pivots()?, self.symmetric))
    }
}

impl Pivoted {
    /// What a value holds on the device, at most.
    pub(in crate::direct) fn bytes(order: usize, is_complex: bool) -> usize {
        order * if is_complex { 27 } else { 19 } + 8
    }

    /// `signs` are those that the user has declared, in the order of elimination.
    pub(in crate::direct) fn new(
        handle: &Handle,
        order: usize,
        symmetric: bool,
        is_complex: bool,
        signs: Option<&[i8]>,
    ) -> Result<Self> {
        let context = handle.context();
        let negative = signs.map(|signs| signs.iter().map(|&sign| u8::from(sign < 0)).collect::<Vec<u8>>());
        Ok(Self {
            values: Buffer::zeros(context, order)?,
            angles: is_complex.then(|| Buffer::zeros(context, order)).transpose()?,
            places: Buffer::zeros(context, order)?,
            largest: Buffer::zeros(context, order)?,
            counts: Buffer::zeros(context, 2)?,
            declared: negative.map(|negative| Buffer::from_slice(context, &negative)).transpose()?,
            least: 0.0,
            symmetric,
        })
    }
}
