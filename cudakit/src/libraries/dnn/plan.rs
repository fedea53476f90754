//! A convolution that is ready to run.

use std::{
    fmt,
    sync::{Arc, Mutex},
};

use super::{
    Dnn, PlanOptions, choose,
    problem::{Addresses, Method, Problem},
};
use crate::{
    driver::callback,
    error::Error,
    launch::arg::{Buffer, BufferMut},
    libraries::{Conv2d, Libraries, api::cudnn::bindings::Api, handles::HandleGuard},
    size::{check_len, element_count},
    stream::{Enqueue, Queue},
    tensor::DeviceTensor,
};

/// A [`Conv2d`] with its algorithm chosen and its workspace allocated. Feature: `libraries`.
///
/// Clones share the workspace, so their runs follow one another on the device, whatever their
/// streams. For runs that overlap, make a plan for each stream.
///
/// Nothing is timed to choose the algorithm, so equal machines make equal choices. An algorithm that fuses
/// the bias, the residual and the ReLU is preferred. No tensor may have more than `i32::MAX` elements, and
/// any may have none. Plans use cuDNN's convolution functions, which cuDNN 9 keeps but deprecates, and not
/// its graph API. [The module's page](crate::dnn) has an example.
#[derive(Clone)]
pub struct Plan(Arc<Planned>);

struct Planned {
    dnn: Arc<Dnn>,
    conv: Conv2d,
    output_shape: [usize; 4],
    /// The elements of each of [`TENSORS`], which is 0 for one that the convolution lacks.
    lengths: [usize; 5],
    /// `None` if the output is empty.
    work: Option<(Problem, Chosen)>,
}

const TENSORS: [&str; 5] = [
    "the input",
    "the filter",
    "the bias",
    "the residual",
    "the output",
];

/// A method, and the memory that it needs beside the caller's.
struct Chosen {
    method: Method,
    workspace: Mutex<DeviceTensor<u8>>,
    /// For a fused method, in place of a bias that the convolution lacks.
    zero_bias: Option<DeviceTensor<f32>>,
}

impl Plan {
    /// Chooses the algorithm that cuDNN ranks highest within `options`.
    ///
    /// It runs the choice once on temporary tensors of the real sizes. That shows that it works,
    /// and loads its kernels, so the first real run is not slow.
    ///
    /// # Errors
    /// Those of [`Conv2d::output_shape`]; [`Error::Library`] if cuDNN cannot be loaded, or has no
    /// algorithm within `options`; or the device is out of memory.
    pub fn new(libraries: &Libraries, conv: &Conv2d, options: &PlanOptions) -> Result<Self, Error> {
        let geometry = conv.resolve()?;
        let (_, dnn) = libraries.cudnn()?;
        let output_shape = geometry.output_shape();
        let outputs = element_count(&output_shape)?;
        let lengths = [
            element_count(&conv.input)?,
            element_count(&conv.filter)?,
            if conv.bias { output_shape[1] } else { 0 },
            if conv.residual { outputs } else { 0 },
            outputs,
        ];
        let mut planned = Planned {
            dnn: Arc::clone(dnn),
            conv: *conv,
            output_shape,
            lengths,
            work: None,
        };
        if outputs > 0 {
            let guard = dnn.prepare(dnn.gpu.target())?;
            let problem = Problem::new(dnn, conv, &geometry)?;
            let attempt = |method| planned.attempt(&guard, &problem, method);
            let chosen = choose::choose(&guard, &problem, conv, options, attempt)?;
            planned.work = Some((problem, chosen));
        }
        Ok(Self(Arc::new(planned)))
    }

    /// Enqueues the convolution on `queue`, which may be a [`Recorder`](crate::Recorder).
    ///
    /// For a `bias` or a `residual` that the [`Conv2d`] does not have, pass [`Null`](crate::Null).
    ///
    /// # Errors
    /// [`Error::Length`] if a buffer has not exactly the elements of its tensor; [`Error::Library`]
    /// if cuDNN refuses; or the queue or a buffer is of another context.
    pub fn run<Q: Queue>(
        &self,
        queue: &Q,
        x: impl Buffer<f32, Q>,
        w: impl Buffer<f32, Q>,
        bias: impl Buffer<f32, Q>,
        residual: impl Buffer<f32, Q>,
        y: impl BufferMut<f32, Q>,
    ) -> Result<(), Error> {
        let actual = [
            x.elements(),
            w.elements(),
            bias.elements(),
            residual.elements(),
            y.elements(),
        ];
        for ((what, expected), actual) in TENSORS.into_iter().zip(self.0.lengths).zip(actual) {
            check_len(what, expected, actual)?;
        }
        let Some((problem, chosen)) = &self.0.work else {
            return Ok(());
        };
        let guard = self.0.dnn.prepare(queue.target())?;
        queue.target().keep(|| Arc::clone(&self.0));
        // SAFETY: the lengths were checked, and the handle has the queue's stream.
        unsafe { chosen.enqueue(queue, &guard, problem, (x, w, bias, residual, y)) }
    }

    /// The output's shape.
    pub fn output_shape(&self) -> [usize; 4] {
        self.0.output_shape
    }

    /// cuDNN's name for the algorithm, such as `IMPLICIT_PRECOMP_GEMM`, for logs. It is `None` where
    /// the input or the output is empty.
    pub fn algorithm(&self) -> Option<&'static str> {
        let (problem, chosen) = self.0.work.as_ref()?;
        problem
            .has_input()
            .then(|| choose::name(chosen.method.algorithm))
    }

    /// The bytes of scratch memory that it keeps on the device.
    pub fn workspace_bytes(&self) -> usize {
        self.method().workspace_bytes
    }

    /// Whether it has a bias, a residual or a ReLU, and cuDNN does them in the convolution's own
    /// call. Where no algorithm within the options can, they follow as calls of their own.
    pub fn is_fused(&self) -> bool {
        self.method().fused
    }

    fn method(&self) -> Method {
        let work = self.0.work.as_ref();
        work.map(|(_, it)| it.method).unwrap_or_default()
    }
}

impl Planned {
    /// Runs `method` once on zeros.
    fn attempt(
        &self,
        guard: &HandleGuard<'_, Api>,
        problem: &Problem,
        method: Method,
    ) -> Result<Chosen, Error> {
        let gpu = &self.dnn.gpu;
        let zeros = |length| DeviceTensor::<f32>::zeros(gpu, [length]);
        let needs_bias = method.fused && !self.conv.bias;
        let chosen = Chosen {
            method,
            // SAFETY: only cuDNN touches it, and asks for no initial contents.
            workspace: Mutex::new(unsafe { DeviceTensor::uninit(gpu, [method.workspace_bytes]) }?),
            zero_bias: needs_bias
                .then(|| zeros(self.output_shape[1]))
                .transpose()?,
        };
        let [x, w, bias, residual, y] = self.lengths.map(zeros);
        // SAFETY: each tensor has its length, and the handle has the GPU's stream.
        unsafe { chosen.enqueue(gpu, guard, problem, (&x?, &w?, &bias?, &residual?, &mut y?)) }?;
        Ok(chosen)
    }
}

impl Chosen {
    /// # Safety
    /// The buffers must have the lengths of the problem's tensors, and the handle the queue's
    /// stream.
    unsafe fn enqueue<Q: Queue>(
        &self,
        queue: &Q,
        guard: &HandleGuard<'_, Api>,
        problem: &Problem,
        (mut x, mut w, mut bias, mut residual, mut y): (
            impl Buffer<f32, Q>,
            impl Buffer<f32, Q>,
            impl Buffer<f32, Q>,
            impl Buffer<f32, Q>,
            impl BufferMut<f32, Q>,
        ),
    ) -> Result<(), Error> {
        let target = queue.target();
        // The lock also keeps the kernels of two runs from interleaving on one stream.
        let mut workspace = callback::lock_or_refuse(&self.workspace, "cudnnConvolutionForward")?;
        let mut with_bias = |bias| {
            target.lend(&mut x, |x| {
                target.lend(&mut w, |w| {
                    target.lend(&mut residual, |residual| {
                        target.lend(&mut y, |y| {
                            target.lend(&mut workspace.view_mut(), |workspace| {
                                let at = Addresses {
                                    x,
                                    w,
                                    bias,
                                    residual,
                                    y,
                                    workspace,
                                };
                                // SAFETY: the caller vouches for the lengths, and the loans order
                                // each buffer with the stream.
                                Ok(unsafe { problem.enqueue(guard, self.method, at) }?)
                            })
                        })
                    })
                })
            })
        };
        match &self.zero_bias {
            Some(zeros) => target.lend(&mut zeros.view(), &mut with_bias),
            None => target.lend(&mut bias, &mut with_bias),
        }
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Plan")
            .field("conv", &self.0.conv)
            .field("algorithm", &self.algorithm())
            .field("is_fused", &self.is_fused())
            .field("workspace_bytes", &self.workspace_bytes())
            .finish()
    }
}
