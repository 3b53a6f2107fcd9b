//! The work arrays of a setup: cubes of values on the device, for a run of elements.

use std::ops::Range;

use super::basis::Rule;
use super::sampler::Factor;
use super::samples::Function;
use super::space::Space;
use super::tensor::{LONGEST, Matrix, Product};
use crate::backend::cpu::{PIECE, for_pieces};
use crate::backend::cuda::{Grid, device_struct, kernels};
use crate::backend::{Buffer, Target};
use crate::error::Result;
use crate::handle::Handle;
use crate::vector::Vector;

kernels! {
    source!("cubes.cu"), [];
    fn along_axes(elements: usize, group: u32, out: &Out<f64>, adds: bool, given: &In<f64>, pitch: u32, axes: &Axes);
}

device_struct! {
    /// A matrix for each axis, row by row.
    struct Axes { rows: u32, columns: u32, entries: [f64; 3 * LONGEST * LONGEST] }
}

/// Cuts a rank's elements into runs with few points, at `side` along each axis, so that work arrays stay in cache.
pub(super) fn runs(space: &Space, side: usize) -> impl Iterator<Item = Range<usize>> + use<> {
    let (points, elements) =
        (if space.handle().is_gpu() { 1_usize << 20 } else { 1 << 16 }, space.elements());
    let len = points.div_ceil(side.max(4).pow(3));
    (0..elements).step_by(len).map(move |first| first..elements.min(first + len))
}

/// For each element, `count` cubes with `side` values along each axis, x fastest.
pub(super) struct Cubes {
    handle: Handle,
    values: Option<Vector>,
    elements: usize,
    side: usize,
    count: usize,
}

impl Cubes {
    /// They take memory when they are first filled.
    pub(super) fn several<const LEN: usize>(space: &Space) -> [Self; LEN] {
        std::array::from_fn(|_| Self {
            handle: space.handle().local(),
            values: None,
            elements: 0,
            side: 0,
            count: 0,
        })
    }

    pub(super) fn values(&self) -> &Vector {
        self.values.as_ref().expect("cubes are filled before they are read")
    }

    pub(super) fn values_mut(&mut self) -> &mut Vector {
        self.values.as_mut().expect("cubes are filled before they are read")
    }

    pub(super) fn factor(&self, run: &Range<usize>) -> Factor<'_> {
        Factor::Values { values: &self.values().buffer, first: run.start, by_point: true }
    }

    /// Room for the caller to fill.
    pub(super) fn fit(&mut self, run: &Range<usize>, side: usize, count: usize) -> Result<&mut Buffer<f64>> {
        let len = run.len() * count * side.pow(3);
        if self.values.as_ref().is_none_or(|values| values.len() != len) {
            // The old memory can then serve again.
            self.values = None;
            self.values = Some(Vector::zeros(&self.handle, len)?);
        }
        (self.elements, self.side, self.count) = (run.len(), side, count);
        Ok(&mut self.values_mut().buffer)
    }

    /// Becomes the values of `u`, which has its ghosts, at the nodes.
    pub(super) fn gather(&mut self, space: &Space, run: &Range<usize>, u: &Vector) -> Result<&Self> {
        space.0.restriction.gather(run, self.fit(run, space.degree() + 1, 1)?, &u.buffer)?;
        Ok(self)
    }

    /// Becomes the values of `f` at the points.
    pub(super) fn sample(
        &mut self,
        space: &Space,
        rule: &Rule,
        run: &Range<usize>,
        f: Function,
    ) -> Result<&Self> {
        self.fit(run, rule.len(), 1)?;
        space.sample(rule, run.clone(), f, self.values_mut())?;
        Ok(self)
    }

    /// Becomes the one cube of each element of `given`, with one matrix applied along each axis.
    pub(super) fn set(&mut self, axes: [&Matrix<f64>; 3], given: &Self) -> Result<()> {
        self.fit(&(0..given.elements), axes[0].rows, 1)?;
        given.apply(axes, 0, &mut self.values_mut().buffer, 0, false)
    }

    /// Applies the matrices to cube number `index` of each element, and writes or `adds` the results to `out`, from the
    /// entry `first` on.
    pub(super) fn apply(
        &self,
        axes: [&Matrix<f64>; 3],
        index: usize,
        out: &mut Buffer<f64>,
        first: usize,
        adds: bool,
    ) -> Result<()> {
        assert!(index < self.count && self.side == axes[0].columns);
        let given =
            Given { values: &self.values().buffer, first: index * self.side.pow(3), count: self.count };
        along_axes(&self.handle, axes, (given, self.elements), (out, first), adds)
    }
}

/// The cubes that start at `first`, and then at every `count`th.
#[derive(Clone, Copy)]
pub(super) struct Given<'a> {
    pub(super) values: &'a Buffer<f64>,
    pub(super) first: usize,
    pub(super) count: usize,
}

/// Applies one matrix along each axis of so many cubes.
pub(super) fn along_axes(
    handle: &Handle,
    axes: [&Matrix<f64>; 3],
    (given, elements): (Given, usize),
    (out, first): (&mut Buffer<f64>, usize),
    adds: bool,
) -> Result<()> {
    let (rows, columns) = (axes[0].rows, axes[0].columns);
    let (each, pitch) = (rows.pow(3), given.count * columns.pow(3));
    assert!(axes.iter().all(|matrix| (matrix.rows, matrix.columns) == (rows, columns)));
    assert!(first + elements * each <= out.len() && elements * pitch <= given.values.len());
    assert!(given.first + columns.pow(3) <= pitch && rows.max(columns) <= LONGEST);
    match handle.enter()? {
        Target::Cpu(_) => {
            let out = &mut out.host_mut()[first..][..elements * each];
            for_pieces(out, (PIECE / 4 / rows.max(columns).pow(3)) * each, |start, out| {
                let mut product = Product::default();
                for (element, out) in (start / each..).zip(out.chunks_mut(each)) {
                    let cube = &given.values.host()[given.first + element * pitch..][..columns.pow(3)];
                    let terms = out.iter_mut().zip(product.apply(axes, cube));
                    terms.for_each(|(sum, &term)| *sum = if adds { *sum + term } else { term });
                }
            });
        }
        Target::Cuda(call) => {
            let mut entries = axes.iter().flat_map(|matrix| matrix.entries()).copied();
            let entries = std::array::from_fn(|_| entries.next().unwrap_or(0.0));
            let axes = Axes { rows: rows as u32, columns: columns as u32, entries };
            let group = LONGEST.pow(3) / rows.max(columns).pow(3);
            let (grid, out, values) =
                (Grid::Blocks(elements.div_ceil(group)), call.write(out), call.read(given.values));
            let (out, values) = (out.skip(first), values.skip(given.first));
            // SAFETY: the lengths were checked, and a group's cubes fit the kernel's shared memory.
            unsafe {
                kernel::along_axes(
                    &call, grid, elements, group as u32, &out, adds, &values, pitch as u32, &axes,
                )
            }?;
        }
    }
    Ok(())
}
