//! The order in which a GPU takes the rows of a triangle.

/// Rows by level. A row waits only for rows of lower levels.
pub(super) struct Schedule {
    pub(super) rows: Vec<u32>,
    /// The place of each row in `rows`.
    pub(super) places: Vec<u32>,
    /// Where the entries of each place start, and then their number.
    pub(super) offsets: Vec<u32>,
}

impl Schedule {
    /// `length` counts a row's entries. Within a level the rows keep their order, and so their neighbours.
    pub(super) fn new(levels: &[u32], length: impl Fn(usize) -> u32) -> Self {
        let count = levels.iter().max().map_or(0, |&last| last as usize + 1);
        // The next place and the next entry of each level.
        let mut next = vec![[0_u32; 2]; count + 1];
        for (row, &level) in levels.iter().enumerate() {
            let [rows, entries] = &mut next[level as usize + 1];
            (*rows, *entries) = (*rows + 1, *entries + length(row));
        }
        for level in 0..count {
            next[level + 1] = [0, 1].map(|part| next[level][part] + next[level + 1][part]);
        }
        let (mut rows, mut offsets) = (vec![0; levels.len()], vec![0; levels.len() + 1]);
        let place_row = |(row, &level): (usize, &u32)| {
            let [place, entry] = next[level as usize];
            (rows[place as usize], offsets[place as usize + 1]) = (row as u32, entry + length(row));
            next[level as usize] = [place + 1, entry + length(row)];
            place
        };
        let places = levels.iter().enumerate().map(place_row).collect();
        Self { rows, places, offsets }
    }
}

#[cfg(test)]
mod tests {
    use super::Schedule;

    #[test]
    fn rows_are_sorted_by_level_and_keep_their_lengths() {
        let schedule = Schedule::new(&[1, 2, 1, 3, 2], |row| [0, 1, 0, 3, 2][row]);
        assert_eq!(schedule.rows, [0, 2, 1, 4, 3]);
        assert_eq!(schedule.places, [0, 2, 1, 4, 3]);
        assert_eq!(schedule.offsets, [0, 0, 0, 1, 3, 6]);
    }
}
