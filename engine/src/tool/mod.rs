//! The tool interface: variables, events and callbacks, in the manner of MPI_T.
//!
//! What exists is found at run time, with no engine: [`control_variables`],
//! [`performance_variables`], [`event_types`] and [`categories`] are lists to count and index, and
//! each kind has a `find` by name. [`Engine::tools`](crate::Engine::tools) then gives access to one
//! engine. [`Call`] says what a callback may do.
//!
//! ```
//! use std::sync::mpsc;
//! use tagwire::tool::{EventType, PerformanceVariable, Safety, Value};
//!
//! let engine = tagwire::Engine::start()?;
//! let tools = engine.tools();
//! let session = tools.session()?;
//! let puts = session.handle(PerformanceVariable::find("put_operations")?)?;
//! puts.start()?;
//!
//! let (lengths, seen) = mpsc::channel();
//! let posts = tools.register(EventType::find("post")?)?;
//! let length = posts.event_type().field_index("length")?;
//! posts.set_callback(Safety::ThreadSafe, move |event| _ = lengths.send(event.field(length)))?;
//!
//! let (mut context, region) = (engine.context()?, engine.allocate(64)?);
//! context.put(engine.import(region.handle())?.at(0), b"hello")?;
//! assert_eq!((puts.read()?, seen.try_recv()), (1, Ok(Some(Value::Number(5)))));
//! # Ok::<(), tagwire::Error>(())
//! ```

mod catalog;
mod event;
mod port;
mod registration;
mod safety;
mod session;
mod state;
mod value;

use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub use catalog::{
    Category, Cause, Detail, EventType, Field, Notice, PerformanceVariable, VariableClass,
    categories, control_variables, event_types, performance_variables,
};
pub use event::{Dropped, Event, PostedRequest};
pub use registration::{Registration, Subscription};
pub use safety::{Call, Safety};
pub(crate) use safety::{Moment, become_engine_thread};
pub use session::{Session, VariableHandle};
pub(crate) use state::{Count, EventSource, Gauge, Hub, Share, Span};
pub use state::{Origin, SourceInfo};
pub(crate) use value::Typed;
pub use value::{Value, ValueType};

use crate::engine::Core;
pub use crate::settings::{Scope, Setting as ControlVariable};
use crate::{Error, Rank, Result};

/// One tool's access to one engine. It does not keep the rank in the job.
///
/// A clone is the same tool. Its callbacks below [`Safety::ThreadSafe`] never run at the same time
/// as each other.
#[derive(Clone)]
pub struct Tools {
    core: Arc<Core>,
    /// Whether one of those callbacks is running.
    is_busy: Arc<AtomicBool>,
}

impl Tools {
    pub(crate) fn new(core: &Arc<Core>) -> Self {
        Self { core: core.clone(), is_busy: Arc::default() }
    }

    /// Another tool's access to the same engine.
    pub(crate) fn another(&self) -> Self {
        Self::new(&self.core)
    }

    pub(crate) fn core(&self) -> &Core {
        &self.core
    }

    /// The engine's rank.
    pub fn rank(&self) -> Rank {
        self.core.job.rank
    }

    /// The number of ranks in its job.
    pub fn size(&self) -> usize {
        self.core.job.size()
    }

    /// The same number on all ranks of a job, and random.
    pub fn job_id(&self) -> u32 {
        self.core.job_key
    }

    /// The value in force.
    pub fn read_control(&self, variable: &ControlVariable) -> Value<'_> {
        variable.read(self.core.current.get())
    }

    /// Changes a variable that is [writable](ControlVariable::is_writable), to a [`Value`] or to text
    /// as in the environment. It affects what is created from now on.
    pub fn write_control(&self, variable: &ControlVariable, value: impl Display) -> Result<()> {
        self.permit(match variable.scope {
            Scope::Local => Call::WriteLocalControl,
            _ => Call::WriteOtherControl,
        })?;
        self.core.current.change(variable, &value.to_string())
    }

    /// A new session, for reading performance variables.
    pub fn session(&self) -> Result<Session> {
        self.permit(Call::CreateSession).map(|()| Session::new(self.clone()))
    }

    /// A new registration for one type of event. It gets events once it has a callback.
    pub fn register(&self, event_type: &'static EventType) -> Result<Registration> {
        self.permit(Call::Register)?;
        Registration::new(self.clone(), event_type)
    }

    /// The number of event sources so far. It never falls.
    pub fn source_count(&self) -> usize {
        self.core.hub.source_count()
    }

    /// Describes a source.
    pub fn source(&self, index: usize) -> Result<SourceInfo> {
        self.core.hub.source(index).map(EventSource::info).ok_or(Error::UnknownSource(index))
    }

    /// The time on the clock that all sources use, in its ticks.
    pub fn now(&self) -> u64 {
        self.core.ticks()
    }

    /// For calls that take a lock, which in a forked child nobody may ever release.
    fn permit(&self, call: Call) -> Result<()> {
        call.permit().and_then(|()| self.core.require_unforked())
    }
}
