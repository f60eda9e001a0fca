//! How the operations of a case are issued.

use std::ops::RangeInclusive;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use tagwire::{RegionOptions, Settings};

/// The operations between two flushes in rate mode, unless a depth is given.
pub const BURST: usize = 64;

pub(crate) const MAX_DEPTH: usize = 2048;

/// What all the cases of a run have in common. Each field is a flag of `tagwire bench`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::Args, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Shape {
    /// The target sends as much back, at the same time
    #[arg(short, long)]
    pub both_ways: bool,

    /// The most operations that a thread has outstanding [default: 64]
    #[arg(long, value_name = "N", value_parser = within(1..=MAX_DEPTH))]
    pub depth: Option<usize>,

    /// Operations to a doorbell [default: 1; the depth for operations that are named batched]
    #[arg(long, value_name = "N", value_parser = within(1..=MAX_DEPTH))]
    pub batch: Option<usize>,

    /// Threads in each rank, each with its own context, inbox and buffers
    #[arg(long, value_name = "N", default_value = "1", value_parser = within(1..=64))]
    pub threads: usize,

    /// Ranks that send to the one target
    #[arg(long, value_name = "N", default_value = "1", value_parser = within(1..=1023))]
    pub senders: usize,

    /// How a sender learns that operations have ended. All but flush keep the queue full
    #[arg(long, value_name = "KIND", default_value = "flush", ignore_case = true)]
    pub completion: Completion,

    /// The sender's memory in puts and gets [default: registered, but a variable for 8 bytes]
    #[arg(long, value_name = "KIND", ignore_case = true)]
    pub buffers: Option<Buffers>,

    /// Shift source and destination by N bytes from their aligned places
    #[arg(long, value_name = "N", default_value = "0", value_parser = within(0..=4095))]
    pub offset: usize,

    /// Register the buffers for relaxed ordering
    #[arg(long)]
    pub relaxed_ordering: bool,

    /// Send fresh bytes in every transfer, and check them all. The times include the checks
    #[arg(long)]
    pub verify: bool,

    /// Untimed operations before each row [default: a tenth of the row]
    #[arg(long, value_name = "N")]
    pub warm_up: Option<u64>,
}

impl Default for Shape {
    fn default() -> Self {
        Self {
            both_ways: false,
            depth: None,
            batch: None,
            threads: 1,
            senders: 1,
            completion: Completion::Flush,
            buffers: None,
            offset: 0,
            relaxed_ordering: false,
            verify: false,
            warm_up: None,
        }
    }
}

impl Shape {
    /// Changes `settings` to what every rank of a [`Team`](crate::Team) of this shape needs.
    pub fn fit(&self, settings: &mut Settings) {
        // One for each thread, and one for what the ranks tell each other.
        settings.inboxes = self.threads + 1;
        if let Some(depth) = self.depth {
            // A signal is a second work request.
            settings.send_depth = settings.send_depth.max(2 * depth);
        }
    }

    pub(crate) fn region_options(&self) -> RegionOptions {
        let options = RegionOptions::default();
        if self.relaxed_ordering { options.relaxed() } else { options }
    }
}

fn within(range: RangeInclusive<usize>) -> impl Fn(&str) -> Result<usize, String> + Clone {
    move |text| {
        let number = text.parse().ok().filter(|number| range.contains(number));
        number.ok_or_else(|| format!("expected a number from {} to {}", range.start(), range.end()))
    }
}

/// How a sender learns that operations have ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Completion {
    /// A flush after each burst
    #[default]
    Flush,
    /// A counter
    Counter,
    /// An event in a queue for each operation
    Queue,
    /// A call of a handler for each operation
    Handler,
    /// A new request for each operation
    Request,
    /// Persistent requests, started again and again
    Persistent,
}

/// The memory on the sender's side of a put or get.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Buffers {
    /// A region
    #[default]
    Registered,
    /// Plain memory, which the engine has not seen
    Unregistered,
}
