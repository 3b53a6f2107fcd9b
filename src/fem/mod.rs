//! Matrix-free finite elements of degree 1 to 8 on hexahedra.
//!
//! A [`Mesh`] and a degree make a [`Space`]. A [`Form`] on it is an [`ElementOperator`], and
//! [`PMultigrid`] builds its preconditioner.

mod assemble;
mod basis;
mod builder;
mod coarse;
mod coefficient;
mod cubes;
mod form;
mod hexahedron;
mod kernels;
mod level;
mod mesh;
mod modes;
mod operator;
mod runs;
mod sampler;
mod samples;
mod space;
mod tensor;
mod transfer;
mod weights;

pub use builder::{PMultigrid, Smoother};
pub use coefficient::Coefficient;
pub use form::{Form, Geometry, Quadrature};
pub use mesh::{Boundary, Face, Mesh};
pub use operator::ElementOperator;
pub use space::{Probe, Space};

use crate::operator::Operator;
use crate::real::Real;

/// The entry points that `crate::instances` compiles once.
pub(crate) fn instances<T: Real>() -> Vec<*const ()> {
    vec![
        ElementOperator::<T>::new as _,
        ElementOperator::<T>::constrain_to as _,
        ElementOperator::<T>::row_sizes as _,
        Space::l2_norm::<T> as _,
        Space::load_from::<T> as _,
        Space::add_flux_of::<T> as _,
        PMultigrid::build::<T> as _,
    ]
}
