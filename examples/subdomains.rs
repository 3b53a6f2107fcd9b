//! Two subdomains that are joined by their Schur complements.
//!
//! Heat flows through a plate of two materials, which is held at 0 on its left edge and heated everywhere. Each half
//! eliminates its own interior. The sum of the two complements is then a small system for the line that they share.
//! The right half touches no held edge, so its own matrix is singular, which does no harm.

use cudirect::{CsrMatrix, Handle, Operator, SolverControl, SolverDirect, Vector};

/// The points along each side of a half. Its last column is the first of the next.
const EDGE: usize = 80;

fn main() -> cudirect::Result<()> {
    let handle = Handle::auto()?;
    let solver = SolverDirect::new(&handle, SolverControl::default(), "Cholesky");
    let (order, mut left, right) = (EDGE * EDGE, conduction(1.0), conduction(20.0));
    left.extend((0..EDGE).map(|point| (point, point, 1.0)));
    let sources = Vector::from_slice(&handle, &vec![1e-4; order])?;

    let (mut joint, mut load) = (Vec::new(), Vector::zeros(&handle, EDGE)?);
    let (mut halves, mut condensed) = (Vec::new(), Vector::zeros(&handle, EDGE)?);
    for (entries, shared) in [(&left, order - EDGE..order), (&right, 0..EDGE)] {
        let a = CsrMatrix::from_triplets(&handle, (order, order), entries)?;
        let mut half = solver.schur(&a, &Vec::from_iter(shared))?;
        let complement = half.matrix().values().to_vec()?;
        joint.extend(complement.into_iter().enumerate().map(|(k, value)| (k % EDGE, k / EDGE, value)));
        half.condense(&mut condensed, &sources)?;
        load.axpy(1.0, &condensed)?;
        halves.push((half, a));
    }
    let mut line = Vector::zeros(&handle, EDGE)?;
    solver.solve(&CsrMatrix::from_triplets(&handle, (EDGE, EDGE), &joint)?, &mut line, &load)?;

    let (mut temperature, mut residual) = (Vector::zeros(&handle, order)?, Vector::zeros(&handle, order)?);
    let mut flows = Vec::new();
    for (half, a) in &mut halves {
        half.expand(&mut temperature, &line, &sources)?;
        a.residual(&mut residual, &temperature, &sources)?;
        // Only the shared line keeps a residual: the heat that leaves through it.
        let flow = residual.mean()? * order as f64;
        println!("the hottest point has {:.4}, and {flow:.4} flows out on {handle}", temperature.norm_inf()?);
        flows.push(flow);
    }
    assert!((flows[0] + flows[1]).abs() < 1e-9 && (flows[1] - 1e-4 * order as f64).abs() < 1e-9);
    Ok(())
}

/// A half with insulated edges, whose points go column by column.
fn conduction(conductivity: f64) -> Vec<(usize, usize, f64)> {
    let along = (0..EDGE * EDGE).filter(|i| i % EDGE > 0).map(|i| (i, i - 1));
    let links = along.chain((EDGE..EDGE * EDGE).map(|i| (i, i - EDGE)));
    links
        .flat_map(|(i, j)| [(i, i, 1.0), (j, j, 1.0), (i, j, -1.0), (j, i, -1.0)])
        .map(|(i, j, sign)| (i, j, sign * conductivity))
        .collect()
}
