//! The sizes that the element kernel is compiled for, tuned on an H100.

use std::fmt::Write;

use crate::fem::weights::Kind;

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
/// With Gauss points: measured on BP3 and Helmholtz up to 10 points.
const STORED_GAUSS: Tuning = Tuning {
    group: [32, 16, 16, 4, 4, 2, 2, 1, 1, 1],
    registers: [64, 80, 96, 128, 128, 168, 168, 168, 128, 168],
    ..STORED
};
const RECOMPUTED_GAUSS: Tuning = Tuning {
    group: [64, 16, 8, 4, 4, 2, 2, 1, 1, 1],
    registers: [64, 64, 72, 128, 96, 96, 128, 128, 128, 168],
    ..RECOMPUTED
};
/// For f32: measured as the smoother of p-multigrid at degrees 2, 3, 4 and 7, and estimated elsewhere.
const SINGLE: Tuning = Tuning {
    group: [64, 32, 32, 8, 4, 2, 2, 1, 1, 1],
    registers: [64, 64, 64, 64, 64, 72, 72, 96, 96, 96],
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

/// What a kernel does to each element.
#[derive(Clone, Copy)]
pub(super) enum Work {
    /// At so many Gauss points along an axis, or else at the nodes.
    Form {
        kind: Kind,
        gauss: Option<usize>,
    },
    Schwarz,
}

impl Shape {
    /// For numbers of `bytes`, with or without other ranks' `ghosts`, on a GPU of this compute capability.
    pub(super) fn new(
        degree: usize,
        work: Work,
        bytes: usize,
        ghosts: bool,
        architecture: (i32, i32),
    ) -> Self {
        let (kind, gauss) = match work {
            Work::Form { kind, gauss } => (kind, gauss),
            Work::Schwarz => (Kind { stiffness: false, stored: false, masses: false, diffusion: 0 }, None),
        };
        let (patch, side) = (patch_capacity(degree), gauss.unwrap_or(degree + 1));
        let tuning = match (bytes, kind.stored, gauss) {
            (4, ..) => SINGLE,
            (_, true, None) => STORED,
            (_, true, Some(_)) => STORED_GAUSS,
            (_, false, None) => RECOMPUTED,
            (_, false, Some(_)) => RECOMPUTED_GAUSS,
        };
        let [mut group, mut registers, in_flight] =
            [tuning.group, tuning.registers, tuning.in_flight].map(|by_side| by_side[side - 2]);
        // Other GPUs have no tensor cores for f64, or slow ones.
        let is_plain = kind.stiffness && !kind.stored && !kind.masses && gauss.is_none();
        let tensor_cores = is_plain && (degree, bytes, architecture.0) == (7, 8, 9);
        if tensor_cores {
            (group, registers) = (4, 168);
        }
        // Stored geometry keeps the memory busy as it is.
        let direct = !kind.stored && degree >= if bytes == 4 { 4 } else { 6 };
        let (group, lanes) = (group.min(patch), if tensor_cores { 32 } else { side * side });
        let (threads, banks) = (group * lanes, 128 / bytes);
        let x_step = step(side, threads, banks, |a, b| (b, a));
        let y_step = step(side, threads, banks, |a, b| (a, b));
        let cross_step = step(side, threads, banks, |a, b| (side * b, a));
        let array = if tensor_cores { group * 320 } else { side * x_step.max(y_step).max(cross_step) };
        let shared_bytes = (patch * (degree + 1).pow(3) + 2 * array) * bytes;
        let by_registers = (1 << 16) / (registers * threads.next_multiple_of(32));
        let resident = by_registers.min((228 << 10) / (shared_bytes + 1024)).max(1);
        let sizes = [
            ("N", degree + 1),
            ("Q", side),
            ("PATCH", patch),
            ("GROUP", group),
            ("LANES", lanes),
            ("IN_FLIGHT", in_flight),
            ("X_STEP", x_step),
            ("Y_STEP", y_step),
            ("CROSS_STEP", cross_step),
            ("ARRAY", array),
            ("RESIDENT", resident),
            ("SCHWARZ", matches!(work, Work::Schwarz).into()),
            ("TENSOR_CORES", tensor_cores.into()),
            ("DIRECT", direct.into()),
            ("GAUSS", gauss.is_some().into()),
            ("STIFFNESS", kind.stiffness.into()),
            ("METRICS", (kind.stored && kind.stiffness).into()),
            ("MASSES", kind.masses.into()),
            ("DIFFUSION", kind.diffusion),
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
