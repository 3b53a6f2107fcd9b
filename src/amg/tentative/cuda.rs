use super::{DEPENDENT, Tentative};
use crate::amg::entries::source;
use crate::backend::Buffer;
use crate::backend::cuda::{Call, Source};
use crate::csr::Teams;
use crate::error::Result;

const KERNELS: Source = source!("tentative.cu");

pub(super) fn fit(
    call: &Call,
    tentative: &Tentative,
    modes: &Buffer<f64>,
    out: [&mut Buffer<f64>; 2],
) -> Result<()> {
    let Tentative { pattern, members, block, modes: k } = tentative;
    let teams = Teams::with_lanes(members, members.mean_row_length() * block / 2);
    let (members, pattern, sizes) =
        (teams.record(call), Teams::new(pattern).record(call), [*block as u32, *k as u32]);
    let (modes, [values, coarse]) = (call.read(modes), out.map(|out| call.write(out)));
    // SAFETY: every member's rows have `k` entries in the pattern, and both sets of modes have `k` columns.
    unsafe {
        call.launch::<f64>(
            &KERNELS,
            "fit",
            teams.grid(),
            &[&members, &pattern, &sizes, &DEPENDENT, &modes, &values, &coarse],
        )
    }
}
