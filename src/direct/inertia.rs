//! The signs of a symmetric matrix's eigenvalues.

/// How many eigenvalues of a real symmetric or a Hermitian matrix have each sign, from
/// [`Factors::inertia`](crate::Factors::inertia).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Inertia {
    /// Those above zero.
    pub positive: usize,
    /// Those below zero.
    pub negative: usize,
    /// The dimension of the declared null space.
    pub zero: usize,
}
