//! What only Linux's dynamic loader can do for us.

use std::ffi::{CStr, OsStr};
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// The loaded file that holds this address.
pub(super) fn file_of(address: *const ()) -> Option<PathBuf> {
    // SAFETY: `dladdr` takes any address. If it succeeds, the name is a C string that lives as long as the library.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        let found = libc::dladdr(address.cast(), &mut info) != 0 && !info.dli_fname.is_null();
        found.then(|| OsStr::from_bytes(CStr::from_ptr(info.dli_fname).to_bytes()).into())
    }
}

/// Makes `name` stand for the loaded library `target` in this process, if it can.
///
/// The loader answers a name with a loaded library of that soname before it searches, and looks symbols up in a
/// library's dependencies too. So an empty library with the soname `name` that needs `target` is such an alias.
pub(super) fn alias(name: &str, target: &str) {
    let make = || {
        // SAFETY: the name is a C string, and a new descriptor has no other owner.
        let mut file = match unsafe { libc::memfd_create(c"alias".as_ptr(), libc::MFD_CLOEXEC) } {
            ..0 => return Err(io::Error::last_os_error()),
            // SAFETY: as above.
            descriptor => unsafe { File::from_raw_fd(descriptor) },
        };
        file.write_all(&empty_library(name, target)?)?;
        let library =
            super::open(&format!("/proc/self/fd/{}", file.as_raw_fd())).map_err(io::Error::other)?;
        Ok((library, file))
    };
    // Both stay for good: the loader would take a later file with the same descriptor for this one.
    std::mem::forget(make());
}

/// A 64-bit ELF library without code or symbols. The numbers are those of the System V ABI.
fn empty_library(soname: &str, needed: &str) -> io::Result<Vec<u8>> {
    // Where the parts start: three program headers, seven dynamic entries, the null symbol, its hash table, the names.
    const PROGRAM: u64 = 64;
    const DYNAMIC: u64 = PROGRAM + 3 * 56;
    const SYMBOLS: u64 = DYNAMIC + 7 * 16;
    const HASH: u64 = SYMBOLS + 24;
    const NAMES: u64 = HASH + 16;
    let names = format!("\0{soname}\0{needed}\0");
    let len = NAMES + names.len() as u64;

    // This program's own header has the right class, byte order, machine and flags.
    let mut out = vec![0; PROGRAM as usize];
    File::open("/proc/self/exe")?.read_exact(&mut out)?;
    let mut set = |at: usize, bytes: &[u8]| out[at..][..bytes.len()].copy_from_slice(bytes);
    set(16, &libc::ET_DYN.to_ne_bytes());
    // No entry point, the program headers, and no sections.
    set(24, [0, PROGRAM, 0].map(u64::to_ne_bytes).as_flattened());
    set(56, [3, 0, 0, 0].map(u16::to_ne_bytes).as_flattened());

    // Without the last, the loader would make the stack executable.
    for (kind, start, size, alignment) in [
        (libc::PT_LOAD, 0, len, 1 << 16),
        (libc::PT_DYNAMIC, DYNAMIC, SYMBOLS - DYNAMIC, 8),
        (libc::PT_GNU_STACK, 0, 0, 16),
    ] {
        out.extend([kind, libc::PF_R | libc::PF_W].map(u32::to_ne_bytes).as_flattened());
        out.extend([start, start, start, size, size, alignment].map(u64::to_ne_bytes).as_flattened());
    }
    // DT_SONAME, DT_NEEDED, DT_HASH, DT_STRTAB, DT_SYMTAB, DT_STRSZ and DT_NULL.
    let dynamic = [
        [14, 1],
        [1, 2 + soname.len() as u64],
        [4, HASH],
        [5, NAMES],
        [6, SYMBOLS],
        [10, names.len() as u64],
        [0, 0],
    ];
    out.extend(dynamic.as_flattened().iter().flat_map(|word| word.to_ne_bytes()));
    out.resize(HASH as usize, 0);
    // One bucket and one chain, both empty.
    out.extend([1, 1, 0, 0].map(u32::to_ne_bytes).as_flattened());
    out.extend(names.as_bytes());
    Ok(out)
}

#[cfg(test)]
mod tests {
    use crate::{address, location, open};

    #[test]
    fn an_alias_answers_with_the_symbols_of_its_target() {
        let real = open("libm.so.6").unwrap();
        assert!(open("libcudirect-alias.so").is_err());
        super::alias("libcudirect-alias.so", "libm.so.6");
        let alias = open("libcudirect-alias.so").unwrap();
        assert_eq!(address(&alias, "cos"), address(&real, "cos"));
        assert!(location(&alias, "cos").unwrap().ends_with("libm.so.6"));
    }
}
