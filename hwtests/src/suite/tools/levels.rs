//! Which callback an event goes to.

use std::sync::mpsc;

use tagwire::tool::{EventType, Safety};
use tagwire::{Error, Result};

use crate::case::{Case, SLEEP};
use crate::job::{Job, Memory};
use crate::outcome::{Outcome, assert_fails};
use crate::run::Run;

pub fn cases() -> Vec<Vec<Case>> {
    vec![
        Case::new(the_least_restricted_that_is_safe).ranks(1).under(&[SLEEP]),
        Case::new(a_callback_panics).ranks(1).once(),
    ]
}

fn the_least_restricted_that_is_safe(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let ((_region, remotes), arrivals) = (job.expose(Memory::Allocated, 8)?, job.inbox.counter(0)?);
    let raise = |job: &mut Job| -> Result<()> {
        let before = arrivals.value();
        job.engine.allocate(8)?;
        job.context.tagged_put(remotes[0].at(0), &[1], 0, 0)?;
        arrivals.wait(before + 1, &mut job.context)?;
        job.context.progress().map(drop)
    };
    for (name, moment) in [
        ("registration", Safety::None),
        ("post", Safety::Restricted),
        ("notification", Safety::ThreadSafe),
    ] {
        // Every set of levels.
        for set in 1..16 {
            let registration = job.engine.tools().register(EventType::find(name)?)?;
            let mut levels = Safety::ALL.into_iter().filter(|&level| set >> level as u8 & 1 == 1);
            let (called, calls) = mpsc::channel();
            for (level, called) in levels.clone().zip(std::iter::repeat(called)) {
                registration.set_callback(level, move |event| {
                    _ = called.send((level, event.safety(), Safety::current()));
                })?;
            }
            raise(&mut job)?;
            let chosen = levels.find(|&level| level >= moment);
            let expected = chosen.map(|level| (level, moment, Some(moment)));
            assert_eq!(calls.try_iter().collect::<Vec<_>>(), Vec::from_iter(expected), "{name}");
        }
    }
    assert_eq!(Safety::current(), None);
    Ok(())
}

fn a_callback_panics(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let (region, remotes) = job.expose(Memory::Allocated, 8)?;
    job.context.connect(0)?;
    let posts = job.engine.tools().register(EventType::find("post")?)?;
    posts.set_callback(Safety::Restricted, |_| panic!("on purpose"))?;
    // The second shows that the first left the tool free.
    for _ in 0..2 {
        job.context.add(remotes[0].at(0), 1)?;
        assert_fails!(job.context.progress(), Error::ToolPanicked { message } if message == "on purpose");
        job.context.progress()?;
    }
    drop(posts);
    job.context.flush()?;
    assert_eq!(region.load(0)?, 2);
    Ok(())
}
