//! Downloads one file with curl. The bytes stay in memory, so a build that is killed leaves none.

use std::{io, process::Command, thread, time::Duration};

use cudakit_core::message::error_messages;

use super::Fetcher;
use crate::{
    config::Url,
    support::{env::Env, limits::Size, process},
};

/// The seconds that a server may take to connect, or stay below [`SLOWEST`]. It is Cargo's default.
const TIMEOUT: u32 = 30;
/// In bytes a second.
const SLOWEST: &str = "1024";
/// The pause before each retry, after a failure that may be temporary.
const PAUSES: [Duration; 2] = [Duration::from_millis(200), Duration::from_secs(1)];

#[derive(Debug, Clone)]
pub(crate) enum DownloadError {
    /// The file did not arrive.
    Failed(String),
    /// The server sent more bytes than the file can have.
    TooLarge(Size),
}

error_messages!(DownloadError {
    Self::Failed(reason) => "{reason}",
    Self::TooLarge(limit) => "the server sent more than {limit}",
});

impl Fetcher<'_> {
    /// The bytes at `url`, which the caller must check against a hash.
    pub fn download(&self, url: &Url, limit: Size) -> Result<Vec<u8>, DownloadError> {
        if let Some(reason) = self.offline_reason().filter(|_| !url.is_local()) {
            return Err(DownloadError::Failed(format!(
                "{reason} forbids it; `cargo cudakit fetch` prepares for an offline build"
            )));
        }
        let timeout = Env::untracked("CARGO_HTTP_TIMEOUT")
            .and_then(|it| it.to_str()?.trim().parse().ok())
            .unwrap_or(TIMEOUT)
            .to_string();
        let mut curl = Command::new("curl");
        curl.args(["--silent", "--show-error", "--fail", "--globoff"])
            .args(["--location", "--max-redirs", "10"])
            .args(["--proto-redir", "=http,https"])
            .args(["--connect-timeout", &timeout])
            .args(["--speed-time", &timeout, "--speed-limit", SLOWEST])
            // Whatever `.curlrc` says, the file alone goes to standard output, and only once.
            .args(["--write-out", "", "--no-include", "--retry", "0"])
            .args(["--output", "-", "--url", url.as_str()]);

        let mut pauses = PAUSES.into_iter();
        loop {
            let output = process::output(&mut curl, limit).map_err(|error| match error.kind() {
                io::ErrorKind::FileTooLarge => DownloadError::TooLarge(limit),
                _ => DownloadError::Failed(format!("cannot run curl: {error}; install it")),
            })?;
            if output.status.success() {
                return Ok(output.stdout);
            }
            let said = process::text(&output.stderr);
            let said = said.lines().find(|it| it.starts_with("curl: "));
            let said = said.map_or(format!("curl failed with {}", output.status), |it| {
                it.replace(char::is_control, " ")
            });
            match pauses.next().filter(|_| is_temporary(&said)) {
                Some(pause) => thread::sleep(pause),
                None => return Err(DownloadError::Failed(said)),
            }
        }
    }
}

/// Whether curl's message tells of a connection that broke (its codes 18, 52, 56 and 92), or of a server
/// that is busy (HTTP 429 and 5xx).
fn is_temporary(message: &str) -> bool {
    let signs = ["(18)", "(52)", "(56)", "(92)", "error: 429", "error: 5"];
    signs.iter().any(|it| message.contains(it))
}
