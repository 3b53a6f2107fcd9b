//! An index map turned round, and the sets that it joins.

use cudirect_analysis::Groups;

/// For each target of a map, the places that name it, ascending.
pub(in crate::fem) struct Incidence {
    pub(in crate::fem) starts: Vec<u32>,
    pub(in crate::fem) places: Vec<u32>,
}

impl Incidence {
    /// Entries of `map` from `targets` on are left out.
    pub(in crate::fem) fn new(targets: usize, map: &[u32]) -> Self {
        let named = || map.iter().map(|&target| target as usize).enumerate().filter(|&(_, to)| to < targets);
        let mut starts = vec![0_u32; targets + 1];
        named().for_each(|(_, target)| starts[target] += 1);
        for target in 1..=targets {
            starts[target] += starts[target - 1];
        }
        let mut places = vec![0; starts[targets] as usize];
        for (place, target) in named().rev() {
            starts[target] -= 1;
            places[starts[target] as usize] = place as u32;
        }
        Self { starts, places }
    }

    pub(in crate::fem) fn of(&self, target: usize) -> &[u32] {
        &self.places[self.starts[target] as usize..self.starts[target + 1] as usize]
    }
}

/// The sets that elements join, each of which lists so many of the `order` numbers.
pub(in crate::fem) fn joined(order: usize, elements: &[u32], each: usize) -> Groups {
    let links =
        elements.chunks(each).flat_map(|own| own.iter().map(|&other| (own[0] as usize, other as usize)));
    Groups::connected(order, links)
}
