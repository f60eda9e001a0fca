//! What a row says about how and where it was measured, in words.

use std::fmt::Display;

use tagwire_microbench::{Measurement, Mode, Size, Trip};

/// The rows of one list of facts always have the same facts in the same order.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Fact {
    /// None if it does not apply, or the row was saved before it was recorded.
    pub text: Option<String>,
    /// Worth saying only where rows differ in it.
    pub is_usual: bool,
}

impl Fact {
    fn new(text: Option<impl Display>) -> Self {
        Self { text: text.map(|text| printable(&text.to_string())), is_usual: false }
    }

    fn named(name: &str, value: Option<impl Display>) -> Self {
        Self::new(value.map(|value| format!("{name} {value}")))
    }

    fn count(count: Option<usize>, noun: &str, usual: usize) -> Self {
        let text =
            count.map(|count| format!("{count} {noun}{}", if count == 1 { "" } else { "s" }));
        Self::new(text).usual_if(count == Some(usual))
    }

    fn switch(is_on: Option<bool>, on: &str, off: &str) -> Self {
        Self::new(is_on.map(|is_on| if is_on { on } else { off })).usual_if(is_on == Some(false))
    }

    fn usual_if(self, is_usual: bool) -> Self {
        Self { is_usual, ..self }
    }
}

/// How the operations were issued.
pub fn shape(row: &Measurement) -> Vec<Fact> {
    // A row that records its depth has no buffers only because none were chosen.
    let buffers = row.buffers.map(|buffers| format!("{buffers} buffers"));
    let buffers = buffers.or(row.depth.map(|_| "default buffers".into()));
    vec![
        Fact::named("depth", row.depth).usual_if(row.depth == Some(1) && row.mode == Mode::Latency),
        Fact::named("batch", row.batch).usual_if(row.batch == Some(1)),
        Fact::count(row.threads, "thread", 1),
        Fact::count(row.senders, "sender", 1),
        Fact::count(row.ranks, "rank", 2),
        Fact::switch(row.both_ways, "both ways", "one direction"),
        Fact::named("completion", row.completion),
        Fact::named("progress", row.progress.as_ref()),
        Fact::new(buffers).usual_if(row.buffers.is_none()),
        Fact::named("offset", row.offset).usual_if(row.offset == Some(0)),
        Fact::switch(row.verify, "every byte checked while timed", "checked between trials"),
    ]
}

/// What carried the data.
pub fn fabric(row: &Measurement) -> Vec<Fact> {
    let transport = match &row.device {
        Some(device) => format!("{} on {device}", row.transport),
        None if row.transport == "shm" => "shm (shared memory)".into(),
        None => row.transport.clone(),
    };
    vec![
        Fact::new(Some(transport)),
        Fact::named("port", row.port),
        Fact::named("GID", row.gid_index),
        Fact::new(row.link.as_ref()),
        Fact::named("MTU", row.mtu),
        Fact::named("inline limit", row.inline_limit),
        Fact::new(row.path.as_ref().map(|path| format!("{path} path"))),
        Fact::switch(row.masked_atomics, "masked atomics", "no masked atomics"),
    ]
}

/// Who took part.
pub fn hosts(row: &Measurement) -> Vec<Fact> {
    let hosts = row.host.as_ref().map(|host| match &row.peer_host {
        Some(peer) if peer != host => format!("{host} to {peer}"),
        _ => format!("host {host}"),
    });
    vec![Fact::new(hosts), Fact::named("tagwire", row.version.as_ref())]
}

/// These can change from one size to the next.
pub fn placement(row: &Measurement) -> Vec<Fact> {
    let cores = row.cores.as_ref().map(|cores| match &row.peer_cores {
        Some(peer) => format!("cores {cores} and {peer}"),
        None => format!("cores {cores}"),
    });
    vec![
        Fact::new(cores),
        Fact::new(Some(format!("{} pages", row.pages))),
        Fact::named("page size", row.page_size.map(Size)),
        Fact::switch(row.relaxed_ordering, "relaxed ordering", "strict ordering"),
    ]
}

/// What holds for a whole run.
pub fn setup(row: &Measurement) -> Vec<Fact> {
    [fabric(row), hosts(row)].concat()
}

pub fn all(row: &Measurement) -> Vec<Fact> {
    [setup(row), placement(row), shape(row)].concat()
}

/// Why these rows say little about a real fabric.
pub fn warnings<'a>(rows: impl IntoIterator<Item = &'a Measurement>) -> Vec<&'static str> {
    let (mut software, mut shared_core) = (None, None);
    for row in rows {
        if row.software {
            software = Some("SOFTWARE DEVICE: soft-RoCE shows the kernel's speed, not a NIC's");
        }
        if row.shared_core == Some(true) {
            shared_core = Some("SHARED CORE: busy threads share a core, and slow each other down");
        }
    }
    software.into_iter().chain(shared_core).collect()
}

pub fn trip(row: &Measurement) -> Option<&'static str> {
    row.trip.map(|trip| match trip {
        Trip::OneWay => "one way",
        Trip::RoundTrip => "round trip",
        Trip::Local => "local",
    })
}

/// Those worth saying, with commas.
pub fn list(facts: &[Fact]) -> String {
    let notable = facts.iter().filter(|fact| !fact.is_usual);
    notable.filter_map(|fact| fact.text.as_deref()).collect::<Vec<_>>().join(", ")
}

/// Each fact that both know and that differs, as it is in the first and in the second.
pub fn differences(first: &[Fact], second: &[Fact]) -> Vec<(String, String)> {
    let known = first.iter().zip(second).filter_map(|(a, b)| a.text.clone().zip(b.text.clone()));
    known.filter(|(first, second)| first != second).collect()
}

/// Neither a terminal nor XML can be given control characters.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}
