//! Unpacks an archive with tar, so that nothing lands outside its folder.

use std::{
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use super::{Claim, FetchError};
use crate::support::{
    limits::{MAX_ARCHIVE_LISTING, MAX_UNPACKED_HEADERS},
    process,
};

const FILE: &str = "archive";
const FOLDER: &str = "unpacked";

/// Unpacks `bytes`, and returns their folder, which lasts as long as `claim`.
pub(super) fn unpack(claim: &Claim, bytes: &[u8]) -> Result<PathBuf, FetchError> {
    let (staging, folder) = (&claim.staging, claim.staging.join(FOLDER));
    claim.io(fs::write(staging.join(FILE), bytes).and_then(|()| fs::create_dir(&folder)))?;
    let unpack = || {
        check_names(staging)?;
        check_size(staging)?;
        run(tar(staging, "-x").args(["--no-same-owner", "--no-same-permissions", "-C", FOLDER]))?;
        let folder = folder.canonicalize()?;
        check_tree(&folder, &folder)
    };
    unpack().map_err(|error| FetchError::Archive {
        what: claim.what.clone(),
        reason: error.to_string(),
    })?;
    Ok(folder)
}

/// GNU tar and bsdtar both tell the compression by the content, and never write through a link that
/// the archive made.
fn tar(staging: &Path, mode: &str) -> Command {
    let mut command = Command::new("tar");
    command.args([mode, "-f", FILE]).current_dir(staging);
    command.env_remove("TAR_OPTIONS");
    command
}

/// What `tar` prints.
fn run(tar: &mut Command) -> io::Result<String> {
    let output = process::output(tar, MAX_ARCHIVE_LISTING).map_err(|it| match it.kind() {
        io::ErrorKind::FileTooLarge => io::Error::other(format!("of its list of files, {it}")),
        _ => io::Error::other(format!("cannot run tar: {it}; install it")),
    })?;
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).into());
    }
    let said = process::text(&output.stderr);
    Err(io::Error::other(format!(
        "it must be a .tar, .tar.gz or the like, and tar said:\n{}",
        Vec::from_iter(said.lines().take(5)).join("\n")
    )))
}

/// Refuses absolute names and those with `..`. tar would skip or shorten them, and the unpacked headers
/// would then differ from the archive's.
fn check_names(staging: &Path) -> io::Result<()> {
    let leaves = |name: &&str| name.starts_with('/') || name.split('/').any(|it| it == "..");
    match run(&mut tar(staging, "-t"))?.lines().find(leaves) {
        Some(name) => Err(refusal(name, "leads out of the archive's folder")),
        None => Ok(()),
    }
}

/// Counts the unpacked bytes before any reaches the disk.
fn check_size(staging: &Path) -> io::Result<()> {
    let mut command = tar(staging, "-xO");
    let command = command.stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.spawn()?;
    let content = child.stdout.take().expect("it is piped");
    let size = io::copy(
        &mut content.take(MAX_UNPACKED_HEADERS.0 + 1),
        &mut io::sink(),
    );
    child.wait()?;
    MAX_UNPACKED_HEADERS.check(size?)
}

/// Refuses whatever below `folder` is not a file, a folder, or a link to either within `top`.
fn check_tree(folder: &Path, top: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let (path, kind) = (entry.path(), entry.file_type()?);
        let name = path.strip_prefix(top).unwrap_or(&path).to_string_lossy();
        if kind.is_dir() {
            check_tree(&path, top)?;
        } else if kind.is_symlink() {
            // The folder is about to be renamed, so a link must not pass through its name either.
            let depth = Path::new(&*name).components().count() - 1;
            if !stays_below(&fs::read_link(&path)?, depth) {
                return Err(refusal(
                    &name,
                    "is a link that leads out of the archive's folder",
                ));
            }
        } else if kind.is_file() {
            File::open(&path).map_err(|it| refusal(&name, &format!("cannot be read: {it}")))?;
        } else {
            return Err(refusal(&name, "is a pipe or a device"));
        }
    }
    Ok(())
}

/// Whether a link `depth` folders down stays in the tree. It may go up only at its start, since a
/// later `..` may follow another link, and then leads elsewhere than it seems to.
fn stays_below(target: &Path, depth: usize) -> bool {
    use std::path::Component::{CurDir, Normal, ParentDir};

    let parts = || target.components().filter(|it| *it != CurDir);
    let up = parts().take_while(|it| *it == ParentDir).count();
    up <= depth && parts().skip(up).all(|it| matches!(it, Normal(_)))
}

fn refusal(name: &str, fault: &str) -> io::Error {
    io::Error::other(format!("{name:?} {fault}; use an archive without it"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_link_goes_up_only_at_its_start_and_no_further_than_the_top() {
        let stays = |target: &str| super::stays_below(target.as_ref(), 1);
        assert!(["a.h", "./b/a.h", "../a.h", ".."].into_iter().all(stays));
        assert!(!["/a.h", "../../a.h", "link/../a.h"].into_iter().any(stays));
    }
}
