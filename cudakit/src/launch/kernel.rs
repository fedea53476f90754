//! A kernel that was looked up by name.

use cudarc::driver::sys::CUfunction;

use super::{
    Launch,
    arg::Args,
    enqueue::{KernelRef, Unchecked},
    lookup::Table,
};
use crate::{
    error::KernelError,
    module::{Function, Module},
    stream::Queue,
    types::{Count, Dim3},
};

/// A kernel of a loaded module, found by a name made at run time. It keeps the module loaded.
///
/// Its arguments are checked at each launch, against the signature that the generated launchers
/// check at compile time.
///
/// ```no_run
/// # use cudakit::{Gpu, Launch, Module};
/// # fn f(gpu: Gpu, module: Module, dtype: &str) -> Result<(), Box<dyn std::error::Error>> {
/// let x = gpu.stream().clone_htod(&[1.0_f32, 2.0])?;
/// let mut y = gpu.stream().alloc_zeros::<f32>(2)?;
///
/// // __global__ void axpy_f32(float a, const float* x, float* y, int n)
/// let axpy = module.kernel(&format!("axpy_{dtype}"))?;
/// unsafe { axpy.launch(&gpu, Launch::linear(2), (2.0_f32, &x, &mut y, 2)) }?;
/// # Ok(()) }
/// ```
#[doc(alias("CUfunction", "cuModuleGetFunction"))]
#[derive(Debug, Clone)]
pub struct Kernel {
    module: Module,
    index: usize,
}

impl Module {
    /// The kernel called `name`, either in the source (`nn::softmax<float>`) or in the PTX. Spaces do
    /// not count, and an overload needs its mangled name. Keep the result to look it up only once.
    ///
    /// # Errors
    /// The name is unknown or overloaded, or the loaded tier lacks the kernel.
    pub fn kernel(&self, name: &str) -> Result<Kernel, KernelError> {
        let kernel = Kernel {
            index: self.find(Table::Kernels(self.area().store()), name)?,
            module: self.clone(),
        };
        kernel.borrow().function()?;
        Ok(kernel)
    }

    /// The name in the source of each kernel that the loaded tier has.
    pub fn kernel_names(&self) -> impl Iterator<Item = &str> {
        let kernels = Table::Kernels(self.area().store()).iter();
        kernels.filter(|it| self.has(it)).map(|it| it.name)
    }
}

impl Kernel {
    /// Enqueues the kernel on `queue`, after all earlier uses of its buffers.
    ///
    /// # Errors
    /// The arguments do not fit the kernel's parameters, `launch` does not fit the kernel or the
    /// device, or the driver refuses. A fault in the running kernel shows at a later call, or
    /// at this one with `CUDAKIT_DEBUG=1`.
    ///
    /// # Safety
    /// With these arguments and in this shape, the kernel must stay inside its buffers, write only
    /// through its mutable pointers, leave valid values there, and be free of data races. A struct,
    /// which is checked by size alone, must have the layout that the kernel expects.
    #[doc(alias("cuLaunchKernel", "cudaLaunchKernel"))]
    pub unsafe fn launch<Q: Queue>(
        &self,
        queue: &Q,
        launch: Launch,
        mut args: impl Args<Q>,
    ) -> Result<(), KernelError> {
        let (kernel, target) = (self.borrow(), queue.target());
        // SAFETY: every argument is checked, and the caller vouches for the kernel.
        args.with_frame(|args| unsafe { kernel.launch(target, &launch, args, Unchecked::All) })
    }

    /// Enqueues a kernel that has a contract, in the shape that the contract gives.
    ///
    /// ```no_run
    /// # use cudakit::{DeviceTensor, Gpu, Module};
    /// # fn f(gpu: Gpu, module: Module, x: DeviceTensor<f32>, mut y: DeviceTensor<f32>) -> Result<(), cudakit::Error> {
    /// // #pragma cudakit contract threads(n) len(x, n) len(y, n)
    /// // __global__ void axpy_f32(float a, const float* x, float* y, int n)
    /// module.kernel("axpy_f32")?.launch_checked(&gpu, (2.0_f32, &x, &mut y, 1024))?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// The kernel has no contract, a clause does not hold, or a pointer's argument has no length. A
    /// struct must be of its generated type. The rest is as for [`launch`](Self::launch).
    pub fn launch_checked<Q: Queue>(
        &self,
        queue: &Q,
        mut args: impl Args<Q>,
    ) -> Result<(), KernelError> {
        let (kernel, target) = (self.borrow(), queue.target());
        // SAFETY: every argument is checked.
        args.with_frame(|args| unsafe { kernel.launch_checked(target, args, Unchecked::All) })
    }

    /// Its name in the source.
    pub fn name(&self) -> &str {
        self.module.area().store().kernel(self.index).symbol.name
    }

    /// The module that it is in.
    pub fn module(&self) -> &Module {
        &self.module
    }

    /// The most threads in a block, as its registers and launch bounds allow.
    pub fn max_threads_per_block(&self) -> u32 {
        self.function().limits.max_threads
    }

    /// Its registers for each thread.
    pub fn registers(&self) -> u32 {
        self.function().limits.registers
    }

    /// Its bytes of static shared memory.
    pub fn static_shared_memory(&self) -> u32 {
        self.function().limits.static_shared
    }

    /// The most bytes of dynamic shared memory that it can have on this device.
    pub fn max_dynamic_shared_memory(&self) -> u32 {
        self.function().limits.max_dynamic_shared
    }

    /// The block size that keeps the most threads resident, beside `shared_memory` dynamic bytes.
    ///
    /// # Errors
    /// That much shared memory does not fit, or the driver refuses.
    #[doc(alias = "cuOccupancyMaxPotentialBlockSize")]
    pub fn occupancy_block_size(&self, shared_memory: impl Count) -> Result<u32, KernelError> {
        let kernel = self.borrow();
        kernel.with_function(|current, function| {
            let shared = kernel.planner(function).shared(shared_memory.widen())?;
            Ok(function.occupancy_block(current, shared)?)
        })
    }

    /// How many such blocks the whole device runs at once: the largest cooperative grid, and a good
    /// size for a grid whose threads loop.
    ///
    /// # Errors
    /// The block or the shared memory does not fit, or the driver refuses.
    #[doc(alias = "cuOccupancyMaxActiveBlocksPerMultiprocessor")]
    pub fn resident_blocks(
        &self,
        block: impl Into<Dim3>,
        shared_memory: impl Count,
    ) -> Result<u64, KernelError> {
        let kernel = self.borrow();
        kernel.with_function(|current, function| {
            let planner = kernel.planner(function);
            let block = planner.block(block.into())?;
            let shared = planner.shared(shared_memory.widen())?;
            Ok(kernel.resident_blocks(current, function, block, shared)?)
        })
    }

    /// The driver's handle, which is valid for as long as the module is alive.
    pub fn cu_function(&self) -> CUfunction {
        self.function().raw.handle().cast()
    }

    fn borrow(&self) -> KernelRef<'_> {
        KernelRef {
            module: &self.module,
            index: self.index,
        }
    }

    fn function(&self) -> &Function {
        let slot = self.module.function_slot(self.index);
        slot.get().expect("a kernel is resolved when it is found")
    }
}
