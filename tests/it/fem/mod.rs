//! Finite elements, with the meshes and solves that their tests share.

mod conditions;
pub mod gmsh;
pub mod meshes;
mod products;
mod published;
mod refusals;
mod slits;
mod solves;

use std::f64::consts::PI;

use cudirect::fem::{ElementOperator, PMultigrid, Space};
use cudirect::{Operator, Real, Report, SolverCg, SolverControl, Vector};

use crate::support::{nans, solver};

fn wave([x, y, z]: [f64; 3]) -> f64 {
    (x + 2.0 * y + 3.0 * z).sin()
}

fn sines(point: [f64; 3]) -> f64 {
    point.iter().map(|x| (PI * x).sin()).product()
}

fn product<T: Real>(a: &ElementOperator<T>, x: &Vector<T>) -> Vector<T> {
    let mut y = nans(x.handle(), x.len());
    a.apply(&mut y, x).unwrap();
    y
}

fn energy<T: Real>(a: &ElementOperator<T>, u: impl Fn([f64; 3]) -> f64 + Sync) -> f64 {
    let u = a.space().interpolate(u).unwrap();
    product(a, &u).dot(&u).unwrap()
}

fn zeros<T: Real>(space: &Space) -> Vector<T> {
    Vector::zeros(space.handle(), space.unknowns()).unwrap()
}

fn cg(space: &Space, reduction: f64) -> SolverCg {
    SolverCg::new(space.handle(), SolverControl::new(5000, 0.0).with_reduction(reduction))
}

/// By CG in f64 around a cycle in f32.
fn solve(a: &ElementOperator, u: &mut Vector, b: &Vector, reduction: f64) -> Report {
    let space = a.space();
    let cycle = PMultigrid::new().build(space, a.form(), &solver(space.handle(), "Cholesky")).unwrap();
    cg(space, reduction).solve(a, u, b, cycle).unwrap()
}
