use super::{Operands, Sweep};
use crate::backend::Buffer;
use crate::backend::cpu::{PIECE, for_pieces, reduce};
use crate::grid::weights::{class_of, neighbour, position};
use crate::real::Real;

pub(super) fn sweep<T: Real>(sweep: &Sweep<T>, Operands { out, x, b, dot }: Operands<T>) {
    let (out, x, b) = (out.host_mut(), x.map(Buffer::host), b.map(Buffer::host));
    let nx = sweep.size[0];
    for_pieces(out, nx * (PIECE / 4).div_ceil(nx), |first, part| {
        for (start, line) in (first..).step_by(nx).zip(part.chunks_mut(nx)) {
            sweep_line(sweep, line, start, x, b);
        }
    });
    if let (Some(dot), Some(x)) = (dot, x) {
        dot.host_mut()[0] = reduce(0..out.len(), &|i| x[i].widen() * out[i].widen(), |a, b| a + b);
    }
}

/// Works on whole lines along x, which the compiler turns into vector instructions.
fn sweep_line<T: Real>(sweep: &Sweep<T>, line: &mut [T], start: usize, x: Option<&[T]>, b: Option<&[T]>) {
    let (point, last) = (position(sweep.size, start), line.len() - 1);
    let class = class_of(sweep.size, point);
    let (inner, end) = (&sweep.table[class], &sweep.table[class | 1]);
    match b {
        Some(b) => {
            line.iter_mut().zip(&b[start..]).for_each(|(out, &b)| *out = inner[27] * b);
            line[last] = end[27] * b[start + last];
        }
        None => line.fill(T::zero()),
    }
    let Some(x) = x else { return };
    for k in (1..27).step_by(3) {
        let Some(from) = neighbour(sweep.size, point, k) else { continue };
        let source = &x[from..=from + last];
        let (before, at, after) = (inner[k - 1], inner[k], inner[k + 1]);
        line[last] += end[k] * source[last];
        if last == 0 {
            continue;
        }
        line[last] += end[k - 1] * source[last - 1];
        line[0] += at * source[0] + after * source[1];
        if [before, at, after] != [T::zero(); 3] {
            for (out, three) in line[1..last].iter_mut().zip(source.windows(3)) {
                *out += before * three[0] + at * three[1] + after * three[2];
            }
        }
    }
}
