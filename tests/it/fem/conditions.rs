//! Coefficients, boundary conditions, and values at points.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use approx::assert_relative_eq;
use cudirect::fem::{
    Coefficient, ElementOperator, Face, Form, Geometry, Mesh, PMultigrid, Quadrature, Space,
};
use cudirect::{Error, Handle, Operator, Real, Vector};

use super::gmsh::ring;
use super::meshes::{perturbed, scrambled};
use super::{cg, energy, product, solve, wave, zeros};
use crate::support::{assert_close, by_precision, host, nans, solver, vector};

in_reals!(each_source_of_a_coefficient_gives_its_integral, the_fused_dot_product_is_the_plain_one);
in_f64!(
    a_polynomial_is_exact_under_all_conditions,
    a_closure_is_sampled_once_and_anew_for_each_operator,
    new_coefficients_on_a_used_space_give_what_a_new_space_does,
    only_parts_without_a_robin_term_float,
    faces_that_disagree_meet_in_the_middle,
    bad_coefficients_are_refused,
    probes_find_points_in_curved_elements,
);

fn each_source_of_a_coefficient_gives_its_integral<T: Real>(handle: &Handle) {
    let (mesh, k) = (scrambled(&perturbed([3, 2, 3])), |[x, y, _]: [f64; 3]| 1.0 + x + 4.0 * y);
    for (degree, quadrature) in [(2, Quadrature::Gauss(4)), (7, Quadrature::Lobatto)] {
        let space = Space::new(handle, &mesh, degree, |_| false).unwrap();
        let [mut at_points, y, _] = space.points(quadrature).unwrap();
        at_points.axpy(4.0, &y).unwrap();
        at_points.add_constant(1.0).unwrap();
        for k in [
            3.5.into(),
            Coefficient::by_element(&[3.5; 18]),
            Coefficient::from_fn(move |_, point| k(point)),
            Coefficient::at_nodes(space.interpolate(k).unwrap()),
            Coefficient::at_points(at_points),
        ] {
            let tolerance = by_precision::<T>(1e-11, 1e-3);
            assert_relative_eq!(
                host(&space.load_from::<T>(quadrature, &k).unwrap()).iter().sum::<f64>(),
                3.5,
                max_relative = tolerance
            );
            for geometry in [Geometry::Stored, Geometry::Recomputed] {
                let form = Form::laplace().with_quadrature(quadrature).with_geometry(geometry);
                let a = ElementOperator::<T>::new(&space, &form.clone().with_diffusion(k.clone())).unwrap();
                assert_relative_eq!(energy(&a, |[x, y, z]| x - y + z), 10.5, max_relative = tolerance);
                let a = ElementOperator::<T>::new(&space, &form.with_reaction(k.clone())).unwrap();
                assert_relative_eq!(energy(&a, |_| 1.0), 3.5, max_relative = tolerance);
            }
        }
    }
}

fn the_fused_dot_product_is_the_plain_one<T: Real>(handle: &Handle) {
    for (degree, side) in [(1, 30), (2, 9), (4, 5), (7, 5)] {
        let space = Space::new(handle, &perturbed([side; 3]), degree, |face| face.centre[2] == 0.0).unwrap();
        let recomputed = Form::laplace().with_geometry(Geometry::Recomputed);
        let gauss = Form::helmholtz(|_| 2.0).with_quadrature(Quadrature::Gauss(degree + 2));
        for form in [recomputed, gauss.with_robin(|_, [x, _, _]| 1.0 + x)] {
            let (a, x) =
                (ElementOperator::<T>::new(&space, &form).unwrap(), space.interpolate(wave).unwrap());
            let (mut y, mut dot) = (nans(handle, x.len()), nans(handle, 1));
            a.apply_dot(&mut y, &x, &mut dot).unwrap();
            assert_eq!(host(&y), host(&product(&a, &x)));
            assert_relative_eq!(
                host(&dot)[0],
                x.dot(&y).unwrap(),
                max_relative = by_precision::<T>(1e-12, 1e-5)
            );
        }
    }
}

fn a_polynomial_is_exact_under_all_conditions(handle: &Handle) {
    let (exact, k) = (|[x, y, z]: [f64; 3]| 5.0 + x * y + z * z, |[x, _, _]: [f64; 3]| 2.0 + x);
    let outward = |face: &Face, [x, y, z]: [f64; 3]| -> f64 {
        let sign = |centre: f64| f64::from(centre == 1.0) - f64::from(centre == 0.0);
        [y, x, 2.0 * z].iter().zip(face.centre).map(|(slope, centre)| slope * sign(centre)).sum()
    };
    let alpha = |face: &Face, [x, _, _]: [f64; 3]| if face.centre[1] == 1.0 { 30.0 + x } else { 0.0 };
    let space =
        Space::new(handle, &scrambled(&perturbed([3, 2, 2])), 6, |face| face.centre[0] == 0.0).unwrap();
    for geometry in [Geometry::Stored, Geometry::Recomputed] {
        let diffusion = Coefficient::from_fn(move |_, point| k(point));
        let form = Form::laplace().with_diffusion(diffusion).with_robin(alpha).with_geometry(geometry);
        let (a, mut u) = (ElementOperator::new(&space, &form).unwrap(), zeros(&space));
        let mut b = space.load(form.quadrature(), |point| -point[1] - 2.0 * k(point)).unwrap();
        space.add_flux(&mut b, |face, at| k(at) * outward(face, at) + alpha(face, at) * exact(at)).unwrap();
        a.constrain(&mut u, &mut b, exact).unwrap();
        assert!(solve(&a, &mut u, &b, 1e-12).steps < 20);
        assert!(space.l2_error(&u, exact).unwrap() < 1e-9);

        let diagonal = host(&a.diagonal().unwrap());
        for row in (0..diagonal.len()).step_by(41) {
            let unit = Vec::from_iter((0..diagonal.len()).map(|i| f64::from(i == row)));
            assert_relative_eq!(
                host(&product(&a, &vector(handle, &unit)))[row],
                diagonal[row],
                max_relative = 1e-12
            );
        }
    }
}

fn a_closure_is_sampled_once_and_anew_for_each_operator(handle: &Handle) {
    let (space, calls) =
        (Space::new(handle, &perturbed([2; 3]), 7, |_| true).unwrap(), Arc::new(AtomicUsize::new(0)));
    let counter = calls.clone();
    let form = Form::helmholtz(move |_| (1 + counter.fetch_add(1, Ordering::Relaxed) / 4096) as f64);
    let first = ElementOperator::<f64>::new(&space, &form).unwrap();
    let (diagonal, b) = (first.diagonal().unwrap(), space.load(form.quadrature(), |_| 1.0).unwrap());
    solve(&first, &mut zeros(&space), &b, 1e-8);
    assert_eq!(calls.load(Ordering::Relaxed), 4096);
    let second = ElementOperator::<f64>::new(&space, first.form()).unwrap();
    assert!(host(&second.diagonal().unwrap())[0] > host(&diagonal)[0]);
}

fn new_coefficients_on_a_used_space_give_what_a_new_space_does(handle: &Handle) {
    let space = || Space::new(handle, &perturbed([4; 3]), 5, |face| face.centre[0] == 0.0).unwrap();
    let solution = |space: &Space, contrast: f64| {
        let k = Coefficient::from_fn(move |element, point| {
            (2.0 + wave(point)) * contrast.powi(element as i32 / 16 % 2)
        });
        let (a, mut u) =
            (ElementOperator::new(space, &Form::laplace().with_diffusion(k)).unwrap(), zeros(space));
        let steps = solve(&a, &mut u, &space.load(Quadrature::Lobatto, wave).unwrap(), 1e-8).steps;
        assert!(steps < 16, "{steps} steps");
        host(&u)
    };
    let used = space();
    assert_ne!(solution(&used, 1.0), solution(&used, 1e3));
    assert_eq!(solution(&used, 1e3), solution(&space(), 1e3));
}

fn only_parts_without_a_robin_term_float(handle: &Handle) {
    let cube = perturbed([2; 3]);
    let vertices =
        [cube.vertices().to_vec(), cube.moved(|[x, y, z]| [x + 2.0, y, z]).unwrap().vertices().to_vec()];
    let elements = Vec::from_iter(
        cube.elements().chain(cube.elements().map(|corners| corners.map(|vertex| vertex + 27))),
    );
    let space = Space::new(handle, &Mesh::new(&vertices.concat(), &elements).unwrap(), 3, |_| false).unwrap();
    let form = Form::laplace().with_robin(|face, _| f64::from(face.centre[0] == 0.0));
    let mut a = ElementOperator::<f64>::new(&space, &form).unwrap();
    let constants = a.constants().unwrap().unwrap();
    assert_eq!((constants.dimension(), space.constants().unwrap().dimension()), (1, 2));
    a.set_null_space(constants.clone()).unwrap();

    // A flux of 1 runs through both cubes.
    let (mut u, mut b) = (zeros(&space), zeros(&space));
    space
        .add_flux(&mut b, |face, _| {
            f64::from([1.0, 3.0].contains(&face.centre[0])) - f64::from(face.centre[0] == 2.0)
        })
        .unwrap();
    let cycle =
        PMultigrid::new().with_null_space(constants).build(&space, a.form(), &solver(handle, "Cholesky"));
    cg(&space, 1e-11).solve(&a, &mut u, &b, cycle.unwrap()).unwrap();
    let values = space.probe(&[0.5, 2.25, 2.75].map(|x| [x, 0.3, 0.4])).unwrap().values(&u).unwrap();
    assert_relative_eq!(values[0].unwrap(), 1.5, max_relative = 1e-9);
    assert_relative_eq!(values[2].unwrap() - values[1].unwrap(), 0.5, max_relative = 1e-9);
}

fn faces_that_disagree_meet_in_the_middle(handle: &Handle) {
    let space = Space::new(handle, &scrambled(&perturbed([2; 3])), 3, |_| true).unwrap();
    let (a, mut u) = (ElementOperator::<f64>::new(&space, &Form::laplace()).unwrap(), zeros(&space));
    a.constrain_by_face(&mut u, &mut zeros(&space), |face, _| if face.centre[2] == 1.0 { 8.0 } else { 2.0 })
        .unwrap();
    let expected = |&[x, y, z]: &[f64; 3]| match (z == 1.0, x % 1.0 == 0.0 || y % 1.0 == 0.0) {
        (true, true) => 5.0,
        (true, false) => 8.0,
        _ => 2.0,
    };
    assert_eq!(
        host(&u)[space.fixed()],
        Vec::from_iter(space.positions().unwrap()[space.fixed()].iter().map(expected))
    );
    let some_nan = |face: &Face, _| if face.centre[2] == 1.0 { f64::NAN } else { 0.0 };
    assert_error!(a.constrain_by_face(&mut u, &mut zeros(&space), some_nan), Error::NotFinite { .. });
}

fn bad_coefficients_are_refused(handle: &Handle) {
    let space = Space::new(handle, &Mesh::unit_box([3, 1, 1]).unwrap(), 2, |_| false).unwrap();
    for geometry in [Geometry::Stored, Geometry::Recomputed] {
        let with = |k| {
            ElementOperator::<f32>::new(&space, &Form::laplace().with_geometry(geometry).with_diffusion(k))
        };
        for bad in [0.0, -1.0, f64::NAN, f64::INFINITY, 1e60] {
            assert_error!(
                with(Coefficient::by_element(&[1.0, bad, bad])),
                Error::InvalidElement { element: 1, .. }
            );
        }
        let short = || Vector::zeros(handle, 2).unwrap();
        for k in
            [Coefficient::by_element(&[1.0]), Coefficient::at_nodes(short()), Coefficient::at_points(short())]
        {
            assert_error!(with(k), Error::SizeMismatch { .. });
        }
    }
    let form = Form::laplace().with_robin(|_, _| f64::NAN);
    assert_error!(ElementOperator::<f64>::new(&space, &form), Error::NotFinite { .. });
    let mut b = zeros::<f64>(&space);
    assert_error!(space.add_flux(&mut b, |_, [x, _, _]| 1.0 / x), Error::NotFinite { .. });
    assert_eq!(b.norm_inf().unwrap(), 0.0);
    assert_error!(space.probe(&[[0.0; 3], [f64::NAN; 3]]), Error::NotFinite { row: Some(1), .. });
}

fn probes_find_points_in_curved_elements(handle: &Handle) {
    let linear = |[x, y, z]: [f64; 3]| x - 2.0 * y + 3.0 * z;
    let on_ring =
        |r: f64, i: usize| [r * (i as f64 / 32.0).cos(), r * (i as f64 / 32.0).sin(), i as f64 / 50.0];
    let bent = perturbed([1, 2, 1])
        .curved(|[r, angle, z]| [(1.0 + r) * (1.6 * angle).cos(), (1.0 + r) * (1.6 * angle).sin(), z]);
    for mesh in [ring("order2-4"), ring("order6-2"), bent] {
        let space = Space::new(handle, &mesh, 6, |_| true).unwrap();
        let u = space.interpolate::<f64>(linear).unwrap();
        let inside = Vec::from_iter((0..=50).flat_map(|i| [1.0, 1.3, 1.5, 2.0].map(|r| on_ring(r, i))));
        let values =
            Vec::from_iter(space.probe(&inside).unwrap().values(&u).unwrap().into_iter().map(Option::unwrap));
        assert_close(&vector::<f64>(handle, &values), &Vec::from_iter(inside.into_iter().map(linear)), 1e-12);
        let outside = Vec::from_iter((0..=50).flat_map(|i| [0.0, 0.98, 2.02, 1e300].map(|r| on_ring(r, i))));
        assert_eq!(space.probe(&outside).unwrap().values(&u).unwrap(), [None; 204]);
        assert_eq!(space.probe(&[]).unwrap().values(&u).unwrap(), []);
    }
}
