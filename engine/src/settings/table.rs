//! The one table of settings. The environment, `tagwire info` and the manual all follow it.

use humantime::format_duration;

use super::value::{Parsed, mtu, number, or_auto, progress, show_or_auto, switch, time, transport};
use super::{PREFIX, Settings};

/// One row of [`Settings::TABLE`].
#[derive(Debug)]
pub struct Setting {
    /// The name of the field in [`Settings`].
    pub name: &'static str,
    /// What it does.
    pub description: &'static str,
    /// Whether all ranks of a job must agree on it.
    pub job_wide: bool,
    show: fn(&Settings) -> String,
    parse: fn(&mut Settings, &str) -> Parsed<()>,
}

impl Setting {
    /// The environment variable that sets it.
    pub fn variable(&self) -> String {
        format!("{PREFIX}{}", self.name.to_ascii_uppercase())
    }

    /// Its value in `settings`, as text that [`Settings::set`] reads back.
    pub fn value(&self, settings: &Settings) -> String {
        (self.show)(settings)
    }

    pub(super) fn parse(&self, settings: &mut Settings, text: &str) -> Parsed<()> {
        (self.parse)(settings, text)
            .map_err(|expected| format!("expected {expected}, got {text:?}"))
    }

    const fn job_wide(self) -> Self {
        Self { job_wide: true, ..self }
    }
}

macro_rules! setting {
    ($field:ident, $show:expr, $parse:expr, $description:literal) => {
        Setting {
            name: stringify!($field),
            description: $description,
            job_wide: false,
            show: |settings| $show(&settings.$field),
            parse: |settings, text| $parse(text).map(|value| settings.$field = value),
        }
    };
}

fn show(value: &impl ToString) -> String {
    value.to_string()
}

fn show_time(time: &std::time::Duration) -> String {
    format_duration(*time).to_string()
}

pub(super) const TABLE: &[Setting] = &[
    setting!(
        transport,
        show,
        transport,
        "auto: shared memory within a node and verbs between nodes. shm: no device. verbs: the \
         device for every peer."
    )
    .job_wide(),
    setting!(
        device,
        show_or_auto,
        |text| or_auto(text, |name| Ok(name.to_owned())),
        "The RDMA device. auto: the active one nearest to the rank's cores."
    ),
    setting!(
        port,
        show_or_auto,
        |text| or_auto(text, |text| number(text, 1..=255)),
        "The device's port. auto: the first active one."
    ),
    setting!(
        gid_index,
        show_or_auto,
        |text| or_auto(text, |text| number(text, 0..=255)),
        "The entry of the port's GID table. auto: RoCE v2 before v1, the address that the job \
         started over before others, IPv4 before IPv6."
    ),
    setting!(
        pkey,
        show_or_auto,
        |text| or_auto(text, |text| number(text, 1..=0xffff)),
        "The InfiniBand partition key, by value. auto: the first with full membership."
    ),
    setting!(
        mtu,
        show_or_auto,
        |text| or_auto(text, mtu),
        "An upper bound for the path MTU, for switches with a smaller one than the ports. auto: \
         the smaller of the two ports'."
    ),
    setting!(
        traffic_class,
        show_or_auto,
        |text| or_auto(text, |text| number(text, 0..=255)),
        "The traffic class: on RoCE v2, DSCP times 4 plus the ECN bits. auto: 106 on RoCE v2, \
         else 0."
    ),
    setting!(
        service_level,
        show,
        |text| number(text, 0..=15),
        "The InfiniBand service level, or the Ethernet priority."
    ),
    setting!(
        ack_timeout,
        show,
        |text| number(text, 1..=31),
        "The device resends after 4.096 µs times 2 to this power, six times at most."
    ),
    setting!(
        inline_limit,
        show,
        |text| number(text, 0..=1024),
        "The most bytes to send inside a work request, if the device allows as many."
    ),
    setting!(
        send_depth,
        show,
        |text| number(text, 16..=4096),
        "The work requests that one connection may have outstanding."
    ),
    setting!(
        pool_size,
        show,
        |text| number(text, 64 << 10..=1 << 30),
        "The bytes of each context's registered pool, through which unregistered buffers go."
    ),
    setting!(
        out_of_order,
        show,
        switch,
        "For fabrics set up to place writes out of order: a signal set and a fence flush first."
    )
    .job_wide(),
    setting!(
        nic_atomics,
        show_or_auto,
        |text| or_auto(text, switch),
        "Atomics use the NIC if every rank's can. If false on any rank, they use the owner's CPU. \
         auto: true, except on soft-RoCE across nodes, where packet loss can cost an atomic its \
         result."
    ),
    setting!(
        whole_word_writes,
        show_or_auto,
        |text| or_auto(text, switch),
        "Whether the device places an aligned 8-byte write whole. If any rank's does not, the \
         owner's service thread does signal sets. auto: all but soft-RoCE."
    ),
    setting!(
        huge_pages,
        show,
        switch,
        "Allocations of at least half a huge page try reserved, then transparent huge pages."
    ),
    setting!(
        cross_process_copy,
        show,
        switch,
        "Reach memory that cannot be mapped with process_vm_writev and process_vm_readv, where \
         permitted. If false, its owner's service thread copies."
    ),
    setting!(inboxes, show, |text| number(text, 1..=256), "The number of inboxes.").job_wide(),
    setting!(
        progress,
        show,
        progress,
        "Who drains the inboxes. caller: calls to progress, and waits. spin: a pinned thread. \
         sleep: a pinned thread that sleeps when idle."
    ),
    setting!(
        progress_core,
        show_or_auto,
        |text| or_auto(text, |text| number(text, 0..=1023)),
        "The progress thread's core. auto: the last that the rank may use."
    ),
    setting!(
        peer_timeout,
        show_time,
        time,
        "The silence after which a rank counts as dead. Raise it to stop a rank in a debugger."
    )
    .job_wide(),
    setting!(start_timeout, show_time, time, "How long start-up waits for the other ranks."),
];
