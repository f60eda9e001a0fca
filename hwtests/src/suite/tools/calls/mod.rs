//! Every cell of the table of calls, from real callbacks and a real signal handler.

mod rows;

use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use rows::Kit;
use tagwire::tool::{Call, Event, EventType, Safety};
use tagwire::{Error, Message, Put};

use crate::case::{Case, SLEEP};
use crate::job::{Job, Memory};
use crate::outcome::Outcome;
use crate::run::Run;
use crate::suite::allocations::ALLOCATIONS;

pub fn cases() -> Vec<Vec<Case>> {
    vec![Case::new(every_cell).ranks(1).under(&[SLEEP])]
}

static KIT: OnceLock<Kit> = OnceLock::new();
/// By level and row.
static TRIED: [[AtomicBool; Call::ALL.len()]; 4] =
    [const { [const { AtomicBool::new(false) }; Call::ALL.len()] }; 4];
static SIGNALS: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// The event of a callback that is raising the signal itself.
    static LENT: Cell<*mut ()> = const { Cell::new(std::ptr::null_mut()) };
}

fn try_column(level: Safety, mut event: Option<&mut Event<'_>>) {
    assert_eq!(Safety::current(), Some(level));
    for (&call, is_tried) in Call::ALL.iter().zip(&TRIED[level as usize]) {
        let mut note = |outcome| {
            let expected = match outcome {
                _ if call.is_allowed_at(level) => Ok(()),
                Err(Error::InHandler) if call == Call::UseEngine => Err(Error::InHandler),
                _ => Err(Error::NotAllowed { call, level }),
            };
            assert_eq!(outcome, expected, "{call:?} at {level}");
            is_tried.store(true, Relaxed);
        };
        KIT.get().unwrap().attempt(call, event.as_deref_mut(), &mut note).unwrap();
    }
}

/// A panic in here aborts the rank.
#[allow(unsafe_code)]
extern "C" fn on_signal(_: i32) {
    let before = ALLOCATIONS.get();
    // SAFETY: only a callback that waits in `raise` has lent its event.
    let event = unsafe { LENT.replace(std::ptr::null_mut()).cast::<Event<'_>>().as_mut() };
    Safety::AsyncSignalSafe.within(|| try_column(Safety::AsyncSignalSafe, event));
    assert_eq!(ALLOCATIONS.get(), before, "a call allocated");
    SIGNALS.fetch_add(1, Relaxed);
}

#[allow(unsafe_code)]
fn interrupt(thread: libc::pthread_t) {
    // SAFETY: the thread is alive, and the handler is in place.
    assert_eq!(unsafe { libc::pthread_kill(thread, libc::SIGUSR1) }, 0);
}

fn every_cell(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let (_region, remotes) = job.expose(Memory::Allocated, 8)?;
    KIT.set(Kit::new(&job.engine)?).ok().ok_or("set twice")?;
    // SAFETY: the handler makes only calls that claim to be async-signal-safe.
    #[allow(unsafe_code)]
    let main = unsafe {
        libc::signal(libc::SIGUSR1, on_signal as extern "C" fn(i32) as libc::sighandler_t);
        libc::pthread_self()
    };
    // The progress thread posts a request for each message.
    let answers = job.inbox.counter(1)?;
    job.inbox.handler(0, |poster, _| drop(poster.request(Message::new(0, 1, &[])).unwrap()))?;
    let tools = job.engine.tools();
    let regions = tools.register(EventType::find("registration")?)?;
    regions.set_callback(Safety::None, |event| try_column(Safety::None, Some(event)))?;
    let posts = tools.register(EventType::find("post")?)?;
    posts.set_callback(Safety::ThreadSafe, |event| try_column(event.safety(), Some(event)))?;
    job.engine.allocate(8)?;
    job.context.request(Message::new(0, 0, &[]))?.wait(&mut job.context)?.result()?;
    answers.wait(1, &mut job.context)?;

    let put = Put::new(remotes[0].at(0), &[1]);
    posts.set_callback(Safety::Restricted, move |event| {
        LENT.set(std::ptr::from_mut(event).cast());
        interrupt(main);
    })?;
    job.context.request(put)?.wait(&mut job.context)?.result()?;
    posts.remove_callback(Safety::Restricted)?;

    // Now they strike anywhere: in posts, in progress, and under the interface's own locks.
    let count = run.count("signals", 100, 1000);
    std::thread::scope(|scope| {
        let signaller = scope.spawn(|| {
            while SIGNALS.load(Relaxed) < count {
                interrupt(main);
                std::thread::sleep(Duration::from_micros(200));
            }
        });
        while !signaller.is_finished() {
            job.context.post(put.tagged(1, 0)).and_then(|()| job.context.progress())?;
        }
        Outcome::Ok(())
    })?;
    job.context.flush()?;
    job.context.progress()?;

    for (level, column) in Safety::ALL.into_iter().zip(&TRIED) {
        for (&call, is_tried) in Call::ALL.iter().zip(column) {
            // Only a post has a request, and no post is set-up.
            let can_arise = (level, call) != (Safety::None, Call::SetAttribute);
            assert_eq!(is_tried.load(Relaxed), can_arise, "{call:?} at {level}");
        }
    }
    Ok(())
}
