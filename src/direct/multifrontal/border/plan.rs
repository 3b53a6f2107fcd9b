//! Which fronts a border reaches, with which of its columns, and where their matrices lie. For either backend.

use std::ops::Range;

use cudirect_analysis::{Front, NONE, Stages, Tree, inverse};

use crate::backend::cuda::device_element;
use crate::csr::host;
use crate::direct::engine::Bordered;
use crate::error::{Result, check_index};
use crate::scalar::Scalar;

/// The side of a node that is its part of the complement.
pub(crate) const SQUARE: u32 = 2;

device_element! {
    /// As border.cu describes it.
    pub(crate) struct Node {
        pub(crate) start: u64,
        pub(crate) front: u32,
        pub(crate) width: u32,
        pub(crate) height: u32,
        pub(crate) columns: u32,
        pub(crate) lists: u64,
    }
}

device_element! {
    /// As border.cu describes it.
    pub(crate) struct Contribution {
        pub(crate) child: u32,
        pub(crate) index: u32,
    }
}

device_element! {
    /// As border.cu describes it.
    pub(crate) struct Entry {
        pub(crate) to: u64,
        pub(crate) from: u32,
        pub(crate) scale: u32,
    }
}

impl Node {
    /// The rows of a side's matrix, and where it starts.
    pub(crate) fn side(&self, side: u32) -> (usize, usize) {
        let (columns, start) = (self.columns as usize, self.start as usize);
        match side {
            SQUARE => (columns, start),
            _ => (
                self.height as usize,
                start + columns * (columns + (side * (self.height + self.width)) as usize),
            ),
        }
    }
}

pub(crate) struct Plan {
    /// In postorder. The last is the complement itself, above all roots.
    pub(crate) nodes: Vec<Node>,
    pub(crate) offsets: Vec<u32>,
    pub(crate) sources: Vec<Contribution>,
    pub(crate) entries: Vec<Entry>,
    /// The nodes of each stage, and its range in `entries`.
    pub(crate) stages: Vec<(Vec<u32>, Range<usize>)>,
    pub(crate) sides: u32,
    pub(crate) work_len: usize,
}

/// An entry of the border, in a row of a front or of the complement.
#[derive(Clone, Copy)]
struct Given {
    side: u32,
    row: u32,
    column: u32,
    from: u32,
    scale: u32,
}

/// A node while it is planned.
#[derive(Clone, Default)]
struct Reached {
    given: Vec<Given>,
    columns: Vec<u32>,
    children: Vec<u32>,
}

impl Plan {
    /// `equations` has the row at each pivot.
    pub(in crate::direct) fn new<T: Scalar>(
        tree: &Tree,
        equations: &[u32],
        whole: Bordered<T>,
    ) -> Result<Self> {
        let (top, sides) = (tree.fronts.len(), if whole.is_mirrored { 1 } else { 2 });
        let mut reached = given(tree, equations, whole)?;
        reached[top].columns.extend(0..(whole.numbers.len() - equations.len()) as u32);
        let mut plan = Self {
            nodes: Vec::new(),
            offsets: vec![0],
            sources: Vec::new(),
            entries: Vec::new(),
            stages: Vec::new(),
            sides,
            work_len: 0,
        };
        // The nodes as the fronts of a tree, for their stages.
        let mut shapes: Vec<Front> = Vec::new();
        for index in 0..=top {
            let own = &mut reached[index];
            own.columns.extend(own.given.iter().map(|entry| entry.column));
            own.columns.sort_unstable();
            own.columns.dedup();
            if own.columns.is_empty() {
                continue;
            }
            let above = Front { first: 0, width: 0, height: 0, rows: 0, parent: NONE, level: 0 };
            let (front, number) = (tree.fronts.get(index).unwrap_or(&above), plan.nodes.len() as u32);
            plan.add_node(tree, front, index, &reached)?;
            let children = reached[index].children.iter().map(|&child| child as usize);
            let level = children.clone().map(|child| shapes[child].level + 1).max().unwrap_or(0);
            children.for_each(|child| shapes[child].parent = number);
            shapes.push(Front { level, ..above });
            if let Ok([own, parent]) = reached.get_disjoint_mut([index, top.min(front.parent as usize)]) {
                parent.columns.extend(&own.columns);
                parent.children.push(number);
            }
        }
        plan.place(&shapes, &reached);
        Ok(plan)
    }

    /// Lists the children's rows and columns that are added to each of the node's own.
    fn add_node(&mut self, tree: &Tree, front: &Front, index: usize, reached: &[Reached]) -> Result<()> {
        let (own, mut pairs) = (&reached[index], Vec::new());
        for &child in &own.children {
            let Node { front: below, width, .. } = self.nodes[child as usize];
            let rows = tree.rows[tree.fronts[below as usize].update_rows()]
                .iter()
                .map(|&row| tree.place_in(front, row));
            let columns =
                reached[below as usize].columns.iter().map(|&column| front.height + own.place_of(column));
            pairs.extend(
                rows.zip(width..)
                    .chain(columns.zip(0..))
                    .map(|(list, index)| (list, Contribution { child, index })),
            );
        }
        pairs.sort_by_key(|pair| pair.0);
        let (columns, lists) = (own.columns.len() as u32, self.offsets.len() as u64 - 1);
        self.nodes.push(Node {
            start: 0,
            front: index as u32,
            width: front.width,
            height: front.height,
            columns,
            lists,
        });
        check_index("the rows of the border's fronts", (self.sources.len() + pairs.len()) as u128)?;
        let mut pairs = pairs.into_iter().peekable();
        for list in 0..front.height + columns {
            self.sources
                .extend(std::iter::from_fn(|| pairs.next_if(|pair| pair.0 == list)).map(|pair| pair.1));
            self.offsets.push(self.sources.len() as u32);
        }
        Ok(())
    }

    /// Gives each node its stage and its memory, and each entry its place.
    fn place(&mut self, shapes: &[Front], reached: &[Reached]) {
        let mut lens = Vec::from_iter(self.nodes.iter().map(|node| {
            u64::from(node.columns)
                * (u64::from(node.columns) + u64::from(self.sides * (node.height + node.width)))
        }));
        // The complement has memory of its own.
        lens.pop();
        lens.push(0);
        let Stages { stages, updates, workspace_len } = Stages::new(shapes, &lens, 1 << 22);
        self.nodes.iter_mut().zip(updates).for_each(|(node, start)| node.start = start);
        self.work_len = workspace_len as usize;
        for stage in stages {
            let first = self.entries.len();
            for node in stage.iter().map(|&node| &self.nodes[node as usize]) {
                let own = &reached[node.front as usize];
                self.entries.extend(own.given.iter().map(|&Given { side, row, column, from, scale }| {
                    let (rows, start) = node.side(side);
                    Entry {
                        to: (start + row as usize + own.place_of(column) as usize * rows) as u64,
                        from,
                        scale,
                    }
                }));
            }
            self.stages.push((stage, first..self.entries.len()));
        }
    }

    pub(crate) fn bytes(&self, number: usize) -> usize {
        number * self.work_len
            + size_of_val(&*self.nodes)
            + size_of_val(&*self.offsets)
            + size_of_val(&*self.sources)
            + size_of_val(&*self.entries)
    }
}

impl Reached {
    fn place_of(&self, column: u32) -> u32 {
        self.columns.partition_point(|&other| other < column) as u32
    }
}

/// Sorts the entries of the border by front, with those of `A22` last.
fn given<T: Scalar>(tree: &Tree, equations: &[u32], whole: Bordered<T>) -> Result<Vec<Reached>> {
    let (order, owners, pivots) =
        (equations.len() as u32, tree.front_of_column(), [inverse(equations), inverse(&tree.permutation)]);
    let mut reached = vec![Reached::default(); tree.fronts.len() + 1];
    for ((i, j, ()), from) in host::entries(&whole.a.pattern.download(vec![(); whole.a.nnz()])?).zip(0..) {
        let (row, column) = (whole.numbers[i], whole.numbers[j]);
        let (side, inner, outer) = if row < order { (0, row, column) } else { (1, column, row) };
        if inner >= order {
            reached[tree.fronts.len()].given.push(Given {
                side: SQUARE,
                row: row - order,
                column: column - order,
                from,
                scale: NONE,
            });
        } else if outer >= order && !(side == 1 && whole.is_mirrored) {
            let pivot = pivots[side as usize][inner as usize];
            let owner = owners[pivot as usize] as usize;
            let row = pivot - tree.fronts[owner].first;
            reached[owner].given.push(Given {
                side,
                row,
                column: outer - order,
                from,
                scale: 2 * inner + side,
            });
        }
    }
    Ok(reached)
}
