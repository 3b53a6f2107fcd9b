//! Factors one member, as fronts.cu does.

use super::member::power_of_two;
use crate::direct::batch::engine::{NO_INERTIA, Pivot, Rule, UNSUITED};
use crate::direct::batch::layout::Front;
use crate::direct::batch::plan::Plan;
use crate::direct::batch::sample::at;
use crate::scalar::Scalar;

/// Bunch and Parlett's (1 + √17) / 8.
const ALPHA: f64 = 0.64;

/// The pivots have their exponents. Returns the member's state, as far as its pivots tell.
pub(super) fn eliminate<T: Scalar>(
    plan: &Plan,
    (rule, hermitian): (Rule, bool),
    values: &[T],
    factor: &mut [T],
    pivots: &mut [Pivot],
) -> u32 {
    factor.fill(T::zero());
    for (i, ends) in plan.offsets.host().windows(2).enumerate() {
        for entry in &plan.entries.host()[ends[0] as usize..ends[1] as usize] {
            let exponent = pivots[i].row_exponent + pivots[entry.other as usize].column_exponent;
            factor[entry.place as usize] = at(values, entry.own).times(power_of_two(exponent));
        }
    }
    let (mut square, mut panels, mut negative) =
        (Square { entries: Vec::new(), width: 0 }, [Vec::new(), Vec::new()], 0);
    for front in plan.fronts.host() {
        let (width, pivots) =
            (front.width as usize, &mut pivots[front.first as usize..][..front.width as usize]);
        square.width = width;
        factor[front.square as usize..][..width * width].clone_into(&mut square.entries);
        negative += square.factor(rule != Rule::Definite, hermitian, pivots);
        finish(plan, front, &square, &mut panels, factor, pivots);
    }
    match negative {
        1.. if rule == Rule::Definite => UNSUITED,
        _ if hermitian => negative,
        _ => NO_INERTIA,
    }
}

/// Solves with the factored square for the front's other rows and columns, updates the later fronts, and stores all
/// three parts inverted. The `panels` are scratch for those rows and columns.
fn finish<T: Scalar>(
    plan: &Plan,
    front: &Front,
    square: &Square<T>,
    panels: &mut [Vec<T>; 2],
    factor: &mut [T],
    pivots: &[Pivot],
) {
    let (width, below) = (front.width as usize, front.below as usize);
    let place = |side: usize, r: usize, k: u16| match side {
        0 => plan.lower.host()[front.lower as usize + r] as usize + usize::from(k),
        _ => (front.upper + u32::from(k) * front.upper_stride()) as usize + r,
    };
    let order =
        |side: usize| pivots.iter().map(move |pivot| if side == 0 { pivot.row } else { pivot.column });
    for (side, panel) in panels.iter_mut().enumerate() {
        panel.clear();
        for r in 0..below {
            panel.extend(order(1 - side).map(|k| factor[place(side, r, k)]));
            square.substitute(side, &mut panel[r * width..]);
        }
    }
    let mut targets = plan.targets.host()[front.targets as usize..].iter();
    for row in panels[0].chunks(width) {
        for (column, &target) in panels[1].chunks(width).zip(&mut targets) {
            factor[target as usize] -= row.iter().zip(column).fold(T::zero(), |sum, (&l, &u)| sum + l * u);
        }
    }
    for (side, panel) in panels.iter_mut().enumerate() {
        for (r, line) in panel.chunks_mut(width).enumerate() {
            square.invert(side, line);
            order(side).zip(line).for_each(|(k, entry)| factor[place(side, r, k)] = *entry);
        }
        for r in 0..width {
            panel.clear();
            panel.extend((0..r).map(|k| square.on(side, r, k)));
            square.invert(side, panel);
            let inverse = &mut factor[front.square as usize..];
            panel.iter().enumerate().for_each(|(k, &entry)| {
                inverse[if side == 0 { r + k * width } else { k + r * width }] = entry
            });
            inverse[r + r * width] = square.on(0, r, r);
        }
    }
}

/// The pivots' block of a front, by columns. Factored, it has a unit `L` below the diagonal, `D⁻¹` on it, and `D U`
/// above it.
struct Square<T> {
    entries: Vec<T>,
    width: usize,
}

impl<T: Scalar> Square<T> {
    /// An entry of the square, or on side 1 of its transpose.
    fn on(&self, side: usize, i: usize, j: usize) -> T {
        self.entries[if side == 0 { i + j * self.width } else { j + i * self.width }]
    }

    /// Notes the order of the rows and columns, and returns the number of negative eigenvalues.
    fn factor(&mut self, exchanges: bool, hermitian: bool, pivots: &mut [Pivot]) -> u32 {
        (0..).zip(&mut *pivots).for_each(|(k, pivot)| (pivot.row, pivot.column) = (k, k));
        let (width, mut negative, mut pair_end) = (self.width, 0, 0);
        for k in 0..width {
            if exchanges && k >= pair_end {
                let (p, q) = self.choose(k, hermitian);
                self.exchange([k, q], [true; 2], pivots);
                if hermitian && p != q {
                    // A 2 x 2 pivot is two steps off the diagonal, and has one eigenvalue of each sign.
                    self.exchange([k + 1, if p == k { q } else { p }], [true; 2], pivots);
                    (negative, pair_end) = (negative + 1, k + 2);
                }
                self.exchange(
                    [k, if hermitian { k + usize::from(p != q) } else { p }],
                    [true, false],
                    pivots,
                );
            }
            let pivot = self.on(0, k, k);
            negative += u32::from(k >= pair_end && pivot.real_part() < 0.0);
            let (reciprocal, (done, rest)) =
                (T::one().over(pivot), self.entries.split_at_mut((k + 1) * width));
            let multipliers = &mut done[k * width + k + 1..];
            multipliers.iter_mut().for_each(|entry| *entry *= reciprocal);
            for column in rest.chunks_mut(width) {
                let above = column[k];
                column[k + 1..].iter_mut().zip(&*multipliers).for_each(|(entry, &own)| *entry -= own * above);
            }
            done[k * width + k] = reciprocal;
        }
        negative
    }

    /// The row and the column of the next pivot. For a Hermitian square they differ only in a 2 x 2 one.
    fn choose(&self, k: usize, hermitian: bool) -> (usize, usize) {
        let size = |(i, j): (usize, usize)| self.on(0, i, j).magnitude();
        let larger = |best, next| if size(next) > size(best) { next } else { best };
        let in_column = (k..self.width).map(|i| (i, k)).fold((k, k), larger);
        if size((k, k)) >= ALPHA * size(in_column) {
            return (k, k);
        } else if !hermitian {
            return in_column;
        }
        let any = (k..self.width).flat_map(|j| (k..self.width).map(move |i| (i, j))).fold((k, k), larger);
        let diagonal = (k..self.width).map(|i| (i, i)).fold((k, k), larger);
        if size(diagonal) < ALPHA * size(any) { any } else { diagonal }
    }

    fn exchange(&mut self, [i, j]: [usize; 2], [rows, columns]: [bool; 2], pivots: &mut [Pivot]) {
        let (width, (first, second)) = (self.width, (pivots[i], pivots[j]));
        if rows && i != j {
            self.entries.chunks_mut(width).for_each(|column| column.swap(i, j));
            (pivots[i].row, pivots[j].row) = (second.row, first.row);
        }
        if columns && i != j {
            (0..width).for_each(|r| self.entries.swap(r + i * width, r + j * width));
            (pivots[i].column, pivots[j].column) = (second.column, first.column);
        }
    }

    /// Turns a row of `F21` into one of `L21`, or on side 1 a column of `F12` into one of `D U12`.
    fn substitute(&self, side: usize, line: &mut [T]) {
        for k in 0..line.len() {
            let left = (0..k).fold(line[k], |left, j| left - line[j] * self.on(side, j, k));
            line[k] = if side == 0 { left * self.on(0, k, k) } else { left };
        }
    }

    /// Turns that into one of `-L21 L⁻¹` or of `-U⁻¹ U12`. A line of the square itself, which ends at the diagonal,
    /// becomes one of `L⁻¹` or of `U⁻¹`.
    fn invert(&self, side: usize, line: &mut [T]) {
        for k in (0..line.len()).rev() {
            let left = (k + 1..line.len()).fold(-line[k], |left, j| left - line[j] * self.on(side, j, k));
            line[k] = if side == 0 { left } else { left * self.on(0, k, k) };
        }
    }
}
