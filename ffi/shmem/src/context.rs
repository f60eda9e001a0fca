//! Contexts: an engine's context, and the PE numbers of its team.

use std::cell::UnsafeCell;
use std::ffi::{c_int, c_long};
use std::sync::Mutex;

use tagwire::Context;

use crate::failure::Routine;
use crate::handles::{INVALID, Table};
use crate::memory::Route;
use crate::runtime::{Runtime, locked};
use crate::team::{self, Team};

const MAX_CONTEXTS: usize = 4096;
const SERIALIZED_OR_PRIVATE: c_long = 1 | 2;

static CONTEXTS: Table<Entry, MAX_CONTEXTS> = Table::new();
static SPARE: Mutex<Vec<Context>> = Mutex::new(Vec::new());

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Ctx(usize);

/// It is marked in the table if several threads may use it at once, and so must take the lock.
#[repr(C)]
pub struct Entry {
    /// First, so that one register holds both addresses.
    context: UnsafeCell<Context>,
    lock: Mutex<()>,
    pub route: Route,
    /// The runtime's, kept at hand.
    pub has_swap_loops: bool,
    team: usize,
}

// SAFETY: the context is used under the lock, or by one thread at a time as the program promised.
unsafe impl Sync for Entry {}

impl Entry {
    /// # Safety
    /// The caller holds the lock, or one thread at a time uses it, and has no other reference to it.
    #[inline(always)]
    #[expect(clippy::mut_from_ref, reason = "the caller vouches for it")]
    pub unsafe fn context(&self) -> &mut Context {
        // SAFETY: the caller's promise.
        unsafe { &mut *self.context.get() }
    }
}

impl Ctx {
    pub const DEFAULT: Self = Self(1);

    /// Its entry, if that needs no lock.
    #[inline(always)]
    pub fn unshared(self) -> Option<&'static Entry> {
        // SAFETY: a program may not use a context while it destroys it.
        unsafe { CONTEXTS.get_unmarked(self.0) }
    }

    /// Runs `work` with the context to itself.
    #[inline(always)]
    pub fn with<T>(self, routine: Routine, work: impl FnOnce(&mut Context, &Route) -> T) -> T {
        // SAFETY: `with_entry` has seen to the turn, and `work` never gets here again.
        self.with_entry(routine, |entry| work(unsafe { entry.context() }, &entry.route))
    }

    #[inline(always)]
    pub fn with_entry<T>(self, routine: Routine, work: impl FnOnce(&Entry) -> T) -> T {
        let unshared = self.unshared();
        let entry = unshared.unwrap_or_else(|| self.entry(routine));
        let _turn = unshared.is_none().then(|| locked(&entry.lock));
        work(entry)
    }

    fn entry(self, routine: Routine) -> &'static Entry {
        // SAFETY: a program may not use a context while it destroys it.
        unsafe { CONTEXTS.get(self.0) }.unwrap_or_else(|| {
            Runtime::get(routine);
            routine.fail(match self.0 {
                INVALID => "the context is SHMEM_CTX_INVALID",
                _ => "the context has been freed, or was never created",
            })
        })
    }

    #[inline]
    pub fn quiet(self, routine: Routine) {
        self.with(routine, |context, _| routine.check(context.flush()));
    }
}

fn create(handle: usize, options: c_long, routine: Routine) -> Result<Ctx, String> {
    let (runtime, team) = (Runtime::get(routine), Team::get(handle, routine));
    let too_many = || format!("a PE can have at most {} contexts", MAX_CONTEXTS - 1);
    let claim = CONTEXTS.claim(0..MAX_CONTEXTS).ok_or_else(too_many)?;
    let context = runtime.new_context(routine).map_err(|error| error.to_string())?;
    Ok(Ctx(claim.fill_marked(
        Entry {
            lock: Mutex::default(),
            context: context.into(),
            route: team.route.clone(),
            has_swap_loops: runtime.has_swap_loops,
            team: handle,
        },
        runtime.has_threads && options & SERIALIZED_OR_PRIVATE == 0,
    )))
}

pub fn create_default(routine: Routine) {
    CONTEXTS.start_over();
    create(team::WORLD, 0, routine).unwrap_or_else(|cause| routine.fail(cause));
}

fn destroy(ctx: Ctx, routine: Routine) {
    ctx.quiet(routine);
    // SAFETY: a program may not use a context while it destroys it.
    drop(unsafe { CONTEXTS.remove(ctx.0) });
}

/// For calls that may wait for another thread of this PE.
pub fn with_spare<T>(routine: Routine, work: impl FnOnce(&mut Context) -> T) -> T {
    let spare = locked(&SPARE).pop();
    let mut context =
        spare.unwrap_or_else(|| routine.check(Runtime::get(routine).new_context(routine)));
    let outcome = work(&mut context);
    locked(&SPARE).push(context);
    outcome
}

pub fn destroy_all(routine: Routine) {
    locked(&SPARE).clear();
    CONTEXTS.handles().into_iter().for_each(|handle| destroy(Ctx(handle), routine));
}

pub fn destroy_those_of(team: usize, routine: Routine) {
    // SAFETY: a context that another thread is destroying is of another team, and only that is read.
    let is_its = |&handle: &usize| unsafe { CONTEXTS.get(handle) }.is_some_and(|e| e.team == team);
    CONTEXTS.handles().into_iter().filter(is_its).for_each(|handle| destroy(Ctx(handle), routine));
}

#[unsafe(no_mangle)]
extern "C" fn tws_ctx_create(
    team: usize,
    options: c_long,
    ctx: Option<&mut Ctx>,
    routine: Routine,
) -> c_int {
    let ctx = ctx.unwrap_or_else(|| routine.fail("the pointer to the new context is null"));
    let created = match team {
        INVALID => Err("the team is SHMEM_TEAM_INVALID".into()),
        _ => create(team, options, routine),
    };
    let created = created.inspect_err(|cause| Runtime::get(routine).debug(routine, cause));
    *ctx = created.unwrap_or(Ctx(INVALID));
    (ctx.0 == INVALID).into()
}

#[unsafe(no_mangle)]
extern "C" fn tws_ctx_destroy(ctx: Ctx, routine: Routine) {
    match ctx {
        Ctx(INVALID) => {}
        Ctx::DEFAULT => routine.fail("the default context cannot be destroyed"),
        _ => destroy(ctx, routine),
    }
}

#[unsafe(no_mangle)]
extern "C" fn tws_ctx_get_team(ctx: Ctx, team: Option<&mut usize>, routine: Routine) -> c_int {
    let team = team.unwrap_or_else(|| routine.fail("the pointer to the team is null"));
    *team = if ctx.0 == INVALID { INVALID } else { ctx.entry(routine).team };
    (*team == INVALID).into()
}

#[unsafe(no_mangle)]
extern "C" fn tws_fence(routine: Routine, ctx: Ctx) {
    if ctx.0 != INVALID {
        ctx.with(routine, |context, _| routine.check(context.fence()));
    }
}

#[unsafe(no_mangle)]
extern "C" fn tws_quiet(routine: Routine, ctx: Ctx) {
    if ctx.0 != INVALID {
        ctx.quiet(routine);
    }
}
