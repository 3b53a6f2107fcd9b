use super::Right;
use crate::amg::entries::{Entries, source};
use crate::amg::patterns::scan;
use crate::backend::Buffer;
use crate::backend::cuda::{Call, Grid, Record, Source};
use crate::csr::{Pattern, Teams};
use crate::error::Result;
use crate::handle::Handle;
use crate::real::Real;

const KERNELS: Source = source!("multiply.cu", "../lists.cuh");
/// The most blocks that have a bitmap, and the most words in all of them.
const BITMAPS: [usize; 2] = [1024, 1 << 24];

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
    /// So many blocks each have a bit for every column.
    Bitmaps(usize, Buffer<u32>),
}

pub(super) fn pattern(
    call: &Call,
    handle: &Handle,
    a: &Pattern,
    marks: Option<&Buffer<u8>>,
    b: &Pattern,
) -> Result<(Buffer<u32>, Buffer<u32>)> {
    let (zeros, words) = (|len| Buffer::zeros(handle.context(), len), b.shape.1.div_ceil(32).max(1));
    // Without `indices`, this counts and lists the rows that do not fit in `left`, after their number.
    let run = |tier: &mut Tier,
               offsets: &mut Buffer<u32>,
               indices: Option<&mut Buffer<u32>>,
               left: Option<&mut Buffer<u32>>| {
        let (kernel, lanes, grid, bitmaps) = match &mut tier.method {
            Method::Tables(lanes) => ("by_table", *lanes, Grid::Threads(tier.count * *lanes), None),
            Method::Bitmaps(blocks, bits) => ("by_bitmap", 32, Grid::Blocks(*blocks), Some(bits)),
        };
        let lists = [call.read_if(marks), call.read_if(tier.rows.as_ref()), call.write(offsets)];
        let factors = Teams::with_lanes(a, lanes).record(call).and(Teams::new(b).record(call));
        let job = factors.and(Record::new(lists, [tier.count, words]));
        let (indices, left, bitmaps) = (call.write_if(indices), call.write_if(left), call.write_if(bitmaps));
        // SAFETY: the patterns are valid and fit each other, and each list has room for all of its tier's rows.
        unsafe { call.launch::<f64>(&KERNELS, kernel, grid, &[&job, &indices, &left, &bitmaps]) }
    };

    let lanes = Teams::with_lanes(a, Teams::new(a).lanes().max(b.mean_row_length()).max(4)).lanes();
    let (mut offsets, mut tiers) = (zeros(a.shape.0 + 1)?, Vec::new());
    let mut next = Some(Tier { rows: None, count: a.shape.0, method: Method::Tables(lanes) });
    while let Some(mut tier) = next.take() {
        let mut left = zeros(tier.count + 1)?;
        run(&mut tier, &mut offsets, None, Some(&mut left))?;
        let count = left.get(0)? as usize;
        if count > 0 {
            let blocks = count.min(BITMAPS[0]).min(BITMAPS[1].div_ceil(words));
            let method = match tier.method {
                Method::Tables(..32) => Method::Tables(32),
                _ => Method::Bitmaps(blocks, zeros(blocks * words)?),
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
    let (kernel, grid) = if b.single {
        ("multiply_by_single", Teams::new(a.pattern).grid())
    } else {
        ("multiply", teams.grid())
    };
    let (a, b_values, b, c) =
        (a.record(call), call.read(b.values), Teams::new(b.pattern).record(call), teams.record(call));
    // SAFETY: `c` holds the columns of the product and no others, and each matrix has its values.
    unsafe { call.launch::<V>(&KERNELS, kernel, grid, &[&a, &b, &b_values, &c, &call.write(values)]) }
}
