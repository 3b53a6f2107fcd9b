//! The meshes of the CEED benchmarks.

use std::array::from_fn;
use std::f64::consts::PI;

use super::groups::Groups;
use super::{Labels, Mesh};
use crate::backend::require_host_memory;
use crate::error::{Error, Result, check_index};
use crate::fem::hexahedron::VTK_CORNERS;

/// What building a mesh needs at its peak.
const BYTES_AN_ELEMENT: u128 = 300;

impl Mesh {
    /// The unit cube, cut into equal elements. They and the vertices are numbered x fastest. Its
    /// [boundaries](Self::boundary_named) are `xmin`, `xmax`, `ymin`, `ymax`, `zmin` and `zmax`, with the tags 1 to 6.
    pub fn unit_box(counts: [usize; 3]) -> Result<Self> {
        let count = counts.iter().fold(1_u128, |product, &len| product.saturating_mul(len as u128));
        if count == 0 {
            return Err(Error::InvalidArgument(format!("a box needs elements on each axis, not {counts:?}")));
        }
        check_index("the number of element corners", count.saturating_mul(8))?;
        require_host_memory("the mesh", count * BYTES_AN_ELEMENT)?;
        let points = |[nx, ny, nz]: [usize; 3]| {
            (0..nz).flat_map(move |z| (0..ny).flat_map(move |y| (0..nx).map(move |x| [x, y, z])))
        };
        let sides = counts.map(|len| len + 1);
        let vertices: Vec<_> = points(sides).map(|at| from_fn(|i| at[i] as f64 / counts[i] as f64)).collect();
        let corners = |[x, y, z]: [usize; 3]| {
            VTK_CORNERS.map(|c| x + (c & 1) + sides[0] * (y + (c >> 1 & 1) + sides[1] * (z + (c >> 2))))
        };
        // A box has no slits to look for.
        let mesh = Self::connect(
            vertices,
            &points(counts).map(corners).collect::<Vec<_>>(),
            None,
            Labels::default(),
        )?;
        Ok(Self { groups: Groups::of_a_box(&mesh).into(), ..mesh })
    }

    /// The unit cube with its vertices sheared by Kershaw's map. `eps` is in (0, 1]; 1 shears nothing.
    pub fn kershaw(counts: [usize; 3], eps: f64) -> Result<Self> {
        if !(eps > 0.0 && eps <= 1.0) {
            return Err(Error::InvalidArgument(format!("Kershaw's eps must be in (0, 1], not {eps}")));
        }
        let right = |t: f64| if t <= 0.5 { (2.0 - eps) * t } else { 1.0 + eps * (t - 1.0) };
        Self::unit_box(counts)?.moved_by(&|[x, y, z]| {
            const SHARES: [f64; 7] = [0.0, 0.0, 1.0, 0.5, 0.0, 1.0, 1.0];
            let layer = ((6.0 * x) as usize).min(5);
            let share = SHARES[layer] + (6.0 * x - layer as f64) * (SHARES[layer + 1] - SHARES[layer]);
            let shear = |t: f64| (1.0 - share) * (1.0 - right(1.0 - t)) + share * right(t);
            [x, shear(y), shear(z)]
        })
    }

    /// The unit cube with curved elements: nodes move by `(0.1, 0.05, -0.08) sin πx sin πy sin πz`.
    pub fn sine(counts: [usize; 3]) -> Result<Self> {
        Ok(Self::unit_box(counts)?.curved(|[x, y, z]| {
            let bump = (PI * x).sin() * (PI * y).sin() * (PI * z).sin();
            [x + 0.1 * bump, y + 0.05 * bump, z - 0.08 * bump]
        }))
    }
}
