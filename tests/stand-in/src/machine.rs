//! The machine that the stand-in plays.

use std::env;

/// Carries a machine to the library, as `13000 0 90,75`.
pub(crate) const VARIABLE: &str = "CUDAKIT_STAND_IN";

/// The names that a driver is installed under, its own first.
pub const DRIVER_FILES: &[&str] = if cfg!(windows) {
    &["nvcuda.dll"]
} else {
    &["libcuda.so.1", "libcuda.so"]
};

/// A driver and its devices. The default is one 9.0 device under a driver for CUDA 13.0.
#[derive(Debug, Clone)]
#[must_use]
pub struct Machine {
    pub(crate) driver: u32,
    pub(crate) init: u32,
    pub(crate) devices: Vec<u32>,
    pub(crate) hidden: Vec<&'static str>,
    pub(crate) files: &'static [&'static str],
    pub(crate) variables: Vec<(&'static str, &'static str)>,
}

impl Default for Machine {
    fn default() -> Self {
        Self {
            driver: 13000,
            init: 0,
            devices: vec![90],
            hidden: Vec::new(),
            files: DRIVER_FILES,
            variables: Vec::new(),
        }
    }
}

impl Machine {
    /// The default machine.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets what `cuDriverGetVersion` returns, such as 12080.
    pub fn driver(self, driver: u32) -> Self {
        Self { driver, ..self }
    }

    /// Sets the devices' compute capabilities, such as 89 for 8.9.
    pub fn devices(self, devices: impl Into<Vec<u32>>) -> Self {
        let devices = devices.into();
        Self { devices, ..self }
    }

    /// Makes `cuInit` fail with `code`.
    pub fn failing_to_start(self, code: u32) -> Self {
        Self { init: code, ..self }
    }

    /// Takes `symbol` out of the library.
    pub fn without(mut self, symbol: &'static str) -> Self {
        self.hidden.push(symbol);
        self
    }

    /// Sets the names that the library is installed under. The first is the file; the rest link to it.
    pub fn files(self, files: &'static [&'static str]) -> Self {
        Self { files, ..self }
    }

    /// Sets an environment variable of the process that runs on it.
    pub fn variable(mut self, name: &'static str, value: &'static str) -> Self {
        self.variables.push((name, value));
        self
    }

    pub(crate) fn encode(&self) -> String {
        let devices: Vec<_> = self.devices.iter().map(u32::to_string).collect();
        format!("{} {} {}", self.driver, self.init, devices.join(","))
    }

    pub(crate) fn from_env() -> Self {
        let Ok(text) = env::var(VARIABLE) else {
            return Self::new();
        };
        let mut numbers = text.split([' ', ',']).filter_map(|it| it.parse().ok());
        let mut next = || numbers.next().expect("the harness writes both numbers");
        let machine = Self::new().driver(next()).failing_to_start(next());
        machine.devices(numbers.collect::<Vec<_>>())
    }
}
