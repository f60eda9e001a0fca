//! Figures as people read them, and limits as people write them.

/// As in `1.25 us`.
pub fn time(nanoseconds: f64) -> String {
    scaled(nanoseconds, &["ns", "us", "ms", "s"])
}

/// As in `4.80 M/s`.
pub fn rate(per_second: f64) -> String {
    scaled(per_second, &["/s", "k/s", "M/s", "G/s"])
}

/// Always in one unit, so that a column of them can be compared at a glance.
pub fn bandwidth(gbit_per_s: f64) -> String {
    format!("{} Gb/s", digits(gbit_per_s))
}

/// At least three significant digits.
pub fn digits(value: f64) -> String {
    let magnitude = if value > 0.0 { (value * 1.0005).log10().floor() } else { 2.0 };
    format!("{value:.*}", (2.0 - magnitude).clamp(0.0, 6.0) as usize)
}

/// Each unit is a thousand of the one before.
pub fn scaled(value: f64, units: &[&str]) -> String {
    // 999.6 would be rounded to four digits.
    let power = (((value * 1.0005).log10() / 3.0) as usize).min(units.len() - 1);
    format!("{} {}", digits(value / 1e3_f64.powi(power as i32)), units[power])
}

/// In nanoseconds.
pub fn parse_time(text: &str) -> Result<f64, &'static str> {
    const EXPECTED: &str = "expected a time with its unit, such as 800ns, 2.5us or 1ms";
    let (number, unit) = split(text).ok_or(EXPECTED)?;
    match unit.to_lowercase().as_str() {
        "ns" | "nsec" => Ok(number),
        "us" | "usec" | "\u{b5}s" | "\u{3bc}s" => Ok(number * 1e3),
        "ms" | "msec" => Ok(number * 1e6),
        "s" | "sec" => Ok(number * 1e9),
        _ => Err(EXPECTED),
    }
}

/// In operations a second.
pub fn parse_rate(text: &str) -> Result<f64, &'static str> {
    const EXPECTED: &str = "expected operations a second, such as 200000, 750k or 5M";
    let (number, unit) = split(text).ok_or(EXPECTED)?;
    match split_prefix(unit) {
        (factor, "" | "/s" | "ops" | "op/s" | "ops/s" | "pps" | "msg/s") => Ok(number * factor),
        _ => Err(EXPECTED),
    }
}

/// In Gb/s. Bits and bytes differ only in the case of a letter, so the case must look deliberate.
pub fn parse_bandwidth(text: &str) -> Result<f64, &'static str> {
    const EXPECTED: &str = "say whether it is bits or bytes, as in 90Gb/s (bits) or 11GB/s (bytes)";
    let (number, unit) = split(text).ok_or("expected a number and a unit, such as 90Gb/s")?;
    let (factor, rest) = split_prefix(unit);
    let amount = ["/s", "/sec", "ps"].iter().find_map(|per| rest.strip_suffix(per));
    let bits = match amount.unwrap_or(rest) {
        "bit" | "bits" => 1.0,
        "byte" | "bytes" => 8.0,
        "b" if !unit.starts_with(['m', 'g', 't']) => 1.0,
        // `GBps` is as often meant as bits.
        "B" if rest != "Bps" => 8.0,
        _ => return Err(EXPECTED),
    };
    Ok(number * factor * bits / 1e9)
}

/// In percent. A bare 0.1 could be a tenth, or a tenth of a percent.
pub fn parse_percent(text: &str) -> Result<f64, &'static str> {
    let percent = split(text).filter(|&(_, unit)| unit == "%");
    percent.map(|(number, _)| number).ok_or("expected a percentage with its sign, such as 10%")
}

/// The number that `text` starts with, which is not negative, and the rest.
fn split(text: &str) -> Option<(f64, &str)> {
    let text = text.trim();
    let end = text.find(|c: char| !"0123456789.eE+-".contains(c)).unwrap_or(text.len());
    let number = text[..end].parse().ok().filter(|number| (0.0..f64::INFINITY).contains(number))?;
    Some((number, text[end..].trim_start()))
}

/// The factor of a prefix such as `M` or `Gi`, and the rest.
fn split_prefix(unit: &str) -> (f64, &str) {
    let first = unit.chars().next().filter(|_| !unit.starts_with("msg"));
    let Some(index) = first.and_then(|letter| "kmgt".find(letter.to_ascii_lowercase())) else {
        return (1.0, unit);
    };
    let (base, rest) = unit[1..].strip_prefix('i').map_or((1e3, &unit[1..]), |rest| (1024.0, rest));
    (f64::powi(base, index as i32 + 1), rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_keep_three_digits_at_the_edge_of_a_unit() {
        let times = [0.25, 2.721, 99.97, 999.4, 999.6, 1.5e6, 4e12].map(time);
        assert_eq!(
            times,
            ["0.250 ns", "2.72 ns", "100 ns", "999 ns", "1.00 us", "1.50 ms", "4000 s"]
        );
        assert_eq!([0.0, 0.00312, 1234.5].map(digits), ["0", "0.00312", "1234"]);
    }

    #[test]
    fn bits_are_told_from_bytes() {
        for text in ["8Gb/s", "8 Gbps", "8gbit/s", "8Gbit", "8000Mb/s", "1GB/s", "1000 MB/sec"] {
            assert_eq!(parse_bandwidth(text), Ok(8.0), "{text}");
        }
        assert_eq!(parse_bandwidth("1GiB/s"), Ok(8.589934592));
        for text in ["90", "90G", "90gb/s", "90gbps", "90GBps", "90GB/S", "-1Gb/s", "1,5Gb/s", ""] {
            assert!(parse_bandwidth(text).is_err(), "{text}");
        }
    }

    #[test]
    fn other_limits_need_a_unit_where_one_could_be_mistaken() {
        assert_eq!(["2500ns", "2.5us", "2.5 µs"].map(parse_time), [Ok(2500.0); 3]);
        assert_eq!(["5M", "5e6", "5000k", "5 Mpps", "5m/s"].map(parse_rate), [Ok(5e6); 5]);
        assert_eq!(parse_percent("2.5 %"), Ok(2.5));
        assert!(parse_time("3").is_err() && parse_time("3m").is_err());
        assert!(parse_rate("5MB/s").is_err() && parse_percent("0.1").is_err());
    }
}
