//! Makes one workload of another: a window of it, the same at another load or with another topology, or a resample.

mod arrivals;
mod load;
mod offered;
mod resample;
mod topology;

use apportion_config::duration;
use apportion_core::Millis;

pub(crate) use arrivals::Arrivals;
pub use load::scale_to_load;
pub use offered::{OfferedLoad, offered_load};
pub use resample::Blocks;
pub(crate) use resample::LEAST_FILLED_BLOCKS;
pub use topology::{TopologyChoice, set_topology};

use crate::read::limits::check_trace_tasks;
use crate::workload::Workload;

/// Counted from the first submission.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    pub from: Millis,
    pub to: Option<Millis>,
}

/// A window as it was applied.
#[derive(Clone, Copy, Debug)]
pub struct Cut {
    pub window: Window,
    /// The first submission of the whole workload, from which the window counts.
    pub origin: Millis,
}

impl std::str::FromStr for Window {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (from, to) =
            text.split_once("..").ok_or("expected FROM..TO, such as 30d..60d or ..7d")?;
        let end = |text: &str| (!text.is_empty()).then(|| duration::parse(text)).transpose();
        let window = Self { from: end(from)?.unwrap_or(0), to: end(to)? };
        if window.to.is_some_and(|to| to <= window.from) {
            return Err("the window ends before it begins".to_owned());
        }
        Ok(window)
    }
}

/// Keeps the jobs that are submitted in the window, and counts the others as skipped.
pub fn cut_to_window(workload: &mut Workload, window: Window) -> Result<(), String> {
    let (first, last) = workload.submissions();
    let before = workload.jobs.len();
    workload.cut = Some(Cut { window, origin: first });
    workload.jobs.retain(|job| {
        (window.from..window.to.unwrap_or(Millis::MAX)).contains(&(job.submitted - first))
    });
    if workload.jobs.is_empty() {
        let length = duration::format(last - first);
        return Err(format!(
            "no job is submitted in the window; the last comes {length} after the first"
        ));
    }
    if before > workload.jobs.len() {
        workload.skipped.insert("outside the window", (before - workload.jobs.len()) as u64);
    }
    workload.jobs.shrink_to_fit();
    check_trace_tasks(workload.tasks())
}
