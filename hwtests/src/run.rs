//! The command line, which the harness passes on to every rank.

use std::net::IpAddr;

use tagwire::{Rank, Transport};

/// Starts the lines of rank 0's output that the harness shows even on success.
pub const REDUCED: &str = "reduced: ";

/// Tests tagwire with several processes, on shared memory or an RDMA device.
#[derive(clap::Parser)]
#[command(name = "tagwire-hwtests")]
pub struct Run {
    /// Run only the tests whose names contain one of these
    pub filters: Vec<String>,
    /// The transport of every job
    #[arg(long, default_value = "auto", value_parser = ["auto", "shm", "verbs"])]
    pub transport: String,
    /// Use the full sizes and counts, with transfers beyond 4 GiB
    #[arg(long)]
    pub full: bool,
    /// Name the tests and run nothing
    #[arg(long)]
    pub list: bool,
    /// Which of two nodes this is; run the same command on both
    #[arg(long, requires = "address", value_parser = clap::value_parser!(u8).range(0..2))]
    pub node: Option<u8>,
    /// The address of node 0
    #[arg(long, requires = "node")]
    pub address: Option<IpAddr>,
    /// The port at which node 0 waits for node 1
    #[arg(long, default_value_t = 7470)]
    pub port: u16,
    /// Be one rank of this test
    #[arg(long, hide = true)]
    pub rank_of: Option<String>,
}

impl Run {
    pub fn spans_nodes(&self) -> bool {
        self.node.is_some()
    }

    pub fn uses_device(&self) -> bool {
        self.transport == "verbs" || self.spans_nodes()
    }

    /// This process's rank, before it has an engine to ask.
    pub fn rank(&self) -> Rank {
        number_from_harness("TAGWIRE_RANK")
    }

    pub fn size(&self) -> usize {
        number_from_harness("TAGWIRE_SIZE")
    }

    /// Whether this is the rank that acts for its node.
    pub fn is_first_on_node(&self) -> bool {
        let node = |rank| self.node_of(rank, self.size());
        self.rank().checked_sub(1).map(node) != Some(node(self.rank()))
    }

    /// The lower half of the ranks runs on node 0.
    pub fn node_of(&self, rank: Rank, size: usize) -> u8 {
        u8::from(self.spans_nodes() && rank >= size.div_ceil(2))
    }

    pub fn transport_between(&self, ranks: [Rank; 2], size: usize) -> Transport {
        let [first, second] = ranks.map(|rank| self.node_of(rank, size));
        if self.transport == "verbs" || first != second { Transport::Verbs } else { Transport::Shm }
    }

    /// How many of `what` to use. Only a device, which may be emulated, gets the quick count.
    pub fn count(&self, what: &str, quick: usize, full: usize) -> usize {
        if self.uses_device() { self.reduce(what, quick, full) } else { full }
    }

    /// How many engines, contexts or jobs to make, which is slow on a device.
    pub fn repeats(&self, what: &str) -> usize {
        if self.uses_device() { self.reduce(what, 6, 50) } else { self.reduce(what, 100, 1000) }
    }

    fn reduce(&self, what: &str, quick: usize, full: usize) -> usize {
        if self.full {
            return full;
        }
        println!("{REDUCED}{quick} of {full} {what}");
        quick
    }
}

fn number_from_harness(variable: &str) -> usize {
    let number = std::env::var(variable).ok().and_then(|text| text.parse().ok());
    number.expect("the harness sets it for each rank")
}
