//! Selected inversion on the CPU, by the equations of inversion.cu.

use std::mem::take;

use cudirect_analysis::inverse;
use cudirect_faer::Operand;

use super::CpuFronts;
use crate::backend::{Buffer, cpu};
use crate::direct::engine::{Inversion, Room, Selection};
use crate::direct::scaling::Scaled;
use crate::error::Result;
use crate::real::max_or_nan;
use crate::scalar::{Number, Scalar};

impl<T: Scalar> CpuFronts<T> {
    /// As `Engine::invert_selected`.
    pub(super) fn select(
        &self,
        s: Scaled<T>,
        Inversion { wanted, weight, out, scaled_diagonal }: Inversion<T>,
        room: Room,
    ) -> Result<f64> {
        let tree = &self.plan.tree;
        // A front's dense blocks, with the squares that wait for their fronts.
        let beside = tree.fronts.iter().map(|front| 4 * u128::from(front.height).pow(2)).max().unwrap_or(0);
        room((self.factor.len() as u128 + beside) * size_of::<T>() as u128)?;
        let mut entries = Buffer::zeros(s.a.handle().context(), self.factor.len())?;
        self.invert(entries.host_mut(), weight);
        let (owners, rows, columns) =
            (tree.front_of_column(), inverse(&tree.permutation), inverse(&self.plan.equations));
        let [of_equations, of_unknowns] = s.scaling.sides(false).map(|scales| scales.buffer.host());
        let entry = |unknown: usize, equation: usize| {
            let (row, column) = (rows[unknown], columns[equation]);
            let (index, later) = (owners[row.min(column) as usize] as usize, row.max(column));
            let front = &tree.fronts[index];
            if later >= front.first + front.width
                && tree.rows[front.update_rows()].binary_search(&later).is_err()
            {
                return T::Wide::from(f64::NAN);
            }
            let own = self.in_panels(
                entries.host(),
                index,
                [row, column].map(|row| tree.place_in(front, row) as usize),
            );
            own.widen() * of_unknowns[unknown].real_part() * of_equations[equation].real_part()
        };
        cpu::map(scaled_diagonal.buffer.host_mut(), 16, |i, _| {
            let index = owners[i] as usize;
            self.in_panels(entries.host(), index, [i - tree.fronts[index].first as usize; 2])
        });
        match wanted {
            Selection::Diagonal => cpu::map(out.buffer.host_mut(), 16, |i, _| T::of(entry(i, i))),
            Selection::Entries { pattern, transposed } => cpu::for_rows(
                pattern.offsets.host(),
                out.buffer.host_mut(),
                || (),
                |(), i, out| {
                    for (own, &j) in out.iter_mut().zip(&pattern.indices.host()[pattern.host_range(i)]) {
                        *own = T::of(if transposed { entry(j as usize, i) } else { entry(i, j as usize) });
                    }
                },
            ),
        }
        let error = |i: usize| {
            let terms =
                s.a.host_row(i)
                    .filter(|(_, value)| !value.is_zero())
                    .map(|(j, value)| value.widen() * entry(j, i));
            let (sum, size) = terms
                .fold((T::Wide::from(-1.0), 1.0), |(sum, size), term| (sum + term, size + term.magnitude()));
            sum.magnitude() / size
        };
        Ok(cpu::reduce(0..rows.len(), &error, max_or_nan))
    }

    /// Fills an array in the layout of the factor.
    fn invert(&self, entries: &mut [T], weight: f64) {
        let (plan, tree) = (&*self.plan, &self.plan.tree);
        let mut squares = vec![Vec::new(); tree.fronts.len()];
        for (index, front) in tree.fronts.iter().enumerate().rev() {
            let (square, shape) = (take(&mut squares[index]), plan.shape(index));
            let (width, below) = (shape.width, shape.height - shape.width);
            let mut panels = [false, true].map(|backward| self.inverted_panel(index, backward));
            for (k, row) in panels[0].chunks_mut(width).take(width).enumerate() {
                let factor = T::of(if self.is_negative(front.first as usize + k) { -weight } else { weight });
                row.iter_mut().for_each(|entry| *entry *= factor);
            }
            let operand = |values, leading, transposed| Operand { values, leading, transposed };
            let mut blocks =
                [width, below, below * (plan.layout.sides() - 1)].map(|rows| vec![T::zero(); rows * width]);
            let [z11, z21, z12] = &mut blocks;
            for (side, block) in [&mut *z21, z12].into_iter().enumerate() {
                T::add_product(
                    block,
                    [below; 2],
                    [
                        operand(&square, below, side == 1),
                        operand(&panels[side][width * width..], width, true),
                    ],
                );
            }
            T::add_product(
                z11,
                [width; 2],
                [operand(&panels[1], width, false), operand(&panels[0], width, true)],
            );
            T::add_product(
                z11,
                [width, below],
                [operand(&panels[1][width * width..], width, false), operand(z21, below, false)],
            );
            for (block, (side, first)) in
                blocks.iter().zip([(0, 0), (0, width), (1, width)]).filter(|own| !own.0.is_empty())
            {
                let columns = entries[plan.panel(side, index)]
                    .chunks_mut(shape.leading)
                    .zip(block.chunks(block.len() / width));
                columns.for_each(|(to, from)| to[first..][..from.len()].copy_from_slice(from));
            }
            if plan.layout.sides() == 1 {
                self.mirror(&mut entries[plan.panel(0, index)], width, shape.leading);
            }
            for child in tree.children_of(index) {
                let places = Vec::from_iter(
                    tree.rows[tree.fronts[child].update_rows()]
                        .iter()
                        .map(|&row| tree.place_in(front, row) as usize),
                );
                let entry = |r: usize, c: usize| match r.min(c) < width {
                    true => self.in_panels(entries, index, [r, c]),
                    false => square[r - width + (c - width) * below],
                };
                squares[child] =
                    places.iter().flat_map(|&c| places.iter().map(move |&r| entry(r, c))).collect();
            }
        }
    }

    /// Makes a square exactly symmetric, or Hermitian, from its lower triangle.
    pub(super) fn mirror(&self, panel: &mut [T], width: usize, leading: usize) {
        for c in 0..width {
            (c + 1..width)
                .for_each(|r| panel[c + r * leading] = panel[r + c * leading].conjugate_if(self.hermitian));
            if self.hermitian {
                panel[c + c * leading] = T::of(panel[c + c * leading].real_part());
            }
        }
    }

    /// An entry of a front's inverse in a row or a column of its pivots.
    fn in_panels(&self, entries: &[T], index: usize, [r, c]: [usize; 2]) -> T {
        let (shape, start) = (self.plan.shape(index), self.plan.layout.panels[index].start as usize);
        match c < shape.width {
            true => entries[start + r + c * shape.leading],
            false => entries[self.plan.layout.backward_offset as usize + start + c + r * shape.leading]
                .conjugate_if(self.hermitian),
        }
    }
}
