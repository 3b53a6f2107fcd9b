// A block takes a piece of one group's rows, as basis.rs lays them out.

struct Piece { unsigned start, end, first, last; };

struct Column {
    const Piece* pieces;
    const unsigned* rows;
    const double* values;
    usize first, count;

    __device__ unsigned row(unsigned place) const { return rows ? rows[place] : place; }
    __device__ double operator[](unsigned row) const { return values ? values[first + row] : 1.0; }
};

#define FOR_PIECES(index, column) for (usize index = blockIdx.x; index < column.count; index += gridDim.x)
#define FOR_PLACES(place, piece) \
    _Pragma("unroll 4") for (unsigned place = piece.start + threadIdx.x; place < piece.end; place += BLOCK)

KERNEL measure(Column column, const real* __restrict__ x, double* sums) {
    FOR_PIECES(index, column) {
        const Piece piece = column.pieces[index];
        double sum[] = {0.0};
        FOR_PLACES(place, piece) sum[0] += column[column.row(place)] * x[column.row(place)];
        block_reduce(sum, Sum());
        if (threadIdx.x == 0) sums[index] = sum[0];
        __syncthreads();
    }
}

KERNEL subtract(Column column, real* __restrict__ x, const double* sums) {
    __shared__ double along;
    FOR_PIECES(index, column) {
        const Piece piece = column.pieces[index];
        double sum[] = {0.0};
        for (unsigned other = piece.first + threadIdx.x; other < piece.last; other += BLOCK) sum[0] += sums[other];
        block_reduce(sum, Sum());
        if (threadIdx.x == 0) {
            const unsigned len = column.pieces[piece.last - 1].end - column.pieces[piece.first].start;
            along = column.values ? sum[0] : sum[0] / len;
        }
        __syncthreads();
        FOR_PLACES(place, piece) x[column.row(place)] -= along * column[column.row(place)];
        __syncthreads();
    }
}

// The net and the total source of each piece.
KERNEL sources(Column column, const real* __restrict__ b, double* sums) {
    FOR_PIECES(index, column) {
        const Piece piece = column.pieces[index];
        double both[2] = {};
        FOR_PLACES(place, piece) {
            const double term = column[column.row(place)] * b[column.row(place)];
            both[0] += term, both[1] += fabs(term);
        }
        block_reduce(both, Sum());
        if (threadIdx.x == 0) sums[2 * index] = both[0], sums[2 * index + 1] = both[1];
        __syncthreads();
    }
}
