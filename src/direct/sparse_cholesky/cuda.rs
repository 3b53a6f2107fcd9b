use cusolver_sys::sparse;

use crate::backend::Buffer;
use crate::csr::{CsrMatrix, describe};
use crate::direct::engine::{Engine, Pivots};
use crate::error::Result;
use crate::handle::Handle;
use crate::host::HostMatrix;
use crate::host::ordering::Permutation;
use crate::real::Real;
use crate::vector::{Vector, Window};

pub(super) struct Cholesky<T: Real> {
    factor: Factor,
    order: Permutation,
    /// The two halves of `order` on the device.
    old: Buffer<u32>,
    new: Buffer<u32>,
    /// The matrix, a right-hand side and its solution, all in that order.
    matrix: CsrMatrix<T>,
    b: Vector<T>,
    x: Vector<T>,
    workspace: Buffer<u8>,
}

/// cuSOLVER's own memory, which must be freed inside the handle's context.
struct Factor {
    handle: Handle,
    library: Option<sparse::Cholesky>,
}

impl Factor {
    fn library(&mut self) -> &mut sparse::Cholesky {
        self.library.as_mut().expect("taken only by drop")
    }
}

impl Drop for Factor {
    fn drop(&mut self) {
        let library = self.library.take();
        match self.handle.enter() {
            Ok(target) => target.expect_cuda().alone(|| drop(library)),
            // Without its context, the memory went with the context.
            Err(_) => std::mem::forget(library),
        }
    }
}

impl<T: Real> Cholesky<T> {
    pub(super) fn new(handle: &Handle, a: &HostMatrix<T>, order: Permutation) -> Result<Self> {
        let (context, matrix) = (handle.context(), CsrMatrix::from_host(handle, &order.apply(a)?)?);
        let mut factor = {
            let call = handle.enter()?.expect_cuda();
            let (library, (csr, _in_use)) = (call.cusolver_sparse()?, describe(&call, &matrix));
            // SAFETY: the matrix is valid and its pattern symmetric with the whole diagonal.
            let analysis = call.alone(|| unsafe { sparse::Cholesky::analyse(library, csr) })?;
            Factor { handle: handle.clone(), library: Some(analysis) }
        };
        Ok(Self {
            workspace: Buffer::zeros(context, factor.library().workspace_bytes())?,
            old: Buffer::from_slice(context, &order.old)?,
            new: Buffer::from_slice(context, &order.new)?,
            b: Vector::zeros(handle, a.rows())?,
            x: Vector::zeros(handle, a.rows())?,
            factor,
            order,
            matrix,
        })
    }

    fn solve_ordered(&mut self) -> Result<()> {
        let call = self.matrix.handle().enter()?.expect_cuda();
        let (library, (csr, _in_use)) = (call.cusolver_sparse()?, describe(&call, &self.matrix));
        let (b, x, workspace) =
            (call.read(&self.b.buffer), call.write(&mut self.x.buffer), call.write(&mut self.workspace));
        // SAFETY: the matrix was factored with this workspace, and both vectors have its order.
        Ok(call.alone(|| unsafe {
            self.factor.library().solve(library, csr, b.address, x.address, workspace.address)
        })?)
    }
}

impl<T: Real> Engine<T> for Cholesky<T> {
    fn factor(&mut self, a: &HostMatrix<T>) -> Result<Pivots> {
        self.matrix.set_values(self.order.apply(a)?.data())?;
        let call = self.matrix.handle().enter()?.expect_cuda();
        let (library, (csr, _in_use), workspace) =
            (call.cusolver_sparse()?, describe(&call, &self.matrix), call.write(&mut self.workspace));
        // SAFETY: the matrix has the analysed pattern, and the workspace the size that the analysis gave.
        let bad = call.alone(|| unsafe { self.factor.library().factor(library, csr, workspace.address) })?;
        Ok(bad.map_or(Pivots::Good, |step| Pivots::Bad(self.order.old.get(step).map(|&row| row as usize))))
    }

    fn solve(&mut self, x: &mut Vector<T>, _transposed: bool) -> Result<()> {
        let len = self.b.len();
        for start in (0..x.len()).step_by(len) {
            self.b.copy_window(x, Window { to: 0, from: start, len, order: Some(&self.old) })?;
            self.solve_ordered()?;
            x.copy_window(&self.x, Window { to: start, from: 0, len, order: Some(&self.new) })?;
        }
        Ok(())
    }

    fn capturable(&self) -> bool {
        false
    }
}
