//! Accepted operations that still have steps to take, and the fences and flushes behind them.

use super::order::FlushState;
use super::{Connection, Cursor};
use crate::Error;
use crate::context::check::Checked;
use crate::context::owned::OwnedOp;
use crate::context::resources::Resources;

pub(super) enum Queued {
    Operation(OwnedOp, Cursor),
    Fence,
    Flush,
}

impl Connection {
    pub(in crate::context) fn defer(&mut self, op: &Checked<'_>, cursor: Cursor) {
        self.backlog.push_back(Queued::Operation(OwnedOp::new(op), cursor));
    }

    pub(super) fn work_off_backlog(&mut self, resources: &mut Resources) -> usize {
        // Taken out, so that the first operation can be advanced where it lies.
        let mut backlog = std::mem::take(&mut self.backlog);
        let (mut count, mut failure) = (0, None);
        while failure.is_none()
            && let Some(first) = backlog.front_mut()
        {
            if !matches!(first, Queued::Operation(..)) {
                self.fence_cpu();
            }
            let mut is_refused = false;
            match first {
                Queued::Fence => self.fence_now(),
                Queued::Flush => self.flush = FlushState::Awaiting(self.marks()),
                Queued::Operation(op, cursor) => {
                    let steps = cursor.steps;
                    match self.advance(op.get(), cursor, false, resources) {
                        Ok(true) => {}
                        Ok(false) => {
                            count += cursor.steps - steps;
                            break;
                        }
                        Err(error) if cursor.has_begun() => {
                            failure = Some(error);
                            break;
                        }
                        Err(error) => {
                            op.get()
                                .step
                                .done
                                .inspect(|&done| resources.local.end(self.rank, done, Err(&error)));
                            resources.failure.get_or_insert_with(|| error.clone());
                            // Bad input is refused as it would have been at the post, and harms no other.
                            let is_bad_input = matches!(
                                error,
                                Error::UnknownTarget { .. } | Error::NotACounter { .. }
                            );
                            is_refused = true;
                            failure = (!is_bad_input).then_some(error);
                        }
                    }
                }
            }
            backlog.pop_front();
            self.note_dequeued(is_refused);
            count += 1;
        }
        self.backlog = backlog;
        if let Some(error) = failure {
            self.lose_work(error, resources);
        }
        count
    }
}
