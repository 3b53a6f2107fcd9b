//! The vector updates of CG. Their scalars never leave the device.

mod cpu;
mod cuda;
pub(super) mod merged;

use crate::backend::{Buffer, Target};
use crate::error::Result;
use crate::handle::Handle;
use crate::real::Real;
use crate::vector::Vector;

/// The most steps between two visits of the host, and so the length of the device's history.
pub(super) const BATCH: usize = 1024;

// Places in `Scalars::state`; recurrence.cu has the same list.
const PREVIOUS_RZ: usize = 0;
const STEPS: usize = 1;
const LIMIT: usize = 2;
const TARGET: usize = 3;
const NORM: usize = 4;
const BREAKDOWN: usize = 5;
const ALPHA: usize = 6;
const BETA: usize = 7;
const STATE: usize = 8;

/// Why a step could not be taken.
#[derive(Clone, Copy)]
pub(super) enum Breakdown {
    Preconditioner = 1,
    Operator = 2,
    NotFinite = 3,
}

/// Where a batch of steps ended.
#[derive(Clone, Copy, Default)]
pub(super) struct Progress {
    pub(super) steps: usize,
    pub(super) norm: f64,
    pub(super) breakdown: Option<Breakdown>,
    /// 0 before the first step, which has no direction to follow.
    previous_rz: f64,
    /// Of merged CG: the length of the step that is counted but not yet taken, and the turn after it.
    pub(super) alpha: f64,
    beta: f64,
}

pub(super) struct Scalars {
    pub(super) rz: Vector<f64>,
    pub(super) pq: Vector<f64>,
    pub(super) running: Buffer<f64>,
    /// The residual norm after each step of the batch.
    pub(super) history: Buffer<f64>,
    state: Buffer<f64>,
}

impl Scalars {
    pub(super) fn new(handle: &Handle) -> Result<Self> {
        Ok(Self {
            rz: Vector::zeros(handle, 1)?,
            pq: Vector::zeros(handle, 1)?,
            running: Buffer::zeros(handle.context(), 1)?,
            history: Buffer::zeros(handle.context(), BATCH)?,
            state: Buffer::zeros(handle.context(), STATE)?,
        })
    }

    /// Allows `limit` steps towards `target`, going on from `earlier`.
    pub(super) fn begin_batch(&mut self, earlier: Progress, limit: usize, target: f64) -> Result<()> {
        let mut state = [0.0; STATE];
        state[PREVIOUS_RZ] = earlier.previous_rz;
        state[BETA] = earlier.beta;
        state[LIMIT] = limit.min(BATCH) as f64;
        state[TARGET] = target;
        self.state.upload(&state)
    }

    pub(super) fn progress(&self) -> Result<Progress> {
        let mut state = [0.0; STATE];
        self.state.download(&mut state)?;
        let breakdown = [Breakdown::Preconditioner, Breakdown::Operator, Breakdown::NotFinite]
            .into_iter()
            .find(|&kind| f64::from(kind as u8) == state[BREAKDOWN]);
        Ok(Progress {
            steps: state[STEPS] as usize,
            norm: state[NORM],
            breakdown,
            previous_rz: state[PREVIOUS_RZ],
            alpha: state[ALPHA],
            beta: state[BETA],
        })
    }
}

/// `p = z + β p`.
pub(super) fn turn<T: Real>(p: &mut Vector<T>, z: &Vector<T>, scalars: &Scalars) -> Result<()> {
    p.check_like("z", z)?;
    match z.handle().enter()? {
        Target::Cpu(_) => cpu::turn(p.buffer.host_mut(), z.buffer.host(), scalars),
        Target::Cuda(call) => cuda::turn(&call, &mut p.buffer, &z.buffer, scalars)?,
    }
    Ok(())
}

/// `x += α p` and `r -= α q`; then counts the step and decides whether another follows.
pub(super) fn advance<T: Real>(
    x: &mut Vector<T>,
    r: &mut Vector<T>,
    p: &Vector<T>,
    q: &Vector<T>,
    scalars: &mut Scalars,
) -> Result<()> {
    // A user's operator may have replaced the vector that it was given.
    x.check_like("y", q)?;
    match p.handle().enter()? {
        Target::Cpu(_) => {
            cpu::advance(x.buffer.host_mut(), r.buffer.host_mut(), p.buffer.host(), q.buffer.host(), scalars)
        }
        Target::Cuda(call) => {
            cuda::advance(&call, &mut x.buffer, &mut r.buffer, &p.buffer, &q.buffer, scalars)?
        }
    }
    Ok(())
}
