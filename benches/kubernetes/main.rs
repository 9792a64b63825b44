//! The built binary and kube-scheduler each bind a burst of pods, on a real API server.
//!
//! An argument keeps only the shapes whose names contain it.

mod contest;
mod shapes;
#[path = "../support/mod.rs"]
mod support;

use std::process::ExitCode;

use anyhow::{Context, Result};

use contest::Figures;
use shapes::{SHAPES, Shape};
use support::report::{Targets, number, print_table};

const COLUMNS: [&str; 7] =
    ["shape", "bound a second", "with events", "from the start", "CPU s", "peak MiB", "honoured"];

fn main() -> Result<ExitCode> {
    if !support::pods::is_runnable() {
        return Ok(ExitCode::SUCCESS);
    }
    let wanted = std::env::args().skip(1).find(|it| !it.starts_with('-')).unwrap_or_default();
    println!("A burst of pending pods, on a new control plane for each row.");
    let mut targets = Targets::default();
    for &(name, shape) in SHAPES.iter().filter(|(name, _)| name.contains(&wanted)) {
        let ours = contest::apportion(shape).context(name)?;
        let theirs = contest::kube_scheduler(shape).context(name)?;
        print_table(COLUMNS, [row(name, "Apportion", &ours), row(name, "kube-scheduler", &theirs)]);
        let ratio = |figure: fn(&Figures) -> f64| figure(&ours) / figure(&theirs);
        let label = |figure: &str| format!("{name}: {figure}, over kube-scheduler's");
        if shape == Shape::Claims {
            targets.at_least(label("pods a second from the start"), ratio(|it| it.overall), 1.0);
            continue;
        }
        targets.at_least(label("pods bound a second"), ratio(|it| it.binding), 4.0);
        targets.at_least(label("the same with events"), ratio(|it| it.with_events), 2.0);
        targets.at_most(label("CPU time"), ratio(|it| it.processor_seconds), 0.1);
        targets.at_most(label("peak memory"), ratio(|it| it.peak_mebibytes), 0.5);
        if shape == Shape::Basic {
            println!("A bare client binds {} a second.", number(contest::bare_client()?));
        }
    }
    Ok(targets.finish())
}

fn row(shape: &str, scheduler: &str, it: &Figures) -> [String; 7] {
    let [binding, with_events, overall, processor, peak] =
        [it.binding, it.with_events, it.overall, it.processor_seconds, it.peak_mebibytes]
            .map(number);
    let honoured = if it.is_honoured { "yes" } else { "no" }.to_owned();
    [format!("{shape}: {scheduler}"), binding, with_events, overall, processor, peak, honoured]
}
