//! Runs the built binary, and reports what the run cost.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};

/// The unit of `ru_maxrss`.
const RESIDENT_UNIT_BYTES: u64 = if cfg!(target_os = "macos") { 1 } else { 1024 };

pub struct Run {
    pub stdout: String,
    pub wall: Duration,
    /// Of all threads, in the program and in the kernel.
    pub processor: Duration,
    pub peak_bytes: u64,
}

impl Run {
    /// Of a run with `--json`.
    pub fn summary(&self) -> serde_json::Result<serde_json::Value> {
        serde_json::from_str(&self.stdout)
    }
}

pub fn apportion() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_apportion"));
    command.env("APPORTION_CACHE", "off");
    command
}

/// Fails unless the command succeeds.
pub fn run(command: &mut Command) -> anyhow::Result<Run> {
    let start = Instant::now();
    // Standard error is not a terminal, so no progress bar is drawn.
    let mut stderr = tempfile::tempfile()?;
    let mut child = command.stdout(Stdio::piped()).stderr(stderr.try_clone()?).spawn()?;
    let stdout = io::read_to_string(child.stdout.take().context("no pipe from the command")?)?;
    let (status, usage) = wait(child.id())?;
    let wall = start.elapsed();
    io::Seek::rewind(&mut stderr)?;
    ensure!(status.success(), "{command:?} failed ({status}): {}", io::read_to_string(stderr)?);
    Ok(Run {
        stdout,
        wall,
        processor: duration(usage.ru_utime) + duration(usage.ru_stime),
        peak_bytes: usage.ru_maxrss as u64 * RESIDENT_UNIT_BYTES,
    })
}

/// `Child::wait` does not say what the child used.
fn wait(process: u32) -> io::Result<(ExitStatus, libc::rusage)> {
    let mut status = 0;
    // SAFETY: `rusage` holds only integers.
    let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
    // SAFETY: both pointers are to live values of the right types.
    match unsafe { libc::wait4(process as libc::pid_t, &mut status, 0, &mut usage) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok((ExitStatus::from_raw(status), usage)),
    }
}

fn duration(time: libc::timeval) -> Duration {
    Duration::from_secs(time.tv_sec as u64) + Duration::from_micros(time.tv_usec as u64)
}

/// CPU seconds and peak MiB since it started. `wait4` would count this process's memory at the fork.
pub fn usage(process: u32) -> anyhow::Result<(f64, f64)> {
    let read = |file: &str| std::fs::read_to_string(format!("/proc/{process}/{file}"));
    let (stat, status) = (read("stat")?, read("status")?);
    let fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
    let ticks: f64 = fields.skip(11).take(2).map(str::parse::<f64>).sum::<Result<_, _>>()?;
    // SAFETY: it takes no pointers.
    let ticks_a_second = unsafe { libc::sysconf(libc::_SC_CLK_TCK) } as f64;
    let peak =
        status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next());
    Ok((ticks / ticks_a_second, peak.context("no peak memory")?.parse::<f64>()? / 1024.0))
}
