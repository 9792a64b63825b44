//! How a case went, in words.

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

/// A longer table would bury the difference.
const MOST_ROWS: usize = 30;

/// Shown as one line if the case passed, and else with all that helps to see why not.
pub struct Outcome {
    name: String,
    file: PathBuf,
    line: usize,
    problems: Vec<String>,
    evidence: Vec<String>,
}

impl Outcome {
    pub(super) fn new(name: &str, file: &Path, line: usize) -> Self {
        let (name, file) = (name.to_owned(), file.to_owned());
        Self { name, file, line, problems: Vec::new(), evidence: Vec::new() }
    }

    pub fn passed(&self) -> bool {
        self.problems.is_empty()
    }

    pub(super) fn differs(
        &mut self,
        line: usize,
        topic: impl Display,
        expected: impl Display,
        actual: impl Display,
    ) {
        let file = self.file.display();
        self.problems
            .push(format!("{file}:{line}: {topic}\n  expected: {expected}\n  actual:   {actual}"));
    }

    pub(super) fn fault(&mut self, cause: impl Display) {
        self.problems.push(format!("{}:{}: {cause}", self.file.display(), self.line));
    }

    pub(super) fn note(&mut self, note: impl Display) {
        self.evidence.push(format!("note: {note}"));
    }

    pub(super) fn table(&mut self, title: &str, rows: impl IntoIterator<Item = Vec<String>>) {
        let mut rows = rows.into_iter();
        let shown: Vec<_> = rows.by_ref().take(MOST_ROWS).collect();
        if shown.is_empty() {
            return;
        }
        let width = |column: usize| {
            let cells = shown.iter().filter_map(|row| row.get(column));
            cells.map(|cell| cell.chars().count()).max().unwrap_or(0)
        };
        let mut text = format!("{title}:");
        for row in &shown {
            let cells = row.iter().enumerate().map(|(at, cell)| format!("{cell:0$}", width(at)));
            text += format!("\n  {}", cells.collect::<Vec<_>>().join("  ")).trim_end();
        }
        match rows.count() {
            0 => {}
            more => text += &format!("\n  and {more} more"),
        }
        self.evidence.push(text);
    }
}

impl Display for Outcome {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.passed() {
            return write!(formatter, "  ok      {}", self.name);
        }
        write!(formatter, "  FAILED  {}", self.name)?;
        let mut lines = self.problems.iter().chain(&self.evidence).flat_map(|it| it.lines());
        lines.try_for_each(|line| write!(formatter, "\n      {line}"))
    }
}

/// Exact, so that it can be pasted into a case, and never hundreds of digits long.
pub(super) fn number(value: f64) -> String {
    if value == 0.0 {
        "0".to_owned()
    } else if (1e-6..1e16).contains(&value.abs()) {
        value.to_string()
    } else {
        format!("{value:e}")
    }
}
