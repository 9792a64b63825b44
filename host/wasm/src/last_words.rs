//! The part of a call's standard error that is quoted if the call fails.

use std::collections::VecDeque;

use crate::text::printable;

/// Go and JavaScript give their message before the stack, and Python after it.
const FIRST_LINES: usize = 3;
const LAST_LINES: usize = 5;
const LINE_BYTES: usize = 300;

/// How runtimes open a crash report. What came before was only chatter.
const OPENINGS: [&str; 4] = ["panicked at ", "panic: ", "fatal error: ", "Traceback "];

/// SpiderMonkey has no opening, but puts this line right after its message.
const AFTER_MESSAGE: &str = "Stack:";

/// What runtimes say of themselves as they stop, which is of no use to a policy's author.
const NOISE: [&str; 4] = [
    "note: run with `RUST_BACKTRACE",
    "thread '<unnamed>' (1) panicked at runtime/src/lib.rs",
    "Python function threw an unexpected exception",
    "Redirecting call to abort()",
];

#[derive(Default)]
pub struct LastWords {
    first: Vec<String>,
    last: VecDeque<String>,
    has_gap: bool,
    has_opened: bool,
}

impl LastWords {
    pub fn remember(&mut self, line: &str) {
        if NOISE.iter().any(|noise| line.starts_with(noise)) {
            return;
        }
        if !self.has_opened
            && line == AFTER_MESSAGE
            && let Some(message) = self.last.pop_back()
        {
            *self = Self { first: vec![message], has_opened: true, ..Self::default() };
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
