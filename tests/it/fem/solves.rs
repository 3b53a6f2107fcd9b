use std::f64::consts::PI;

use approx::assert_relative_eq;
use cudirect::fem::{ElementOperator, Form, Geometry, Mesh, PMultigrid, Quadrature, Smoother, Space};
use cudirect::{Chebyshev, Error, Handle, Jacobi, Preconditioner, Real};

use super::meshes::{fan, perturbed, scrambled};
use super::{cg, sines, solve, wave, zeros};
use crate::support::{self, assert_close, by_precision, host, nans, runs_graphs, solver, solvers, vector};

in_reals!(the_cycle_is_symmetric_at_every_degree, any_solver_serves_at_the_bottom);
in_f64!(
    errors_fall_at_the_expected_order,
    iterations_do_not_grow_with_the_mesh,
    schwarz_takes_few_iterations_on_bad_elements,
    a_negative_reaction_leaves_the_cycle_definite,
    boundary_values_and_natural_conditions,
    numbering_does_not_change_the_solution,
    elements_too_tapered_for_f32_keep_their_geometry_stored,
);

fn the_cycle_is_symmetric_at_every_degree<T: Real>(handle: &Handle) {
    for (degree, smoother) in
        (1..=8).flat_map(|degree| [(degree, Smoother::Jacobi), (degree, Smoother::Schwarz)])
    {
        let space = Space::new(handle, &perturbed([3, 3, 5]), degree, |face| face.centre[0] == 0.0).unwrap();
        let builder = PMultigrid::new()
            .with_single_precision(false)
            .with_smoothing_degree(1 + degree % 4)
            .with_smoother(smoother);
        let mut cycle = builder.build::<T>(&space, &Form::laplace(), &solver(handle, "Cholesky")).unwrap();
        assert_eq!(cycle.level_count(), [1, 2, 2, 2, 3, 3, 3, 3][degree - 1]);
        let [u, v] = [0, 1].map(|seed| vector::<T>(handle, &support::sines(space.unknowns(), seed)));
        let [mu, mv, again] = [&u, &v, &u].map(|r| {
            let mut z = nans(handle, r.len());
            cycle.apply(&mut z, r).unwrap();
            z
        });
        assert_eq!(host(&mu), host(&again));
        assert_relative_eq!(
            mu.dot(&v).unwrap(),
            mv.dot(&u).unwrap(),
            max_relative = by_precision::<T>(1e-11, 1e-4)
        );
        let a = ElementOperator::new(&space, &Form::laplace()).unwrap();
        let report = cg(&space, 1e-4).solve(a, &mut zeros(&space), &u, cycle).unwrap();
        assert!(report.steps <= 25, "{} steps at degree {degree}", report.steps);
        assert_eq!(report.captured, runs_graphs(handle));
    }
}

fn any_solver_serves_at_the_bottom<T: Real>(handle: &Handle) {
    let (space, form) = (Space::new(handle, &perturbed([4; 3]), 3, |_| true).unwrap(), Form::laplace());
    let (a, b) =
        (ElementOperator::<T>::new(&space, &form).unwrap(), space.load(form.quadrature(), |_| 1.0).unwrap());
    let direct = solvers(handle).map(|coarse| PMultigrid::new().build(&space, &form, &coarse));
    let smoothed =
        PMultigrid::new().build_with(&space, &form, |a| Chebyshev::new(a.try_clone()?, &a.diagonal()?, 6));
    for cycle in direct.chain([smoothed]) {
        let mut u = zeros(&space);
        assert!(cg(&space, 1e-4).solve(&a, &mut u, &b, cycle.unwrap()).unwrap().steps <= 5);
        assert_relative_eq!(space.l2_norm(&u).unwrap(), 0.024987, max_relative = 1e-3);
    }
}

fn errors_fall_at_the_expected_order(handle: &Handle) {
    for degree in 1..=5 {
        let [coarse, fine] = [4, 8].map(|cells| {
            let space = Space::new(handle, &Mesh::sine([cells; 3]).unwrap(), degree, |_| true).unwrap();
            let b = space.load(Quadrature::Lobatto, |point| 3.0 * PI * PI * sines(point)).unwrap();
            let mut u = zeros(&space);
            solve(&ElementOperator::new(&space, &Form::laplace()).unwrap(), &mut u, &b, 1e-10);
            space.l2_error(&u, sines).unwrap()
        });
        let order = (coarse / fine).log2();
        assert!((order - (degree + 1) as f64).abs() < 0.35, "order {order} at degree {degree}");
    }
}

fn iterations_do_not_grow_with_the_mesh(handle: &Handle) {
    for (degree, sizes) in [(2, [6, 12, 24]), (4, [3, 6, 12]), (7, [2, 4, 8])] {
        let steps = sizes.map(|cells| {
            let space = Space::new(handle, &Mesh::unit_box([cells; 3]).unwrap(), degree, |_| true).unwrap();
            let b = space.load(Quadrature::Lobatto, |_| 1.0).unwrap();
            solve(&ElementOperator::new(&space, &Form::laplace()).unwrap(), &mut zeros(&space), &b, 1e-8)
                .steps
        });
        assert!(steps[2] <= steps[0] + 1 && steps[2] <= 8, "{steps:?} at degree {degree}");
    }
}

fn schwarz_takes_few_iterations_on_bad_elements(handle: &Handle) {
    let needles = Mesh::unit_box([4; 3]).unwrap().moved(|[x, y, z]| [30.0 * x, y, z]).unwrap();
    for mesh in [Mesh::kershaw([6, 4, 4], 0.3).unwrap(), scrambled(&needles)] {
        let (space, form) = (Space::new(handle, &mesh, 7, |_| true).unwrap(), Form::laplace());
        let (a, b) = (
            ElementOperator::<f64>::new(&space, &form).unwrap(),
            space.load(form.quadrature(), wave).unwrap(),
        );
        let four = PMultigrid::new().with_smoothing_degree(4);
        let [jacobi, schwarz, default] =
            [four.clone().with_smoother(Smoother::Jacobi), four, PMultigrid::new()].map(|builder| {
                let cycle = builder.build(&space, &form, &solver(handle, "Cholesky")).unwrap();
                cg(&space, 1e-8).solve(&a, &mut zeros(&space), &b, cycle).unwrap().steps
            });
        assert!(
            5 * schwarz <= 3 * jacobi && default <= schwarz.min(18),
            "{jacobi}, {schwarz} and {default} steps"
        );
    }
}

/// The least eigenvalue of `-Δ` is `3π²`, while a subdomain's is far lower.
fn a_negative_reaction_leaves_the_cycle_definite(handle: &Handle) {
    let space = Space::new(handle, &Mesh::unit_box([2; 3]).unwrap(), 2, |_| true).unwrap();
    for reaction in [-18.7, -25.0] {
        let a = ElementOperator::new(&space, &Form::laplace().with_reaction(reaction)).unwrap();
        assert!(
            solve(&a, &mut zeros(&space), &space.load(Quadrature::Lobatto, wave).unwrap(), 1e-8).steps < 12
        );
    }
}

fn boundary_values_and_natural_conditions(handle: &Handle) {
    // No flux passes z = 0, which is left free.
    let exact = |[x, y, z]: [f64; 3]| 5.0 + x * y + z * z;
    let (vertices, elements) = fan(5, 2);
    let space = Space::new(handle, &Mesh::new(&vertices, &elements).unwrap(), 4, |face| face.centre[2] > 0.0)
        .unwrap();
    let form = Form::helmholtz(|[x, _, _]| 2.0 + x);
    let (a, mut u) = (ElementOperator::new(&space, &form).unwrap(), zeros(&space));
    let mut b = space.load(form.quadrature(), |point| (2.0 + point[0]) * exact(point) - 2.0).unwrap();
    a.constrain(&mut u, &mut b, exact).unwrap();
    solve(&a, &mut u, &b, 1e-12);
    let expected = host(&space.interpolate::<f64>(exact).unwrap());
    assert_close(&u, &expected, 1e-10);
    assert_eq!(host(&u)[space.fixed()], expected[space.fixed()]);

    let cube = Space::new(handle, &Mesh::unit_box([1; 3]).unwrap(), 1, |_| true).unwrap();
    let (a, mut b) = (ElementOperator::new(&cube, &Form::laplace()).unwrap(), zeros(&cube));
    a.constrain(&mut zeros(&cube), &mut b, wave).unwrap();
    let mut u = zeros(&cube);
    solve(&a, &mut u, &b, 1e-12);
    assert_close(&u, &host(&cube.interpolate::<f64>(wave).unwrap()), 1e-12);
}

fn numbering_does_not_change_the_solution(handle: &Handle) {
    let mesh = Mesh::kershaw([6, 4, 2], 0.5).unwrap();
    let [neat, turned] = [mesh.clone(), scrambled(&mesh)].map(|mesh| {
        let space = Space::new(handle, &mesh, 4, |_| true).unwrap();
        let (b, mut u) = (space.load(Quadrature::Lobatto, wave).unwrap(), zeros(&space));
        let steps = solve(&ElementOperator::new(&space, &Form::laplace()).unwrap(), &mut u, &b, 1e-11).steps;
        (steps, space.l2_error(&u, |point| 0.01 * wave(point)).unwrap())
    });
    assert!(neat.0.abs_diff(turned.0) <= 1);
    assert_relative_eq!(neat.1, turned.1, max_relative = 1e-10);
}

fn elements_too_tapered_for_f32_keep_their_geometry_stored(handle: &Handle) {
    let space = Space::new(handle, &Mesh::kershaw([6, 2, 2], 1e-8).unwrap(), 3, |_| true).unwrap();
    let form = Form::laplace().with_geometry(Geometry::Recomputed);
    let message = assert_error!(ElementOperator::<f32>::new(&space, &form), Error::InvalidElement { .. });
    assert!(message.contains("stored geometry"), "{message}");

    let (a, b) =
        (ElementOperator::new(&space, &form).unwrap(), space.load(form.quadrature(), |_| 1.0).unwrap());
    let (mut u, mut expected) = (zeros(&space), zeros(&space));
    solve(&a, &mut u, &b, 1e-8);
    cg(&space, 1e-8)
        .solve(&a, &mut expected, &b, Jacobi::from_diagonal(&a.diagonal().unwrap()).unwrap())
        .unwrap();
    assert_relative_eq!(space.l2_norm(&u).unwrap(), space.l2_norm(&expected).unwrap(), max_relative = 1e-6);
}
