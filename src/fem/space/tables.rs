//! The index map in the form that the GPU reads: two bytes for each node of an element.
//!
//! A patch has a slot of shared memory for each such node. Its unknowns are in two lists, the inner ones and its
//! border, which is all that are shared, fixed or ghosts. Each list has those with the most copies first. The first
//! copies of a list fill one layer of slots, the second copies the next, and so on. So a block spreads values into the
//! layers and sums them again without indices, conflicts or atomics.
//!
//! Sums on the border go to layers of the same kind in device memory, one for each patch that
//! shares the unknown, and a second kernel adds those.
//!
//! The host places the parts of the elements, and a kernel their nodes.

use std::cmp::Reverse;

use rayon::prelude::*;

use super::numbering::{Member, Numbering, Patch, split};
use super::parts::{PARTS_HEADER, Part};
use super::restriction::Restriction;
use crate::backend::cpu::defaults;
use crate::backend::cuda::{Grid, device_element, device_struct, kernels};
use crate::backend::{Buffer, NONE};
use crate::error::{Error, Result};
use crate::fem::mesh::MOST_AT_A_VERTEX;

kernels! {
    source!("tables.cu", PARTS_HEADER), [];
    fn expand(
        n: usize, side: u32, parts: &In<Part>, firsts: &In<PartSlot>, inner: u32, shift: u32, slots: &Out<u16>,
        words: &Out<u32>,
    );
}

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

device_element! {
    /// Where the first node of an element's part goes.
    struct PartSlot {
        /// Among the border's words, if this copy is to write them, or else `NONE`.
        word: u32,
        slot: u16,
        layer: u16,
    }
}

/// The tables for whole parts.
pub(super) struct Placement {
    headers: Vec<u32>,
    firsts: Vec<PartSlot>,
    words: usize,
    layout: Layout,
    patches: usize,
    without_ghosts: usize,
}

impl Tables {
    pub(super) fn new(restriction: &Restriction, placement: Placement) -> Result<Self> {
        let Placement { headers, firsts, words, layout, patches, without_ghosts } = placement;
        let (context, reference) = (restriction.handle.context(), restriction.reference);
        let (n, side) = (restriction.elements() * reference.nodes(), reference.side as u32);
        let (headers, firsts) =
            (Buffer::from_slice(context, &headers)?, Buffer::from_slice(context, &firsts)?);
        let (mut slots, mut borders) = (Buffer::zeros(context, n)?, Buffer::zeros(context, words)?);
        {
            let call = restriction.handle.enter()?.expect_cuda();
            let (parts, firsts) = (restriction.on_device(&call), call.read(&firsts));
            let (slots, words, Layout { inner, shift, .. }) =
                (call.write(&mut slots), call.write(&mut borders), layout);
            // SAFETY: both were made of one numbering, which has left room for each part's words.
            unsafe {
                kernel::expand(
                    &call,
                    Grid::Threads(n),
                    n,
                    side,
                    &parts,
                    &firsts,
                    inner,
                    shift,
                    &slots,
                    &words,
                )
            }?;
        }
        Ok(Self { headers, slots, borders, layout, patches, without_ghosts })
    }
}

impl Placement {
    pub(super) fn new(numbering: &Numbering) -> Result<Self> {
        let (patches, layout, each) =
            (&numbering.patches, Layout::new(numbering)?, numbering.reference.parts());
        let on_border = |patch: &Patch| {
            let border = patch.members.iter().filter(|member| member.dof >= layout.inner);
            border.map(|member| u32::from(member.size)).sum()
        };
        let lens: Vec<u32> = patches.par_iter().with_min_len(64).map(on_border).collect();
        let (stride, mut words) = (HEAD + 2 * layout.depth as usize, 0);
        let (mut headers, mut firsts) = (vec![0; patches.len() * stride], defaults(numbering.parts.len()));
        for (header, len) in headers.chunks_mut(stride).zip(lens) {
            header[3] = words as u32;
            words += len as usize;
        }
        let pieces = split(&mut firsts, patches.iter().map(|patch| patch.elements.len() * each));
        (patches, headers.par_chunks_mut(stride), pieces).into_par_iter().with_min_len(8).for_each(
            |(patch, header, firsts)| {
                layout.describe(patch, &numbering.parts[patch.elements.start * each..], header, firsts);
            },
        );
        let has_ghosts = |patch: &Patch| {
            numbering.ghosts > 0 && patch.members.iter().any(|member| member.dof >= layout.len)
        };
        let (edge, inside): (Vec<_>, Vec<_>) =
            headers.chunks(stride).zip(patches).partition(|(_, patch)| has_ghosts(patch));
        let sorted = inside.iter().chain(&edge).flat_map(|(header, _)| *header).copied().collect();
        Ok(Self {
            headers: sorted,
            firsts,
            words,
            layout,
            patches: patches.len(),
            without_ghosts: inside.len(),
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

    fn describe(&self, patch: &Patch, parts: &[Part], header: &mut [u32], firsts: &mut [PartSlot]) {
        let list = |member: Member| usize::from(member.dof >= self.inner);
        let mut sorted: Vec<(Member, usize)> = patch.members.iter().copied().zip(0..).collect();
        sorted.sort_unstable_by_key(|&(member, _)| (list(member), Reverse(member.copies), member.dof));
        let (head, lens) = header.split_at_mut(HEAD);
        head[..3].copy_from_slice(&[
            patch.elements.start as u32,
            patch.elements.len() as u32,
            sorted[0].0.dof,
        ]);

        // Each member's place in its list.
        let mut places = vec![0; sorted.len()];
        for &(member, index) in &sorted {
            let lens = &mut lens[list(member) * self.depth as usize..];
            places[index] = lens[0];
            lens[..member.copies.into()].iter_mut().for_each(|len| *len += u32::from(member.size));
        }
        let starts: Vec<u32> =
            lens.iter().scan(0, |end, len| Some(std::mem::replace(end, *end + len))).collect();
        head[4] = starts[self.depth as usize];
        for (first, part) in firsts.iter_mut().zip(parts) {
            let (member, place) = (patch.members[part.dof as usize], places[part.dof as usize]);
            *first = PartSlot {
                word: if list(member) == 1 && part.earlier == 0 { head[3] + place } else { NONE },
                slot: (starts[list(member) * self.depth as usize + usize::from(part.earlier)] + place) as u16,
                layer: if member.dof < self.free { member.layer.into() } else { 0 },
            };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{HEAD, NONE, Numbering, Placement};
    use crate::fem::Mesh;
    use crate::fem::space::parts::Reference;

    /// Walks the tables as the kernels do, with each unknown's number as its value.
    #[test]
    fn slots_hold_their_unknowns_and_each_spill_has_one_writer() {
        let mesh = Mesh::unit_box([7, 5, 6]).unwrap();
        let fixed: Vec<u8> = (0..210).map(|element| u8::from(element % 7 == 0)).collect();
        for (side, capacity) in [(2, 16), (2, 256), (3, 1), (4, 8), (5, 32)] {
            let reference = Reference { side };
            let (numbering, each) =
                (Numbering::new(&mesh, reference, capacity, &fixed, &[]), reference.parts());
            let Placement { headers, firsts, words, layout, .. } = Placement::new(&numbering).unwrap();
            let (parts, mut borders) = (numbering.into_parts(), vec![(0, 0); words]);
            let offsets = |part: usize| 0..reference.size(part % each) as u32;
            for (part, first) in firsts.iter().enumerate().filter(|(_, first)| first.word != NONE) {
                for offset in offsets(part) {
                    borders[(first.word + offset) as usize] = (parts[part].dof + offset, first.layer);
                }
            }
            assert_eq!(
                layout.len as usize,
                [7, 5, 6].map(|len| len * (side - 1) + 1).iter().product::<usize>()
            );

            let depth = layout.depth as usize;
            for header in headers.chunks(HEAD + 2 * depth) {
                let (inner, border) = header[HEAD..].split_at(depth);
                let mut values: Vec<u32> = inner.iter().flat_map(|&len| header[2]..header[2] + len).collect();
                assert_eq!(values.len(), header[4] as usize);
                values.extend(
                    border.iter().flat_map(|&len| (0..len).map(|i| borders[(header[3] + i) as usize].0)),
                );
                for part in header[0] as usize * each..(header[0] + header[1]) as usize * each {
                    for offset in offsets(part) {
                        let slot = &mut values[usize::from(firsts[part].slot) + offset as usize];
                        assert_eq!(std::mem::replace(slot, u32::MAX), parts[part].dof + offset);
                    }
                }
            }
            let free = borders.iter().filter(|(dof, _)| *dof < layout.free);
            let mut spills: Vec<u32> =
                free.map(|&(dof, layer)| layout.layers[layer as usize] + dof - layout.inner).collect();
            spills.sort_unstable();
            assert!(spills.into_iter().eq(0..layout.layers[65]));
        }
    }
}
