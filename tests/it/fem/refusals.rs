use cudirect::fem::{ElementOperator, Form, Geometry, Mesh, PMultigrid, Quadrature, Space};
use cudirect::{Error, Handle, Operator, Real, Vector};

use super::meshes::fan;
use super::zeros;
use crate::support::{host, solver};

in_reals!(bad_forms_and_vectors_are_refused);

type Change = dyn Fn(&mut Vec<[f64; 3]>, &mut Vec<[usize; 8]>);

#[test]
fn bad_elements_are_refused_by_number() {
    let mesh = Mesh::unit_box([3, 2, 2]).unwrap();
    let refused = |number: usize, words: &str, change: &Change| {
        let (mut vertices, mut elements) = (mesh.vertices().to_vec(), Vec::from_iter(mesh.elements()));
        change(&mut vertices, &mut elements);
        let refusal = Mesh::new(&vertices, &elements);
        let message = assert_error!(refusal, Error::InvalidElement { element, .. } if element == number);
        assert!(message.contains(words), "{message}");
    };
    refused(7, "names vertex 36", &|_, elements| elements[7][2] = 36);
    refused(4, "twice", &|_, elements| elements[4][2] = elements[4][3]);
    refused(5, "inverted", &|_, elements| elements[5].rotate_left(4));
    refused(9, "order of VTK", &|_, elements| elements[9].swap(2, 3));
    refused(11, "not finite", &|vertices, _| vertices[35][1] = f64::NAN);
    refused(11, "inverted", &|vertices, _| vertices[35] = [0.6, 0.4, 0.4]);
    refused(0, "same vertices as element 12", &|_, elements| elements.push(elements[0]));
    refused(0, "not one whole face or edge with element 1", &|vertices, elements| {
        vertices.push(vertices[elements[1][0]]);
        elements[1][0] = 36;
    });

    let (vertices, elements) = fan(33, 2);
    assert!(
        assert_error!(Mesh::new(&vertices, &elements), Error::InvalidElement { .. }).contains("at most 64")
    );
    assert_error!(mesh.moved(|[x, y, z]| [-x, y, z]), Error::InvalidElement { element: 0, .. });
    let folded = mesh.curved(|[x, y, z]| [x.min(0.7), y + 1.0, z]);
    let space = Space::new(&Handle::cpu(), &folded, 3, |_| true).unwrap();
    assert_error!(
        ElementOperator::<f64>::new(&space, &Form::mass()),
        Error::InvalidElement { element: 2, .. }
    );
}

#[test]
fn bad_sizes_are_refused() {
    assert_error!(Mesh::new(&[], &[]), Error::InvalidArgument(_));
    assert_error!(Mesh::unit_box([3, 0, 1]), Error::InvalidArgument(_));
    assert_error!(Mesh::unit_box([usize::MAX; 3]), Error::TooLarge { .. });
    for eps in [0.0, 1.5, f64::NAN] {
        assert_error!(Mesh::kershaw([6, 2, 2], eps), Error::InvalidArgument(_));
    }
    for degree in [0, 9, usize::MAX] {
        assert_error!(
            Space::new(&Handle::cpu(), &Mesh::unit_box([1; 3]).unwrap(), degree, |_| true),
            Error::InvalidArgument(_)
        );
    }
}

fn bad_forms_and_vectors_are_refused<T: Real>(handle: &Handle) {
    let space = Space::new(handle, &Mesh::sine([2; 3]).unwrap(), 2, |_| true).unwrap();
    let operator = |form: Form| ElementOperator::<T>::new(&space, &form);
    assert_error!(operator(Form::laplace().with_geometry(Geometry::Recomputed)), Error::InvalidArgument(_));
    for points in [0, 2, 6] {
        assert_error!(
            operator(Form::mass().with_quadrature(Quadrature::Gauss(points))),
            Error::InvalidArgument(_)
        );
    }
    assert_error!(
        operator(Form::helmholtz(|[x, _, _]| 1.0 / (x - 1.0))),
        Error::InvalidElement { element: 1, .. }
    );
    assert_error!(space.load::<T>(Quadrature::Lobatto, |_| f64::NAN), Error::NotFinite { .. });

    let (a, mut x, mut b) = (operator(Form::laplace()).unwrap(), zeros(&space), zeros(&space));
    let mut short = Vector::zeros(handle, 3).unwrap();
    assert_error!(a.apply(&mut short, &x), Error::SizeMismatch { .. });
    assert_error!(a.residual(&mut x, &b, &short), Error::SizeMismatch { .. });
    assert_error!(space.l2_norm(&short), Error::SizeMismatch { .. });
    assert_error!(
        a.apply(&mut x, &Vector::zeros(&Handle::cpu(), 125).unwrap()),
        Error::HandleMismatch { .. }
    );
    assert_error!(a.constrain(&mut x, &mut b, |[x, _, _]| 1.0 / x), Error::NotFinite { .. });
    assert_error!(a.constrain(&mut x, &mut short, |_| 1.0), Error::SizeMismatch { .. });
    assert_eq!([host(&x), host(&b)], [[0.0; 125]; 2]);

    let build =
        |builder: PMultigrid, space: &Space| builder.build::<T>(space, a.form(), &solver(handle, "Cholesky"));
    assert_error!(build(PMultigrid::new().with_smoothing_degree(0), &space), Error::InvalidArgument(_));
    let floating = Space::new(handle, space.mesh(), 2, |_| false).unwrap();
    assert_error!(build(PMultigrid::new(), &floating), Error::Level { level: 1, .. });
}
