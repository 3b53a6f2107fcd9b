use super::Right;
use crate::backend::Buffer;
use crate::backend::cuda::{Call, Grid, In, Out, device_struct, kernels};
use crate::csr::scan::{Bitmaps, SCAN_HEADER, scan};
use crate::csr::{DeviceEntries, DeviceTeams, ENTRIES_HEADER, Entries, Pattern, Teams};
use crate::error::Result;
use crate::handle::Handle;
use crate::real::Real;

kernels! {
    source!("multiply.cu", ENTRIES_HEADER, SCAN_HEADER), [real = V];
    fn by_table | by_bitmap(job: Job, indices: &Out<u32>, left: &Out<u32>, bitmaps: &Out<u32>);
    fn multiply | multiply_by_single(
        a: DeviceEntries<V>, b: DeviceTeams, b_values: &In<f64>, c: DeviceTeams, values: &Out<f64>,
    );
}

device_struct! {
    struct Job<'a> {
        a: DeviceTeams<'a>,
        b: DeviceTeams<'a>,
        marks: In<'a, u8>,
        list: In<'a, u32>,
        offsets: Out<'a, u32>,
        count: usize,
        words: usize,
    }
}

/// Rows that one kernel finds the columns of. Those too long for it are left to the next tier.
struct Tier {
    /// Absent in the first tier, which takes all.
    rows: Option<Buffer<u32>>,
    count: usize,
    method: Method,
}

enum Method {
    /// A team of so many lanes has a hash table in shared memory.
    Tables(usize),
    /// A block has a bit for every column.
    Bitmaps(Bitmaps),
}

pub(super) fn pattern(
    call: &Call,
    handle: &Handle,
    a: &Pattern,
    marks: Option<&Buffer<u8>>,
    b: &Pattern,
) -> Result<(Buffer<u32>, Buffer<u32>)> {
    let zeros = |len| Buffer::zeros(handle.context(), len);
    // Without `indices`, this only counts each row's columns, and lists in `left` the rows that are too long for the
    // tier.
    let run = |tier: &mut Tier,
               offsets: &mut Buffer<u32>,
               indices: Option<&mut Buffer<u32>>,
               left: Option<&mut Buffer<u32>>| {
        let (lanes, grid, words, bitmaps) = match &mut tier.method {
            Method::Tables(lanes) => (*lanes, Grid::Threads(tier.count * *lanes), 0, None),
            Method::Bitmaps(Bitmaps { blocks, words, bits }) => {
                (32, Grid::Blocks(*blocks), *words, Some(bits))
            }
        };
        let launch = if bitmaps.is_some() { kernel::by_bitmap::<f64> } else { kernel::by_table::<f64> };
        let job = Job {
            a: Teams::with_lanes(a, lanes).on_device(call),
            b: Teams::new(b).on_device(call),
            marks: call.read_if(marks),
            list: call.read_if(tier.rows.as_ref()),
            offsets: call.write(offsets),
            count: tier.count,
            words,
        };
        // SAFETY: the patterns are valid and fit each other, and each list has room for all of its tier's rows.
        unsafe {
            launch(call, grid, job, &call.write_if(indices), &call.write_if(left), &call.write_if(bitmaps))
        }
    };

    let lanes = Teams::with_lanes(a, Teams::new(a).lanes().max(b.mean_row_length()).max(4)).lanes();
    let (mut offsets, mut tiers) = (zeros(a.shape.0 + 1)?, Vec::new());
    let mut next = Some(Tier { rows: None, count: a.shape.0, method: Method::Tables(lanes) });
    while let Some(mut tier) = next.take() {
        let mut left = zeros(tier.count + 1)?;
        run(&mut tier, &mut offsets, None, Some(&mut left))?;
        let count = left.get(0)? as usize;
        if count > 0 {
            let method = match tier.method {
                Method::Tables(..32) => Method::Tables(32),
                _ => Method::Bitmaps(Bitmaps::new(handle, count, b.shape.1)?),
            };
            next = Some(Tier { rows: Some(left), count, method });
        }
        tiers.push(tier);
    }
    let mut indices = zeros(scan(handle, &mut offsets)?)?;
    for tier in &mut tiers {
        run(tier, &mut offsets, Some(&mut indices), None)?;
    }
    Ok((offsets, indices))
}

pub(super) fn values<V: Real>(
    call: &Call,
    a: Entries<V>,
    b: Right,
    c: &Pattern,
    values: &mut Buffer<f64>,
) -> Result<()> {
    let teams = Teams::with_lanes(c, (b.pattern.mean_row_length() / 2).max(c.mean_row_length() / 4).max(4));
    let launch = if b.single { kernel::multiply_by_single } else { kernel::multiply };
    let grid = if b.single { a.grid() } else { teams.grid() };
    let (b_values, b) = (call.read(b.values), Teams::new(b.pattern).on_device(call));
    // SAFETY: `c` holds the columns of the product and no others, and each matrix has its values.
    unsafe { launch(call, grid, a.on_device(call), b, &b_values, teams.on_device(call), &call.write(values)) }
}
