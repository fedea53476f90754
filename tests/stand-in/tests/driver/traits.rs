//! The traits that programs may count on.

use std::panic::{RefUnwindSafe, UnwindSafe};

use cudakit::*;

use crate::areas::{Area, Math};

#[test]
fn shared_objects_cross_threads_and_panics_with_every_feature_on() {
    fn is_shared<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe>() {}

    is_shared::<(Gpu, Pools, Runtime<Area>, Options, CallCache)>();
    is_shared::<(Libraries, Tuner, TuningCandidates<u32>)>();
    is_shared::<(Module, Math, Kernel, Variable<u8>, Graph, Launch)>();
    is_shared::<(
        DeviceTensor<u8>,
        TensorView<u8>,
        PinnedBuffer<u8>,
        Transfer<u8>,
    )>();
    is_shared::<(
        AreaSource,
        ModuleRequest,
        ArtifactLoadError,
        KernelError,
        DriverError,
    )>();
}

#[test]
fn a_wrapper_can_be_generic_over_the_sizes_of_a_launch() {
    fn rows(count: impl Count) -> Launch {
        Launch::new(count, 128)
    }

    assert_eq!(rows(3_usize), rows(3_i32));
}
