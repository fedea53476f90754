//! A convolution as cuDNN's descriptors, and the calls that take them.

use std::{ffi::c_int, ptr, sync::Arc};

use super::Dnn;
use crate::{
    error::LibraryError,
    libraries::{
        Conv2d, Math,
        api::{
            Opaque, cudnn,
            cudnn::{Api, DATA_FLOAT, Offer, TENSOR_NCHW},
        },
        describe::conv::Geometry,
        handles::Lease,
    },
};

type Create = unsafe fn(&Api, *mut Opaque) -> Result<(), LibraryError>;
type Destroy = unsafe fn(&Api, Opaque) -> Result<(), LibraryError>;
type Kind = (Create, Destroy);

const TENSOR: Kind = (
    Api::cudnnCreateTensorDescriptor,
    Api::cudnnDestroyTensorDescriptor,
);
const FILTER: Kind = (
    Api::cudnnCreateFilterDescriptor,
    Api::cudnnDestroyFilterDescriptor,
);
const CONVOLUTION: Kind = (
    Api::cudnnCreateConvolutionDescriptor,
    Api::cudnnDestroyConvolutionDescriptor,
);
const ACTIVATION: Kind = (
    Api::cudnnCreateActivationDescriptor,
    Api::cudnnDestroyActivationDescriptor,
);

/// Any of cuDNN's descriptors, which live on the host.
#[derive(Debug)]
struct Descriptor {
    raw: Opaque,
    dnn: Arc<Dnn>,
    destroy: Destroy,
}

// SAFETY: a descriptor belongs to no thread.
unsafe impl Send for Descriptor {}
// SAFETY: it is set once, before it is shared, and cuDNN only reads it after that.
unsafe impl Sync for Descriptor {}

impl Descriptor {
    /// A descriptor of `kind`, which `set` fills in.
    fn new(
        dnn: &Arc<Dnn>,
        (create, destroy): Kind,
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
        // SAFETY: it is a tensor's descriptor, and cuDNN checks the numbers.
        Self::new(dnn, TENSOR, |api, raw| unsafe {
            api.cudnnSetTensor4dDescriptor(raw, TENSOR_NCHW, DATA_FLOAT, n, c, h, w)
        })
    }

    fn filter(dnn: &Arc<Dnn>, [k, c, h, w]: [c_int; 4]) -> Result<Self, LibraryError> {
        // SAFETY: it is a filter's descriptor, and cuDNN checks the numbers.
        Self::new(dnn, FILTER, |api, raw| unsafe {
            api.cudnnSetFilter4dDescriptor(raw, DATA_FLOAT, TENSOR_NCHW, k, c, h, w)
        })
    }

    fn convolution(dnn: &Arc<Dnn>, geometry: &Geometry, math: Math) -> Result<Self, LibraryError> {
        let (padding, stride, dilation) = (geometry.padding, geometry.stride, geometry.dilation);
        let math = match math {
            Math::Fp32 => cudnn::FMA_MATH,
            Math::Tf32 => cudnn::DEFAULT_MATH,
        };
        // SAFETY: it is a convolution's descriptor, and cuDNN checks the numbers.
        Self::new(dnn, CONVOLUTION, |api, raw| unsafe {
            api.cudnnSetConvolution2dDescriptor(
                raw,
                padding[0],
                padding[1],
                stride[0],
                stride[1],
                dilation[0],
                dilation[1],
                cudnn::CROSS_CORRELATION,
                DATA_FLOAT,
            )?;
            api.cudnnSetConvolutionGroupCount(raw, geometry.groups)?;
            api.cudnnSetConvolutionMathType(raw, math)
        })
    }

    fn activation(dnn: &Arc<Dnn>, relu: bool) -> Result<Self, LibraryError> {
        let mode = if relu {
            cudnn::ACTIVATION_RELU
        } else {
            cudnn::ACTIVATION_IDENTITY
        };
        // SAFETY: it is an activation's descriptor.
        Self::new(dnn, ACTIVATION, |api, raw| unsafe {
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
    pub(super) fn offers(&self, lease: &Lease<'_, Api>) -> Result<Vec<Offer>, LibraryError> {
        const CAPACITY: usize = 4 * cudnn::ALGORITHMS.len();

        let (mut offers, mut count) = (vec![Offer::default(); CAPACITY], 0);
        if let Some([input, filter, convolution]) = self.sources() {
            // SAFETY: the descriptors are live, and there is room for that many offers.
            unsafe {
                lease.api().cudnnGetConvolutionForwardAlgorithm_v7(
                    lease.handle.raw,
                    input,
                    filter,
                    convolution,
                    self.output.raw,
                    CAPACITY as c_int,
                    &mut count,
                    offers.as_mut_ptr(),
                )
            }?;
        }
        offers.truncate(count.try_into().unwrap_or(0));
        Ok(offers)
    }

    pub(super) fn workspace_bytes(
        &self,
        lease: &Lease<'_, Api>,
        algorithm: u32,
    ) -> Result<usize, LibraryError> {
        let mut bytes = 0;
        if let Some([input, filter, convolution]) = self.sources() {
            // SAFETY: the descriptors are live, and it writes one size.
            unsafe {
                lease.api().cudnnGetConvolutionForwardWorkspaceSize(
                    lease.handle.raw,
                    input,
                    filter,
                    convolution,
                    self.output.raw,
                    algorithm,
                    &mut bytes,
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
        lease: &Lease<'_, Api>,
        method: Method,
        at: Addresses,
    ) -> Result<(), LibraryError> {
        let (api, handle, output) = (lease.api(), lease.handle.raw, self.output.raw);
        let Method {
            algorithm,
            fused,
            workspace_bytes,
        } = method;
        match self.sources() {
            Some([input, filter, convolution]) if fused => {
                // It always takes a residual, which may be the output.
                let (scale, residual) = if self.conv.residual {
                    (1.0, at.residual)
                } else {
                    (0.0, at.y)
                };
                // SAFETY: the caller vouches for the addresses.
                return unsafe {
                    api.cudnnConvolutionBiasActivationForward(
                        handle,
                        &1.0,
                        input,
                        at.x,
                        filter,
                        at.w,
                        convolution,
                        algorithm,
                        at.workspace,
                        workspace_bytes,
                        &scale,
                        output,
                        residual,
                        self.bias.raw,
                        at.bias,
                        self.activation.raw,
                        output,
                        at.y,
                    )
                };
            }
            // SAFETY: the caller vouches for the addresses.
            Some([input, filter, convolution]) => unsafe {
                api.cudnnConvolutionForward(
                    handle,
                    &1.0,
                    input,
                    at.x,
                    filter,
                    at.w,
                    convolution,
                    algorithm,
                    at.workspace,
                    workspace_bytes,
                    &0.0,
                    output,
                    at.y,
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
            let relu = self.activation.raw;
            // SAFETY: the caller vouches for the output, and cuDNN allows this in place.
            unsafe {
                api.cudnnActivationForward(handle, relu, &1.0, output, at.y, &0.0, output, at.y)
            }?;
        }
        Ok(())
    }
}
