use std::collections::BTreeMap;

use approx::assert_relative_eq;
use cudirect::{CsrMatrix, Error, Handle, Operator, Real, sprs};

use crate::reference::Matrix;
use crate::support::{assert_close, csr, host, nans, vector};

in_reals!(
    triplets_are_sorted_and_summed,
    broken_input_names_its_row,
    sprs_goes_both_ways,
    either_triangle_gives_the_whole_matrix,
    norms_and_scaling,
    new_values_reach_both_products,
    empty_matrices_multiply_to_zero,
    sums_products_and_transposes_match_the_reference,
    a_dense_row_and_column_are_transposed_and_summed,
    operands_that_do_not_fit_are_refused
);

fn wide() -> Matrix {
    Matrix::dense(&[[1.0, 0.0, -2.0], [0.0, 4.0, 2.0]])
}

fn triplets_are_sorted_and_summed<T: Real>(handle: &Handle) {
    let entries = vec![(1, 1, 2.0), (0, 0, 1.0), (0, 1, 0.0), (0, 0, 1.0)];
    let a = csr::<T>(handle, &Matrix { shape: (2, 2), entries });
    assert_eq!(
        a.to_raw_parts().unwrap(),
        (vec![0, 2, 3], vec![0, 1, 1], [2.0, 0.0, 2.0].map(T::of).to_vec())
    );
    let mut x = nans::<T>(handle, 2);
    crate::support::solver(handle, "LU_host").solve(&a, &mut x, &vector(handle, &[2.0, 2.0])).unwrap();
    assert_eq!(host(&x), [1.0, 1.0]);
}

fn broken_input_names_its_row<T: Real>(handle: &Handle) {
    let raw = |offsets: &[i32], indices: &[i32]| {
        CsrMatrix::from_raw_parts(handle, (2, 2), offsets, indices, &[T::one(); 3])
    };
    raw(&[0, 1, 3], &[0, 0, 1]).unwrap();
    for indices in [[0, 1, 0], [0, 1, 1], [0, 0, 2], [0, -1, 1]] {
        assert!(
            assert_error!(raw(&[0, 1, 3], &indices), Error::InvalidMatrix(_)).contains("row 1"),
            "{indices:?}"
        );
    }
    for offsets in [&[1, 2, 3][..], &[0, 4, 3], &[0, 1, 2], &[0, -1, 3], &[0, 3], &[]] {
        assert_error!(raw(offsets, &[0, 0, 1]), Error::InvalidMatrix(_) | Error::SizeMismatch { .. });
    }
    assert_error!(CsrMatrix::from_triplets(handle, (2, 2), &[(2, 0, T::one())]), Error::InvalidMatrix(_));
    assert_error!(
        CsrMatrix::from_triplets(handle, (2, 2), &[(1, 0, T::nan())]),
        Error::NotFinite { row: Some(1), .. }
    );
    assert_error!(
        CsrMatrix::from_triplets(handle, (1, 1), &[(0, 0, T::max_value()); 2]),
        Error::NotFinite { .. }
    );
    assert_error!(CsrMatrix::<T>::from_triplets(handle, (1 << 40, 1), &[]), Error::TooLarge { .. });
}

fn sprs_goes_both_ways<T: Real>(handle: &Handle) {
    let a = csr::<T>(handle, &wide());
    let by_rows = a.to_sprs().unwrap();
    assert_eq!(by_rows.get(0, 2), Some(&T::of(-2.0)));
    for stored in [by_rows.to_csc(), by_rows.clone()] {
        assert_eq!(
            CsrMatrix::from_sprs(handle, &stored).unwrap().to_triplets().unwrap(),
            a.to_triplets().unwrap()
        );
    }
    let second_row: sprs::CsMatView<T> = by_rows.slice_outer(1..2);
    assert_eq!(
        CsrMatrix::from_sprs(handle, &second_row).unwrap().to_triplets().unwrap(),
        [(0, 1, T::of(4.0)), (0, 2, T::of(2.0))]
    );
}

fn norms_and_scaling<T: Real>(handle: &Handle) {
    let mut a = csr::<T>(handle, &wide());
    assert_eq!((a.norm1().unwrap(), a.norm_inf().unwrap()), (4.0, 6.0));
    assert_relative_eq!(a.norm_frobenius().unwrap(), 5.0);
    assert_eq!(host(&a.diagonal().unwrap()), [1.0, 4.0]);
    a.scale(T::of(2.0)).unwrap();
    a.scale_rows_and_columns(&vector(handle, &[1.0, -1.0]), &vector(handle, &[1.0, 2.0, 3.0])).unwrap();
    assert_eq!(host(a.values()), [2.0, -12.0, -16.0, -12.0]);
}

fn new_values_reach_both_products<T: Real>(handle: &Handle) {
    let mut a = csr::<T>(handle, &wide());
    let (mut short, mut long) = (nans(handle, 2), nans(handle, 3));
    a.apply_transpose(&mut long, &vector(handle, &[1.0, 1.0])).unwrap();
    assert_close(&long, &[1.0, 4.0, 0.0], 0.0);

    a.set_values(&[1.0, 2.0, 3.0, 4.0].map(T::of)).unwrap();
    a.apply(&mut short, &vector(handle, &[1.0; 3])).unwrap();
    a.apply_transpose(&mut long, &vector(handle, &[1.0; 2])).unwrap();
    assert_eq!((host(&short), host(&long)), (vec![3.0, 7.0], vec![1.0, 3.0, 6.0]));

    assert_error!(a.set_values(&[T::one(), T::one(), T::infinity(), T::one()]), Error::NotFinite { .. });
    assert_error!(a.apply(&mut long, &short), Error::SizeMismatch { .. });
    assert_eq!(host(a.values()), [1.0, 2.0, 3.0, 4.0]);
}

fn empty_matrices_multiply_to_zero<T: Real>(handle: &Handle) {
    for shape in [(0, 0), (3, 0), (0, 3), (3, 3)] {
        let a = csr::<T>(handle, &Matrix::<f64> { shape, entries: vec![] });
        let mut y = nans(handle, shape.0);
        a.apply(&mut y, &vector(handle, &vec![1.0; shape.1])).unwrap();
        assert_eq!(host(&y), vec![0.0; shape.0]);
    }
}

fn either_triangle_gives_the_whole_matrix<T: Real>(handle: &Handle) {
    let whole = csr::<T>(handle, &Matrix::dense(&[[4.0, 1.0], [1.0, 3.0]]));
    for corner in [(1, 0, 1.0), (0, 1, 1.0)] {
        let half =
            csr::<T>(handle, &Matrix { shape: (2, 2), entries: vec![(0, 0, 4.0), corner, (1, 1, 3.0)] });
        assert_eq!(half.to_symmetric().unwrap().to_triplets().unwrap(), whole.to_triplets().unwrap());
    }
    assert_error!(whole.to_symmetric(), Error::InvalidMatrix(_));
    assert_error!(csr::<T>(handle, &wide()).to_symmetric(), Error::NotSquare { .. });
}

/// Small whole numbers, so that all sums are exact. Rows have from 0 to `longest` entries.
fn scattered(shape: (usize, usize), longest: usize, seed: usize) -> Matrix {
    let entry =
        |i: usize, k: usize| (i, (i * 31 + k * k * 7 + k * seed) % shape.1, ((i + k) % 5) as f64 - 2.0);
    let rows = if shape.1 == 0 { 0 } else { shape.0 };
    let entries = (0..rows).flat_map(|i| (0..(i * i + seed) % (longest + 1)).map(move |k| entry(i, k)));
    Matrix { shape, entries: entries.collect() }
}

/// Repeats are summed, and zeros stay.
fn assert_entries<T: Real>(
    found: &CsrMatrix<T>,
    shape: (usize, usize),
    entries: impl IntoIterator<Item = (usize, usize, f64)>,
) {
    let mut sums = BTreeMap::new();
    entries.into_iter().for_each(|(i, j, value)| *sums.entry((i, j)).or_insert(0.0) += value);
    let expected: Vec<_> = sums.into_iter().map(|((i, j), value)| (i, j, T::of(value))).collect();
    assert_eq!(found.shape(), shape);
    assert!(found.to_triplets().unwrap() == expected, "the {shape:?} matrix differs");
}

fn sums_products_and_transposes_match_the_reference<T: Real>(handle: &Handle) {
    let sizes =
        [(1, 1, 1, 1), (0, 4, 3, 2), (5, 0, 3, 2), (5, 4, 0, 2), (333, 217, 401, 3), (301, 1500, 2003, 60)];
    for (m, k, n, longest) in sizes {
        let [a, b, c] =
            [((m, k), 1), ((m, k), 2), ((k, n), 3)].map(|(shape, seed)| scattered(shape, longest, seed));
        let [on_a, on_b, on_c] = [&a, &b, &c].map(|matrix| csr::<T>(handle, matrix));
        assert_entries(&on_a.to_transpose().unwrap(), (k, m), a.transposed().entries);

        for alpha in [-0.5, 0.0] {
            let scaled = b.entries.iter().map(|&(i, j, value)| (i, j, alpha * value));
            assert_entries(&on_a.plus(T::of(alpha), &on_b).unwrap(), (m, k), scaled.chain(a.entries.clone()));
        }

        let mut rows = vec![Vec::new(); k];
        c.entries.iter().for_each(|&(i, j, value)| rows[i].push((j, value)));
        let terms = a
            .entries
            .iter()
            .flat_map(|&(i, middle, left)| rows[middle].iter().map(move |&(j, right)| (i, j, left * right)));
        assert_entries(&on_a.times(&on_c).unwrap(), (m, n), terms);
    }
}

fn a_dense_row_and_column_are_transposed_and_summed<T: Real>(handle: &Handle) {
    let n = 50_001;
    let entries = (0..n).flat_map(|i| {
        [(i, i, 1.0), (7, i, (i % 9) as f64), (i, 3, (i % 11) as f64), (i / 2 * 2, n - 1, 2.0)]
    });
    let arrow = Matrix { shape: (n, n), entries: entries.collect() };
    let a = csr::<T>(handle, &arrow);
    let transpose = a.to_transpose().unwrap();
    assert_entries(&transpose, (n, n), arrow.transposed().entries);
    let both = [arrow.transposed().entries, arrow.entries].concat();
    assert_entries(&a.plus(T::one(), &transpose).unwrap(), (n, n), both);
}

fn operands_that_do_not_fit_are_refused<T: Real>(handle: &Handle) {
    let a = csr::<T>(handle, &wide());
    let sum = assert_error!(a.plus(T::one(), &a.to_transpose().unwrap()), Error::InvalidArgument(_));
    assert!(sum.contains("2 x 3") && sum.contains("3 x 2"), "{sum}");
    assert_error!(a.times(&a), Error::InvalidArgument(_));
    let elsewhere = csr::<T>(&Handle::cpu(), &wide());
    assert!(a.plus(T::one(), &elsewhere).is_err() && a.times(&elsewhere.to_transpose().unwrap()).is_err());
}
