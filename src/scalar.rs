//! The four types of number: real and complex, in two precisions.

use std::any::Any;
use std::fmt::{Debug, Display, LowerExp};
use std::iter::Sum;
use std::ops::{Div, Mul};

pub(crate) use cudirect_faer::Number;
use num_complex::{Complex, Complex32, Complex64};
pub(crate) use sealed::Sealed;

use crate::real::Real;

mod sealed {
    use cusparse_sys::Precision;

    use super::{Complex32, Complex64};

    pub trait Sealed: cudirect_faer::Routines + bytemuck::Pod {
        /// The type's name in a kernel.
        const C_NAME: &'static str;
        /// The type as NVIDIA's libraries name it.
        const PRECISION: Precision;
    }

    macro_rules! names {
        ($($type:ty: $c_name:literal, $precision:ident;)*) => {$(
            impl Sealed for $type {
                const C_NAME: &'static str = $c_name;
                const PRECISION: Precision = Precision::$precision;
            }
        )*};
    }

    names! {
        f32: "float", Single;
        f64: "double", Double;
        Complex32: "Complex<float>", ComplexSingle;
        Complex64: "Complex<double>", ComplexDouble;
    }
}

/// `f32`, `f64`, `Complex<f32>` or `Complex<f64>`. The traits behind `Sealed` may change, so do not call their methods.
///
/// Vectors, matrices, the direct methods and the Krylov methods take all four. Stencils, finite elements and multigrid
/// take a [`Real`]:
///
/// ```compile_fail,E0277
/// use cudirect::grid::{Stencil, StencilOperator};
/// use cudirect::{Complex, Handle};
///
/// StencilOperator::<Complex<f64>>::new(&Handle::cpu(), [4; 3], Stencil::seven_point());
/// ```
pub trait Scalar: Sealed + num_traits::NumAssign + Debug + Display + LowerExp {
    /// The type of its parts.
    type Real: Real;
    /// The same kind of number in f64, which dot products and other sums have.
    type Wide: Scalar<Real = f64, Wide = Self::Wide>
        + cudirect_faer::SparseQr
        + From<f64>
        + Sum
        + Mul<f64, Output = Self::Wide>
        + Div<f64, Output = Self::Wide>;
    /// The same kind of number in f32.
    type Single: Scalar<Real = f32, Wide = Self::Wide>;

    /// `"f32"`, `"f64"`, `"Complex<f32>"` or `"Complex<f64>"`.
    const NAME: &'static str;
    /// The gap between 1 and the next number of its precision.
    const EPSILON: f64;
    /// Whether it has an imaginary part.
    const IS_COMPLEX: bool = Self::COMPLEX;

    /// The nearest number of this type to an `f64`, or to a [`Wide`](Self::Wide).
    #[inline]
    fn of(value: impl Into<Self::Wide>) -> Self {
        value.into().convert()
    }

    /// The same number in f64.
    #[inline]
    fn widen(self) -> Self::Wide {
        self.convert()
    }

    /// The nearest number of this type. A real one drops the imaginary part.
    #[inline]
    fn from_complex(value: Complex<f64>) -> Self {
        value.convert()
    }

    /// The same number as a complex one in f64.
    #[inline]
    fn to_complex(self) -> Complex<f64> {
        self.convert()
    }

    /// Whether no part is a NaN or an infinity.
    #[inline]
    fn is_finite(self) -> bool {
        self.real_part().is_finite() && self.imaginary_part().is_finite()
    }
}

impl<T: Real> Scalar for T {
    type Real = T;
    type Wide = f64;
    type Single = f32;

    const NAME: &'static str = <T as Real>::NAME;
    const EPSILON: f64 = <T as Real>::EPSILON;
}

// One implementation for both precisions, so that `Wide` is known while the type of a literal is still open.
impl<R: Real> Scalar for Complex<R>
where
    Self: Sealed + num_traits::NumAssign + Display + LowerExp,
{
    type Real = R;
    type Wide = Complex64;
    type Single = Complex32;

    const NAME: &'static str = if size_of::<R>() == 4 { "Complex<f32>" } else { "Complex<f64>" };
    const EPSILON: f64 = <R as Real>::EPSILON;
}

/// `value` as a `B`, if that is its type. This is how code for any scalar reaches what exists for real ones alone.
pub(crate) fn same<B: Any>(value: &impl Any) -> Option<&B> {
    (value as &dyn Any).downcast_ref()
}

pub(crate) fn same_mut<B: Any>(value: &mut impl Any) -> Option<&mut B> {
    (value as &mut dyn Any).downcast_mut()
}
