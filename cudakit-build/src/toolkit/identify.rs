//! Works out which compilers an nvcc stands for, from the cache where that is safe.

use std::{fs, path::PathBuf};

use super::{
    Driver, Finder, Host, Toolkit, ToolkitError, driver,
    probe::{Examinee, Probe, Unusable},
};
use crate::{
    cache::{Digest, Key},
    temporary::TempDir,
};

/// Variables that change what nvcc's compilers do.
const NVCC_VARIABLES: [&str; 7] = [
    "NVCC_PREPEND_FLAGS",
    "NVCC_APPEND_FLAGS",
    "PTXAS_FLAGS",
    "CUDAFE_FLAGS",
    "NVVM_FLAGS",
    "OCG_FLAGS",
    "NV_NVVM_VERSION",
];

impl Finder<'_> {
    /// Finds out what `nvcc` runs. A plain nvcc that was seen before starts no process, since its
    /// files tell. Any other is asked in each build.
    pub(super) fn identify(
        &self,
        nvcc: PathBuf,
    ) -> Result<Result<Toolkit, Unusable>, ToolkitError> {
        let driver = Driver::new(self, nvcc.parent())?;
        let expected = driver.host.as_ref();
        let expected = expected.map(|path| Host::identify(self, &driver, path));
        let variables: Vec<_> = NVCC_VARIABLES
            .iter()
            .filter_map(|&name| Some((name, self.env.var(name)?)))
            .collect();
        let settings_with = |host: &Host| {
            let variables = variables.iter();
            Key::new("toolkit")
                .with(host.identity)
                .with_all(variables.map(|(name, value)| format!("{name}={value}")))
        };
        let key_of = |settings: &Key| {
            let key = settings.clone().with("probe");
            key.with(nvcc.as_os_str().as_encoded_bytes())
        };
        let toolkit =
            |host, settings: Key, (probe, tools): (Probe, Digest), is_indirect: bool| Toolkit {
                nvcc: nvcc.clone(),
                host,
                variables: variables.clone(),
                wrapper_flags: Vec::new(),
                identity: settings.with(tools).finish(),
                wrapped_bin: is_indirect.then(|| fs::canonicalize(&probe.bin).unwrap_or_default()),
                probe,
                driver: driver.clone(),
            };
        if let Some(host) = &expected {
            let settings = settings_with(host);
            if let Some(probed) = Probe::recall(self, key_of(&settings).finish()) {
                return Ok(Ok(toolkit(host.clone(), settings, probed, false)));
            }
        }

        let examinee = Examinee {
            nvcc: &nvcc,
            driver: &driver,
            scratch: TempDir::new()?,
        };
        let route = match examinee.route(self, expected.as_ref()) {
            Err(Unusable::HostCompiler(_)) if expected.is_none() => {
                return Err(ToolkitError::NoHostCompiler(driver::DEFAULT_HOST.into()));
            }
            Err(reason) => return Ok(Err(reason)),
            Ok(route) => route,
        };
        let mut settings = settings_with(&route.host);
        let mut key = key_of(&settings);
        if route.is_indirect {
            settings = settings.with(route.arguments);
            key = key_of(&settings).with(route.place().finish());
        }
        let probed = match Probe::recall(self, key.finish()) {
            Some(probed) => Ok(probed),
            None => examinee
                .probe(self, &route)
                .map(|it| it.store(self, key.finish())),
        };
        Ok(probed.map(|probed| Toolkit {
            wrapper_flags: route.added_flags,
            ..toolkit(route.host, settings, probed, route.is_indirect)
        }))
    }
}
