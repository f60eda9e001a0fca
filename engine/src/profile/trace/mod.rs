//! `TAGWIRE_TRACE`: a file for each rank in the Trace Event format.
//!
//! A callback only copies its event into its source's [`buffer`]. A [`writer`] thread empties the
//! buffers, and draws their records on a [`timeline`], which is kept in a [`file`].

mod arrows;
mod buffer;
mod file;
mod head;
mod line;
mod timeline;
mod writer;

use std::path::Path;
use std::sync::Arc;

use self::file::TraceFile;
use self::timeline::Timeline;
use self::writer::Writer;
use crate::tool::{self, Registration, Safety, Tools};
use crate::{Error, Result};

pub(super) fn start(tools: &Tools, folder: &Path, limit: u64) -> Result<Vec<Registration>> {
    let path = folder.join(format!("job-{:08x}-rank-{}.json", tools.job_id(), tools.rank()));
    let file = std::fs::create_dir_all(folder)
        .and_then(|()| TraceFile::create(&path, &head::head(tools)))
        .map_err(|error| Error::Setting {
            name: "TAGWIRE_TRACE".into(),
            reason: format!("cannot create {}: {error}", path.display()),
        })?;
    // The callbacks own it, so it finishes after the last of them and the last report of drops.
    let writer = Arc::new(Writer::start(Timeline::new(tools.clone(), file, limit))?);
    let register = |event_type| {
        let (registration, events, drops) =
            (tools.register(event_type)?, writer.clone(), writer.clone());
        registration.set_dropped_handler(move |dropped| {
            let may_be_arrow = matches!(event_type.name, "post" | "notification");
            drops.buffer(dropped.source).miss(dropped.count, may_be_arrow);
        })?;
        registration.set_callback(Safety::ThreadSafe, move |event| {
            events.buffer(event.source()).record(event.detail(), event.timestamp());
        })?;
        Ok(registration)
    };
    tool::event_types().iter().map(register).collect()
}
