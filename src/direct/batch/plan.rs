//! All that the members of a batch share, on the handle's device.

use super::layout::{Front, Layout, Row};
use super::order::{Order, TINY};
use super::schedule::{self, WARP_ROOM};
use crate::backend::cuda::device_element;
use crate::backend::{Buffer, Context, NONE};
use crate::csr::host::{self, HostMatrix};
use crate::error::Result;

device_element! {
    /// As member.cuh describes it.
    #[repr(align(16))]
    pub(super) struct Entry {
        pub(super) other: u32,
        pub(super) own: u32,
        pub(super) mirrored: u32,
        pub(super) place: u32,
    }
}

device_element! {
    /// As member.cuh describes it.
    #[repr(align(16))]
    pub(super) struct Line {
        pub(super) first: u32,
        pub(super) width: u32,
        pub(super) square: u32,
        pub(super) diagonal: u32,
    }
}

device_element! {
    /// As member.cuh describes it.
    pub(super) struct Phase {
        pub(super) first: u32,
        pub(super) end: u32,
        shift: u32,
    }
}

/// The most entries of a mean row that one lane takes.
const LANE_SHARE: u32 = 12;

/// What decides the size of the kernels' teams and of their workspace.
#[derive(Clone, Copy)]
pub(super) struct Sizes {
    pub(super) order: usize,
    /// The numbers in a member's factor, and the most that one of its fronts is factored in.
    pub(super) factor_len: usize,
    pub(super) front_len: usize,
    /// The threads that take a member together.
    pub(super) team: usize,
}

/// A plan on the host.
pub(super) struct Draft {
    pub(super) sizes: Sizes,
    order: Order,
    layout: Layout,
    /// Those of the layout, in the order of the schedule.
    fronts: Vec<Front>,
    offsets: Vec<u32>,
    entries: Vec<Entry>,
    lines: Vec<Line>,
    phases: Vec<Phase>,
}

/// The arrays of `Plan` in member.cuh.
pub(super) struct Plan {
    pub(super) sizes: Sizes,
    pub(super) equations: Buffer<u32>,
    pub(super) unknowns: Buffer<u32>,
    pub(super) exponents: Buffer<i32>,
    pub(super) offsets: Buffer<u32>,
    pub(super) entries: Buffer<Entry>,
    pub(super) lines: Buffer<Line>,
    pub(super) fronts: Buffer<Front>,
    pub(super) lower: Buffer<u32>,
    pub(super) targets: Buffer<u32>,
    pub(super) phases: Buffer<Phase>,
    pub(super) rows: Buffer<Row>,
    pub(super) indices: Buffer<u32>,
    pub(super) mirrors: Buffer<u32>,
}

impl Draft {
    pub(super) fn new(order: Order, places: &HostMatrix<u32>) -> Result<Self> {
        let (layout, a) = (Layout::new(&order.supernodes), host::with_mirrors(&order.permute(places))?);
        let entry = |(i, j, [own, mirrored]): (usize, usize, [u32; 2])| Entry {
            other: j as u32,
            own,
            mirrored,
            place: layout.place(&order.supernodes, i as u32, j as u32),
        };
        let line = |(i, &owner): (usize, &u32)| {
            let Front { first, width, square, .. } = layout.fronts[owner as usize];
            Line { first, width, square, diagonal: a.get(i, i).map_or(NONE, |both| both[0]) }
        };
        let team = team(a.rows());
        let fronts = schedule::in_rounds(&layout, &order.supernodes, team.div_ceil(32));
        let room = |front: &Front| front.work_len().max(front.abreast as usize * WARP_ROOM);
        let sizes = Sizes {
            order: a.rows(),
            factor_len: layout.len as usize,
            front_len: fronts.iter().map(room).max().unwrap_or(0),
            team,
        };
        tracing::debug!(
            sizes.factor_len,
            fronts = layout.fronts.len(),
            phases = layout.phase_ends.len(),
            "planned a batch"
        );
        Ok(Self {
            sizes,
            offsets: a.proper_indptr().into_owned(),
            entries: host::entries(&a).map(entry).collect(),
            lines: layout.owners.iter().enumerate().map(line).collect(),
            phases: phases(&layout, sizes.team as u32),
            order,
            layout,
            fronts,
        })
    }

    /// What `upload` allocates.
    pub(super) fn bytes(&self) -> usize {
        let Layout { fronts, lower, targets, rows, indices, mirrors, .. } = &self.layout;
        4 * (4 * self.sizes.order + 1 + lower.len() + targets.len() + indices.len() + mirrors.len())
            + 16 * (self.entries.len() + self.lines.len() + rows.len())
            + size_of_val(&*self.phases)
            + size_of_val(&**fronts)
    }

    pub(super) fn upload(&self, context: &Context) -> Result<Plan> {
        let (Self { order, layout, .. }, upload) =
            (self, |indices: &[u32]| Buffer::from_slice(context, indices));
        Ok(Plan {
            sizes: self.sizes,
            equations: upload(&order.equations)?,
            unknowns: upload(&order.unknowns)?,
            exponents: Buffer::from_slice(context, &order.exponents)?,
            offsets: upload(&self.offsets)?,
            entries: Buffer::from_slice(context, &self.entries)?,
            lines: Buffer::from_slice(context, &self.lines)?,
            fronts: Buffer::from_slice(context, &self.fronts)?,
            lower: upload(&layout.lower)?,
            targets: upload(&layout.targets)?,
            phases: Buffer::from_slice(context, &self.phases)?,
            rows: Buffer::from_slice(context, &layout.rows)?,
            indices: upload(&layout.indices)?,
            mirrors: upload(&layout.mirrors)?,
        })
    }
}

/// It depends on the order alone, and so a member's bits do not depend on the size of its batch.
fn team(order: usize) -> usize {
    match order {
        _ if order <= TINY => order.next_power_of_two().max(4),
        ..=128 => 32,
        129..=256 => 64,
        257..=2048 => 128,
        _ => 256,
    }
}

/// Each row gets as many lanes as the phase's mean row needs, or more where they would be idle.
fn phases(layout: &Layout, team: u32) -> Vec<Phase> {
    let mut first = 0;
    let phase = |&end: &u32| {
        let first = std::mem::replace(&mut first, end);
        let rows = &layout.rows[first as usize..end as usize];
        let mean = rows.iter().map(|row| row.len).sum::<u32>() / (end - first);
        let spare = (team / (end - first).next_power_of_two()).min(rows[0].len.next_power_of_two() / 2);
        let lanes = mean.div_ceil(LANE_SHARE).next_power_of_two().max(spare).clamp(2, 32);
        Phase { first, end, shift: lanes.ilog2() }
    };
    layout.phase_ends.iter().map(phase).collect()
}
