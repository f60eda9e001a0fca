//! Ctrl-C and SIGTERM, to any rank: the first asks the run to end, and a second ends the process.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use anyhow::Result;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::exfiltrator::WithRawSiginfo;
use signal_hook::iterator::{Signals, SignalsInfo};
use tagwire::{Counter, Engine, Rank, Target};
use tagwire_microbench::Team;

use super::verdict::INTERRUPTED;
use crate::launcher::{Insistence, StopRequest};

const SIGNALS: [i32; 2] = [SIGINT, SIGTERM];

/// Counts the followers' requests, in the leader's inbox for what the ranks tell each other.
const REQUESTS: Target = 1;

/// The leader's view of whether any rank has been asked to stop.
pub struct Stop {
    own: Arc<AtomicBool>,
    others: Counter,
}

impl Stop {
    /// Until the ranks have met there is nothing to keep, and a signal simply ends them.
    pub fn on_signals(engine: &Engine) -> Result<Self> {
        let own = Arc::<AtomicBool>::default();
        for signal in SIGNALS {
            signal_hook::flag::register(signal, own.clone())?;
        }
        exit_on_a_second_signal()?;
        let others = engine.inbox(untimed_inbox(engine))?.counter(REQUESTS)?;
        // Pairs with that in `follow`: now every rank has its handlers, and the counter exists.
        engine.barrier(())?;
        Ok(Self { own, others })
    }

    pub fn is_requested(&self) -> bool {
        self.own.load(Ordering::Relaxed) || self.others.value() > 0
    }
}

/// How a follower's part ended.
pub struct Followed {
    pub verified: bool,
    /// Whether it was this rank that was asked to stop.
    pub interrupted: bool,
}

/// Follows to the end, and passes a signal on to the leader, who ends the run in good order.
pub fn follow(team: Team, leader: Rank) -> Result<Followed> {
    let mut signals = Signals::new(SIGNALS)?;
    exit_on_a_second_signal()?;
    let (engine, handle) = (team.engine().clone(), signals.handle());
    engine.barrier(())?;
    let messenger = thread::Builder::new().spawn(move || {
        let interrupted = signals.forever().next().is_some();
        if interrupted {
            // Any failure, the team finds too.
            let _ = ask_to_stop(&engine, leader);
        }
        interrupted
    })?;
    let verified = team.follow();
    handle.close();
    let interrupted = messenger.join().unwrap_or(true);
    Ok(Followed { verified: verified?, interrupted })
}

fn ask_to_stop(engine: &Engine, leader: Rank) -> tagwire::Result<()> {
    let mut context = engine.context_for(untimed_inbox(engine))?;
    context.send(leader, REQUESTS, &[])?;
    context.flush()
}

/// The team drains it between trials, and no timed loop looks at it.
fn untimed_inbox(engine: &Engine) -> usize {
    engine.settings().inboxes - 1
}

fn exit_on_a_second_signal() -> Result<()> {
    // The supervisor does it, and its echo of a Ctrl-C might come late.
    if std::env::var_os("TAGWIRE_SUPERVISOR").is_some() {
        return Ok(());
    }
    let mut signals = SignalsInfo::<WithRawSiginfo>::new(SIGNALS)?;
    // It sleeps in a read, so it takes nothing from the timed loops.
    thread::Builder::new().spawn(move || {
        let mut insistence = Insistence::default();
        let mut requests = signals.forever().filter_map(|info| StopRequest::of(&info));
        if requests.any(|request| insistence.is_shown_by(&request)) {
            signal_hook::low_level::exit(INTERRUPTED.into());
        }
    })?;
    Ok(())
}
