//! The element restriction: from unknowns to the nodes of each element, and back.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::OnceLock;

use super::parts::{PARTS_HEADER, Part, Reference};
use crate::backend::cpu::{PIECE, for_pieces, map};
use crate::backend::cuda::{Call, Grid, In, kernels};
use crate::backend::{Buffer, Target};
use crate::csr::scan;
use crate::error::Result;
use crate::fem::hexahedron::corner_node;
use crate::fem::mesh::{Incidence, Mesh};
use crate::fem::tensor::place;
use crate::handle::Handle;
use crate::once::cached;

kernels! {
    source!("restriction.cu", PARTS_HEADER), [];
    fn gather(n: usize, side: u32, parts: &In<Part>, values: &Out<f64>, x: &In<f64>);
    fn add(n: usize, side: u32, parts: &In<Part>, earlier: u32, sums: &Out<f64>, values: &In<f64>);
    fn count_uses(n: usize, side: u32, parts: &In<Part>, counts: &Out<u32>);
    fn list_uses(n: usize, side: u32, parts: &In<Part>, starts: &In<u32>, places: &Out<u32>);
}

/// Elements go by their places in the mesh's `order`.
pub(in crate::fem) struct Restriction {
    /// For this rank alone.
    pub(in crate::fem) handle: Handle,
    pub(in crate::fem) reference: Reference,
    /// The last of the own unknowns.
    pub(in crate::fem) fixed: Range<usize>,
    /// The number of own unknowns and ghosts together.
    pub(in crate::fem) reach: usize,
    parts: Vec<Part>,
    /// The most elements that have one unknown.
    depth: u16,
    store: Store,
    uses: OnceLock<Uses>,
}

enum Store {
    /// The unknown at each node.
    Cpu(Vec<u32>),
    Cuda(Buffer<Part>),
}

/// An `Incidence` on the device: for each unknown, its places among the nodes of all elements.
pub(in crate::fem) struct Uses {
    pub(in crate::fem) starts: Buffer<u32>,
    pub(in crate::fem) places: Buffer<u32>,
}

impl Restriction {
    pub(super) fn new(
        handle: &Handle,
        reference: Reference,
        parts: Vec<Part>,
        (fixed, ghosts): (Range<usize>, usize),
    ) -> Result<Self> {
        let store = match handle.is_gpu() {
            true => Store::Cuda(Buffer::from_slice(handle.context(), &parts)?),
            false => Store::Cpu(expand(reference, &parts)),
        };
        let (reach, depth) =
            (fixed.end + ghosts, parts.iter().map(|part| part.earlier + 1).max().unwrap_or(0));
        Ok(Self {
            handle: handle.local(),
            reference,
            fixed,
            reach,
            parts,
            depth,
            store,
            uses: OnceLock::new(),
        })
    }

    pub(in crate::fem) fn elements(&self) -> usize {
        self.parts.len() / self.reference.parts()
    }

    pub(in crate::fem) fn parts(&self, element: usize) -> &[Part] {
        &self.parts[element * self.reference.parts()..][..self.reference.parts()]
    }

    pub(in crate::fem) fn dof(&self, element: usize, at: [usize; 3]) -> usize {
        self.reference.dof(self.parts(element), at)
    }

    /// The unknown or ghost at each node of each element. With a GPU, the host must first work them out.
    pub(in crate::fem) fn dofs(&self) -> Cow<'_, [u32]> {
        match &self.store {
            Store::Cpu(dofs) => dofs.into(),
            Store::Cuda(_) => expand(self.reference, &self.parts).into(),
        }
    }

    /// For a kernel.
    pub(in crate::fem) fn on_device<'c>(&'c self, call: &'c Call) -> In<'c, Part> {
        match &self.store {
            Store::Cuda(parts) => call.read(parts),
            Store::Cpu(_) => unreachable!("the call is of this handle"),
        }
    }

    /// The own unknown at each vertex of the `mesh` that this was made for.
    pub(in crate::fem) fn at_vertices(&self, mesh: &Mesh) -> Vec<Option<usize>> {
        let (side, mut unknowns) = (self.reference.side, vec![None; mesh.vertices().len()]);
        for (element, &number) in mesh.topology.order.iter().enumerate() {
            for (corner, &vertex) in mesh.topology.elements[number as usize].iter().enumerate() {
                let dof = self.dof(element, place(side, corner_node(side, corner)));
                unknowns[vertex as usize] = (dof < self.fixed.end).then_some(dof);
            }
        }
        unknowns
    }

    /// Fills `values` with those of `x` at the nodes of these elements.
    pub(in crate::fem) fn gather(
        &self,
        run: &Range<usize>,
        values: &mut Buffer<f64>,
        x: &Buffer<f64>,
    ) -> Result<()> {
        let (n, side) = (self.check(run, values, x), self.reference.side as u32);
        match self.handle.enter()? {
            Target::Cpu(_) => {
                let (dofs, x) = (&self.dofs()[run.start * self.reference.nodes()..], x.host());
                map(values.host_mut(), 1, |node, _| x[dofs[node] as usize]);
            }
            Target::Cuda(call) => {
                let (parts, values, x) = (self.on_device(&call), call.write(values), call.read(x));
                let parts = parts.skip(run.start * self.reference.parts());
                // SAFETY: the lengths were checked.
                unsafe { kernel::gather(&call, Grid::Threads(n), n, side, &parts, &values, &x) }?;
            }
        }
        Ok(())
    }

    /// Adds `values` at the nodes of these elements to their unknowns, in the order of the elements. With `only_first`,
    /// an unknown gets nothing from its later elements.
    pub(in crate::fem) fn add(
        &self,
        run: &Range<usize>,
        sums: &mut Buffer<f64>,
        values: &Buffer<f64>,
        only_first: bool,
    ) -> Result<()> {
        let (n, side) = (self.check(run, values, sums), self.reference.side);
        match self.handle.enter()? {
            Target::Cpu(_) => {
                let (first, sums) = (run.start * self.reference.nodes(), sums.host_mut());
                for (node, (&dof, value)) in (first..).zip(self.dofs()[first..].iter().zip(values.host())) {
                    if !only_first || self.is_first(node) {
                        sums[dof as usize] += value;
                    }
                }
            }
            Target::Cuda(call) => {
                let (parts, sums, values) = (self.on_device(&call), call.write(sums), call.read(values));
                let parts = parts.skip(run.start * self.reference.parts());
                for earlier in 0..if only_first { 1 } else { self.depth.into() } {
                    // SAFETY: the lengths were checked, and a launch meets each unknown at most once.
                    unsafe {
                        kernel::add(&call, Grid::Threads(n), n, side as u32, &parts, earlier, &sums, &values)
                    }?;
                }
            }
        }
        Ok(())
    }

    /// Whether no earlier element has the unknown at this one of the nodes of all elements.
    pub(in crate::fem) fn is_first(&self, node: usize) -> bool {
        let (element, node) = (node / self.reference.nodes(), node % self.reference.nodes());
        self.parts(element)[self.reference.part_at(place(self.reference.side, node))].earlier == 0
    }

    /// Returns the number of nodes in the run.
    fn check(&self, run: &Range<usize>, at_nodes: &Buffer<f64>, at_unknowns: &Buffer<f64>) -> usize {
        let n = run.len() * self.reference.nodes();
        assert!(run.end <= self.elements() && at_nodes.len() == n && at_unknowns.len() == self.reach);
        n
    }

    pub(in crate::fem) fn uses(&self) -> Result<&Uses> {
        cached(&self.uses, || {
            let context = self.handle.context();
            let Target::Cuda(call) = self.handle.enter()? else {
                let Incidence { starts, places } = Incidence::new(self.reach, &self.dofs());
                let (starts, places) =
                    (Buffer::from_slice(context, &starts)?, Buffer::from_slice(context, &places)?);
                return Ok(Uses { starts, places });
            };
            let (n, side) = (self.elements() * self.reference.nodes(), self.reference.side as u32);
            let (mut starts, mut places) =
                (Buffer::zeros(context, self.reach + 1)?, Buffer::zeros(context, n)?);
            let (grid, parts) = (Grid::Threads(n), self.on_device(&call));
            // SAFETY: there is a count for each unknown.
            unsafe { kernel::count_uses(&call, grid, n, side, &parts, &call.write(&mut starts)) }?;
            scan(&self.handle, &mut starts)?;
            // SAFETY: `earlier` is below the count of its unknown.
            unsafe {
                kernel::list_uses(&call, grid, n, side, &parts, &call.read(&starts), &call.write(&mut places))
            }?;
            Ok(Uses { starts, places })
        })
    }
}

fn expand(reference: Reference, parts: &[Part]) -> Vec<u32> {
    let (nodes, each) = (reference.nodes(), reference.parts());
    let places: Vec<_> = (0..nodes).map(|node| place(reference.side, node)).collect();
    let mut dofs = vec![0; parts.len() / each * nodes];
    for_pieces(&mut dofs, PIECE.next_multiple_of(nodes), |first, dofs| {
        for (dofs, parts) in dofs.chunks_mut(nodes).zip(parts[first / nodes * each..].chunks(each)) {
            dofs.iter_mut().zip(&places).for_each(|(dof, &at)| *dof = reference.dof(parts, at) as u32);
        }
    });
    dofs
}
