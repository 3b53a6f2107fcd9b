#include "assembly.cuh"

// Puts the scaled matrix into the cleared panels; for one side, its lower triangle. Eight lanes take a row.
KERNEL scatter(Fronts in, usize n, const unsigned* offsets, const unsigned* indices, const real* values,
               Numbering equations, Numbering unknowns, double diagonal, const unsigned* front_of) {
    FOR_EACH(thread, 8 * n) {
        const unsigned i = thread / 8, equation = equations.inverse_permutation[i];
        for (unsigned k = offsets[i] + thread % 8; k < offsets[i + 1] && (in.sides == 2 || indices[k] <= i); k += 8) {
            const unsigned j = indices[k], unknown = unknowns.inverse_permutation[j];
            const unsigned row = max(equation, unknown), column = min(equation, unknown);
            const Front& front = in.fronts[front_of[column]];
            unsigned place = row - front.first;
            if (place >= front.width) {
                place = front.width + lower_bound(in.rows + front.rows, front.height - front.width, row);
            }
            stored* panel = (equation < unknown ? in.other_factor : in.factor) + front.panel;
            panel[usize(column - front.first) * front.leading + place] =
                (double)equations.scale(i) * values[k] * unknowns.scale(j) * (i == j ? diagonal : 1.0);
        }
    }
}

// Adds the children's updates to the panels. An item is a tile.
FRONT_KERNEL(assemble_panels, 2) {
    FOR_EACH(thread, 32 * items * in.sides) {
        const auto [side, front, item] = take_item(in, table, count, items, thread / 32);
        const unsigned tiles = (front.height + 31) / 32;
        Tile tile{item % tiles * 32, item / tiles * 32};
        if (tile.row < tile.column) continue;
        add_children(tile, side, front);
        tile.add_to(front, side.factor + front.panel, front.width);
    }
}
