//! Refuses a GPU, a driver and a compiler that do not go together, before a kernel fails obscurely.

use crate::error::{Error, Result};

/// Major and minor.
pub(super) type Version = (i32, i32);

/// Graphs that loop came with it.
const OLDEST_CUDA: Version = (12, 4);

/// NVRTC compiles for the `known` compute capabilities.
pub(super) fn check(gpu: Version, driver: Version, nvrtc: Version, known: &[Version]) -> Result<()> {
    let show = |(major, minor): Version| format!("{major}.{minor}");
    let oldest_gpu = if nvrtc.0 >= 13 { (7, 5) } else { (7, 0) };
    let fault = if driver.min(nvrtc) < OLDEST_CUDA {
        format!("CUDA {} or later is needed", show(OLDEST_CUDA))
    } else if nvrtc.0 > driver.0 {
        format!("update the driver, or leave only the libraries of CUDA {} on the library path", driver.0)
    } else if gpu < oldest_gpu {
        "the compute capability must be at least 7.0, or 7.5 with CUDA 13".to_owned()
    } else if !known.contains(&gpu) {
        let newest = known.iter().max().map_or("none".to_owned(), |&newest| show(newest));
        format!(
            "this NVRTC does not know the GPU (the newest that it knows is {newest}); put a newer one first on the library path"
        )
    } else {
        return Ok(());
    };
    let [gpu, driver, nvrtc] = [gpu, driver, nvrtc].map(show);
    Err(Error::Library(format!(
        "the GPU has compute capability {gpu}, its driver serves CUDA {driver} and NVRTC is {nvrtc}: {fault}"
    )))
}

#[cfg(test)]
mod tests {
    use super::check;

    const KNOWN: [(i32, i32); 5] = [(7, 0), (7, 5), (9, 0), (10, 0), (12, 0)];

    #[test]
    fn a_misfit_is_named() {
        for (gpu, driver, nvrtc) in
            [((7, 0), (12, 4), (12, 9)), ((9, 0), (13, 0), (12, 4)), ((12, 0), (13, 0), (13, 2))]
        {
            check(gpu, driver, nvrtc, &KNOWN).unwrap();
        }
        for (gpu, driver, nvrtc, advice) in [
            ((9, 0), (12, 2), (12, 4), "CUDA 12.4 or later"),
            ((9, 0), (13, 0), (11, 8), "NVRTC is 11.8: CUDA 12.4 or later"),
            ((9, 0), (12, 8), (13, 0), "update the driver"),
            ((6, 1), (12, 8), (12, 8), "at least 7.0"),
            ((7, 0), (13, 0), (13, 0), "7.5 with CUDA 13"),
            ((10, 3), (13, 0), (12, 8), "does not know the GPU"),
            ((12, 1), (13, 0), (12, 8), "a newer one"),
        ] {
            let message = check(gpu, driver, nvrtc, &KNOWN).unwrap_err().to_string();
            assert!(message.contains(advice), "{message}");
        }
    }
}
