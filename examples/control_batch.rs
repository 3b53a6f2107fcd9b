//! A batch of control problems: each of many carts, with its own mass and start, is steered to rest.
//!
//! Every cart minimises the squares of its states and forces over a horizon, subject to its dynamics. The optimality
//! conditions are an indefinite system with one pattern for all. Its inertia tells that a solution is a minimum, and a
//! cart with bad data fails without harm to the others.

use cudirect::{CsrMatrix, Error, Handle, MultiVector, SolverControl, SolverDirect, Triangle};

const CARTS: usize = 500;
const STEPS: usize = 20;
const TIME_STEP: f64 = 0.25;
/// Each step has a force, a position and a speed, and then a multiplier for each of the last two.
const ORDER: usize = 5 * STEPS;
const BROKEN: usize = 17;

fn main() -> cudirect::Result<()> {
    let handle = Handle::auto()?;
    let pattern = CsrMatrix::from_triplets(&handle, (ORDER, ORDER), &conditions(1.0))?.pattern();
    let (mut values, mut b) = (Vec::new(), vec![0.0; ORDER * CARTS]);
    for (cart, b) in b.chunks_mut(ORDER).enumerate() {
        let mass = if cart == BROKEN { f64::NAN } else { 0.5 + cart as f64 / CARTS as f64 };
        values.extend(conditions(mass).into_iter().map(|entry| entry.2));
        // The cart starts at rest, this far from its goal.
        b[3] = (cart as f64).cos();
    }
    let values = MultiVector::from_slice(&handle, (pattern.nnz(), CARTS), pattern.nnz(), &values)?;
    let b = MultiVector::from_slice(&handle, (ORDER, CARTS), ORDER, &b)?;

    let solver = SolverDirect::new(&handle, SolverControl::default(), "LDLT").with_triangle(Triangle::Lower);
    let mut batch = solver.factor_batch(&pattern, &values)?;
    let mut x = MultiVector::zeros(&handle, b.shape())?;
    match batch.solve(&mut x, &b) {
        Err(error @ Error::Member { .. }) => println!("{error}"),
        other => other?,
    }
    assert!(batch.failures().map(|(cart, _)| cart).eq([BROKEN]));

    let mut furthest = 0.0_f64;
    for (cart, plan) in x.values().to_vec()?.chunks(ORDER).enumerate().filter(|&(cart, _)| cart != BROKEN) {
        assert_eq!(batch.inertia(cart).map(|inertia| inertia.negative), Some(2 * STEPS), "a minimum");
        furthest = furthest.max(plan[ORDER - 4].abs());
    }
    println!("{} carts on {handle} end at most {furthest:.4} from their goals", CARTS - 1);
    assert!(furthest < 0.1);
    Ok(())
}

/// The lower triangle, by rows and then by columns, as a pattern orders its values.
fn conditions(mass: f64) -> Vec<(usize, usize, f64)> {
    let mut entries = Vec::new();
    for first in (0..ORDER).step_by(5) {
        let [force, position, speed, moves, accelerates] = [0, 1, 2, 3, 4].map(|k| first + k);
        entries.extend([(force, force, 0.1), (position, position, 1.0), (speed, speed, 0.1)]);
        entries.extend([(moves, position, 1.0), (moves, speed, -TIME_STEP)]);
        entries.extend([(accelerates, force, -TIME_STEP / mass), (accelerates, speed, 1.0)]);
        if first > 0 {
            entries.extend([(moves, position - 5, -1.0), (accelerates, speed - 5, -1.0)]);
        }
    }
    entries.sort_by_key(|&(row, column, _)| (row, column));
    entries
}
