//! Compiles a source for what nvcc then tells of it, rather than for its kernels.

use std::fs;

use super::{front_end, lossy, run, written};
use crate::{
    error::{Error, IoContext, Result},
    frontend::{CompileError, Unit},
};

/// What nvcc made of a source.
pub(crate) enum Reply {
    Compiled {
        /// The device code, lowered to C.
        lowered: String,
        ptx: String,
    },
    /// `error` is for a caller that cannot mend what the `messages` say.
    Refused { messages: String, error: Error },
}

/// Compiles the preprocessed `text`, followed by an `appendix` that is spelled as for GCC.
///
/// The code is optimised whatever the flags say, so that its arithmetic is folded.
pub(crate) fn query(unit: &Unit, text: &[u8], appendix: &str) -> Result<Reply> {
    let appendix = match unit.context.toolkit.host.is_msvc() {
        true => &appendix
            .replace("__attribute__((device))", "__declspec(__device__)")
            .replace("__attribute__((global))", "__declspec(__global__)")
            .replace("__decltype(", "decltype("),
        false => appendix,
    };
    let text = [text, appendix.as_bytes()].concat();
    let folder = unit.context.scratch_folder()?;
    let path = |name| folder.path().join(name);
    fs::write(path("unit.cup"), &text).cannot("write", path("unit.cup"))?;

    // cicc refuses a second `-O`, so the user's is replaced.
    let mut optimised = unit.clone();
    optimised
        .options
        .flags
        .iter_mut()
        .for_each(|it| *it = it.replace("-O0", "-O3"));
    let unit = &optimised;
    let mut command = front_end(unit, &folder);
    // The source's warnings are the real compile's to give, and every error is wanted at once.
    command.args(["-dopt=on", "-w", "-Xcudafe", "--error_limit=1000000"]);
    if let Err(mut error) = run(unit, command, "cicc") {
        return match error.downcast_mut::<CompileError>() {
            Some(refusal) if refusal.outside_cause().is_none() => Ok(Reply::Refused {
                messages: refusal.to_string(),
                error,
            }),
            _ => Err(error),
        };
    }
    let read = |name| written::text(&path(name), &text).cannot("read", path(name));
    Ok(Reply::Compiled {
        lowered: lossy(read("unit.gpu")?),
        ptx: lossy(read("unit.ptx")?),
    })
}
