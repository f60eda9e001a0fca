//! Far more ranks than cores.

use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

use crate::case::{Case, Need};
use crate::job::Job;
use crate::outcome::Outcome;
use crate::run::Run;
use crate::traffic::all_to_all;

pub fn cases() -> Vec<Vec<Case>> {
    let on = |ranks| Case::new(all_to_all_on_two_cores).ranks(ranks).slow();
    vec![
        on(8).once(),
        on(64).needs(Need::SharedMemory).needs(Need::OneNode).once(),
        // Two emulated cores can keep a service thread waiting beyond the usual timeout.
        on(64).needs(Need::Device).needs(Need::Full).under(&["peer_timeout=2m"]),
    ]
}

fn all_to_all_on_two_cores(run: &Run) -> Outcome {
    let (allowed, mut two) = (sched_getaffinity(None)?, CpuSet::new());
    (0..CpuSet::MAX_CPU)
        .filter(|&core| allowed.is_set(core))
        .take(2)
        .for_each(|core| two.set(core));
    sched_setaffinity(None, &two)?;
    all_to_all(&mut Job::start(run)?, &[8, 300, 5000])
}
