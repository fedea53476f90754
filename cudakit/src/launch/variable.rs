//! `__constant__` and `__device__` variables.

use std::{marker::PhantomData, mem::MaybeUninit, slice};

use cudakit_core::probe::DriverError;
use cudarc::driver::CudaStream;

use super::lookup::Table;
use crate::{
    driver::{Current, copy},
    error::{KernelError, KernelErrorKind},
    memory::DeviceAddress,
    module::Module,
    stream::DirectQueue,
    types::Value,
    util::debug_fields,
};

/// A `__constant__` or `__device__` variable of a loaded module. It keeps the module loaded.
///
/// A read or a write follows the earlier work on its queue, and is complete when it returns. It is
/// not ordered with kernels on other streams. Each module has its own copy of each variable.
///
/// ```no_run
/// # fn f(gpu: cudakit::Gpu, taps: cudakit::Variable<[f32; 3]>) -> Result<(), cudakit::KernelError> {
/// // __constant__ float taps[3];
/// taps.write(&gpu, &[0.25, 0.5, 0.25])?;
/// assert_eq!(taps.read(&gpu)?[1], 0.5);
/// # Ok(()) }
/// ```
#[doc(alias("cuModuleGetGlobal", "cudaMemcpyToSymbol", "cudaMemcpyFromSymbol"))]
#[derive(Clone)]
pub struct Variable<T> {
    module: Module,
    index: usize,
    address: u64,
    value: PhantomData<fn(T) -> T>,
}

impl Module {
    /// The variable called `name`, either in the source or in the PTX.
    ///
    /// The generated launchers have a safe method for each variable.
    ///
    /// # Errors
    /// The name is unknown, the loaded tier lacks the variable, or its size is not that of `T`.
    ///
    /// # Safety
    /// Only the size is checked: every value of the variable must be a valid `T`, and the reverse.
    pub unsafe fn variable<T: Value>(&self, name: &str) -> Result<Variable<T>, KernelError> {
        let index = self.find(Table::Variables(self.area().store()), name)?;
        // SAFETY: the caller vouches for the type.
        unsafe { Variable::at(self, index) }
    }
}

impl<T: Value> Variable<T> {
    /// # Safety
    /// If the `index`th variable has the size of `T`, it must have that type.
    pub(super) unsafe fn at(module: &Module, index: usize) -> Result<Self, KernelError> {
        let symbol = module.area().store().variable(index);
        let locate = || {
            module.check_tier(&symbol)?;
            let current = Current::enter(module.raw().context())?;
            let (address, size) = module.raw().global(&current, &symbol.c_name())?;
            match size_of::<T>() {
                given if given == size => Ok(address),
                given => Err(KernelErrorKind::VariableSize { size, given }),
            }
        };
        Ok(Self {
            address: locate().map_err(|kind| module.error(symbol.name, kind))?,
            module: module.clone(),
            index,
            value: PhantomData,
        })
    }

    /// Its value.
    ///
    /// # Errors
    /// `queue` is of another context, or the copy or the work before it failed.
    pub fn read(&self, queue: &impl DirectQueue) -> Result<T, KernelError> {
        let mut value = MaybeUninit::<T>::uninit();
        // SAFETY: the variable is one `T`.
        self.copy(queue.target().stream(), |current, stream| unsafe {
            copy::download(current, stream, self.address, slice::from_mut(&mut value))
        })?;
        // SAFETY: the copy filled it with the variable's value.
        Ok(unsafe { value.assume_init() })
    }

    /// Sets its value.
    ///
    /// # Errors
    /// `queue` is of another context, or the copy or the work before it failed.
    pub fn write(&self, queue: &impl DirectQueue, value: &T) -> Result<(), KernelError> {
        // SAFETY: the variable is one `T`.
        self.copy(queue.target().stream(), |current, stream| unsafe {
            copy::upload(current, stream, slice::from_ref(value), self.address)
        })
    }

    /// Where it is, for as long as the module is loaded.
    pub fn address(&self) -> DeviceAddress<T> {
        DeviceAddress::new(self.address)
    }

    fn copy(
        &self,
        stream: &CudaStream,
        copy: impl FnOnce(&Current, &CudaStream) -> Result<(), DriverError>,
    ) -> Result<(), KernelError> {
        let attempt = || {
            self.module.check_stream(stream)?;
            Ok(copy(&Current::enter(stream.context())?, stream)?)
        };
        attempt().map_err(|kind| self.error(kind))
    }
}

impl<T: Value, const N: usize> Variable<[T; N]> {
    /// Fills `values` with the elements from index `start` on.
    ///
    /// # Errors
    /// They reach past the array's end, or as for [`read`](Self::read).
    pub fn read_slice(
        &self,
        queue: &impl DirectQueue,
        start: usize,
        values: &mut [T],
    ) -> Result<(), KernelError> {
        let from = self.element(start, values.len())?;
        // SAFETY: the range is inside the array.
        self.copy(queue.target().stream(), |current, stream| unsafe {
            copy::download(current, stream, from, values)
        })
    }

    /// Sets the elements from index `start` on to `values`.
    ///
    /// # Errors
    /// They reach past the array's end, or as for [`write`](Self::write).
    pub fn write_slice(
        &self,
        queue: &impl DirectQueue,
        start: usize,
        values: &[T],
    ) -> Result<(), KernelError> {
        let to = self.element(start, values.len())?;
        // SAFETY: the range is inside the array.
        self.copy(queue.target().stream(), |current, stream| unsafe {
            copy::upload(current, stream, values, to)
        })
    }

    /// The address of `count` elements from `start`.
    fn element(&self, start: usize, count: usize) -> Result<u64, KernelError> {
        let (end, len) = (start.saturating_add(count), N);
        if end > len {
            return Err(self.error(KernelErrorKind::OutOfRange { start, end, len }));
        }
        Ok(self.address + (start * size_of::<T>()) as u64)
    }
}

impl<T> Variable<T> {
    /// Its name in the source.
    pub fn name(&self) -> &str {
        self.module.area().store().variable(self.index).name
    }

    fn error(&self, kind: KernelErrorKind) -> KernelError {
        self.module.error(self.name(), kind)
    }
}

debug_fields!(Variable<T>, |it| name: it.name(), module: it.module);
