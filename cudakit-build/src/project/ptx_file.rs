//! PTX that another program wrote.

use std::{fmt::Display, path::Path};

use cudakit_core::{
    ptx,
    target::{Arch, ArchVariant, PtxTier},
};

use crate::{
    cache::Digest,
    error::{Error, ErrorKind, IoContext, Result},
    support::limits::MAX_ARTIFACT,
};

/// Whether ptxas assembles PTX of this `.target` for `arch`.
pub(crate) fn assembles_for(target: Arch, arch: Arch) -> bool {
    let is_specific = |it: Arch| it.variant() == ArchVariant::Specific;
    (is_specific(arch) || !is_specific(target))
        && PtxTier::new(target).compiles_for(arch.capability())
}

/// The hash of the file at `path`, and what [`ptx_text`] makes of it.
pub(crate) fn read_ptx(path: &Path, name: &str) -> Result<(Digest, Arch, String)> {
    let bytes = MAX_ARTIFACT.read_file(path).cannot("read", path)?;
    let (target, text) = ptx_text(&bytes, name)?;
    Ok((Digest::of(&bytes), target, text))
}

/// The target of PTX, and its text as any checkout has it and as ptxas takes it: ASCII, with LF,
/// and without the NUL that NVRTC ends it with. Other letters can only be in comments and paths.
pub(crate) fn ptx_text(bytes: &[u8], name: &str) -> Result<(Arch, String)> {
    let text = String::from_utf8_lossy(bytes);
    // An editor may have added a line end after the NUL.
    let (text, rest) = text.split_once('\0').unwrap_or((&text, ""));
    if rest.contains(|it| !matches!(it, '\0' | '\r' | '\n')) {
        return Err(unreadable(
            name,
            &"it is binary or UTF-16; PTX is plain text, so save it as UTF-8",
        ));
    }
    let mut text = text.trim_start_matches('\u{feff}').to_owned();
    if text.contains('\r') {
        text = text.replace("\r\n", "\n").replace('\r', "\n");
    }
    if !text.is_ascii() {
        text = text.replace(|it: char| !it.is_ascii(), "?");
    }
    Ok((
        ptx::target_of(&text).map_err(|it| unreadable(name, &it))?,
        text,
    ))
}

/// The error for PTX that is, or was made of, `name`.
pub(crate) fn unreadable(name: &str, reason: &dyn Display) -> Error {
    Error::new(
        ErrorKind::Compile,
        format!("cannot read the PTX of {name}: {reason}"),
    )
}

#[cfg(test)]
mod tests {
    #[test]
    fn ptx_under_thors_old_name_assembles_where_ptxas_takes_it() {
        let archs = |target: &str| {
            let mut all = vec!["100a", "110", "110f", "110a", "120a"];
            all.retain(|it| super::assembles_for(target.parse().unwrap(), it.parse().unwrap()));
            all
        };
        assert_eq!(archs("101a"), ["110a"]);
        assert_eq!(archs("110a"), ["110a"]);
        assert_eq!(archs("101f"), ["110", "110f", "110a"]);
    }

    #[test]
    fn nvrtcs_output_reads_the_same_after_an_editor_has_saved_it() {
        let read = |text: &str| super::ptx_text(text.as_bytes(), "a.ptx").unwrap();
        assert_eq!(
            read(".version 7.0\r\n.target sm_80\r\n\0\r\n"),
            read(".version 7.0\n.target sm_80\n")
        );
    }
}
