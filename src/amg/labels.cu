// Counts the entries of each row or, given `indices`, fills them in.
KERNEL expand(usize rows, const unsigned* labels, unsigned height, unsigned width, unsigned* offsets,
              unsigned* indices) {
    FOR_EACH(row, rows) {
        const unsigned node = (unsigned)row / height, label = labels ? labels[node] : node;
        if (label == NONE) continue;
        if (!indices) offsets[row] = width;
        else for (unsigned k = 0; k < width; ++k) indices[offsets[row] + k] = label * width + k;
    }
}
