use std::collections::HashMap;

use cudirect::fem::{
    Coefficient, ElementOperator, Face, Form, Geometry, Mesh, PMultigrid, Quadrature, Space,
};
use cudirect::{Handle, Operator, SolverCg, SolverControl, Vector};

use super::{assert_part, assert_steps_agree};
use crate::fem::gmsh::ring;
use crate::fem::meshes::{fan, perturbed, scrambled};
use crate::support::{nans, solver};

on_ranks!(many_patches_match, odd_meshes_match, tagged_conditions_match);

fn many_patches_match(handle: &Handle) {
    compare(handle, &perturbed([7, 5, 9]), 4, &Form::laplace(), |_| true);
}

fn odd_meshes_match(handle: &Handle) {
    // Fixed faces end at cuts, so that some nodes are fixed by another rank's element alone.
    let some = |face: &Face| face.centre[0] + face.centre[1] < 0.6 || face.element.is_multiple_of(3);
    let helmholtz = Form::helmholtz(|[x, _, _]| 2.0 + x).with_quadrature(Quadrature::Gauss(4));
    compare(handle, &scrambled(&Mesh::sine([3, 4, 3]).unwrap()), 3, &helmholtz, some);
    let ((vertices, elements), form) = (fan(5, 3), Form::laplace().with_geometry(Geometry::Recomputed));
    compare(handle, &Mesh::new(&vertices, &elements).unwrap(), 2, &form, some);
    // Fewer elements than ranks.
    compare(handle, &perturbed([2, 1, 1]), 2, &form, |face| face.centre[0] == 0.0);
    compare(handle, &perturbed([3, 3, 3]), 1, &form, some);
}

fn tagged_conditions_match(handle: &Handle) {
    let mesh = ring("order3-4");
    let [inner, outer] = ["inner", "outer"].map(|name| mesh.boundary_named(name).unwrap());
    let form = Form::laplace()
        .with_diffusion(Coefficient::by_material(&mesh, &[("core", 30.0)], Some(1.0)).unwrap())
        .with_reaction(Coefficient::from_fn(|element, [x, _, _]| element as f64 + x))
        .with_robin(move |face, [_, y, _]| if outer.contains(face) { 1.0 + y } else { 0.0 });
    compare(handle, &mesh, 5, &form, |face| inner.contains(face));
}

fn compare(handle: &Handle, mesh: &Mesh, degree: usize, form: &Form, fixed: impl Fn(&Face) -> bool) {
    let [space, whole] =
        [handle, &handle.local()].map(|handle| Space::new(handle, mesh, degree, &fixed).unwrap());
    let cell = |position: [f64; 3]| position.map(|x| (x * 1e6 + 0.123).floor() as i64);
    let numbers: HashMap<_, _> = whole.positions().unwrap().into_iter().map(cell).zip(0..).collect();
    let places =
        Vec::from_iter(space.positions().unwrap().into_iter().map(|position| numbers[&cell(position)]));
    let total = |len: usize| handle.sum_over_ranks(len as f64).unwrap() as usize;
    assert_eq!([space.unknowns(), space.fixed().len()].map(total), [whole.unknowns(), whole.fixed().len()]);

    let f = |[x, y, z]: [f64; 3]| (3.0 * x + y).sin() + y * z;
    let results = [&space, &whole].map(|space| {
        let (a, x) = (ElementOperator::<f64>::new(space, form).unwrap(), space.interpolate(f).unwrap());
        let (mut y, mut b) = (nans(space.handle(), x.len()), space.load(form.quadrature(), f).unwrap());
        a.apply(&mut y, &x).unwrap();
        let mut u = Vector::zeros(space.handle(), x.len()).unwrap();
        space.add_flux(&mut b, |face, at| f(at) + face.centre[0]).unwrap();
        a.constrain_by_face(&mut u, &mut b, |face, at| f(at) + face.centre[1]).unwrap();
        let mut dot = nans(space.handle(), 1);
        a.apply_dot(&mut y, &x, &mut dot).unwrap();
        let field =
            space.load_from(form.quadrature(), &Coefficient::at_nodes(x.try_clone().unwrap())).unwrap();
        let cycle = PMultigrid::new()
            .with_single_precision(false)
            .build::<f64>(space, form, &solver(space.handle(), "Cholesky"))
            .unwrap();
        let cg = SolverCg::new(space.handle(), SolverControl::new(50, 0.0).with_reduction(1e-12));
        let report = cg.solve(&a, &mut u, &b, cycle).unwrap();
        let values = space
            .probe(&mesh.boundary().map(|face| face.centre).collect::<Vec<_>>())
            .unwrap()
            .values(&u)
            .unwrap();
        let numbers =
            [space.l2_error(&u, f).unwrap(), dot.to_vec().unwrap()[0], values.iter().flatten().sum()];
        (numbers, report, [a.diagonal().unwrap(), y, b, field, u])
    });
    let [(numbers, report, vectors), (whole_numbers, alone, whole_vectors)] = results;
    assert_steps_agree(&report, &alone);
    approx::assert_relative_eq!(&numbers[..], &whole_numbers[..], max_relative = 1e-9);
    for ((own, whole), tolerance) in
        vectors.iter().zip(&whole_vectors).zip([1e-13, 1e-13, 1e-13, 1e-13, 1e-10])
    {
        assert_part(own, whole, &places, tolerance);
    }
}
