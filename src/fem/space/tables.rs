//! The index map in the form that the GPU reads: two bytes for each node of an element.
//!
//! A patch has a slot of shared memory for each such node. Its unknowns are in two lists, the inner ones and its
//! border, which is all that are shared, fixed or ghosts. Each list has those with the most copies first. The first
//! copies of a
//! list fill one layer of slots, the second copies the next, and so on. So a block spreads values
//! into the layers and sums them again without indices, conflicts or atomics.
//!
//! Sums on the border go to layers of the same kind in device memory, one for each patch that
//! shares the unknown, and a second kernel adds those.

use std::cmp::Reverse;

use rayon::prelude::*;

use super::numbering::{Member, Numbering, Patch, split};
use crate::backend::cuda::device_struct;
use crate::backend::{Buffer, Context};
use crate::error::{Error, Result};
use crate::fem::mesh::MOST_AT_A_VERTEX;

/// Before the lengths of the layers: the first element, the number of elements, the first inner
/// unknown, and the first word and first slot of the border.
const HEAD: usize = 5;

pub(in crate::fem) struct Tables {
    /// For each patch the head, then the inner and the border layers' lengths, padded with zeros.
    pub(in crate::fem) headers: Buffer<u32>,
    pub(in crate::fem) slots: Buffer<u16>,
    /// An unknown counted from the first shared one, with the patch's layer in the bits above it.
    pub(in crate::fem) borders: Buffer<u32>,
    pub(in crate::fem) layout: Layout,
    pub(in crate::fem) patches: usize,
    /// The headers of the patches with ghosts come after so many others.
    pub(in crate::fem) without_ghosts: usize,
}

device_struct! {
    /// As in patch.cuh.
    #[derive(Clone, Copy)]
    pub(in crate::fem) struct Layout {
        /// Words that a header has for one list.
        depth: u32,
        /// Bits of a border word below the layer.
        shift: u32,
        pub(in crate::fem) inner: u32,
        free: u32,
        pub(in crate::fem) len: u32,
        /// Where each layer starts in device memory; unused ones are empty.
        pub(in crate::fem) layers: [u32; MOST_AT_A_VERTEX + 2],
    }
}

impl Tables {
    pub(super) fn new(context: &Context, numbering: &Numbering, nodes: usize) -> Result<Self> {
        let (patches, layout) = (&numbering.patches, Layout::new(numbering)?);
        let on_border =
            |patch: &Patch| patch.members.iter().filter(|member| member.dof >= layout.inner).count();
        let lens: Vec<usize> = patches.par_iter().map(on_border).collect();
        let (stride, mut borders) = (HEAD + 2 * layout.depth as usize, vec![0; lens.iter().sum()]);
        let (mut headers, mut slots) = (vec![0; patches.len() * stride], vec![0; numbering.members.len()]);
        for index in 1..patches.len() {
            headers[index * stride + 3] = headers[(index - 1) * stride + 3] + lens[index - 1] as u32;
        }
        let parts = (
            patches,
            headers.par_chunks_mut(stride),
            split(&mut borders, lens.into_iter()),
            split(&mut slots, patches.iter().map(|patch| patch.elements.len() * nodes)),
        );
        parts.into_par_iter().for_each(|(patch, header, border, slots)| {
            let members = &numbering.members[patch.elements.start * nodes..][..slots.len()];
            layout.describe(patch, members, header, border, slots);
        });
        let has_ghosts = |patch: &Patch| {
            numbering.ghosts > 0 && patch.members.iter().any(|member| member.dof >= layout.len)
        };
        let (edge, inside): (Vec<_>, Vec<_>) =
            headers.chunks(stride).zip(patches).partition(|(_, patch)| has_ghosts(patch));
        let headers: Vec<u32> = inside.iter().chain(&edge).flat_map(|(header, _)| *header).copied().collect();
        Ok(Self {
            without_ghosts: inside.len(),
            headers: Buffer::from_slice(context, &headers)?,
            slots: Buffer::from_slice(context, &slots)?,
            borders: Buffer::from_slice(context, &borders)?,
            layout,
            patches: patches.len(),
        })
    }
}

impl Layout {
    fn new(numbering: &Numbering) -> Result<Self> {
        let Numbering { patches, inner, free, len, ghosts, layers, .. } = numbering;
        let copies =
            patches.par_iter().flat_map_iter(|patch| &patch.members).map(|member| member.copies).max();
        let shift = (layers.len().max(2) as u32 - 1).leading_zeros();
        if len + ghosts - inner > 1 << shift {
            let what = "the number of unknowns that groups of elements share";
            return Err(Error::TooLarge { what, size: (len + ghosts - inner) as u128, limit: 1 << shift });
        }
        Ok(Self {
            depth: u32::from(copies.unwrap_or(0)) + 1,
            shift,
            inner: *inner as u32,
            free: *free as u32,
            len: *len as u32,
            layers: std::array::from_fn(|layer| layers.iter().take(layer).sum::<usize>() as u32),
        })
    }

    fn describe(
        &self,
        patch: &Patch,
        members: &[u32],
        header: &mut [u32],
        border: &mut [u32],
        slots: &mut [u16],
    ) {
        let list = |member: Member| usize::from(member.dof >= self.inner);
        let mut sorted: Vec<(Member, usize)> = patch.members.iter().copied().zip(0..).collect();
        sorted.sort_unstable_by_key(|&(member, _)| (list(member), Reverse(member.copies), member.dof));
        let (head, lens) = header.split_at_mut(HEAD);
        head[..3].copy_from_slice(&[
            patch.elements.start as u32,
            patch.elements.len() as u32,
            sorted[0].0.dof,
        ]);

        // For each member, its place in its list and the layer of its next copy.
        let mut next = vec![(0, 0); sorted.len()];
        for &(member, index) in &sorted {
            let first = list(member) * self.depth as usize;
            next[index] = (lens[first], first);
            if list(member) == 1 {
                let layer = if member.dof < self.free { member.layer.into() } else { 0_u32 };
                border[lens[first] as usize] = (member.dof - self.inner) | layer << self.shift;
            }
            lens[first..][..member.copies.into()].iter_mut().for_each(|len| *len += 1);
        }
        let starts: Vec<u32> =
            lens.iter().scan(0, |end, len| Some(std::mem::replace(end, *end + len))).collect();
        head[4] = starts[self.depth as usize];
        for (slot, &member) in slots.iter_mut().zip(members) {
            let (place, layer) = &mut next[member as usize];
            *slot = (starts[*layer] + *place) as u16;
            *layer += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{HEAD, Numbering, Tables};
    use crate::fem::Mesh;
    use crate::handle::Handle;

    /// Walks the tables as the kernels do, with each unknown's number as its value.
    #[test]
    fn slots_hold_their_unknowns_and_each_spill_has_one_writer() {
        let mesh = Mesh::unit_box([7, 5, 6]).unwrap();
        let fixed: Vec<u8> = (0..210).map(|element| u8::from(element % 7 == 0)).collect();
        for (side, capacity) in [(2, 16), (2, 256), (3, 1), (4, 8), (5, 32)] {
            let (numbering, nodes) = (Numbering::new(&mesh, side, capacity, &fixed, &[]), side * side * side);
            let Tables { headers, slots, borders, layout, .. } =
                Tables::new(Handle::cpu().context(), &numbering, nodes).unwrap();
            let dofs = numbering.into_element_dofs(nodes);
            assert_eq!(
                layout.len as usize,
                [7, 5, 6].map(|len| len * (side - 1) + 1).iter().product::<usize>()
            );

            let depth = layout.depth as usize;
            for header in headers.host().chunks(HEAD + 2 * depth) {
                let word = |i: u32| borders.host()[(header[3] + i) as usize] & !(u32::MAX << layout.shift);
                let (inner, border) = header[HEAD..].split_at(depth);
                let mut values: Vec<u32> = inner.iter().flat_map(|&len| header[2]..header[2] + len).collect();
                assert_eq!(values.len(), header[4] as usize);
                values.extend(border.iter().flat_map(|&len| (0..len).map(|i| layout.inner + word(i))));
                for node in header[0] as usize * nodes..(header[0] + header[1]) as usize * nodes {
                    let slot = &mut values[usize::from(slots.host()[node])];
                    assert_eq!(std::mem::replace(slot, u32::MAX), dofs[node]);
                }
            }
            let words =
                borders.host().iter().map(|word| (word & !(u32::MAX << layout.shift), word >> layout.shift));
            let free = words.filter(|(shared, _)| layout.inner + shared < layout.free);
            let mut spills: Vec<u32> =
                free.map(|(shared, layer)| layout.layers[layer as usize] + shared).collect();
            spills.sort_unstable();
            assert!(spills.into_iter().eq(0..layout.layers[65]));
        }
    }
}
