use super::{Pass, Work};
use crate::amg::entries::{Entries, source};
use crate::backend::cuda::{Call, Grid, Record, Source};
use crate::csr::Teams;
use crate::error::Result;
use crate::real::Real;

const KERNELS: Source = source!("aggregate.cu");

pub(super) fn run<V: Real>(call: &Call, graph: Entries<V>, work: &mut Work, pass: Pass) -> Result<()> {
    let (teams, nodes) = (Teams::new(graph.pattern).grid(), Grid::Threads(graph.rows()));
    let (kernel, grid, least) = match pass {
        Pass::Weigh => ("weigh", teams, 0.0),
        Pass::Mark(threshold) => ("mark", teams, threshold),
        Pass::Spread => ("spread", nodes, 0.0),
        Pass::Decide => ("decide", nodes, 0.0),
        Pass::Seed => ("seed", nodes, 0.0),
        Pass::Join(least) => ("join", nodes, least.into()),
        Pass::Close => ("close", nodes, 0.0),
        Pass::Renumber => ("renumber", nodes, 0.0),
    };
    let Work { strongest, keys, near, marks, open } = work;
    let work = Record::new(
        [call.write(strongest), call.write(keys), call.write(near), call.write(marks), call.write(open)],
        [],
    );
    // SAFETY: the graph is valid and square, the arrays have its sizes, and labels are nodes.
    unsafe { call.launch::<V>(&KERNELS, kernel, grid, &[&graph.record(call), &work, &least]) }
}
