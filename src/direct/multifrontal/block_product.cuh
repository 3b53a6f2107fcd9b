// The same products for the 4 x 2 tiles of a block, whose warps share their factors through shared memory.
#pragma once
#include "product.cuh"

// Copies move chunks of 16 bytes. They read each line once only if they keep its place in a line of shared memory, so
// each factor starts with a whole line, and has one to spare.
constexpr unsigned CHUNK = 16 / sizeof(stored), LINE = 128 / sizeof(stored);
constexpr unsigned LEFT_ROWS = 128 + LINE, SLAB_ROWS = LEFT_ROWS + 64 + LINE;
// So many slabs are on their way while one is multiplied.
constexpr int AHEAD = 2;

// Eight columns of both factors, of which each warp copies one. Numbers of 16 bytes leave room for four, and two warps
// then share a column.
constexpr int SLAB_COLUMNS = sizeof(stored) > 8 ? 4 : 8, SLABS_IN_TILE = 32 / SLAB_COLUMNS;
struct alignas(128) Slab {
    stored entries[SLAB_COLUMNS][SLAB_ROWS];
    double signs[SLAB_COLUMNS];
};

// Where a slab has an entry, in bytes. Four columns swap the quarters of their lines differently, and so spread the banks.
__device__ unsigned slab_place(unsigned row, unsigned column) {
    return (column * SLAB_ROWS + (row ^ column % 4 * (LINE / 4))) * sizeof(stored);
}

// Starts to copy BYTES bytes into shared memory, or zeros if `exists` is false.
template <int BYTES> __device__ void copy_async(void* to, const void* from, bool exists) {
#if __CUDA_ARCH__ >= 800
    const unsigned place = __cvta_generic_to_shared(to), read = exists ? BYTES : 0;
    if (BYTES == 16) {
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(place), "l"(from), "r"(read) : "memory");
    } else {
        asm volatile("cp.async.ca.shared.global [%0], [%1], 8, %2;" ::"r"(place), "l"(from), "r"(read) : "memory");
    }
#else
    UNROLL for (int k = 0; k < BYTES / 8; ++k) ((usize*)to)[k] = exists ? ((const usize*)from)[k] : 0;
#endif
}

// Ends the copies of one slab.
__device__ void commit_copies() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

// Waits until the block has the oldest slab that is on its way.
__device__ void wait_for_slab() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_group %0;" ::"n"(AHEAD - 1) : "memory");
#endif
    __syncthreads();
}

// Keeps a number in a register, which the compiler would otherwise work out anew for each slab.
__device__ unsigned opaque(unsigned value) {
    asm volatile("" : "+r"(value));
    return value;
}

// One factor of a block's product, with ROWS rows from `first` on, which a slab has from `origin` on.
template <unsigned ROWS> struct Factor {
    static constexpr unsigned PERIOD = LINE / 8;
    // This lane's first chunk in the column that is copied next, and how far that chunk lies before the first row.
    const stored* source;
    int early;
    // The places in a slab of this lane's first rows, of which the later ones are whole lines further.
    unsigned places[PERIOD];

    __device__ Factor(const stored* column, unsigned first, unsigned origin, unsigned own_tile)
        : source(column + first / LINE * LINE + LANE * CHUNK), early(opaque(first % LINE - LANE * CHUNK)) {
        UNROLL for (int i = 0; i < PERIOD; ++i) {
            places[i] = opaque(slab_place(origin + first % LINE + 32 * own_tile + Tile::own_row(i), LANE % 4));
        }
    }

    __device__ void copy(stored* to, bool exists, int stride) {
        UNROLL for (int row = 0; row <= ROWS; row += 32 * CHUNK) {
            const bool is_before = row == 0 && early >= int(CHUNK);
            const bool is_past = row + 32 * CHUNK > ROWS && row - int(ROWS) >= early;
            if (!is_before && !is_past) copy_async<16>(to + row, source + row, exists);
        }
        source += stride;
    }

    // This lane's entries in four columns.
    __device__ void read(const char* slab, int half, scalar (&entries)[4]) const {
        UNROLL for (int i = 0; i < 4; ++i) {
            entries[i] = ((const stored*)(slab + places[i % PERIOD]))[4 * half * SLAB_ROWS + i / PERIOD * LINE];
        }
    }
};

// Subtracts the steps before `end` from the tiles of a block, whose first is (i, j). The panel's columns are aligned
// to chunks. The copies run on past the last row, and so the sums past a tile's size are left with anything.
template <bool FULL_TILES>
__device__ void subtract_steps_together(Tile& tile, bool is_active, const Product& product, unsigned i, unsigned j,
                                        unsigned end, Slab (&slabs)[AHEAD + 1]) {
    const Front& front = product.side.front;
    const bool inverts = product.inverts;
    const unsigned width = front.width, i_end = min(i + 4, front.part_end(i));
    // Rows above the block's first column have no tile in it.
    Watch watch = product.watch(max(i, j), i_end - max(i, j), j, min(2, front.part_end(j) - j));
    const int first = SLABS_IN_TILE * product.first_step(i_end - 1);
    const int last =
        inverts ? SLABS_IN_TILE * end : min(SLABS_IN_TILE * end, (width + SLAB_COLUMNS - 1) / SLAB_COLUMNS);
    const unsigned own_column = WARP % SLAB_COLUMNS;
    // The column that this warp copies next, and how far it moves from slab to slab.
    unsigned k = (inverts ? product.first_column(first / SLABS_IN_TILE) + 32 - SLAB_COLUMNS : 0) + own_column;
    const int advance = opaque(inverts ? -SLAB_COLUMNS : SLAB_COLUMNS), stride = advance * int(front.leading);
    Factor<128> left(product.side.column(k), front.start_of(i), 0, WARP % 4);
    Factor<64> right(product.right_side().column(k), front.start_of(j), LEFT_ROWS, WARP / 4);
    const unsigned target = opaque(slab_place(LANE * CHUNK, own_column));
    // How far the columns of the slab that is multiplied lie beyond the tile's first row. An idle warp's are too far.
    int beyond = is_active ? int(k - own_column) - AHEAD * advance - int(tile.row) : 1 << 30;
    unsigned turn = 0;
    // The slabs before this one can be copied without a wait.
    int unhindered = 0;
#pragma unroll 1
    for (int slab = first; slab < last + AHEAD; ++slab, beyond += advance) {
        wait_for_slab();
        char* next = (char*)slabs + turn;
        // The slab that is filled after that is the oldest.
        turn = turn == AHEAD * sizeof(Slab) ? 0 : turn + sizeof(Slab);
        const char* oldest = (const char*)slabs + turn;
        const auto multiply = [&](int half, bool masks) {
            const unsigned c = 4 * half + LANE % 4;
            scalar a[4], b[4];
            left.read(oldest, half, a);
            right.read(oldest, half, b);
            UNROLL for (int part = 0; part < 4; ++part) {
                a[part] = masks && beyond + int(c) > int(Tile::own_row(part)) ? 0 : a[part];
            }
            const bool negative = product.signs && ((const int2*)((const Slab*)oldest)->signs)[c].y < 0;
            subtract_strips(tile, a, b, negative, product.conjugates());
        };
        const auto fill = [&] {
            stored* to = (stored*)(next + target);
            if (SLAB_COLUMNS == WARPS || WARP < SLAB_COLUMNS) left.copy(to, k < width, stride);
            if (SLAB_COLUMNS == WARPS || WARP >= SLAB_COLUMNS) {
                right.copy(to + LEFT_ROWS, k < width, stride);
                if (product.signs && LANE == 0) {
                    copy_async<8>(((Slab*)next)->signs + own_column, product.signs + k, k < width);
                }
            }
            k += advance;
        };
        // In the usual case nothing branches, and the copies are issued while the tensor cores work.
        if (slab >= first + AHEAD && slab < unhindered && beyond < (FULL_TILES ? 32 : 0)) {
            multiply(0, false);
            fill();
            commit_copies();
            if (SLAB_COLUMNS > 4) multiply(1, false);
            continue;
        }
        if (slab < last) {
            watch.wait_for(unsigned(slab) / SLABS_IN_TILE + 1, inverts);
            unhindered = min(last, SLABS_IN_TILE * min(watch.known, end));
            fill();
        }
        commit_copies();
        if (slab < first + AHEAD || beyond >= 32) continue;
        UNROLL for (int half = 0; half < SLAB_COLUMNS / 4; ++half) multiply(half, !FULL_TILES);
    }
    // The slabs' memory is the warps' own from here on.
    __syncthreads();
}
