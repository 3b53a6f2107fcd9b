//! Between functions of position and vectors. The work is on the host, with threads.

use std::path::Path;

use rayon::prelude::*;

use super::Space;
use crate::backend::require_host_memory;
use crate::error::{Error, Result, check_index};
use crate::fem::basis::Rule;
use crate::fem::form::Quadrature;
use crate::fem::hexahedron::{VTK_CORNERS, corner_node};
use crate::fem::runs::in_runs;
use crate::fem::sampler::{Nodes, Sampler};
use crate::fem::tensor::{Product, place};
use crate::io::write_hexahedra;
use crate::real::Real;
use crate::vector::Vector;

/// A user's function of position without its type, so that what calls it is compiled only once.
type Function<'a> = &'a (dyn Fn([f64; 3]) -> f64 + Sync);

impl Space {
    /// The position of each unknown.
    pub fn positions(&self) -> Result<Vec<[f64; 3]>> {
        require_host_memory("the positions", 24 * self.unknowns() as u128)?;
        let mut positions = vec![[0.0; 3]; self.reach()];
        let work = |nodes: &mut Nodes, element, out: &mut [[f64; 3]]| {
            nodes.place(self.part(), element, |node, position| out[node] = position);
            Ok(())
        };
        self.scatter(&Nodes::new(self.degree()), work, |dof, position| positions[dof] = position)?;
        positions.truncate(self.unknowns());
        Ok(positions)
    }

    /// The values of `f` at all unknowns, the fixed ones included.
    pub fn interpolate<T: Real>(&self, f: impl Fn([f64; 3]) -> f64 + Sync) -> Result<Vector<T>> {
        self.vector("the interpolated function", &self.values_of(&f)?)
    }

    fn values_of(&self, f: Function) -> Result<Vec<f64>> {
        Ok(self.positions()?.par_iter().map(|&position| f(position)).collect())
    }

    /// The integral of `f` times each basis function, and zero at the fixed unknowns.
    pub fn load<T: Real>(
        &self,
        quadrature: Quadrature,
        f: impl Fn([f64; 3]) -> f64 + Sync,
    ) -> Result<Vector<T>> {
        self.vector("the load", &self.integrals(quadrature, &f)?)
    }

    fn integrals(&self, quadrature: Quadrature, f: Function) -> Result<Vec<f64>> {
        let rule = quadrature.rule(self.degree())?;
        let back = self.node_rule().values(&rule).transposed();
        let state = (Sampler::new(self, &rule), Product::default(), Vec::new());
        let mut sums = self.sum(&state, |(sampler, product, weighted), element, out| {
            weighted.clear();
            weighted.extend(sampler.sample(element)?.iter().map(|point| point.volume * f(point.position)));
            out.copy_from_slice(product.apply([&back; 3], weighted));
            Ok(())
        })?;
        sums[self.fixed()].fill(0.0);
        Ok(sums)
    }

    /// The root of the integral of `u²`, with `degree + 2` Gauss points along each axis.
    pub fn l2_norm<T: Real>(&self, u: &Vector<T>) -> Result<f64> {
        self.distance(u, self.degree() + 2, &|_| 0.0)
    }

    /// The root of the integral of `(u - exact)²`, with `degree + 3` Gauss points along each axis.
    pub fn l2_error<T: Real>(&self, u: &Vector<T>, exact: impl Fn([f64; 3]) -> f64 + Sync) -> Result<f64> {
        self.distance(u, self.degree() + 3, &exact)
    }

    /// Writes `u` for ParaView or VisIt, with each element cut into hexahedra between its nodes.
    /// Rank 0 writes the parts of all.
    pub fn write_vtk<T: Real>(&self, path: impl AsRef<Path>, u: &Vector<T>) -> Result<()> {
        self.write_field(path.as_ref(), u)
    }

    #[inline(never)]
    pub(in crate::fem) fn write_field<T: Real>(&self, path: &Path, u: &Vector<T>) -> Result<()> {
        self.check("u", u)?;
        let (degree, side) = (self.degree(), self.degree() + 1);
        let cells = (0..self.elements() * degree.pow(3)).map(|cell| {
            let ([x, y, z], dofs) = (place(degree, cell % degree.pow(3)), self.dofs(cell / degree.pow(3)));
            let first = x + side * (y + side * z);
            VTK_CORNERS.map(|corner| dofs[first + corner_node(side, corner) / degree])
        });
        let handle = self.handle();
        if handle.ranks() == 1 {
            return write_hexahedra(path, &self.positions()?, cells, &u.to_vec()?);
        }
        let starts = handle.starts(self.unknowns())?;
        check_index("the number of points in a VTK file", starts[handle.ranks()] as u128)?;
        let numbers = self.with_ghosts(
            (starts[handle.rank()]..starts[handle.rank() + 1]).map(|point| point as f64).collect(),
        )?;
        let cells =
            handle.gather_joined(cells.map(|dofs| dofs.map(|dof| numbers[dof as usize] as u32)).collect())?;
        handle.agree(match (handle.gather_joined(handle.agree(self.positions())?)?, cells, u.gather()?) {
            (Some(points), Some(cells), Some(u)) => write_hexahedra(path, &points, cells.into_iter(), &u),
            _ => Ok(()),
        })
    }

    #[inline(never)]
    fn distance<T: Real>(&self, u: &Vector<T>, points: usize, f: Function) -> Result<f64> {
        self.check("u", u)?;
        u.check_finite("u")?;
        let (u, rule) =
            (self.with_ghosts(u.to_vec()?.into_iter().map(T::widen).collect())?, Rule::gauss(points));
        let values = self.node_rule().values(&rule);
        let mut sum = 0.0_f64;
        let done = in_runs(
            (self.elements(), 1),
            &(Sampler::new(self, &rule), Product::default(), Vec::new()),
            |(sampler, product, local), element, out| {
                local.clear();
                local.extend(self.dofs(element).iter().map(|&dof| u[dof as usize]));
                let points = sampler.sample(element)?.iter().zip(product.apply([&values; 3], local));
                out[0] = points.map(|(point, u)| point.volume * (u - f(point.position)).powi(2)).sum::<f64>();
                Ok(())
            },
            |_, squares| {
                sum += squares.iter().sum::<f64>();
                Ok(())
            },
        );
        let sum = self.handle().agree(done).and_then(|()| self.handle().sum_over_ranks(sum))?;
        sum.is_finite().then(|| sum.sqrt()).ok_or(Error::NotFinite { what: "the integrand", row: None })
    }

    pub(in crate::fem) fn check<T: Real>(&self, what: &'static str, vector: &Vector<T>) -> Result<()> {
        vector.check(what, self.handle(), self.unknowns())
    }

    /// Refuses what is not finite in `T`.
    #[inline(never)]
    pub(in crate::fem) fn vector<T: Real>(&self, what: &'static str, values: &[f64]) -> Result<Vector<T>> {
        let vector =
            Vector::from_slice(self.handle(), &values.iter().map(|&value| T::of(value)).collect::<Vec<_>>())?;
        vector.check_finite(what)?;
        Ok(vector)
    }
}
