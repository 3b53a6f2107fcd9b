//! The two precisions.

use std::fmt::{Debug, Display, LowerExp};

use cudarc::driver::{DeviceRepr, ValidAsZeroBits};

use crate::scalar::{Number, Scalar, Sealed};

/// `f32` or `f64`. Each is also a [`Scalar`]. The traits behind `Sealed` may change, so do not call their
/// methods.
pub trait Real:
    Sealed
    + num_traits::Float
    + num_traits::NumAssign
    + DeviceRepr
    + ValidAsZeroBits
    + Default
    + Debug
    + Display
    + LowerExp
    + Send
    + Sync
    + 'static
{
    /// `"f32"` or `"f64"`.
    const NAME: &'static str;
    /// The gap between 1 and the next number, as an `f64` in either precision.
    const EPSILON: f64;

    /// The nearest number of this precision.
    fn of(value: f64) -> Self;

    /// The same number as `f64`.
    fn widen(self) -> f64;
}

impl Real for f32 {
    const NAME: &'static str = "f32";
    const EPSILON: f64 = f32::EPSILON as f64;

    #[inline]
    fn of(value: f64) -> Self {
        value as f32
    }

    #[inline]
    fn widen(self) -> f64 {
        self.into()
    }
}

impl Real for f64 {
    const NAME: &'static str = "f64";
    const EPSILON: f64 = f64::EPSILON;

    #[inline]
    fn of(value: f64) -> Self {
        value
    }

    #[inline]
    fn widen(self) -> f64 {
        self
    }
}

/// The least magnitude that has all the digits of its precision.
pub(crate) fn least_normal<T: Scalar>() -> f64 {
    <T::Real as num_traits::Float>::min_positive_value().real_part()
}

/// The power of two nearest to `1 / size` that `T` can hold along with its reciprocal.
/// Scaling by it rounds nothing.
pub(crate) fn reciprocal_power_of_two<T: Scalar>(size: f64) -> f64 {
    let reach = -least_normal::<T>().log2();
    (-size.log2()).round().clamp(-reach, reach).exp2()
}

/// The larger of two numbers, or NaN if either is: a norm must not hide one.
#[inline]
pub(crate) fn max_or_nan(a: f64, b: f64) -> f64 {
    if a > b || a.is_nan() { a } else { b }
}
