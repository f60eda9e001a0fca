//! A tool that holds every post to one completion, whatever fails.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use tagwire::tool::{Detail, Event, EventType, Safety};
use tagwire::{Engine, Opcode, Result};

/// One rank's books. The engine would catch a callback's panic, so faults are written down.
#[derive(Clone, Default)]
pub struct Pairing(Arc<Mutex<Books>>);

#[derive(Default)]
struct Books {
    /// By source and id.
    open: BTreeMap<(usize, u64), Opcode>,
    /// By source.
    latest: BTreeMap<usize, u64>,
    faults: Vec<String>,
}

impl Pairing {
    pub fn attach(&self, engine: &Engine) -> Result<()> {
        for name in ["post", "completion"] {
            let (registration, books) =
                (engine.tools().register(EventType::find(name)?)?, self.0.clone());
            registration.set_callback(Safety::ThreadSafe, move |event| {
                books.lock().unwrap().enter(event)
            })?;
            registration.keep();
        }
        Ok(())
    }

    pub fn check(&self, has_finished: bool) {
        let books = self.0.lock().unwrap();
        assert!(books.faults.is_empty(), "{:?}", books.faults);
        // A collective that was given up after a timeout has not ended.
        let is_due = |opcode: &Opcode| !matches!(opcode, Opcode::Barrier | Opcode::Allgather);
        assert!(!(has_finished && books.open.values().any(is_due)), "no end to {:?}", books.open);
    }
}

impl Books {
    fn enter(&mut self, event: &Event<'_>) {
        let (source, time) = (event.source(), event.timestamp());
        let is_paired = match *event.detail() {
            Detail::Post { id, operation, .. } => {
                self.open.insert((source, id), operation).is_none()
            }
            Detail::Completion { id, operation, .. } => {
                self.open.remove(&(source, id)) == Some(operation)
            }
            _ => false,
        };
        if !is_paired || self.latest.insert(source, time) > Some(time) {
            self.faults.push(format!("{:?} of source {source} at {time}", event.detail()));
        }
    }
}
