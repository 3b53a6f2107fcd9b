//! The values that a kernel takes, laid out as C++ lays them out.

use super::{In, Out};

use crate::scalar::Scalar;

#[cfg(test)]
use super::signature::Assertions;

/// A Rust type that stands for the type of a kernel's parameter, or of a field in one.
pub(crate) trait Argument {
    /// The size and the alignment of the C++ type.
    const SIZE: usize;
    const ALIGN: usize;

    /// Appends its `SIZE` bytes.
    fn write(&self, bytes: &mut Vec<u8>);

    /// States what C++ must confirm of `c_type`, if this type is to stand for it.
    #[cfg(test)]
    fn require(c_type: &str, assertions: &mut Assertions);
}

/// Appends a field of a struct, or a parameter, after its padding. Returns where it starts.
#[inline(never)]
pub(crate) fn append<A: Argument>(bytes: &mut Vec<u8>, value: &A) -> usize {
    let start = bytes.len().next_multiple_of(A::ALIGN);
    bytes.resize(start, 0);
    value.write(bytes);
    start
}

/// The size and the alignment of a struct whose fields have these.
pub(crate) const fn struct_layout(mut fields: &[(usize, usize)]) -> (usize, usize) {
    let (mut end, mut strictest) = (0_usize, 1);
    while let [(size, align), rest @ ..] = fields {
        end = end.next_multiple_of(*align) + *size;
        strictest = if *align > strictest { *align } else { strictest };
        fields = rest;
    }
    (end.next_multiple_of(strictest), strictest)
}

/// Declares the Rust side of a struct that kernels take by value. Its fields have the names and the order of the C++
/// struct's, which the test of each kernel confirms. A first field named `base` stands for a base class.
macro_rules! device_struct {
    (
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident $(<$($lifetime:lifetime)? $(,)? $($generic:ident),*>)? {
            $($(#[$note:meta])* $field_visibility:vis $field:ident: $type:ty),+ $(,)?
        }
    ) => {
        $(#[$attribute])*
        $visibility struct $name $(<$($lifetime,)? $($generic: $crate::scalar::Scalar),*>)? {
            $($(#[$note])* $field_visibility $field: $type),+
        }

        const _: () = {
            use $crate::backend::cuda::argument::{Argument, append, by_reference, struct_layout};

            impl $(<$($lifetime,)? $($generic: $crate::scalar::Scalar),*>)? Argument
                for $name $(<$($lifetime,)? $($generic),*>)?
            {
                const SIZE: usize = struct_layout(&[$((<$type as Argument>::SIZE, <$type as Argument>::ALIGN)),+]).0;
                const ALIGN: usize = struct_layout(&[$((0, <$type as Argument>::ALIGN)),+]).1;

                fn write(&self, bytes: &mut Vec<u8>) {
                    let end = bytes.len() + Self::SIZE;
                    $(append(bytes, &self.$field);)+
                    bytes.resize(end, 0);
                }

                #[cfg(test)]
                fn require(c_type: &str, assertions: &mut $crate::backend::cuda::signature::Assertions) {
                    let fields = [$($crate::backend::cuda::signature::Field::of::<$type>(stringify!($field))),+];
                    assertions.require_struct(c_type, Self::SIZE, &fields);
                }
            }

            by_reference!(
                [$($($lifetime,)? $($generic: $crate::scalar::Scalar),*)?] $name $(<$($lifetime,)? $($generic),*>)?
            );
        };
    };
}
pub(crate) use device_struct;

/// The same for a struct of integers that a `Buffer` holds.
macro_rules! device_element {
    ($(#[$attribute:meta])* $visibility:vis struct $name:ident {
        $($(#[$note:meta])* $field_visibility:vis $field:ident: $type:ty),+ $(,)?
    }) => {
        $crate::backend::cuda::device_struct! {
            $(#[$attribute])*
            #[derive(Clone, Copy, Default)]
            #[repr(C)]
            $visibility struct $name { $($(#[$note])* $field_visibility $field: $type),+ }
        }

        const _: () = assert!(size_of::<$name>() == <$name as $crate::backend::cuda::argument::Argument>::SIZE);
        const _: () = assert!(size_of::<$name>() == 0 $(+ size_of::<$type>())+);
        // SAFETY: it has the C layout, and consists of integers without padding.
        unsafe impl bytemuck::Zeroable for $name {}
        // SAFETY: as above.
        unsafe impl bytemuck::Pod for $name {}
    };
}
pub(crate) use device_element;

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl Argument for $type {
            const SIZE: usize = size_of::<Self>();
            const ALIGN: usize = Self::SIZE;

            #[inline]
            fn write(&self, bytes: &mut Vec<u8>) {
                bytes.extend_from_slice(&self.to_ne_bytes());
            }

            #[cfg(test)]
            fn require(c_type: &str, assertions: &mut Assertions) {
                assertions.require(c_type, &format!("IS_INTEGER<$> && sizeof($) == {}", Self::SIZE));
            }
        }
    )*};
}

integers!(u8, i16, u16, u32, i32, u64, usize);

impl Argument for bool {
    const SIZE: usize = 1;
    const ALIGN: usize = 1;

    fn write(&self, bytes: &mut Vec<u8>) {
        bytes.push(u8::from(*self));
    }

    #[cfg(test)]
    fn require(c_type: &str, assertions: &mut Assertions) {
        assertions.require(c_type, "SAME<$, bool>");
    }
}

impl<T: Scalar> Argument for T {
    const SIZE: usize = size_of::<T>();
    /// A kernel loads a complex number whole.
    const ALIGN: usize = Self::SIZE;

    fn write(&self, bytes: &mut Vec<u8>) {
        bytes.extend_from_slice(bytemuck::bytes_of(self));
    }

    #[cfg(test)]
    fn require(c_type: &str, assertions: &mut Assertions) {
        assertions.require(c_type, &format!("SAME<$, {}>", T::C_NAME));
    }
}

impl<A: Argument, const LEN: usize> Argument for [A; LEN] {
    const SIZE: usize = LEN * A::SIZE;
    const ALIGN: usize = A::ALIGN;

    fn write(&self, bytes: &mut Vec<u8>) {
        self.iter().for_each(|element| element.write(bytes));
    }

    #[cfg(test)]
    fn require(c_type: &str, assertions: &mut Assertions) {
        assertions.require(c_type, &format!("Array<$>::LEN == {LEN}"));
        A::require(&format!("Array<{c_type}>::Element"), assertions);
    }
}

/// Lets a reference stand for its value, so that several launches can take one argument. A blanket implementation
/// would overlap with the one for `Scalar`.
macro_rules! by_reference {
    ([$($generics:tt)*] $type:ty) => {
        impl<$($generics)*> Argument for &$type {
            const SIZE: usize = <$type as Argument>::SIZE;
            const ALIGN: usize = <$type as Argument>::ALIGN;

            fn write(&self, bytes: &mut Vec<u8>) {
                <$type as Argument>::write(self, bytes);
            }

            #[cfg(test)]
            fn require(c_type: &str, assertions: &mut $crate::backend::cuda::signature::Assertions) {
                <$type as Argument>::require(c_type, assertions);
            }
        }
    };
}
pub(crate) use by_reference;

by_reference!([E: Argument] In<'_, E>);
by_reference!([E: Argument] Out<'_, E>);
by_reference!([T: Scalar] Numbers<T>);

impl<E: Argument> Argument for In<'_, E> {
    const SIZE: usize = u64::SIZE;
    const ALIGN: usize = u64::ALIGN;

    fn write(&self, bytes: &mut Vec<u8>) {
        self.address.write(bytes);
    }

    #[cfg(test)]
    fn require(c_type: &str, assertions: &mut Assertions) {
        assertions.require(c_type, "Pointer<$>::IS_CONST");
        E::require(&format!("Pointer<{c_type}>::Element"), assertions);
    }
}

impl<E: Argument> Argument for Out<'_, E> {
    const SIZE: usize = u64::SIZE;
    const ALIGN: usize = u64::ALIGN;

    fn write(&self, bytes: &mut Vec<u8>) {
        self.address.write(bytes);
    }

    #[cfg(test)]
    fn require(c_type: &str, assertions: &mut Assertions) {
        E::require(&format!("Pointer<{c_type}>::Element"), assertions);
    }
}

/// A parameter that is a struct of arrays whose lengths a specialisation decides. It cannot be a field. Tests
/// check only its alignment, so fill it from the same sizes that the specialisation is given.
pub(crate) struct Numbers<T>(pub(crate) Vec<T>);

impl<T: Scalar> Argument for Numbers<T> {
    const SIZE: usize = panic!("its length is known only at run time");
    const ALIGN: usize = align_of::<T>();

    fn write(&self, bytes: &mut Vec<u8>) {
        bytes.extend_from_slice(bytemuck::cast_slice(&self.0));
    }

    #[cfg(test)]
    fn require(c_type: &str, assertions: &mut Assertions) {
        assertions.require(c_type, &format!("__is_class($) && alignof($) == alignof({})", T::C_NAME));
    }
}
