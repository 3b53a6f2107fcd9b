// From an element's nodes to their unknowns. parts.rs describes the parts.

#pragma once

struct Part {
    unsigned dof;
    unsigned short orientation, earlier;
};

// A node of an element with `side` nodes along each axis.
struct Node {
    unsigned side, element, at[3];

    // By its number among the nodes of all elements.
    __device__ static Node numbered(unsigned side, unsigned node) {
        return {side, node / (side * side * side), {node % side, node / side % side, node / (side * side) % side}};
    }

    // Among the parts of all elements.
    __device__ unsigned part() const {
        const unsigned digits = min(side, 3u);
        unsigned part = element;
        UNROLL for (int axis = 2; axis >= 0; --axis) {
            part = part * digits + (at[axis] == side - 1 ? digits - 1 : min(at[axis], 1u));
        }
        return part;
    }

    __device__ unsigned offset(Part part) const {
        const unsigned inside = side - 2;
        unsigned plain = 0, exchanged = 0, step = 1;
        UNROLL for (int axis = 0; axis < 3; ++axis) {
            if (at[axis] - 1 >= inside) continue;
            const unsigned index = part.orientation >> axis & 1 ? inside - at[axis] : at[axis] - 1;
            plain += step * index, step *= inside;
            exchanged = exchanged * inside + index;
        }
        return part.orientation & 8 ? exchanged : plain;
    }

    __device__ unsigned dof(const Part* __restrict__ parts) const {
        const Part own = parts[part()];
        return own.dof + offset(own);
    }
};
