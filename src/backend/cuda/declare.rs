//! Declares kernels as Rust functions, so that the compiler checks each launch.

/// Makes `mod kernel`, with one function for each kernel of a file. The function takes the `Call`, the `Grid` and then
/// the declared parameters, and enqueues the kernel. It is unsafe, as the kernel must stay inside its arrays.
///
/// ```text
/// kernels! {
///     source!("scale.cu", TEAMS), [real = T];
///     fn scale(n: usize, y: &Out<T>, d: &In<T>);
///     fn squares | roots(n: usize, y: &Out<T>);
/// }
/// unsafe { kernel::scale::<T>(call, Grid::Threads(n), n, &call.write(y), &call.read(d)) }
/// ```
///
/// The brackets give each type that the file leaves open its type parameter: `real`, or `scalar` where it may be
/// complex too. A test that needs only NVRTC compares the declarations with the file. If that needs definitions, write
/// `specialised` before `source!`, make its kernels by `call.specialise(kernel::instance::<T>(), ..)`, and call
/// `kernel::check::<T>(defines, architecture)` in a test.
macro_rules! kernels {
    (specialised $source:expr, $types:tt; $($declarations:tt)*) => {
        $crate::backend::cuda::kernels!(@module $source, $types, {} $($declarations)*);
    };
    // The parameters become one token tree, which can then be repeated for each name.
    (@module $source:expr, $types:tt, $test:tt $($(#[$note:meta])* fn $($name:ident)|+ ($($parameters:tt)*);)*) => {
        $crate::backend::cuda::kernels!(@items $source, $types, $test $([$($name)+] ($($parameters)*))*);
    };
    (@items $source:expr, $types:tt, {$($test:tt)*} $([$($name:ident)+] $parameters:tt)*) => {
        mod kernel {
            #[allow(unused_imports, reason = "not every file needs all of them")]
            use {super::*, $crate::backend::cuda::{In, Out, source}};

            static SOURCE: $crate::backend::cuda::Source = $source;

            $crate::backend::cuda::kernels!(@instance $types);
            $($($crate::backend::cuda::kernels!(@launcher $name $types $parameters);)+)*
            $crate::backend::cuda::kernels!(@check $types $($($name $parameters)+)*);
            $($test)*
        }
    };
    (@instance [$($c_name:ident = $generic:ident),*]) => {
        pub(super) fn instance<$($generic: $crate::scalar::Scalar),*>() -> $crate::backend::cuda::Instance {
            let types = const { &[$((stringify!($c_name), $generic::C_NAME)),*] };
            $crate::backend::cuda::Instance { source: &SOURCE, types }
        }
    };
    (@launcher $name:ident [$($c_name:ident = $generic:ident),*] ($($parameter:ident: $type:ty),* $(,)?)) => {
        #[inline(never)]
        #[allow(clippy::too_many_arguments, reason = "they are the kernel's")]
        pub(super) unsafe fn $name<$($generic: $crate::scalar::Scalar),*>(
            call: &$crate::backend::cuda::Call,
            grid: $crate::backend::cuda::Grid,
            $($parameter: $type),*
        ) -> $crate::error::Result<()> {
            let mut bytes = call.argument_bytes();
            let starts = [$($crate::backend::cuda::argument::append(&mut bytes, &$parameter)),*];
            // SAFETY: a test compares the declaration with the kernel, and the caller vouches for the arrays.
            unsafe { call.launch(instance::<$($generic),*>(), stringify!($name), grid, &bytes, &starts) }
        }
    };
    (@check [$($c_name:ident = $generic:ident),*] $($name:ident ($($parameter:ident: $type:ty),* $(,)?))*) => {
        #[cfg(test)]
        pub(super) fn check<$($generic: $crate::scalar::Scalar),*>(defines: &str, architecture: (i32, i32)) {
            use $crate::backend::cuda::signature::{Assertions, Field};
            let mut assertions = Assertions::default();
            $(assertions.require_kernel(stringify!($name), &[$(Field::parameter::<$type>(stringify!($parameter))),*]);)*
            assertions.check(instance::<$($generic),*>(), defines, architecture);
        }
    };
    (@cases []) => {
        check("", (9, 0));
    };
    (@cases [scalar = $only:ident]) => {
        $crate::backend::cuda::kernels!(@cases [real = $only]);
        check::<num_complex::Complex64>("", (9, 0));
        check::<num_complex::Complex32>("", (7, 5));
    };
    (@cases [scalar = $first:ident, $other:ident = $second:ident]) => {
        $crate::backend::cuda::kernels!(@cases [real = $first, $other = $second]);
        check::<num_complex::Complex64, num_complex::Complex64>("", (9, 0));
        check::<num_complex::Complex64, num_complex::Complex32>("", (8, 0));
        check::<num_complex::Complex32, num_complex::Complex32>("", (7, 5));
    };
    (@cases [$real:ident = $only:ident]) => {
        check::<f64>("", (9, 0));
        check::<f32>("", (7, 5));
    };
    (@cases [$real:ident = $first:ident, $other:ident = $second:ident]) => {
        check::<f64, f64>("", (9, 0));
        check::<f64, f32>("", (8, 0));
        check::<f32, f32>("", (7, 5));
    };
    ($source:expr, $types:tt; $($declarations:tt)*) => {
        $crate::backend::cuda::kernels!(@module $source, $types, {
            #[test]
            #[ignore = "needs NVRTC"]
            fn take_what_is_declared() {
                $crate::backend::cuda::kernels!(@cases $types);
            }
        } $($declarations)*);
    };
}
pub(crate) use kernels;
