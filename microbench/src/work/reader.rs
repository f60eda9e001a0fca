//! A handler that takes one case's events.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, OnceLock};

use tagwire::{Inbox, Result, Target};

use super::expected::Expected;
use super::payload::Payload;
use crate::memory::Findings;

pub(super) struct Reader(Arc<Tally>);

/// One thread at a time runs the handler, so it needs no atomic add.
#[derive(Default)]
struct Tally {
    count: AtomicU64,
    finding: OnceLock<String>,
}

impl Reader {
    pub fn install(
        inbox: &Inbox,
        target: Target,
        payload: impl Payload,
        mut expected: Expected,
    ) -> Result<Self> {
        let tally = Arc::<Tally>::default();
        let reader = Self(tally.clone());
        inbox.message_handler(target, move |_, event, bytes| {
            let (count, mut findings) = (tally.count.load(Relaxed), Findings::default());
            if count == 0 {
                expected.restart();
            }
            expected.take(payload, &event, bytes, &mut findings);
            if let Some(finding) = findings.0 {
                tally.finding.get_or_init(|| finding);
            }
            tally.count.store(count + 1, Release);
        })?;
        Ok(reader)
    }

    /// The events of this trial so far.
    pub fn count(&self) -> u64 {
        self.0.count.load(Acquire)
    }

    pub fn reset(&self) {
        self.0.count.store(0, Release);
    }

    pub fn findings(&self) -> Findings {
        Findings(self.0.finding.get().cloned())
    }
}
