//! Settings' values as text. A parser's error says what it expected.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::time::Duration;

use super::{Progress, Transport};
use crate::Error;
use crate::tool::Value;

pub(super) type Parsed<T> = Result<T, String>;

const TRANSPORTS: [(&str, Transport); 3] =
    [("auto", Transport::Auto), ("shm", Transport::Shm), ("verbs", Transport::Verbs)];
const PROGRESS_MODES: [(&str, Progress); 3] =
    [("caller", Progress::Caller), ("spin", Progress::Spin), ("sleep", Progress::Sleep)];

fn one_of<T: Copy>(text: &str, [first, second, third]: [(&str, T); 3]) -> Parsed<T> {
    let found =
        [first, second, third].into_iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
    found.map(|(_, value)| value).ok_or_else(|| format!("{}, {} or {}", first.0, second.0, third.0))
}

pub(super) fn transport(text: &str) -> Parsed<Transport> {
    one_of(text, TRANSPORTS)
}

pub(super) fn progress(text: &str) -> Parsed<Progress> {
    one_of(text, PROGRESS_MODES)
}

pub(super) fn switch(text: &str) -> Parsed<bool> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "on" | "yes" | "y" | "1" => Ok(true),
        "false" | "off" | "no" | "n" | "0" => Ok(false),
        _ => Err("true or false".into()),
    }
}

/// Decimal, hexadecimal, or with a binary unit such as `K` or `MiB`.
pub(super) fn number<T: TryFrom<u64>>(text: &str, range: RangeInclusive<u64>) -> Parsed<T> {
    let value = match text.to_ascii_lowercase().strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        // The size parser would round a fraction that has no unit.
        None if text.ends_with(|c: char| c.is_ascii_digit()) => text.parse().ok(),
        None => parse_size::Config::new().with_binary().parse_size(text).ok(),
    };
    let value = value.filter(|value| range.contains(value)).and_then(|value| value.try_into().ok());
    value.ok_or_else(|| format!("a number from {} to {}", range.start(), range.end()))
}

pub(super) fn mtu(text: &str) -> Parsed<usize> {
    let mtu = number::<usize>(text, 256..=4096).ok().filter(|mtu| mtu.is_power_of_two());
    mtu.ok_or_else(|| "256, 512, 1024, 2048 or 4096".into())
}

/// Seconds, or a time with its unit.
pub(super) fn time(text: &str) -> Parsed<Duration> {
    const ALLOWED: RangeInclusive<Duration> =
        Duration::from_millis(100)..=Duration::from_hours(24 * 365);
    let time = match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => humantime::parse_duration(&text.to_ascii_lowercase()).ok(),
    };
    time.filter(|time| ALLOWED.contains(time)).ok_or_else(|| "a time from 100ms to 365 days".into())
}

/// Other bytes have been replaced by now, and would name another file.
pub(super) fn path(text: &str) -> Parsed<String> {
    let is_intact = !text.contains(char::REPLACEMENT_CHARACTER);
    is_intact.then(|| text.into()).ok_or_else(|| "a path in UTF-8".into())
}

pub(super) fn or_auto<T>(text: &str, parse: impl FnOnce(&str) -> Parsed<T>) -> Parsed<Option<T>> {
    if text.eq_ignore_ascii_case("auto") {
        return Ok(None);
    }
    parse(text).map(Some).map_err(|expected| format!("auto or {expected}"))
}

pub(super) fn constant(text: &str, value: Value<'_>) -> Parsed<()> {
    let is_same = number(text, 0..=u64::MAX).map(Value::Number) == Ok(value);
    if is_same { Ok(()) } else { Err(format!("{value}, which is a constant")) }
}

impl Transport {
    /// In lower case.
    pub fn name(self) -> &'static str {
        TRANSPORTS[self as usize].0
    }
}

impl Progress {
    /// In lower case.
    pub fn name(self) -> &'static str {
        PROGRESS_MODES[self as usize].0
    }
}

impl FromStr for Transport {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let mut settings = super::Settings::default();
        settings.set("transport", text).map(|()| settings.transport)
    }
}

impl fmt::Display for Transport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl fmt::Display for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
