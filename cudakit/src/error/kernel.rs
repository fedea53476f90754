//! Why a kernel or a variable could not be found or used.

use std::fmt;

use cudakit_core::{
    probe::{DriverError, describe_code, is_earlier_fault},
    target::TierSet,
};

use crate::types::{Dim3, LoadedArtifact};

/// A kernel or a variable of a module could not be found or used.
///
/// It names the symbol, the area and the loaded target. Unless its kind is
/// [`Driver`](KernelErrorKind::Driver), [`Fault`](KernelErrorKind::Fault) or
/// [`Overrun`](KernelErrorKind::Overrun), nothing was launched or copied.
///
/// Its `Debug` form is its message, which is what `main` and `unwrap` print.
///
/// ```no_run
/// # fn f(module: cudakit::Module) {
/// use cudakit::KernelErrorKind;
///
/// let error = module.kernel("apxy").unwrap_err();
/// assert!(matches!(error.kind(), KernelErrorKind::Unknown { .. }));
/// // `apxy` in the area `math` (cubin sm_90): there is no such name; did you mean `axpy`?
/// eprintln!("{error}");
/// # }
/// ```
#[derive(Clone)]
pub struct KernelError(Box<Details>);

#[derive(Clone)]
struct Details {
    name: String,
    area: String,
    artifact: LoadedArtifact,
    kind: KernelErrorKind,
}

impl KernelError {
    #[cold]
    pub(crate) fn new(
        name: &str,
        area: &str,
        artifact: LoadedArtifact,
        kind: KernelErrorKind,
    ) -> Self {
        Self(Box::new(Details {
            name: name.to_owned(),
            area: area.to_owned(),
            artifact,
            kind,
        }))
    }

    /// What went wrong.
    pub fn kind(&self) -> &KernelErrorKind {
        &self.0.kind
    }

    /// The name of the kernel or variable.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The name of its area.
    pub fn area(&self) -> &str {
        &self.0.area
    }

    /// The artifact that was loaded for the area.
    pub fn artifact(&self) -> &LoadedArtifact {
        &self.0.artifact
    }
}

impl fmt::Display for KernelError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, area, kind) = (self.name().escape_debug(), self.area(), self.kind());
        let (form, target) = (self.artifact().kind(), self.artifact().target());
        let symbol = format!("`{name}` in the area `{area}` ({form} {target})");
        match kind {
            KernelErrorKind::Driver(error) if is_earlier_fault(error) => {
                write!(f, "{kind}. This call was for {symbol}")
            }
            _ => write!(f, "{symbol}: {kind}"),
        }
    }
}

impl std::error::Error for KernelError {}

/// What went wrong with a kernel or a variable.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum KernelErrorKind {
    /// No tier of the area has this name.
    #[error("there is no such name{}", listed("; did you mean ", similar, "?"))]
    #[non_exhaustive]
    Unknown {
        /// The nearest names that it has.
        similar: Vec<String>,
    },
    /// Other tiers have it, and the loaded one does not.
    #[error("the loaded tier does not have it; it is in {tiers}")]
    #[non_exhaustive]
    NotInTier {
        /// The tiers that have it.
        tiers: TierSet,
    },
    /// The name is overloaded.
    #[error("the name is overloaded{}", listed("; ask for ", entries, ""))]
    #[non_exhaustive]
    Ambiguous {
        /// The mangled name of each overload.
        entries: Vec<String>,
    },
    /// The kernel takes more or fewer arguments.
    #[error("it takes {expected} arguments, and was given {given}")]
    #[non_exhaustive]
    ArgumentCount {
        /// The number of its parameters.
        expected: usize,
        /// The number of arguments.
        given: usize,
    },
    /// An argument has the wrong type or size, or is a shared borrow where the kernel may write.
    #[error("argument {index} (from 0) must be {expected}, and is {given}")]
    #[non_exhaustive]
    ArgumentType {
        /// Its position, from 0.
        index: usize,
        /// The parameter, in words.
        expected: String,
        /// The argument, in words.
        given: String,
    },
    /// The arguments break a clause of the kernel's contract.
    #[error("its contract's clause `{clause}` does not hold: {reason}")]
    #[non_exhaustive]
    Contract {
        /// The clause, such as `len(x, n)`.
        clause: String,
        /// The values that break it, in words.
        reason: String,
    },
    /// A safe launch was asked of a kernel that has no contract.
    #[error(
        "it has no contract, so no launch of it can be checked; give it one with `#pragma cudakit \
         contract`, or use the unsafe `launch`"
    )]
    NoContract,
    /// The template was not instantiated with these constants.
    #[error(
        "it has no instance for {constants}{}",
        listed("; choose ", instances, "")
    )]
    #[non_exhaustive]
    NoInstance {
        /// The constants asked for, such as `COLUMNS = 96`.
        constants: String,
        /// The instances for the types that were asked for.
        instances: Vec<String>,
    },
    /// A generic launcher was given one of cudarc's buffers while recording.
    #[error(
        "a graph holds what it uses, so a `Recorder` takes only `DeviceTensor`s and their views"
    )]
    BorrowedInGraph,
    /// The stream is of another context than the module.
    #[error("the stream belongs to another context; load the area for that context too")]
    ForeignStream,
    /// A buffer is of another context than the stream.
    #[error(
        "a buffer belongs to another context; copy it, or enable peer access and pass a \
         `DeviceAddress`"
    )]
    ForeignBuffer,
    /// The block has more threads than the kernel's registers or launch bounds allow.
    #[error(
        "a block of {block} threads is too large; with its {registers} registers a thread and its \
         launch bounds, the largest that fits has {max_threads}"
    )]
    #[non_exhaustive]
    BlockTooLarge {
        /// The block asked for.
        block: Dim3,
        /// The most threads that fit.
        max_threads: u32,
        /// The kernel's registers for each thread.
        registers: u32,
    },
    /// An axis of the block is zero, or above the device's limit.
    #[error("a block of {block} threads is outside the device's limits of 1x1x1 to {max}")]
    #[non_exhaustive]
    BlockOutOfRange {
        /// The block asked for.
        block: Dim3,
        /// The device's limit.
        max: Dim3,
    },
    /// The kernel was compiled for one block size, and this is another.
    #[error("it requires blocks of {required} threads, not {block}")]
    #[non_exhaustive]
    BlockMismatch {
        /// The block asked for.
        block: Dim3,
        /// The block size that the kernel requires.
        required: Dim3,
    },
    /// An axis of the grid is above the device's limit, or a size was negative.
    #[error(
        "a grid of {grid} blocks is above the device's limit of {max}; check for a negative size, \
         or let each thread loop"
    )]
    #[non_exhaustive]
    GridTooLarge {
        /// The grid that the launch comes to.
        grid: Dim3,
        /// The device's limit.
        max: Dim3,
    },
    /// The device has less shared memory for a block.
    #[error(
        "{bytes} bytes of dynamic shared memory are too many; beside its {static_bytes} static \
         bytes, {max} fit on this device"
    )]
    #[non_exhaustive]
    SharedMemoryTooLarge {
        /// The dynamic bytes asked for.
        bytes: u64,
        /// The most dynamic bytes that fit.
        max: u32,
        /// The kernel's static bytes.
        static_bytes: u32,
    },
    /// The kernel runs only in clusters, and the launch has none.
    #[error("it runs only in clusters; give their size with `Launch::cluster`")]
    ClusterRequired,
    /// The kernel was compiled for one cluster size, and this is another.
    #[error("it requires clusters of {required} blocks, not {cluster}")]
    #[non_exhaustive]
    ClusterMismatch {
        /// The cluster asked for.
        cluster: Dim3,
        /// The cluster size that the kernel requires.
        required: Dim3,
    },
    /// The cluster has no blocks, or more than the kernel or the device allows.
    #[error("a cluster of {cluster} blocks is outside the limits of 1 to {max} blocks")]
    #[non_exhaustive]
    ClusterOutOfRange {
        /// The cluster asked for.
        cluster: Dim3,
        /// The most blocks that a cluster can have.
        max: u32,
    },
    /// The grid is not made of whole clusters.
    #[error("a grid of {grid} blocks is not a multiple of its cluster of {cluster}")]
    #[non_exhaustive]
    PartialCluster {
        /// The grid asked for.
        grid: Dim3,
        /// Its cluster.
        cluster: Dim3,
    },
    /// A cooperative grid has more blocks than the device runs at once.
    #[error("a cooperative grid of {blocks} blocks is too large; {max} run at once on this device")]
    #[non_exhaustive]
    CooperativeTooLarge {
        /// The blocks asked for.
        blocks: u64,
        /// The most that fit.
        max: u64,
    },
    /// The device cannot do this kind of launch.
    #[error("this device has no {feature}, which needs {needs}")]
    #[non_exhaustive]
    Unsupported {
        /// What was asked for.
        feature: &'static str,
        /// The device or driver that supports it.
        needs: &'static str,
    },
    /// The variable has another size than its Rust type.
    #[error("the variable has {size} bytes, and the type asked for has {given}")]
    #[non_exhaustive]
    VariableSize {
        /// The variable's size.
        size: usize,
        /// The type's size.
        given: usize,
    },
    /// A range of elements reaches past the end of an array variable.
    #[error("the range {start}..{end} does not lie within the array's 0..{len}")]
    #[non_exhaustive]
    OutOfRange {
        /// Its first index.
        start: usize,
        /// The index after its last.
        end: usize,
        /// The array's length.
        len: usize,
    },
    /// The kernel faulted while it ran, and the context is lost. Only with `CUDAKIT_DEBUG=1`.
    #[error(
        "it faulted with {}, and the context is lost; compute-sanitizer shows the thread and the \
         instruction",
        describe_code(*code)
    )]
    #[non_exhaustive]
    Fault {
        /// The fault's `CUresult`.
        code: u32,
    },
    /// The kernel wrote just past the end of a tensor. Only with `CUDAKIT_DEBUG=1`.
    #[error(
        "it wrote past the end of the tensor that argument {index} (from 0) points into, at byte \
         {offset} of {bytes}; check the kernel's bounds and the length that it was given"
    )]
    #[non_exhaustive]
    Overrun {
        /// The argument's position, from 0.
        index: usize,
        /// The size of the whole tensor, also where the argument is a view.
        bytes: usize,
        /// The first byte past its end that changed, counted from the tensor's start.
        offset: usize,
    },
    /// The driver refused a call, or reported the failure of earlier work.
    #[error(transparent)]
    Driver(#[from] DriverError),
}

#[doc(hidden)]
impl From<DriverError> for Box<KernelErrorKind> {
    #[cold]
    fn from(error: DriverError) -> Self {
        Self::new(error.into())
    }
}

fn listed(before: &str, names: &[String], after: &str) -> String {
    let quoted = names.iter().map(|it| format!("`{}`", it.escape_debug()));
    match quoted.collect::<Vec<_>>().join(" or ") {
        list if list.is_empty() => list,
        list => format!("{before}{list}{after}"),
    }
}

/// How a launch ends. The error is boxed so that success comes back in a register.
pub(crate) type LaunchResult = Result<(), Box<KernelErrorKind>>;
