//! The few calls of NVRTC that we need. cudarc's bindings do not know all of its file names.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr::null_mut;
use std::sync::OnceLock;

use cudirect_loader as loader;

use crate::error::{Error, Result};

type Program = *mut c_void;
type Status = c_int;

cudirect_loader::bind! {
    pub(super) struct Nvrtc in Nvrtc;
    version = nvrtcVersion(*mut c_int, *mut c_int) -> Status;
    error_text = nvrtcGetErrorString(Status) -> *const c_char;
    architecture_count = nvrtcGetNumSupportedArchs(*mut c_int) -> Status;
    architectures = nvrtcGetSupportedArchs(*mut c_int) -> Status;
    create = nvrtcCreateProgram(*mut Program, *const c_char, *const c_char, c_int, *const *const c_char, *const *const c_char) -> Status;
    compile = nvrtcCompileProgram(Program, c_int, *const *const c_char) -> Status;
    code_size = nvrtcGetCUBINSize(Program, *mut usize) -> Status;
    code = nvrtcGetCUBIN(Program, *mut c_char) -> Status;
    log_size = nvrtcGetProgramLogSize(Program, *mut usize) -> Status;
    log = nvrtcGetProgramLog(Program, *mut c_char) -> Status;
    destroy = nvrtcDestroyProgram(*mut Program) -> Status;
}

impl Nvrtc {
    pub(super) fn load() -> Result<&'static Self> {
        // The file may be replaced while this process goes on with the old code.
        Ok(Self::open().inspect(|nvrtc| _ = nvrtc.stamp())?)
    }

    /// Major and minor.
    pub(super) fn version(&self) -> Result<(i32, i32)> {
        let (mut major, mut minor) = (0, 0);
        // SAFETY: it writes two numbers.
        self.check(unsafe { (self.version)(&mut major, &mut minor) }).map_err(Error::Library)?;
        Ok((major, minor))
    }

    /// What tells this build from any other. Patch releases have the same version, and emit other code.
    pub(super) fn stamp(&self) -> Option<&'static str> {
        static STAMP: OnceLock<Option<String>> = OnceLock::new();
        let stamp = || {
            let file =
                loader::file_of(loader::Name::Nvrtc, &self.library, "nvrtcVersion")?.canonicalize().ok()?;
            let facts = file.metadata().ok()?;
            Some(format!("{file:?}, {} bytes, {:?}", facts.len(), facts.modified().ok()?))
        };
        STAMP.get_or_init(stamp).as_deref()
    }

    /// The compute capabilities that it compiles for.
    pub(super) fn architectures(&self) -> Result<Vec<(i32, i32)>> {
        let mut count = 0;
        // SAFETY: the first call writes one number, and the second so many.
        let numbers = unsafe {
            self.check((self.architecture_count)(&mut count)).map_err(Error::Library)?;
            let mut numbers = vec![0; count.max(0) as usize];
            self.check((self.architectures)(numbers.as_mut_ptr())).map_err(Error::Library)?;
            numbers
        };
        Ok(numbers.into_iter().map(|number| (number / 10, number % 10)).collect())
    }

    /// The machine code of `text`, or what is wrong with it. It may include `headers`, which are names with texts.
    pub(super) fn compile(
        &self,
        text: &str,
        headers: &[(&str, &str)],
        options: &[String],
    ) -> Result<Vec<u8>, String> {
        let (names, texts): (Vec<&str>, Vec<&str>) = headers.iter().copied().unzip();
        let (text, options) = (CStrings::new(&[text])?, CStrings::new(options)?);
        let (names, texts, mut program) = (CStrings::new(&names)?, CStrings::new(&texts)?, null_mut());
        // SAFETY: the strings outlive the program, which is destroyed once and last. Each array has the size that
        // NVRTC states.
        unsafe {
            self.check((self.create)(
                &mut program,
                text.pointers[0],
                c"main.cu".as_ptr(),
                headers.len() as c_int,
                texts.pointers.as_ptr(),
                names.pointers.as_ptr(),
            ))?;
            let fetch = |size: unsafe extern "C" fn(_, _) -> _, content: unsafe extern "C" fn(_, _) -> _| {
                let mut len = 0;
                self.check(size(program, &raw mut len))?;
                let mut bytes = vec![0_u8; len];
                self.check(content(program, bytes.as_mut_ptr().cast())).map(|()| bytes)
            };
            let compiled = self.check((self.compile)(
                program,
                options.pointers.len() as c_int,
                options.pointers.as_ptr(),
            ));
            let code = compiled.and_then(|()| fetch(self.code_size, self.code)).map_err(|error| {
                let log = fetch(self.log_size, self.log).unwrap_or_default();
                format!("{error}\n{}", String::from_utf8_lossy(&log).trim_end_matches('\0'))
            });
            (self.destroy)(&mut program);
            code
        }
    }

    fn check(&self, status: Status) -> Result<(), String> {
        if status == 0 {
            return Ok(());
        }
        // SAFETY: NVRTC returns a static text for any status.
        Err(unsafe { CStr::from_ptr((self.error_text)(status)) }.to_string_lossy().into_owned())
    }
}

/// An array of strings as C takes it.
struct CStrings {
    pointers: Vec<*const c_char>,
    _owned: Vec<CString>,
}

impl CStrings {
    fn new(texts: &[impl AsRef<str>]) -> Result<Self, String> {
        let owned: Result<Vec<_>, _> = texts.iter().map(|text| CString::new(text.as_ref())).collect();
        let owned = owned.map_err(|error| error.to_string())?;
        Ok(Self { pointers: owned.iter().map(|text| text.as_ptr()).collect(), _owned: owned })
    }
}
