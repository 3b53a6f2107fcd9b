//! An iteration recorded as the body of a WHILE node.

use std::any::Any;
use std::ptr::{null, null_mut};
use std::sync::Arc;

use cudarc::driver::sys;

use super::{Call, Gpu, Grid, kernels};
use crate::backend::Iteration;
use crate::backend::capture::Scope;
use crate::error::Result;

kernels! {
    source!("graph.cu"), [];
    fn continue_if(condition: u64, running: &In<f64>);
}

pub(crate) struct Graph {
    template: sys::CUgraph,
    executable: sys::CUgraphExec,
    touched: Vec<Arc<dyn Any + Send + Sync>>,
    gpu: Arc<Gpu>,
}

// SAFETY: graphs are tied to no thread, and every use of this one holds the stream's lock.
unsafe impl Send for Graph {}

impl Graph {
    pub(crate) fn record(call: &Call, iteration: &mut dyn Iteration) -> Result<Self> {
        let _span = tracing::debug_span!("record graph").entered();
        // Nothing can be loaded during a recording.
        call.function(kernel::instance(), "", "continue_if")?;
        let mut graph =
            Self { template: null_mut(), executable: null_mut(), touched: Vec::new(), gpu: call.gpu.clone() };
        let (condition, body) = graph.add_loop()?;
        graph.touched = call.alone(|| {
            let mut recording = Recording::begin(call, &mut graph.template, body)?;
            iteration.step()?;
            // SAFETY: the kernel reads one number.
            unsafe {
                kernel::continue_if(call, Grid::Blocks(1), condition, &call.read(iteration.running()))
            }?;
            recording.finish()
        })?;
        // SAFETY: the template is complete, and the stream is live.
        unsafe {
            sys::cuGraphInstantiateWithFlags(&mut graph.executable, graph.template, 0).result()?;
            sys::cuGraphUpload(graph.executable, call.gpu.stream.cu_stream()).result()?;
        }
        Ok(graph)
    }

    /// Makes the template one WHILE node, and returns its condition and its empty body.
    fn add_loop(&mut self) -> Result<(sys::CUgraphConditionalHandle, sys::CUgraph)> {
        // With this flag, each launch starts with the condition at its default of 1.
        const ASSIGN_DEFAULT: u32 = 1;
        let context = self.gpu.stream.context().cu_ctx();
        let (mut condition, mut node) = (0, null_mut());
        // SAFETY: all-zero parameters are valid and are what the driver asks for in unused fields.
        // It fills `phGraph_out` with one graph, which the template owns.
        unsafe {
            sys::cuGraphCreate(&mut self.template, 0).result()?;
            sys::cuGraphConditionalHandleCreate(&mut condition, self.template, context, 1, ASSIGN_DEFAULT)
                .result()?;
            let mut parameters: sys::CUgraphNodeParams = std::mem::zeroed();
            parameters.type_ = sys::CUgraphNodeType::CU_GRAPH_NODE_TYPE_CONDITIONAL;
            let conditional = &mut parameters.__bindgen_anon_1.conditional;
            conditional.handle = condition;
            conditional.type_ = sys::CUgraphConditionalNodeType::CU_GRAPH_COND_TYPE_WHILE;
            conditional.size = 1;
            conditional.ctx = context;
            sys::cuGraphAddNode_v2(&mut node, self.template, null(), null(), 0, &mut parameters).result()?;
            Ok((condition, *parameters.__bindgen_anon_1.conditional.phGraph_out))
        }
    }

    pub(crate) fn launch(&mut self) -> Result<()> {
        let call = self.gpu.enter()?;
        // SAFETY: `touched` keeps the graph's memory alive, and `gpu` its kernels.
        Ok(unsafe { sys::cuGraphLaunch(self.executable, call.gpu.stream.cu_stream()) }.result()?)
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        let _call = self.gpu.enter();
        // SAFETY: both are ours, and the driver lets a running launch finish.
        unsafe {
            if !self.executable.is_null() {
                sys::cuGraphExecDestroy(self.executable);
            }
            if !self.template.is_null() {
                sys::cuGraphDestroy(self.template);
            }
        }
        // Freeing makes our context current, which must end with the call.
        self.touched.clear();
    }
}

/// A stream that records. It goes back to running work even after an error or a panic.
struct Recording<'a> {
    call: &'a Call<'a>,
    template: &'a mut sys::CUgraph,
    _scope: Scope,
}

impl<'a> Recording<'a> {
    fn begin(call: &'a Call<'a>, template: &'a mut sys::CUgraph, body: sys::CUgraph) -> Result<Self> {
        let mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
        // SAFETY: the stream is ours while `call` lives, and `body` outlives the recording.
        unsafe {
            sys::cuStreamBeginCaptureToGraph(call.gpu.stream.cu_stream(), body, null(), null(), 0, mode)
        }
        .result()?;
        call.state.touched.replace(Some(Vec::new()));
        Ok(Self { call, template, _scope: Scope::new(true) })
    }

    /// Ends the recording, if it is still on, and hands over the memory that it touched.
    fn finish(&mut self) -> Result<Vec<Arc<dyn Any + Send + Sync>>> {
        let Some(touched) = self.call.state.touched.take() else { return Ok(Vec::new()) };
        // SAFETY: the stream is recording; the graph handed back is the body, which has an owner.
        let ended = unsafe { sys::cuStreamEndCapture(self.call.gpu.stream.cu_stream(), &mut null_mut()) };
        // The driver frees the body of a broken recording, so its owner must never be destroyed.
        ended.result().inspect_err(|_| *self.template = null_mut())?;
        Ok(touched)
    }
}

impl Drop for Recording<'_> {
    fn drop(&mut self) {
        // The error that cut the recording short is already on its way to the caller.
        let _ = self.finish();
    }
}
