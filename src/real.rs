//! The two precisions.

use std::fmt::{Debug, Display, LowerExp};

use cudarc::driver::{DeviceRepr, ValidAsZeroBits};

mod sealed {
    use cusparse_sys::Precision;

    pub trait Sealed: cudirect_faer::Scalar + bytemuck::Pod {
        /// The type's name in a kernel.
        const C_NAME: &'static str;
        /// The type as NVIDIA's libraries name it.
        const PRECISION: Precision;
    }

    impl Sealed for f32 {
        const C_NAME: &'static str = "float";
        const PRECISION: Precision = Precision::Single;
    }

    impl Sealed for f64 {
        const C_NAME: &'static str = "double";
        const PRECISION: Precision = Precision::Double;
    }
}

/// `f32` or `f64`. The traits behind `Sealed` may change, so do not call their methods.
pub trait Real:
    sealed::Sealed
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

/// The power of two nearest to `1 / size` that `T` can hold along with its reciprocal.
/// Scaling by it rounds nothing.
pub(crate) fn reciprocal_power_of_two<T: Real>(size: f64) -> f64 {
    let reach = -T::min_positive_value().widen().log2();
    (-size.log2()).round().clamp(-reach, reach).exp2()
}

/// The larger of two numbers, or NaN if either is: a norm must not hide one.
#[inline]
pub(crate) fn max_or_nan(a: f64, b: f64) -> f64 {
    if a > b || a.is_nan() { a } else { b }
}
