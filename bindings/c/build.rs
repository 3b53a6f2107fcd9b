//! Gives the library the name that programs record, which is the one that `make install` gives its file.

fn main() {
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "linux") {
        println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libcudirect.so.0");
    }
}
