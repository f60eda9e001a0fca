//! An engine's open device: registration, and creating and connecting queue pairs.

use std::io;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::iova::Iovas;
use super::send_queue::{LONGEST_CHUNK, Quirks};
use super::{Endpoint, NicInfo, Pinned, QueueSpace, Reservation, SendQueue, select, self_test};
use crate::clock::Clock;
use crate::device::work::Completion;
use crate::device::{
    Access, Device, Provider, Queue, QueuePair, Registration, Shape, ThreadDomain,
};
use crate::memory::Memory;
use crate::tool::{Gauge, Share};
use crate::transport::ring;
use crate::{Error, Result, Rights, Settings, process};

pub(crate) struct Nic {
    pub info: NicInfo,
    pub pinned_bytes: Arc<Gauge>,
    settings: Settings,
    /// A word that peers read to flush, and name in empty writes.
    anchor: Pinned,
    /// Differs between connections, so that a reused queue pair number rejects old packets.
    first_packet: AtomicU32,
    queues_made: AtomicU32,
    iovas: Iovas,
    device: Arc<dyn Device>,
}

/// Which end of a connection a queue pair is.
#[derive(Clone, Copy)]
pub(crate) enum Role {
    Initiator,
    /// Sends only service requests.
    Requester,
    /// Sends only credits and replies.
    Responder,
    /// Its own far end, in a self-test.
    Loopback,
}

/// A queue pair that does not know its far end yet.
pub(crate) struct Unconnected {
    queue: Queue,
    pub reservation: Reservation,
    scratch: Pinned,
    pub endpoint: Endpoint,
}

impl Nic {
    pub(crate) fn open(
        provider: &dyn Provider,
        settings: &Settings,
        home: Option<IpAddr>,
        clock: &dyn Clock,
    ) -> Result<Self> {
        let devices = provider.devices().map_err(Error::system("list RDMA devices"))?;
        let info = select::choose(&devices, settings, &process::allowed_cores(), home)?;
        let device =
            provider.open(&info.device.name).map_err(Error::system("open the RDMA device"))?;
        let anchor = Arc::new(Memory::private(8, false)?);
        let access = Access { rights: Rights::READ | Rights::WRITE, relaxed: false };
        let (iovas, pinned_bytes) = (Iovas::new(), Arc::default());
        let registration = Self::register(&device, &iovas, &pinned_bytes, &anchor, access)?;
        let mut nic = Self {
            info,
            pinned_bytes,
            settings: settings.clone(),
            anchor: Pinned::new(anchor, Some(registration)),
            first_packet: AtomicU32::new(clock.now().subsec_nanos()),
            queues_made: AtomicU32::new(0),
            iovas,
            device,
        };
        nic.find_inline_limit()?;
        nic.test_itself(clock)?;
        Ok(nic)
    }

    /// Whatever fails is not used.
    fn test_itself(&mut self, clock: &dyn Clock) -> Result<()> {
        if self.info.direct_path.is_ok() {
            self.info.direct_path = self.device.mlx5().map(drop);
        }
        if self.info.direct_path.is_ok() {
            let verdict = self_test::direct_path(self, clock);
            self.info.direct_path = self.info.judge("the direct path", verdict);
        }
        if self.info.atomics {
            let verdict = self_test::atomics(self, clock)?;
            self.info.atomics = self.info.judge("atomics", verdict).is_ok();
        }
        if self.info.direct_path.is_ok() {
            self.info.masked_atomics = if self.info.atomics {
                let verdict = self_test::masked_atomics(self, clock);
                self.info.judge("masked atomics", verdict)
            } else {
                Err("the device's atomics are not in use".into())
            };
        }
        Ok(())
    }

    pub(crate) fn device(&self) -> &Arc<dyn Device> {
        &self.device
    }

    /// A connection's may be less, for the sake of its far end.
    pub(crate) fn max_chunk(&self) -> usize {
        self.info.port.max_message.min(LONGEST_CHUNK)
    }

    pub(crate) fn pin(&self, memory: Arc<Memory>, mut access: Access) -> Result<Pinned> {
        if !self.info.device.atomics && access.rights.contains(Rights::ATOMIC) {
            access.rights -= Rights::ATOMIC;
        }
        let registration = (memory.extent() > 0).then(|| {
            Self::register(&self.device, &self.iovas, &self.pinned_bytes, &memory, access)
        });
        Ok(Pinned::new(memory, registration.transpose()?))
    }

    /// For the engine's own, strictly ordered memory.
    pub(crate) fn pin_own(&self, memory: Memory, rights: Rights) -> Result<Pinned> {
        self.pin(Arc::new(memory), Access { rights, relaxed: false })
    }

    pub(crate) fn pin_ring(&self) -> Result<Pinned> {
        self.pin_own(Memory::private(ring::BYTES, false)?, Rights::WRITE)
    }

    fn register(
        device: &Arc<dyn Device>,
        iovas: &Iovas,
        pinned_bytes: &Arc<Gauge>,
        memory: &Arc<Memory>,
        access: Access,
    ) -> Result<(Registration, Share)> {
        let error = Self::pinning_error(&**device, "register memory", memory.extent());
        let address = memory.bytes().address();
        let iova =
            if device.takes_any_iova() { iovas.take(address, memory.extent()) } else { address };
        let registration = Registration::new(device, memory, iova, access).map_err(error)?;
        Ok((registration, pinned_bytes.share(memory.extent() as u64)))
    }

    /// Hardware pins its queues too, so any of these calls can meet the locked-memory limit.
    pub(super) fn pinning_error(
        device: &dyn Device,
        action: &'static str,
        needed: usize,
    ) -> impl FnOnce(io::Error) -> Error {
        move |error| match (error.raw_os_error(), device.locked_memory_limit()) {
            (Some(libc::ENOMEM | libc::EPERM), Some(limit)) => {
                Error::LockedMemory { needed, limit }
            }
            // It is one of ours, and its text says it all.
            (None, _) => Error::Device(error.to_string()),
            _ => Error::system(action)(error),
        }
    }

    fn shape(&self, role: Role) -> Shape {
        const SHALLOW: usize = 32;
        let inline = self.info.inline_limit;
        match role {
            Role::Initiator => Shape {
                sends: self.settings.send_depth.min(self.info.device.max_queue_depth),
                receives: 1,
                inline,
            },
            Role::Loopback => Shape { sends: self_test::DEPTH, receives: self_test::DEPTH, inline },
            Role::Requester => Shape { sends: SHALLOW, receives: 1, inline },
            // Nearly all that it sends is a credit, or the one unit of a reply.
            Role::Responder => Shape {
                sends: SHALLOW,
                receives: ring::UNITS as usize,
                inline: inline.min(ring::UNIT),
            },
        }
    }

    /// `reserve` is asked for the completion-queue entries that the queue pair can fill.
    pub(crate) fn create(
        &self,
        role: Role,
        domain: Option<Arc<ThreadDomain>>,
        reserve: impl FnOnce(usize) -> Result<Reservation>,
    ) -> Result<Unconnected> {
        let shape = self.shape(role);
        let reservation = reserve(shape.sends + shape.receives)?;
        let queue_pair =
            QueuePair::new(reservation.queue(), domain, shape).map_err(Self::pinning_error(
                &*self.device,
                "create a queue pair",
                shape.sends * (64 + shape.inline),
            ))?;
        let scratch = self.pin_own(
            Memory::private(SendQueue::scratch_bytes(shape.sends), false)?,
            Rights::empty(),
        )?;
        let first_packet = self.first_packet.fetch_add(0x9e_3779, Relaxed);
        let endpoint = Endpoint::new(
            &self.info,
            queue_pair.number,
            first_packet,
            self.anchor.remote_address(),
        );
        let queue = Queue::new(queue_pair, self.queues_made.fetch_add(1, Relaxed))
            .map_err(|error| Error::Device(error.to_string()))?;
        Ok(Unconnected { queue, reservation, scratch, endpoint })
    }

    /// The error names both ends.
    pub(crate) fn connect(&self, near: Unconnected, far: &Endpoint) -> Result<SendQueue, String> {
        let Unconnected { mut queue, reservation, scratch, endpoint } = near;
        endpoint
            .route_to(far, &self.info, &self.settings)
            .and_then(|route| queue.connect(&route).map_err(|error| error.to_string()))
            .map_err(|cause| format!("{cause}, from {endpoint} to {far}"))?;
        let quirks = Quirks {
            reorders_writes: self.settings.out_of_order,
            stalls_on_fence: self.info.device.is_software,
        };
        Ok(SendQueue::new(queue, reservation, scratch, [&endpoint, far], quirks))
    }

    pub(crate) fn describe(&self, failed: &Completion) -> String {
        format!(
            "{} (vendor error {:#x})",
            self.device.describe_status(failed.status),
            failed.vendor_error
        )
    }

    /// No attribute gives the limit: ask for less until a queue pair can be made.
    fn find_inline_limit(&mut self) -> Result<()> {
        // On the portable path, since the direct one has yet to be tested.
        let direct_path = std::mem::replace(&mut self.info.direct_path, Err(String::new()));
        let mut space = QueueSpace::default();
        self.info.inline_limit = loop {
            let created =
                self.create(Role::Initiator, None, |entries| space.reserve(self, entries, None));
            let lower = [220, 96, 48, 0].into_iter().find(|&limit| limit < self.info.inline_limit);
            match (created, lower) {
                (Ok(probe), _) => break probe.queue.queue_pair().shape.inline,
                (Err(_), Some(limit)) => self.info.inline_limit = limit,
                (Err(error), None) => return Err(error),
            }
        };
        self.info.direct_path = direct_path;
        Ok(())
    }
}
