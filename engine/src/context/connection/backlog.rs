//! Accepted operations that still have steps to take, and the fences and flushes behind them.

use super::Connection;
use super::order::FlushState;
use crate::Error;
use crate::context::resources::Resources;
use crate::operation::plan::Plan;

#[expect(clippy::large_enum_variant, reason = "a box would cost an allocation for each operation")]
pub(super) enum Queued {
    Operation(Plan<'static>),
    Fence,
    Flush,
}

impl Connection {
    pub(in crate::context) fn queue(&mut self, plan: Plan<'static>) {
        self.backlog.push_back(Queued::Operation(plan));
    }

    pub(super) fn work_off_backlog(&mut self, resources: &mut Resources) -> usize {
        // Taken out, so that the first plan can be advanced where it lies.
        let mut backlog = std::mem::take(&mut self.backlog);
        let (mut count, mut failure) = (0, None);
        while failure.is_none()
            && let Some(first) = backlog.front_mut()
        {
            if !matches!(first, Queued::Operation(_)) {
                self.fence_cpu();
            }
            let mut is_refused = false;
            match first {
                Queued::Fence => self.fence_now(),
                Queued::Flush => self.flush = FlushState::Awaiting(self.marks()),
                Queued::Operation(plan) => {
                    let steps = plan.progress.steps;
                    match self.advance(plan, resources) {
                        Ok(true) => {}
                        Ok(false) => {
                            count += plan.progress.steps - steps;
                            break;
                        }
                        Err(error) if plan.progress.steps > 0 => {
                            failure = Some(error);
                            break;
                        }
                        Err(error) => {
                            plan.completion.inspect(|&ending| resources.local.fail(ending, &error));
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
