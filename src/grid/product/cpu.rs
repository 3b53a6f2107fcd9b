use super::Operands;
use crate::backend::Buffer;
use crate::backend::cpu::{self, PIECE, for_pieces};
use crate::grid::coefficients::Coefficients;
use crate::grid::stencil::{offset, shift};
use crate::grid::stored::Stored;
use crate::grid::weights::{class_of, neighbour, position};
use crate::real::Real;

pub(super) fn run<T: Real>(a: &Coefficients<T>, Operands { out, x, b, dot }: Operands<T>) {
    let (out, x, b) = (out.host_mut(), x.host(), b.map(Buffer::host));
    multiply(a, out, x, |start, line| {
        if let Some(b) = b {
            line.iter_mut().zip(&b[start..]).for_each(|(out, &b)| *out = b - *out);
        }
    });
    if let Some(dot) = dot {
        dot.host_mut()[0] = cpu::dot(x, out);
    }
}

/// Calls `work` on each line along x with the index of its first point.
pub(in crate::grid) fn for_lines<T: Send>(out: &mut [T], nx: usize, work: impl Fn(usize, &mut [T]) + Sync) {
    for_pieces(out, nx * (PIECE / 4).div_ceil(nx), |first, part| {
        (first..).step_by(nx).zip(part.chunks_mut(nx)).for_each(|(start, line)| work(start, line));
    });
}

/// `out = A x`, by whole lines, which the compiler turns into vector instructions. `finish` gets each
/// while it is in the cache.
pub(in crate::grid) fn multiply<T: Real>(
    a: &Coefficients<T>,
    out: &mut [T],
    x: &[T],
    finish: impl Fn(usize, &mut [T]) + Sync,
) {
    let (size, table) = (a.size(), a.table());
    for_lines(out, size[0], |start, line| {
        line.fill(T::zero());
        let point = position(size, start);
        let class = class_of(size, point);
        match &a.stored {
            Some(stored) => add_stored(stored, line, (start, point), x),
            None => add_classes(size, [&table[class], &table[class | 1]], line, point, x),
        }
        finish(start, line);
    });
}

fn add_classes<T: Real>(
    size: [usize; 3],
    [inner, end]: [&[T; 27]; 2],
    line: &mut [T],
    point: [usize; 3],
    x: &[T],
) {
    let last = line.len() - 1;
    for k in (1..27).step_by(3) {
        let Some(from) = neighbour(size, point, k) else { continue };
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

fn add_stored<T: Real>(stored: &Stored<T>, line: &mut [T], (start, point): (usize, [usize; 3]), x: &[T]) {
    for k in stored.reach.weights().filter(|&k| neighbour(stored.size, point, k / 3 * 3 + 1).is_some()) {
        let dx = offset(k)[0];
        let (skipped, len) = (usize::from(dx < 0), line.len() - dx.unsigned_abs());
        let own = start + skipped;
        let other = own.wrapping_add_signed(shift(stored.size, k));
        let weights = &stored.layers.buffer.host()[stored.start_of(k) + own.min(other)..][..len];
        for ((out, &weight), &value) in line[skipped..].iter_mut().zip(weights).zip(&x[other..]) {
            *out += weight * value;
        }
    }
}

pub(super) fn largest_weights<T: Real>(stored: &Stored<T>, sizes: &mut [T]) {
    let (layers, points) = (stored.layers.buffer.host(), sizes.len());
    for_pieces(sizes, PIECE, |start, part| {
        part.fill(T::zero());
        for k in stored.reach.weights() {
            // A weight towards an earlier point is stored there. If it leaves the box, a zero is read.
            let back = shift(stored.size, k).min(0).unsigned_abs();
            let weights = layers[stored.start_of(k)..][..points].iter().skip(start.saturating_sub(back));
            let sizes = part.iter_mut().skip(back.saturating_sub(start));
            sizes.zip(weights).for_each(|(size, weight)| *size = size.max(weight.abs()));
        }
    });
}
