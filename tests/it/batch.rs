//! Many matrices on one pattern.

use cudirect::{
    BatchFactors, CsrMatrix, CsrPattern, DirectMethod, Error, Handle, MultiVector, Ordering, Preconditioner,
    Scalar, SolverControl, SolverDirect, SolverGmres, Symmetry, Triangle,
};

use crate::general_systems::{Random, control, flow, negative_eigenvalues, permuted, square};
use crate::reference::{Matrix, Number};
use crate::scalars::{Kind, Z, columns, waves, z};
use crate::support::{
    assert_close, by_precision, complex_host, csr, nans, number, runs_graphs, sines, solver, vector,
};

everywhere!(
    members_match_the_reference,
    dense_members_choose_their_own_pivots,
    bad_members_fail_alone,
    triangles_and_unsorted_rows,
);
in_f64!(
    barrier_terms_differ_between_members,
    exchanged_rows_and_saddle_points,
    unsuited_members_are_still_solved,
    large_members_take_each_path,
    hard_columns_get_the_verdict_of_a_single_matrix,
    refactor_and_apply_allocate_nothing,
    a_batch_preconditions_in_a_graph,
    empty_batches_and_wrong_shapes,
    the_budget_holds,
    batches_of_several_sizes_share_a_handle,
);

/// Members with their entries in the same places.
fn values<T: Scalar>(handle: &Handle, members: &[Matrix<impl Number>]) -> MultiVector<T> {
    let all =
        Vec::from_iter(members.iter().flat_map(|a| csr::<T>(&Handle::cpu(), a).values().to_vec().unwrap()));
    MultiVector::from_slice(
        handle,
        (all.len() / members.len(), members.len()),
        all.len() / members.len(),
        &all,
    )
    .unwrap()
}

fn factor<T: Scalar>(
    handle: &Handle,
    solver: &SolverDirect,
    members: &[Matrix<impl Number>],
) -> BatchFactors<T> {
    solver.factor_batch(&csr::<T>(handle, &members[0]).pattern(), &values(handle, members)).unwrap()
}

fn outputs<T: Scalar>(handle: &Handle, (rows, count): (usize, usize)) -> MultiVector<T> {
    columns(handle, rows, &vec![Z::new(f64::NAN, 0.0); rows * count])
}

fn complex(a: &Matrix) -> Matrix<Z> {
    a.map(|_, _, value| value.into())
}

/// Solves for two columns of each member in all six ways. Their answers are known, so any size will do.
#[track_caller]
fn check<T: Scalar>(handle: &Handle, batch: &mut BatchFactors<T>, members: &[Matrix<Z>], tolerance: f64) {
    type Solve<T> = fn(&mut BatchFactors<T>, &mut MultiVector<T>, &MultiVector<T>) -> cudirect::Result<()>;
    type Form = fn(&Matrix<Z>) -> Matrix<Z>;
    let forms: [(Form, [Solve<T>; 2]); 3] = [
        (Matrix::clone, [BatchFactors::apply, BatchFactors::solve]),
        (Matrix::transposed, [BatchFactors::apply_transpose, BatchFactors::solve_transpose]),
        (Matrix::adjoint, [BatchFactors::apply_adjoint, BatchFactors::solve_adjoint]),
    ];
    let order = batch.unknowns();
    let exact = waves::<T>(2 * order * members.len(), 3);
    for (form, solves) in forms {
        let b = exact.chunks(order).enumerate().flat_map(|(column, x)| form(&members[column / 2]).times(x));
        let b = columns(handle, order, &Vec::from_iter(b));
        for solve in solves {
            let mut x = outputs(handle, b.shape());
            solve(batch, &mut x, &b).unwrap();
            assert_close(x.values(), &exact, tolerance);
        }
        for report in (0..2 * members.len()).map(|column| batch.report(column).unwrap().unwrap()) {
            assert!(
                report.backward_error.unwrap() <= 8.0 * T::EPSILON && report.error_bound.unwrap() < 0.1,
                "{report:?}"
            );
        }
    }
}

/// The same kind of matrix with other values.
fn varied<T: Scalar>(a: &Matrix<Z>, seed: usize) -> Matrix<Z> {
    let (units, weights) = (Random(seed as u64).units(a.shape.0, 1.0), sines(a.shape.0, seed));
    let vary = |i: usize, j: usize| units[i] * units[j] * if i == j { 1.25 + weights[i] / 4.0 } else { 1.0 };
    a.map(|i, j, value| z::<T>(value.re * vary(i, j), value.im * vary(i, j)))
}

fn members_match_the_reference<T: Scalar>(handle: &Handle) {
    // One size for each kind of team.
    for (size, count) in [([3, 1, 1], 37), ([7, 2, 1], 5), ([10, 7, 1], 5), ([8, 7, 6], 3)] {
        for kind in Kind::ALL {
            let a = kind.matrix::<T>(&Matrix::laplacian(size));
            let members = Vec::from_iter((0..count).map(|seed| varied::<T>(&a, seed)));
            let mut batch = factor::<T>(handle, &solver(handle, kind.method()), &members);
            assert_eq!(
                (batch.failures().len(), batch.alone().count(), batch.members()),
                (0, 0, count),
                "{kind:?} {size:?}"
            );
            check(handle, &mut batch, &members, by_precision::<T>(1e-12, 2e-4));
            for (index, member) in members.iter().enumerate().take(2) {
                let cpu = Handle::cpu();
                let mut single = solver(&cpu, kind.method()).factor(&csr::<T>(&cpu, member)).unwrap();
                assert_eq!(
                    (batch.inertia(index), batch.method(index)),
                    (single.inertia(), Some(single.method()))
                );
                let (mut x, b) = (nans(&cpu, a.shape.0), vector(&cpu, &sines(a.shape.0, 0)));
                let expected = single.solve(&mut x, &b).unwrap().condition.unwrap();
                let found = batch.report(2 * index).unwrap().unwrap().condition.unwrap();
                assert!((0.02..50.0).contains(&(found / expected)), "{found} beside {expected}");
            }
        }
    }
}

fn dense_members_choose_their_own_pivots<T: Scalar>(handle: &Handle) {
    let mut random = Random(5);
    for (order, symmetric) in [(14, false), (14, true), (20, false), (20, true), (40, false), (40, true)] {
        // A large entry in each row and column, at places of the member's own, and none on the diagonal.
        let mut member = || {
            let (shuffle, entries) =
                (random.permutation(order), Vec::from_iter((0..order * order).map(|_| random.entry())));
            let places = (0..order).flat_map(|i| (0..order).map(move |j| (i, j)));
            let entry = |(i, j): (usize, usize)| {
                let small =
                    entries[if symmetric { i.max(j) * order + i.min(j) } else { i * order + j }] / 8.0;
                (
                    i,
                    j,
                    if i == j {
                        0.0
                    } else if i ^ 1 == j {
                        4.0 + small
                    } else {
                        small
                    },
                )
            };
            permuted(&square(order, places.map(entry)), &shuffle, &shuffle)
        };
        let members = Vec::from_iter((0..9).map(|_| member()));
        let mut batch = factor::<T>(handle, &solver(handle, "auto"), &members);
        assert_eq!(batch.alone().count(), 0);
        check(
            handle,
            &mut batch,
            &Vec::from_iter(members.iter().map(complex)),
            by_precision::<T>(1e-10, 1e-3),
        );
        let negative = batch.inertia(8).map(|inertia| inertia.negative);
        assert_eq!(negative, symmetric.then(|| negative_eigenvalues(&members[8])));
    }
}

fn bad_members_fail_alone<T: Scalar>(handle: &Handle) {
    for (size, method) in [[7, 2, 1], [10, 7, 1]]
        .into_iter()
        .flat_map(|size| ["Cholesky", "LDLT", "LU", "auto"].map(|method| (size, method)))
    {
        let (good, order) = (Matrix::laplacian(size), size[0] * size[1]);
        let members = [
            Matrix::neumann(size),
            good.clone(),
            good.map(|i, j, value| if i == 3 || j == 3 { 0.0 } else { value }),
            good.map(|i, j, value| if (i, j) == (2, 2) { -value } else { value }),
            good.map(|i, j, value| if (i, j) == (2, 1) { -0.5 } else { value }),
            good.clone(),
            good.clone(),
        ];
        let mut all = values::<T>(handle, &members);
        all.column_mut(5).unwrap().part_mut(4..5).unwrap().fill(T::of(f64::NAN)).unwrap();
        let mut batch =
            solver(handle, method).factor_batch(&csr::<T>(handle, &good).pattern(), &all).unwrap();
        let failed = Vec::from_iter(batch.failures().map(|(member, _)| member));
        let expected: &[usize] = match method {
            "Cholesky" => &[0, 2, 3, 4, 5],
            "LDLT" => &[0, 2, 4, 5],
            _ => &[0, 2, 5],
        };
        assert_eq!(failed, expected, "{method} {size:?}");
        for (member, error) in batch.failures() {
            let is_named = match member {
                0 => matches!(error, Error::Singular { .. }),
                2 => matches!(error, Error::Singular { row: Some(3) }),
                3 => matches!(error, Error::NotPositiveDefinite { row: Some(2), .. }),
                4 => matches!(error, Error::NotSymmetric { .. } | Error::NotHermitian { .. }),
                _ => matches!(error, Error::NotFinite { .. }),
            };
            assert!(is_named && batch.inertia(member).is_none(), "{method}, member {member}: {error}");
        }

        let mut b = columns::<T>(handle, order, &vec![Z::ONE; 7 * order]);
        b.column_mut(6).unwrap().part_mut(1..2).unwrap().fill(T::of(f64::INFINITY)).unwrap();
        let (mut x, mut quick) =
            (MultiVector::zeros(handle, b.shape()).unwrap(), MultiVector::zeros(handle, b.shape()).unwrap());
        let (outcome, all) = (batch.solve(&mut x, &b), failed.len() + 1);
        let message = assert_error!(outcome, Error::Member { member: 0, count, .. } if count == all);
        assert!(message.starts_with("member 0 of the batch: the matrix is singular"), "{message}");
        assert!(matches!(batch.report(6), Some(Err(Error::NotFinite { what: "b", row: Some(1), .. }))));
        assert_error!(batch.apply(&mut quick, &b), Error::Member { member: 0, count, .. } if count == failed.len());
        for (index, member) in members.iter().enumerate().take(6) {
            let [x, quick] = [&x, &quick].map(|all| all.column(index).unwrap());
            assert_eq!(batch.report(index).unwrap().is_err(), failed.contains(&index));
            if failed.contains(&index) {
                assert!(
                    x.norm_inf().unwrap() == 0.0 && complex_host(&quick).iter().all(|entry| entry.is_nan())
                );
            } else {
                [x, quick].iter().for_each(|x| {
                    assert_close(x, &member.solve(&vec![1.0; order]), by_precision::<T>(1e-12, 1e-4))
                });
            }
        }

        let healed = vec![good.clone(); 7];
        batch.refactor(&values(handle, &healed)).unwrap();
        assert_eq!((batch.failures().len(), batch.alone().count()), (0, 0));
        check(handle, &mut batch, &vec![complex(&good); 7], by_precision::<T>(1e-12, 1e-4));
    }
}

fn triangles_and_unsorted_rows<T: Scalar>(handle: &Handle) {
    for (size, kind, symmetry) in [
        ([7, 2, 1], Kind::Hermitian, Symmetry::Hermitian),
        ([10, 7, 1], Kind::Symmetric, Symmetry::Symmetric),
    ] {
        let members = [1, 2, 3].map(|seed| varied::<T>(&kind.matrix::<T>(&Matrix::laplacian(size)), seed));
        // The upper triangle backwards along each row, with each entry in two halves.
        let entries = |a: &Matrix<Z>| {
            let mut upper = Vec::from_iter(
                a.entries.iter().filter(|entry| entry.0 <= entry.1).flat_map(|&entry| [entry; 2]),
            );
            upper.sort_by_key(|&(i, j, _)| (i, usize::MAX - j));
            upper
        };
        let (first, order) = (entries(&members[0]), members[0].shape.0);
        let offsets = Vec::from_iter((0..=order).map(|i| first.partition_point(|entry| entry.0 < i)));
        let pattern = CsrPattern::new(
            handle,
            (order, order),
            &offsets[..],
            &Vec::from_iter(first.iter().map(|entry| entry.1))[..],
        )
        .unwrap();
        let halves = Vec::from_iter(members.iter().flat_map(entries).map(|entry| entry.2 / 2.0));
        for method in ["LDLT", "LU"] {
            let solver = solver(handle, method).with_triangle(Triangle::Upper).with_symmetry(symmetry);
            let mut batch =
                solver.factor_batch(&pattern, &columns::<T>(handle, first.len(), &halves)).unwrap();
            assert_eq!(batch.alone().count(), 0);
            check(handle, &mut batch, &members, by_precision::<T>(1e-12, 2e-4));
        }
        let lower = solver(handle, "Cholesky").with_triangle(Triangle::Lower);
        assert_error!(
            lower.factor_batch(&pattern, &columns::<T>(handle, first.len(), &halves)),
            Error::InvalidMatrix(_)
        );
    }
}

/// The checked answers for b = 1 agree with those of single matrices.
#[track_caller]
fn compare(handle: &Handle, batch: &mut BatchFactors, members: &[Matrix]) {
    let (order, cpu) = (batch.unknowns(), Handle::cpu());
    let (mut x, b) = (
        outputs(handle, (order, members.len())),
        columns(handle, order, &vec![Z::ONE; order * members.len()]),
    );
    batch.solve(&mut x, &b).unwrap();
    for (index, member) in members.iter().enumerate() {
        let mut expected = nans::<f64>(&cpu, order);
        let report = solver(&cpu, "auto")
            .solve(&csr(&cpu, member), &mut expected, &vector(&cpu, &vec![1.0; order]))
            .unwrap();
        let bound = report.error_bound.unwrap() + batch.report(index).unwrap().unwrap().error_bound.unwrap();
        assert_close(&x.column(index).unwrap(), &complex_host(&expected), bound);
    }
}

fn barrier_terms_differ_between_members(handle: &Handle) {
    let mut random = Random(2);
    let mut members = || Vec::from_iter((0..24).map(|_| control(9, &random.units(162, 26.0))));
    let mut batch = factor(handle, &solver(handle, "LDLT"), &members());
    for members in [members(), members()] {
        batch.refactor(&values(handle, &members)).unwrap();
        assert!(batch.alone().count() <= 2);
        assert!((0..24).all(|member| batch.inertia(member).unwrap().negative == 81));
        compare(handle, &mut batch, &members);
    }
}

fn exchanged_rows_and_saddle_points(handle: &Handle) {
    let (mut random, natural) = (Random(7), Vec::from_iter(0..400));
    let (shuffle, units) = (random.permutation(400), random.units(400, 30.0));
    let network = |k: usize| {
        Matrix::laplacian([20, 20, 1])
            .map(|i, j, value| units[j] * (value + f64::from(i > j) / (k + 2) as f64))
    };
    let batches = [
        ("LU", [0, 1, 2].map(|k| permuted(&network(k), &shuffle, &natural))),
        ("LU", [1.0, 2.0, 5.0].map(|wind| flow(11, wind, 1))),
        (
            "LDLT",
            [1.0, 1e-4, 1e4].map(|viscosity| {
                flow(11, 0.0, 1).map(|i, j, value| if i.max(j) < 220 { viscosity * value } else { value })
            }),
        ),
    ];
    for (method, members) in batches {
        let mut batch = factor(handle, &solver(handle, method), &members);
        assert_eq!(batch.alone().count(), 0);
        compare(handle, &mut batch, &members);
    }
}

/// Its diagonal is stored even if it is zero.
fn chain(order: usize, diagonal: f64) -> Matrix {
    Matrix::tridiagonal(order, 1.0).map(|i, j, value| if i == j { diagonal } else { value })
}

fn unsuited_members_are_still_solved(handle: &Handle) {
    // Without a diagonal, a chain needs every pivot in a pair.
    for (order, odd_ones, alone) in [(400, 1, 1), (70, 3, 0)] {
        let members = Vec::from_iter((0..9).map(|member| {
            chain(order, if (1..=odd_ones).contains(&member) { 0.0 } else { 3.0 + member as f64 })
        }));
        for method in ["LDLT", "LU"] {
            let mut batch = factor::<f64>(
                handle,
                &solver(handle, method).with_ordering(Ordering::NestedDissection),
                &members,
            );
            assert_eq!(batch.alone().count(), alone, "{method} {order}");
            assert_eq!(
                batch.inertia(1).map(|inertia| inertia.negative),
                (method == "LDLT").then_some(order / 2)
            );
            check(handle, &mut batch, &Vec::from_iter(members.iter().map(complex)), 1e-11);
            // Once all are of the other sort, the plan follows.
            let all = vec![members[1].clone(); 9];
            batch.refactor(&values(handle, &all)).unwrap();
            assert_eq!(batch.alone().count(), 0, "{method} {order}");
            compare(handle, &mut batch, &all);
        }
    }
}

fn large_members_take_each_path(handle: &Handle) {
    // Vectors and fronts that leave a GPU's shared memory, and then members that each fill the device.
    for (size, count, alone) in [([70, 60, 1], 6, 0), ([17, 17, 17], 2, 2)] {
        let a = Kind::General.matrix::<f64>(&Matrix::laplacian(size));
        let members = Vec::from_iter((0..count).map(|seed| varied::<f64>(&a, seed)));
        let mut batch = factor::<f64>(handle, &solver(handle, "LU"), &members);
        assert_eq!(batch.alone().count(), alone);
        check(handle, &mut batch, &members, 1e-11);
    }
}

fn hard_columns_get_the_verdict_of_a_single_matrix(handle: &Handle) {
    let hilbert = |shift: f64| {
        square(
            11,
            (0..121).map(|k| {
                (k / 11, k % 11, 1.0 / (k / 11 + k % 11 + 1) as f64 + shift * f64::from(k / 11 == k % 11))
            }),
        )
    };
    let members = [1.0, 1e-6, 1e-10, 1e-13, 0.0].map(hilbert);
    for method in ["Cholesky", "LDLT", "LU"] {
        compare(handle, &mut factor(handle, &solver(handle, method), &members), &members);
    }
    let extremes = [1e-300, 1e-150, 1.0, 1e150, 1e300]
        .map(|unit| Matrix::tridiagonal(11, 4.0).map(|_, _, value| unit * value));
    let mut batch = factor(handle, &solver(handle, "LU"), &extremes);
    compare(handle, &mut batch, &extremes);
    let (mut x, b) =
        (MultiVector::zeros(handle, (11, 5)).unwrap(), columns(handle, 11, &[Z::new(1e30, 0.0); 55]));
    assert_error!(batch.solve(&mut x, &b), Error::Member { member: 0, count: 1, .. });
    assert!(
        matches!(batch.report(0), Some(Err(Error::Overflow { .. })))
            && x.column(0).unwrap().norm_inf().unwrap() == 0.0
    );
}

fn refactor_and_apply_allocate_nothing(handle: &Handle) {
    let a = Kind::General.matrix::<f64>(&Matrix::laplacian([8, 7, 6]));
    let members = Vec::from_iter((0..40).map(|seed| varied::<f64>(&a, seed % 20)));
    let (mut batch, all) = (factor::<f64>(handle, &solver(handle, "LU"), &members), values(handle, &members));
    let (mut x, b) = (outputs(handle, (336, 40)), columns(handle, 336, &waves::<f64>(336, 0).repeat(40)));
    batch.apply(&mut x, &b).unwrap();
    let (first, allocations) = (x.values().to_vec().unwrap(), handle.allocation_count());
    batch.refactor(&all).unwrap();
    batch.apply(&mut x, &b).unwrap();
    assert_eq!(handle.allocation_count(), allocations);
    assert!(
        x.values().to_vec().unwrap() == first && first[..20 * 336] == first[20 * 336..],
        "the bits repeat"
    );
}

fn a_batch_preconditions_in_a_graph(handle: &Handle) {
    // The second is alone.
    let members = [3.0, 0.0, 4.0].map(|diagonal| chain(400, diagonal));
    let batch =
        factor::<f64>(handle, &solver(handle, "LU").with_ordering(Ordering::NestedDissection), &members);
    assert!(batch.capturable() && batch.alone().eq([1]));
    let (whole, exact) = (Matrix::side_by_side(members), sines(1200, 0));
    let (a, mut x, b) =
        (csr(handle, &whole), vector(handle, &[0.0; 1200]), vector(handle, &whole.times(&exact)));
    let report = SolverGmres::new(handle, SolverControl::default()).solve(&a, &mut x, &b, batch).unwrap();
    assert_eq!((report.steps, report.captured), (1, runs_graphs(handle)));
    assert_close(&x, &exact, 1e-10);
}

fn empty_batches_and_wrong_shapes(handle: &Handle) {
    let (a, zeros) = (csr::<f64>(handle, &Matrix::tridiagonal(3, 4.0)), |shape| {
        MultiVector::<f64>::zeros(handle, shape).unwrap()
    });
    let mut none = solver(handle, "LU").factor_batch(&a.pattern(), &zeros((7, 0))).unwrap();
    none.solve(&mut zeros((3, 0)), &zeros((3, 0))).unwrap();
    assert!(none.members() == 0 && none.report(0).is_none() && none.inertia(0).is_none());
    let empty = CsrMatrix::<f64>::from_triplets(handle, (0, 0), &[]).unwrap().pattern();
    let mut rowless = solver(handle, "Cholesky").factor_batch(&empty, &zeros((0, 2))).unwrap();
    rowless
        .solve(&mut zeros((0, 2)), &zeros((0, 2)))
        .and_then(|()| rowless.apply(&mut zeros((0, 2)), &zeros((0, 2))))
        .unwrap();
    assert_eq!(rowless.report(1).unwrap().unwrap().method, Some(DirectMethod::Cholesky));
    let blank = CsrMatrix::<f64>::from_triplets(handle, (3, 3), &[]).unwrap().pattern();
    assert_eq!(solver(handle, "LU").factor_batch(&blank, &zeros((0, 2))).unwrap().failures().len(), 2);

    let members = [4.0, 5.0].map(|diagonal| Matrix::tridiagonal(3, diagonal));
    let (mut batch, all) =
        (factor::<f64>(handle, &solver(handle, "LU"), &members), values::<f64>(handle, &members));
    assert_error!(batch.refactor(&zeros((7, 3))), Error::SizeMismatch { .. });
    assert_error!(batch.refactor(&zeros((6, 2))), Error::SizeMismatch { .. });
    assert_error!(batch.refactor(&values(&Handle::cpu(), &members)), Error::HandleMismatch { .. });
    assert_error!(batch.solve(&mut zeros((3, 3)), &zeros((3, 3))), Error::InvalidArgument(_));
    assert_error!(batch.apply(&mut zeros((2, 3)), &zeros((3, 2))), Error::SizeMismatch { .. });
    compare(handle, &mut batch, &members);
    assert_error!(solver(handle, "QR_host").factor_batch(&a.pattern(), &all), Error::InvalidArgument(_));
    assert_error!(
        solver(handle, "LU").with_single_precision(true).factor_batch(&a.pattern(), &all),
        Error::InvalidArgument(_)
    );
    let wide = CsrMatrix::from_triplets(handle, (1, 2), &[(0, 0, number::<f64>(1.0))]).unwrap();
    assert_error!(
        solver(handle, "LU").factor_batch(&wide.pattern(), &zeros((1, 2))),
        Error::NotSquare { .. }
    );
}

fn the_budget_holds(handle: &Handle) {
    let members = vec![Matrix::laplacian([10, 7, 1]); 50];
    let (pattern, all) = (csr::<f64>(handle, &members[0]).pattern(), values::<f64>(handle, &members));
    let within = |bytes| solver(handle, "Cholesky").with_memory_budget(bytes).factor_batch(&pattern, &all);
    let Err(Error::OutOfMemory { needed, available: 1000, .. }) = within(1000) else { panic!("it fits") };
    assert_error!(within(needed as usize - 1), Error::OutOfMemory { .. });
    let before = handle.memory_in_use();
    let batch = within(needed as usize).unwrap();
    assert!(handle.memory_in_use() - before == needed as usize && batch.factor_bytes() < needed as usize);
}

fn batches_of_several_sizes_share_a_handle(handle: &Handle) {
    let members = [2000, 300, 100, 40, 30, 20].map(|order| vec![Matrix::tridiagonal(order, 3.0); 4]);
    let batches = members.each_ref().map(|own| factor::<f64>(handle, &solver(handle, "LU"), own));
    for (mut batch, own) in batches.into_iter().zip(&members) {
        batch.refactor(&values(handle, own)).unwrap();
        check(handle, &mut batch, &Vec::from_iter(own.iter().map(complex)), 1e-13);
    }
}
