//! Carries what a guest prints to the log, within limits, and remembers its last words.

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use crate::last_words::LastWords;
use crate::text::printable;
use crate::ticker::{Ticker, ticks_covering};

const MAX_LINE_BYTES: usize = 1024;
const LINES_PER_WINDOW: u32 = 100;
const WINDOW: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    Stdout,
    Stderr,
}

/// Outlives an instance that traps, so that trapping does not renew the allowance of lines.
pub struct Output {
    policy: Arc<str>,
    ticker: Ticker,
    window_end: u64,
    lines_in_window: u32,
    /// Whether the present call wrote to a stream or panicked.
    written: bool,
    /// The unfinished line of each stream.
    partial: [Vec<u8>; 2],
    last_words: LastWords,
}

impl Output {
    pub fn new(policy: Arc<str>, ticker: Ticker) -> Self {
        Self {
            policy,
            ticker,
            window_end: 0,
            lines_in_window: 0,
            written: false,
            partial: Default::default(),
            last_words: LastWords::default(),
        }
    }

    /// A message through `host.log`, which is also how the Rust SDK reports a panic.
    pub fn log(&mut self, message: &str) {
        if message.starts_with("panicked") {
            self.written = true;
            self.last_words.remember(message);
        }
        self.emit(message);
    }

    pub fn write(&mut self, stream: Stream, bytes: &[u8]) {
        self.written = true;
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            let partial = &mut self.partial[stream as usize];
            // One byte over the limit, so that the line is shown as cut.
            let room = MAX_LINE_BYTES + 1 - partial.len();
            partial.extend_from_slice(&piece[..piece.len().min(room)]);
            if piece.ends_with(b"\n") {
                self.end_line(stream);
            }
        }
    }

    /// After a call that succeeded.
    #[inline]
    pub fn end_call(&mut self) {
        if self.written {
            self.take_last_words();
        }
    }

    /// Ends a call, and gives the gist of its standard error or its panic message.
    pub fn take_last_words(&mut self) -> Vec<String> {
        self.end_line(Stream::Stdout);
        self.end_line(Stream::Stderr);
        self.written = false;
        self.last_words.take()
    }

    fn end_line(&mut self, stream: Stream) {
        let mut bytes = mem::take(&mut self.partial[stream as usize]);
        let text = String::from_utf8_lossy(&bytes);
        let line = text.trim_end();
        if !line.is_empty() {
            if stream == Stream::Stderr {
                self.last_words.remember(line);
            }
            self.emit(line);
        }
        bytes.clear();
        self.partial[stream as usize] = bytes;
    }

    fn emit(&mut self, line: &str) {
        let now = self.ticker.now();
        if now >= self.window_end {
            self.window_end = now + ticks_covering(WINDOW);
            self.lines_in_window = 0;
        }
        self.lines_in_window = self.lines_in_window.saturating_add(1);
        let policy = &*self.policy;
        if self.lines_in_window <= LINES_PER_WINDOW {
            tracing::info!(target: "policy", policy, "{}", printable(line, MAX_LINE_BYTES));
        } else if self.lines_in_window == LINES_PER_WINDOW + 1 {
            tracing::warn!(
                target: "policy",
                policy,
                "dropping output beyond {LINES_PER_WINDOW} lines in {WINDOW:?}"
            );
        }
    }
}
