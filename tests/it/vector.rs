use approx::assert_relative_eq;
use cudirect::{Error, Handle, Real, Vector};

use crate::reference::{combine, dot, norm};
use crate::support::{assert_close, host, nans, sines, vector};

in_reals!(
    updates_match_the_reference,
    reductions_match_the_reference,
    norms_survive_extreme_scales,
    misuse_is_refused
);

/// Around a warp, a block, a CPU piece and a wave of blocks.
const LENGTHS: [usize; 7] = [0, 1, 33, 256, 257, 16_385, 300_001];

fn updates_match_the_reference<T: Real>(handle: &Handle) {
    for n in LENGTHS {
        let (x, y, close) = (sines(n, 1), sines(n, 2), 8.0 * T::EPSILON);
        let (on_x, on_y) = (vector::<T>(handle, &x), vector::<T>(handle, &y));
        let mut z = nans::<T>(handle, n);
        z.axpby(T::of(2.0), &on_x, T::zero()).unwrap();
        z.axpy(T::of(3.0), &on_y).unwrap();
        assert_close(&z, &combine(2.0, &x, 3.0, &y), close);
        z.axpby(T::one(), &on_x, T::of(-0.5)).unwrap();
        z.scale(T::of(2.0)).unwrap();
        assert_close(&z, &combine(0.0, &x, -3.0, &y), close);

        let mut z = nans::<T>(handle, n);
        z.pointwise_product(&on_x, &on_y).unwrap();
        z.pointwise_scale(&on_x).unwrap();
        z.add_constant(T::one()).unwrap();
        assert_close(&z, &Vec::from_iter((0..n).map(|i| x[i] * x[i] * y[i] + 1.0)), close);

        let mut z = nans::<T>(handle, n);
        z.fill(T::of(7.0)).unwrap();
        assert_eq!(host(&z), vec![7.0; n]);
        z.copy_from(&vector::<f32>(handle, &x)).unwrap();
        assert_eq!(host(&z.try_clone().unwrap()), x);
        z.copy_from(&vector::<f64>(handle, &y)).unwrap();
        assert_eq!(host(&z), y);
    }
}

fn reductions_match_the_reference<T: Real>(handle: &Handle) {
    for n in LENGTHS {
        let (x, y) = (sines(n, 1), sines(n, 2));
        let (on_x, on_y) = (vector::<T>(handle, &x), vector::<T>(handle, &y));
        assert_relative_eq!(on_x.dot(&on_y).unwrap(), dot(&x, &y), max_relative = 1e-11);
        assert_relative_eq!(on_x.norm2().unwrap(), norm(&x), max_relative = 1e-11);
        assert_relative_eq!(on_x.norm1().unwrap(), x.iter().map(|x| x.abs()).sum(), max_relative = 1e-11);
        assert_relative_eq!(on_x.mean().unwrap(), x.iter().sum::<f64>() / n.max(1) as f64, epsilon = 1e-14);
        assert_eq!(on_x.norm_inf().unwrap(), x.iter().fold(0.0, |largest: f64, x| largest.max(x.abs())));
        let mut product = nans(handle, 1);
        on_x.dot_into(&on_y, &mut product).unwrap();
        assert_eq!(host(&product), [on_x.dot(&on_y).unwrap()]);
    }
}

fn norms_survive_extreme_scales<T: Real>(handle: &Handle) {
    for scale in [T::max_value().widen() / 8.0, T::min_positive_value().widen()] {
        let x = vector::<T>(handle, &[3.0 * scale, -4.0 * scale]);
        assert_relative_eq!(x.norm2().unwrap() / scale, 5.0, max_relative = 4.0 * T::EPSILON);
    }
    let mut values = vec![1.0; 1000];
    values[700] = f64::NAN;
    assert!(vector::<T>(handle, &values).norm_inf().unwrap().is_nan());
}

fn misuse_is_refused<T: Real>(handle: &Handle) {
    let mut x = vector::<T>(handle, &[1.0, 2.0]);
    assert_error!(x.axpy(T::one(), &nans(handle, 3)), Error::SizeMismatch { expected: 2, found: 3, .. });
    assert_error!(x.copy_from_slice(&[T::one()]), Error::SizeMismatch { .. });
    assert_error!(x.dot(&nans(&Handle::cpu(), 2)), Error::HandleMismatch { .. });
    assert_error!(Vector::<T>::zeros(handle, usize::MAX), Error::OutOfMemory { .. } | Error::TooLarge { .. });
    assert_error!(Vector::<T>::zeros(handle, 1 << 40), Error::OutOfMemory { .. } | Error::TooLarge { .. });
    assert_eq!(host(&x), [1.0, 2.0]);
}

in_reals!(large_copies_keep_their_order_and_every_entry);

/// A GPU copies these in pieces, of which the last is short.
fn large_copies_keep_their_order_and_every_entry<T: Real>(handle: &Handle) {
    let values = Vec::from_iter((0..11_000_003).map(|i| T::of(f64::from(i))));
    let mut x = Vector::from_slice(handle, &values).unwrap();
    x.add_constant(T::one()).unwrap();
    assert_eq!(x.norm1().unwrap(), 11_000_003.0 * 11_000_004.0 / 2.0);
    x.scale(-T::one()).unwrap();
    assert!(x.to_vec().unwrap().into_iter().zip(values).all(|(found, given)| found == -given - T::one()));
}
