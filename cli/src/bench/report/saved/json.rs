//! Reads JSON lines, and what `jq` makes of them: indented objects, or an array.

use anyhow::{Context, Result};
use serde_json::{Deserializer, Value};

use super::Reading;

pub fn read(text: &str, reading: &mut Reading) -> Result<()> {
    let mut values = Deserializer::from_str(text).into_iter::<Value>();
    let (mut line, mut counted) = (1, 0);
    loop {
        let start = text.len() - text[values.byte_offset()..].trim_start().len();
        line += text[counted..start].matches('\n').count();
        counted = start;
        match values.next() {
            None => return Ok(()),
            Some(Ok(Value::Array(rows))) => {
                for (row, number) in rows.iter().zip(1..) {
                    add(reading, &format!("row {number} of the array at line {line}"), row)?;
                }
            }
            Some(Ok(row)) => add(reading, &format!("line {line}"), &row)?,
            Some(Err(error)) if error.is_eof() => {
                reading.cut_off(line);
                return Ok(());
            }
            Some(Err(error)) => return Err(error).context("it is not valid JSON"),
        }
    }
}

fn add(reading: &mut Reading, place: &str, row: &Value) -> Result<()> {
    let parsed = serde_path_to_error::deserialize(row).map_err(|error| anyhow::anyhow!("{error}"));
    reading.add(place, row["format_version"].as_u64(), parsed)
}
