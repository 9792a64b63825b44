//! The part of a call's standard error that is quoted if the call fails.

use std::collections::VecDeque;

use crate::text::printable;

/// Go and JavaScript give their message before the stack, and Python after it.
const FIRST_LINES: usize = 3;
const LAST_LINES: usize = 5;
const LINE_BYTES: usize = 300;

/// How runtimes open a crash report. What came before was only chatter.
const OPENINGS: [&str; 4] = ["panicked at ", "panic: ", "fatal error: ", "Traceback "];

#[derive(Default)]
pub struct LastWords {
    first: Vec<String>,
    last: VecDeque<String>,
    has_gap: bool,
    has_opened: bool,
}

impl LastWords {
    pub fn remember(&mut self, line: &str) {
        // Rust's advice to set a variable is of no use without an environment.
        if line.starts_with("note: run with `RUST_BACKTRACE") {
            return;
        }
        if !self.has_opened && OPENINGS.iter().any(|opening| line.starts_with(opening)) {
            *self = Self { has_opened: true, ..Self::default() };
        }
        let line = printable(line, LINE_BYTES);
        if self.first.len() < FIRST_LINES {
            return self.first.push(line);
        }
        if self.last.len() == LAST_LINES {
            self.last.pop_front();
            self.has_gap = true;
        }
        self.last.push_back(line);
    }

    pub fn take(&mut self) -> Vec<String> {
        let Self { mut first, last, has_gap, .. } = std::mem::take(self);
        first.extend(has_gap.then(|| "…".to_owned()).into_iter().chain(last));
        first
    }
}
