KERNEL join(usize n, scalar* y, const real* re, const real* im) {
    FOR_EACH(i, n) y[i] = from_parts<scalar>(re[i], im[i]);
}

KERNEL split(usize n, const scalar* x, real* re, real* im) {
    FOR_EACH(i, n) {
        const scalar entry = x[i];
        re[i] = real_part(entry), im[i] = imaginary_part(entry);
    }
}

KERNEL conjugate_all(usize n, scalar* y) { FOR_EACH(i, n) y[i] = conjugate(y[i]); }
