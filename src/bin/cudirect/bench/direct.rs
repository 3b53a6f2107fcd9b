//! `cudirect bench direct`.

use clap::Args;
use cudirect::grid::{Stencil, StencilOperator};
use cudirect::{CsrMatrix, DirectMethod, Handle, Operator, Result, SolverControl, SolverDirect, Vector};
use serde_json::{Value, json};

use super::measure::{median, per_call};
use super::{faer, vendor};
use crate::clock::time;
use crate::output::Progress;

#[derive(Args)]
pub struct Arguments {
    /// Points along each edge of the cubes [default: 4,6,8,10, and on a GPU also 13,16,20]
    #[arg(long, value_name = "N,...", value_delimiter = ',')]
    sizes: Option<Vec<usize>>,
}

/// One solver on one system.
pub struct Timing {
    pub solver: &'static str,
    /// Absent where one call both factors and solves.
    pub factor_seconds: Option<f64>,
    pub apply_seconds: f64,
    /// The answer of one apply.
    pub x: Vector,
}

/// Dense solvers are left out above this order.
const DENSE_UP_TO: usize = 8000;

pub fn run(handle: &Handle, arguments: &Arguments, progress: &Progress) -> Result<Vec<Value>> {
    let on_gpu = handle.stream().is_some();
    let usual: &[usize] = if on_gpu { &[4, 6, 8, 10, 13, 16, 20] } else { &[4, 6, 8, 10] };
    let mut rows = Vec::new();
    for &size in arguments.sizes.as_deref().unwrap_or(usual) {
        let a = StencilOperator::new(handle, [size; 3], Stencil::seven_point())?.to_csr()?;
        let order = a.shape().0;
        progress.show(format!("{order} unknowns"));
        let b = Vector::from_slice(handle, &(1..=order).map(|i| (i as f64).sin()).collect::<Vec<_>>())?;

        let dense = order <= DENSE_UP_TO;
        let mut timings = vec![ours(&a, &b, DirectMethod::Cholesky)?, ours(&a, &b, DirectMethod::LuHost)?];
        timings.extend(dense.then(|| ours(&a, &b, DirectMethod::LuDense)).transpose()?);
        timings.extend((dense && on_gpu).then(|| vendor::getrs(&a, &b)).transpose()?);
        timings.extend(on_gpu.then(|| vendor::csrlsvchol(&a, &b)).transpose()?);
        timings.extend(dense.then(|| faer::dense_lu(&a, &b)).transpose()?);
        timings.push(faer::sparse_cholesky(&a, &b)?);

        let mut residual = Vector::zeros(handle, order)?;
        for Timing { solver, factor_seconds, apply_seconds, x } in timings {
            a.residual(&mut residual, &x, &b)?;
            rows.push(json!({
                "unknowns": order,
                "solver": solver,
                "factor_seconds": factor_seconds,
                "apply_seconds": apply_seconds,
                "relative_residual": residual.norm2()? / b.norm2()?,
            }));
        }
    }
    Ok(rows)
}

fn ours(a: &CsrMatrix, b: &Vector, method: DirectMethod) -> Result<Timing> {
    let handle = a.handle();
    let solver = SolverDirect::new(handle, SolverControl::default(), method);
    let (mut factors, factor_seconds) = median(|| time(handle, || solver.factor(a)))?;
    let mut x = Vector::zeros(handle, b.len())?;
    let apply_seconds = per_call(handle, || factors.apply(&mut x, b))?;
    Ok(Timing { solver: method.name(), factor_seconds: Some(factor_seconds), apply_seconds, x })
}
