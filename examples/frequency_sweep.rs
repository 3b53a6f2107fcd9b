//! The response of a damped membrane over a range of frequencies: one analysis, and a `refactor` for each.
//!
//! The Helmholtz matrix `K - (k² + i k γ) I` is complex symmetric, so `LDLT` factors one triangle of it.

use std::f64::consts::{PI, SQRT_2};

use cudirect::{Complex, CsrMatrix, Handle, SolverControl, SolverDirect, Vector};

/// The inner points along an edge of the unit square.
const EDGE: usize = 63;
const DAMPING: f64 = 0.1;

fn helmholtz(wavenumber: f64) -> Vec<(usize, usize, Complex<f64>)> {
    let link = Complex::from(((EDGE + 1) * (EDGE + 1)) as f64);
    let shift = Complex::new(wavenumber * wavenumber, wavenumber * DAMPING);
    let mut entries = Vec::new();
    for point in 0..EDGE * EDGE {
        entries.push((point, point, 4.0 * link - shift));
        for (exists, step) in [(point % EDGE > 0, 1), (point >= EDGE, EDGE)] {
            if exists {
                entries.extend([(point, point - step, -link), (point - step, point, -link)]);
            }
        }
    }
    entries
}

fn main() -> cudirect::Result<()> {
    let (handle, order) = (Handle::auto()?, EDGE * EDGE);
    let mut a = CsrMatrix::from_triplets(&handle, (order, order), &helmholtz(4.0))?;
    let b = Vector::from_slice(&handle, &vec![Complex::from(1.0); order])?;
    let mut x = Vector::zeros(&handle, order)?;

    let mut factors = SolverDirect::new(&handle, SolverControl::default(), "LDLT").analyse(&a)?.factor(&a)?;
    let mut peak = (0.0, 0.0);
    for wavenumber in (0..=20).map(|step| 4.0 + 0.05 * f64::from(step)) {
        a.set_values_from_triplets(&helmholtz(wavenumber))?;
        factors.refactor(&a)?;
        factors.solve(&mut x, &b)?;
        let (amplitude, lag) = x.mean()?.to_polar();
        println!("k = {wavenumber:.2}: amplitude {amplitude:.3}, lag {:3.0}°", lag.to_degrees());
        if amplitude > peak.1 {
            peak = (wavenumber, amplitude);
        }
    }
    println!("the response peaks at k = {:.2}, and the lowest mode has k = {:.3}", peak.0, SQRT_2 * PI);
    assert!((peak.0 - SQRT_2 * PI).abs() < 0.05);
    Ok(())
}
