//! Errors and notes in the terms of a boundary value problem.

use cudirect::{Error, Report, Stop};

/// What to try after a solve has failed.
pub fn advice(error: &Error) -> Option<&'static str> {
    match error {
        Error::Incompatible { .. } => Some(
            "a body has no --dirichlet or --robin condition, and so no steady state unless its fluxes balance its \
             source, which is 1 without --source",
        ),
        Error::NotConverged { reason: Stop::Stalled, .. } => Some(
            "rounding limits the residual where coefficients differ by many orders, or u is large beside its \
             variation; give a larger --rtol",
        ),
        _ => None,
    }
}

/// What a successful solve on so many separate bodies should not leave unsaid.
pub fn notes(report: &Report, bodies: usize) -> impl Iterator<Item = String> {
    let removed = report.incompatible_part.filter(|&part| part > 1e-10).map(|part| {
        format!("the source and the fluxes do not balance, so {part:.1e} of the norm of the load was removed")
    });
    let apart = format!("the mesh has {bodies} separate bodies, and nothing flows between them");
    removed.into_iter().chain((bodies > 1).then_some(apart))
}
