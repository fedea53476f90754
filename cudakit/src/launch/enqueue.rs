//! The path that every launch takes: check, prepare the kernel, order the buffers, enqueue.

use std::ffi::c_void;

use cudakit_core::probe::DriverError;
use cudarc::driver::CudaStream;

use super::{Launch, arg::Frame, contract::Inputs, plan::Planner};
use crate::{
    driver::{Current, RawLaunch, function::Attribute},
    error::{KernelError, KernelErrorKind, LaunchResult},
    module::{Function, Module, Signature},
    stream::Target,
    types::Dim3,
};

/// The most blocks in a cluster that every device with clusters runs.
const PORTABLE_CLUSTER: u64 = 8;

/// Which arguments the compiler has not checked.
#[derive(Debug, Clone, Copy)]
pub(super) enum Unchecked {
    All,
    Opaque,
}

/// The `index`th kernel of a module's area.
#[derive(Debug, Clone, Copy)]
pub(super) struct KernelRef<'a> {
    pub(super) module: &'a Module,
    pub(super) index: usize,
}

impl<'a> KernelRef<'a> {
    /// # Safety
    /// The arguments that are not `unchecked` must have the types of their parameters, and the
    /// kernel must be safe to run with these arguments in this shape.
    #[inline(always)]
    pub(super) unsafe fn launch(
        self,
        target: Target,
        launch: &Launch,
        args: &mut Frame,
        unchecked: Unchecked,
    ) -> Result<(), KernelError> {
        // SAFETY: the caller meets the callee's conditions, which are this function's.
        unsafe {
            self.launch_fast(target, launch, args, unchecked)
                .unwrap_or_else(|| self.launch_slow(target, launch, args, unchecked))
        }
    }

    /// As [`launch_fast`](Self::launch_fast), in the shape that the shortcut of the kernel's contract gives
    /// arguments with these `counts`.
    ///
    /// # Safety
    /// `params` must be those arguments, ready for `stream`, and have the types of their parameters.
    pub(super) unsafe fn launch_by_shortcut(
        self,
        stream: &CudaStream,
        counts: &[i64],
        params: &mut [*mut c_void],
    ) -> Option<Result<(), KernelError>> {
        let function = self.module.function_slot(self.index).get()?;
        let geometry = function.shortcut.as_ref()?.geometry(counts)?;
        let launch = Launch::by_contract(geometry, &function.limits);
        // SAFETY: the contract holds, so its author vouches for the kernel.
        unsafe { self.enqueue_inline(function, stream, &launch, params) }
    }

    /// Launches in the shape that the kernel's contract gives `args`, if all its clauses hold.
    ///
    /// # Safety
    /// The arguments that are not `unchecked` must have the types of their parameters.
    #[inline(never)]
    pub(super) unsafe fn launch_checked(
        self,
        target: Target,
        args: &mut Frame,
        unchecked: Unchecked,
    ) -> Result<(), KernelError> {
        let (function, store) = (self.function()?, self.module.area().store());
        let Some(contract) = &function.contract else {
            return Err(self.error(KernelErrorKind::NoContract));
        };
        if let Unchecked::All = unchecked {
            let signature = self.signature(function);
            let checked = (signature.check(args.types())).and_then(|()| {
                signature.check_exactly(args.types(), |it| store.generated_type(it))
            });
            checked.map_err(|kind| self.error(*kind))?;
        }
        // SAFETY: a kernel with a contract has no untyped parameter, so each argument has its type.
        let geometry = unsafe { Inputs::new(args.args()) }.check(contract);
        let launch =
            Launch::by_contract(geometry.map_err(|kind| self.error(kind))?, &function.limits);
        // SAFETY: the contract holds, so its author vouches for the kernel.
        unsafe { self.launch(target, &launch, args, Unchecked::Opaque) }
    }

    /// The kernel, which is resolved on first use.
    pub(super) fn function(self) -> Result<&'a Function, KernelError> {
        match self.module.function_slot(self.index).get() {
            Some(function) => Ok(function),
            None => self.with_function(|_, function| Ok(function)),
        }
    }

    /// The fast path: a resolved kernel, outside a capture, whose buffers need no ordering. For any
    /// other launch it enqueues nothing, and returns `None`.
    ///
    /// Between the driver's long calls this code runs cold, so what counts is how little of it there
    /// is.
    ///
    /// # Safety
    /// As for [`launch`](Self::launch).
    #[inline(always)]
    pub(super) unsafe fn launch_fast(
        self,
        target: Target,
        launch: &Launch,
        args: &mut Frame,
        unchecked: Unchecked,
    ) -> Option<Result<(), KernelError>> {
        let function = self.module.function_slot(self.index).get()?;
        let is_checked = match unchecked {
            Unchecked::All => self.signature(function).check(args.types()).is_ok(),
            Unchecked::Opaque => !function.has_opaque,
        };
        if !is_checked || target.is_recording() {
            return None;
        }
        let params = args.ready(target.stream())?;
        // SAFETY: each parameter has a value of its type, and the caller vouches for the rest.
        unsafe { self.enqueue_fast(function, target.stream(), launch, params) }
    }

    /// Enqueues a valid launch that needs no opt-in, attribute or watching, or else returns `None`.
    ///
    /// # Safety
    /// As for [`RawLaunch::enqueue`].
    unsafe fn enqueue_fast(
        self,
        function: &'a Function,
        stream: &CudaStream,
        launch: &Launch,
        params: &mut [*mut c_void],
    ) -> Option<Result<(), KernelError>> {
        // SAFETY: the caller meets its conditions.
        unsafe { self.enqueue_inline(function, stream, launch, params) }
    }

    /// The body of [`enqueue_fast`](Self::enqueue_fast). A copy for contracts loses the options that they lack.
    ///
    /// # Safety
    /// As for [`RawLaunch::enqueue`].
    #[inline(always)]
    unsafe fn enqueue_inline(
        self,
        function: &'a Function,
        stream: &CudaStream,
        launch: &Launch,
        params: &mut [*mut c_void],
    ) -> Option<Result<(), KernelError>> {
        let by_occupancy = || function.known_occupancy_block(launch.shared);
        let launch = self.planner(function).plan_fast(launch, by_occupancy)?;
        if !function.allows_shared(launch.shared)
            || !self.module.owns(stream)
            || function.is_watched
        {
            return None;
        }
        let current = Current::enter(stream.context()).ok()?;
        // SAFETY: the caller meets its conditions.
        let enqueued = unsafe { launch.enqueue(&current, &function.raw, stream, params) };
        let counted = enqueued.map(|()| self.module.count_launch());
        Some(counted.map_err(|error| self.error(error.into())))
    }

    /// # Safety
    /// As for [`launch`](Self::launch).
    #[inline(never)]
    pub(super) unsafe fn launch_slow(
        self,
        target: Target,
        launch: &Launch,
        args: &mut Frame,
        unchecked: Unchecked,
    ) -> Result<(), KernelError> {
        let stream = target.stream();
        self.with_function(|current, function| {
            self.module.check_stream(stream)?;
            match unchecked {
                Unchecked::All => self.signature(function).check(args.types())?,
                Unchecked::Opaque if function.has_opaque => {
                    self.signature(function).check_opaque(args.types())?;
                }
                Unchecked::Opaque => {}
            }
            let Some(launch) = self.prepare(current, function, launch)? else {
                return Ok(());
            };
            target.keep(|| self.module.share());
            let enqueue = |params: &mut [*mut c_void]| {
                // SAFETY: each parameter has a value of its type, and the caller vouches for what
                // the kernel does with them.
                unsafe { launch.enqueue(current, &function.raw, stream, params) }
            };
            match function.is_watched {
                true => args.lend_watched(current, target, self.name(), &enqueue)?,
                false => args.lend(target, &mut |params| Ok(enqueue(params)?))?,
            }
            if !target.is_recording() {
                self.module.count_launch();
            }
            Ok(())
        })
    }

    /// Calls `work` with the context current and the kernel resolved.
    #[inline]
    pub(super) fn with_function<R>(
        self,
        work: impl FnOnce(&Current, &'a Function) -> Result<R, Box<KernelErrorKind>>,
    ) -> Result<R, KernelError> {
        let attempt = || {
            let current = Current::enter(self.module.raw().context())?;
            let function = match self.module.function_slot(self.index).get() {
                Some(function) => function,
                None => self.resolve(&current)?,
            };
            work(&current, function)
        };
        attempt().map_err(|kind| self.error(*kind))
    }

    #[cold]
    fn error(self, kind: KernelErrorKind) -> KernelError {
        self.module.error(self.name(), kind)
    }

    /// Its name in the source.
    fn name(self) -> &'a str {
        self.module.area().store().kernel(self.index).symbol.name
    }

    #[inline]
    pub(super) fn planner(self, function: &'a Function) -> Planner<'a> {
        Planner {
            kernel: &function.limits,
            device: self.module.device(),
        }
    }

    /// How many blocks of this shape the whole device runs at once, outside clusters.
    pub(super) fn resident_blocks(
        self,
        current: &Current,
        function: &Function,
        block: [u32; 3],
        shared: u32,
    ) -> Result<u64, DriverError> {
        function.allow_shared(current, shared)?;
        let threads = block.into_iter().product();
        let each = function.raw.resident_blocks(current, threads, shared)?;
        Ok(u64::from(each) * u64::from(self.module.device().multiprocessors()))
    }

    #[cold]
    fn resolve(self, current: &Current) -> Result<&'a Function, Box<KernelErrorKind>> {
        let module = self.module;
        let info = module.area().store().kernel(self.index);
        module.check_tier(&info.symbol)?;
        let tier = module.tier_mask();
        let function = Function::resolve(current, module.raw(), module.device(), &info, tier)?;
        Ok(module.function_slot(self.index).get_or_init(|| function))
    }

    fn signature(self, function: &Function) -> &Signature {
        let text = || self.module.area().store().kernel(self.index).signature;
        function.signature.get_or_init(|| Signature::parse(text()))
    }

    /// Plans the launch, opts the kernel in to what it needs, and checks the limits that only the
    /// driver can work out.
    #[inline]
    fn prepare(
        self,
        current: &Current,
        function: &'a Function,
        launch: &Launch,
    ) -> Result<Option<RawLaunch>, Box<KernelErrorKind>> {
        let by_occupancy = |shared| Ok(function.occupancy_block(current, shared)?);
        let Some(mut launch) = self.planner(function).plan(launch, by_occupancy)? else {
            return Ok(None);
        };
        function.allow_shared(current, launch.shared)?;
        if let Some(cluster) = launch.cluster.map(Dim3::from)
            && cluster.volume() > PORTABLE_CLUSTER
        {
            let raw = &function.raw;
            raw.set(current, Attribute::NonPortableClusterSizeAllowed, 1)?;
            let max = launch.largest_cluster(current, raw)?;
            if cluster.volume() > max.into() {
                return Err(KernelErrorKind::ClusterOutOfRange { cluster, max }.into());
            }
        }
        if launch.cooperative {
            self.check_resident(current, function, &launch)?;
        }
        if let Some(cluster) = launch
            .cluster
            .filter(|_| function.limits.blocks_are_clusters)
        {
            launch.grid = std::array::from_fn(|axis| launch.grid[axis] / cluster[axis]);
            launch.cluster = None;
        }
        Ok(Some(launch))
    }

    fn check_resident(
        self,
        current: &Current,
        function: &Function,
        launch: &RawLaunch,
    ) -> LaunchResult {
        let max = match launch.cluster {
            None => self.resident_blocks(current, function, launch.block, launch.shared)?,
            Some(cluster) => {
                let clusters = launch.active_clusters(current, &function.raw)?;
                u64::from(clusters) * Dim3::from(cluster).volume()
            }
        };
        let blocks = Dim3::from(launch.grid).volume();
        if blocks > max {
            return Err(KernelErrorKind::CooperativeTooLarge { blocks, max }.into());
        }
        Ok(())
    }
}
