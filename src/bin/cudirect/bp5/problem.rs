//! The meshes and equations of the CEED benchmarks and of deal.II's step-64.

use std::f64::consts::PI;
use std::num::Saturating;
use std::ops::{Add, Mul};

use clap::ValueEnum;
use cudirect::fem::{self, Form, Mesh, Quadrature, Space};
use cudirect::{Error, Handle, Result, Vector};

use crate::job;
use crate::job::require_memory;

/// The usual distortion of the Kershaw mesh.
pub const EPS: f64 = 0.3;
/// Vectors that a solve holds at most, in units of f64.
const VECTORS: u128 = 8;
/// What a rank's host needs at its peak for each vertex of the whole mesh, and for each corner, edge, face and
/// inside of an own element.
const MESH_BYTES: u128 = 300;
const PART_BYTES: u128 = 48;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Shape {
    /// Equal elements
    Box,
    /// Sheared and stretched by --eps
    Kershaw,
    /// Curved elements
    Sine,
    /// The vertices of sine, with straight edges
    Perturbed,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Equation {
    /// Poisson, integrated at the nodes
    Bp5,
    /// Poisson, with degree + 2 Gauss points
    Bp3,
    /// The mass matrix, with degree + 2 Gauss points and no boundary values
    Bp1,
    /// Poisson plus 10 u / (0.05 + 2 r²), with degree + 1 Gauss points
    Helmholtz,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Load {
    /// f = 1
    One,
    /// The f whose solution is sin πx sin πy sin πz
    Sine,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Geometry {
    Stored,
    Recomputed,
}

#[derive(Clone, Copy)]
pub struct Problem {
    pub degree: usize,
    pub elements: [usize; 3],
    pub shape: Shape,
    pub eps: f64,
    pub equation: Equation,
    pub geometry: Geometry,
}

impl Problem {
    /// Refuses what cannot run before any of it is built. `dense` adds a dense matrix of degree 1. A `file` takes the
    /// place of the cube.
    pub fn check(&self, handle: &Handle, dense: bool, file: Option<&Mesh>) -> Result<()> {
        if self.shape == Shape::Sine && self.degree > 1 && self.geometry == Geometry::Recomputed {
            return Err(Error::InvalidArgument(
                "the curved elements of --mesh sine need stored geometry".into(),
            ));
        }
        let counts = file.map_or(self.elements, |mesh| [mesh.elements().len(), 1, 1]);
        let points = |each: usize, more: u128| {
            counts
                .map(|len| Saturating(len as u128 * each as u128 + more))
                .into_iter()
                .fold(Saturating(1), Mul::mul)
        };
        let stored = if self.geometry == Geometry::Stored && self.equation != Equation::Bp1 { 6 } else { 0 };
        let [unknowns, nodes, vertices]: [Saturating<u128>; 3] = match file {
            Some(mesh) => [
                points(self.degree, 0),
                points(self.degree + 1, 0),
                Saturating(mesh.vertices().len() as u128),
            ],
            None => [points(self.degree, 1), points(self.degree + 1, 0), points(1, 1)],
        };
        let ranks = Saturating(handle.ranks() as u128);
        let terms =
            [(unknowns / ranks, VECTORS), (nodes / ranks, stored), (vertices * vertices, dense.into())];
        let Saturating(needed) =
            terms.into_iter().map(|(count, each)| count * Saturating(8 * each)).fold(Saturating(0), Add::add);
        require_memory(handle, "the problem", needed)?;
        // The library's own checks cannot know that other ranks are about to take as much.
        let parts = points(self.degree.min(2) + 1, 0);
        let Saturating(on_host) = vertices * Saturating(MESH_BYTES) + parts / ranks * Saturating(PART_BYTES);
        require_memory(&job::hosts(), "the mesh and its numbering", on_host)
    }

    pub fn cube(&self) -> Result<Mesh> {
        match self.shape {
            Shape::Box => Mesh::unit_box(self.elements),
            Shape::Kershaw => Mesh::kershaw(self.elements, self.eps),
            Shape::Sine => Mesh::sine(self.elements),
            Shape::Perturbed => Mesh::sine(self.elements)?.moved(|vertex| vertex),
        }
    }

    /// With the benchmark's boundary.
    pub fn space(&self, handle: &Handle, mesh: &Mesh) -> Result<Space> {
        Space::new(handle, mesh, self.degree, |_| self.equation != Equation::Bp1)
    }

    pub fn load(&self, space: &Space, load: Load) -> Result<Vector> {
        let quadrature = self.form().quadrature();
        match (load, self.equation) {
            (Load::One, _) => space.load_from(quadrature, &1.0.into()),
            (_, Equation::Bp1) => space.load(quadrature, sines),
            (_, Equation::Bp3 | Equation::Bp5) => {
                space.load(quadrature, |point| 3.0 * PI * PI * sines(point))
            }
            (_, Equation::Helmholtz) => {
                space.load(quadrature, |point| (3.0 * PI * PI + coefficient(point)) * sines(point))
            }
        }
    }

    pub fn form(&self) -> Form {
        let geometry = match self.geometry {
            Geometry::Stored => fem::Geometry::Stored,
            Geometry::Recomputed => fem::Geometry::Recomputed,
        };
        let gauss = |more| Quadrature::Gauss(self.degree + more);
        match self.equation {
            Equation::Bp5 => Form::laplace(),
            Equation::Bp3 => Form::laplace().with_quadrature(gauss(2)),
            Equation::Bp1 => Form::mass().with_quadrature(gauss(2)),
            Equation::Helmholtz => Form::helmholtz(coefficient).with_quadrature(gauss(1)),
        }
        .with_geometry(geometry)
    }
}

pub fn sines(point: [f64; 3]) -> f64 {
    point.iter().map(|x| (PI * x).sin()).product()
}

fn coefficient([x, y, z]: [f64; 3]) -> f64 {
    10.0 / (0.05 + 2.0 * (x * x + y * y + z * z))
}
