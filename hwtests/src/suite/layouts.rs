//! Strided and vector transfers.

use tagwire::{Arrival, Compare, Get, Piece, Put, Signal, Stride};

use crate::case::{Case, DEFAULTS, NO_INLINE, Need, OUT_OF_ORDER, SERVICE_COPY, SHALLOW};
use crate::job::{Job, Memory, Peers};
use crate::outcome::Outcome;
use crate::pattern::{assert_holds, pattern, random};
use crate::run::Run;

pub fn cases() -> Vec<Vec<Case>> {
    vec![
        Case::new(move_their_pieces_and_end_once).under(&[DEFAULTS, SERVICE_COPY]),
        Case::new(move_their_pieces_and_end_once).needs(Need::Full).under(&[
            NO_INLINE,
            SHALLOW,
            OUT_OF_ORDER,
        ]),
    ]
}

#[derive(Debug)]
struct Layout {
    /// None for a vector.
    stride: Option<Stride>,
    pieces: Vec<Piece>,
}

impl Layout {
    fn all(many: usize) -> Vec<Self> {
        let scattered = (0..many).map(|n| [16 * (many - 1 - n), 13 * n, random(n) as usize % 14]);
        vec![
            Self::strided(3, 5, 7, 4),
            Self::strided(8, 4, 8, 8),
            Self::strided(300, 1, 0, 0),
            Self::strided(0, 5, 8, 8),
            Self::strided(8, 0, 8, 8),
            Self::strided(17_000, 2, 17_001, 17_100),
            Self::strided(8, many, 24, 8),
            Self::vector([]),
            Self::vector([[5, 5, 0], [9, 1, 0]]),
            Self::vector([[1, 1, 0], [40, 3, 20], [2, 2, 0]]),
            Self::vector([[9000, 0, 1], [7, 7, 0], [0, 400, 8500], [8600, 1, 300], [3, 3, 0]]),
            Self::vector(scattered),
        ]
    }

    fn strided(block: usize, count: usize, remote_step: usize, local_step: usize) -> Self {
        Self {
            stride: Some(Stride { block, count, remote_step, local_step }),
            ..Self::vector((0..count).map(|n| [n * remote_step, n * local_step, block]))
        }
    }

    fn vector(pieces: impl IntoIterator<Item = [usize; 3]>) -> Self {
        let piece = |[remote, local, length]: [usize; 3]| Piece { remote, local, length };
        Self { stride: None, pieces: pieces.into_iter().map(piece).collect() }
    }

    fn put<'a>(&'a self, put: Put<'a>) -> Put<'a> {
        self.stride.map_or(put.vector(&self.pieces), |stride| put.strided(stride))
    }

    fn get<'a>(&'a self, get: Get<'a>) -> Get<'a> {
        self.stride.map_or(get.vector(&self.pieces), |stride| get.strided(stride))
    }

    fn length(&self) -> usize {
        self.pieces.iter().map(|piece| piece.length).sum()
    }

    /// Enough for either side, with a margin that must stay untouched.
    fn span(&self) -> usize {
        let ends = self.pieces.iter().map(|piece| piece.remote.max(piece.local) + piece.length);
        ends.max().unwrap_or(0) + 8
    }

    fn after_put(&self, mut far: Vec<u8>, near: &[u8]) -> Vec<u8> {
        for &Piece { remote, local, length } in &self.pieces {
            far[remote..][..length].copy_from_slice(&near[local..][..length]);
        }
        far
    }

    fn after_get(&self, far: &[u8], mut near: Vec<u8>) -> Vec<u8> {
        for &Piece { remote, local, length } in &self.pieces {
            near[local..][..length].copy_from_slice(&far[remote..][..length]);
        }
        near
    }
}

/// The region has a signal word, then a part each for a plain, a signalling and a tagged put, and a get.
fn move_their_pieces_and_end_once(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    // The send queue holds 128 by default.
    let layouts = Layout::all(run.count("pieces", 140, 3000));
    let widest = layouts.iter().map(Layout::span).max().unwrap_or(0);
    let (mut arrived, mut ended) = (job.inbox.queue(0, 4)?, job.context.queue(0, 8)?);
    for memory in Memory::BOTH_PATHS {
        let (region, remotes) = job.expose(memory, 8 + 4 * widest)?;
        let near = job.region(memory, 2 * widest)?;
        for Peers { to, from } in job.self_and_ring() {
            for (number, layout) in layouts.iter().enumerate() {
                let (span, length, what) = (layout.span(), layout.length(), (memory, to, number));
                let [plain, signalling, tagged, got] = [0, 1, 2, 3].map(|part| 8 + part * span);
                let [old, new] = ["old", "new"].map(|age| move |rank| pattern((age, rank), span));
                region.store(0, 0)?;
                region.write(8, &old(job.rank).repeat(4))?;
                let bytes = new(job.rank);
                near.write(0, &bytes.repeat(2))?;
                job.barrier()?;

                let (far, source) = (&remotes[to], near.slice(0, span));
                let puts = [
                    Put::new(far.at(plain), &bytes),
                    Put::new(far.at(signalling), source).signal(Signal::add(far.at(0), 1)),
                    Put::new(far.at(tagged), source).tagged(0, 7),
                ];
                let [first, second, third] = puts.map(|put| layout.put(put));
                let get = layout.get(Get::new(far.at(got), near.slice(span, span)).tagged(0, 8));
                job.context.post(first.on_completion(0, 0))?;
                job.insist(second.on_completion(0, 1))?;
                job.insist(third.on_completion(0, 2))?;
                job.insist(get.on_completion(0, 3))?;

                let expected = layout.after_put(old(job.rank), &new(from));
                region.wait_until(0, Compare::NotEqual, 0, &mut job.context)?;
                assert_holds(&region, signalling, &expected, what);
                for kind in [(Some(Arrival::Put), 7), (Some(Arrival::Get), 8)] {
                    let event = arrived.wait(&mut job.context)?;
                    assert_eq!(((event.arrival(), event.tag), event.length), (kind, length));
                    assert_holds(&region, tagged, &expected, what);
                }
                let mut ends = [0; 4];
                for _ in 0..4 {
                    let event = ended.wait(&mut job.context)?;
                    assert_eq!((event.result(), event.length), (Ok(()), length), "{what:?}");
                    ends[event.user_data as usize] += 1;
                    if event.user_data == 3 {
                        assert_holds(&near, span, &layout.after_get(&old(to), bytes.clone()), what);
                    }
                }
                job.settle()?;
                job.poll()?;
                assert_holds(&region, plain, &[expected.repeat(3), old(job.rank)].concat(), what);
                let once = (ends, region.load(0)?, arrived.pop(), ended.pop());
                assert_eq!(once, ([1; 4], 1, None, None), "{what:?}");
            }
        }
    }
    Ok(job.barrier()?)
}
