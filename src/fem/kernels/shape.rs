//! The sizes that the element kernel is compiled for, tuned on an H100 with the Lobatto rule.

use std::fmt::Write;

use crate::fem::form::{Form, Geometry, Quadrature};

/// By degree: the most elements in a patch, a power of two.
const PATCH: [usize; 8] = [256, 64, 64, 16, 16, 8, 4, 2];

/// A figure for each number of points along an axis, from 2.
type BySide = [usize; 10];

struct Tuning {
    /// The elements that a block works on at a time.
    group: BySide,
    /// What a thread may use, which decides how many blocks are resident.
    registers: BySide,
    /// The unknowns that a thread loads or stores at a time.
    in_flight: BySide,
}

const STORED: Tuning = Tuning {
    group: [64, 16, 16, 4, 4, 2, 2, 1, 1, 1],
    registers: [64, 72, 80, 96, 128, 128, 168, 168, 168, 168],
    in_flight: [4, 4, 8, 8, 8, 8, 8, 8, 8, 8],
};
const RECOMPUTED: Tuning = Tuning {
    group: [64, 16, 8, 4, 4, 2, 2, 1, 1, 1],
    registers: [64, 96, 96, 96, 96, 128, 128, 128, 168, 168],
    in_flight: [2, 4, 8, 8, 8, 8, 8, 8, 8, 8],
};
/// For f32: measured as the smoother of p-multigrid at degrees 2, 3, 4 and 7, and estimated elsewhere.
const SINGLE: Tuning = Tuning {
    group: [64, 32, 32, 8, 4, 2, 2, 1, 1, 1],
    registers: [64, 64, 64, 64, 64, 72, 80, 96, 96, 96],
    in_flight: [4, 4, 4, 4, 8, 8, 8, 8, 8, 8],
};

pub(in crate::fem) fn patch_capacity(degree: usize) -> usize {
    PATCH[degree - 1]
}

pub(super) struct Shape {
    pub(super) defines: String,
    pub(super) threads: usize,
    pub(super) shared_bytes: usize,
}

impl Shape {
    /// For a rule of `side` points, and numbers of `bytes`, with or without other ranks' `ghosts`.
    pub(super) fn new(degree: usize, side: usize, form: &Form, bytes: usize, ghosts: bool) -> Self {
        let (patch, stored) = (patch_capacity(degree), form.geometry == Geometry::Stored);
        let tuning = match (bytes, stored) {
            (4, _) => SINGLE,
            (_, true) => STORED,
            (_, false) => RECOMPUTED,
        };
        let group = tuning.group[side - 2].min(patch);
        let threads = group * side * side;
        let x_step = step(side, threads, 128 / bytes, |a, b| (b, a));
        let y_step = step(side, threads, 128 / bytes, |a, b| (a, b));
        let shared_bytes = (patch * (degree + 1).pow(3) + side * (x_step + y_step)) * bytes;
        let by_registers = (1 << 16) / (tuning.registers[side - 2] * threads.next_multiple_of(32));
        let resident = by_registers.min((228 << 10) / (shared_bytes + 1024)).max(1);
        let sizes = [
            ("N", degree + 1),
            ("Q", side),
            ("PATCH", patch),
            ("GROUP", group),
            ("IN_FLIGHT", tuning.in_flight[side - 2]),
            ("X_STEP", x_step),
            ("Y_STEP", y_step),
            ("RESIDENT", resident),
            ("GAUSS", (form.quadrature != Quadrature::Lobatto).into()),
            ("STIFFNESS", form.has_stiffness().into()),
            ("METRICS", (stored && form.has_stiffness()).into()),
            ("MASSES", form.stores_masses().into()),
            ("GHOSTS", ghosts.into()),
        ];
        let mut defines = String::new();
        for (name, value) in sizes {
            writeln!(defines, "#define {name} {value}").expect("strings grow");
        }
        Self { defines, threads, shared_bytes }
    }
}

/// The distance between the entries of a work array's lines that gives its columns the fewest bank
/// conflicts. `place` says which line and which entry of it the column `(a, b)` starts in.
fn step(side: usize, threads: usize, banks: usize, place: impl Fn(usize, usize) -> (usize, usize)) -> usize {
    let passes = |step: usize, first: usize| {
        let mut hits = [0; 32];
        for thread in first..threads.min(first + banks) {
            let (line, entry) = place(thread % side, thread / side % side);
            hits[(thread - thread % (side * side) + line + step * entry) % banks] += 1;
        }
        hits.into_iter().max().unwrap_or(0)
    };
    let cost = |&step: &usize| (0..threads).step_by(banks).map(|first| passes(step, first)).sum::<usize>();
    (threads..threads + banks).min_by_key(cost).unwrap_or(threads)
}
