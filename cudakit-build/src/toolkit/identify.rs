//! Works out which compilers an nvcc stands for, from the cache where that is safe.

use std::{fs, path::PathBuf};

use super::{
    Finder, Host, HostChoice, Toolkit, ToolkitError, host_choice,
    probe::{Candidate, Probe, Unusable},
};
use crate::{
    cache::{Digest, Key},
    support::temporary,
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
        let host_choice = HostChoice::new(self, nvcc.parent())?;
        let expected = host_choice.host.as_ref();
        let expected = expected.map(|path| Host::identify(self, &host_choice, path));
        let variables: Vec<_> = NVCC_VARIABLES
            .iter()
            .filter_map(|&name| Some((name, self.env.var(name)?)))
            .collect();
        let key_of = |host: &Host, route: Option<(Digest, Digest)>| {
            Key::new(
                "probe",
                (nvcc.as_os_str(), host.identity, &variables, route),
            )
        };
        let toolkit = |host: Host, probe: Probe, arguments: Option<Digest>| Toolkit {
            nvcc: nvcc.clone(),
            variables: variables.clone(),
            wrapper_flags: Vec::new(),
            cross_flag: None,
            identity: Digest::of_value((host.identity, &variables, arguments, probe.tools_digest)),
            wrapped_bin: arguments.map(|_| fs::canonicalize(&probe.bin).unwrap_or_default()),
            host,
            probe,
            host_choice: host_choice.clone(),
        };
        if let Some(host) = &expected
            && let Some(probe) = Probe::recall(self, &key_of(host, None))
        {
            return Ok(Ok(toolkit(host.clone(), probe, None)));
        }

        let candidate = Candidate {
            nvcc: &nvcc,
            host_choice: &host_choice,
            scratch: temporary::folder()?,
        };
        let route = match candidate.route(self, expected.as_ref()) {
            Err(Unusable::HostCompiler(_)) if expected.is_none() => {
                return Err(ToolkitError::NoHostCompiler(
                    host_choice::DEFAULT_HOST.into(),
                ));
            }
            Err(reason) => return Ok(Err(reason)),
            Ok(route) => route,
        };
        let arguments = route.is_indirect.then_some(route.arguments);
        let key = key_of(&route.host, arguments.zip(Some(route.location())));
        let probe = match Probe::recall(self, &key) {
            Some(probe) => Ok(probe),
            None => candidate
                .probe(self, &route)
                .inspect(|it| self.cache.put(&key, it)),
        };
        Ok(probe.map(|probe| Toolkit {
            wrapper_flags: route.added_flags,
            ..toolkit(route.host, probe, arguments)
        }))
    }
}
