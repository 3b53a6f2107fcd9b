//! Continuous piecewise polynomials on a mesh.

mod constants;
mod faces;
mod field;
mod numbering;
mod output;
mod parts;
mod probe;
mod restriction;
mod shapes;
mod share;
mod tables;

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

pub(super) use faces::{FaceWeights, Lumped};
use numbering::Numbering;
use parts::Reference;
pub(super) use parts::{PARTS_HEADER, Part};
pub use probe::Probe;
pub(super) use restriction::Restriction;
pub(super) use shapes::Shapes;
pub(super) use share::Ghosts;
use share::{Share, Shared};
use tables::Placement;
pub(super) use tables::{Layout, Tables};

use super::basis::Rule;
use super::coarse::CoarseLevel;
use super::kernels::patch_capacity;
use super::mesh::{Face, Mesh};
use super::runs::in_runs;
use crate::backend::require_host_memory;
use crate::error::{Error, Result, check_index};
use crate::handle::Handle;
use crate::once::cached;
use crate::ranks::{Factor, Halo};
use crate::real::Real;
use crate::vector::{Vector, Window};

/// What numbering needs at its peak, for each part of an element.
const BYTES_A_PART: u128 = 48;

/// Continuous Lagrange elements with Gauss-Lobatto nodes. A clone shares the data.
///
/// There is one unknown for each node, the fixed ones included. Their order suits the GPU, and may
/// differ between versions of this crate: [`positions`](Self::positions) and
/// [`vertex_unknowns`](Self::vertex_unknowns) say which is which.
///
/// With several ranks, each gives the whole mesh and works on an equal run of neighbouring elements.
/// Counts, positions and vectors are then those of the rank's own unknowns.
///
/// ```
/// # use cudirect::{Handle, Vector, fem::{Mesh, Space}};
/// let mesh = Mesh::unit_box([2, 2, 2])?;
/// let space = Space::new(&Handle::auto()?, &mesh, 3, |face| face.centre[2] == 0.0)?;
/// assert_eq!((space.unknowns(), space.fixed().len()), (343, 49));
///
/// let u: Vector = space.interpolate(|[x, _, _]| 3.0 * x * x)?;
/// assert!((space.l2_norm(&u)? - 1.8_f64.sqrt()).abs() < 1e-14);
/// # Ok::<(), cudirect::Error>(())
/// ```
#[derive(Clone)]
pub struct Space(pub(super) Arc<Data>);

pub(super) struct Data {
    handle: Handle,
    share: Arc<Share>,
    pub(super) shapes: Arc<Shapes>,
    /// For the own elements.
    pub(super) restriction: Restriction,
    /// With several ranks.
    pub(super) ghosts: Option<Ghosts>,
    /// On a GPU.
    pub(super) tables: Option<Tables>,
    /// What p-multigrid keeps for the next form: the spaces of lower degrees, and at degree 1 the matrix's structure.
    lower: [OnceLock<Space>; Space::MAX_DEGREE],
    pub(super) coarse_level: OnceLock<CoarseLevel>,
}

impl Space {
    /// The highest degree.
    pub const MAX_DEGREE: usize = 8;

    /// Elements of `degree` 1 to 8. The boundary faces that `is_fixed` accepts have Dirichlet
    /// values, and the others natural conditions.
    pub fn new(
        handle: &Handle,
        mesh: &Mesh,
        degree: usize,
        mut is_fixed: impl FnMut(&Face) -> bool,
    ) -> Result<Self> {
        Self::with_fixed_faces(handle, mesh, degree, &mut is_fixed)
    }

    fn with_fixed_faces(
        handle: &Handle,
        mesh: &Mesh,
        degree: usize,
        is_fixed: &mut dyn FnMut(&Face) -> bool,
    ) -> Result<Self> {
        handle.check_alike("the degree", degree)?;
        if !(1..=Self::MAX_DEGREE).contains(&degree) {
            let most = Self::MAX_DEGREE;
            return Err(Error::InvalidArgument(format!("the degree must be 1 to {most}, not {degree}")));
        }
        let mut fixed_faces = vec![0; mesh.elements().len()];
        for (face, &(element, number)) in mesh.boundary().zip(&mesh.topology.boundary) {
            fixed_faces[element as usize] |= u8::from(is_fixed(&face)) << number;
        }
        let share = Share::new(handle, mesh, fixed_faces)?;
        let shapes = check_size(&share.own, degree).and_then(|()| Shapes::new(handle, &share, degree));
        Self::build(handle, share.into(), handle.agree(shapes)?.into(), degree)
    }

    /// This or a lower degree on elements of the same shape, with the same faces fixed.
    pub(super) fn coarsened(&self, degree: usize) -> Result<&Self> {
        let Data { handle, share, shapes, lower, .. } = &*self.0;
        if degree == self.degree() {
            return Ok(self);
        }
        cached(&lower[degree], || Self::build(handle, share.clone(), shapes.clone(), degree))
    }

    /// The unknowns that it would have on one rank.
    pub(super) fn whole(&self) -> Result<Restriction> {
        let local = self.handle().local();
        let share = Share::new(&local, self.mesh(), self.0.share.fixed_faces.clone())?;
        check_size(&share.own, self.degree())?;
        restrict(&local, number(&share, self.degree(), &[]))
    }

    fn build(handle: &Handle, share: Arc<Share>, shapes: Arc<Shapes>, degree: usize) -> Result<Self> {
        let _span = tracing::debug_span!("space", degree).entered();
        let shared = share.shared(Reference { side: degree + 1 });
        let numbering = number(&share, degree, &shared);
        let placement = handle.is_gpu().then(|| Placement::new(&numbering)).transpose();
        let (restriction, tables) = handle.agree(placement.and_then(|placement| {
            let restriction = restrict(handle, numbering)?;
            let tables = placement.map(|placement| Tables::new(&restriction, placement)).transpose()?;
            Ok((restriction, tables))
        }))?;
        let ghosts = (handle.ranks() > 1).then(|| Ghosts::new(handle, &shared, &restriction)).transpose()?;
        let (handle, lower, coarse_level) = (handle.clone(), Default::default(), OnceLock::new());
        Ok(Self(Arc::new(Data { handle, share, shapes, restriction, ghosts, tables, lower, coarse_level })))
    }

    /// The handle that its vectors and operators live on.
    pub fn handle(&self) -> &Handle {
        &self.0.handle
    }

    /// The mesh.
    pub fn mesh(&self) -> &Mesh {
        &self.0.share.whole
    }

    /// The degree along each axis of an element.
    pub fn degree(&self) -> usize {
        self.0.restriction.reference.side - 1
    }

    /// The length of its vectors.
    pub fn unknowns(&self) -> usize {
        self.0.restriction.fixed.end
    }

    /// The unknowns on the fixed faces, which are the last.
    pub fn fixed(&self) -> Range<usize> {
        self.0.restriction.fixed.clone()
    }

    /// The unknown at each vertex of the mesh, or `None` if no element uses the vertex or another rank owns it.
    pub fn vertex_unknowns(&self) -> Vec<Option<usize>> {
        self.0.restriction.at_vertices(self.part())
    }

    /// This rank's elements.
    pub(super) fn part(&self) -> &Mesh {
        &self.0.share.own
    }

    pub(super) fn elements(&self) -> usize {
        self.part().elements().len()
    }

    /// The number of own unknowns and ghosts together.
    pub(super) fn reach(&self) -> usize {
        self.0.restriction.reach
    }

    pub(super) fn check<T: Real>(&self, what: &'static str, vector: &Vector<T>) -> Result<()> {
        vector.check(what, self.handle(), self.unknowns())
    }

    /// Zeros that belong to this rank alone.
    pub(super) fn scratch(&self, len: usize) -> Result<Vector> {
        self.handle().agree(Vector::zeros(&self.0.restriction.handle, len))
    }

    /// A user's vector in f64 and with its ghosts, for this rank alone.
    #[inline(never)]
    pub(super) fn with_ghosts<T: Real>(&self, what: &'static str, own: &Vector<T>) -> Result<Vector> {
        self.handle().agree(self.check(what, own))?;
        let mut all = self.scratch(self.reach())?;
        all.copy_window(own, Window::whole(own.len()))?;
        if let Some(ghosts) = &self.0.ghosts {
            let mut halo = Halo::new(self.handle(), &ghosts.all, self.unknowns())?;
            let own = all.try_clone()?;
            halo.fetch(&mut all.buffer, &own.buffer, |_| Ok(()))?;
        }
        Ok(all)
    }

    /// Adds the ghosts of all ranks' `sums` to their owners, and sets the fixed unknowns to `at_fixed`. Refuses what is
    /// not finite in `T`.
    #[inline(never)]
    pub(super) fn summed<T: Real>(
        &self,
        what: &'static str,
        mut sums: Vector,
        at_fixed: f64,
    ) -> Result<Vector<T>> {
        if let Some(ghosts) = &self.0.ghosts {
            let (mut halo, shares) =
                (Halo::both_ways(self.handle(), &ghosts.all, self.unknowns())?, sums.try_clone()?);
            halo.add_back(&mut sums.buffer, &shares.buffer, Factor::of(1.0), |_| Ok(()))?;
        }
        sums.part_mut(self.fixed())?.fill(at_fixed)?;
        let mut own = self.handle().agree(Vector::zeros(self.handle(), self.unknowns()))?;
        own.copy_window(&sums, Window::whole(self.unknowns()))?;
        own.check_finite(what)?;
        Ok(own)
    }

    /// The number of nodes in one element.
    pub(super) fn nodes(&self) -> usize {
        (self.degree() + 1).pow(3)
    }

    pub(super) fn node_rule(&self) -> Rule {
        Rule::lobatto(self.degree() + 1)
    }

    /// Lets `work` find a value at each node of each element, as in `in_runs`, and hands them to
    /// `take` with their unknowns.
    pub(super) fn scatter<S: Clone + Sync, T: Copy + Default + Send>(
        &self,
        state: &S,
        work: impl Fn(&mut S, usize, &mut [T]) -> Result<()> + Sync,
        mut take: impl FnMut(usize, T),
    ) -> Result<()> {
        let dofs = self.0.restriction.dofs();
        in_runs((self.elements(), self.nodes()), state, work, |first, values| {
            values.iter().zip(&dofs[first..]).for_each(|(&value, &dof)| take(dof as usize, value));
            Ok(())
        })
    }
}

fn check_size(mesh: &Mesh, degree: usize) -> Result<()> {
    let (elements, reference) = (mesh.elements().len() as u128, Reference { side: degree + 1 });
    let nodes = elements * reference.nodes() as u128;
    check_index("the number of element nodes", nodes + mesh.vertices().len() as u128)?;
    require_host_memory(
        "numbering the unknowns",
        elements * reference.parts() as u128 * BYTES_A_PART + 4 * nodes,
    )
}

fn number(share: &Share, degree: usize, shared: &[Shared]) -> Numbering {
    let reference = Reference { side: degree + 1 };
    Numbering::new(&share.own, reference, patch_capacity(degree), &share.own_fixed_faces(), shared)
}

fn restrict(handle: &Handle, numbering: Numbering) -> Result<Restriction> {
    let (reference, sizes) = (numbering.reference, (numbering.free..numbering.len, numbering.ghosts));
    Restriction::new(handle, reference, numbering.into_parts(), sizes)
}

impl fmt::Debug for Space {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Space(degree {}, {} unknowns on {})", self.degree(), self.unknowns(), self.handle())
    }
}
