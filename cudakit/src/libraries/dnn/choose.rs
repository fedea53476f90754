//! Choosing how to compute a convolution.

use super::problem::{Method, Problem};
use crate::{
    error::{Error, LibraryError, LibraryErrorKind},
    libraries::{
        Conv2d,
        api::cudnn::{bindings as cudnn, bindings::Api},
        handles::HandleGuard,
    },
    types::Library,
};

/// The name of one of cuDNN's algorithms.
pub(super) fn name(algorithm: u32) -> &'static str {
    cudnn::ALGORITHMS
        .get(algorithm as usize)
        .unwrap_or(&"UNKNOWN")
}

/// The first result of `attempt` that cuDNN does not decline.
///
/// Methods are tried in the order of cuDNN's heuristics, fused ones first. Nothing is timed, so
/// equal machines make equal choices.
pub(super) fn choose<R>(
    guard: &HandleGuard<'_, Api>,
    problem: &Problem,
    conv: &Conv2d,
    options: &PlanOptions,
    mut attempt: impl FnMut(Method) -> Result<R, Error>,
) -> Result<R, Error> {
    if !problem.has_input() {
        return attempt(Method::default());
    }
    let mut rejected = Vec::new();
    let mut reject = |algorithm, reason: &str| {
        let line = format!("{}: {reason}", name(algorithm));
        if !rejected.contains(&line) {
            rejected.push(line);
        }
    };

    let mut separate = Vec::<Method>::new();
    for perf in problem.ranked_algos(guard)? {
        let algorithm = perf.algorithm;
        if perf.status != 0 || separate.iter().any(|it| it.algorithm == algorithm) {
            continue;
        }
        if options.deterministic && perf.determinism != cudnn::DETERMINISTIC {
            reject(algorithm, "it is not deterministic");
            continue;
        }
        match problem.workspace_bytes(guard, algorithm) {
            Ok(bytes) if bytes > options.workspace_limit => {
                reject(algorithm, &format!("it needs a workspace of {bytes} bytes"));
            }
            Ok(workspace_bytes) => separate.push(Method {
                algorithm,
                fused: false,
                workspace_bytes,
            }),
            Err(error) => reject(algorithm, &reason_declined(error)?),
        }
    }

    let fused = separate.iter().filter(|it| can_fuse(conv, it.algorithm));
    let fused = fused.map(|&it| Method { fused: true, ..it });
    for method in fused.chain(separate.iter().copied()) {
        match attempt(method) {
            Err(Error::Library(error)) => reject(method.algorithm, &reason_declined(error)?),
            outcome => return outcome,
        }
    }
    Err(LibraryError::new(Library::Cudnn, LibraryErrorKind::NoAlgorithm { rejected }).into())
}

/// With no ReLU, cuDNN documents its fused call for one algorithm alone.
fn can_fuse(conv: &Conv2d, algorithm: u32) -> bool {
    conv.relu || (conv.bias || conv.residual) && algorithm == cudnn::IMPLICIT_PRECOMP_GEMM
}

/// cuDNN's words if it only declined the problem, and any other failure as it is.
fn reason_declined(error: LibraryError) -> Result<String, LibraryError> {
    match error.kind() {
        LibraryErrorKind::Call { code, message, .. } if cudnn::DECLINED.contains(code) => {
            Ok(message.clone())
        }
        _ => Err(error),
    }
}

/// The limits within which a [`Plan`](super::Plan) chooses its algorithm. Feature: `libraries`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[must_use]
pub struct PlanOptions {
    pub(super) deterministic: bool,
    pub(super) workspace_limit: usize,
}

impl PlanOptions {
    /// Deterministic, with a workspace of at most 256 MiB.
    pub const fn new() -> Self {
        Self {
            deterministic: true,
            workspace_limit: 256 << 20,
        }
    }

    /// Whether the same inputs must give the same bits in every run.
    pub const fn deterministic(self, deterministic: bool) -> Self {
        Self {
            deterministic,
            ..self
        }
    }

    /// The most bytes of scratch memory that the plan may keep on the device.
    pub const fn workspace_limit(self, bytes: usize) -> Self {
        Self {
            workspace_limit: bytes,
            ..self
        }
    }
}

impl Default for PlanOptions {
    fn default() -> Self {
        Self::new()
    }
}
