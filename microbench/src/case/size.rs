//! Sizes as people write and read them.

use std::fmt;
use std::str::FromStr;

/// A number of bytes. Every unit is binary: `4k`, `4KB` and `4KiB` are all 4096.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size(pub usize);

impl Size {
    /// The largest that is accepted.
    pub const MAX: Self = Self(1 << 40);
}

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let has_multiplier = text.contains(|c: char| "kmgt".contains(c.to_ascii_lowercase()));
        // The parser would round a fraction of a byte.
        let is_whole = has_multiplier || !text.contains('.');
        match parse_size::Config::new().with_binary().parse_size(text) {
            Ok(bytes) if is_whole && bytes <= Self::MAX.0 as u64 => Ok(Self(bytes as usize)),
            _ => Err(format!("expected a size from 0 to {}, such as 8, 4k or 1MiB", Self::MAX)),
        }
    }
}

impl fmt::Display for Size {
    /// In the largest unit that loses nothing.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const UNITS: [&str; 5] = ["B", "KiB", "MiB", "GiB", "TiB"];
        let power = if self.0 == 0 { 0 } else { self.0.trailing_zeros() as usize / 10 };
        let power = power.min(UNITS.len() - 1);
        f.pad(&format!("{} {}", self.0 >> (10 * power), UNITS[power]))
    }
}

/// One size; or `FIRST..LAST`, which doubles; or `all`, which is perftest's `2..8m`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sizes(pub Vec<usize>);

impl FromStr for Sizes {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = if text.trim().eq_ignore_ascii_case("all") { "2..8m" } else { text };
        let (first, last) = text.split_once("..").unwrap_or((text, text));
        let (Size(first), Size(last)) = (first.parse()?, last.parse()?);
        if first > last {
            return Err("expected the smaller size first, as in 1..1m".into());
        }
        let doubling = std::iter::successors(Some(first), |size| Some((2 * size).max(1)));
        Ok(Self(doubling.take_while(|&size| size <= last).collect()))
    }
}

#[cfg(test)]
mod tests {
    use super::{Size, Sizes};

    #[test]
    fn a_range_doubles() {
        assert_eq!("0..5".parse(), Ok(Sizes(vec![0, 1, 2, 4])));
        assert_eq!("3k..12k".parse(), Ok(Sizes(vec![3072, 6144, 12288])));
        assert_eq!("0".parse(), Ok(Sizes(vec![0])));
        assert_eq!("ALL".parse(), Ok(Sizes((1..=23).map(|power| 1 << power).collect())));
        for text in ["8..4", "..8", "8..", "1..2..4"] {
            assert!(text.parse::<Sizes>().is_err(), "{text}");
        }
    }

    #[test]
    fn spellings_mean_the_same() {
        for text in ["4096", "4k", "4K", "4KiB", "4kib", "4KB", " 4 k ", "4096B"] {
            assert_eq!(text.parse(), Ok(Size(4096)), "{text}");
        }
        assert_eq!("1.5m".parse(), Ok(Size(3 << 19)));
    }

    #[test]
    fn nonsense_is_refused() {
        for text in ["", "k", "-1", "1.5", "0.5B", "4x", "2t", "99999999999999999999999"] {
            assert!(text.parse::<Size>().is_err(), "{text}");
        }
    }

    #[test]
    fn what_is_shown_reads_back() {
        for size in [0, 1, 1000, 1024, 1025, 3 << 20, 5 << 30, 1 << 40].map(Size) {
            assert_eq!(size.to_string().parse(), Ok(size));
        }
    }
}
