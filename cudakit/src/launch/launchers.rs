//! What generated launchers are made of.

use std::{ptr, str::FromStr};

use cudakit_core::{table::by_tier, target::TierSet};

use super::{
    Launch, Variable,
    adopt::difference,
    arg::{Argument, Frame},
    enqueue::{KernelRef, Unchecked},
    lookup::Table,
};
use crate::{
    device::Gpu,
    error::{ArtifactLoadError, KernelError, KernelErrorKind},
    module::{
        Module,
        area::{AreaPtx, Store},
        load_artifact,
    },
    stream::Queue,
    types::Value,
};

/// The trait of the type that is generated for each area, which has a launcher for each kernel.
///
/// [`Runtime::kernels`](crate::Runtime::kernels) returns one.
pub trait AreaLaunchers: TryFrom<Module, Error = ArtifactLoadError> {
    /// All that the binary holds for the area.
    fn embedded() -> &'static AreaPtx;
}

/// Gives the generated type `$name`, which wraps [`Launchers`], its ways to be made.
#[doc(hidden)]
#[macro_export]
macro_rules! __cudakit_launchers {
    ($name:ident, $area:path) => {
        impl $name {
            /// Loads the artifact of this area that fits `gpu` best.
            ///
            /// For another policy, a pinned hash or a bundle on disk, convert the result of
            /// `load_artifact` with `try_from`.
            ///
            /// # Errors
            /// No artifact fits, or the driver refuses the one that does.
            #[allow(dead_code)]
            pub fn load(
                gpu: &$crate::Gpu,
            ) -> ::core::result::Result<Self, $crate::ArtifactLoadError> {
                $crate::__private::Launchers::load(gpu, &$area).map(Self)
            }
        }

        impl $crate::AreaLaunchers for $name {
            fn embedded() -> &'static $crate::AreaPtx {
                &$area
            }
        }

        impl ::core::convert::TryFrom<$crate::Module> for $name {
            type Error = $crate::ArtifactLoadError;

            /// Takes a module of this area, or of a later build of it with the same signatures,
            /// contracts and constants.
            fn try_from(
                module: $crate::Module,
            ) -> ::core::result::Result<Self, $crate::ArtifactLoadError> {
                $crate::__private::Launchers::adopt(module, &$area).map(Self)
            }
        }

        impl ::core::ops::Deref for $name {
            type Target = $crate::Module;

            fn deref(&self) -> &$crate::Module {
                self.0.module()
            }
        }
    };
}

/// One instance of a template: the values of its constants, and its symbols in the area's table.
pub type Instance = (&'static [i128], &'static [usize]);

/// A module whose kernels and variables have the types of one embedded area's.
#[derive(Debug, Clone)]
pub struct Launchers {
    module: Module,
    /// The area that the launchers were generated from, unless it is the module's own.
    other: Option<&'static AreaPtx>,
}

impl Launchers {
    /// Loads the best artifact of `area`.
    pub fn load(gpu: &Gpu, area: &'static AreaPtx) -> Result<Self, ArtifactLoadError> {
        Self::adopt(load_artifact(gpu, area)?, area)
    }

    /// Checks that whatever `module` shares with `area` by name has the same types, contracts and
    /// values in both.
    pub fn adopt(module: Module, area: &'static AreaPtx) -> Result<Self, ArtifactLoadError> {
        let other = (!module.area().is(area)).then_some(area);
        match other.and_then(|area| difference(area, &module)) {
            None => Ok(Self { module, other }),
            Some(reason) => Err(ArtifactLoadError::OtherInterface {
                area: area.name().to_owned(),
                reason,
            }),
        }
    }

    /// The module.
    pub fn module(&self) -> &Module {
        &self.module
    }

    /// Launches the area's `index`th kernel.
    ///
    /// # Safety
    /// `args` must have the types of its parameters, opaque ones apart, and the kernel must be safe
    /// to run with them.
    #[inline(always)]
    pub unsafe fn launch<const N: usize>(
        &self,
        index: usize,
        queue: &impl Queue,
        launch: Launch,
        mut args: [&mut dyn Argument; N],
    ) -> Result<(), KernelError> {
        let (kernel, launch) = (self.kernel(index)?, &launch);
        // The fast path has a frame of its own. Since that never leaves this function, the compiler
        // knows each argument's type, and inlines its part.
        let (target, unchecked) = (queue.target(), Unchecked::Opaque);
        let (mut params, mut addresses) = ([ptr::null_mut(); N], [0; N]);
        let frame = &mut Frame::new(&mut args, &mut params, &mut addresses);
        // SAFETY: the module's kernel has the same signature, and the caller vouches for the rest.
        if let Some(outcome) = unsafe { kernel.launch_fast(target, launch, frame, unchecked) } {
            return outcome;
        }
        // SAFETY: the signature is the same here too, and the caller vouches for the kernel.
        Frame::on_stack(args, |frame| unsafe {
            kernel.launch_slow(target, launch, frame, unchecked)
        })
    }

    /// Launches the area's `index`th kernel, in the shape that its contract gives.
    ///
    /// # Safety
    /// `args` must have the types of its parameters.
    #[inline(always)]
    pub unsafe fn launch_checked<const N: usize>(
        &self,
        index: usize,
        queue: &impl Queue,
        mut args: [&mut dyn Argument; N],
    ) -> Result<(), KernelError> {
        let kernel = self.kernel(index)?;
        let counts = args.each_ref().map(|it| it.contract_count().unwrap_or(-1));
        let (target, mut params, mut addresses) = (queue.target(), [ptr::null_mut(); N], [0; N]);
        // As in `launch`, this frame never leaves the function.
        let frame = &mut Frame::new(&mut args, &mut params, &mut addresses);
        if !target.is_recording()
            && let Some(params) = frame.ready(target.stream())
            // SAFETY: the module's kernel has the same signature, and one with a contract has no opaque parameter.
            && let Some(outcome) = unsafe { kernel.launch_by_shortcut(target.stream(), &counts, params) }
        {
            return outcome;
        }
        // SAFETY: the signature is the same here too.
        Frame::on_stack(args, |frame| unsafe {
            kernel.launch_checked(target, frame, Unchecked::Opaque)
        })
    }

    #[inline(always)]
    fn kernel(&self, index: usize) -> Result<KernelRef<'_>, KernelError> {
        Ok(KernelRef {
            module: &self.module,
            index: self.translate(index, |store| Table::Kernels(store))?,
        })
    }

    /// The area's `index`th variable.
    ///
    /// # Safety
    /// `T` must be its type.
    pub unsafe fn variable<T: Value>(&self, index: usize) -> Result<Variable<T>, KernelError> {
        let index = self.translate(index, |store| Table::Variables(store))?;
        // SAFETY: the caller vouches for the type.
        unsafe { Variable::at(&self.module, index) }
    }

    /// The value that the exported constant `name` has in the loaded tier. `T` is its type.
    pub fn constant<T: FromStr>(&self, name: &str) -> Result<T, KernelError> {
        let value = self
            .module
            .constant(name)
            .and_then(|it| it.split_once(' ')?.1.parse().ok());
        value.ok_or_else(|| {
            let forms = by_tier(self.module.area().store().constants());
            let forms = forms.filter(|it| it.1.split(' ').next() == Some(name));
            let tiers = forms.fold(0, |mask, it| mask | it.0);
            self.module.error(name, self.module.not_in_tier(tiers))
        })
    }

    /// The kernel of the one of `instances` that has `values` for the constants called `names`.
    #[inline]
    pub fn instance(
        &self,
        instances: &[Instance],
        names: &[&str],
        values: &[i128],
    ) -> Result<usize, KernelError> {
        match instances.iter().find(|it| it.0 == values) {
            Some((_, symbols)) => Ok(self.kernel_among(symbols)),
            None => Err(self.no_instance(instances, names, values)),
        }
    }

    #[cold]
    fn no_instance(&self, instances: &[Instance], names: &[&str], values: &[i128]) -> KernelError {
        let own = self.other.map_or(self.module.area().store(), |it| it);
        let instances = Vec::from_iter(
            instances
                .iter()
                .map(|it| own.kernel(it.1[0]).symbol.name.to_owned()),
        );
        let template = instances
            .first()
            .and_then(|it| it.split('<').next())
            .unwrap_or_default()
            .to_owned();
        let constants = names
            .iter()
            .zip(values)
            .map(|(name, value)| format!("{name} = {value}"));
        let constants = Vec::from_iter(constants).join(", ");
        self.module.error(
            &template,
            KernelErrorKind::NoInstance {
                constants,
                instances,
            },
        )
    }

    /// Of the symbols that one kernel has in different tiers, that of the loaded tier.
    #[inline]
    pub fn kernel_among(&self, indices: &[usize]) -> usize {
        match indices {
            [only] => *only,
            _ => self.among(indices, |store| Table::Kernels(store)),
        }
    }

    /// Of the symbols that one variable has in different tiers, that of the loaded tier.
    pub fn variable_among(&self, indices: &[usize]) -> usize {
        self.among(indices, |store| Table::Variables(store))
    }

    fn among(&self, indices: &[usize], table: fn(&dyn Store) -> Table<'_>) -> usize {
        let loaded = table(self.module.area().store());
        let is_loaded = |&index: &usize| {
            let found = self.translate(index, table);
            found.is_ok_and(|it| self.module.has(&loaded.get(it)))
        };
        let found = indices.iter().copied().find(is_loaded);
        found.unwrap_or(indices[0])
    }

    /// From a position in the launchers' table to one in the module's.
    #[inline]
    fn translate(
        &self,
        index: usize,
        table: fn(&dyn Store) -> Table<'_>,
    ) -> Result<usize, KernelError> {
        match self.other {
            None => Ok(index),
            Some(area) => self.look_up(area, index, table),
        }
    }

    fn look_up(
        &self,
        area: &AreaPtx,
        index: usize,
        table: fn(&dyn Store) -> Table<'_>,
    ) -> Result<usize, KernelError> {
        let symbol = table(area).get(index);
        let found = table(self.module.area().store()).position(symbol.link_name);
        found.ok_or_else(|| {
            let tiers = TierSet::new();
            self.module
                .error(symbol.name, KernelErrorKind::NotInTier { tiers })
        })
    }
}
