//! What the user sees: results on stdout, progress on stderr. Only the first rank says anything.

use std::fmt::Display;
use std::io::Write;
use std::path::Path;
use std::time::Duration;

use cudirect::io::{self, Format};
use cudirect::{Error, Handle, Result};
use indicatif::{ProgressBar, ProgressFinish};
use serde_json::{Map, Value};

use crate::job;

/// What a field is written as: VTK, unless the name asks for columns.
pub const FIELD_FORMATS: &[Format] =
    &[Format::Vtk, Format::Npy, Format::MatrixMarket, Format::Csv, Format::Tsv];

/// A spinner that shows on a terminal only, and clears itself when dropped.
pub struct Progress(ProgressBar);

impl Progress {
    pub fn new() -> Self {
        let bar = if job::is_first() { ProgressBar::new_spinner() } else { ProgressBar::hidden() }
            .with_finish(ProgressFinish::AndClear);
        // The ticks take a thread, and indicatif panics if there is no room for one.
        if !bar.is_hidden()
            && std::thread::Builder::new().spawn(|| ()).is_ok_and(|trial| trial.join().is_ok())
        {
            bar.enable_steady_tick(Duration::from_millis(200));
        }
        Self(bar)
    }

    pub fn show(&self, activity: impl Into<String>) {
        self.0.set_message(activity.into());
    }
}

/// Prints the device and an object's fields. In text, a field that is a list of objects is a table.
pub fn print(handle: &Handle, fields: Value, json: bool) -> Result<()> {
    let mut all = Map::from_iter([("device".to_owned(), handle.to_string().into())]);
    if let Some(transport) = handle.transport() {
        all.extend([
            ("ranks".into(), handle.ranks().into()),
            ("transport".into(), transport.to_string().into()),
        ]);
    }
    all.extend(fields.as_object().cloned().unwrap_or_default());
    let text = if json { format!("{}\n", Value::Object(all)) } else { all.iter().map(field).collect() };
    write(&text)
}

/// Adds the fields of one object to another.
pub fn extend(fields: &mut Value, more: &Value) {
    more.as_object().into_iter().flatten().for_each(|(key, value)| fields[key] = value.clone());
}

pub fn write(text: &str) -> Result<()> {
    let text = if job::is_first() { text } else { "" };
    let mut out = std::io::stdout();
    out.write_all(text.as_bytes()).and_then(|()| out.flush()).map_err(on_stdout)
}

pub fn on_stdout(cause: std::io::Error) -> Error {
    Error::Io { path: "stdout".into(), cause }
}

/// A line on stderr.
pub fn remark(line: impl Display) {
    // With stderr closed, the status is all that is left to say.
    let _ = job::is_first().then(|| std::io::stderr().write_all(format!("{line}\n").as_bytes()));
}

/// A remark that informs or advises, and is no error.
pub fn note(text: impl Display) {
    remark(format_args!("note: {text}"));
}

/// Refuses, before any long work, an output that cannot be written, would replace an input, or has the name of none of
/// these `formats`.
pub fn check_destination(output: &Path, formats: &[Format], inputs: &[&Path]) -> Result<()> {
    job::on_first(|| {
        if inputs.iter().any(|input| input.is_file() && io::is_same_file(input, output)) {
            return Err(Error::InvalidArgument(format!(
                "{}: the output would replace an input",
                output.display()
            )));
        }
        io::check_writable(output)?;
        if formats.is_empty() { Ok(()) } else { Format::for_name(output, formats).map(drop) }
    })
}

fn field((key, value): (&String, &Value)) -> String {
    match value {
        Value::Null => String::new(),
        Value::Array(rows) => table(rows),
        _ => format!("{:<18} {}\n", key.replace('_', " "), cell(value)),
    }
}

/// Objects with the same keys. A column is aligned to the left if its first cell is text.
pub fn table(rows: &[Value]) -> String {
    let rows: Vec<_> = rows.iter().filter_map(Value::as_object).collect();
    let is_text = |column: usize| rows[0].values().nth(column).is_some_and(Value::is_string);
    let heading = rows.first().map(|row| row.keys().cloned().collect());
    let lines: Vec<Vec<String>> =
        heading.into_iter().chain(rows.iter().map(|row| row.values().map(cell).collect())).collect();
    let width = |column: usize| lines.iter().map(|line| line[column].len()).max().unwrap_or(0);
    let aligned = |(column, text): (usize, &String)| {
        if is_text(column) {
            format!("{text:<0$}", width(column))
        } else {
            format!("{text:>0$}", width(column))
        }
    };
    lines
        .iter()
        .map(|line| line.iter().enumerate().map(aligned).collect::<Vec<_>>().join("  ") + "\n")
        .collect()
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => "-".into(),
        Value::String(text) => text.clone(),
        Value::Object(parts) => {
            Vec::from_iter(parts.iter().map(|(key, part)| format!("{} {key}", cell(part)))).join(", ")
        }
        Value::Number(number) if number.is_f64() => match number.as_f64().unwrap_or_default() {
            plain if (1e-3..1e5).contains(&plain) => {
                format!("{plain:.0$}", (3.0 - plain.log10().floor()) as usize)
            }
            other => format!("{other:.3e}"),
        },
        other => other.to_string(),
    }
}
