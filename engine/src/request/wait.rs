//! Testing and waiting for one request, or for all, any or some of a set.

use super::body::PERSISTENT;
use super::{Body, Request, Status};
use crate::clock::turn;
use crate::completion::refuse_in_handler;
use crate::engine::Core;
use crate::{Context, Result, Wait};

/// All that a test and a wait differ in.
#[derive(Clone, Copy)]
enum Looks {
    Once,
    UntilReady,
}

impl Request {
    /// Retires the request if it has ended. Otherwise drives the given contexts once, and looks again.
    ///
    /// It fails as [`Self::wait`] does, but never times out.
    #[inline(always)]
    pub fn test<'a>(&mut self, driving: impl Into<Wait<'a>>) -> Result<Option<Status>> {
        let mut wait = driving.into();
        match self.retire_simply(&mut wait) {
            Some(body) => Ok(Some(body.success())),
            None => Ok(self.look_for_one(Looks::Once, wait)?.map(Status::unpacked)),
        }
    }

    /// Waits until the request has ended, and retires it. The operation's own error is in the status.
    ///
    /// An error from this call is the wait's, such as a timeout or a death that has not been
    /// acknowledged, and leaves the request as it was. A request that is not active is refused.
    #[inline(always)]
    pub fn wait<'a>(&mut self, wait: impl Into<Wait<'a>>) -> Result<Status> {
        let mut wait = wait.into();
        match self.retire_simply(&mut wait) {
            Some(body) => Ok(body.success()),
            None => {
                std::hint::cold_path();
                let ended = self.look_for_one(Looks::UntilReady, wait)?;
                ended.map(Status::unpacked).ok_or(Self::INACTIVE)
            }
        }
    }

    /// As [`Self::wait_all`], but drives the contexts at most once. False, with nothing retired, if
    /// any is still under way.
    #[inline]
    pub fn test_all<'a>(
        requests: &mut [Self],
        driving: impl Into<Wait<'a>>,
        each: impl FnMut(usize, Status) -> Result<()>,
    ) -> Result<bool> {
        let mut wait = driving.into();
        Ok(Looks::Once.for_all(requests, &mut wait)? && {
            retire_ended(requests, &mut wait, each)?;
            true
        })
    }

    /// Waits until all active requests have ended. Then retires them, and gives `each` their indices
    /// and statuses. Returns the first error from `each`, once all are retired.
    ///
    /// ```
    /// # use tagwire::{Engine, Put, Request};
    /// # let engine = Engine::start()?;
    /// # let (mut context, region) = (engine.context()?, engine.allocate(8)?);
    /// # let peer = engine.import(region.handle())?;
    /// let mut requests = [context.request(Put::new(peer.at(0), &[1; 8]))?, context.request_flush()];
    /// Request::wait_all(&mut requests, &mut context, |_index, status| status.result())?;
    /// # Ok::<(), tagwire::Error>(())
    /// ```
    #[inline]
    pub fn wait_all<'a>(
        requests: &mut [Self],
        wait: impl Into<Wait<'a>>,
        each: impl FnMut(usize, Status) -> Result<()>,
    ) -> Result<()> {
        let mut wait = wait.into();
        Looks::UntilReady.for_all(requests, &mut wait)?;
        retire_ended(requests, &mut wait, each).map(drop)
    }

    /// As [`Self::wait_any`], but drives the contexts once. None also if none has ended.
    pub fn test_any<'a>(
        requests: &mut [Self],
        driving: impl Into<Wait<'a>>,
    ) -> Result<Option<(usize, Status)>> {
        let mut wait = driving.into();
        Looks::Once.for_any(requests, &mut wait)?;
        Ok(retire_most_overdue(requests, &mut wait))
    }

    /// Waits until a request has ended, retires it, and returns its index and status. None, at once,
    /// if no request is active.
    ///
    /// It is fair: it chooses the one that it has passed over most often. It looks at the whole set
    /// for that, so [`Self::wait_some`] is the faster way through a large one.
    pub fn wait_any<'a>(
        requests: &mut [Self],
        wait: impl Into<Wait<'a>>,
    ) -> Result<Option<(usize, Status)>> {
        let mut wait = wait.into();
        Looks::UntilReady.for_any(requests, &mut wait)?;
        Ok(retire_most_overdue(requests, &mut wait))
    }

    /// As [`Self::wait_some`], but drives the contexts once. Zero also if none has ended.
    #[inline]
    pub fn test_some<'a>(
        requests: &mut [Self],
        driving: impl Into<Wait<'a>>,
        each: impl FnMut(usize, Status) -> Result<()>,
    ) -> Result<usize> {
        let mut wait = driving.into();
        Looks::Once.for_any(requests, &mut wait)?;
        retire_ended(requests, &mut wait, each)
    }

    /// Waits until a request has ended, and retires all that have, as [`Self::wait_all`] does.
    /// Returns how many: zero, at once, if no request is active.
    #[inline]
    pub fn wait_some<'a>(
        requests: &mut [Self],
        wait: impl Into<Wait<'a>>,
        each: impl FnMut(usize, Status) -> Result<()>,
    ) -> Result<usize> {
        let mut wait = wait.into();
        Looks::UntilReady.for_any(requests, &mut wait)?;
        retire_ended(requests, &mut wait, each)
    }

    #[inline(never)]
    fn look_for_one(&mut self, looks: Looks, mut wait: Wait<'_>) -> Result<Option<Status>> {
        if !self.is_active() {
            return Err(Self::INACTIVE);
        }
        looks.for_all(std::slice::from_ref(self), &mut wait)?;
        Ok(self.retire(&mut wait))
    }

    /// The usual case: a success, no destructor to run, and its context at hand.
    #[inline(always)]
    fn retire_simply<'a>(&'a mut self, wait: &'a mut Wait<'_>) -> Option<&'a Body> {
        let (table, pass) = (wait.first_context()?.requests(), self.0.as_ref()?.pass);
        if pass == table.identity() {
            return self
                .0
                .take_if(|body| body.slot.has_succeeded())
                .map(|body| table.recycle(body));
        }
        let body = self.0.as_deref()?;
        if pass == table.identity() + PERSISTENT && body.slot.has_succeeded() {
            body.slot.deactivate();
            return Some(body);
        }
        std::hint::cold_path();
        None
    }

    /// None unless it has ended.
    #[inline(never)]
    fn retire(&mut self, wait: &mut Wait<'_>) -> Option<Status> {
        let body = self.0.as_mut()?;
        let status = body.slot.take_status(body.subject, true)?;
        body.destroy_attributes(body.persistent.is_some(), Some(&status));
        let mut own = wait.contexts().find(|context| context.owns(body));
        if let (Some(context), Err(_)) = (&mut own, status.result()) {
            context.note_seen_failure();
        }
        match (self.0.take_if(|body| body.persistent.is_none()), own) {
            (Some(body), Some(context)) => _ = context.requests().recycle(body),
            (Some(body), None) => body.abandon(),
            (None, _) => {}
        }
        Some(status)
    }

    #[inline(always)]
    fn has_ended(&self) -> bool {
        self.0.as_ref().is_some_and(|body| body.slot.has_ended())
    }

    #[inline(always)]
    fn is_under_way(&self) -> bool {
        self.0.as_ref().is_some_and(|body| body.slot.is_under_way())
    }
}

impl Looks {
    /// Whether none is under way any more.
    #[inline]
    fn for_all(self, requests: &[Request], wait: &mut Wait<'_>) -> Result<bool> {
        let mut rest = requests;
        let mut have_all_ended = || {
            rest = &rest[rest.iter().position(Request::is_under_way).unwrap_or(rest.len())..];
            rest.is_empty()
        };
        let Some(core) = engine_of(requests) else { return Ok(true) };
        core.require_unforked()?;
        Ok(have_all_ended() || self.drive(core, wait, have_all_ended)?)
    }

    /// It drives before it looks, or requests that end at their post would starve the others.
    fn for_any(self, requests: &[Request], wait: &mut Wait<'_>) -> Result<()> {
        let Some(core) = engine_of(requests) else { return Ok(()) };
        self.drive(core, wait, || requests.iter().any(Request::has_ended)).map(drop)
    }

    fn drive(
        self,
        core: &Core,
        wait: &mut Wait<'_>,
        mut is_ready: impl FnMut() -> bool,
    ) -> Result<bool> {
        if let Self::UntilReady = self {
            return wait.until(core, || Ok(is_ready().then_some(true).into()));
        }
        core.require_unforked()?;
        refuse_in_handler()?;
        turn::after_poll(wait.contexts().map(Context::drive).sum::<usize>() > 0);
        if is_ready() { Ok(true) } else { core.job.take_alarm().map(|()| false) }
    }
}

/// None if no request is active.
#[inline]
fn engine_of(requests: &[Request]) -> Option<&Core> {
    let first = requests.iter().find(|request| request.is_active())?;
    first.0.as_ref().map(|body| &*body.home.core)
}

#[inline(always)]
fn retire_ended(
    requests: &mut [Request],
    wait: &mut Wait<'_>,
    mut each: impl FnMut(usize, Status) -> Result<()>,
) -> Result<usize> {
    let (mut count, mut failure) = (0, None);
    for (index, request) in requests.iter_mut().enumerate() {
        let outcome = match request.retire_simply(wait) {
            Some(body) => each(index, body.success()),
            None => match request.has_ended().then(|| request.retire(wait)).flatten() {
                Some(status) => each(index, status),
                None => continue,
            },
        };
        count += 1;
        if let Err(error) = outcome {
            failure.get_or_insert(error);
        }
    }
    failure.map_or(Ok(count), Err)
}

fn retire_most_overdue(requests: &mut [Request], wait: &mut Wait<'_>) -> Option<(usize, Status)> {
    let bodies = requests.iter_mut().enumerate();
    let ended = bodies.filter_map(|(index, request)| {
        let body = request.0.as_mut().filter(|body| body.slot.has_ended())?;
        body.passed_over += 1;
        Some((index, body))
    });
    // Of equals, the first.
    let (index, body) = ended.min_by_key(|(_, body)| std::cmp::Reverse(body.passed_over))?;
    body.passed_over = 0;
    Some((index, requests[index].retire(wait)?))
}
