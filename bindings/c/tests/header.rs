//! The header in the repository is the one that the sources give.

use std::path::Path;

#[test]
fn the_header_is_current() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let (config, file) =
        (cbindgen::Config::from_file(root.join("cbindgen.toml")).unwrap(), root.join("include/cudirect.h"));
    let bindings =
        cbindgen::Builder::new().with_config(config).with_src(root.join("src/lib.rs")).generate().unwrap();
    if std::env::var_os("CUDIRECT_WRITE_HEADER").is_some() {
        bindings.write_to_file(&file);
    }
    let mut generated = Vec::new();
    bindings.write(&mut generated);
    assert!(std::fs::read(file).unwrap() == generated, "run `make header` in bindings/c");
}
