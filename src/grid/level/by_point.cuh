// Stored weights. A thread loads those of its own points once, and keeps them for both products.

#pragma once
#include "column.cuh"

struct Weights {
    const Table& table;
    const Column& column;
    const inner* layers;
    // By planes below the one that is taken, which is still on its way. Only its centre is needed at once.
    inner weight[3][27 - CENTRE][ROWS] = {}, coming_centre[ROWS];

    __device__ Weights(const Table& table, const Column& column, const inner* layers, int z)
        : table(table), column(column), layers(layers) {
        column.load(coming_centre, layers, z, (inner)1);
        FOR_ROWS(row) weight[0][0][row] = weight[1][0][row] = 1;
    }

    __device__ void advance() {
        UNROLL for (int m = 0; m < 27 - CENTRE; ++m) {
            FOR_ROWS(row) weight[2][m][row] = weight[1][m][row], weight[1][m][row] = weight[0][m][row];
        }
        FOR_ROWS(row) weight[0][0][row] = coming_centre[row];
    }

    __device__ void fetch(int z) {
        const inner* layer = layers;
        UNROLL for (int m = 1; m < 27 - CENTRE; ++m) {
            if (HELD >> (CENTRE + m) & 1) column.load(weight[0][m], layer += column.size.points(), z);
        }
        column.load(coming_centre, layers, z + 1, (inner)1);
    }

    static __device__ float divide(float a, float b) { return __fdividef(a, b); }
    static __device__ double divide(double a, double b) { return a / b; }
    template <int LAG> __device__ inner length(int step, int row, int) const {
        return divide(table.length[step][0], weight[LAG][0][row]);
    }
};

// A weight serves twice: its point gathers by it, and sends its own value by it to the point that it reaches.
template <int LAG> struct Product {
    struct Shared {
        // The plane that arrives and the one before it.
        Plane planes[2];
        // What each strip sends to the rows just outside it, in a ring of zeros.
        inner sent[2][STRIPS + 2][WIDTH];
    };
    // The field in the plane before, and what that plane has been sent from below, rows outside included.
    inner field[ROWS] = {}, from_below[ROWS + 2] = {};

    // Adds what the thread's points send along `dz` to each row of its own column, and those beside it.
    __device__ void send(inner (&sums)[ROWS + 2], const Weights& a, int dz) const {
        UNROLL for (int j = 0; j < ROWS + 2; ++j) {
            UNROLL for (int dx = -1; dx <= 1; ++dx) {
                inner sum = dx ? 0 : sums[j];
                bool any = false;
                UNROLL for (int dy = -1; dy <= 1; ++dy) {
                    const int row = j - 1 - dy, m = dx + 3 * dy + 9 * dz;
                    if (row < 0 || row >= ROWS || m <= 0 || !(HELD >> (CENTRE + m) & 1)) continue;
                    sum += a.weight[LAG][m][row] * field[row], any = true;
                }
                const inner has_sender = (unsigned)(lane() - dx) < WIDTH;
                if (any) sums[j] = dx ? sums[j] + has_sender * __shfl_sync(~0u, sum, lane() - dx) : sum;
            }
        }
    }

    __device__ void publish(const Weights& a, Shared& shared, int z, const inner (&own)[ROWS]) {
        send(from_below, a, 0);
        shared.sent[0][strip() + 1][lane()] = from_below[0];
        shared.sent[1][strip() + 1][lane()] = from_below[ROWS + 1];
        shared.planes[z & 1].publish(own);
    }

    __device__ void finish(inner (&done)[ROWS], const Weights& a, Shared& shared, int z, const inner (&own)[ROWS]) {
        FOR_ROWS(row) done[row] = from_below[row + 1];
        done[0] += shared.sent[1][strip()][lane()];
        done[ROWS - 1] += shared.sent[0][strip() + 2][lane()];
        UNROLL for (int k = CENTRE; k < 27; ++k) {
            if (!(HELD >> k & 1)) continue;
            const int dx = step_of(k, 0), dz = step_of(k, 2);
            FOR_ROWS(row) {
                const int y = row + step_of(k, 1);
                const bool held = dx == 0 && y >= 0 && y < ROWS;
                const inner value = !held ? shared.planes[(z + 1 + dz) & 1].at(dx, y) : dz ? own[y] : field[y];
                done[row] += a.weight[LAG][k - CENTRE][row] * value;
            }
        }
        UNROLL for (int j = 0; j < ROWS + 2; ++j) from_below[j] = 0;
        send(from_below, a, 1);
        FOR_ROWS(row) field[row] = own[row];
    }
};
