//! Posts that find no room. These are off the fast paths, so they are counted whether anyone watches
//! or not.

use std::time::Duration;

use crate::context::check::Checked;
use crate::tool::{Cause, Detail};
use crate::{Context, Error, Rank};

impl Context {
    #[cold]
    pub(in crate::context) fn obstacle(&mut self, op: &Checked<'_>) -> Cause {
        let (connection, resources) = self.connection(op.rank);
        connection.obstacle(op, resources)
    }

    #[cold]
    pub(in crate::context) fn refuse(&self, rank: Rank, cause: Cause) -> Error {
        if self.is_visible {
            let source = &self.resources.source;
            source.tally.refusals[cause as usize].add(1);
            self.core().raise(source, Detail::Stall { cause, rank, refused: true, duration: None });
        }
        Error::WouldBlock
    }

    /// `since` is None for a post that was queued.
    #[cold]
    pub(in crate::context) fn note_stall(&self, rank: Rank, cause: Cause, since: Option<u64>) {
        if !self.is_visible {
            return;
        }
        let (core, source) = (self.core(), &self.resources.source);
        let waited = since.map(|since| core.ticks().saturating_sub(since));
        source.tally.stalls[cause as usize].add(1);
        source.tally.stall_time.add(waited.unwrap_or(0));
        let duration = waited.map(Duration::from_nanos);
        core.raise(source, Detail::Stall { cause, rank, refused: false, duration });
    }
}
