//! Running a test under many seeds, and under one again.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::process::panic_message;

const VARIABLE: &str = "TAGWIRE_SEEDS";

/// Calls `test` with each seed below `count`, or with those that the variable `TAGWIRE_SEEDS` names:
/// one such as `17`, or a range such as `0..1000000`.
///
/// # Panics
/// If `test` does, with the seed that replays it, or if the variable names no seed.
pub fn each_seed(count: u64, mut test: impl FnMut(u64)) {
    let text = std::env::var_os(VARIABLE).unwrap_or_default();
    let text = text.to_string_lossy();
    let seeds = if text.trim().is_empty() { Some(0..count) } else { parse(&text) };
    let Some(seeds) = seeds else {
        panic!("{VARIABLE}: expected a seed such as 17 or a range such as 0..1000, got {text:?}");
    };
    for seed in seeds {
        if let Err(panic) = catch_unwind(AssertUnwindSafe(|| test(seed))) {
            panic!("{}\nreplay it with {VARIABLE}={seed}", panic_message(&*panic));
        }
    }
}

fn parse(text: &str) -> Option<Range<u64>> {
    let number = |text: &str| text.trim().replace('_', "").parse::<u64>().ok();
    let seeds = match text.split_once("..") {
        Some((first, end)) => match end.strip_prefix('=') {
            Some(last) => number(first)?..number(last)?.checked_add(1)?,
            None => number(first)?..number(end)?,
        },
        None => number(text)?..number(text)?.checked_add(1)?,
    };
    (!seeds.is_empty()).then_some(seeds)
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn seeds_and_ranges_are_read_and_nonsense_is_not() {
        let read = [" 17\r\n", "5..1_000", "5 ..= 9", "9..5", "-1", "all"].map(parse);
        assert_eq!(read, [Some(17..18), Some(5..1000), Some(5..10), None, None, None]);
    }
}
