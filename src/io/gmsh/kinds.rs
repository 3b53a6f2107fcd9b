//! Gmsh's types of element, and the order of a hexahedron's nodes.

/// Each with its number of nodes.
#[derive(Clone, Copy)]
pub(super) enum Kind {
    Hexahedron {
        order: usize,
        nodes: usize,
    },
    Face {
        corners: usize,
        nodes: usize,
    },
    /// A line or a point.
    Lower {
        nodes: usize,
    },
}

// The types by order, from 1. The incomplete ones have nodes on their edges alone.
const LINES: [i32; 10] = [1, 8, 26, 27, 28, 62, 63, 64, 65, 66];
const TRIANGLES: [i32; 10] = [2, 9, 21, 23, 25, 42, 43, 44, 45, 46];
const INCOMPLETE_TRIANGLES: [i32; 10] = [2, 9, 20, 22, 24, 52, 53, 54, 55, 56];
const QUADRANGLES: [i32; 10] = [3, 10, 36, 37, 38, 47, 48, 49, 50, 51];
const INCOMPLETE_QUADRANGLES: [i32; 10] = [3, 16, 39, 40, 41, 57, 58, 59, 60, 61];
const HEXAHEDRA: [i32; 9] = [5, 12, 92, 93, 94, 95, 96, 97, 98];
const INCOMPLETE_HEXAHEDRA: [i32; 9] = [5, 17, 99, 100, 101, 102, 103, 104, 105];
const POINT: i32 = 15;

impl Kind {
    /// Of this type, or else what an element of the type is.
    pub(super) fn of(number: i32) -> Result<Self, &'static str> {
        let order = |types: &[i32]| types.iter().position(|&known| known == number).map(|index| index + 1);
        let face = |corners, nodes| Self::Face { corners, nodes };
        let kinds = [
            order(&[POINT]).map(|_| Self::Lower { nodes: 1 }),
            order(&LINES).map(|order| Self::Lower { nodes: order + 1 }),
            order(&TRIANGLES).map(|order| face(3, (order + 1) * (order + 2) / 2)),
            order(&INCOMPLETE_TRIANGLES).map(|order| face(3, 3 * order)),
            order(&QUADRANGLES).map(|order| face(4, (order + 1).pow(2))),
            order(&INCOMPLETE_QUADRANGLES).map(|order| face(4, 4 * order)),
            order(&HEXAHEDRA).map(|order| Self::Hexahedron { order, nodes: (order + 1).pow(3) }),
            order(&INCOMPLETE_HEXAHEDRA).map(|order| Self::Hexahedron { order, nodes: 12 * order - 4 }),
        ];
        kinds.into_iter().flatten().next().ok_or(match number {
            4 | 11 | 29..=33 | 71..=75 | 79..=83 | 137 => "a tetrahedron",
            6 | 13 | 18 | 90 | 91 | 106..=117 => "a prism",
            7 | 14 | 19 | 118..=131 => "a pyramid",
            _ => "of an unknown shape",
        })
    }

    pub(super) fn nodes(self) -> usize {
        match self {
            Self::Hexahedron { nodes, .. } | Self::Face { nodes, .. } | Self::Lower { nodes } => nodes,
        }
    }
}

pub(super) fn refusal(tag: u64, number: i32, shape: &str) -> String {
    format!(
        "element {tag} is {shape} (type {number}), and only hexahedra can fill the volume; Gmsh cuts any mesh into \
         those with Mesh.SubdivisionAlgorithm = 2"
    )
}

const CORNERS: [[usize; 3]; 8] =
    [[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0], [0, 0, 1], [1, 0, 1], [1, 1, 1], [0, 1, 1]];
const EDGES: [[usize; 2]; 12] =
    [[0, 1], [0, 3], [0, 4], [1, 2], [1, 5], [2, 3], [2, 6], [3, 7], [4, 5], [4, 7], [5, 6], [6, 7]];
const FACES: [[usize; 4]; 6] =
    [[0, 3, 2, 1], [0, 1, 5, 4], [0, 4, 7, 3], [1, 2, 6, 5], [2, 3, 7, 6], [4, 5, 6, 7]];

/// Where the nodes of a hexahedron lie on a lattice from 0 to `order`. They come shell by shell from the outside:
/// corners, edges, and then each face ring by ring. An incomplete element has the first of them.
pub(crate) fn node_places(order: usize) -> Vec<[usize; 3]> {
    let mut places = Vec::new();
    for low in 0..=order / 2 {
        let len = order - 2 * low;
        let corners = CORNERS.map(|corner| corner.map(|end| low + end * len));
        if len == 0 {
            places.push(corners[0]);
            break;
        }
        places.extend(corners);
        for [from, to] in EDGES {
            places.extend((1..len).map(|step| towards(corners[from], corners[to], step)));
        }
        for [origin, first, _, second] in FACES.map(|face| face.map(|corner| corners[corner])) {
            let place = |[u, v]: [usize; 2]| {
                let (along, across) = (towards(origin, first, u), towards(origin, second, v));
                std::array::from_fn(|i| along[i] + across[i] - origin[i])
            };
            places.extend((1..=len / 2).flat_map(|ring| square(ring, len - ring)).map(place));
        }
    }
    places
}

/// So many steps along an edge.
fn towards(from: [usize; 3], to: [usize; 3], steps: usize) -> [usize; 3] {
    std::array::from_fn(|i| {
        from[i] + usize::from(to[i] > from[i]) * steps - usize::from(to[i] < from[i]) * steps
    })
}

/// The corners of a square, and then its sides in order round it.
fn square(low: usize, high: usize) -> Vec<[usize; 2]> {
    if low == high {
        return vec![[low; 2]];
    }
    let mut places = vec![[low, low], [high, low], [high, high], [low, high]];
    places.extend((low + 1..high).map(|u| [u, low]));
    places.extend((low + 1..high).map(|v| [high, v]));
    places.extend((low + 1..high).rev().map(|u| [u, high]));
    places.extend((low + 1..high).rev().map(|v| [low, v]));
    places
}
