use approx::assert_relative_eq;
use cudirect::fem::{ElementOperator, Face, Form, Geometry, Mesh, Quadrature, Space};
use cudirect::{Handle, Operator, Real};

use super::meshes::{fan, perturbed, scrambled};
use super::{energy, product, wave};
use crate::support::{assert_close, by_precision, host, nans, sines, vector};

in_reals!(
    every_degree_on_every_size_of_patch,
    every_form_with_either_geometry,
    numbering_and_orientation_change_nothing,
    any_number_of_elements_may_share_an_edge,
    all_or_no_unknowns_may_be_fixed,
    tiny_and_distant_meshes_keep_their_digits,
);

const GEOMETRIES: [Geometry; 2] = [Geometry::Stored, Geometry::Recomputed];

/// Compares products and residuals with those of the CPU in f64 on stored geometry.
#[track_caller]
fn assert_matches_host<T: Real>(handle: &Handle, mesh: &Mesh, degree: usize, form: &Form) {
    let space = |handle| Space::new(handle, mesh, degree, |face: &Face| face.centre[2] == 0.0).unwrap();
    let (cpu, tolerance) = (Handle::cpu(), by_precision::<T>(1e-13, 1e-5));
    let (reference, space) = (ElementOperator::<f64>::new(&space(&cpu), form).unwrap(), space(handle));
    let values = sines(space.unknowns(), degree);
    let (expected, x) = (host(&product(&reference, &vector(&cpu, &values))), vector::<T>(handle, &values));
    for geometry in GEOMETRIES {
        let a = ElementOperator::new(&space, &form.clone().with_geometry(geometry)).unwrap();
        assert_close(&product(&a, &x), &expected, tolerance);
        assert_eq!(host(&product(&a, &x)), host(&product(&a, &x)));
        let mut r = nans(handle, x.len());
        a.residual(&mut r, &x, &x).unwrap();
        assert_close(&r, &Vec::from_iter(values.iter().zip(&expected).map(|(b, y)| b - y)), tolerance);
    }
}

fn every_degree_on_every_size_of_patch<T: Real>(handle: &Handle) {
    for degree in 1..=8 {
        // One more than a power of two leaves a patch, and a batch in it, with one element.
        let side = [17, 9, 5, 5, 3, 3, 3, 3][degree - 1];
        for counts in [[1; 3], [1, 1, [512, 128, 64, 32, 16, 8, 8, 8][degree - 1] + 1], [side; 3]] {
            assert_matches_host::<T>(handle, &perturbed(counts), degree, &Form::laplace());
        }
        let space = Space::new(handle, &Mesh::unit_box([2, 1, 1]).unwrap(), degree, |_| false).unwrap();
        let (a, p) = (ElementOperator::<T>::new(&space, &Form::laplace()).unwrap(), degree as f64);
        let found = energy(&a, |[x, y, z]| x.powf(p) + 2.0 * y.powf(p) - 3.0 * z.powf(p));
        assert_relative_eq!(
            found,
            14.0 * p * p / (2.0 * p - 1.0),
            max_relative = by_precision::<T>(1e-13, 1e-5)
        );
    }
}

fn every_form_with_either_geometry<T: Real>(handle: &Handle) {
    let (helmholtz, gauss) = (Form::helmholtz(|point| 30.0 * (2.0 + wave(point))), Quadrature::Gauss);
    for (degree, form) in [
        (1, helmholtz.clone().with_quadrature(gauss(4))),
        (2, Form::mass()),
        (2, Form::laplace().with_quadrature(gauss(4))),
        (3, helmholtz.clone().with_quadrature(gauss(4))),
        (4, Form::mass().with_quadrature(gauss(6))),
        (5, helmholtz.clone()),
        (8, helmholtz.with_quadrature(gauss(11))),
    ] {
        assert_matches_host::<T>(handle, &perturbed([3, 3, 3]), degree, &form);
        let space = Space::new(handle, &perturbed([2, 2, 1]), degree, |face| face.centre[0] == 0.0).unwrap();
        let a = ElementOperator::<T>::new(&space, &form).unwrap();
        let diagonal = host(&a.diagonal().unwrap());
        for row in (0..diagonal.len()).step_by(diagonal.len() / 15) {
            let unit = Vec::from_iter((0..diagonal.len()).map(|i| f64::from(i == row)));
            let entry = host(&product(&a, &vector(handle, &unit)))[row];
            assert_relative_eq!(entry, diagonal[row], max_relative = by_precision::<T>(1e-12, 1e-5));
        }
    }
}

fn numbering_and_orientation_change_nothing<T: Real>(handle: &Handle) {
    let mesh = perturbed([5, 4, 3]);
    for degree in [1, 2, 3, 7] {
        let [neat, turned] = [mesh.clone(), scrambled(&mesh)].map(|mesh| {
            let space = Space::new(handle, &mesh, degree, |face| face.centre[1] == 1.0).unwrap();
            let a = ElementOperator::<T>::new(&space, &Form::laplace()).unwrap();
            let y = host(&product(&a, &space.interpolate(wave).unwrap()));
            let mut rows = Vec::from_iter(
                space.positions().unwrap().into_iter().map(|at| wave(at) + at[0] * 7.3 + at[1]).zip(y),
            );
            rows.sort_by(|a, b| a.0.total_cmp(&b.0));
            Vec::from_iter(rows.into_iter().map(|(_, y)| y))
        });
        assert_close(&vector::<f64>(handle, &turned), &neat, by_precision::<T>(1e-13, 1e-5));
        assert_matches_host::<T>(handle, &scrambled(&mesh), degree, &Form::laplace());
    }
}

fn any_number_of_elements_may_share_an_edge<T: Real>(handle: &Handle) {
    for (kites, degree) in [(3, 4), (5, 2), (32, 1), (32, 7)] {
        let (vertices, elements) = fan(kites, 3);
        let mesh = scrambled(&Mesh::new(&vertices, &elements).unwrap());
        assert_matches_host::<T>(handle, &mesh, degree, &Form::laplace());
        let space = Space::new(handle, &mesh, degree, |_| false).unwrap();
        assert_eq!(space.unknowns(), (1 + kites * degree * (degree + 1)) * (3 * degree + 1));
        let volume = kites as f64 * (std::f64::consts::PI / kites as f64).sin();
        let a = ElementOperator::<T>::new(&space, &Form::laplace()).unwrap();
        assert_relative_eq!(
            energy(&a, |[x, y, z]| x - y + z),
            3.0 * volume,
            max_relative = by_precision::<T>(1e-11, 1e-3)
        );
    }
}

fn all_or_no_unknowns_may_be_fixed<T: Real>(handle: &Handle) {
    let cube = Mesh::unit_box([1; 3]).unwrap();
    let free = Space::new(handle, &cube, 2, |_| false).unwrap();
    let a = ElementOperator::<T>::new(&free, &Form::laplace()).unwrap();
    assert!(free.fixed().is_empty());
    assert!(product(&a, &free.interpolate(|_| 1.0).unwrap()).norm_inf().unwrap() < 10.0 * T::EPSILON);

    let fixed = Space::new(handle, &cube, 1, |_| true).unwrap();
    let (a, x) =
        (ElementOperator::<T>::new(&fixed, &Form::laplace()).unwrap(), fixed.interpolate(wave).unwrap());
    assert_eq!((fixed.fixed(), host(&product(&a, &x))), (0..8, host(&x)));
    for (vertex, unknown) in cube.vertices().iter().zip(fixed.vertex_unknowns()) {
        assert_eq!(*vertex, fixed.positions().unwrap()[unknown.unwrap()]);
    }
}

fn tiny_and_distant_meshes_keep_their_digits<T: Real>(handle: &Handle) {
    for (size, origin) in [(2_f64.powi(-50), 0.0), (2_f64.powi(50), 0.0), (1.0, 4194304.0)] {
        let mesh =
            Mesh::unit_box([4, 2, 2]).unwrap().moved(|point| point.map(|x| origin + size * x)).unwrap();
        let space = Space::new(handle, &mesh, 2, |_| false).unwrap();
        for geometry in GEOMETRIES {
            let a = ElementOperator::<T>::new(&space, &Form::laplace().with_geometry(geometry)).unwrap();
            let found = energy(&a, |[x, y, _]| (x - y) / size);
            assert_relative_eq!(found / size, 2.0, max_relative = by_precision::<T>(1e-13, 1e-5));
        }
    }
}
