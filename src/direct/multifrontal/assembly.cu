#include "assembly.cuh"

// Puts the scaled lower triangle of the matrix into the cleared panels. Eight lanes take a row.
KERNEL scatter(Fronts in, usize n, const unsigned* offsets, const unsigned* indices, const real* values,
               const real* scales, double diagonal, const unsigned* columns, const unsigned* front_of) {
    FOR_EACH(thread, 8 * n) {
        const unsigned i = thread / 8;
        for (unsigned k = offsets[i] + thread % 8; k < offsets[i + 1] && indices[k] <= i; k += 8) {
            const unsigned j = indices[k], row = max(columns[i], columns[j]), column = min(columns[i], columns[j]);
            const Front& front = in.fronts[front_of[column]];
            unsigned place = row - front.first;
            if (place >= front.width) {
                place = front.width + lower_bound(in.rows + front.rows, front.height - front.width, row);
            }
            in.factor[front.panel + usize(column - front.first) * front.leading + place] =
                (double)scales[i] * values[k] * scales[j] * (i == j ? diagonal : 1.0);
        }
    }
}

// Adds the children's updates to the panels. An item is a tile.
FRONT_KERNEL(assemble_panels, 2) {
    FOR_EACH(thread, 32 * items) {
        const Items owner = find(table, count, thread / 32);
        const Front front = in.fronts[owner.front];
        const unsigned item = thread / 32 - owner.start, tiles = (front.height + 31) / 32;
        Tile tile{item % tiles * 32, item / tiles * 32};
        if (tile.row < tile.column) continue;
        add_children(tile, in, front);
        tile.add_to(front, in.factor + front.panel, front.width);
    }
}
