//! Vectors and matrices over memory that the caller owns, and parts of vectors.

use std::mem::{forget, replace, swap};

use cudirect::cudarc::driver::{CudaContext, DevicePtr, LaunchConfig, PushKernelArg};
use cudirect::grid::JacobiSweeps;
use cudirect::{
    CsrMatrix, CsrPattern, Error, Factors, Handle, Memory, MemoryMut, MultiVector, Operator, Preconditioner,
    Real, Result, Scalar, SolverCg, SolverControl, Vector,
};

use crate::support::{
    assert_close, by_precision, gpu, host, nans, number, runs_graphs, sines, solver, solvers, vector,
};

everywhere!(
    parts_share_their_vectors_entries,
    solvers_work_on_parts_at_odd_addresses,
    any_order_of_entries_gives_the_matrix_of_the_triplets,
    products_follow_a_foreign_write,
);
in_reals!(sweeps_work_on_a_part_at_an_odd_address);
in_f64!(
    a_block_preconditioner_is_recorded,
    a_vector_that_is_moved_out_of_its_view_is_empty,
    broken_arrays_are_named,
    patterns_are_compared_as_given,
    bad_memory_is_refused,
);

/// Where its entries are, as a foreign library would know it.
fn address<T: Scalar>(x: &mut Vector<T>) -> *mut T {
    match x.as_mut_slice() {
        Some(slice) => slice.as_mut_ptr(),
        // SAFETY: only the address is taken.
        None => unsafe { x.cuda_view().unwrap().device_ptr(x.handle().stream().unwrap()).0 as _ },
    }
}

fn chain(order: usize) -> Vec<(usize, usize, f64)> {
    let links = (1..order).flat_map(|i| [(i, i - 1, -1.0), (i - 1, i, -1.0)]);
    (0..order).map(|i| (i, i, 4.0)).chain(links).collect()
}

fn matrix<T: Scalar>(handle: &Handle, order: usize) -> CsrMatrix<T> {
    let entries = Vec::from_iter(chain(order).into_iter().map(|(i, j, value)| (i, j, number(value))));
    CsrMatrix::from_triplets(handle, (order, order), &entries).unwrap()
}

fn parts_share_their_vectors_entries<T: Scalar>(handle: &Handle) {
    let mut x = vector::<T>(handle, &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]);
    let allocations = handle.allocation_count();
    let (mut head, tail) = x.split_at_mut(3).unwrap();
    head.axpy(number(10.0), &tail).unwrap();
    drop((head, tail));
    x.part_mut(1..5).unwrap().part_mut(2..3).unwrap().fill(number(0.0)).unwrap();
    x.as_columns_mut((2, 3)).unwrap().column_mut(2).unwrap().scale(number(-1.0)).unwrap();
    x.part_mut(6..6).unwrap().fill(number(9.0)).unwrap();
    assert_eq!(host(&x), [41.0, 52.0, 63.0, 0.0, -5.0, -6.0]);
    assert_eq!(host(&x.as_columns((3, 2)).unwrap().column(1).unwrap()), [0.0, -5.0, -6.0]);
    assert_eq!((x.part(4..6).unwrap().norm1().unwrap(), handle.allocation_count()), (11.0, allocations));

    for middle in [0, 6] {
        let (head, tail) = x.split_at_mut(middle).unwrap();
        assert_eq!((head.len(), tail.len()), (middle, 6 - middle));
    }

    assert_error!(x.part(5..7), Error::InvalidArgument(_));
    assert_error!(x.part_mut(x.len()..1), Error::InvalidArgument(_));
    assert_error!(x.split_at_mut(7), Error::InvalidArgument(_));
    assert_error!(x.as_columns((4, 2)), Error::SizeMismatch { .. });
    assert_error!(x.as_columns((3, 2)).unwrap().column(2), Error::InvalidArgument(_));
}

fn solvers_work_on_parts_at_odd_addresses<T: Scalar>(handle: &Handle) {
    let (order, tolerance) = (1101, by_precision::<T>(1e-13, 1e-5));
    let (a, exact) = (matrix::<T>(handle, order), sines(order, 1));
    let mut all = nans::<T>(handle, 2 * order + 3);
    a.apply(&mut all.part_mut(1..order + 1).unwrap(), &vector(handle, &exact)).unwrap();
    for solver in solvers(handle) {
        let (head, mut tail) = all.split_at_mut(order + 2).unwrap();
        let (b, mut x, mut factors) =
            (head.part(1..order + 1).unwrap(), tail.part_mut(0..order).unwrap(), solver.factor(&a).unwrap());
        x.fill(number(f64::NAN)).unwrap();
        factors.apply(&mut x, &b).unwrap();
        assert_close(&x, &exact, tolerance);
        factors.solve(&mut x, &b).unwrap();
        assert_close(&x, &exact, tolerance);
    }
    let unwritten = Vec::from_iter(host(&all).iter().enumerate().filter(|(_, x)| x.is_nan()).map(|(i, _)| i));
    assert_eq!(unwritten, [0, order + 1, 2 * order + 2]);
}

fn sweeps_work_on_a_part_at_an_odd_address<T: Real>(handle: &Handle) {
    let mut sweeps =
        JacobiSweeps::from_block_source(handle, [20; 3], [4..9, 5..8, 3..9], number::<T>(1.0)).unwrap();
    let (mut own, mut padded) = (Vector::zeros(handle, 8000).unwrap(), Vector::zeros(handle, 8001).unwrap());
    sweeps.run(&mut own, 24).unwrap();
    sweeps.run(&mut padded.part_mut(1..8001).unwrap(), 24).unwrap();
    assert!(own.norm2().unwrap() > 1.0 && host(&own) == host(&padded)[1..]);
}

struct Blocks([Factors; 2]);

impl Preconditioner for Blocks {
    fn apply(&mut self, z: &mut Vector, r: &Vector) -> Result<()> {
        let middle = self.0[0].unknowns();
        let (mut head, mut tail) = z.split_at_mut(middle)?;
        self.0[0].apply(&mut head, &*r.part(0..middle)?)?;
        self.0[1].apply(&mut tail, &*r.part(middle..r.len())?)
    }

    fn capturable(&self) -> bool {
        true
    }
}

fn a_block_preconditioner_is_recorded(handle: &Handle) {
    let blocks =
        Blocks([301, 2000].map(|order| solver(handle, "Cholesky").factor(&matrix(handle, order)).unwrap()));
    let (a, exact, mut b) = (matrix(handle, 2301), sines(2301, 2), nans(handle, 2301));
    a.apply(&mut b, &vector(handle, &exact)).unwrap();
    let mut cg = SolverCg::new(handle, SolverControl::default()).prepare(&a, blocks).unwrap();
    let mut x = Vector::zeros(handle, 2301).unwrap();
    let report = cg.solve(&mut x, &b).unwrap();
    // The blocks leave out a matrix of rank 2.
    assert!(report.steps <= 3 && report.captured == runs_graphs(handle), "{report:?}");
    assert_close(&x, &exact, 1e-8);
}

fn a_vector_that_is_moved_out_of_its_view_is_empty(handle: &Handle) {
    let (mut x, mut other) = (vector::<f64>(handle, &[1.0, 2.0, 3.0]), vector(handle, &[8.0, 9.0]));
    swap(&mut *x.part_mut(0..2).unwrap(), &mut other);
    assert_eq!((host(&x), host(&other)), (vec![8.0, 9.0, 3.0], vec![]));
    other.fill(7.0).unwrap();

    let mut view = x.part_mut(1..3).unwrap();
    let taken = replace(&mut *view, vector(handle, &[0.0; 5]));
    assert!(taken.is_empty());
    *view = taken;
    view.scale(2.0).unwrap();
    let taken = replace(&mut *view, vector(handle, &[0.0; 2]));
    forget(view);
    assert_eq!((host(&x), taken.len()), (vec![8.0, 18.0, 6.0], 0));

    let columns =
        replace(&mut *x.as_columns_mut((3, 1)).unwrap(), MultiVector::zeros(handle, (3, 1)).unwrap());
    assert_eq!((columns.shape(), host(&x)), ((3, 0), vec![0.0; 3]));
}

fn any_order_of_entries_gives_the_matrix_of_the_triplets<T: Scalar>(handle: &Handle) {
    // Empty rows at both ends, and one row and one column that are long.
    for (shape, lengths) in
        [((7, 5), vec![0, 9, 1, 0, 4, 2, 0]), ((40_000, 90_000), [vec![70_000], vec![3; 39_999]].concat())]
    {
        let column = |row: usize, k: usize| if k == 1 { 2 } else { (row * 31 + k * k * 7 + 3) % shape.1 };
        let places =
            lengths.iter().enumerate().flat_map(|(row, &len)| (0..len).map(move |k| (row, column(row, k))));
        let value = |k: usize| T::from_complex(cudirect::Complex::new((k % 13) as f64, (k % 5) as f64));
        let triplets = Vec::from_iter(places.enumerate().map(|(k, (i, j))| (i, j, value(k))));
        let expected = CsrMatrix::from_triplets(handle, shape, &triplets).unwrap().to_raw_parts().unwrap();

        let offsets =
            Vec::from_iter((0..=shape.0).map(|row| triplets.partition_point(|entry| entry.0 < row) as i64));
        let (indices, values): (Vec<_>, Vec<_>) =
            triplets.iter().map(|&(_, j, value)| (j as i64, value)).unzip();
        let pattern = CsrPattern::new(handle, shape, &offsets, &indices).unwrap();
        assert!(
            !pattern.is_sorted() && pattern.to_matrix(&values).unwrap().to_raw_parts().unwrap() == expected
        );

        let sorted = CsrPattern::new(handle, shape, &expected.0, &expected.1).unwrap();
        assert!(
            sorted.is_sorted() && sorted.to_matrix(&expected.2).unwrap().to_raw_parts().unwrap() == expected
        );
    }
    let empty = CsrPattern::new::<u32>(handle, (0, 0), &[0], &[]).unwrap();
    assert_eq!(empty.to_matrix::<T>(&[]).unwrap().nnz(), 0);
}

fn products_follow_a_foreign_write<T: Scalar>(handle: &Handle) {
    let mut values = vector::<T>(handle, &[1.0, 2.0, 3.0]);
    let pointer = address(&mut values);
    // SAFETY: the vector outlives the views, and is written between calls on the same handle.
    let (lent, writer) = unsafe { (|| Memory::from_raw(pointer, 3), || MemoryMut::from_raw(pointer, 3)) };
    let a = CsrMatrix::view(handle, (2, 2), &[0, 2, 3], &[0, 1, 1], lent()).unwrap();
    let (x, mut y) = (vector(handle, &[1.0, 10.0]), nans(handle, 2));
    a.apply_transpose(&mut y, &x).unwrap();
    assert_eq!(host(&y), [1.0, 32.0]);

    let (factor, allocations) =
        (T::from_complex(cudirect::Complex::new(2.0, 1.0)), handle.allocation_count());
    Vector::view_mut(handle, writer()).unwrap().scale(factor).unwrap();
    a.apply_transpose(&mut y, &x).unwrap();
    assert_close(&y, &[factor.to_complex(), 32.0 * factor.to_complex()], 0.0);
    a.apply_adjoint(&mut y, &x).unwrap();
    assert_close(&y, &[factor.to_complex().conj(), 32.0 * factor.to_complex().conj()], 0.0);
    assert_eq!(handle.allocation_count(), allocations);

    // A converted copy could not follow.
    assert_error!(CsrMatrix::view(handle, (2, 2), &[0, 2, 3], &[1, 0, 1], lent()), Error::InvalidMatrix(_));

    Vector::view_mut(handle, writer()).unwrap().part_mut(2..3).unwrap().fill(number(f64::NAN)).unwrap();
    assert_error!(a.check_finite(), Error::NotFinite { row: Some(1), .. });
    for solver in solvers(handle).chain([solver(handle, "auto")]) {
        assert_error!(solver.factor(&a), Error::NotFinite { row: Some(1), .. });
    }
}

fn broken_arrays_are_named(handle: &Handle) {
    let cases: [(&[i64], &[i64], &str); 8] = [
        (&[0, 1], &[0], "row offsets has 2 entries where 3"),
        (&[1, 1, 2], &[0, 1], "run from 1 to 2"),
        (&[0, 1, 3], &[0, 1], "run from 0 to 3"),
        (&[0, 1, 2 + (1 << 32)], &[0, 1], "run from 0 to 4294967298"),
        (&[0, 900, 2], &[0, 1], "row 1 ends before it starts"),
        (&[0, -1, 2], &[0, 1], "row 0 ends before it starts"),
        (&[0, 1, 2], &[0, -1], "row 1 has column -1, outside 0..2"),
        (&[0, 1, 2], &[1 << 32, 1], "row 0 has column 4294967296"),
    ];
    for (offsets, indices, cause) in cases {
        let message = CsrPattern::new(handle, (2, 2), offsets, indices).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
    let message = CsrPattern::new(handle, (2, 2), &[0, 1, 2], &[-3, 1]).unwrap_err().to_string();
    assert!(message.contains("column -3"), "{message}");
    assert_error!(CsrPattern::new(handle, (usize::MAX, 2), &[0], &[]), Error::TooLarge { .. });
    let pattern = CsrPattern::new(handle, (2, 2), &[0, 1, 2], &[0, 1]).unwrap();
    assert_error!(pattern.to_matrix(&[1.0]), Error::SizeMismatch { .. });
}

fn patterns_are_compared_as_given(handle: &Handle) {
    let pattern = CsrPattern::new(handle, (2, 2), &[0, 2, 3], &[1, 0, 1]).unwrap();
    assert!(pattern.matches(&[0_u64, 2, 3], &[1, 0, 1]).unwrap());
    let others: [(&[i64], &[i64]); 4] = [
        (&[0, 2, 3], &[0, 1, 1]),
        (&[0, 1, 3], &[1, 0, 1]),
        (&[0, 2, 3], &[1, 1 << 32, 1]),
        (&[0, 2, 2], &[1, 0]),
    ];
    assert!(others.iter().all(|&(offsets, indices)| !pattern.matches(offsets, indices).unwrap()));

    let mut factors = solver(handle, "LU").factor(&pattern.to_matrix(&[1.0, 2.0, 4.0]).unwrap()).unwrap();
    let sorted = CsrMatrix::from_raw_parts(handle, (2, 2), &[0, 2, 3], &[0, 1, 1], &[1.0, 0.0, 0.5]).unwrap();
    factors.refactor(&sorted).unwrap();
    assert!((factors.log_determinant().unwrap().log_abs - 0.5_f64.ln()).abs() < 1e-15);
    assert_error!(factors.refactor(&sorted.to_transpose().unwrap()), Error::PatternMismatch);
}

fn bad_memory_is_refused(handle: &Handle) {
    let mut x = Vector::<f64>::zeros(handle, 4).unwrap();
    let (null, odd) = (std::ptr::null::<f64>(), address(&mut x).wrapping_byte_add(4).cast_const());
    // SAFETY: each is refused or empty, and so never read.
    let view = |pointer, len| Vector::view(handle, unsafe { Memory::from_raw(pointer, len) });
    assert!(view(null, 1).unwrap_err().to_string().contains("null"));
    assert!(view(odd, 1).unwrap_err().to_string().contains("multiple of 8"));
    assert_error!(view(odd, usize::MAX), Error::InvalidArgument(_));
    assert_eq!(view(null, 0).unwrap().norm2().unwrap(), 0.0);
    assert_eq!(Vector::view(handle, &[1.0]).is_err(), handle.is_gpu());
}

#[test]
fn host_slices_are_solved_in_place() {
    let (handle, values, b, mut x) = (Handle::cpu(), [1.0, 2.0, 4.0], [3.0, 4.0, 2.0, 0.0], [f64::NAN; 4]);
    let a = CsrMatrix::view(&handle, (2, 2), &[0_usize, 2, 3], &[1, 0, 1], &values).unwrap();
    let mut factors = solver(&handle, "auto").factor(&a).unwrap();
    let b = MultiVector::view(&handle, (2, 2), &b).unwrap();
    factors.solve_many(&mut MultiVector::view_mut(&handle, (2, 2), &mut x).unwrap(), &b).unwrap();
    approx::assert_abs_diff_eq!(x[..], [1.0, 1.0, 1.0, 0.0], epsilon = 1e-15);
    let a = CsrMatrix::view(&handle, (2, 2), &[0, 2, 3], &[0, 1, 1], &values).unwrap();
    assert_eq!(a.values().as_slice().unwrap().as_ptr(), values.as_ptr());
}

#[test]
fn a_view_takes_a_null_space() {
    let (handle, values) = (Handle::cpu(), [1.0, -1.0, -1.0, 1.0]);
    let mut a = CsrMatrix::view(&handle, (2, 2), &[0, 2, 4], &[0, 1, 0, 1], &values).unwrap();
    a.set_null_space(a.constants().unwrap()).unwrap();
    let mut x = nans::<f64>(&handle, 2);
    solver(&handle, "Cholesky").solve(&a, &mut x, &vector(&handle, &[2.0, -2.0])).unwrap();
    assert_close(&x, &[1.0, -1.0], 1e-14);
}

#[test]
#[ignore = "needs a GPU"]
fn cudarc_slices_keep_the_order_of_their_own_stream() {
    let source = r#"extern "C" __global__ void slowly(double* b, double value) {
        for (const long long start = clock64(); clock64() - start < 100000000;) {}
        b[threadIdx.x] = value;
    }"#;
    let handle = gpu();
    let kernel = handle.compile_kernel(source, "slowly").unwrap().unwrap();
    let config = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (2, 1, 1), shared_mem_bytes: 0 };
    for tracks_events in [true, false] {
        let context = CudaContext::new(0).unwrap();
        if !tracks_events {
            // SAFETY: all the test's own work goes to one stream.
            unsafe { context.disable_event_tracking() };
        }
        let stream = context.new_stream().unwrap();
        let (offsets, indices) =
            (stream.clone_htod(&[0_i64, 2, 3]).unwrap(), stream.clone_htod(&[0_i64, 1, 1]).unwrap());
        let [values, mut b, mut x] =
            [&[2.0, 2.0, 4.0][..], &[0.0; 2], &[0.0; 2]].map(|own| stream.clone_htod(own).unwrap());
        let a = CsrMatrix::view(&handle, (2, 2), &offsets, &indices, &values).unwrap();
        let mut factors = solver(&handle, "LU").factor(&a).unwrap();
        // The first round loads the kernels, which waits for the whole device.
        for value in [4.0, 8.0] {
            // SAFETY: the kernel writes two entries.
            unsafe { stream.launch_builder(&kernel).arg(&mut b).arg(&value).launch(config) }.unwrap();
            let given = Vector::view(&handle, &b).unwrap();
            factors.apply(&mut Vector::view_mut(&handle, &mut x).unwrap(), &given).unwrap();
            approx::assert_abs_diff_eq!(
                stream.clone_dtoh(&x).unwrap()[..],
                [value / 4.0; 2],
                epsilon = 1e-14
            );
        }
        // Our stream is slow now, and the view never ends.
        let mut view = Vector::view_mut(&handle, &mut x).unwrap();
        let mut own = Vector::<f64>::zeros(&handle, 2).unwrap();
        // SAFETY: the kernel writes two entries, on the stream of the vector's handle.
        unsafe {
            let (stream, mut own) = handle.stream().zip(own.cuda_view_mut()).unwrap();
            stream.launch_builder(&kernel).arg(&mut own).arg(&5.0).launch(config).unwrap();
        }
        view.part_mut(0..2).unwrap().copy_from(&own).unwrap();
        forget(view);
        assert_eq!(stream.clone_dtoh(&x).unwrap(), [5.0; 2]);
        let mark = handle.mark().unwrap();
        assert!(mark.wait().is_ok() && mark.is_reached().unwrap());
        assert_error!(Vector::view(&Handle::cpu(), &x), Error::InvalidArgument(_));
    }
}
