//! Choices about how a matrix is given and ordered.

/// The order in which `Cholesky` eliminates the unknowns. It decides the size of the factor.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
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

/// The half in which a symmetric matrix is stored, with its diagonal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Triangle {
    /// No entry lies right of the diagonal.
    Lower,
    /// No entry lies left of the diagonal.
    Upper,
}
