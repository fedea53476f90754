//! A convolution as cuDNN's descriptors, and the calls that take them.

use std::{ffi::c_int, ptr, sync::Arc};

use super::Dnn;
use crate::{
    error::LibraryError,
    libraries::{
        Conv2d, Math,
        api::cudnn::{
            bindings as cudnn,
            bindings::{AlgoPerf, Api, DATA_FLOAT, TENSOR_NCHW},
        },
        describe::conv::Geometry,
        handles::{Create, Destroy, HandleGuard},
        load::Opaque,
    },
};

/// Any of cuDNN's descriptors, which live on the host.
#[derive(Debug)]
struct Descriptor {
    raw: Opaque,
    dnn: Arc<Dnn>,
    destroy: Destroy<Api>,
}

// SAFETY: a descriptor belongs to no thread.
unsafe impl Send for Descriptor {}
// SAFETY: it is set once, before it is shared, and cuDNN only reads it after that.
unsafe impl Sync for Descriptor {}

impl Descriptor {
    /// A descriptor that `create` makes and `set` fills in.
    fn new(
        dnn: &Arc<Dnn>,
        create: Create<Api>,
        destroy: Destroy<Api>,
        set: impl FnOnce(&Api, Opaque) -> Result<(), LibraryError>,
    ) -> Result<Self, LibraryError> {
        let mut raw = ptr::null_mut();
        // SAFETY: each of cuDNN's functions that create writes one handle.
        unsafe { create(&dnn.api, &mut raw) }?;
        let dnn = Arc::clone(dnn);
        let it = Self { raw, dnn, destroy };
        set(&it.dnn.api, raw).map(|()| it)
    }

    fn tensor(dnn: &Arc<Dnn>, [n, c, h, w]: [c_int; 4]) -> Result<Self, LibraryError> {
        let create = Api::cudnnCreateTensorDescriptor;
        let destroy = Api::cudnnDestroyTensorDescriptor;
        // SAFETY: it is a tensor's descriptor, and cuDNN checks the numbers.
        Self::new(dnn, create, destroy, |api, raw| unsafe {
            api.cudnnSetTensor4dDescriptor(raw, TENSOR_NCHW, DATA_FLOAT, n, c, h, w)
        })
    }

    fn filter(dnn: &Arc<Dnn>, [k, c, h, w]: [c_int; 4]) -> Result<Self, LibraryError> {
        let create = Api::cudnnCreateFilterDescriptor;
        let destroy = Api::cudnnDestroyFilterDescriptor;
        // SAFETY: it is a filter's descriptor, and cuDNN checks the numbers.
        Self::new(dnn, create, destroy, |api, raw| unsafe {
            api.cudnnSetFilter4dDescriptor(raw, DATA_FLOAT, TENSOR_NCHW, k, c, h, w)
        })
    }

    fn convolution(dnn: &Arc<Dnn>, geometry: &Geometry, math: Math) -> Result<Self, LibraryError> {
        let ([ph, pw], [sh, sw], [dh, dw]) = (geometry.padding, geometry.stride, geometry.dilation);
        let math = match math {
            Math::Fp32 => cudnn::FMA_MATH,
            Math::Tf32 => cudnn::DEFAULT_MATH,
        };
        let create = Api::cudnnCreateConvolutionDescriptor;
        let destroy = Api::cudnnDestroyConvolutionDescriptor;
        // SAFETY: it is a convolution's descriptor, and cuDNN checks the numbers.
        Self::new(dnn, create, destroy, |api, raw| unsafe {
            let mode = cudnn::CROSS_CORRELATION;
            api.cudnnSetConvolution2dDescriptor(raw, ph, pw, sh, sw, dh, dw, mode, DATA_FLOAT)?;
            api.cudnnSetConvolutionGroupCount(raw, geometry.groups)?;
            api.cudnnSetConvolutionMathType(raw, math)
        })
    }

    fn activation(dnn: &Arc<Dnn>, relu: bool) -> Result<Self, LibraryError> {
        let mode = match relu {
            true => cudnn::ACTIVATION_RELU,
            false => cudnn::ACTIVATION_IDENTITY,
        };
        let create = Api::cudnnCreateActivationDescriptor;
        let destroy = Api::cudnnDestroyActivationDescriptor;
        // SAFETY: it is an activation's descriptor.
        Self::new(dnn, create, destroy, |api, raw| unsafe {
            api.cudnnSetActivationDescriptor(raw, mode, cudnn::PROPAGATE_NAN, 0.0)
        })
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        // SAFETY: this is its only owner, and enqueued work does not read it.
        let _ = unsafe { (self.destroy)(&self.dnn.api, self.raw) };
    }
}

/// How a convolution is computed.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Method {
    pub(super) algorithm: u32,
    /// Whether the bias, the residual and the ReLU are part of the convolution's own call.
    pub(super) fused: bool,
    pub(super) workspace_bytes: usize,
}

/// Where the tensors of one run are. One that the convolution lacks is not read.
#[derive(Debug, Clone, Copy)]
pub(super) struct Addresses {
    pub(super) x: u64,
    pub(super) w: u64,
    /// The fused call always adds one.
    pub(super) bias: u64,
    pub(super) residual: u64,
    pub(super) y: u64,
    pub(super) workspace: u64,
}

/// A convolution whose output has elements.
#[derive(Debug)]
pub(super) struct Problem {
    conv: Conv2d,
    /// The input, the filter and the convolution, unless the input is empty: cuDNN describes no
    /// empty tensor.
    sources: Option<[Descriptor; 3]>,
    output: Descriptor,
    bias: Descriptor,
    activation: Descriptor,
}

impl Problem {
    pub(super) fn new(
        dnn: &Arc<Dnn>,
        conv: &Conv2d,
        geometry: &Geometry,
    ) -> Result<Self, LibraryError> {
        let sources = if geometry.input.contains(&0) {
            None
        } else {
            Some([
                Descriptor::tensor(dnn, geometry.input)?,
                Descriptor::filter(dnn, geometry.filter)?,
                Descriptor::convolution(dnn, geometry, conv.math)?,
            ])
        };
        Ok(Self {
            conv: *conv,
            sources,
            output: Descriptor::tensor(dnn, geometry.output)?,
            bias: Descriptor::tensor(dnn, [1, geometry.output[1], 1, 1])?,
            activation: Descriptor::activation(dnn, conv.relu)?,
        })
    }

    pub(super) fn has_input(&self) -> bool {
        self.sources.is_some()
    }

    fn sources(&self) -> Option<[Opaque; 3]> {
        Some(self.sources.as_ref()?.each_ref().map(|it| it.raw))
    }

    /// The algorithms, as cuDNN's heuristics rank them. One may be listed more than once.
    pub(super) fn ranked_algos(
        &self,
        guard: &HandleGuard<'_, Api>,
    ) -> Result<Vec<AlgoPerf>, LibraryError> {
        const CAPACITY: usize = 4 * cudnn::ALGORITHMS.len();

        let (mut ranked_algos, mut count) = (vec![AlgoPerf::default(); CAPACITY], 0);
        let (api, handle, y) = (guard.api(), guard.handle.raw, self.output.raw);
        if let Some([x, w, conv]) = self.sources() {
            let (room, first) = (CAPACITY as c_int, ranked_algos.as_mut_ptr());
            // SAFETY: the descriptors are live, and there is room for that many results.
            unsafe {
                api.cudnnGetConvolutionForwardAlgorithm_v7(
                    handle, x, w, conv, y, room, &mut count, first,
                )
            }?;
        }
        ranked_algos.truncate(count.try_into().unwrap_or(0));
        Ok(ranked_algos)
    }

    pub(super) fn workspace_bytes(
        &self,
        guard: &HandleGuard<'_, Api>,
        algorithm: u32,
    ) -> Result<usize, LibraryError> {
        let mut bytes = 0;
        let (api, handle, y) = (guard.api(), guard.handle.raw, self.output.raw);
        if let Some([x, w, conv]) = self.sources() {
            // SAFETY: the descriptors are live, and it writes one size.
            unsafe {
                api.cudnnGetConvolutionForwardWorkspaceSize(
                    handle, x, w, conv, y, algorithm, &mut bytes,
                )
            }?;
        }
        Ok(bytes)
    }

    /// # Safety
    /// Each tensor of the convolution, the method's workspace and, for a fused method, a bias must
    /// be at its address until the handle's stream has done the work.
    pub(super) unsafe fn enqueue(
        &self,
        guard: &HandleGuard<'_, Api>,
        method: Method,
        at: Addresses,
    ) -> Result<(), LibraryError> {
        let (api, handle, output) = (guard.api(), guard.handle.raw, self.output.raw);
        let (algo, scratch, bytes) = (method.algorithm, at.workspace, method.workspace_bytes);
        let (bias, activation, x, w, y) = (self.bias.raw, self.activation.raw, at.x, at.w, at.y);
        match self.sources() {
            Some([input, filter, conv]) if method.fused => {
                // The fused call always takes a residual `z`, which may be the output.
                let (scale, z) = match self.conv.residual {
                    true => (1.0, at.residual),
                    false => (0.0, y),
                };
                let b = at.bias;
                // SAFETY: the caller vouches for the addresses.
                return unsafe {
                    api.cudnnConvolutionBiasActivationForward(
                        handle, &1.0, input, x, filter, w, conv, algo, scratch, bytes, &scale,
                        output, z, bias, b, activation, output, y,
                    )
                };
            }
            // SAFETY: the caller vouches for the addresses.
            Some([input, filter, conv]) => unsafe {
                api.cudnnConvolutionForward(
                    handle, &1.0, input, x, filter, w, conv, algo, scratch, bytes, &0.0, output, y,
                )?;
            },
            // SAFETY: the caller vouches for the output.
            None => unsafe { api.cudnnSetTensor(handle, output, at.y, &0.0) }?,
        }
        let addends = [
            (self.conv.bias, self.bias.raw, at.bias),
            (self.conv.residual, output, at.residual),
        ];
        for (_, addend, address) in addends.into_iter().filter(|it| it.0) {
            // SAFETY: the convolution has this tensor, so the caller vouches for it.
            unsafe { api.cudnnAddTensor(handle, &1.0, addend, address, &1.0, output, at.y) }?;
        }
        if self.conv.relu {
            // SAFETY: the caller vouches for the output, and cuDNN allows this in place.
            unsafe {
                api.cudnnActivationForward(handle, activation, &1.0, output, y, &0.0, output, y)
            }?;
        }
        Ok(())
    }
}
