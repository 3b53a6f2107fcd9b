//! Matchings of rows with columns.

use cudirect_faer::Pattern;

use crate::graph::NONE;

/// Whether each row can be matched with a column of its own among its stored entries. If not, every matrix with this
/// pattern is singular.
///
/// It seeks an augmenting path for each row, depth first, and looks for a free column before it descends (Duff's MC21).
pub fn has_full_structural_rank(a: Pattern) -> bool {
    let (order, entries) = (a.order(), |row: u32| a.row(row as usize));
    let column_at = |entry: usize| a.indices[entry] as usize;
    // For each column: its row, and the last search that has passed it.
    let (mut owners, mut seen) = (vec![NONE; order], vec![NONE; order]);
    // A column never becomes free again, so each row looks at each of its entries for that only once.
    let mut lookahead: Vec<_> = (0..order as u32).map(entries).collect();
    // Rows with the entries still to try, and the column through which each was reached.
    let mut path = Vec::new();
    (0..order as u32).all(|root| {
        path.push((root, entries(root), 0));
        while let Some((row, untried, _)) = path.last_mut() {
            if let Some(mut column) =
                lookahead[*row as usize].by_ref().map(column_at).find(|&column| owners[column] == NONE)
            {
                while let Some((row, _, reached_through)) = path.pop() {
                    owners[column] = row;
                    column = reached_through;
                }
                return true;
            }
            match untried.map(column_at).find(|&column| seen[column] != root) {
                Some(column) => {
                    seen[column] = root;
                    path.push((owners[column], entries(owners[column]), column));
                }
                None => drop(path.pop()),
            }
        }
        false
    })
}
