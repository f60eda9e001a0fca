//! CSV with the JSON fields as its columns. The counters are one cell of JSON.

use anyhow::{Context, Result, anyhow, ensure};
use csv::{ErrorKind, ReaderBuilder, StringRecord, Trim, Writer};
use indexmap::IndexMap;
use serde_json::Value;
use tagwire_microbench::Measurement;

use super::Reading;

const VERSION: &str = "format_version";
const COUNTERS: &str = "port_counters";
/// The columns that hold what users chose.
const NAMES: [&str; 3] = ["device", "host", "peer_host"];

/// A spreadsheet takes a cell that starts with one of these for a formula, unless `'` comes first.
const NEEDS_GUARD: [char; 7] = ['=', '+', '-', '@', '\t', '\r', '\''];

pub fn encode(row: &Measurement, with_header: bool) -> Result<String> {
    let fields: IndexMap<String, Value> = serde_json::from_str(&serde_json::to_string(row)?)?;
    let mut writer = Writer::from_writer(Vec::new());
    if with_header {
        writer.write_record(fields.keys())?;
    }
    writer.write_record(fields.into_values().map(|value| match value {
        Value::Null => String::new(),
        Value::String(text) if text.starts_with(NEEDS_GUARD) => format!("'{text}"),
        Value::String(text) => text,
        value => value.to_string(),
    }))?;
    Ok(String::from_utf8(writer.into_inner()?)?)
}

pub fn read(text: &str, reading: &mut Reading) -> Result<()> {
    let mut builder = ReaderBuilder::new();
    let reader =
        builder.has_headers(false).flexible(true).trim(Trim::All).from_reader(text.as_bytes());
    let mut records = reader.into_records().peekable();
    let mut header = None;
    while let Some(record) = records.next().transpose()? {
        let line = record.position().map_or(0, |position| position.line() as usize);
        // Each run that was appended has a header of its own.
        if record.iter().any(|cell| cell == VERSION) {
            header = Some(record);
        } else if let Some(header) = &header
            && record.iter().any(|cell| !cell.is_empty())
        {
            let row = decode(header, &record);
            let is_unfinished = records.peek().is_none() && !text.ends_with('\n');
            let ran_out =
                |error: &anyhow::Error| error.downcast_ref().is_some_and(serde_json::Error::is_eof);
            if is_unfinished && (record.len() < header.len() || row.as_ref().is_err_and(ran_out)) {
                reading.cut_off(line);
            } else {
                let version = cell(header, &record, VERSION).and_then(|cell| cell.parse().ok());
                reading.add(&format!("line {line}"), version, row)?;
            }
        }
    }
    header.map(drop).context(
        "expected what `tagwire bench` writes with --save, --json or --csv: \
         JSON, or comma-separated values with a column format_version",
    )
}

fn cell<'a>(header: &StringRecord, record: &'a StringRecord, name: &str) -> Option<&'a str> {
    header.iter().zip(record).find_map(|(column, cell)| (column == name).then_some(cell))
}

fn decode(header: &StringRecord, record: &StringRecord) -> Result<Measurement> {
    let (cells, columns) = (record.len(), header.len());
    ensure!(cells == columns, "it has {cells} cells, and the header has {columns}");
    let (mut names, mut plain) = (StringRecord::new(), StringRecord::new());
    for (name, cell) in header.iter().zip(record).filter(|&(name, _)| name != COUNTERS) {
        // JSON has no such numbers, and NaN would pass every comparison with a limit.
        let is_finite = cell.parse().ok().is_none_or(f64::is_finite);
        ensure!(is_finite || NAMES.contains(&name), "{name} is {cell}");
        names.push_field(name);
        // Spreadsheets and pandas write their own capitals.
        let truth = ["true", "false"].into_iter().find(|word| word.eq_ignore_ascii_case(cell));
        let unguarded = cell.strip_prefix('\'').filter(|rest| rest.starts_with(NEEDS_GUARD));
        plain.push_field(truth.filter(|_| !NAMES.contains(&name)).or(unguarded).unwrap_or(cell));
    }
    let mut row: Measurement = plain.deserialize(Some(&names)).map_err(|error| {
        let ErrorKind::Deserialize { err, .. } = error.kind() else { return error.into() };
        match err.field().map(|index| index as usize) {
            Some(index) => anyhow!("{} is {:?}: {}", &names[index], &plain[index], err.kind()),
            None => anyhow!("{}", err.kind()),
        }
    })?;
    if let Some(counters) = cell(header, record, COUNTERS) {
        row.port_counters = serde_json::from_str(counters).context(COUNTERS)?;
    }
    Ok(row)
}
