//! Files of CUDA C++, and what a compilation adds to them.

use std::fmt::Write;

use super::launch::{BLOCK, MOST_BLOCKS, MOST_SUMS};

/// A file of kernels or a header, made by [`source!`].
pub(crate) struct Source {
    pub(crate) path: &'static str,
    pub(crate) text: &'static str,
    /// The headers that it may `#include`, by their file names. Their own headers come along.
    pub(crate) headers: &'static [&'static Source],
}

/// The [`Source`] of a file beside the caller's, given the statics of the headers that it includes.
macro_rules! source {
    ($path:literal $(, $header:path)*) => {
        $crate::backend::cuda::Source { path: $path, text: include_str!($path), headers: &[$(&$header),*] }
    };
}
pub(crate) use source;

static PRELUDE: Source = source!("prelude.cuh", SCALAR);
static SCALAR: Source = source!("scalar.cuh");

impl Source {
    pub(super) fn name(&self) -> &'static str {
        self.path.rsplit_once('/').map_or(self.path, |(_, name)| name)
    }

    fn collect(&'static self, files: &mut Vec<&'static Self>) {
        if !files.iter().any(|&file| std::ptr::eq(file, self)) {
            files.push(self);
            self.headers.iter().for_each(|header| header.collect(files));
        }
    }
}

/// A source with the C type for each name that it leaves open, such as `("real", "double")`.
#[derive(Clone, Copy)]
pub(crate) struct Instance {
    pub(crate) source: &'static Source,
    pub(crate) types: &'static [(&'static str, &'static str)],
}

/// An instance and its definitions. Sources are statics, so their addresses tell them apart.
pub(super) type Key = (usize, &'static [(&'static str, &'static str)], String);

impl Instance {
    pub(super) fn key(self, defines: &str) -> Key {
        (std::ptr::from_ref(self.source).addr(), self.types, defines.to_owned())
    }

    /// The text to compile. The prelude follows `defines`, so they may give its reductions another `BLOCK`.
    pub(super) fn main_file(self, defines: &str) -> String {
        let mut text = format!(
            "#define BLOCK {BLOCK}\n#define MOST_BLOCKS {MOST_BLOCKS}\n#define MOST_SUMS {MOST_SUMS}\n"
        );
        // Kernels on indices alone name no type, but the prelude needs one.
        let scalar = self.types.first().map_or("double", |first| first.1);
        text += "template <typename> struct Complex;\n";
        for (name, c_type) in [("scalar", scalar)].iter().chain(self.types) {
            _ = writeln!(text, "typedef {c_type} {name};");
        }
        format!("{text}{defines}\n#include \"{}\"\n#include \"{}\"\n", PRELUDE.name(), self.source.name())
    }

    /// The name and the text of each file that the main one includes.
    pub(super) fn files(self) -> Vec<(&'static str, &'static str)> {
        let mut files = Vec::new();
        PRELUDE.collect(&mut files);
        self.source.collect(&mut files);
        files.into_iter().map(|file| (file.name(), file.text)).collect()
    }
}
