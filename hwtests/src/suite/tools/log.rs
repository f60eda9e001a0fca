//! A tool that writes events down.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use tagwire::tool::{Detail, EventType, Registration, Safety, Tools, Value, ValueType};
use tagwire::{Engine, Opcode, Result};

#[derive(Clone, Copy, Debug)]
pub struct Seen {
    pub detail: Detail,
    pub source: usize,
    pub timestamp: u64,
    pub safety: Safety,
}

pub struct Log {
    pub tools: Tools,
    seen: Arc<Mutex<Vec<Seen>>>,
    _registrations: Vec<Registration>,
}

impl Log {
    pub fn of(engine: &Engine, names: &[&str]) -> Result<Self> {
        let (tools, seen) = (engine.tools(), Arc::<Mutex<Vec<Seen>>>::default());
        let register = |name: &&str| {
            let (registration, seen) = (tools.register(EventType::find(name)?)?, seen.clone());
            registration.set_callback(Safety::ThreadSafe, move |event| {
                let (source, timestamp) = (event.source(), event.timestamp());
                let (detail, safety) = (*event.detail(), event.safety());
                seen.lock().unwrap().push(Seen { detail, source, timestamp, safety });
            })?;
            Ok(registration)
        };
        let _registrations = names.iter().map(register).collect::<Result<_>>()?;
        Ok(Self { tools, seen, _registrations })
    }

    /// The events since the last call, checked against what their types and sources state.
    pub fn take(&self) -> Vec<Seen> {
        let (all, mut latest) = (std::mem::take(&mut *self.seen.lock().unwrap()), BTreeMap::new());
        for seen in &all {
            assert!(seen.timestamp <= self.tools.now(), "{seen:?}");
            if self.tools.source(seen.source).unwrap().is_ordered {
                assert!(latest.insert(seen.source, seen.timestamp) <= Some(seen.timestamp));
            }
            let fields = seen.detail.event_type().fields;
            for (index, field) in fields.iter().enumerate() {
                let found = match seen.detail.field(index).unwrap() {
                    Value::None => continue,
                    Value::Switch(_) => ValueType::Switch,
                    Value::Number(_) => ValueType::Number,
                    Value::Time(_) => ValueType::Time,
                    Value::Text(_) => ValueType::Text,
                };
                assert_eq!(found, field.value_type);
            }
            assert_eq!(seen.detail.field(fields.len()), None);
        }
        all
    }

    /// Each event's values of these fields, as one line.
    pub fn take_lines(&self, fields: &[&str]) -> Vec<String> {
        self.take().iter().map(|seen| seen.line(fields)).collect()
    }

    /// Each operation and whether it failed. Every post must have had one completion.
    #[track_caller]
    pub fn take_operations(&self) -> Vec<(Opcode, bool)> {
        let (mut open, mut ended) = (BTreeMap::new(), Vec::new());
        for Seen { detail, source, .. } in self.take() {
            match detail {
                Detail::Post { id, operation, rank, length, tag, .. } => {
                    assert_eq!(open.insert((source, id), (operation, rank, length, tag)), None);
                }
                Detail::Completion {
                    id, operation, rank, length, tag, duration, failed, ..
                } => {
                    assert_eq!(open.remove(&(source, id)), Some((operation, rank, length, tag)));
                    assert!(duration.is_some());
                    ended.push((operation, failed));
                }
                _ => {}
            }
        }
        assert!(open.is_empty(), "no completion for {open:?}");
        ended
    }
}

impl Seen {
    pub fn line(&self, fields: &[&str]) -> String {
        let index = |name| self.detail.event_type().field_index(name).unwrap();
        let values = fields.iter().map(|name| self.detail.field(index(name)).unwrap().to_string());
        values.collect::<Vec<_>>().join(" ")
    }
}
