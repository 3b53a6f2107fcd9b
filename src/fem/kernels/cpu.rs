use std::array::from_fn;

use super::{Basis, Finish, Integrals, Kernels, Local, Stage, Step};
use crate::backend::cpu::map;
use crate::error::Result;
use crate::fem::hexahedron::{adjugate, dot};
use crate::fem::modes::Modes;
use crate::fem::sampler::times;
use crate::fem::tensor::{Product, gather};
use crate::fem::weights::{MAP, map_place, metric_place};
use crate::real::Real;

pub(super) fn run<T: Real>(
    kernels: &Kernels<T>,
    y: &mut [T],
    x: &[T],
    finish: Finish<T>,
    stage: Stage<T>,
) -> Result<()> {
    let edge = match stage {
        Stage::Whole => (&[][..], &mut [][..]),
        Stage::Edge(ghosts, shares) => (ghosts.host(), shares.host_mut()),
        Stage::Early | Stage::Late => return Ok(()),
    };
    match finish {
        Finish::Product => {
            y.fill(T::zero());
            product(kernels, x, edge, finish, |dof, term| y[dof] += term)
        }
        Finish::Residual(b) | Finish::Lift(b) => {
            y.copy_from_slice(b.buffer.host());
            product(kernels, x, edge, finish, |dof, term| y[dof] -= term)
        }
        Finish::Smooth(Step { b, scales, latest, factors: [own, old, fresh] }) => {
            let ([b, latest], scales) =
                ([b, latest].map(|given| given.map(|v| v.buffer.host())), scales.buffer.host());
            let at = |given: Option<&[T]>, i: usize| given.map_or(T::zero(), |given| given[i]);
            let kept = |y: T| if old == T::zero() { old } else { old * y };
            map(y, 1, |i, y| own * at(latest, i) + kept(y) + fresh * scales[i] * at(b, i));
            product(kernels, x, edge, finish, |dof, term| y[dof] -= fresh * scales[dof] * term)
        }
    }
}

/// Hands `take` the terms of each row of `A x`.
fn product<T: Real>(
    kernels: &Kernels<T>,
    x: &[T],
    (ghosts, shares): (&[T], &mut [T]),
    finish: Finish<T>,
    mut take: impl FnMut(usize, T),
) -> Result<()> {
    let (space, readable) = (&kernels.space, &x[..kernels.readable(finish)]);
    let (fixed, dofs) = (space.fixed(), space.0.restriction.dofs());
    let work = |(product, work): &mut (Product<T>, Work<T>), element: usize, values: &mut [T]| {
        let dofs = &dofs[element * values.len()..][..values.len()];
        gather(values, readable, dofs);
        if !ghosts.is_empty() {
            let beyond = values.iter_mut().zip(dofs).filter(|(_, dof)| **dof as usize >= fixed.end);
            beyond.for_each(|(value, &dof)| *value = ghosts[dof as usize - fixed.end]);
        }
        match &kernels.local {
            Local::Form(form) if form.gauss => {
                let [to_points, to_nodes] = &form.basis.values;
                let result = work.at_points(form, element, product.apply([to_points; 3], values));
                values.copy_from_slice(product.apply([to_nodes; 3], result));
            }
            Local::Form(form) => {
                let result = work.at_points(form, element, values);
                values.copy_from_slice(result);
            }
            Local::Schwarz(modes) => work.solve(modes, element, values, product),
        }
        Ok(())
    };
    shares.fill(T::zero());
    space.scatter(&Default::default(), work, |dof, term| {
        if dof < fixed.start {
            take(dof, term);
        } else if dof >= fixed.end {
            shares[dof - fixed.end] += term;
        }
    })?;
    fixed.for_each(|dof| take(dof, x[dof]));
    Ok(())
}

#[derive(Clone, Default)]
struct Work<T> {
    gradient: [Vec<T>; 3],
    term: Vec<T>,
    result: Vec<T>,
}

impl<T: Real> Work<T> {
    /// The local solve, in place.
    fn solve(&mut self, modes: &Modes<T>, element: usize, u: &mut [T], product: &mut Product<T>) {
        let (moduli, [to_modes, from_modes]) = (modes.moduli.host(), &modes.vectors);
        let [cx, cy, cz, cm] = from_fn(|which| moduli[which * moduli.len() / 4 + element]);
        let cm = cm.max(T::zero());
        let separable = |line: &[T], sums: &mut Vec<T>| {
            sums.clear();
            for across in line.iter().flat_map(|&z| line.iter().map(move |&y| cm + cy * y + cz * z)) {
                sums.extend(line.iter().map(|&x| across + cx * x));
            }
        };
        let Self { term: roots, result: eigenvalues, .. } = self;
        separable(&modes.diagonal, roots);
        separable(&modes.eigenvalues, eigenvalues);
        roots.iter_mut().for_each(|root| *root = root.sqrt());
        u.iter_mut().zip(&*roots).for_each(|(u, &root)| *u *= root);
        let in_modes = product.apply([to_modes; 3], u).iter().zip(&*eigenvalues);
        u.iter_mut().zip(in_modes).for_each(|(u, (&given, &eigenvalue))| *u = given / eigenvalue);
        let solved = product.apply([from_modes; 3], u).iter().zip(&*roots);
        u.iter_mut().zip(solved).for_each(|(u, (&solved, &root))| *u = solved * root);
    }

    /// The element's operator on values at its points.
    fn at_points(&mut self, form: &Integrals<T>, element: usize, u: &[T]) -> &[T] {
        let Self { gradient, term, result } = self;
        gradient.iter_mut().chain([&mut *term]).for_each(|values| values.resize(u.len(), T::zero()));
        let (Integrals { basis, weights, kind, .. }, side) = (form, form.basis.points.len());
        let map = weights.maps.as_ref().map(|maps| from_fn(|entry| maps.host()[map_place(element, entry)]));

        result.clear();
        if let Some(masses) = &weights.masses {
            result.extend(u.iter().zip(&masses.host()[element * u.len()..]).map(|(&u, &mass)| u * mass));
        } else if let Some(map) = map.filter(|_| !kind.stiffness) {
            let cube = map[MAP - 1].powi(3);
            basis.for_points(&map, |q, weight, _, volume| result.push(u[q] * weight * volume * cube));
        }
        result.resize(u.len(), T::zero());
        if !kind.stiffness {
            return result;
        }

        let ([forward, back], strides) = (&basis.derivatives, [1, side, side * side]);
        strides.iter().zip(&mut *gradient).for_each(|(&stride, slopes)| forward.along(stride, u, slopes));
        let mut replace = |q: usize, flux: &dyn Fn([T; 3]) -> [T; 3]| {
            let [x, y, z] = &mut *gradient;
            [x[q], y[q], z[q]] = flux([x[q], y[q], z[q]]);
        };
        if let Some(metrics) = &weights.metrics {
            let metrics = &metrics.host()[6 * element * u.len()..];
            for (plane, column) in
                (0..side).flat_map(|plane| (0..side * side).map(move |column| (plane, column)))
            {
                let metric = from_fn(|entry| metrics[metric_place(side, plane, column, entry)]);
                replace(plane * side * side + column, &|slopes| times(metric, slopes));
            }
        } else if let Some(map) = map {
            let diffusion = weights.diffusion.as_ref().map(|all| &all.host()[element * kind.diffusion..]);
            basis.for_points(&map, |q, weight, [a, b, c], volume| {
                let weight = diffusion.map_or(weight, |own| weight * own[q.min(kind.diffusion - 1)]);
                replace(q, &|slopes| {
                    let scale = weight * map[MAP - 1] / volume;
                    let physical = from_fn(|i| scale * dot([a[i], b[i], c[i]], slopes));
                    [dot(a, physical), dot(b, physical), dot(c, physical)]
                });
            });
        }
        for (&stride, flux) in strides.iter().zip(&*gradient) {
            back.along(stride, flux, term);
            result.iter_mut().zip(&*term).for_each(|(sum, &term)| *sum += term);
        }
        result
    }
}

impl<T: Real> Basis<T> {
    /// Visits each point with its weight, and the adjugate and determinant of the scaled map.
    fn for_points(&self, map: &[T; MAP], mut visit: impl FnMut(usize, T, [[T; 3]; 3], T)) {
        let term = |number: usize| -> [T; 3] { from_fn(|i| map[3 * (number - 1) + i]) };
        let line = |at: [T; 3], slope: [T; 3], t: T| -> [T; 3] { from_fn(|i| at[i] + slope[i] * t) };
        let (rule, mut q) = (|| self.points.iter().copied().zip(self.weights.iter().copied()), 0);
        for (z, wz) in rule() {
            let twist = line(term(3), term(7), z);
            for (y, wy) in rule() {
                let along_x = line(line(term(1), term(5), z), twist, y);
                for (x, wx) in rule() {
                    let along_y = line(line(term(2), term(6), z), twist, x);
                    let along_z = line(line(term(4), term(6), y), line(term(5), term(7), y), x);
                    let (rows, determinant) = adjugate([along_x, along_y, along_z]);
                    visit(q, wx * wy * wz, rows, determinant);
                    q += 1;
                }
            }
        }
    }
}
