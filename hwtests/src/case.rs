//! The rows of the table of tests.

use std::rc::Rc;
use std::time::Duration;

use tagwire::Rank;

use crate::outcome::Outcome;
use crate::run::Run;
use crate::{guest, mlx5_model};

pub const DEFAULTS: &str = "";
pub const NO_INLINE: &str = "inline_limit=0";
pub const SHALLOW: &str = "send_depth=16,pool_size=64k";
pub const CPU_ATOMICS: &str = "nic_atomics=false";
pub const CPU_ATOMICS32: &str = "nic_atomics32=false";
pub const OUT_OF_ORDER: &str = "out_of_order=true";
pub const SERVICE_COPY: &str = "cross_process_copy=false";
/// Signal sets as hardware does them, also on soft-RoCE.
pub const NIC_SETS: [&str; 3] = [
    "whole_word_writes=true",
    "whole_word_writes=true,inline_limit=0",
    "whole_word_writes=true,out_of_order=true",
];
pub const SPIN: &str = "progress=spin";
pub const SLEEP: &str = "progress=sleep";
pub const TWO_INBOXES: &str = "inboxes=2";

/// A function that every rank of a job runs, and how to start that job.
#[derive(Clone)]
pub struct Case {
    pub body: Rc<dyn Fn(&Run) -> Outcome>,
    function: &'static str,
    /// None for two on each node.
    ranks: Option<usize>,
    settings: &'static str,
    needs: Vec<Need>,
    /// The rank that must end by SIGKILL.
    pub victim: Option<Rank>,
    is_slow: bool,
}

#[derive(Clone, Copy)]
pub enum Need {
    Device,
    /// The model, driven by the direct path unless the test itself prevents that.
    DirectPath,
    SharedMemory,
    OneNode,
    TwoNodes,
    Guest,
    Pinning,
    UntraceableRanks,
    OwnSignals,
    Full,
    FullOnTwoNodes,
    FullIfMessagesAreLong,
}

impl Case {
    pub fn new<F: Fn(&Run) -> Outcome + 'static>(body: F) -> Self {
        let path = std::any::type_name::<F>();
        Self {
            body: Rc::new(body),
            function: path.split_once("suite::").map_or(path, |(_, name)| name),
            ranks: None,
            settings: DEFAULTS,
            needs: Vec::new(),
            victim: None,
            is_slow: false,
        }
    }

    pub fn ranks(mut self, ranks: usize) -> Self {
        self.ranks = Some(ranks);
        if ranks == 1 { self.needs(Need::OneNode) } else { self }
    }

    pub fn needs(mut self, need: Need) -> Self {
        self.needs.push(need);
        self
    }

    pub fn killing(self, rank: Rank) -> Self {
        Self { victim: Some(rank), ..self }
    }

    pub fn slow(self) -> Self {
        Self { is_slow: true, ..self }
    }

    /// One case for each list of settings. The first always runs, and the others where they matter.
    pub fn under(self, settings: &[&'static str]) -> Vec<Self> {
        let variant = |(index, &settings)| {
            let case = Self { settings, ..self.clone() };
            match settings {
                _ if index == 0 => case,
                // It adds paths to those that two nodes mix.
                CPU_ATOMICS | CPU_ATOMICS32 => case,
                SERVICE_COPY => case.needs(Need::SharedMemory).needs(Need::FullOnTwoNodes),
                _ => case.needs(Need::FullOnTwoNodes),
            }
        };
        settings.iter().enumerate().map(variant).collect()
    }

    pub fn once(self) -> Vec<Self> {
        vec![self]
    }

    pub fn name(&self) -> String {
        let ranks = self.ranks.map(|ranks| format!("/{ranks}")).unwrap_or_default();
        let separator = if self.settings.is_empty() { "" } else { "/" };
        format!("{}{ranks}{separator}{}", self.function, self.settings)
    }

    pub fn size(&self, run: &Run) -> usize {
        self.ranks.unwrap_or(if run.spans_nodes() { 4 } else { 2 })
    }

    /// A name in capitals is a variable of libmlx5 or of the model.
    pub fn variables(&self) -> impl Iterator<Item = (String, &'static str)> {
        let settings = self.settings.split(',').filter_map(|setting| setting.split_once('='));
        settings.map(|(name, value)| match name.to_uppercase() {
            variable if variable == name => (variable, value),
            setting => (format!("TAGWIRE_{setting}"), value),
        })
    }

    pub fn time_limit(&self, run: &Run) -> Duration {
        Duration::from_secs(match (run.full, self.is_slow) {
            (false, _) => 60,
            (true, false) => 300,
            (true, true) => 1800,
        })
    }

    pub fn reason_to_skip(&self, run: &Run) -> Option<&'static str> {
        self.needs.iter().find_map(|need| need.lack(run))
    }
}

impl Need {
    fn lack(self, run: &Run) -> Option<&'static str> {
        let (is_met, lack) = match self {
            Self::Device => (run.uses_device(), "needs a device"),
            Self::DirectPath => (
                run.uses_device() && mlx5_model::is_driven_directly(),
                "needs the direct path on the mlx5 model",
            ),
            Self::SharedMemory => (run.transport != "verbs", "needs shared memory"),
            Self::OneNode => (!run.spans_nodes(), "runs on one node"),
            Self::TwoNodes => (run.spans_nodes(), "needs two nodes"),
            Self::Guest => (guest::is_here(), "changes the machine, so needs a soft-RoCE guest"),
            Self::Pinning => (!mlx5_model::is_here(), "the mlx5 model pins no memory"),
            Self::UntraceableRanks => {
                (!mlx5_model::is_here(), "the mlx5 model cannot reach a rank that forbids tracing")
            }
            Self::OwnSignals => {
                (!mlx5_model::traps_doorbells(), "the mlx5 model's traps take over SIGSEGV")
            }
            Self::Full => (run.full, "needs --full"),
            Self::FullOnTwoNodes => (run.full || !run.spans_nodes(), "needs --full on two nodes"),
            Self::FullIfMessagesAreLong => {
                (run.full || !has_long_messages(), "needs --full where messages exceed 64 MiB")
            }
        };
        (!is_met).then_some(lack)
    }
}

fn has_long_messages() -> bool {
    let devices = tagwire::devices().unwrap_or_default();
    devices.iter().flat_map(|device| &device.ports).any(|port| port.max_message > 64 << 20)
}
