// After ../../csr/kernels/teams.cuh, ../entries.cuh, ../lists.cuh.

// A block's part of a list of n, in whole tiles.
struct Part {
    usize begin, end;

    __device__ Part(usize n) {
        const usize len = ((n + BLOCK - 1) / BLOCK + gridDim.x - 1) / gridDim.x * BLOCK;
        begin = blockIdx.x * len, end = min(n, begin + len);
    }
};

// Doubles hold these sums exactly, also where they are too large for an offset.
KERNEL sum_parts(usize n, const unsigned* counts, double* sums) {
    const Part part(n);
    double sum[] = {0.0};
    for (usize i = part.begin + threadIdx.x; i < part.end; i += BLOCK) sum[0] += counts[i];
    block_reduce(sum, Sum());
    if (threadIdx.x == 0) sums[blockIdx.x] = sum[0];
}

KERNEL scan_parts(usize n, unsigned* counts, const double* sums, double* total) {
    __shared__ unsigned before;
    double sum[] = {0.0};
    for (unsigned block = threadIdx.x; block < blockIdx.x; block += BLOCK) sum[0] += sums[block];
    block_reduce(sum, Sum());
    if (threadIdx.x == 0) before = sum[0];
    if (threadIdx.x == 0 && blockIdx.x + 1 == gridDim.x) *total = sum[0] + sums[blockIdx.x];
    __syncthreads();
    const Part part(n);
    unsigned start = before, tile;
    for (usize i = part.begin + threadIdx.x; i - threadIdx.x < part.end; i += BLOCK, start += tile) {
        const unsigned offset = start + block_scan(i < n ? counts[i] : 0, tile);
        if (i < n) counts[i] = offset;
    }
}

struct Block { unsigned height, width; };

KERNEL expand(usize rows, const unsigned* labels, Block block, unsigned* offsets, unsigned* indices) {
    FOR_EACH(row, rows) {
        const unsigned node = (unsigned)row / block.height, label = labels ? labels[node] : node;
        if (label == NONE) continue;
        if (!indices) offsets[row] = block.width;
        else for (unsigned k = 0; k < block.width; ++k) indices[offsets[row] + k] = label * block.width + k;
    }
}

KERNEL count_columns(usize entries, const unsigned* columns, unsigned* counts) {
    FOR_EACH(entry, entries) atomicAdd(counts + columns[entry], 1);
}

// The order within a column depends on timing, until it is sorted.
KERNEL scatter(Teams a, const unsigned* __restrict__ offsets, unsigned* filled, unsigned* __restrict__ rows) {
    FOR_TEAMS(row, a) FOR_LANE(entry, a, row) {
        const unsigned column = a.indices[entry];
        rows[offsets[column] + atomicAdd(filled + column, 1)] = row;
    }
}

KERNEL sort_and_locate(Teams transpose, Teams a, unsigned* sources) {
    constexpr unsigned ROOM = 17;
    __shared__ unsigned lists[BLOCK * ROOM];
    FOR_TEAMS(column, transpose) {
        const Range all = transpose.range(column);
        unsigned* rows = const_cast<unsigned*>(transpose.indices) + all.begin;
        const bool fits = all.len() <= ROOM * transpose.lanes();
        unsigned* list = fits ? lists + (threadIdx.x - transpose.lane()) * ROOM : rows;
        for (unsigned k = transpose.lane(); fits && k < all.len(); k += transpose.lanes()) list[k] = rows[k];
        __syncwarp();
        sort(transpose, list, all.len());
        for (unsigned k = transpose.lane(); k < all.len(); k += transpose.lanes()) {
            const unsigned row = list[k];
            rows[k] = row, sources[all.begin + k] = find(a, row, column);
        }
        __syncwarp();
    }
}
