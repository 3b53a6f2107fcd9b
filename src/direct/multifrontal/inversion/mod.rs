//! Selected inversion on a GPU: all entries of the inverse on the pattern of the factor, of which some are then taken.

use cudirect_analysis::{Front, Stages, Tree};

use super::indices::{NUMBERING_HEADER, Numbering};
use super::pieces::{Job, PIECES_HEADER, Panels, Piece, Pieces, Step};
use super::solve::Operands;
use crate::backend::cuda::{Call, Grid, In, Out, device_element, device_struct, kernels};
use crate::backend::{Buffer, Context};
use crate::csr::describe;
use crate::direct::engine::{Inversion, Room, Selection};
use crate::direct::rows::{self, ROWS_HEADER};
use crate::direct::scaling::Scaled;
use crate::error::Result;
use crate::scalar::Scalar;

device_element! {
    /// As inversion.cu describes it.
    struct Link {
        square: u64,
        parent: u64,
    }
}

device_struct! {
    /// As inversion.cu describes it.
    struct Inverse<'a, T> {
        links: In<'a, Link>,
        rows: In<'a, u32>,
        front_of: In<'a, u32>,
        entries: Out<'a, T>,
        squares: Out<'a, T>,
        weight: f64,
    }
}

device_struct! {
    struct Numberings<'a, T> {
        equations: Numbering<'a, T>,
        unknowns: Numbering<'a, T>,
    }
}

kernels! {
    source!("inversion.cu", NUMBERING_HEADER, PIECES_HEADER, ROWS_HEADER), [scalar = T];
    fn below_by_warps | below_by_blocks | diagonal_by_warps | diagonal_by_blocks | hand_down(
        panels: &Panels<T>, inverse: &Inverse<T>, pieces: &Pieces,
    );
    fn select_entries(
        panels: &Panels<T>, inverse: &Inverse<T>, of: &Numberings<T>, n: usize, team: u32, offsets: &In<u32>,
        indices: &In<u32>, transposed: bool, out: &Out<T>, scaled_diagonal: &Out<T>,
    );
    fn check_rows(
        panels: &Panels<T>, inverse: &Inverse<T>, of: &Numberings<T>, n: usize, team: u32, offsets: &In<u32>,
        indices: &In<u32>, values: &In<T>, partials: &Out<f64>, result: &Out<f64>,
    );
}

/// The stages of a factorisation backwards. A front's Z22 then lives as long as its update does, and so lies likewise.
pub(super) struct Schedule {
    /// For each stage: Z21 and Z12, then Z11, then the children's Z22.
    steps: Vec<[Step; 3]>,
    pieces: Buffer<Piece>,
    links: Buffer<Link>,
    squares_len: usize,
}

impl Schedule {
    fn new(context: &Context, tree: &Tree, sides: u32, factor_len: u64) -> Result<Self> {
        let lens = Vec::from_iter(tree.fronts.iter().map(|front| u64::from(front.below()).pow(2)));
        let Stages { stages, updates, workspace_len } =
            Stages::new(&tree.fronts, &lens, factor_len.max(1 << 20));
        let (mut pieces, front) = (Vec::new(), |owner: u32| &tree.fronts[owner as usize]);
        let job = |owner, side, shape, inner| Job { owner, side, shape, inner, is_lower: false };
        let steps = stages.iter().rev().map(|stage| {
            let below = |(owner, side)| {
                job(owner, side, [front(owner).below(), front(owner).width], front(owner).below())
            };
            let diagonal = |&owner: &u32| Job {
                is_lower: sides == 1,
                ..job(owner, 0, [front(owner).width; 2], front(owner).height)
            };
            let children = stage.iter().flat_map(|&owner| tree.children_of(owner as usize));
            [
                Step::new(
                    &mut pieces,
                    stage.iter().flat_map(|&owner| (0..sides).map(move |side| (owner, side))).map(below),
                ),
                Step::new(&mut pieces, stage.iter().map(diagonal)),
                Step::new(
                    &mut pieces,
                    children.map(|child| job(child as u32, 0, [tree.fronts[child].below(); 2], 0)),
                ),
            ]
        });
        let link = |(front, square): (&Front, u64)| Link { square, parent: front.parent.into() };
        Ok(Self {
            steps: steps.collect(),
            pieces: Buffer::from_slice(context, &pieces)?,
            links: Buffer::from_slice(context, &Vec::from_iter(tree.fronts.iter().zip(updates).map(link)))?,
            squares_len: workspace_len as usize,
        })
    }
}

/// As `Engine::invert_selected`. `schedule` is kept for the next call with this factor.
pub(super) fn on_gpu<T: Scalar>(
    operands: Operands<T>,
    schedule: &mut Option<Schedule>,
    s: Scaled<T>,
    Inversion { wanted, weight, out, scaled_diagonal }: Inversion<T>,
    room: Room,
) -> Result<f64> {
    let (handle, Operands { tree, layout, indices, .. }) = (s.a.handle(), operands);
    let schedule = match schedule {
        Some(schedule) => schedule,
        None => schedule.insert(Schedule::new(handle.context(), tree, layout.sides() as u32, layout.len)?),
    };
    let len = layout.len as usize + schedule.squares_len;
    room(
        (len * size_of::<T>()
            + size_of::<Piece>() * schedule.pieces.len()
            + size_of::<Link>() * tree.fronts.len()) as u128,
    )?;
    let mut work = Buffer::<T>::zeros(handle.context(), len)?;
    let call = handle.enter()?.expect_cuda();
    let (panels, pieces, work) =
        (Panels::new(&call, &operands), call.read(&schedule.pieces), call.write(&mut work));
    let inverse = Inverse {
        links: call.read(&schedule.links),
        rows: call.read(&indices.rows),
        front_of: call.read(&indices.front_of_column),
        entries: work.skip(0),
        squares: work.skip(layout.len as usize),
        weight,
    };
    type Kernel<T> = unsafe fn(&Call, Grid, &Panels<T>, &Inverse<T>, &Pieces) -> Result<()>;
    let kernels: [[Kernel<T>; 2]; 3] = [
        [kernel::below_by_warps, kernel::below_by_blocks],
        [kernel::diagonal_by_warps, kernel::diagonal_by_blocks],
        [kernel::hand_down; 2],
    ];
    for (step, kernels) in schedule.steps.iter().flat_map(|steps| steps.iter().zip(kernels)) {
        for (kind, grid, pieces) in step.launches(&pieces) {
            // SAFETY: the schedule and the arrays were made for the tree and the layout of this factor.
            unsafe { kernels[kind](&call, grid, &panels, &inverse, &pieces) }?;
        }
    }
    let ([equations, unknowns], n) =
        (indices.numberings(&call, Some(s.scaling), false), tree.permutation.len());
    let (of, (pattern, transposed)) = (
        Numberings { equations, unknowns },
        match wanted {
            Selection::Diagonal => (None, false),
            Selection::Entries { pattern, transposed } => (Some(pattern), transposed),
        },
    );
    assert!(
        pattern.map_or((n, n), |own| (own.shape.0, own.indices.len())) == (n, out.len())
            && scaled_diagonal.len() == n,
        "the caller has checked"
    );
    let (offsets, columns) =
        (call.read_if(pattern.map(|own| &own.offsets)), call.read_if(pattern.map(|own| &own.indices)));
    let team = pattern.map_or(1, |own| rows::team(own, 1));
    let (out, scaled_diagonal) = (call.write(&mut out.buffer), call.write(&mut scaled_diagonal.buffer));
    // SAFETY: both patterns are valid and have the factor's order, and `out` has an entry for each that is wanted.
    call.fetch(|result| unsafe {
        let grid = Grid::Threads(n * team as usize);
        kernel::select_entries(
            &call, grid, &panels, &inverse, &of, n, team, &offsets, &columns, transposed, &out,
            &scaled_diagonal,
        )?;
        let (team, (_, (offsets, columns, values))) = (rows::team(&s.a.pattern, 1), describe(&call, s.a));
        let (grid, partials) = (Grid::Wave(n * team as usize), call.partials());
        kernel::check_rows(
            &call, grid, &panels, &inverse, &of, n, team, &offsets, &columns, &values, &partials, &result,
        )
    })
}
