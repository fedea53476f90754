//! Runs commands, and counts their time.

use std::{
    fmt, fs,
    process::{Command, Stdio},
    time::Instant,
};

use crate::Result;

/// In seconds.
#[derive(Debug, Clone, Copy, Default)]
pub struct Time {
    pub wall: f64,
    /// User and system time, of a process and all that it started.
    pub cpu: f64,
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.3} s, {:.2} CPU s", self.wall, self.cpu)
    }
}

/// What a process takes.
#[derive(Debug, Clone, Copy)]
pub struct Cost {
    /// User and system time, in seconds.
    pub cpu: f64,
    /// The most memory that it held.
    pub megabytes: f64,
}

/// Runs `command`, which must succeed. The processes that it starts count too.
pub fn cost(command: &mut Command) -> Result<Cost> {
    let child = command
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    // SAFETY: `rusage` holds only integers.
    let (mut status, mut usage) = (0, unsafe { std::mem::zeroed() });
    // SAFETY: both pointers are to locals, and nothing else waits for this child.
    let waited = unsafe { libc::wait4(child.id().cast_signed(), &mut status, 0, &mut usage) };
    if waited < 0 || status != 0 {
        return Err(format!("{command:?} failed").into());
    }
    let seconds = |it: libc::timeval| it.tv_sec as f64 + it.tv_usec as f64 / 1e6;
    Ok(Cost {
        cpu: seconds(usage.ru_utime) + seconds(usage.ru_stime),
        megabytes: usage.ru_maxrss as f64 / 1024.0,
    })
}

/// The median cost of nine runs, for a command too quick to time once.
pub fn usual_cost(command: &mut Command) -> Result<Cost> {
    let runs: Vec<_> = (0..9).map(|_| cost(command)).collect::<Result<_>>()?;
    Ok(Cost {
        cpu: median(runs.iter().map(|it| it.cpu).collect()),
        megabytes: median(runs.iter().map(|it| it.megabytes).collect()),
    })
}

/// Runs `command`, which must succeed, and returns what it printed.
pub fn output(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    match output.status.success() {
        true => Ok(String::from_utf8(output.stdout)?),
        false => Err(format!(
            "{command:?} failed:\n{}",
            String::from_utf8_lossy(&output.stderr)
        )
        .into()),
    }
}

/// Times the processes that `work` starts and waits for.
pub fn timed(work: impl FnOnce() -> Result) -> Result<Time> {
    let children = || Ok::<_, std::io::Error>(cpu_times(&fs::read_to_string("/proc/self/stat")?).1);
    let (started, before) = (Instant::now(), children()?);
    work()?;
    Ok(Time {
        wall: started.elapsed().as_secs_f64(),
        cpu: children()? - before,
    })
}

/// The CPU time of a process and that of its finished children, from its `/proc/PID/stat`.
pub fn cpu_times(stat: &str) -> (f64, f64) {
    let after_name = stat.rsplit(')').next().unwrap_or_default();
    // Linux counts these in hundredths of a second.
    let ticks: Vec<f64> = after_name
        .split_whitespace()
        .skip(11)
        .take(4)
        .filter_map(|it| it.parse().ok())
        .collect();
    ((ticks[0] + ticks[1]) / 100.0, (ticks[2] + ticks[3]) / 100.0)
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, Into::into)
}
