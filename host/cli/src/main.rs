//! The `apportion` command: arguments and wiring.

mod check;
mod completions;
mod example;
mod explain;
mod failure;
mod loader;
#[cfg(unix)]
mod memory;
mod policy;
mod progress;
mod queues;
mod runtime;
mod serve;
mod simulation;
mod study;
mod terminal;

use std::process::ExitCode;
use std::sync::LazyLock;

use apportion_config::reference::check_has_no_credentials;
use apportion_wasm::INTERFACE_VERSION;
use clap::{CommandFactory, Parser, Subcommand};

static VERSION: LazyLock<String> = LazyLock::new(|| {
    format!("{} (policy interface {INTERFACE_VERSION})", env!("CARGO_PKG_VERSION"))
});

/// A cluster scheduler whose policies are WebAssembly components.
#[derive(Parser)]
#[command(
    name = "apportion",
    version = VERSION.as_str(),
    after_help = "Exit status: 0 done, 1 a check or a policy failed, 2 bad usage or input."
)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Play a scenario or a trace through the scheduler
    Simulate(Box<simulation::simulate::Arguments>),
    /// Play variants of a workload, and say how they differ
    Compare(Box<simulation::compare::Arguments>),
    /// Play every combination of the workloads, values and seeds in a file
    Study(study::Arguments),
    /// Schedule live, and take up new policies and queues as their files change
    Serve(Box<serve::Arguments>),
    /// Check a queues.yaml and show its tree
    Queues(queues::Arguments),
    /// Ask a running scheduler why a job waits, or why it was evicted
    Explain(explain::Arguments),
    /// Check a whole policy directory, and try every policy that it names
    Check(check::Arguments),
    /// Write, build and test policies, put one in use, or go back
    #[command(subcommand)]
    Policy(policy::Command),
    /// List the example scenarios, or print one
    Example(example::Arguments),
    /// Print a script that completes commands and flags in a shell
    Completions(completions::Arguments),
}

fn main() -> ExitCode {
    apportion_wasm::fit_allocator();
    // The parser would repeat what it refuses.
    let mut words = std::env::args_os();
    if let Err(cause) = words.try_for_each(|it| check_has_no_credentials(&it.to_string_lossy())) {
        return failure::report(&anyhow::Error::msg(cause));
    }
    let arguments = Arguments::parse();
    if matches!(arguments.command, Command::Serve(_)) {
        // SAFETY: no thread has been started yet.
        unsafe { apportion_kube::tidy_proxy_variables() };
    }
    #[cfg(unix)]
    if matches!(arguments.command, Command::Simulate(_) | Command::Compare(_) | Command::Study(_)) {
        memory::report_exhaustion();
    }
    let _log = terminal::start_logging(match &arguments.command {
        Command::Serve(arguments) => Some(arguments.log_format),
        _ => None,
    });
    let outcome = match arguments.command {
        Command::Simulate(arguments) => simulation::simulate::run(&arguments),
        Command::Compare(arguments) => simulation::compare::run(&arguments),
        Command::Study(arguments) => study::run(&arguments),
        Command::Serve(arguments) => serve::run(&arguments),
        Command::Queues(arguments) => queues::run(&arguments),
        Command::Explain(arguments) => explain::run(&arguments),
        Command::Check(arguments) => check::run(&arguments),
        Command::Policy(command) => policy::run(&command),
        Command::Example(arguments) => example::run(&arguments),
        Command::Completions(arguments) => completions::run(&arguments, Arguments::command()),
    };
    outcome.map_or_else(
        |error| failure::report(&runtime::blame_host_if_due(error)),
        |()| ExitCode::SUCCESS,
    )
}
