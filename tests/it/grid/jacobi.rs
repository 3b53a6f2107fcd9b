use cudirect::grid::JacobiSweeps;
use cudirect::{Error, Handle, Real};

use crate::support::{nans, sines, vector};

in_reals!(sweeps_have_the_bits_of_the_textbook_loop, bad_sweeps_are_refused);

fn sweep<T: Real>([nx, ny, nz]: [usize; 3], u: &[T], source: &[f64]) -> Vec<T> {
    let mut next = u.to_vec();
    for (k, j) in (1..nz - 1).flat_map(|k| (1..ny - 1).map(move |j| (k, j))) {
        for at in (1..nx - 1).map(|i| i + nx * (j + ny * k)) {
            let sum = u[at - 1] + u[at + 1] + u[at - nx] + u[at + nx] + u[at - nx * ny] + u[at + nx * ny];
            next[at] = (sum + T::of(source[at])) / T::of(6.0);
        }
    }
    next
}

fn sweeps_have_the_bits_of_the_textbook_loop<T: Real>(handle: &Handle) {
    // Around the sizes of the GPU's tiles, with even and odd rows.
    for size in
        [[1, 1, 1], [2, 5, 4], [3, 3, 3], [9, 7, 40], [64, 32, 5], [65, 33, 6], [121, 58, 11], [130, 70, 23]]
    {
        let ([nx, ny, nz], n) = (size, size.iter().product());
        let block = [nx / 3..nx, 0..ny / 2 + 1, nz / 4..nz / 2 + 1];
        let heated = |i: usize| {
            block.iter().zip([i % nx, i / nx % ny, i / nx / ny]).all(|(range, at)| range.contains(&at))
        };
        let source = Vec::from_iter((0..n).map(|i| if heated(i) { 0.375 } else { 0.0 }));
        let mut all = [
            JacobiSweeps::from_stored_source(size, vector::<T>(handle, &source)),
            JacobiSweeps::from_block_source(handle, size, block.clone(), T::of(0.375)),
        ]
        .map(|jacobi| (jacobi.unwrap(), vector(handle, &sines(n, 3))));
        let mut expected = all[0].1.to_vec().unwrap();
        for sweeps in [0, 1, 4, 6, 13] {
            (0..sweeps).for_each(|_| expected = sweep(size, &expected, &source));
            for (jacobi, u) in &mut all {
                jacobi.run(u, sweeps).unwrap();
                assert!(u.to_vec().unwrap() == expected, "{sweeps} sweeps on {size:?}");
            }
        }
    }
}

fn bad_sweeps_are_refused<T: Real>(handle: &Handle) {
    let block = |size, value| {
        JacobiSweeps::<T>::from_block_source(handle, size, [0..1, 0..1, 0..usize::MAX], T::of(value))
    };
    assert_error!(block([3, 0, 3], 1.0), Error::InvalidArgument(_));
    assert_error!(block([2000; 3], 1.0), Error::TooLarge { .. });
    assert_error!(block([3; 3], f64::NAN), Error::NotFinite { .. });
    assert_error!(block([3; 3], 1.0).unwrap().run(&mut nans(handle, 26), 1), Error::SizeMismatch { .. });
    assert_error!(JacobiSweeps::<T>::from_stored_source([3; 3], nans(handle, 27)), Error::NotFinite { .. });
    assert_error!(JacobiSweeps::<T>::from_stored_source([3; 3], nans(handle, 8)), Error::SizeMismatch { .. });
}
