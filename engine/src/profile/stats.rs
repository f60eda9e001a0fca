//! `TAGWIRE_STATS`: a summary of the performance variables when the rank leaves.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::exit::{self, AtExit};
use crate::tool::{
    self, Category, EventType, Registration, Safety, Session, Tools, VariableClass, VariableHandle,
};
use crate::{Error, Result};

struct Stats {
    tools: Tools,
    /// Each with the value that says nothing happened.
    handles: Vec<(VariableHandle, u64)>,
    is_printed: AtomicBool,
    _session: Session,
}

pub(super) fn start(tools: &Tools) -> Result<Registration> {
    let (session, mut handles) = (tools.session()?, Vec::new());
    for variable in tool::performance_variables() {
        let handle = match session.handle(variable) {
            Err(Error::Unavailable(_)) => continue,
            handle => handle?,
        };
        match variable.class {
            // By the end it has fallen again.
            VariableClass::Level => {}
            VariableClass::LowWatermark => handles.push(handle.read().map(|idle| (handle, idle))?),
            _ => handles.push((handle, 0)),
        }
    }
    session.start()?;
    let is_printed = false.into();
    let stats = Arc::new(Stats { tools: tools.clone(), handles, is_printed, _session: session });
    exit::enrol(Arc::<Stats>::downgrade(&stats));
    let leave = tools.register(EventType::find("leave")?)?;
    leave.set_callback(Safety::ThreadSafe, move |_| stats.at_exit())?;
    Ok(leave)
}

impl Stats {
    fn line(&self, category: &Category) -> Option<String> {
        let figure = |(handle, idle): &(VariableHandle, u64)| {
            let variable = Some(handle.variable()).filter(|it| it.category == *category)?;
            let value = handle.read().ok().filter(|value| value != idle)?;
            Some(match variable.class {
                VariableClass::Timer => {
                    format!("{} {:.1?}", variable.name, Duration::from_nanos(value))
                }
                _ => format!("{} {value}", variable.name),
            })
        };
        let figures: Vec<_> = self.handles.iter().filter_map(figure).collect();
        (!figures.is_empty()).then(|| self.headed(category.name, &figures.join(", ")))
    }

    /// How the device is driven, if there is one. Only by the end is it known what the job can do.
    fn path_line(&self) -> Option<String> {
        let core = self.tools.core();
        let nic = &core.nic.as_ref()?.info;
        let why = nic.direct_path.as_ref().err().map_or(String::new(), |why| format!(" ({why})"));
        let masked = core.why_no_masked_atomics().map_or("on".into(), |why| format!("off ({why})"));
        Some(self.headed("path", &format!("{}{why}, masked_atomics {masked}", nic.path())))
    }

    fn headed(&self, heading: &str, text: &str) -> String {
        format!("tagwire stats, rank {}, {heading}: {text}\n", self.tools.rank())
    }
}

impl AtExit for Stats {
    fn at_exit(&self) {
        if !self.is_printed.swap(true, Relaxed) {
            let lines = tool::categories().iter().filter_map(|category| self.line(category));
            super::print(&lines.chain(self.path_line()).collect::<String>());
        }
    }
}
