use super::{Operands, Sweep};
use crate::backend::cuda::{BLOCK, Call, Grid, Source};
use crate::error::Result;
use crate::real::Real;

const KERNELS: Source = Source { name: "sweep.cu", text: include_str!("sweep.cu") };

/// Below this many points, columns leave too few threads to hide the latency.
const COLUMNS_FROM: usize = 1 << 18;
/// Planes in a column. Each column reads two more.
const DEPTH: usize = 16;

pub(super) fn sweep<T: Real>(
    call: &Call,
    sweep: &Sweep<T>,
    Operands { out, x, b, dot }: Operands<T>,
) -> Result<()> {
    let ([nx, ny, nz], points) = (sweep.size, out.len());
    let size = sweep.size.map(|len| len as u32);
    let by_columns = sweep.uniform && x.is_some() && points >= COLUMNS_FROM;
    let (out, x, b, dot) = (call.write(out), call.read_if(x), call.read_if(b), call.write_if(dot));
    // SAFETY: each vector has an entry for every point, whose number fits 31 bits, and the kernels
    // skip neighbours outside the box.
    unsafe {
        if by_columns {
            let blocks = Grid::Blocks((nx * ny).div_ceil(BLOCK) * nz.div_ceil(DEPTH));
            call.launch::<T>(
                &KERNELS,
                "by_columns",
                blocks,
                &[&size, &(DEPTH as u32), &sweep.table[0], &out, &x, &b, &call.partials(), &dot],
            )
        } else {
            call.launch::<T>(
                &KERNELS,
                "by_points",
                Grid::Threads(points),
                &[&size, &sweep.table, &out, &x, &b, &call.partials(), &dot],
            )
        }
    }
}
