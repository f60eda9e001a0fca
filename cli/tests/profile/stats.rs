//! `TAGWIRE_STATS`.

use crate::ranks::ROUNDS;
use crate::{assert_quiet, finish, job};

#[test]
fn each_rank_prints_its_figures_once() {
    for (ranks, scenario, puts) in
        [(2, "drop", ROUNDS), (1, "exit", ROUNDS), (1, "fork", ROUNDS + 1)]
    {
        let outcome = finish(job(ranks, scenario).env("TAGWIRE_STATS", "1"));
        assert_eq!(outcome.code, Some(0), "{}", outcome.stderr);
        assert_eq!(outcome.stderr.matches(", operations: ").count(), ranks, "{}", outcome.stderr);
        for rank in 0..ranks {
            let line =
                format!("rank {rank}, operations: put_operations {puts}, put_bytes {},", 5 * puts);
            assert!(outcome.stderr.contains(&line), "{}", outcome.stderr);
        }
        assert!(!outcome.stderr.contains("swap"), "{}", outcome.stderr);
    }
}

#[test]
fn off_and_empty_mean_off() {
    assert_quiet(finish(job(1, "drop").env("TAGWIRE_STATS", "0").env("TAGWIRE_TRACE", "")));
}
