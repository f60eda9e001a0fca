//! Two nodes: node 0 chooses the cases and prints, and node 1 follows its orders.

use std::net::SocketAddr;
use std::time::Duration;

use borsh::{BorshDeserialize, BorshSerialize};
use tagwire::{Bootstrap, Rank, Rendezvous};

use super::ranks::{Order, Ranks, Report};
use crate::outcome::Outcome;
use crate::run::Run;
use crate::suite;

#[derive(BorshSerialize, BorshDeserialize)]
enum Message {
    Start(Order),
    End { has_passed: bool },
}

/// Node 1, as node 0 sees it.
pub struct Follower(Link);

impl Follower {
    pub fn accept(run: &Run) -> Outcome<Self> {
        Link::meet(run, 0).map(Self)
    }

    pub fn start(&mut self, order: Order) -> Outcome {
        self.0.swap(&Message::Start(order))
    }

    pub fn finish(&mut self) -> Outcome<Vec<Report>> {
        self.0.swap(&())
    }

    pub fn dismiss(mut self, has_passed: bool) -> Outcome {
        self.0.swap(&Message::End { has_passed })
    }
}

/// Returns whether every case passed.
pub fn follow(run: &Run) -> Outcome<bool> {
    let mut leader = Link::meet(run, 1)?;
    loop {
        match leader.swap(&())? {
            Message::Start(order) => {
                let case = suite::find(&order.case)?;
                leader.swap::<()>(&Ranks::start(run, &case, &order)?.finish()?)?;
            }
            Message::End { has_passed } => return Ok(has_passed),
        }
    }
}

/// Orders carry the jobs' tokens, so the link admits only the holder of its own.
struct Link(Rendezvous);

impl Link {
    /// Longer than any case's deadline.
    const PATIENCE: Duration = Duration::from_hours(1);

    fn meet(run: &Run, node: Rank) -> Outcome<Self> {
        let place = SocketAddr::from((run.address.ok_or("two nodes need --address")?, run.port));
        let token =
            std::env::var("TAGWIRE_TOKEN").map_err(|_| "two nodes need the same TAGWIRE_TOKEN")?;
        Ok(Self(Rendezvous::new(node, 2, &place.to_string(), &token, Self::PATIENCE)?))
    }

    /// Gives the other node `ours`, and returns what it gave.
    fn swap<T: BorshDeserialize>(&mut self, ours: &impl BorshSerialize) -> Outcome<T> {
        let both = self
            .0
            .allgather(&borsh::to_vec(ours)?)
            .map_err(|error| format!("lost the other node: {error}"))?;
        Ok(borsh::from_slice(&both[1 - self.0.rank()])?)
    }
}
