//! The one table of settings. The environment, `tagwire info` and the manual all follow it.

use super::value::{
    Parsed, constant, mtu, number, or_auto, path, progress, switch, time, transport,
};
use super::{PREFIX, Settings};
use crate::tool::{Category, Typed, Value, ValueType};

/// One row of [`Settings::TABLE`], which to tools is a control variable.
#[derive(Debug)]
pub struct Setting {
    /// The name of the field in [`Settings`], unless it is a constant.
    pub name: &'static str,
    /// What it does.
    pub description: &'static str,
    /// Its type. [`Value::None`] leaves the choice to the engine.
    pub value_type: ValueType,
    /// Who may change it.
    pub scope: Scope,
    /// Whether a tool can change it in a running engine.
    pub is_writable: bool,
    /// Its group.
    pub category: Category,
    read: fn(&Settings) -> Value<'_>,
    parse: fn(&mut Settings, &str) -> Parsed<()>,
}

/// Who may change a [`Setting`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// Nobody: it is a limit of this version.
    Constant,
    /// Each rank, before its engine starts.
    ReadOnly,
    /// Each rank, at any time.
    Local,
    /// All ranks of a job must give it the same value.
    AllRanks,
}

impl Scope {
    /// In lower case, with underscores.
    pub fn name(self) -> &'static str {
        ["constant", "read_only", "local", "all_ranks"][self as usize]
    }
}

impl Setting {
    /// The environment variable that sets it.
    pub fn variable(&self) -> String {
        format!("{PREFIX}{}", self.name.to_ascii_uppercase())
    }

    /// Its value in `settings`.
    pub fn read<'a>(&self, settings: &'a Settings) -> Value<'a> {
        (self.read)(settings)
    }

    /// The same, as text that [`Settings::set`] reads back.
    pub fn value(&self, settings: &Settings) -> String {
        self.read(settings).to_string()
    }

    /// Its value where nothing sets it.
    pub fn default_value(&self) -> Value<'static> {
        static DEFAULTS: Settings = Settings::DEFAULT;
        self.read(&DEFAULTS)
    }

    pub(super) fn parse(&self, settings: &mut Settings, text: &str) -> Parsed<()> {
        (self.parse)(settings, text)
            .map_err(|expected| format!("expected {expected}, got {text:?}"))
    }

    const fn local(self) -> Self {
        Self { scope: Scope::Local, ..self.writable() }
    }

    const fn job_wide(self) -> Self {
        Self { scope: Scope::AllRanks, ..self }
    }

    const fn writable(self) -> Self {
        Self { is_writable: true, ..self }
    }
}

const fn type_of<'a, T: Typed<'a>>(_: fn(&'a Settings) -> T) -> ValueType {
    T::TYPE
}

/// A field that is not `Copy` names the method that borrows it.
macro_rules! setting {
    ($field:ident $(.$borrow:ident)?, $category:ident, $parse:expr, $description:literal) => {
        Setting {
            name: stringify!($field),
            description: $description,
            value_type: type_of(|settings| settings.$field$(.$borrow())?),
            scope: Scope::ReadOnly,
            is_writable: false,
            category: Category::$category,
            read: |settings| settings.$field$(.$borrow())?.value(),
            parse: |settings, text| $parse(text).map(|value| settings.$field = value),
        }
    };
}

macro_rules! constant {
    ($name:literal, $constant:ident, $category:ident, $description:literal) => {
        Setting {
            name: $name,
            description: $description,
            value_type: ValueType::Number,
            scope: Scope::Constant,
            is_writable: false,
            category: Category::$category,
            read: |_| crate::$constant.value(),
            parse: |_, text| constant(text, crate::$constant.value()),
        }
    };
}

pub(super) const TABLE: &[Setting] = &[
    setting!(
        transport,
        CONNECTIONS,
        transport,
        "auto: shared memory within a node and verbs between nodes. shm: no device. verbs: the \
         device for every peer."
    )
    .job_wide(),
    setting!(
        device.as_deref,
        DEVICE,
        |text| or_auto(text, |name| Ok(name.to_owned())),
        "The RDMA device. auto: the active one nearest to the rank's cores."
    ),
    setting!(
        port,
        DEVICE,
        |text| or_auto(text, |text| number(text, 1..=255)),
        "The device's port. auto: the first active one."
    ),
    setting!(
        gid_index,
        DEVICE,
        |text| or_auto(text, |text| number(text, 0..=255)),
        "The entry of the port's GID table. auto: RoCE v2 before v1, the address that the job \
         started over before others, IPv4 before IPv6."
    ),
    setting!(
        pkey,
        DEVICE,
        |text| or_auto(text, |text| number(text, 1..=0xffff)),
        "The InfiniBand partition key, by value. auto: the first with full membership."
    ),
    setting!(
        mtu,
        DEVICE,
        |text| or_auto(text, mtu),
        "An upper bound for the path MTU, for switches with a smaller one than the ports. auto: \
         the smaller of the two ports'."
    ),
    setting!(
        traffic_class,
        DEVICE,
        |text| or_auto(text, |text| number(text, 0..=255)),
        "The traffic class: on RoCE v2, DSCP times 4 plus the ECN bits. auto: 106 on RoCE v2, \
         else 0."
    ),
    setting!(
        service_level,
        DEVICE,
        |text| number(text, 0..=15),
        "The InfiniBand service level, or the Ethernet priority."
    ),
    setting!(
        ack_timeout,
        DEVICE,
        |text| number(text, 1..=31),
        "The device resends after 4.096 µs times 2 to this power, six times at most."
    ),
    setting!(
        inline_limit,
        OPERATIONS,
        |text| number(text, 0..=1024),
        "The most bytes to send inside a work request, if the device allows as many."
    ),
    setting!(
        send_depth,
        FLOW_CONTROL,
        |text| number(text, 16..=4096),
        "The work requests that one connection may have outstanding."
    ),
    setting!(
        pool_size,
        MEMORY,
        |text| number(text, 64 << 10..=1 << 30),
        "The bytes of each context's registered pool, through which unregistered buffers go."
    )
    .local(),
    setting!(
        out_of_order,
        DEVICE,
        switch,
        "For fabrics set up to place writes out of order: a signal set and a fence flush first."
    )
    .job_wide(),
    setting!(
        nic_atomics,
        DEVICE,
        |text| or_auto(text, switch),
        "Atomics use the NIC if every rank's can. If false on any rank, they use the owner's CPU. \
         auto: true, except on soft-RoCE across nodes, where packet loss can cost an atomic its \
         result."
    ),
    setting!(
        nic_atomics32,
        DEVICE,
        switch,
        "32-bit atomics use the NIC if every rank has mlx5's masked atomics. If false on any rank, they \
         use a CPU: faster within a node, and slower across nodes."
    ),
    setting!(
        mlx5_direct,
        DEVICE,
        switch,
        "Write an mlx5 device's queues directly, once that has passed a self-test. If false, post through \
         libibverbs, as on other devices. The job then has no masked atomics."
    ),
    setting!(
        whole_word_writes,
        DEVICE,
        |text| or_auto(text, switch),
        "Whether the device places an aligned 8-byte write whole. If any rank's does not, the \
         owner's CPU does signal sets. auto: all but soft-RoCE."
    ),
    setting!(
        huge_pages,
        MEMORY,
        switch,
        "Allocations of at least half a huge page try reserved, then transparent huge pages."
    )
    .local(),
    setting!(
        cross_process_copy,
        MEMORY,
        switch,
        "Reach memory that cannot be mapped with process_vm_writev and process_vm_readv, where \
         permitted. If false, its owner's CPU copies."
    )
    .local(),
    setting!(inboxes, PROGRESS, |text| number(text, 1..=256), "The number of inboxes.").job_wide(),
    setting!(
        progress,
        PROGRESS,
        progress,
        "Who drains the inboxes. caller: calls to progress, and waits. spin: a pinned thread. \
         sleep: a pinned thread that sleeps when idle."
    ),
    setting!(
        progress_core,
        PROGRESS,
        |text| or_auto(text, |text| number(text, 0..=1023)),
        "The progress thread's core. auto: the last that the rank may use."
    ),
    setting!(
        peer_timeout,
        CONNECTIONS,
        time,
        "The silence after which a rank counts as dead. Raise it to stop a rank in a debugger."
    )
    .job_wide()
    .writable(),
    setting!(start_timeout, CONNECTIONS, time, "How long start-up waits for the other ranks."),
    setting!(
        interface.as_deref,
        CONNECTIONS,
        |text| or_auto(text, |name| Ok(name.to_owned())),
        "The interface, address or subnet for TCP between nodes, as in ib0 or 10.1.0.0/16. \
         auto: the address that the job started over, else one on the subnet that most nodes \
         share."
    ),
    setting!(
        pmix_library.as_deref,
        CONNECTIONS,
        |text| or_auto(text, |name| Ok(name.to_owned())),
        "The libpmix to load under a PMIx launcher. auto: libpmix.so.2, wherever the dynamic \
         linker finds it."
    ),
    setting!(
        trace.as_str,
        TOOLS,
        path,
        "A folder, in which each rank writes a trace that Perfetto opens. Empty: no trace."
    ),
    setting!(
        trace_limit,
        TOOLS,
        |text| number(text, 64 << 10..=1 << 40),
        "The most bytes in one rank's trace. Later events are counted as dropped."
    ),
    setting!(stats, TOOLS, switch, "Each rank prints a summary on stderr when it leaves or exits."),
    setting!(
        tool.as_str,
        TOOLS,
        path,
        "A shared library to load as a tool, or several with colons between them. Empty: none."
    ),
    constant!("max_message", MAX_MESSAGE, OPERATIONS, "The longest message, in bytes."),
    constant!(
        "max_metadata",
        MAX_METADATA,
        OPERATIONS,
        "The most metadata on a tagged put or get, in bytes."
    ),
    constant!(
        "max_immediate_tag",
        MAX_IMMEDIATE_TAG,
        OPERATIONS,
        "The largest tag that costs no second work request."
    ),
    constant!(
        "max_copied",
        MAX_COPIED,
        FLOW_CONTROL,
        "The longest borrowed slice that a non-blocking post takes."
    ),
    constant!(
        "max_targets",
        TARGETS,
        PROGRESS,
        "The most completion targets in an inbox or a context."
    ),
    constant!("max_ranks", MAX_RANKS, CONNECTIONS, "The most ranks in a job."),
    constant!("max_regions", MAX_REGIONS, MEMORY, "The most regions of one engine."),
];
