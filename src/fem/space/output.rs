//! Files for ParaView and VisIt.

use std::path::Path;

use super::Space;
use crate::error::{Result, check_index};
use crate::fem::basis::Rule;
use crate::fem::cubes::{Cubes, runs};
use crate::fem::hexahedron::{VTK_CORNERS, corner_node};
use crate::fem::tensor::place;
use crate::io::{Format, write_hexahedra, write_lagrange};
use crate::real::Real;
use crate::vector::Vector;

impl Space {
    /// Writes `u` for ParaView or VisIt. Rank 0 writes the parts of all.
    ///
    /// If the name ends in `.vtu`, each element is one Lagrange cell of the space's degree. Otherwise the file is
    /// legacy VTK, with each element cut into hexahedra between its nodes.
    pub fn write_vtk<T: Real>(&self, path: impl AsRef<Path>, u: &Vector<T>) -> Result<()> {
        self.write_field(path.as_ref(), self.with_ghosts("u", u)?)
    }

    fn write_field(&self, path: &Path, u: Vector) -> Result<()> {
        let (handle, degree, side) = (self.handle(), self.degree(), self.degree() + 1);
        let is_lagrange = handle.agree(Format::for_name(path, &[Format::Vtk, Format::Vtu]))? == Format::Vtu;
        let rule = if is_lagrange { Rule::uniform(side) } else { self.node_rule() };
        let u = if is_lagrange { self.moved_to(&rule, &u)? } else { u };
        let mut values = handle.agree(u.to_vec())?;
        values.truncate(self.unknowns());
        let points = handle.gather_joined(handle.agree(self.positions_at(&rule))?)?;
        let gathered = (points, handle.gather_joined(self.cells()?)?, handle.gather_joined(values)?);
        let (Some(points), Some(cells), Some(values)) = gathered else { return handle.agree(Ok(())) };
        let pieces = (0..cells.len() / self.nodes() * degree.pow(3)).map(|piece| {
            let [x, y, z] = place(degree, piece % degree.pow(3));
            let first = piece / degree.pow(3) * self.nodes() + x + side * (y + side * z);
            VTK_CORNERS.map(|corner| cells[first + corner_node(side, corner) / degree])
        });
        handle.agree(match is_lagrange {
            true => write_lagrange(path, degree, &points, &cells, &values),
            false => write_hexahedra(path, &points, pieces, &values),
        })
    }

    /// The values of `u` if the nodes were the points of this rule.
    fn moved_to(&self, rule: &Rule, u: &Vector) -> Result<Vector> {
        let (values, mut moved) = (self.node_rule().values(rule), self.scratch(self.reach())?);
        let [mut at_nodes, mut at_points] = Cubes::several(self);
        let done = runs(self, rule.len()).try_for_each(|run| {
            at_points.set([&values; 3], at_nodes.gather(self, &run, u)?)?;
            self.0.restriction.add(&run, &mut moved.buffer, &at_points.values().buffer, true)
        });
        self.handle().agree(done).and(Ok(moved))
    }

    /// For each node of each own element, its number among the unknowns of all ranks.
    fn cells(&self) -> Result<Vec<u32>> {
        let (handle, dofs) = (self.handle(), self.0.restriction.dofs());
        let Some(ghosts) = &self.0.ghosts else { return Ok(dofs.into_owned()) };
        let starts = handle.starts(self.unknowns())?;
        check_index("the number of points in a VTK file", starts[handle.ranks()] as u128)?;
        let own: Vec<_> =
            (starts[handle.rank()]..starts[handle.rank() + 1]).map(|point| point as f64).collect();
        let numbers = ghosts.all.fetch(handle, &own)?;
        Ok(dofs.iter().map(|&dof| numbers[dof as usize] as u32).collect())
    }
}
