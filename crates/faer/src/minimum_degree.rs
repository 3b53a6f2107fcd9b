//! The approximate minimum degree ordering of Amestoy, Davis and Duff.

use faer::sparse::SymbolicSparseColMatRef;
use faer::sparse::linalg::amd;

use crate::{Error, Pattern, Scratch, ScratchSize};

/// The rows of a symmetric pattern in the order of their elimination.
pub fn minimum_degree(a: Pattern) -> Result<Vec<u32>, Error> {
    // The quotient graph needs more room than the pattern, which 32-bit indices may not reach.
    let wide = |indices: &[u32]| indices.iter().map(|&index| index as usize).collect::<Vec<usize>>();
    let (order, offsets, indices) = (a.order(), wide(a.offsets), wide(a.indices));
    let pattern = SymbolicSparseColMatRef::new_checked(order, order, &offsets, None, &indices);
    let mut scratch = Scratch::new(ScratchSize(amd::order_scratch::<usize>(order, indices.len())))?;
    let (mut permutation, mut inverse) = (vec![0; order], vec![0; order]);
    amd::order(&mut permutation, &mut inverse, pattern, amd::Control::default(), scratch.stack())
        .map_err(Error::of)?;
    Ok(permutation.into_iter().map(|row| row as u32).collect())
}
