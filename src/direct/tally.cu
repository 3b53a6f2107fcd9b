// Finds the largest magnitude in x, their sum, and how many reach `least`. Those leave their conjugated signs in
// `signs`, and the others 0. `signs` and `least` may be null.
KERNEL measure(usize n, const scalar* x, scalar* signs, const double* least, double* partials, double* sizes) {
    const double threshold = least ? *least : 0.0;
    double all[3] = {};
    FOR_EACH(i, n) {
        const double size = fabs(wide(x[i]));
        if (signs) signs[i] = size >= threshold ? conjugate(phase(x[i])) : 0;
        all[0] = Max()(all[0], size), all[1] += size, all[2] += size >= threshold;
    }
    if (grid_reduce(all, partials, MaximaThenSums<1>())) UNROLL for (int k = 0; k < 3; ++k) sizes[k] = all[k];
}
