//! A simulated NIC behind the device seam.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::io;
use std::os::fd::RawFd;
use std::sync::Arc;

use super::queue_pair::{Local, Request, State};
use super::requester::read;
use super::{Fabric, status};
use crate::device::Verb;
use crate::device::work::{self, Completion, ReceiveRequest, SendRequest, flag, opcode};
use crate::device::{Access, Device, Keys, Kind, Provider, Raw, RawQueuePair, Route, Shape};
use crate::memory::{Memory, Readable};
use crate::simulator::agenda::Agenda;
use crate::simulator::world::{SharedWorld, World};
use crate::transport::Immediate;
use crate::wire::RemoteAddress;
use crate::{DeviceInfo, Rank};

/// One rank's view of its node's NIC.
#[derive(Clone)]
pub(in crate::simulator) struct SimulatedNic {
    pub world: SharedWorld,
    pub rank: Rank,
}

/// What every raw handle points to.
struct Object {
    nic: SimulatedNic,
    number: usize,
}

/// # Safety
/// The handle came from [`SimulatedNic::handle`] and has not been destroyed.
unsafe fn object<'a>(handle: *mut c_void) -> &'a Object {
    // SAFETY: the caller vouches for it.
    unsafe { &*handle.cast() }
}

impl SimulatedNic {
    fn with<T>(&self, work: impl FnOnce(&mut Fabric, &mut Agenda) -> T) -> T {
        let World { fabric, agenda, .. } = &mut *self.world.lock();
        work(fabric, agenda)
    }

    fn handle(&self, number: usize) -> Raw {
        Raw(Box::into_raw(Box::new(Object { nic: self.clone(), number })).cast())
    }
}

impl Provider for SimulatedNic {
    fn devices(&self) -> io::Result<Vec<DeviceInfo>> {
        Ok(vec![
            self.with(|fabric, _| fabric.profile(self.rank).describe(fabric.users[self.rank].node)),
        ])
    }

    fn open(&self, _name: &str) -> io::Result<Arc<dyn Device>> {
        Ok(Arc::new(self.clone()))
    }
}

impl Device for SimulatedNic {
    unsafe fn register(
        &self,
        memory: &Arc<Memory>,
        iova: u64,
        access: Access,
    ) -> io::Result<(Raw, Keys)> {
        let (number, keys) =
            self.with(|fabric, agenda| fabric.register(self.rank, memory, iova, access, agenda))?;
        Ok((self.handle(number), keys))
    }

    fn takes_any_iova(&self) -> bool {
        self.with(|fabric, _| !fabric.profile(self.rank).is_rdmavt)
    }

    /// An armed queue wakes its rank's sleepers, with no descriptor.
    fn create_channel(&self) -> io::Result<(Raw, Option<RawFd>)> {
        Ok((self.handle(0), None))
    }

    fn create_thread_domain(&self) -> Option<Raw> {
        self.with(|fabric, _| fabric.profile(self.rank).has_thread_domains).then(|| self.handle(0))
    }

    unsafe fn create_completion_queue(
        &self,
        entries: usize,
        _channel: Option<Raw>,
    ) -> io::Result<(Raw, work::Poll)> {
        let number = self.with(|fabric, _| fabric.create_completion_queue(self.rank, entries))?;
        Ok((self.handle(number), poll))
    }

    unsafe fn create_queue_pair(
        &self,
        completions: Raw,
        _domain: Option<Raw>,
        shape: Shape,
    ) -> io::Result<RawQueuePair> {
        // SAFETY: the caller vouches for the handle.
        let queue = unsafe { object(completions.0) }.number;
        let (id, number) =
            self.with(|fabric, agenda| fabric.create_queue_pair(self.rank, queue, shape, agenda))?;
        Ok(RawQueuePair {
            handle: self.handle(id),
            number,
            inline: shape.inline,
            post_send,
            post_receive,
        })
    }

    unsafe fn connect(&self, queue_pair: Raw, route: &Route) -> io::Result<()> {
        // SAFETY: the caller vouches for the handle.
        let id = unsafe { object(queue_pair.0) }.number;
        self.with(|fabric, agenda| fabric.connect(id, route, agenda))
    }

    unsafe fn abort(&self, queue_pair: Raw) -> bool {
        // SAFETY: the caller vouches for the handle.
        let id = unsafe { object(queue_pair.0) }.number;
        self.with(|fabric, agenda| fabric.fail_queue_pair(id, agenda));
        true
    }

    unsafe fn arm(&self, completions: Raw) {
        // SAFETY: the caller vouches for the handle.
        let number = unsafe { object(completions.0) }.number;
        self.with(|fabric, _| {
            fabric.completion_queues.get_mut(number).map(|queue| queue.is_armed = true)
        });
    }

    unsafe fn clear_channel(&self, _channel: Raw) {}

    unsafe fn destroy(&self, kind: Kind, handle: Raw) {
        // SAFETY: `handle` made this box, and the caller does not use it again.
        let number = unsafe { Box::<Object>::from_raw(handle.0.cast()) }.number;
        self.with(|fabric, agenda| match kind {
            Kind::Registration => fabric.deregister(number, agenda),
            Kind::CompletionQueue => fabric.destroy_completion_queue(number, agenda),
            Kind::QueuePair => fabric.destroy_queue_pair(number, agenda),
            Kind::Channel | Kind::ThreadDomain => None,
        });
    }

    fn fatal_event(&self) -> Option<String> {
        let is_broken = self.with(|fabric, _| fabric.nodes[fabric.users[self.rank].node].is_broken);
        is_broken.then(|| "local catastrophic error".into())
    }

    fn describe_status(&self, status: u32) -> String {
        match status {
            status::FLUSHED => "the request was flushed",
            status::RETRIES_EXCEEDED => "transport retry counter exceeded",
            status::REMOTE_ACCESS_ERROR => "remote access error",
            _ => "local queue pair error",
        }
        .into()
    }

    fn locked_memory_limit(&self) -> Option<u64> {
        self.with(|fabric, _| fabric.profile(self.rank).locked_memory).map(|limit| limit as u64)
    }
}

unsafe extern "C" fn post_send(
    handle: *mut c_void,
    first: *mut SendRequest,
    refused: *mut *mut SendRequest,
) -> i32 {
    // SAFETY: the caller vouches for the handle, the chain and the place for the refused request.
    unsafe {
        let Object { nic, number } = object(handle);
        let next =
            |request: &*mut SendRequest| Some((**request).next).filter(|next| !next.is_null());
        let mut chain = std::iter::successors(Some(first), next);
        let requests = chain.clone().map(|request| decode(&*request)).collect::<Result<_, _>>();
        let (taken, errno) = nic.with(|fabric, agenda| match requests {
            Ok(requests) => fabric.post_sends(*number, requests, agenda),
            Err(mistake) => {
                agenda.misuse(nic.rank, mistake);
                (0, libc::EINVAL)
            }
        });
        chain.nth(taken).inspect(|&request| refused.write(request));
        errno
    }
}

/// # Safety
/// The request's segment is readable, and so are its bytes if they are inline.
unsafe fn decode(request: &SendRequest) -> Result<Request, &'static str> {
    // SAFETY: the operands are plain numbers, and a new request has them all set.
    let (key, atomic) = unsafe { (request.operands.remote_key, request.operands.atomic) };
    let (verb, key) = match request.opcode {
        opcode::WRITE => (Verb::Write, key),
        opcode::WRITE_WITH_IMMEDIATE => {
            (Verb::Notify(Immediate(u32::from_be(request.immediate))), key)
        }
        opcode::READ => (Verb::Read, key),
        opcode::FETCH_ADD => (Verb::FetchAdd(atomic.compare_or_add), atomic.remote_key),
        opcode::COMPARE_SWAP => (
            Verb::CompareSwap { expected: atomic.compare_or_add, new: atomic.swap },
            atomic.remote_key,
        ),
        _ => return Err("an unknown opcode"),
    };
    // SAFETY: the caller vouches for the segment.
    let segment = (request.segment_count > 0).then(|| unsafe { *request.segments });
    let local = match segment {
        _ if request.segment_count > 1 => return Err("more segments than were asked for"),
        Some(segment) if request.flags & flag::INLINE == 0 || segment.length == 0 => {
            Local::Registered(segment)
        }
        Some(segment) => {
            // SAFETY: the caller vouches for the bytes.
            Local::Inline(read(unsafe { Readable::at(segment.address, segment.length as usize) }))
        }
        None => Local::Inline(Vec::new()),
    };
    Ok(Request {
        id: request.id,
        verb,
        local,
        remote: RemoteAddress { address: request.remote_address, key },
        is_signalled: request.flags & flag::SIGNALLED != 0,
        is_fenced: request.flags & flag::FENCE != 0,
        state: State::Waiting,
    })
}

unsafe extern "C" fn post_receive(
    handle: *mut c_void,
    mut next: *mut ReceiveRequest,
    refused: *mut *mut ReceiveRequest,
) -> i32 {
    // SAFETY: the caller vouches for the handle, the chain and the place for the refused request.
    unsafe {
        let Object { nic, number } = object(handle);
        nic.with(|fabric, agenda| {
            while let Some(request) = next.as_ref() {
                if let errno @ 1.. = fabric.post_receive(*number, request.id, agenda) {
                    refused.write(next);
                    return errno;
                }
                next = request.next;
            }
            0
        })
    }
}

unsafe extern "C" fn poll(handle: *mut c_void, room: i32, into: *mut Completion) -> i32 {
    // SAFETY: the caller vouches for the handle, and for that many completions.
    let (Object { nic, number }, into) =
        unsafe { (object(handle), std::slice::from_raw_parts_mut(into, room as usize)) };
    nic.with(|fabric, _| fabric.poll(*number, into)).map_or(-1, |count| count as i32)
}
