//! The orders of elimination.

/// The order in which `Cholesky` eliminates the unknowns. It decides the size of the factor.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Ordering {
    /// Nested dissection, or minimum degree where that fills less and leaves enough parallelism.
    /// Up to 1,024 rows it is always minimum degree.
    #[default]
    Auto,
    /// Multilevel nested dissection, on rayon's threads.
    NestedDissection,
    /// Approximate minimum degree: quick to find, but with more fill on large meshes.
    MinimumDegree,
    /// Your own: the row to eliminate first, then the second, and so on.
    /// It may be rearranged in ways that add no fill.
    Given(Vec<usize>),
}
