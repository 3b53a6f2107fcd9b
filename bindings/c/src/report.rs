//! What a checked solve says of its answer.

use cudirect::Report;

/// How the solve of one column went.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct cudirect_report {
    /// Iterations, or steps of refinement.
    pub steps: i64,
    /// The 2-norm of b - A x, computed from the answer.
    pub residual_norm: f64,
    /// The 2-norm of b.
    pub rhs_norm: f64,
    /// The largest |b - A x| / (|A| |x| + |b|) over the rows. This and the next two are NaN after an iteration.
    pub backward_error: f64,
    /// An estimated bound on max |x - exact| / max |x|.
    pub error_bound: f64,
    /// An estimate of the condition number after scaling.
    pub condition: f64,
}

/// # Safety
/// `out` is null, or has room for them all.
pub(crate) unsafe fn write(reports: &[Report], out: *mut cudirect_report) {
    for (column, report) in reports.iter().enumerate().filter(|_| !out.is_null()) {
        let report = cudirect_report {
            steps: report.steps as i64,
            residual_norm: report.residual_norm,
            rhs_norm: report.rhs_norm,
            backward_error: report.backward_error.unwrap_or(f64::NAN),
            error_bound: report.error_bound.unwrap_or(f64::NAN),
            condition: report.condition.unwrap_or(f64::NAN),
        };
        // SAFETY: the caller vouches for the room.
        unsafe { out.add(column).write(report) };
    }
}
