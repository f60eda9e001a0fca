//! The requests of a wait-then-set, and its verdict.

use super::{Connection, Resources};
use crate::transport::{Far, Issued, Path, Step, Then, served};
use crate::wire::RecordKind;
use crate::{Error, Result};

impl Connection {
    /// Sends a part of a wait-then-set, in its turn. False if it must be tried again.
    pub(in crate::context) fn request_wait(
        &mut self,
        kind: RecordKind,
        word: Far<'_>,
        words: [u64; 4],
        resources: &mut Resources,
    ) -> Result<bool> {
        // A withdrawal has no turn to wait for.
        let may_go = kind == RecordKind::Withdraw || {
            self.report_failure()?;
            self.backlog.is_empty()
                && self.open_service(resources)?
                && self.fence_allows(Path::Served)
        };
        let words = words.map(u64::to_ne_bytes);
        let then =
            Then::Notify(served::record(kind, word, size_of_val(&words)), words.as_flattened());
        let step = Step { transfer: None, then, done: None };
        let is_sent = may_go && self.service.request(&step, &mut self.unanswered) != Issued::NoRoom;
        self.ring(resources);
        Ok(is_sent)
    }

    /// Fails if the lane has been closed since the connection had this many failures.
    pub(in crate::context) fn verdict(
        &mut self,
        number: u64,
        failures: u64,
    ) -> Result<Option<[u64; 2]>> {
        self.read_verdict();
        if self.last_verdict.0 == number {
            return Ok(Some(self.last_verdict.1));
        }
        match self.failures.none_closed_since(failures) {
            // It is another operation's, and would say that this one did nothing.
            Err(stale @ Error::StaleHandle { .. }) => Err(self.service.failed(stale)),
            outcome => outcome.map(|()| None),
        }
    }

    /// Also before the lane is closed: a verdict that has come holds, even if its sender has gone.
    pub(in crate::context) fn read_verdict(&mut self) {
        let verdict = self.service.outlet.as_ref().map(|outlet| outlet.ring.verdict());
        self.last_verdict = verdict.filter(|verdict| verdict.0 > 0).unwrap_or(self.last_verdict);
    }
}
