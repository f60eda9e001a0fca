use super::*;

/// The totals and the trials of a row, if each operation takes `nanoseconds`.
fn row(
    length: Length,
    warm_up: Option<u64>,
    nanoseconds: u64,
    flow: ControlFlow<()>,
) -> (Totals, Vec<(Purpose, Duration)>) {
    let mut trials = Vec::new();
    let mut trial = |purpose, count| {
        trials.push((purpose, Duration::from_nanos(count * nanoseconds)));
        Some(trials[trials.len() - 1].1)
    };
    let mut totals = Totals::default();
    Planner::new(64).run(length, warm_up, &mut trial, &mut |_| flow, &mut totals).unwrap();
    (totals, trials)
}

const GO_ON: ControlFlow<()> = ControlFlow::Continue(());

#[test]
fn fast_and_slow_fabrics_both_take_about_the_goal_in_short_trials() {
    let goal = Duration::from_secs(2);
    for nanoseconds in [1, 70, 35_000, 20_000_000] {
        let (_, trials) = row(Length::Time(goal), None, nanoseconds, GO_ON);
        let timed = trials.iter().filter(|trial| trial.0 != Purpose::WarmUp);
        let spent: Duration = timed.map(|trial| trial.1).sum();
        assert!((goal..goal * 11 / 10).contains(&spent), "{nanoseconds} ns: {spent:?}");
        assert!(trials.iter().all(|trial| trial.1 <= LONGEST_TRIAL));
    }
}

#[test]
fn a_short_row_gets_a_whole_warm_up() {
    let (totals, _) = row(Length::Time(Duration::from_millis(5)), None, 1000, GO_ON);
    assert!(Duration::from_micros(totals.warm_up) >= SHORTEST_WARM_UP);
}

#[test]
fn a_trial_that_breaks_leaves_the_earlier_ones() {
    let (mut totals, mut times) = (Totals::default(), [LONGEST_TRIAL; 2].into_iter());
    let (length, trial) = (Length::Iterations(1000), &mut |_, _| times.next());
    let end = Planner::new(1).run(length, Some(0), trial, &mut |_| GO_ON, &mut totals);
    assert_eq!((end, totals.iterations, totals.elapsed), (None, 1, LONGEST_TRIAL));
}

#[test]
fn counts_are_exact() {
    for (count, warm_up) in [(1, 0), (63, 1), (131, 1000), (1_000_003, 65)] {
        let (totals, _) = row(Length::Iterations(count), Some(warm_up), 5000, GO_ON);
        assert_eq!((totals.iterations, totals.warm_up), (count, warm_up));
    }
}

#[test]
fn an_operation_longer_than_the_goal_runs_once() {
    let length = Length::Time(Duration::from_millis(300));
    assert_eq!(row(length, None, 1_000_000_000, GO_ON).0.iterations, 1);
}

#[test]
fn a_row_that_is_stopped_in_its_warm_up_still_has_a_figure() {
    let (totals, trials) = row(Length::Iterations(u64::MAX), None, 70, ControlFlow::Break(()));
    assert!(totals.is_cut_short && totals.iterations > 0 && trials.len() == 3);
}
