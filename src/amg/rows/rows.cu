#include "entries.cuh"

struct Floors { double negative, coupled, isolated; };

KERNEL equilibrate(usize n, usize len, double* diagonal, double* modes, double* scales, bool finest, Floors floors,
                   unsigned* faults) {
    FOR_EACH(row, n) {
        const double old = diagonal[row];
        const bool is_null = old <= (scales[row] == 0.0 ? floors.isolated : floors.coupled);
        const double scale = is_null ? 0.0 : finest ? ldexp(1.0, (int)round(-0.5 * log2(old))) : 1.0;
        bool used = finest;
        for (usize i = row; i < len; i += n) used |= modes[i] != 0.0, modes[i] = is_null ? 0.0 : modes[i] / scale;
        if (old < floors.negative) atomicMin(faults, (unsigned)row);
        else if (is_null && used) atomicMin(faults + 1, (unsigned)row);
        scales[row] = scale, diagonal[row] = is_null ? 1.0 : scale * old * scale;
    }
}

KERNEL weaken_long_rows(Teams a, usize longest, unsigned char* marks, bool initialise) {
    FOR_TEAMS(row, a) {
        const bool is_long = a.range(row).len() > longest;
        if (is_long || initialise) FOR_LANE(entry, a, row) marks[entry] = is_long && a.indices[entry] != row ? DROPPED : KEPT;
    }
}

KERNEL clear_dominant_rows(Entries a, double least, usize len, double* modes, double* partials, double* result) {
    double largest = 0.0;
    FOR_TEAMS(row, a) {
        double others = 0.0, own = 0.0;
        FOR_LANE(entry, a, row) {
            const unsigned column = a.column(entry);
            const double size = fabs(a.value(entry, row, column));
            if (column == row) own = size; else others += size;
        }
        others = a.join(others, Sum()), own = a.join(own, Sum());
        if (!a.leads(row)) continue;
        // Zero times the diagonal carries a NaN or an infinity in it into the result.
        const double ratio = (others == 0.0 ? 0.0 : others / own) + 0.0 * own;
        for (usize i = row; ratio <= least && i < len; i += a.rows) modes[i] = 0.0;
        largest = Max()(largest, ratio);
    }
    if (grid_reduce(largest, partials, Max())) *result = largest;
}

KERNEL damp(Entries a, const double* diagonal, const double* modes, double weight, double bound, usize longest,
            double* __restrict__ factors, double* __restrict__ own) {
    FOR_TEAMS(row, a) {
        double moved = 0.0;
        FOR_LANE(entry, a, row) {
            if (!a.keeps(entry)) moved += a.value(entry, row, a.column(entry)) * modes[a.column(entry)];
        }
        moved = a.join(moved, Sum());
        if (!a.leads(row)) continue;
        const double lumped = diagonal[row] + (moved == 0.0 || modes[row] == 0.0 ? 0.0 : moved / modes[row]);
        const double length = a.range(row).len() > longest ? 0.0 : weight / fmax(bound * diagonal[row], fabs(lumped));
        factors[row] = -length * a.row_factors[row], own[row] = 1.0 - length * lumped;
    }
}

KERNEL normalise(Teams transpose, const unsigned* __restrict__ sources, double* values, usize len, double* modes) {
    FOR_TEAMS(column, transpose) {
        double squares = 0.0;
        FOR_LANE(entry, transpose, column) squares += values[sources[entry]] * values[sources[entry]];
        const double norm = sqrt(transpose.join(squares, Sum())), factor = norm > 0.0 ? 1.0 / norm : 0.0;
        FOR_LANE(entry, transpose, column) values[sources[entry]] *= factor;
        for (usize i = column; transpose.leads(column) && i < len; i += transpose.rows) modes[i] *= norm;
    }
}

template <typename S> __device__ void materialise(const Entries& a, bool squared, S* __restrict__ values) {
    FOR_TEAMS(row, a) FOR_LANE(entry, a, row) {
        const double value = a.value(entry, row, a.column(entry));
        values[entry] = squared ? value * value : value;
    }
}

KERNEL to_floats(Entries a, bool squared, float* values) { materialise(a, squared, values); }

KERNEL to_doubles(Entries a, bool squared, double* values) { materialise(a, squared, values); }
