//! The engine's work on a GPU: one launch for a factorisation, and one for a solve.

use num_complex::Complex64;

use super::engine::{Form, Members, Pivot, Rule};
use super::layout::{Front, Row};
use super::order::TINY;
use super::plan::{self, Entry, Line, Phase, Sizes};
use super::schedule::WARP_ROOM;
use crate::backend::cuda::{
    Call, Grid, In, Instance, Out, Source, Specialised, device_struct, kernels, source,
};
use crate::backend::{Buffer, Context};
use crate::error::Result;
use crate::scalar::Scalar;

static TEAM_HEADER: Source = source!("team.cuh");
static MEMBER_HEADER: Source = source!("member.cuh", TEAM_HEADER);
static SCALE_HEADER: Source = source!("scale.cuh", MEMBER_HEADER);
static JUDGE_HEADER: Source = source!("judge.cuh", SCALE_HEADER);
static SWEEPS_HEADER: Source = source!("sweeps.cuh", MEMBER_HEADER);

/// The shared memory of a block whose vectors lie there, at most. Every GPU has it.
const MOST_SHARED: usize = 48 << 10;
/// A front lies there if it leaves room for a multiprocessor's share of the threads.
const SHARED_FOR_A_THREAD: usize = WARP_ROOM * size_of::<Complex64>() / 32;

device_struct! {
    /// As member.cuh describes it.
    struct Plan<'a> {
        equations: In<'a, u32>,
        unknowns: In<'a, u32>,
        exponents: In<'a, i32>,
        offsets: In<'a, u32>,
        entries: In<'a, Entry>,
        lines: In<'a, Line>,
        fronts: In<'a, Front>,
        lower: In<'a, u32>,
        targets: In<'a, u32>,
        phases: In<'a, Phase>,
        rows: In<'a, Row>,
        indices: In<'a, u32>,
        mirrors: In<'a, u32>,
        order: u32,
        front_count: u32,
        phase_count: u32,
        factor_len: u32,
    }
}

device_struct! {
    /// `Members` of member.cuh.
    struct Arrays<'a, T> {
        values: Out<'a, T>,
        factors: Out<'a, T>,
        pivots: Out<'a, Pivot>,
        states: Out<'a, u32>,
        facts: Out<'a, f64>,
        refusals: Out<'a, u32>,
        scratch: Out<'a, T>,
        count: usize,
        scratch_len: usize,
        stored: u32,
        shared_len: u32,
    }
}

device_struct! {
    /// As solve.cu describes them.
    struct Columns<'a, T> {
        x: Out<'a, T>,
        b: In<'a, T>,
        each: usize,
        transposed: bool,
        conjugated: bool,
    }
}

mod tiny {
    use super::*;

    kernels! {
        specialised source!("tiny.cu", JUDGE_HEADER), [scalar = T];
        fn factor_tiny(plan: &Plan, all: &Arrays<T>, given: &In<T>);
    }

    pub(super) fn factor<T: Scalar>() -> (Instance, &'static str, Factor<T>) {
        (kernel::instance::<T>(), "factor_tiny", kernel::factor_tiny)
    }

    #[test]
    #[ignore = "needs NVRTC"]
    fn kernels_take_what_is_declared() {
        kernel::check::<f64>(&Shape::of_test(20, 32).defines_for(Rule::Any), (9, 0));
        kernel::check::<Complex64>(&Shape::of_test(5, 8).defines_for(Rule::Symmetric), (8, 0));
        kernel::check::<f32>(&Shape::of_test(1, 4).defines_for(Rule::Definite), (7, 5));
    }
}

mod fronts {
    use super::*;

    kernels! {
        specialised source!("fronts.cu", JUDGE_HEADER, SWEEPS_HEADER), [scalar = T];
        fn factor_fronts(plan: &Plan, all: &Arrays<T>, given: &In<T>);
    }

    pub(super) fn factor<T: Scalar>() -> (Instance, &'static str, Factor<T>) {
        (kernel::instance::<T>(), "factor_fronts", kernel::factor_fronts)
    }

    #[test]
    #[ignore = "needs NVRTC"]
    fn kernels_take_what_is_declared() {
        kernel::check::<f64>(&Shape::of_test(1000, 128).defines_for(Rule::Any), (9, 0));
        kernel::check::<num_complex::Complex32>(&Shape::of_test(50, 32).defines_for(Rule::Symmetric), (7, 5));
    }
}

kernels! {
    specialised source!("solve.cu", JUDGE_HEADER, SWEEPS_HEADER), [scalar = T];
    fn apply(plan: &Plan, all: &Arrays<T>, columns: &Columns<T>);
    fn estimate(plan: &Plan, all: &Arrays<T>);
    fn solve(plan: &Plan, all: &Arrays<T>, columns: &Columns<T>, absolute: f64, relative: f64, figures: &Out<f64>);
}

type Factor<T> = unsafe fn(&Call, Grid, &Plan, &Arrays<T>, &In<T>) -> Result<()>;

/// What the kernels are compiled for.
#[derive(Clone, Copy)]
struct Shape {
    order: usize,
    team: usize,
    shared_vectors: bool,
}

impl Shape {
    /// A team of several warps is a block by itself.
    fn threads(self) -> usize {
        self.team.max(64)
    }

    fn teams(self) -> usize {
        self.threads() / self.team
    }

    /// The solves are the same under every rule, and for every order.
    fn defines(self) -> String {
        let Self { team, shared_vectors, .. } = self;
        let sizes = format!("#undef BLOCK\n#define BLOCK {}\n#define TEAM {team}\n", self.threads());
        format!("{sizes}#define SHARED_VECTORS {shared_vectors}\n#define RULE ANY\n")
    }

    fn defines_for(self, rule: Rule) -> String {
        let order = if self.order <= TINY { self.order } else { 0 };
        format!("{}#undef RULE\n#define RULE Rule({})\n#define ORDER {order}\n", self.defines(), rule as u32)
    }

    #[cfg(test)]
    fn of_test(order: usize, team: usize) -> Self {
        Self { order, team, shared_vectors: team != 32 }
    }
}

/// A kernel with the numbers in a team's shared memory, and the most blocks that it is launched with.
struct Launcher {
    kernel: Specialised,
    shared_len: usize,
    blocks: usize,
}

pub(super) struct Kernels<T: Scalar> {
    shape: Shape,
    factor: (Launcher, Factor<T>),
    apply: Launcher,
    estimate: Launcher,
    solve: Launcher,
    /// The numbers in each team's part of the scratch, and the most teams.
    team_len: usize,
    teams: usize,
    scratch: Option<Buffer<T>>,
}

impl<T: Scalar> Kernels<T> {
    /// For `count` members. `allocate` must follow.
    pub(super) fn new(
        call: &Call,
        Sizes { order, front_len, team, .. }: Sizes,
        rule: Rule,
        count: usize,
    ) -> Result<Self> {
        let (mut shape, vectors) = (Shape { order, team, shared_vectors: true }, 3 * order);
        shape.shared_vectors = shape.teams() * vectors * size_of::<T>() <= MOST_SHARED;
        let shared = |vectors: usize| if shape.shared_vectors { vectors * order } else { 0 };
        // A longer row of complex numbers would not fit the registers.
        let is_tiny = order <= TINY && order * size_of::<T>() <= 8 * TINY;
        let fronts = if is_tiny {
            0
        } else {
            shared(3).max(front_len.min(SHARED_FOR_A_THREAD * team.max(64) / size_of::<T>()))
        };
        let team_len = if is_tiny || front_len <= fronts { 0 } else { front_len }.max(vectors - shared(3));
        let launcher = |(instance, name), defines: &str, shared_len: usize| -> Result<Launcher> {
            let bytes = shape.teams() * shared_len * size_of::<T>();
            let kernel = call.specialise(instance, defines, name, (shape.threads(), bytes))?;
            let most = if team_len > 0 { count.div_ceil(shape.teams()) } else { usize::MAX };
            Ok(Launcher { blocks: call.resident_blocks(&kernel)?.min(most), kernel, shared_len })
        };
        let (instance, name, factor) = if is_tiny { tiny::factor::<T>() } else { fronts::factor::<T>() };
        let factor = (launcher((instance, name), &shape.defines_for(rule), fronts)?, factor);
        let solver =
            |name, vectors| launcher((kernel::instance::<T>(), name), &shape.defines(), shared(vectors));
        let (apply, estimate, solve) = (solver("apply", 2)?, solver("estimate", 2)?, solver("solve", 3)?);
        let teams = shape.teams()
            * [&factor.0, &apply, &estimate, &solve].iter().fold(0, |most, own| own.blocks.max(most));
        Ok(Self { shape, factor, apply, estimate, solve, team_len, teams, scratch: None })
    }

    pub(super) fn scratch_len(&self) -> usize {
        self.teams * self.team_len
    }

    pub(super) fn allocate(&mut self, context: &Context) -> Result<()> {
        self.scratch = (self.team_len > 0).then(|| Buffer::zeros(context, self.scratch_len())).transpose()?;
        Ok(())
    }

    /// `given` has the values of all members.
    pub(super) fn factor(
        &mut self,
        call: &Call,
        plan: &plan::Plan,
        members: &mut Members<T>,
        given: &Buffer<T>,
    ) -> Result<()> {
        assert_eq!(given.len(), members.values.len(), "each member has its values");
        let (launcher, factor) = &self.factor;
        let all = arrays(call, members, (&mut self.scratch, self.team_len), launcher);
        // SAFETY: the arrays and the kernel were made for this plan and so many members, whose values are given.
        unsafe {
            factor(call, launcher.grid(self.shape, all.count), &describe(call, plan), &all, &call.read(given))
        }
    }

    pub(super) fn apply(
        &mut self,
        call: &Call,
        plan: &plan::Plan,
        members: &mut Members<T>,
        vectors: Vectors<T>,
        form: Form,
    ) -> Result<()> {
        let all = arrays(call, members, (&mut self.scratch, self.team_len), &self.apply);
        let columns = columns(call, vectors, all.count * self.shape.order, form);
        // SAFETY: as for `factor`, and both vectors hold so many columns for each member.
        unsafe {
            kernel::apply(
                call,
                self.apply.grid(self.shape, all.count * columns.each),
                &describe(call, plan),
                &all,
                &columns,
            )
        }
    }

    pub(super) fn estimate(
        &mut self,
        call: &Call,
        plan: &plan::Plan,
        members: &mut Members<T>,
    ) -> Result<()> {
        let all = arrays(call, members, (&mut self.scratch, self.team_len), &self.estimate);
        // SAFETY: as for `factor`.
        unsafe {
            kernel::estimate(call, self.estimate.grid(self.shape, all.count), &describe(call, plan), &all)
        }
    }

    /// `figures` has room for those of each column.
    pub(super) fn solve(
        &mut self,
        call: &Call,
        plan: &plan::Plan,
        members: &mut Members<T>,
        vectors: Vectors<T>,
        form: Form,
        ([absolute, relative], figures): ([f64; 2], &mut Buffer<f64>),
    ) -> Result<()> {
        let all = arrays(call, members, (&mut self.scratch, self.team_len), &self.solve);
        let columns = columns(call, vectors, all.count * self.shape.order, form);
        let grid = self.solve.grid(self.shape, all.count * columns.each);
        // SAFETY: as for `apply`.
        unsafe {
            kernel::solve(
                call,
                grid,
                &describe(call, plan),
                &all,
                &columns,
                absolute,
                relative,
                &call.write(figures),
            )
        }
    }
}

impl Launcher {
    fn grid(&self, shape: Shape, teams: usize) -> Grid<'_> {
        Grid::Specialised(&self.kernel, teams.div_ceil(shape.teams()).min(self.blocks))
    }
}

/// `x` and `b`.
type Vectors<'a, T> = (&'a mut Buffer<T>, &'a Buffer<T>);

/// `rows` are those of all members.
fn columns<'a, T: Scalar>(
    call: &'a Call,
    (x, b): Vectors<'a, T>,
    rows: usize,
    Form { transposed, conjugated }: Form,
) -> Columns<'a, T> {
    assert_eq!(x.len(), b.len(), "the caller has checked the vectors");
    Columns { x: call.write(x), b: call.read(b), each: b.len() / rows, transposed, conjugated }
}

fn arrays<'a, T: Scalar>(
    call: &'a Call,
    Members { values, factors, pivots, states, facts, refusals }: &'a mut Members<T>,
    (scratch, scratch_len): (&'a mut Option<Buffer<T>>, usize),
    launcher: &Launcher,
) -> Arrays<'a, T> {
    Arrays {
        count: states.len(),
        stored: (values.len() / states.len()) as u32,
        values: call.write(&mut values.buffer),
        factors: call.write(factors),
        pivots: call.write(pivots),
        states: call.write(states),
        facts: call.write(facts),
        refusals: call.write(refusals),
        scratch: call.write_if(scratch.as_mut()),
        scratch_len,
        shared_len: launcher.shared_len as u32,
    }
}

fn describe<'a>(call: &'a Call, plan: &'a plan::Plan) -> Plan<'a> {
    Plan {
        equations: call.read(&plan.equations),
        unknowns: call.read(&plan.unknowns),
        exponents: call.read(&plan.exponents),
        offsets: call.read(&plan.offsets),
        entries: call.read(&plan.entries),
        lines: call.read(&plan.lines),
        fronts: call.read(&plan.fronts),
        lower: call.read(&plan.lower),
        targets: call.read(&plan.targets),
        phases: call.read(&plan.phases),
        rows: call.read(&plan.rows),
        indices: call.read(&plan.indices),
        mirrors: call.read(&plan.mirrors),
        order: plan.sizes.order as u32,
        front_count: plan.fronts.len() as u32,
        phase_count: plan.phases.len() as u32,
        factor_len: plan.sizes.factor_len as u32,
    }
}

#[test]
#[ignore = "needs NVRTC"]
fn kernels_take_what_is_declared() {
    kernel::check::<f64>(&Shape::of_test(1000, 128).defines(), (9, 0));
    kernel::check::<Complex64>(&Shape::of_test(50, 32).defines(), (8, 0));
    kernel::check::<f32>(&Shape::of_test(3, 4).defines(), (7, 5));
}
