//! The express path of a persistent request. Its path, rights, ranges and addresses are settled when
//! it is built, so a start looks only at what can change: the gate, the region's life, and room.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::require;
use crate::clock::turn;
use crate::context::connection::{Connection, InPlace, Pending};
use crate::device::work::Segment;
use crate::engine::Core;
use crate::memory::{Memory, View, Word};
use crate::operation::plan::{Ending, Far, Held, Landing, Near, Plan, Transfer, WordStep};
use crate::operation::{Width, WordOp};
use crate::region::Path;
use crate::request::Slot;
use crate::transport::verbs::{Local, Pinned, RemoteAddress, Verb, Work};
use crate::transport::{Immediate, Record};
use crate::{Context, Rank};

/// With a tag of its own, which is cheaper to test than one hidden in a field.
#[repr(u8)]
pub(in crate::context) enum Route {
    Copy(Copying),
    CopyThenWord(Copying, Mapped, WordOp),
    CopyThenNotice(Copying, Notice),
    Message(Notice),
    /// The usual atomic: on 64 bits, with its result only in the status.
    Word(Mapped, WordOp),
    Atomic {
        word: Mapped,
        op: WordOp,
        width: Width,
        result: Option<View>,
    },
    Write(ByNic),
    WriteThenWord(ByNic, WordOp, RemoteAddress),
    WriteWithNotice(ByNic, Record, Immediate),
    Read(ByNic),
    NicAtomic(Verb, RemoteAddress, Ending),
    /// It has none.
    General,
}

/// Bytes of a peer's mapped region.
pub(in crate::context) struct Mapped {
    bytes: View,
    /// It holds `id` while the region lives.
    slot: Word,
    id: u64,
}

pub(in crate::context) struct Copying {
    far: Mapped,
    to: View,
    from: View,
}

pub(in crate::context) struct Notice {
    rank: Rank,
    record: Record,
    payload: Box<[u8]>,
}

/// A transfer in one work request.
pub(in crate::context) struct ByNic {
    near: View,
    region: Registered,
    remote: RemoteAddress,
    ending: Ending,
}

/// None for bytes that were borrowed.
type Registered = Option<(Arc<Pinned>, Segment)>;

impl Route {
    pub(in crate::context) fn new(plan: &Plan<'_>, core: &Core) -> Self {
        Self::find(plan, core).unwrap_or(Self::General)
    }

    fn find(plan: &Plan<'_>, core: &Core) -> Option<Self> {
        let (rank, ending) = (plan.rank, plan.completion?);
        let notice =
            plan.notice.map(|record| Notice { rank, record, payload: (*plan.payload).into() });
        let Some(transfer) = &plan.transfer else {
            return match &plan.word {
                Some(step) => Self::atomic(step, ending),
                None => notice.filter(|_| core.shares_memory_with(rank)).map(Self::Message),
            };
        };
        let is_ordered = |step: &WordStep<'_>| {
            let remotes = [&step.far.remote, &transfer.far.remote];
            step.path() == transfer.far.remote.data_path
                && remotes.iter().all(|far| far.keeps_order)
        };
        require(transfer.piece.length == transfer.length && plan.word.iter().all(is_ordered))?;
        let (near, region) = near_side(transfer)?;
        if transfer.far.remote.data_path == Path::Nic {
            let write = ByNic { near, region, remote: transfer.address(), ending };
            return match (&plan.word, plan.notice) {
                (None, None) if transfer.is_get() => Some(Self::Read(write)),
                _ if transfer.is_get() => None,
                (None, None) => Some(Self::Write(write)),
                (Some(step), _) => Some(Self::WriteThenWord(write, step.op, step.far.address())),
                (_, Some(record)) => {
                    Some(Self::WriteWithNotice(write, record, record.to_immediate()?))
                }
            };
        }
        let far = Mapped::new(&transfer.far, transfer.piece.remote, transfer.length)?;
        let bytes = far.bytes.clone();
        let (to, from) = if transfer.is_get() { (near, bytes) } else { (bytes, near) };
        let copy = Copying { far, to, from };
        Some(match (&plan.word, notice) {
            (Some(step), _) => Self::CopyThenWord(copy, Mapped::new(&step.far, 0, 8)?, step.op),
            (_, Some(notice)) => Self::CopyThenNotice(copy, notice),
            _ => Self::Copy(copy),
        })
    }

    fn atomic(step: &WordStep<'_>, ending: Ending) -> Option<Self> {
        let &WordStep { ref far, op, width, ref result, is_fetching } = step;
        match step.path() {
            Path::Nic if is_fetching && result.is_none() => {
                Some(Self::NicAtomic(op.verb()?, far.address(), ending))
            }
            Path::Mapped if width == Width::Wide && result.is_none() => {
                Some(Self::Word(Mapped::new(far, 0, 8)?, op))
            }
            Path::Mapped => {
                let result = match result {
                    Some(Landing::Region(held)) => Some(view(held)?),
                    _ => None,
                };
                Some(Self::Atomic { word: Mapped::new(far, 0, width as usize)?, op, width, result })
            }
            _ => None,
        }
    }
}

fn view(held: &Held<'_>) -> Option<View> {
    View::of(&held.pinned.memory).range(held.offset, held.length)
}

fn near_side(transfer: &Transfer<'_>) -> Option<(View, Registered)> {
    let (offset, length) = (transfer.piece.local, transfer.length);
    let (all, region) = match &transfer.near {
        Near::FromBytes(bytes) => (View::of(&Arc::new(Memory::from_vec(bytes.to_vec()))), None),
        Near::FromRegion(held) | Near::Into(Landing::Region(held)) => {
            let segment = held.pinned.segment(held.offset + offset, length);
            (view(held)?, Some((Arc::clone(&held.pinned), segment)))
        }
        Near::Into(Landing::Caller(_)) => return None,
    };
    Some((all.range(offset, length)?, region))
}

impl Mapped {
    fn new(far: &Far<'_>, offset: usize, length: usize) -> Option<Self> {
        let Far { remote, offset: start } = far;
        let bytes = remote.mapping.range(start + offset, length).filter(|_| remote.is_mapped())?;
        Some(Self { bytes, slot: remote.slot.clone(), id: remote.id.0 })
    }

    #[inline(always)]
    fn require_alive(&self) -> Option<()> {
        require(self.slot.load(Relaxed) == self.id)
    }
}

impl Copying {
    #[inline(always)]
    fn run(&self) {
        self.to.bytes().copy_from(self.from.bytes().into());
    }
}

impl Context {
    /// Starts the request of this slot, or does nothing.
    #[inline(always)]
    pub(in crate::context) fn follow<const BATCH: bool>(
        &mut self,
        route: &Route,
        slot: &Slot,
    ) -> Option<()> {
        turn::offer();
        require(self.gate.load() == self.resources.key)?;
        let mut value = 0;
        match route {
            Route::Copy(copy) => {
                copy.far.require_alive()?;
                copy.run();
            }
            Route::CopyThenWord(copy, signal, op) => {
                copy.far.require_alive().and(signal.require_alive())?;
                let word = signal.bytes.bytes().word(0)?;
                copy.run();
                op.apply(word);
            }
            Route::CopyThenNotice(copy, Notice { rank, record, payload }) => {
                copy.far.require_alive()?;
                self.notify_mapped(*rank, *record, payload, || copy.run())?;
            }
            Route::Message(Notice { rank, record, payload }) => {
                self.notify_mapped(*rank, *record, payload, || {})?;
            }
            Route::Word(word, op) => {
                word.require_alive()?;
                value = op.apply(word.bytes.bytes().word(0)?);
            }
            Route::Atomic { word, op, width, result } => {
                word.require_alive()?;
                value = op.apply_at(word.bytes.bytes(), 0, *width)?;
                result.iter().for_each(|to| to.bytes().copy_from(value.to_ne_bytes()[..].into()));
            }
            Route::General => return None,
            // The device's completion is seen only in a later poll.
            _ => return self.follow_by_nic::<BATCH>(route).map(|()| slot.activate()),
        }
        turn::note_work();
        slot.succeed(value);
        Some(())
    }

    #[inline(always)]
    fn follow_by_nic<const BATCH: bool>(&mut self, route: &Route) -> Option<()> {
        match route {
            Route::Write(write) => {
                self.connected_to(&write.ending)?.write::<BATCH>(write, None, None)
            }
            Route::WriteWithNotice(write, record, immediate) => {
                let notice = Some((*record, *immediate));
                self.connected_to(&write.ending)?.write::<BATCH>(write, notice, None)
            }
            Route::WriteThenWord(write, op, remote) => {
                let connection = self.connected_to(&write.ending)?;
                let (WordOp::Add(value) | WordOp::Set(value)) = *op else { return None };
                let queue = connection.main.queue.as_ref()?;
                let bytes = value.to_ne_bytes();
                let (verb, local) = match op {
                    WordOp::Add(_) => (Verb::FetchAdd(value), queue.discard()),
                    _ if queue.inline_limit() >= 8 => {
                        (Verb::Write, Local::Inline(bytes[..].into()))
                    }
                    _ => return None,
                };
                connection.write::<BATCH>(write, None, Some(Work { verb, local, remote: *remote }))
            }
            Route::Read(read) => {
                let connection = self.connected_to(&read.ending)?;
                require(connection.main.queue.as_ref()?.admits_signalled(1))?;
                let local = connection.hold(read)?;
                let work = Work { verb: Verb::Read, local, remote: read.remote };
                let pending = Pending { completion: Some(read.ending), ..Pending::new(0) };
                connection.fetch::<BATCH>(work, Some(pending))
            }
            // Apart, so that the usual verb is as constant here as it is in a fresh post.
            &Route::NicAtomic(Verb::FetchAdd(value), remote, ref ending) => self
                .connected_to(ending)?
                .fetch_value::<BATCH>(Verb::FetchAdd(value), remote, Some(*ending)),
            &Route::NicAtomic(verb, remote, ref ending) => {
                self.connected_to(ending)?.fetch_value::<BATCH>(verb, remote, Some(*ending))
            }
            _ => None,
        }
    }

    #[inline(always)]
    fn connected_to(&mut self, ending: &Ending) -> Option<&mut Connection> {
        self.connections.get_mut(ending.event.rank)?.as_deref_mut()
    }
}

impl Connection {
    /// Keeps the region for the next work request, if one is enough.
    #[inline(always)]
    fn hold(&mut self, transfer: &ByNic) -> Option<Local<'static>> {
        let (queue, (pinned, segment)) = (self.main.queue.as_ref()?, transfer.region.as_ref()?);
        require(transfer.near.bytes().len() <= queue.max_chunk())?;
        self.holds.keep(pinned, queue.posted() + 1);
        Some(Local::Registered(*segment))
    }

    #[inline(always)]
    fn write<const BATCH: bool>(
        &mut self,
        write: &ByNic,
        notice: Option<(Record, Immediate)>,
        word: Option<Work<'_>>,
    ) -> Option<()> {
        let (queue, from) = (self.main.queue.as_ref()?, write.near.bytes());
        require(queue.admits_signalled(1 + u64::from(word.is_some())))?;
        let is_inline = from.len() <= queue.inline_limit();
        if let Some((record, _)) = notice {
            require(self.targets.accepts(record) && self.main.outlet.as_mut()?.has_credit(0))?;
        }
        let local = if is_inline { Local::Inline(from.into()) } else { self.hold(write)? };
        let (queue, mut verb) = (self.main.queue.as_mut()?, Verb::Write);
        if let Some((_, immediate)) = notice {
            self.main.outlet.as_mut()?.ring.skip();
            verb = Verb::Notify(immediate);
        }
        let data = Work { verb, local, remote: write.remote };
        require(match word {
            None => queue.send::<BATCH>(None, data, true),
            Some(word) => queue.send::<BATCH>(Some(data), word, true),
        })?;
        self.main
            .pending
            .add(|| Pending { completion: Some(write.ending), ..Pending::new(queue.posted()) });
        Some(())
    }
}
