//! The ranks of a job, and what has become of them.

mod liveness;

use std::collections::VecDeque;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize};
use std::sync::{Mutex, OnceLock};

use borsh::{BorshDeserialize, BorshSerialize};
pub(crate) use liveness::{Liveness, News};

use crate::process::lock;
use crate::{Error, Rank, Result};

/// How a rank stopped being part of the job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub(crate) enum Fate {
    /// It dropped its engine after this many barriers and allgathers.
    Left {
        collectives: u64,
    },
    /// It was found gone with no sign of a failure. Its own word, or a neighbour's, may follow.
    Vanished,
    Died,
    EndedJob {
        status: i32,
    },
}

pub(crate) struct Peer {
    pub node: u32,
    pub is_near: bool,
    /// Known for a process of this node and process namespace.
    pub pid: Option<u32>,
    state: AtomicU8,
}

const PRESENT: u8 = 0;
const LEFT: u8 = 1;
const DEAD: u8 = 2;

impl Peer {
    pub(crate) fn new(node: u32, is_near: bool, pid: Option<u32>) -> Self {
        Self { node, is_near, pid, state: AtomicU8::new(PRESENT) }
    }
}

pub(crate) struct Job {
    pub rank: Rank,
    pub peers: Box<[Peer]>,
    /// The first rank known to have given up on collectives, and why.
    pub abandoned: OnceLock<(Rank, String)>,
    gone: AtomicUsize,
    /// Whether [`Self::take_alarm`] has an error, so that waits need no lock to find out.
    is_alarmed: AtomicBool,
    news: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    ended: Option<Error>,
    /// The status with which another rank has ended the job, and who wants to know.
    heard: Option<i32>,
    listener: Option<fn(i32)>,
    deaths: Vec<Rank>,
    acknowledged: usize,
    /// The rank that left after the fewest collectives, and how many.
    first_leaver: Option<(u64, Rank)>,
    /// Failures that belong to no call.
    notices: VecDeque<Error>,
}

impl Job {
    pub(crate) fn new(rank: Rank, peers: Box<[Peer]>) -> Self {
        let (abandoned, gone, is_alarmed, news) = Default::default();
        Self { rank, peers, abandoned, gone, is_alarmed, news }
    }

    #[inline]
    pub(crate) fn size(&self) -> usize {
        self.peers.len()
    }

    #[inline]
    pub(crate) fn peer(&self, rank: Rank) -> Result<&Peer> {
        self.peers.get(rank).ok_or_else(|| Error::UnknownRank { rank, size: self.size() })
    }

    #[inline]
    pub(crate) fn require_present(&self, rank: Rank) -> Result<()> {
        match self.peer(rank)?.state.load(Acquire) {
            PRESENT => Ok(()),
            LEFT => self.require_running().and(Err(Error::PeerLeft { rank })),
            _ => self.require_running().and(Err(Error::PeerDead { rank })),
        }
    }

    pub(crate) fn require_running(&self) -> Result<()> {
        lock(&self.news).ended.clone().map_or(Ok(()), Err)
    }

    /// Fails if some rank can never take part in the collective of this number, counted from 1.
    #[inline]
    pub(crate) fn require_all_for(&self, collective: u64) -> Result<()> {
        if self.gone.load(Acquire) == 0 && self.abandoned.get().is_none() {
            return Ok(());
        }
        let news = lock(&self.news);
        match (&news.ended, news.deaths.first(), news.first_leaver) {
            (Some(ended), ..) => Err(ended.clone()),
            (_, Some(&rank), _) => Err(Error::PeerDead { rank }),
            (.., Some((done, rank))) if done < collective => Err(Error::PeerLeft { rank }),
            _ => self
                .abandoned
                .get()
                .cloned()
                .map_or(Ok(()), |(rank, reason)| Err(Error::ConnectionFailed { rank, reason })),
        }
    }

    /// Fails if there were other ranks and all are gone.
    pub(crate) fn require_company(&self) -> Result<()> {
        let is_alone = self.size() > 1 && self.gone.load(Acquire) >= self.size() - 1;
        if is_alone { self.require_present((self.rank + 1) % self.size()) } else { Ok(()) }
    }

    pub(crate) fn record(&self, rank: Rank, fate: Fate) {
        self.change(|news| {
            match fate {
                Fate::Left { collectives } => {
                    let leaver = (collectives, rank);
                    news.first_leaver =
                        Some(news.first_leaver.map_or(leaver, |first| first.min(leaver)));
                }
                Fate::Vanished => {}
                Fate::Died => news.deaths.push(rank),
                Fate::EndedJob { status } => {
                    news.ended.get_or_insert(Error::JobEnded { rank, status });
                    news.heard.get_or_insert(status);
                    news.listener.take().inspect(|listener| listener(status));
                }
            }
            let state = if fate == Fate::Died { DEAD } else { LEFT };
            if self.peers[rank].state.swap(state, Release) == PRESENT {
                self.gone.fetch_add(1, Release);
            }
        });
    }

    /// The status with which another rank has ended the job.
    pub(crate) fn heard_end(&self) -> Option<i32> {
        lock(&self.news).heard
    }

    /// Calls `listener` with that status once it is known. It must not use the engine.
    pub(crate) fn listen_for_end(&self, listener: fn(i32)) {
        self.change(|news| match news.heard {
            Some(status) => listener(status),
            None => news.listener = Some(listener),
        });
    }

    /// Fails every later call of this rank with `error`, unless the job has ended already.
    pub(crate) fn end(&self, error: Error) {
        self.change(|news| {
            news.ended.get_or_insert(error);
        });
    }

    /// Has the next wait or progress call return `error`, once.
    pub(crate) fn notify(&self, error: Error) {
        const MOST_NOTICES: usize = 64;
        self.change(|news| {
            news.notices.extend((news.notices.len() < MOST_NOTICES).then_some(error))
        });
    }

    pub(crate) fn acknowledge_deaths(&self) -> Vec<Rank> {
        self.change(|news| {
            news.acknowledged = news.deaths.len();
            news.deaths.clone()
        })
    }

    #[inline(always)]
    pub(crate) fn is_alarmed(&self) -> bool {
        self.is_alarmed.load(Acquire)
    }

    /// The end of the job, a notice, or a death that has not been acknowledged.
    #[inline]
    pub(crate) fn take_alarm(&self) -> Result<()> {
        if !self.is_alarmed() {
            return Ok(());
        }
        self.change(|news| {
            let death = news.deaths.get(news.acknowledged).map(|&rank| Error::PeerDead { rank });
            news.ended.clone().or_else(|| news.notices.pop_front()).or(death).map_or(Ok(()), Err)
        })
    }

    #[cold]
    fn change<T>(&self, change: impl FnOnce(&mut Known) -> T) -> T {
        let mut news = lock(&self.news);
        let result = change(&mut news);
        let is_alarmed = news.ended.is_some()
            || news.deaths.len() > news.acknowledged
            || !news.notices.is_empty();
        self.is_alarmed.store(is_alarmed, Release);
        result
    }
}
