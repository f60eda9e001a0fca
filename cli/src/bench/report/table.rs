//! Measurements as a table for people, a row at a time.

use tagwire_microbench::{BURST, Measurement, Mode, Size, Trip};

#[derive(Default)]
pub struct Table {
    mode: Option<Mode>,
}

impl Table {
    /// The measurement's row, after any headings that are due.
    pub fn add(&mut self, measurement: &Measurement) -> String {
        let mut text = String::new();
        let previous = self.mode.replace(measurement.mode);
        if previous.is_none() {
            text += &title(measurement);
        }
        if previous != self.mode {
            text += &heading(measurement.mode);
        }
        text + &row(measurement)
    }
}

fn title(Measurement { transport, device, software, .. }: &Measurement) -> String {
    let device = match device {
        None => "(shared memory)".into(),
        Some(name) if *software => format!("on {name} (soft-RoCE: software, not a NIC's speed)"),
        Some(name) => format!("on {name}"),
    };
    format!("Transport: {transport} {device}\n")
}

fn heading(mode: Mode) -> String {
    let (title, [first, second]) = match mode {
        Mode::Latency => ("Latency, one operation at a time".into(), ["measured", ""]),
        Mode::Rate => (format!("Rate, bursts of {BURST} and a flush"), ["ops/s", "bandwidth"]),
    };
    format!("\n{title}\n") + &line(["op", "size", "iterations", "mean", first, second, "data"])
}

fn row(measurement: &Measurement) -> String {
    let &Measurement { op, size, iterations, ns_per_op, trip, verified, .. } = measurement;
    let per_second = 1e9 / ns_per_op;
    let [first, second] = match trip {
        Some(Trip::OneWay) => ["one way".into(), String::new()],
        Some(Trip::RoundTrip) => ["round trip".into(), String::new()],
        None => [
            scaled(per_second, ["", "k", "M", "G"]),
            scaled(per_second * size as f64, ["B/s", "kB/s", "MB/s", "GB/s"]),
        ],
    };
    line([
        &op.to_string(),
        &Size(size).to_string(),
        &iterations.to_string(),
        &scaled(ns_per_op, ["ns", "us", "ms", "s"]),
        &first,
        &second,
        if verified { "verified" } else { "WRONG" },
    ])
}

fn line([op, size, iterations, mean, first, second, data]: [&str; 7]) -> String {
    format!("{op:<15} {size:>9} {iterations:>11} {mean:>10} {first:>11} {second:>12}  {data}\n")
}

/// Each unit is a thousand of the one before.
fn scaled(value: f64, units: [&str; 4]) -> String {
    let power = (value.log10() / 3.0).clamp(0.0, 3.0) as usize;
    format!("{:.2} {}", value / 1e3_f64.powi(power as i32), units[power])
}
