//! Values from an independent implementation of the CEED problems, and from deal.II's step-64.

use std::f64::consts::PI;

use approx::assert_relative_eq;
use cudirect::fem::{ElementOperator, Form, Mesh, Quadrature, Space};
use cudirect::{Handle, Identity, Real};

use super::{cg, energy, product, sines, solve, wave, zeros};
use crate::support::{by_precision, host};

in_reals!(energies_and_traces);
in_f64!(errors_of_solutions, the_benchmark_of_degree_five, step_64);

/// The degree, then BP5's energy, trace and L2 error, and the energies of BP3 and BP1.
type Row = (usize, [f64; 5]);

fn table() -> impl Iterator<Item = (Mesh, Row)> {
    let rows: [[Row; 4]; 3] = [
        [
            (1, [6.1153941732, 34.0, 1.119963e-01, 4.72863935799, 0.282878451329]),
            (2, [7.10552281204, 170.0, 1.286479e-02, 7.07059356527, 0.485320358273]),
            (4, [7.12095529588, 831.111111111, 7.621562e-05, 7.12095198483, 0.491359595189]),
            (7, [7.12095637199, 2973.86666667, 1.299558e-08, 7.12095637199, 0.491360259144]),
        ],
        [
            (1, [11.5359177634, 210.455163399, 3.259363e-01, 4.86556183436, 0.191432635447]),
            (2, [11.5789715055, 839.512475653, 3.000451e-02, 9.2160555168, 0.45325945903]),
            (4, [7.13200711478, 3903.07044557, 1.310936e-03, 7.12686775066, 0.491316752666]),
            (7, [7.12095638027, 13866.2662527, 6.466384e-06, 7.12095637712, 0.4913602591]),
        ],
        [
            (1, [6.16270231172, 34.8479790808, 1.320210e-01, 4.75612772661, 0.284007113909]),
            (2, [7.10391933365, 175.093427213, 1.575310e-02, 7.06675293529, 0.484996283918]),
            (4, [7.12095620138, 854.62132457, 3.374083e-04, 7.12094379267, 0.491358936103]),
            (7, [7.12095637199, 3058.03216275, 1.237283e-06, 7.12095637202, 0.491360259145]),
        ],
    ];
    let meshes = [Mesh::unit_box([3, 2, 2]), Mesh::kershaw([6, 2, 2], 0.3), Mesh::sine([3, 2, 2])];
    meshes
        .map(Result::unwrap)
        .into_iter()
        .zip(rows)
        .flat_map(|(mesh, rows)| rows.map(|row| (mesh.clone(), row)))
}

fn energies_and_traces<T: Real>(handle: &Handle) {
    let tolerance = by_precision::<T>(1e-10, 1e-4);
    for (mesh, (degree, [bp5, trace, _, bp3, bp1])) in table() {
        let (space, gauss) =
            (Space::new(handle, &mesh, degree, |_| false).unwrap(), Quadrature::Gauss(degree + 2));
        let forms =
            [Form::laplace(), Form::laplace().with_quadrature(gauss), Form::mass().with_quadrature(gauss)];
        let operators = forms.map(|form| ElementOperator::<T>::new(&space, &form).unwrap());
        for (a, expected) in operators.iter().zip([bp5, bp3, bp1]) {
            assert_relative_eq!(energy(a, wave), expected, max_relative = tolerance);
        }
        let a = &operators[0];
        assert!(product(a, &space.interpolate(|_| 1.0).unwrap()).norm_inf().unwrap() < tolerance);
        assert_relative_eq!(
            host(&a.diagonal().unwrap()).iter().sum::<f64>(),
            trace,
            max_relative = tolerance
        );
        assert_relative_eq!(energy(a, |[x, y, z]| x + 2.0 * y + 3.0 * z), 14.0, max_relative = tolerance);
    }
}

fn errors_of_solutions(handle: &Handle) {
    for (mesh, (degree, [_, _, error, ..])) in table() {
        let space = Space::new(handle, &mesh, degree, |_| true).unwrap();
        let b = space.load(Quadrature::Lobatto, |point| 3.0 * PI * PI * sines(point)).unwrap();
        let mut u = zeros(&space);
        solve(&ElementOperator::new(&space, &Form::laplace()).unwrap(), &mut u, &b, 1e-11);
        assert_relative_eq!(space.l2_error(&u, sines).unwrap(), error, max_relative = 1e-4);
    }
}

fn the_benchmark_of_degree_five(handle: &Handle) {
    // Cells, cells along a unit, unknowns and the load's norm; then steps, |x| and the L2 norm for both rules.
    for (cells, unit, unknowns, load, results) in [
        ([3, 2, 2], 1, 1936, 0.377192175, [(43, 4.5818354, 0.42629245), (37, 4.5818468, 0.42629228)]),
        ([4, 2, 2], 2, 2541, 0.05448710221, [(50, 1.452963, 0.047569891), (42, 1.4529658, 0.047569877)]),
        ([4, 4, 4], 4, 9261, 0.01368822324, [(68, 2.2238244, 0.024987134), (56, 2.2238247, 0.024987134)]),
        ([6, 4, 4], 2, 13671, 0.1342251144, [(90, 13.434605, 0.42629183), (74, 13.434607, 0.42629182)]),
    ] {
        let stretch = |point: [f64; 3]| [0, 1, 2].map(|axis| point[axis] * (cells[axis] / unit) as f64);
        let space =
            Space::new(handle, &Mesh::unit_box(cells).unwrap().moved(stretch).unwrap(), 5, |_| true).unwrap();
        let b = space.load::<f64>(Quadrature::Gauss(6), |_| 1.0).unwrap();
        assert_eq!(b.len(), unknowns);
        assert_relative_eq!(b.norm2().unwrap(), load, max_relative = 1e-8);
        for (rule, (steps, norm, l2)) in [Quadrature::Lobatto, Quadrature::Gauss(6)].into_iter().zip(results)
        {
            let (a, solver) = (
                ElementOperator::new(&space, &Form::laplace().with_quadrature(rule)).unwrap(),
                cg(&space, 1e-6),
            );
            for cg in [solver.prepare(&a, Identity), solver.prepare_merged(&a, Identity)] {
                let mut u = zeros(&space);
                assert!(cg.unwrap().solve(&mut u, &b).unwrap().steps.abs_diff(steps) <= 1);
                assert_relative_eq!(u.norm2().unwrap(), norm, max_relative = 1e-5);
                assert_relative_eq!(space.l2_norm(&u).unwrap(), l2, max_relative = 1e-5);
            }
        }
    }
}

fn step_64(handle: &Handle) {
    let form = Form::helmholtz(|[x, y, z]| 10.0 / (0.05 + 2.0 * (x * x + y * y + z * z)))
        .with_quadrature(Quadrature::Gauss(4));
    for (cells, steps, norm) in
        [(2, 27, 0.02054393316), (4, 60, 0.02052685136), (8, 114, 0.02052610101), (16, 227, 0.02052608115)]
    {
        let space = Space::new(handle, &Mesh::unit_box([cells; 3]).unwrap(), 3, |_| true).unwrap();
        let (a, b) = (
            ElementOperator::<f64>::new(&space, &form).unwrap(),
            space.load(form.quadrature(), |_| 1.0).unwrap(),
        );
        let mut u = zeros(&space);
        let report = cg(&space, 1e-12).solve(a, &mut u, &b, Identity).unwrap();
        assert!(report.steps.abs_diff(steps) <= 1, "{} steps on {cells}³ cells", report.steps);
        assert_relative_eq!(space.l2_norm(&u).unwrap(), norm, max_relative = 1e-9);
    }
}
