//! The arithmetic that real and complex numbers share, so that an algorithm is written once for both.

use std::ops::Neg;

use num_complex::{Complex, Complex32, Complex64};
use num_traits::NumAssign;

/// A real or a complex number of either precision. Parts and magnitudes are in f64.
pub trait Number: NumAssign + Neg<Output = Self> + Copy + Default + Send + Sync + 'static {
    /// Whether it has an imaginary part.
    const COMPLEX: bool;

    /// The nearest number of this type. A real one drops the imaginary part.
    fn from_parts(real: f64, imaginary: f64) -> Self;

    /// The real part.
    fn real_part(self) -> f64;

    /// The imaginary part.
    fn imaginary_part(self) -> f64;

    /// The nearest number of another type.
    #[inline]
    fn convert<U: Number>(self) -> U {
        U::from_parts(self.real_part(), self.imaginary_part())
    }

    /// The complex conjugate.
    #[inline]
    fn conjugate(self) -> Self {
        self.conjugate_if(true)
    }

    /// The conjugate, or the number itself.
    #[inline]
    fn conjugate_if(self, wanted: bool) -> Self {
        if Self::COMPLEX && wanted {
            Self::from_parts(self.real_part(), -self.imaginary_part())
        } else {
            self
        }
    }

    /// The product with a real number, formed in f64.
    #[inline]
    fn times(self, factor: f64) -> Self {
        Self::from_parts(self.real_part() * factor, self.imaginary_part() * factor)
    }

    /// The real part of `conj(self) other`.
    #[inline]
    fn real_dot(self, other: Self) -> f64 {
        let real = self.real_part() * other.real_part();
        if Self::COMPLEX { real + self.imaginary_part() * other.imaginary_part() } else { real }
    }

    /// The absolute value, also where its square is out of range.
    #[inline]
    fn magnitude(self) -> f64 {
        match self.real_dot(self) {
            _ if !Self::COMPLEX => self.real_part().abs(),
            square @ 1e-280..1e280 => square.sqrt(),
            _ => self.real_part().hypot(self.imaginary_part()),
        }
    }

    /// The number over its magnitude. Zero gives 1, or its sign.
    #[inline]
    fn phase(self) -> Self {
        match self.magnitude() {
            size if Self::COMPLEX && size != 0.0 => {
                Self::from_parts(self.real_part() / size, self.imaginary_part() / size)
            }
            _ => Self::from_parts(1.0_f64.copysign(self.real_part()), 0.0),
        }
    }

    /// The quotient. That of `/` overflows with the square of a complex divisor.
    #[inline]
    fn over(self, divisor: Self) -> Self {
        if !Self::COMPLEX {
            return self / divisor;
        }
        let (turned, size) = (self * divisor.phase().conjugate(), divisor.magnitude());
        Self::from_parts(turned.real_part() / size, turned.imaginary_part() / size)
    }

    /// The principal square root, which a negative real number does not have.
    #[inline]
    fn square_root(self) -> Self {
        if Self::COMPLEX {
            self.convert::<Complex64>().sqrt().convert()
        } else {
            self.real_part().sqrt().convert()
        }
    }
}

macro_rules! numbers {
    ($($real:ty, $complex:ty);*) => {$(
        impl Number for $real {
            const COMPLEX: bool = false;

            #[inline]
            fn from_parts(real: f64, _: f64) -> Self {
                real as _
            }

            #[inline]
            fn real_part(self) -> f64 {
                self.into()
            }

            #[inline]
            fn imaginary_part(self) -> f64 {
                0.0
            }
        }

        impl Number for $complex {
            const COMPLEX: bool = true;

            #[inline]
            fn from_parts(real: f64, imaginary: f64) -> Self {
                Complex::new(real as _, imaginary as _)
            }

            #[inline]
            fn real_part(self) -> f64 {
                self.re.into()
            }

            #[inline]
            fn imaginary_part(self) -> f64 {
                self.im.into()
            }
        }
    )*};
}

numbers!(f32, Complex32; f64, Complex64);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn magnitudes_and_quotients_reach_the_ends_of_the_range() {
        for scale in [1e-300, 1.0, 1e300] {
            let z = Complex64::new(3.0, -4.0) * scale;
            assert!((z.magnitude() / scale - 5.0).abs() < 1e-14);
            assert!((Complex64::new(0.0, scale).over(z) - Complex64::new(-0.16, 0.12)).norm() < 1e-15);
        }
        assert!(!Complex32::ONE.over(Complex32::ZERO).is_finite());
    }
}
