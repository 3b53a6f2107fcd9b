//! Tests, without a GPU, that kernels take what their Rust declarations say.
//!
//! The declarations become `static_assert`s after the source, which NVRTC then compiles.

use std::fmt::Write;

use super::argument::Argument;
use super::compile::{Architecture, Recipe};
use super::source::Instance;
use crate::error::Result;

/// What a declaration says of a parameter, or of a field.
pub(crate) struct Field {
    name: &'static str,
    align: usize,
    require: fn(&str, &mut Assertions),
    size: usize,
}

impl Field {
    pub(crate) fn of<A: Argument>(name: &'static str) -> Self {
        Self { size: A::SIZE, ..Self::parameter::<A>(name) }
    }

    /// Its size does not matter, as the driver places the parameters.
    pub(crate) fn parameter<A: Argument>(name: &'static str) -> Self {
        Self { name, align: A::ALIGN, require: A::require, size: 0 }
    }
}

#[derive(Default)]
pub(crate) struct Assertions {
    text: String,
    /// The kernel, the parameter and the fields that lead to the type at hand.
    path: Vec<&'static str>,
    /// Whether that type is a derived class, of which only the base is being compared.
    in_base: bool,
}

impl Assertions {
    /// In `condition`, `$` stands for the type.
    pub(crate) fn require(&mut self, c_type: &str, condition: &str) {
        let (check, path) = (condition.replace('$', c_type), self.path.join("."));
        _ = writeln!(self.text, "static_assert({check}, \"{path}: Rust expects {condition}\");");
    }

    pub(crate) fn require_struct(&mut self, c_type: &str, size: usize, fields: &[Field]) {
        if !std::mem::take(&mut self.in_base) {
            self.require(c_type, &format!("sizeof($) == {size}"));
        }
        let mut end = 0_usize;
        for &Field { name, align, require, size } in fields {
            let offset = end.next_multiple_of(align);
            self.path.push(name);
            if name == "base" && offset == 0 {
                self.in_base = true;
                require(c_type, self);
            } else {
                self.require(c_type, &format!("__INTADDR__(&(($*)0)->{name}) == {offset}"));
                require(&format!("Plain<decltype((({c_type}*)0)->{name})>::Type"), self);
            }
            self.path.pop();
            end = offset + size;
        }
    }

    pub(crate) fn require_kernel(&mut self, kernel: &'static str, parameters: &[Field]) {
        let function = format!("decltype(&::{kernel})");
        self.path = vec![kernel];
        self.require(&function, &format!("PARAMETERS<$> == {}", parameters.len()));
        for (index, parameter) in parameters.iter().enumerate() {
            self.path = vec![kernel, parameter.name];
            (parameter.require)(&format!("Parameter<{function}, {index}>::Type"), self);
        }
    }

    fn compile(&self, instance: Instance, defines: &str, architecture: Architecture) -> Result<Vec<u8>> {
        let (main_file, traits) = (instance.main_file(defines), include_str!("signature.cuh"));
        let text = format!("{main_file}namespace signature {{\n{traits}{}}}\n", self.text);
        Recipe::new(instance.source.name(), text, instance.files(), architecture)?.compile()
    }

    /// Panics with NVRTC's log unless the source compiles and all assertions hold.
    pub(crate) fn check(&self, instance: Instance, defines: &str, architecture: Architecture) {
        let code = self.compile(instance, defines, architecture).unwrap_or_else(|error| panic!("{error}"));
        assert!(code.starts_with(b"\x7fELF"));
    }
}

mod tests {
    use super::{Assertions, Field};
    use crate::backend::cuda::{In, Instance, Out, Source, device_struct};

    static SOURCE: Source = Source {
        path: "sample.cu",
        text: "struct Range { unsigned begin; usize end; }; KERNEL sample(Range range, real* x) {}",
        headers: &[],
    };

    device_struct! { struct Right { begin: u32, end: usize } }
    device_struct! { struct Swapped { end: usize, begin: u32 } }
    device_struct! { struct Narrow { begin: u32, end: u32 } }

    #[test]
    #[ignore = "needs NVRTC"]
    fn a_wrong_declaration_is_named() {
        let outcome = |parameters: &[Field]| {
            let mut assertions = Assertions::default();
            assertions.require_kernel("sample", parameters);
            let instance = Instance { source: &SOURCE, types: &[("real", "float")] };
            assertions
                .compile(instance, "", (9, 0))
                .map_or_else(|error| error.to_string(), |_| "fits".to_owned())
        };
        let (range, x) = (|| Field::of::<Right>("range"), || Field::of::<Out<f32>>("x"));
        assert_eq!(outcome(&[range(), x()]), "fits");
        for (parameters, place) in [
            (vec![range()], "sample: "),
            (vec![Field::of::<Swapped>("range"), x()], "sample.range.end: "),
            (vec![Field::of::<Narrow>("range"), x()], "sample.range.end: "),
            (vec![range(), Field::of::<Out<f64>>("x")], "sample.x: "),
            (vec![range(), Field::of::<In<f32>>("x")], "sample.x: "),
            (vec![range(), Field::of::<Out<u32>>("x")], "sample.x: "),
        ] {
            let log = outcome(&parameters);
            assert!(log.contains(&format!("failed with \"{place}")), "{log}");
        }
    }
}
