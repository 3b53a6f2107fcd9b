//! The product of a dense complement with a vector.

use cudirect_faer::Operand;

use crate::backend::Target;
use crate::backend::cuda::{Grid, kernels};
use crate::error::Result;
use crate::scalar::Scalar;
use crate::vector::Vector;

kernels! {
    source!("product.cu"), [scalar = T];
    fn multiply(n: usize, y: &Out<T>, square: &In<T>, x: &In<T>);
}

/// Enqueues `y = S x`, for a square by columns.
pub(super) fn multiply<T: Scalar>(y: &mut Vector<T>, square: &Vector<T>, x: &Vector<T>) -> Result<()> {
    let n = x.len();
    assert!(y.len() == n && square.len() == n * n, "the sizes agree");
    match x.handle().enter()? {
        Target::Cpu(_) => {
            let operands =
                [square, x].map(|own| Operand { values: own.buffer.host(), leading: n, transposed: false });
            y.buffer.host_mut().fill(T::zero());
            T::add_product(y.buffer.host_mut(), [n, n], operands);
            Ok(())
        }
        Target::Cuda(call) => {
            let (y, square, x) = (call.write(&mut y.buffer), call.read(&square.buffer), call.read(&x.buffer));
            // SAFETY: the sizes are as asserted.
            unsafe { kernel::multiply(&call, Grid::Blocks(n.div_ceil(32)), n, &y, &square, &x) }
        }
    }
}
