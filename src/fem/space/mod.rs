//! Continuous piecewise polynomials on a mesh.

mod field;
mod nodes;
mod numbering;
mod share;
mod tables;

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use cudirect_analysis::Groups;

use numbering::Numbering;
pub(super) use share::Ghosts;
use share::Share;
pub(super) use tables::{Layout, Tables};

use super::basis::Rule;
use super::hexahedron::corner_node;
use super::kernels::patch_capacity;
use super::mesh::{Face, Mesh};
use super::runs::in_runs;
use crate::backend::require_host_memory;
use crate::error::{Error, Result, check_index};
use crate::handle::Handle;
use crate::null_space::NullSpace;

/// What numbering needs at its peak, for each node of an element.
const BYTES_A_NODE: u128 = 32;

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
pub struct Space(pub(super) Arc<Parts>);

pub(super) struct Parts {
    handle: Handle,
    share: Arc<Share>,
    degree: usize,
    /// The degree of the polynomials that give the elements their shape.
    pub(super) shape_degree: usize,
    fixed: Range<usize>,
    /// With several ranks.
    pub(super) ghosts: Option<Ghosts>,
    /// The unknown or ghost at each node of each own element, with the elements in the mesh's `order`.
    pub(super) element_dofs: Vec<u32>,
    /// On a GPU.
    pub(super) tables: Option<Tables>,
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
        Self::build(
            handle,
            Share::new(handle, mesh, fixed_faces)?.into(),
            degree,
            if mesh.is_curved() { degree } else { 1 },
        )
    }

    /// A lower degree on elements of the same shape, with the same faces fixed.
    pub(super) fn coarsened(&self, degree: usize) -> Result<Self> {
        Self::build(self.handle(), self.0.share.clone(), degree, self.0.shape_degree)
    }

    /// The same on the whole mesh, for this rank alone.
    pub(super) fn whole(&self) -> Result<Self> {
        let local = self.handle().local();
        let share = Share::new(&local, self.mesh(), self.0.share.fixed_faces.clone())?;
        Self::build(&local, share.into(), self.degree(), self.0.shape_degree)
    }

    fn build(handle: &Handle, share: Arc<Share>, degree: usize, shape_degree: usize) -> Result<Self> {
        let _span = tracing::debug_span!("space", degree).entered();
        let (mesh, nodes) = (&share.own, (degree + 1).pow(3));
        let names = mesh.elements().len() as u128 * nodes as u128 + mesh.vertices().len() as u128;
        let fits = check_index("the number of element nodes", names);
        handle
            .agree(fits.and_then(|_| require_host_memory("numbering the unknowns", names * BYTES_A_NODE)))?;
        let shared = share.shared(degree + 1);
        let numbering =
            Numbering::new(mesh, degree + 1, patch_capacity(degree), &share.own_fixed_faces(), &shared);
        let tables = handle
            .agree(handle.is_gpu().then(|| Tables::new(handle.context(), &numbering, nodes)).transpose())?;
        let (fixed, element_dofs) = (numbering.free..numbering.len, numbering.into_element_dofs(nodes));
        let ghosts = (handle.ranks() > 1)
            .then(|| Ghosts::new(handle, &shared, &element_dofs, fixed.end))
            .transpose()?;
        Ok(Self(Arc::new(Parts {
            handle: handle.clone(),
            share,
            degree,
            shape_degree,
            fixed,
            ghosts,
            element_dofs,
            tables,
        })))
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
        self.0.degree
    }

    /// The length of its vectors.
    pub fn unknowns(&self) -> usize {
        self.0.fixed.end
    }

    /// The unknowns on the fixed faces, which are the last.
    pub fn fixed(&self) -> Range<usize> {
        self.0.fixed.clone()
    }

    /// The unknown at each vertex of the mesh, or `None` if no element uses the vertex or another rank owns it.
    pub fn vertex_unknowns(&self) -> Vec<Option<usize>> {
        let (topology, mut unknowns) = (&self.part().topology, vec![None; self.mesh().vertices().len()]);
        for (place, &element) in topology.order.iter().enumerate() {
            for (corner, &vertex) in topology.elements[element as usize].iter().enumerate() {
                unknowns[vertex as usize] =
                    Some(self.dofs(place)[corner_node(self.degree() + 1, corner)] as usize)
                        .filter(|&dof| dof < self.unknowns());
            }
        }
        unknowns
    }

    /// One constant vector for each connected part of the mesh that has no fixed face, which may be none.
    pub fn constants(&self) -> Result<NullSpace> {
        self.handle().require_one_rank("a NullSpace")?;
        let elements = self.0.element_dofs.chunks(self.nodes());
        let links = elements.flat_map(|dofs| dofs.iter().map(|&dof| (dofs[0] as usize, dof as usize)));
        let is_free = |rows: &[u32]| rows.last().is_some_and(|&last| (last as usize) < self.fixed().start);
        let floating = Groups::connected(self.unknowns(), links).filter(is_free);
        NullSpace::on_groups(self.handle(), self.unknowns(), &floating, None)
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
        self.unknowns() + self.0.ghosts.as_ref().map_or(0, |ghosts| ghosts.all.len())
    }

    /// Values at the own unknowns, followed by those at the ghosts.
    pub(super) fn with_ghosts(&self, own: Vec<f64>) -> Result<Vec<f64>> {
        match &self.0.ghosts {
            Some(ghosts) => ghosts.all.fetch(self.handle(), &own),
            None => Ok(own),
        }
    }

    /// Sums at each own unknown what `work` finds at the nodes of the elements of all ranks.
    pub(super) fn sum<S: Clone + Sync>(
        &self,
        state: &S,
        work: impl Fn(&mut S, usize, &mut [f64]) -> Result<()> + Sync,
    ) -> Result<Vec<f64>> {
        let mut sums = vec![0.0; self.reach()];
        self.handle().agree(self.scatter(state, work, |dof, value| sums[dof] += value))?;
        match &self.0.ghosts {
            Some(ghosts) => ghosts.all.add_back(self.handle(), &sums),
            None => Ok(sums),
        }
    }

    /// The number of nodes in one element.
    pub(super) fn nodes(&self) -> usize {
        (self.degree() + 1).pow(3)
    }

    pub(super) fn node_rule(&self) -> Rule {
        Rule::lobatto(self.degree() + 1)
    }

    /// The unknowns of the element at this place in the mesh's `order`.
    pub(super) fn dofs(&self, place: usize) -> &[u32] {
        &self.0.element_dofs[place * self.nodes()..][..self.nodes()]
    }

    /// Lets `work` find a value at each node of each element, as in `in_runs`, and hands them to
    /// `take` with their unknowns.
    pub(super) fn scatter<S: Clone + Sync, T: Copy + Default + Send>(
        &self,
        state: &S,
        work: impl Fn(&mut S, usize, &mut [T]) -> Result<()> + Sync,
        mut take: impl FnMut(usize, T),
    ) -> Result<()> {
        in_runs((self.elements(), self.nodes()), state, work, |first, values| {
            values
                .iter()
                .zip(&self.0.element_dofs[first..])
                .for_each(|(&value, &dof)| take(dof as usize, value));
            Ok(())
        })
    }
}

impl fmt::Debug for Space {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Space(degree {}, {} unknowns on {})", self.degree(), self.unknowns(), self.handle())
    }
}
