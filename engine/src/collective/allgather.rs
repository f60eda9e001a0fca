//! Bruck's allgather, for parts of any length.
//!
//! A rank holds the parts of itself and the ranks below it, and doubles them in each round. A round's
//! message is its length and then the parts, and goes chunk by chunk through the round's buffer.

use super::MAX_GATHERED;
use super::round::{CHUNK, Count, Rounds};
use crate::oob::encode;
use crate::wait::Poll;
use crate::{Error, Result};

const LENGTH: usize = size_of::<u64>();

pub(super) struct Allgather {
    /// Ours, then that of the rank below, and so on.
    parts: Vec<Vec<u8>>,
    round: usize,
    exchange: Option<Exchange>,
}

#[derive(Default)]
struct Exchange {
    outgoing: Vec<u8>,
    sent: usize,
    incoming: Vec<u8>,
    received: usize,
    owes_receipt: bool,
}

impl Allgather {
    pub(super) fn new(mine: &[u8]) -> Self {
        Self { parts: vec![mine.to_vec()], round: 0, exchange: None }
    }

    pub(super) fn step(&mut self, rounds: &mut Rounds) -> Result<Poll<Vec<Vec<u8>>>> {
        let (rank, size) = rounds.place();
        if self.round == rounds.rounds.len() {
            let in_rank_order = || {
                self.parts.reverse();
                self.parts.rotate_right((rank + 1) % size);
                std::mem::take(&mut self.parts)
            };
            return Ok(rounds.is_quiet().then(in_rank_order).into());
        }
        let exchange = self.exchange.get_or_insert_with(|| {
            let parts = encode(&&self.parts[..self.parts.len().min(size - self.parts.len())]);
            Exchange {
                outgoing: [&((LENGTH + parts.len()) as u64).to_le_bytes(), &parts[..]].concat(),
                ..Default::default()
            }
        });
        let advanced = exchange.send(rounds, self.round)? | exchange.receive(rounds, self.round)?;
        if exchange.is_finished() {
            let parts = borsh::from_slice::<Vec<Vec<u8>>>(&exchange.incoming[LENGTH..]);
            self.parts
                .extend(parts.map_err(|_| Error::Misuse("an allgather's buffer was overwritten"))?);
            let total = self.parts.iter().map(Vec::len).sum();
            Error::check_limit("the size of the allgather", total, MAX_GATHERED)?;
            (self.round, self.exchange) = (self.round + 1, None);
            return self.step(rounds);
        }
        Ok(if advanced { Poll::Advanced } else { Poll::Idle })
    }
}

impl Exchange {
    fn is_finished(&self) -> bool {
        self.sent == self.outgoing.len() && self.has_all() && !self.owes_receipt
    }

    fn has_all(&self) -> bool {
        self.received > 0 && self.received == self.incoming.len()
    }

    fn send(&mut self, rounds: &mut Rounds, round: usize) -> Result<bool> {
        let chunk = &self.outgoing[self.sent..self.outgoing.len().min(self.sent + CHUNK)];
        let before = rounds.rounds[round].chunks_sent;
        let is_sent = !chunk.is_empty()
            && rounds.has_reached(round, Count::Emptied, before)?
            && rounds.tell(round, Count::Filled, before + 1, chunk)?;
        if is_sent {
            rounds.rounds[round].chunks_sent += 1;
            self.sent += chunk.len();
        }
        Ok(is_sent)
    }

    fn receive(&mut self, rounds: &mut Rounds, round: usize) -> Result<bool> {
        let before = rounds.rounds[round].chunks_received;
        if self.owes_receipt {
            // The sender does not wait for the last receipt, and may have left.
            self.owes_receipt = match rounds.tell(round, Count::Emptied, before, &[]) {
                Err(Error::PeerLeft { .. } | Error::StaleHandle { .. }) => false,
                is_told => !is_told?,
            };
            return Ok(!self.owes_receipt);
        }
        if self.has_all() || !rounds.has_reached(round, Count::Filled, before + 1)? {
            return Ok(false);
        }
        if self.received == 0 {
            let mut length = [0; LENGTH];
            rounds.read(round, 0, &mut length)?;
            let length = (u64::from_le_bytes(length) as usize).max(LENGTH);
            Error::check_limit("the size of the allgather", length, 2 * MAX_GATHERED)?;
            self.incoming = vec![0; length];
        }
        let end = self.incoming.len().min(self.received + CHUNK);
        rounds.read(round, 0, &mut self.incoming[self.received..end])?;
        rounds.rounds[round].chunks_received += 1;
        (self.received, self.owes_receipt) = (end, true);
        Ok(true)
    }
}
