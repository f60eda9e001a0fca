//! Start-up and the ends of a job.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::io::Write;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

use tagwire::tool::{Detail, EventType, Safety};
use tagwire::{Engine, Result};

use crate::collective::Mailboxes;
use crate::environment::Environment;
use crate::failure::Routine;
use crate::memory::{Globals, Symmetric};
use crate::tags::Tags;
use crate::{context, team};

const THREAD_SERIALIZED: c_int = 2;
const THREAD_MULTIPLE: c_int = 3;

/// It is never freed, so symmetric memory can still be read after `shmem_finalize`.
pub struct Runtime {
    pub me: usize,
    pub size: usize,
    /// Whether the level is `SHMEM_THREAD_MULTIPLE`.
    pub has_threads: bool,
    pub has_device: bool,
    pub memory: Symmetric,
    pub mailboxes: Mailboxes,
    pub tags: Tags,
    is_debugging: bool,
    process: u32,
    /// None once it has been finalized.
    /// Whether a 64-bit swap, and, or or xor through the NIC is a loop of compare-swaps.
    pub has_swap_loops: bool,
    engine: Mutex<Option<Engine>>,
    is_running: AtomicBool,
}

static LAST: AtomicPtr<Runtime> = AtomicPtr::new(std::ptr::null_mut());
/// The initializations that no finalization has matched.
static USERS: Mutex<usize> = Mutex::new(0);
static IS_EXITING: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// Whether this thread is the one that ends the process.
    static IS_IN_EXIT: Cell<bool> = const { Cell::new(false) };
}

unsafe extern "C" {
    fn on_exit(function: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
}

pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Runtime {
    /// Finalized or not.
    #[inline]
    pub fn last() -> Option<&'static Self> {
        // SAFETY: it is null or leaked.
        unsafe { LAST.load(Acquire).as_ref() }
    }

    #[inline]
    pub fn get(routine: Routine) -> &'static Self {
        match Self::last() {
            Some(runtime) if runtime.is_running.load(Acquire) => runtime,
            Some(_) => routine.fail("shmem_finalize has been called"),
            None => routine.fail("shmem_init has not been called"),
        }
    }

    /// None in a forked child too.
    fn engine(&self) -> Option<Engine> {
        (self.process == std::process::id()).then(|| locked(&self.engine).clone())?
    }

    pub fn new_context(&self, routine: Routine) -> Result<tagwire::Context> {
        self.engine().unwrap_or_else(|| routine.fail(tagwire::Error::Forked)).context()
    }

    pub fn debug(&self, routine: Routine, message: impl std::fmt::Display) {
        if self.is_debugging {
            routine.say(message);
        }
    }

    /// If it fails, it has said why.
    fn start(has_threads: bool, routine: Routine) -> Result<(), ()> {
        let environment = Environment::read().map_err(|cause| routine.say(cause))?;
        // Before the engine's threads exist.
        let globals = Globals::prepare();
        let engine = Engine::start().map_err(|error| routine.say(error))?;
        let equipped = Self::equip(&engine, globals, &environment, has_threads);
        let runtime = equipped.map_err(|cause| {
            // First, since another PE that fails too will end this process.
            routine.say(cause);
            // The others must not wait for us. It fails only in a forked child.
            let _ = engine.end_job(1);
        })?;
        let runtime: &'static Self = Box::leak(Box::new(runtime));
        LAST.store(std::ptr::from_ref(runtime).cast_mut(), Release);
        team::create_predefined(runtime);
        context::create_default(routine);
        if runtime.me == 0 {
            // A closed output is no reason to fail.
            let _ = std::io::stdout().write_all(environment.greeting().as_bytes());
        }
        runtime.debug(routine, globals);
        static AT_EXIT: Once = Once::new();
        // SAFETY: the function ignores its argument.
        AT_EXIT.call_once(|| _ = unsafe { on_exit(end_job_on_failure, std::ptr::null_mut()) });
        Ok(())
    }

    fn equip(
        engine: &Engine,
        globals: &'static Globals,
        environment: &Environment,
        has_threads: bool,
    ) -> Result<Self, String> {
        let text = |error: tagwire::Error| error.to_string();
        follow_global_exit(engine).map_err(text)?;
        Ok(Self {
            me: engine.rank(),
            size: engine.size(),
            has_swap_loops: engine.uses_nic_atomics() && !engine.uses_masked_atomics(),
            has_threads,
            has_device: engine.nic().is_some(),
            // Its target must exist before any PE leaves the exchanges below.
            tags: Tags::new(engine).map_err(text)?,
            memory: Symmetric::new(engine, globals, environment.heap_size)?,
            mailboxes: Mailboxes::new(engine).map_err(text)?,
            is_debugging: environment.is_debugging,
            process: std::process::id(),
            engine: Mutex::new(Some(engine.clone())),
            is_running: AtomicBool::new(true),
        })
    }

    fn finalize(&self, routine: Routine) {
        let Some(engine) = self.engine() else { return };
        context::destroy_all(routine);
        routine.check(engine.barrier(()));
        self.is_running.store(false, Release);
        team::destroy_all();
        *locked(&self.engine) = None;
    }
}

/// Another PE's `shmem_global_exit` must end this one too, whatever it is doing.
fn follow_global_exit(engine: &Engine) -> Result<()> {
    let registration = engine.tools().register(EventType::find("job_end")?)?;
    registration.set_callback(Safety::ThreadSafe, |event| {
        let Detail::JobEnd { status, .. } = *event.detail() else { return };
        // This is the service thread, which has yet to pass the news on.
        std::thread::spawn(move || {
            if leave_job(status.into()) {
                // `exit` would run destructors under the program's feet.
                exit_at_once(status.into());
            }
        });
    })?;
    registration.keep();
    Ok(())
}

fn exit_at_once(status: c_int) -> ! {
    // SAFETY: neither call has a precondition.
    unsafe {
        libc::fflush(std::ptr::null_mut());
        libc::_exit(status)
    }
}

/// Tells the other PEs. True for the one thread that must now end the process.
fn leave_job(status: c_int) -> bool {
    let is_first = !IS_EXITING.swap(true, AcqRel);
    if let (true, Some(engine)) = (is_first, Runtime::last().and_then(Runtime::engine)) {
        // SAFETY: null stands for all streams. The launcher may stop us as soon as the job has ended.
        unsafe { libc::fflush(std::ptr::null_mut()) };
        // It fails only in a forked child.
        let _ = engine.end_job(status);
    }
    is_first
}

#[unsafe(no_mangle)]
pub extern "C" fn tws_global_exit(status: c_int) -> ! {
    if IS_IN_EXIT.replace(true) {
        // One of the program's exit handlers has called us again.
        exit_at_once(status);
    }
    if !leave_job(status) {
        // Another thread is ending the process.
        loop {
            std::thread::park();
        }
    }
    // SAFETY: no other thread of ours gets here.
    unsafe { libc::exit(status) }
}

extern "C" fn end_job_on_failure(status: c_int, _: *mut c_void) {
    if status != 0 && leave_job(status) {
        IS_IN_EXIT.set(true);
    }
}

/// Old programs never call `shmem_finalize`. This runs after the program's exit handlers and
/// destructors, which may still use the library.
#[unsafe(no_mangle)]
extern "C" fn tws_finalize_at_exit() {
    if let Some(runtime) = Runtime::last().filter(|_| !IS_EXITING.load(Acquire)) {
        runtime.finalize(Routine::named(c"exit"));
    }
}

fn initialize(has_threads: bool, routine: Routine) -> Result<(), ()> {
    let mut users = locked(&USERS);
    if *users == 0 {
        Runtime::start(has_threads, routine)?;
    }
    *users += 1;
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn tws_init(routine: Routine) {
    initialize(false, routine).unwrap_or_else(|()| tws_global_exit(1));
}

#[unsafe(no_mangle)]
extern "C" fn tws_init_thread(
    requested: c_int,
    provided: Option<&mut c_int>,
    routine: Routine,
) -> c_int {
    if !(0..=THREAD_MULTIPLE).contains(&requested) {
        routine.fail(format_args!("{requested} is not a SHMEM_THREAD_* level"));
    }
    if initialize(requested == THREAD_MULTIPLE, routine).is_err() {
        return 1;
    }
    tws_query_thread(provided, routine);
    0
}

#[unsafe(no_mangle)]
extern "C" fn tws_query_thread(provided: Option<&mut c_int>, routine: Routine) {
    let level = if Runtime::get(routine).has_threads { THREAD_MULTIPLE } else { THREAD_SERIALIZED };
    provided.into_iter().for_each(|provided| *provided = level);
}

#[unsafe(no_mangle)]
extern "C" fn tws_finalize(routine: Routine) {
    // A program may have made this an exit handler.
    let Some(runtime) = Runtime::last().filter(|_| !IS_EXITING.load(Acquire)) else { return };
    let mut users = locked(&USERS);
    *users = users.saturating_sub(1);
    if *users == 0 {
        runtime.finalize(routine);
    }
}
