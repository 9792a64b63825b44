//! Splits the text under a header into records of one field for each column.

use std::cell::LazyCell;
use std::path::Path;

use apportion_config::InputError;

use super::cell::Cell;
use super::dates::DayOrder;
use super::header::{Column, Header, key};
use super::realign::{Misfit, realign};
use crate::read::limits::check_rows;
use crate::read::lines::{lines, split_line};

pub(super) struct Record<'a> {
    header: &'a Header,
    fields: Vec<String>,
    /// Counted from 1 among the rows, for a job that has no other name.
    pub number: String,
    day_order: &'a dyn Fn() -> DayOrder,
}

/// Is given a row, or the reason why it is no record.
pub(super) type Take<'a> = dyn FnMut(Result<&Record<'_>, &'static str>) -> Result<(), String> + 'a;

impl<'a> Record<'a> {
    pub fn new(
        header: &'a Header,
        fields: Vec<String>,
        number: u64,
        day_order: &'a dyn Fn() -> DayOrder,
    ) -> Self {
        Self { header, fields, number: number.to_string(), day_order }
    }

    /// A column that the table lacks reads as empty.
    pub fn cell(&self, column: impl Into<Option<Column>>) -> Cell<'_> {
        let (column, text) =
            column.into().map_or(("", ""), |it| (self.header.name(it), &self.fields[it.0]));
        Cell {
            column,
            text: unquoted(text),
            separator: self.header.separator,
            day_order: self.day_order,
        }
    }
}

/// sacct writes `|` and never quotes, so there a quotation mark must not hide what follows.
fn reader(text: &str, separator: u8) -> csv::Reader<&[u8]> {
    csv::ReaderBuilder::new()
        .delimiter(separator)
        .quoting(separator != b'|')
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes())
}

pub(super) fn unquoted(field: &str) -> &str {
    let field = field.trim();
    field.strip_prefix('"').and_then(|it| it.strip_suffix('"')).map_or(field, str::trim)
}

pub(super) fn split(line: &str, separator: u8) -> Vec<String> {
    let record = reader(line, separator).into_records().next().and_then(Result::ok);
    record.iter().flatten().map(|field| unquoted(field).to_owned()).collect()
}

pub(super) fn from_line(text: &str, number: usize) -> &str {
    (1..number).fold(text, |rest, _| split_line(rest).1)
}

/// Gives `take` each row that is not empty.
pub(super) fn for_each(
    file: &Path,
    text: &str,
    header: &Header,
    take: &mut Take<'_>,
) -> Result<(), InputError> {
    let body = from_line(text, header.first_row);
    check_rows(lines(body)).map_err(|cause| InputError::in_file(file, cause))?;
    let has_repeats = header.has_repeats();
    let order = LazyCell::new(|| day_order(body, header));
    let order = || *order;
    let mut count = 0;
    for raw in reader(body, header.separator).into_records() {
        let raw = raw.map_err(|error| InputError::in_file(file, error.to_string()))?;
        let fields: Vec<&str> = raw.iter().collect();
        let is_comment = fields[0].starts_with('#') && fields.len() < header.keys.len();
        if is_comment || fields.iter().all(|field| unquoted(field).is_empty()) {
            continue;
        }
        let outcome = if fields.iter().zip(&header.keys).all(|it| key(unquoted(it.0)) == *it.1) {
            take(Err("repeats the header"))
        } else {
            count += 1;
            match fit(header, &fields) {
                Ok(Some(fields)) => {
                    let checked = if has_repeats { header.check_repeats(&fields) } else { Ok(()) };
                    let record = Record::new(header, fields, count, &order);
                    checked.and_then(|()| take(Ok(&record)))
                }
                Ok(None) => take(Err("separator in free text leaves fields ambiguous")),
                Err(cause) => Err(cause),
            }
        };
        outcome.map_err(|cause| {
            let offset = raw.position().map_or(0, |position| position.byte() as usize);
            InputError::at(file, header.first_row + lines_before(body, offset), cause)
        })?;
    }
    if count == 0 { Err(InputError::in_file(file, "has a header but no rows")) } else { Ok(()) }
}

fn day_order(body: &str, header: &Header) -> DayOrder {
    let (mut order, times) = (DayOrder::default(), header.times());
    for raw in reader(body, header.separator).into_records().map_while(Result::ok) {
        times.iter().filter_map(|it| raw.get(it.0)).for_each(|it| order.observe(unquoted(it)));
    }
    order
}

/// A record's offset is that of the line ends which come before it.
fn lines_before(body: &str, offset: usize) -> usize {
    let from_record = body[offset..].trim_start_matches(['\r', '\n']).len();
    let rests = std::iter::successors(Some(body), |rest| Some(split_line(rest).1));
    rests.take_while(|rest| rest.len() > from_record).count()
}

/// One field for each column, or `None` if there are several ways to that.
fn fit(header: &Header, fields: &[&str]) -> Result<Option<Vec<String>>, String> {
    let (wanted, separator) = (header.keys.len(), header.separator as char);
    let holds_rows =
        |it: &&str| it.contains(['\n', '\r']) && it.matches(separator).count() + 1 >= wanted;
    if fields.iter().any(holds_rows) {
        return Err("a quotation mark is not closed".to_owned());
    }
    let named = header.keys.iter().rposition(|key| !key.is_empty()).map_or(0, |last| last + 1);
    let as_they_are = || {
        let padded = fields.iter().copied().chain(std::iter::repeat(""));
        Ok(Some(padded.take(wanted).map(str::to_owned).collect()))
    };
    if (named..=wanted).contains(&fields.len()) {
        return as_they_are();
    }
    match realign(&header.keys, fields, separator) {
        Ok(fields) => Ok(Some(fields)),
        Err(Misfit::Ambiguous) => Ok(None),
        Err(Misfit::Count) => {
            if fields.get(wanted..).is_some_and(|rest| rest.iter().all(|it| it.trim().is_empty())) {
                return as_they_are();
            }
            let source = if header.is_given() { "--columns" } else { "the header" };
            Err(format!("the row has {} fields, and {source} names {wanted}", fields.len()))
        }
    }
}
