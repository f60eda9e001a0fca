//! The engine: one rank of a job.

mod core;
mod membership;
mod start;

use std::ptr::NonNull;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use self::core::Core;
pub(crate) use membership::Membership;
pub(crate) use start::{Newcomer, Seams, Site};

use crate::bootstrap::{Launcher, home};
use crate::clock::{Backoff, SystemClock};
use crate::collective::Collectives;
use crate::completion::refuse_in_handler;
use crate::device::{Ibverbs, Provider};
use crate::job::Fate;
use crate::memory::Memory;
use crate::oob::Sockets;
use crate::process::{self, lock};
use crate::region::Import;
use crate::tool::{Call, Registration, Tools};
use crate::transport::verbs::Nic;
use crate::wait::Poll;
use crate::{
    Bootstrap, Context, DeviceInfo, Error, Handle, Inbox, MAX_RANKS, NicInfo, Opcode, Rank,
    Refused, Region, RegionOptions, Remote, Request, Result, Settings, SharedContext, SharedPages,
    Transport, Wait,
};

/// The RDMA devices of this machine, usable or not.
pub fn devices() -> Result<Vec<DeviceInfo>> {
    Ibverbs.devices().map_err(Error::system("list RDMA devices"))
}

/// Opens and tests the device that an engine with these settings would use for verbs.
pub fn probe(settings: &Settings) -> Result<NicInfo> {
    settings.validate()?;
    Ok(Nic::open(&Ibverbs, settings, None, &SystemClock)?.info)
}

/// One rank of a job. It owns the device, the regions and the table of peers.
///
/// It is cheap to clone and can be shared between threads; a process may hold several. The rank
/// leaves the job, without waiting for the others, when the last clone and the last [`Context`] are
/// dropped. A process that ends before that, or drops them in a panic, counts as dead.
#[derive(Clone)]
pub struct Engine {
    membership: Arc<Membership>,
}

impl Engine {
    /// Joins the job that the environment describes, with the settings found there.
    pub fn start() -> Result<Self> {
        Self::start_with(Settings::from_env()?)
    }

    /// Joins the job that the environment describes: that of `tagwire run` or its four variables, or
    /// else of `mpiexec`, `mpirun` or `srun`. With no launcher it is a job of one rank; under one
    /// that it cannot talk to, it fails.
    ///
    /// All ranks must start their engines in the same order.
    pub fn start_with(settings: Settings) -> Result<Self> {
        settings.validate()?;
        let (engine, launcher) =
            Launcher::start(&settings, |job| Self::join(job, settings.clone()))?;
        engine.membership.launcher.get_or_init(|| launcher).watch(&engine.core().job);
        Ok(engine)
    }

    /// Joins the job that `bootstrap` describes. Every rank of it must call this.
    pub fn join(bootstrap: &mut dyn Bootstrap, settings: Settings) -> Result<Self> {
        settings.validate()?;
        let (rank, size, home) = (bootstrap.rank(), bootstrap.size(), bootstrap.home());
        Error::check_limit("the number of ranks", size, MAX_RANKS)?;
        if rank >= size {
            return Err(Error::UnknownRank { rank, size });
        }
        let mut allgather = |mine: Vec<u8>| {
            let all = bootstrap.allgather(&mine)?;
            let is_whole = all.len() == size && all[rank] == mine;
            is_whole.then_some(all).ok_or(Error::Misuse(
                "the bootstrap's allgather must return each rank's bytes, in rank order",
            ))
        };
        let site = Site::of_this_process()?;
        let home = match size {
            1 => home,
            _ => home::agree(rank, site.node, home, settings.interface.as_deref(), &mut allgather)?,
        };
        let seams = Seams {
            provider: Box::new(Ibverbs),
            clock: Arc::new(SystemClock),
            oob: Box::new(Sockets::listen(rank, home)?),
            site,
            home,
            salt: u64::from_ne_bytes(process::random()?),
        };
        Self::join_through(seams, rank, settings, allgather)
    }

    pub(crate) fn join_through<All: AsRef<[Vec<u8>]>>(
        seams: Seams,
        rank: Rank,
        settings: Settings,
        mut allgather: impl FnMut(Vec<u8>) -> Result<All>,
    ) -> Result<Self> {
        let newcomer = Newcomer { rank, settings, seams };
        let greetings = allgather(newcomer.greeting())?;
        let mut equipped = newcomer.equip(greetings.as_ref())?;
        let dismissal = equipped.dismissal();
        let registrations = equipped.start_tools(crate::profile::start);
        let reports = allgather(equipped.report());
        let (core, collectives, service) =
            equipped.finish(reports.as_ref().map(All::as_ref).map_err(Error::clone))?;
        let membership = Arc::new(Membership::start(core, collectives, service)?);
        // Not before: they hold the engine, and only leaving lets go of them.
        registrations.into_iter().flatten().for_each(Registration::keep);
        dismissal.cancel();
        Ok(Self { membership })
    }

    #[inline]
    fn core(&self) -> &Arc<Core> {
        &self.membership.core
    }

    /// This rank.
    #[inline]
    pub fn rank(&self) -> Rank {
        self.core().job.rank
    }

    /// The number of ranks in the job.
    #[inline]
    pub fn size(&self) -> usize {
        self.core().job.size()
    }

    /// The settings in force.
    pub fn settings(&self) -> &Settings {
        self.core().current.get()
    }

    /// A new tool's access to this engine's variables and events.
    pub fn tools(&self) -> Tools {
        Tools::new(self.core())
    }

    /// Whether `rank` runs on this node, whatever the transport.
    pub fn is_same_node(&self, rank: Rank) -> Result<bool> {
        self.core().job.peer(rank).map(|peer| peer.is_near)
    }

    /// What carries data to `rank`: [`Transport::Shm`] or [`Transport::Verbs`].
    pub fn transport_to(&self, rank: Rank) -> Result<Transport> {
        self.core().job.peer(rank)?;
        Ok(if self.core().shares_memory_with(rank) { Transport::Shm } else { Transport::Verbs })
    }

    /// The port in use, if the job needs a device.
    pub fn nic(&self) -> Option<&NicInfo> {
        self.core().nic.as_ref().map(|nic| &nic.info)
    }

    /// Whether the job's 64-bit atomics are done by the owner's NIC rather than by CPUs.
    pub fn uses_nic_atomics(&self) -> bool {
        self.core().uses_nic_atomics()
    }

    /// Whether the job has mlx5's masked atomics. Then swap, and, or and xor are one work request each,
    /// and so are all 32-bit atomics unless the setting `nic_atomics32` is off.
    pub fn uses_masked_atomics(&self) -> bool {
        self.core().uses_masked_atomics()
    }

    /// Why the job has no masked atomics, unless it has.
    pub fn why_no_masked_atomics(&self) -> Option<&str> {
        self.core().why_no_masked_atomics()
    }

    /// A new context that sends its notifications to inbox 0. No other rank takes part.
    pub fn context(&self) -> Result<Context> {
        self.context_for(0)
    }

    /// A new context that sends its notifications to each peer's inbox of this number, and drains ours.
    pub fn context_for(&self, inbox: usize) -> Result<Context> {
        Call::UseEngine.permit()?;
        let mut context = Context::for_user(self.core(), inbox)?;
        context.membership = Some(self.membership.clone());
        Ok(context)
    }

    /// Hands a context to the progress thread, which finishes its operations while the caller
    /// computes. The setting `progress` must ask for that thread.
    pub fn share(&self, context: Context) -> Result<SharedContext, Refused<Box<Context>>> {
        let error = match (&self.membership.progress, self.core().require_unforked()) {
            (_, Err(error)) => error,
            _ if context.core().key != self.core().key => {
                Error::Misuse("the context belongs to another engine")
            }
            (None, _) => {
                Error::Misuse("there is no progress thread; set `progress` to spin or sleep")
            }
            (Some(thread), _) => return Ok(thread.share(context)),
        };
        Err(Refused { error, value: Box::new(context) })
    }

    /// One of this rank's inboxes.
    pub fn inbox(&self, number: usize) -> Result<Inbox> {
        Inbox::new(self.core(), number)
    }

    /// A zeroed, page-aligned region with all rights. The node's other ranks can map it.
    pub fn allocate(&self, length: usize) -> Result<Region> {
        self.allocate_with(length, RegionOptions::default())
    }

    /// A zeroed, page-aligned region.
    pub fn allocate_with(&self, length: usize, options: RegionOptions) -> Result<Region> {
        Region::allocate(self.core(), length, options)
    }

    /// Exposes the caller's bytes where they lie. [`Region::deregister`] gives them back.
    ///
    /// With a device, on Linux before 5.12, the pages that hold them are missing in a forked child.
    pub fn register(
        &self,
        bytes: Vec<u8>,
        options: RegionOptions,
    ) -> Result<Region, Refused<Vec<u8>>> {
        if let Err(error) = Call::UseEngine.permit() {
            return Err(Refused { error, value: bytes });
        }
        let memory = Arc::new(Memory::from_vec(bytes));
        Region::expose(self.core(), &memory, options).map_err(|error| Refused {
            error,
            value: Arc::into_inner(memory).and_then(Memory::into_vec).unwrap_or_default(),
        })
    }

    /// Exposes any memory of this process.
    ///
    /// # Safety
    /// The bytes must stay mapped and writable until [`Region::deregister`] succeeds, or for good if
    /// the region is only dropped. Meanwhile they may be used only as [`Region::as_ptr`] allows.
    #[allow(unsafe_code)]
    pub unsafe fn register_raw(
        &self,
        bytes: NonNull<[u8]>,
        options: RegionOptions,
    ) -> Result<Region> {
        Call::UseEngine.permit()?;
        // SAFETY: the caller vouches for the bytes for as long as anything can hold the memory.
        let memory = unsafe { Memory::borrowed(bytes.cast(), bytes.len()) };
        Region::expose(self.core(), &Arc::new(memory), options)
    }

    /// Exposes pages that have been [adopted](SharedPages::adopt). The node's other ranks can map them.
    pub fn register_shared(&self, pages: &SharedPages, options: RegionOptions) -> Result<Region> {
        Call::UseEngine.permit()?;
        Region::expose(self.core(), &pages.0, options)
    }

    /// The handle of this rank's region that holds all `length` bytes at `pointer`, and their offset
    /// in it. Of several, it is the one that starts last, and then the shortest.
    pub fn region_at<T: ?Sized>(
        &self,
        pointer: *const T,
        length: usize,
    ) -> Result<Option<(Handle, usize)>> {
        self.core().require_unforked()?;
        Ok(self.core().regions.holding(pointer.addr(), length))
    }

    /// Makes a region of any rank, this one included, usable in operations.
    ///
    /// Across verbs this is a local check. Within a node the first import of a region waits for the
    /// owner's service thread, which a handler may do too, and fails if the region is gone.
    pub fn import(&self, handle: Handle) -> Result<Remote> {
        self.import_within(handle, Duration::MAX)
    }

    /// As [`Self::import`], but gives up with [`Error::TimedOut`] after `timeout`.
    pub fn import_within(&self, handle: Handle, timeout: Duration) -> Result<Remote> {
        Call::UseEngine.permit()?;
        let core = self.core();
        let mut import = Import::new(core, handle)?;
        let mut backoff = Backoff::new(Some(timeout));
        loop {
            match import.step(core)? {
                Some(remote) => return Ok(remote),
                None => backoff.pause(&*core.clock, false)?,
            }
            core.serve_requests();
        }
    }

    /// Every rank calls this with a region, and gets all of them imported, in rank order. It is an
    /// allgather, the imports and a barrier; after a timeout or a wake it cannot be repeated.
    pub fn exchange<'a>(&self, region: &Region, wait: impl Into<Wait<'a>>) -> Result<Vec<Remote>> {
        let (mut wait, mine) = (wait.into(), region.handle().to_bytes());
        let handles = self.collective(&mut wait, (Opcode::Allgather, mine.len()), |all| {
            all.step_allgather(&mine)
        })?;
        let remotes =
            handles.iter().map(|handle| self.import(Handle::from_bytes(handle)?)).collect();
        // No rank may drop its region before the others have imported it.
        self.collective(&mut wait, (Opcode::Barrier, 0), Collectives::step_barrier).and(remotes)
    }

    /// Returns once every rank has called it. It flushes nothing: flush first to publish puts.
    ///
    /// All ranks make their barriers and allgathers in the same order. After [`Error::TimedOut`] or
    /// [`Error::Woken`], call again to go on with the same barrier.
    #[inline]
    pub fn barrier<'a>(&self, wait: impl Into<Wait<'a>>) -> Result<()> {
        self.collective(&mut wait.into(), (Opcode::Barrier, 0), Collectives::step_barrier)
    }

    /// Starts a barrier or goes on with it. [`Error::WouldBlock`] until every rank has arrived.
    pub fn try_barrier(&self) -> Result<()> {
        self.barrier(Duration::ZERO).map_err(would_block)
    }

    /// Enters a barrier without waiting. `context`'s progress advances it and ends its request.
    ///
    /// It takes its place in the order of collectives now, and any number may be under way.
    pub fn request_barrier(&self, context: &mut Context) -> Result<Request> {
        context.request_barrier(&self.membership.barriers)
    }

    /// A request that does as [`Self::request_barrier`] at each [`Context::start`].
    pub fn persistent_barrier(&self, context: &mut Context) -> Request {
        context.persistent_barrier(&self.membership.barriers)
    }

    /// Gives every rank the bytes of every rank, in rank order. Their lengths may differ, up to 1 GiB
    /// in all. After a timeout or a wake, call again to go on with the same allgather.
    pub fn allgather<'a>(&self, mine: &[u8], wait: impl Into<Wait<'a>>) -> Result<Vec<Vec<u8>>> {
        self.collective(&mut wait.into(), (Opcode::Allgather, mine.len()), |all| {
            all.step_allgather(mine)
        })
    }

    /// Starts an allgather or goes on with it. [`Error::WouldBlock`] until all bytes are here.
    pub fn try_allgather(&self, mine: &[u8]) -> Result<Vec<Vec<u8>>> {
        self.allgather(mine, Duration::ZERO).map_err(would_block)
    }

    #[inline]
    fn collective<T>(
        &self,
        wait: &mut Wait<'_>,
        what: (Opcode, usize),
        mut step: impl FnMut(&mut Collectives) -> Result<Poll<T>>,
    ) -> Result<T> {
        self.core().require_unforked()?;
        refuse_in_handler()?;
        let mut collectives = lock(&self.membership.collectives);
        let Some(collectives) = collectives.as_mut() else { return Err(Core::CLOSED) };
        let mut call = || wait.until(self.core(), || step(collectives));
        if self.core().hub.is_watched() { self.core().watch_collective(what, call) } else { call() }
    }

    /// The ranks that are known to be dead. Waits and progress calls fail with
    /// [`Error::PeerDead`] from a rank's death until this call; afterwards only what needs that rank
    /// does, barriers and allgathers included.
    pub fn acknowledge_deaths(&self) -> Vec<Rank> {
        self.core().job.acknowledge_deaths()
    }

    /// Ends the job: from now on, operations and waits of every rank fail with [`Error::JobEnded`]
    /// and this status. It does not end the caller.
    ///
    /// The caller should then exit with `status`. If the engine came from [`Self::start`], the
    /// launcher gives the other ranks a moment, ends those that are left, and exits with `status`.
    /// A rank that has heard of the end may call this too, after which even `_exit` is orderly.
    /// Under `srun` the other ranks' moment starts with this call, and not with the caller's exit.
    pub fn end_job(&self, status: i32) -> Result<()> {
        Call::UseEngine.permit()?;
        self.core().require_unforked()?;
        self.core().end(Error::JobEnded { rank: self.rank(), status });
        if let Some(launcher) = self.membership.launcher.get() {
            // First, so that the launcher knows before any rank exits at the news.
            let heard = self.core().job.heard_end();
            launcher.end_job(heard.unwrap_or(status), heard.is_none());
        }
        self.membership.depart(Fate::EndedJob { status });
        Ok(())
    }
}

fn would_block(error: Error) -> Error {
    if error == Error::TimedOut { Error::WouldBlock } else { error }
}
