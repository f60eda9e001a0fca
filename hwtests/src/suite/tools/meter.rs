//! A tool that reads performance variables.

use std::collections::BTreeMap;

use tagwire::tool::{PerformanceVariable, Session, VariableHandle, performance_variables};
use tagwire::{Engine, Result};

pub struct Meter {
    pub session: Session,
    handles: BTreeMap<&'static str, VariableHandle>,
}

impl Meter {
    /// Starts a handle for each of these.
    pub fn of(engine: &Engine, names: &[&str]) -> Result<Self> {
        let session = engine.tools().session()?;
        let handle = |name: &&str| {
            let variable = PerformanceVariable::find(name)?;
            Ok((variable.name, session.handle(variable)?))
        };
        let handles = names.iter().map(handle).collect::<Result<_>>()?;
        session.start().map(|()| Self { session, handles })
    }

    pub fn matching(engine: &Engine, which: impl Fn(&PerformanceVariable) -> bool) -> Result<Self> {
        let variables = performance_variables().iter().filter(|variable| which(variable));
        Self::of(engine, &variables.map(|variable| variable.name).collect::<Vec<_>>())
    }

    pub fn handle(&self, name: &str) -> &VariableHandle {
        &self.handles[name]
    }

    pub fn read(&self, name: &str) -> u64 {
        self.handle(name).read().unwrap()
    }

    /// Asserts that these have counted so much and all others nothing, and resets them.
    #[track_caller]
    pub fn expect(&self, counts: &[(&str, u64)]) {
        let is_counted = |&(_, count): &(&str, u64)| count > 0;
        let found = self.handles.iter().map(|(&name, handle)| (name, handle.reset().unwrap()));
        let found: BTreeMap<_, _> = found.filter(is_counted).collect();
        assert_eq!(found, counts.iter().copied().filter(is_counted).collect());
    }
}
