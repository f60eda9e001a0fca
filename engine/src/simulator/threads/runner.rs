//! Switching between the coroutines.
#![allow(unsafe_code)]

use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::time::Duration;

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult, Yielder};

use super::{Pause, Role, ThreadId};
use crate::completion::replace_in_handler;
use crate::process::panic_message;
use crate::simulator::Cause;
use crate::simulator::world::{SharedWorld, World};
use crate::tool::Moment;
use crate::{Error, Rank};

/// As for a thread of the standard library.
const STACK_SIZE: usize = 2 << 20;
const MOST_SPARE_STACKS: usize = 64;
const OUTSIDE: &str = "this must be called by a rank of a simulation, on a thread of the simulator";

type Body<'a> = Box<dyn FnOnce() + 'a>;

/// The thread whose turn it is.
#[derive(Clone, Copy)]
struct Running {
    id: ThreadId,
    yielder: *const Yielder<Turn, (Pause, bool)>,
    turn: Turn,
    has_worked: bool,
}

#[derive(Clone, Copy)]
struct Turn {
    /// How many offers to switch it passes over.
    length: u32,
    /// The simulation is over, so the thread is to unwind.
    is_last: bool,
}

thread_local! {
    static WORLD: RefCell<Option<SharedWorld>> = const { RefCell::new(None) };
    static RUNNING: Cell<Option<Running>> = const { Cell::new(None) };
    static SPAWNED: RefCell<Vec<Body<'static>>> = const { RefCell::new(Vec::new()) };
    /// Mapping a stack takes longer than a short simulation.
    static SPARE_STACKS: RefCell<Vec<DefaultStack>> = const { RefCell::new(Vec::new()) };
}

pub(in crate::simulator) fn world() -> SharedWorld {
    WORLD.with_borrow(Clone::clone).expect(OUTSIDE)
}

pub(super) fn current() -> Option<ThreadId> {
    RUNNING.get().map(|running| running.id)
}

pub(in crate::simulator) fn is_simulated() -> bool {
    current().is_some()
}

pub(in crate::simulator) fn note_work() {
    RUNNING.set(RUNNING.get().map(|running| Running { has_worked: true, ..running }));
}

pub(in crate::simulator) fn wake_node() {
    if let Some(id) = current() {
        let world = world();
        let World { threads, agenda, .. } = &mut *world.lock();
        threads.wake_node(id, agenda);
    }
}

pub(in crate::simulator) fn maybe_switch() {
    match RUNNING.get() {
        Some(mut running) if running.turn.length > 0 => {
            running.turn.length -= 1;
            RUNNING.set(Some(running));
        }
        // Others would take our panic for theirs.
        Some(_) if !std::thread::panicking() => switch(Pause::For(Duration::ZERO)),
        _ => {}
    }
}

pub(in crate::simulator) fn switch(pause: Pause) {
    let running = RUNNING.take().expect(OUTSIDE);
    let (was_in_handler, moment) = (replace_in_handler(false), Moment::default().replace());
    // SAFETY: `RUNNING` holds a yielder only while its own coroutine runs.
    let turn = unsafe { &*running.yielder }.suspend((pause, running.has_worked));
    replace_in_handler(was_in_handler);
    moment.replace();
    RUNNING.set(Some(Running { turn, has_worked: false, ..running }));
    if turn.is_last && !std::thread::panicking() {
        resume_unwind(Box::new("the simulation is over"));
    }
}

pub(super) fn spawn(role: Role, body: Body<'static>) -> ThreadId {
    let (parent, world) = (current().expect(OUTSIDE), world());
    let World { threads, agenda, .. } = &mut *world.lock();
    SPAWNED.with_borrow_mut(|spawned| spawned.push(body));
    threads.add(threads.rank_of(parent), role, agenda)
}

type Thread = Coroutine<Turn, (Pause, bool), std::thread::Result<()>>;

/// Owns the coroutines of one simulation, by thread.
pub(in crate::simulator) struct Runner {
    world: SharedWorld,
    threads: Vec<Option<Thread>>,
    longest_turn: u32,
    /// A thread that has paused half-way through a panic, which all others then take for their own.
    unwinding: Option<ThreadId>,
}

impl Runner {
    /// Runs `main` for each rank until all have ended, something fails or `time_limit` passes.
    pub(in crate::simulator) fn run(
        world: &SharedWorld,
        time_limit: Duration,
        main: &dyn Fn(Rank),
    ) {
        assert!(WORLD.with_borrow(Option::is_none), "a simulation cannot run inside another");
        WORLD.set(Some(world.clone()));
        let longest_turn = 1 << world.lock().agenda.rng.u32(1..8);
        let mut runner =
            Self { world: world.clone(), threads: Vec::new(), longest_turn, unwinding: None };
        let ranks = world.lock().threads.ranks();
        for rank in 0..ranks {
            let World { threads, agenda, .. } = &mut *world.lock();
            threads.add(rank, Role::User, agenda);
        }
        // SAFETY: `runner` is dropped before `main`, and ends every thread as it is.
        (0..ranks).for_each(|rank| unsafe { runner.adopt(Box::new(move || main(rank))) });
        while runner.take_turn(false) {
            let World { threads, agenda, .. } = &mut *world.lock();
            if threads.is_done() {
                break;
            }
            if agenda.now() > time_limit {
                threads.straggler().inspect(|&rank| agenda.fail(rank, Cause::Hang));
            }
        }
    }

    /// # Safety
    /// What `body` borrows outlives the runner.
    unsafe fn adopt(&mut self, body: Body<'_>) {
        let id = ThreadId(self.threads.len());
        let stack = SPARE_STACKS.with_borrow_mut(Vec::pop);
        let stack = match stack.map_or_else(|| DefaultStack::new(STACK_SIZE), Ok) {
            Ok(stack) => stack,
            Err(error) => {
                let World { threads, agenda, .. } = &mut *self.world.lock();
                let error = Error::system("map a simulated thread's stack")(error);
                agenda.fail(threads.rank_of(id), Cause::Error(error));
                threads.finish(id);
                return self.threads.push(None);
            }
        };
        let main = move |yielder: &Yielder<_, _>, turn: Turn| {
            RUNNING.set(Some(Running { id, yielder, turn, has_worked: false }));
            let outcome = catch_unwind(AssertUnwindSafe(|| (!turn.is_last).then(body)));
            RUNNING.set(None);
            outcome.map(|_| ())
        };
        // SAFETY: the caller vouches for the borrows.
        self.threads.push(Some(unsafe { Coroutine::with_stack_unchecked(stack, main) }));
    }

    /// False if there is none to take.
    fn take_turn(&mut self, is_last: bool) -> bool {
        let (id, length) = {
            let mut world = self.world.lock();
            let Some(id) = world.next_turn() else { return false };
            (id, world.agenda.rng.u32(..self.longest_turn))
        };
        let Some(thread) = &mut self.threads[id.0] else { return true };
        let outcome = thread.resume(Turn { length, is_last });
        self.unwinding = std::thread::panicking().then(|| self.unwinding.unwrap_or(id));
        match outcome {
            CoroutineResult::Yield((pause, worked)) => {
                let World { threads, agenda, .. } = &mut *self.world.lock();
                threads.pause(id, pause, worked, agenda);
            }
            CoroutineResult::Return(outcome) => self.bury(id, outcome),
        }
        // SAFETY: these borrow nothing.
        SPAWNED.take().into_iter().for_each(|body| unsafe { self.adopt(body) });
        true
    }

    fn bury(&mut self, id: ThreadId, outcome: std::thread::Result<()>) {
        let stack = self.threads[id.0].take().map(Coroutine::into_stack);
        SPARE_STACKS.with_borrow_mut(|spare| {
            spare.extend(stack.filter(|_| spare.len() < MOST_SPARE_STACKS));
        });
        let message = outcome.err().map(|panic| panic_message(&*panic).to_owned());
        let World { threads, agenda, .. } = &mut *self.world.lock();
        threads.finish(id);
        message
            .into_iter()
            .for_each(|message| agenda.fail(threads.rank_of(id), Cause::Panic(message)));
    }
}

/// Unwinds what is left, so that nothing leaks. One rank goes at a time, since a panic is the whole
/// real thread's, and a rank's threads may wait for each other.
impl Drop for Runner {
    fn drop(&mut self) {
        let ranks = self.world.lock().threads.ranks();
        let mut failure = self.world.lock().agenda.failure.take();
        // Its panic came first, and may have caused the failure.
        let mut panicked = self.unwinding;
        let first = panicked.map(|id| self.world.lock().threads.rank_of(id));
        (0..ranks).for_each(|rank| self.world.lock().threads.kill(rank));
        for rank in first.into_iter().chain(0..ranks) {
            {
                let World { threads, agenda, .. } = &mut *self.world.lock();
                agenda.clear();
                threads.revive(rank, agenda);
            }
            while self.world.lock().threads.has_threads(rank) {
                let has_run = self.take_turn(true);
                let World { threads, agenda, .. } = &mut *self.world.lock();
                let latest = agenda.failure.take();
                // On its way out it may have had itself killed once more.
                if !has_run && latest.is_none() {
                    threads.revive(rank, agenda);
                }
                if panicked.take_if(|id| threads.is_finished(*id)).is_some() {
                    failure = latest.or(failure);
                }
            }
        }
        self.world.lock().agenda.failure = failure;
        WORLD.set(None);
    }
}
