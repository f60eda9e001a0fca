//! Real devices, through libibverbs. The only module that imports `ibverbs-sys`.

mod connect;
mod layout;
mod nudge;
mod query;
mod thread_domain;

use std::ffi::{CStr, c_void};
use std::io;
use std::mem::transmute;
use std::os::fd::{BorrowedFd, RawFd};
use std::ptr::{NonNull, null_mut};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use ibverbs_sys as sys;
use rustix::process::{Resource, getrlimit};

use super::{
    Access, Device, DeviceInfo, Keys, Kind, Provider, Raw, RawQueuePair, Route, Shape, mlx5, work,
};
use crate::Rights;
use crate::memory::Memory;
use crate::process::{Creator, lock};
use nudge::Nudges;
use query::{DeviceList, OpenContext};

pub(crate) struct Ibverbs;

impl Provider for Ibverbs {
    fn devices(&self) -> io::Result<Vec<DeviceInfo>> {
        Ok(DeviceList::new()?.describe())
    }

    fn open(&self, name: &str) -> io::Result<Arc<dyn Device>> {
        // SAFETY: neither call takes arguments. Kernels that copy pinned pages at fork need no
        // protection; on the others it fails harmlessly if the host has registered memory already.
        unsafe {
            if sys::ibv_is_fork_initialized() == sys::IBV_FORK_DISABLED {
                sys::ibv_fork_init();
            }
        }
        let context = DeviceList::new()?.open(name)?;
        // SAFETY: the context is open, and owns its event descriptor.
        let domain = unsafe {
            make_non_blocking((*context.raw()).async_fd)?;
            created(sys::ibv_alloc_pd(context.raw()))?
        };
        let nudges = query::is_software(name).then(Mutex::default);
        let (takes_any_iova, creator) = (query::takes_any_iova(name), Creator::this_process());
        // SAFETY: the context is open, and so its device is live.
        let mlx5 =
            unsafe { mlx5::Access::new((*context.raw()).device.cast(), events_acknowledged) };
        Ok(Arc::new(OpenDevice { domain, nudges, takes_any_iova, mlx5, creator, context }))
    }
}

struct OpenDevice {
    domain: Raw,
    /// For a software device. Locked during a nudge, in which the kernel would refuse a destroy.
    nudges: Option<Mutex<Nudges>>,
    takes_any_iova: bool,
    mlx5: Result<mlx5::Access, String>,
    creator: Creator,
    context: OpenContext,
}

impl OpenDevice {
    fn operations(&self) -> sys::ibv_context_ops {
        // SAFETY: the context is open, and its table never changes.
        unsafe { (*self.context.raw()).ops }
    }
}

impl Drop for OpenDevice {
    fn drop(&mut self) {
        if self.creator.is_this_process() {
            // SAFETY: every object of the domain held this device, so none is left.
            unsafe { sys::ibv_dealloc_pd(self.domain.0.cast()) };
        }
    }
}

impl Device for OpenDevice {
    unsafe fn register(
        &self,
        memory: &Arc<Memory>,
        iova: u64,
        access: Access,
    ) -> io::Result<(Raw, Keys)> {
        let (start, length) = (memory.bytes().start().as_ptr(), memory.extent());
        let mut flags = access_flags(access.rights);
        if access.relaxed {
            flags |= sys::ibv_access_flags::IBV_ACCESS_RELAXED_ORDERING.0;
        }
        // SAFETY: the caller keeps the memory mapped. Only this symbol knows the optional flags.
        unsafe {
            let region =
                sys::ibv_reg_mr_iova2(self.domain.0.cast(), start.cast(), length, iova, flags);
            Ok((created(region)?, Keys { local: (*region).lkey, remote: (*region).rkey }))
        }
    }

    fn takes_any_iova(&self) -> bool {
        self.takes_any_iova
    }

    fn create_channel(&self) -> io::Result<(Raw, Option<RawFd>)> {
        // SAFETY: the context is open, and the channel is read only once it exists.
        unsafe {
            let channel = sys::ibv_create_comp_channel(self.context.raw());
            let handle = created(channel)?;
            make_non_blocking((*channel).fd)
                .inspect_err(|_| self.destroy(Kind::Channel, handle))?;
            Ok((handle, Some((*channel).fd)))
        }
    }

    fn create_thread_domain(&self) -> Option<Raw> {
        // SAFETY: the context is open and the domain is its own.
        unsafe { thread_domain::create(self.context.raw(), self.domain.0.cast()) }
    }

    unsafe fn create_completion_queue(
        &self,
        entries: usize,
        channel: Option<Raw>,
    ) -> io::Result<(Raw, work::Poll)> {
        let poll = self.operations().poll_cq.ok_or(rustix::io::Errno::OPNOTSUPP)?;
        let channel = channel.map_or(null_mut(), |channel| channel.0.cast());
        // SAFETY: the caller vouches for the channel; `layout` proves the signatures alike.
        unsafe {
            let queue =
                sys::ibv_create_cq(self.context.raw(), entries as i32, null_mut(), channel, 0);
            Ok((created(queue)?, transmute::<layout::Poll, work::Poll>(poll)))
        }
    }

    unsafe fn create_queue_pair(
        &self,
        completions: Raw,
        domain: Option<Raw>,
        shape: Shape,
    ) -> io::Result<RawQueuePair> {
        let operations = self.operations();
        let posts = operations.post_send.zip(operations.post_recv);
        let (send, receive) = posts.ok_or(rustix::io::Errno::OPNOTSUPP)?;
        let mut attributes = sys::ibv_qp_init_attr {
            send_cq: completions.0.cast(),
            recv_cq: completions.0.cast(),
            cap: sys::ibv_qp_cap {
                max_send_wr: shape.sends as u32,
                max_recv_wr: shape.receives as u32,
                max_send_sge: 1,
                max_recv_sge: 1,
                max_inline_data: shape.inline as u32,
            },
            qp_type: sys::ibv_qp_type::IBV_QPT_RC,
            ..Default::default()
        };
        // SAFETY: the caller vouches for the handles; `layout` proves the signatures alike.
        unsafe {
            let domain =
                domain.map_or(self.domain.0.cast(), |domain| thread_domain::parent(domain));
            let queue_pair = sys::ibv_create_qp(domain, &mut attributes);
            Ok(RawQueuePair {
                handle: created(queue_pair)?,
                number: (*queue_pair).qp_num,
                inline: attributes.cap.max_inline_data as usize,
                post_send: transmute::<layout::PostSend, work::PostSend>(send),
                post_receive: transmute::<layout::PostReceive, work::PostReceive>(receive),
            })
        }
    }

    unsafe fn connect(&self, queue_pair: Raw, route: &Route) -> io::Result<()> {
        connect::transitions(route).into_iter().try_for_each(|(mut attributes, mask)| {
            // SAFETY: the caller vouches for the handle.
            succeeded(unsafe {
                sys::ibv_modify_qp(queue_pair.0.cast(), &mut attributes, mask.0 as i32)
            })
        })?;
        if let Some(nudges) = &self.nudges {
            // SAFETY: the caller vouches for the handle.
            lock(nudges).add(unsafe { (*queue_pair.0.cast::<sys::ibv_qp>()).handle });
        }
        Ok(())
    }

    unsafe fn arm(&self, completions: Raw) {
        if let Some(arm) = self.operations().req_notify_cq {
            // SAFETY: the caller vouches for the handle. Sleepers have a timeout in case this fails.
            unsafe { arm(completions.0.cast(), 0) };
        }
    }

    unsafe fn clear_channel(&self, channel: Raw) {
        let (mut queue, mut user) = (null_mut(), null_mut());
        // SAFETY: the caller vouches for the channel. Destroying a queue waits for this acknowledgement.
        unsafe {
            while sys::ibv_get_cq_event(channel.0.cast(), &mut queue, &mut user) == 0 {
                sys::ibv_ack_cq_events(queue, 1);
            }
        }
    }

    unsafe fn destroy(&self, kind: Kind, handle: Raw) {
        if let (Kind::QueuePair, Some(nudges)) = (kind, &self.nudges) {
            // SAFETY: the caller vouches for the handle and its kind.
            lock(nudges).remove(unsafe { (*handle.0.cast::<sys::ibv_qp>()).handle });
        }
        // SAFETY: the caller vouches for the handle and its kind. These fail only once the device
        // is gone, and then it touches no memory.
        unsafe {
            match kind {
                Kind::Registration => sys::ibv_dereg_mr(handle.0.cast()),
                Kind::Channel => sys::ibv_destroy_comp_channel(handle.0.cast()),
                Kind::ThreadDomain => thread_domain::destroy(handle),
                Kind::CompletionQueue => sys::ibv_destroy_cq(handle.0.cast()),
                Kind::QueuePair => sys::ibv_destroy_qp(handle.0.cast()),
            };
        }
    }

    fn nudge(&self) {
        if let Some(nudges) = &self.nudges {
            // SAFETY: the context is open.
            let commands = unsafe { (*self.context.raw()).cmd_fd };
            lock(nudges).take_turns(|handle| nudge::ring_doorbell(commands, handle));
        }
    }

    unsafe fn nudge_queue_pair(&self, queue_pair: Raw) {
        // SAFETY: the context is open, and the caller vouches for the handle.
        unsafe {
            let handle = (*queue_pair.0.cast::<sys::ibv_qp>()).handle;
            nudge::ring_doorbell((*self.context.raw()).cmd_fd, handle);
        }
    }

    fn mlx5(&self) -> Result<&mlx5::Access, String> {
        self.mlx5.as_ref().map_err(String::clone)
    }

    unsafe fn abort(&self, queue_pair: Raw) -> bool {
        // SAFETY: the caller vouches for the handle.
        unsafe { set_state(queue_pair, sys::ibv_qp_state::IBV_QPS_ERR) }
    }

    unsafe fn reset(&self, queue_pair: Raw) -> bool {
        // SAFETY: the caller vouches for the handle.
        unsafe { set_state(queue_pair, sys::ibv_qp_state::IBV_QPS_RESET) }
    }

    fn fatal_event(&self) -> Option<String> {
        let mut event = sys::ibv_async_event::default();
        let mut fatal = None;
        // SAFETY: the context is open, each event is acknowledged once, and names are static.
        unsafe {
            while sys::ibv_get_async_event(self.context.raw(), &mut event) == 0 {
                // A queue pair's failure shows in its completions.
                if matches!(event.event_type, sys::IBV_EVENT_CQ_ERR | sys::IBV_EVENT_DEVICE_FATAL) {
                    let name = CStr::from_ptr(sys::ibv_event_type_str(event.event_type));
                    fatal = Some(name.to_string_lossy().into_owned());
                }
                sys::ibv_ack_async_event(&mut event);
            }
        }
        fatal
    }

    fn describe_status(&self, status: u32) -> String {
        // SAFETY: it returns a static string for any value.
        unsafe { CStr::from_ptr(sys::ibv_wc_status_str(status)) }.to_string_lossy().into_owned()
    }

    fn locked_memory_limit(&self) -> Option<u64> {
        getrlimit(Resource::Memlock).current
    }
}

/// # Safety
/// The handle is a live completion queue.
unsafe fn events_acknowledged(completions: Raw) -> u32 {
    // SAFETY: the caller vouches for the handle. Only `clear_channel` writes the count, with one store.
    unsafe {
        let count = &raw mut (*completions.0.cast::<sys::ibv_cq>()).comp_events_completed;
        AtomicU32::from_ptr(count).load(Relaxed)
    }
}

fn access_flags(rights: Rights) -> u32 {
    use sys::ibv_access_flags as flags;
    [
        (Rights::READ, flags::IBV_ACCESS_REMOTE_READ),
        (Rights::WRITE, flags::IBV_ACCESS_REMOTE_WRITE),
        (Rights::ATOMIC, flags::IBV_ACCESS_REMOTE_ATOMIC),
    ]
    .iter()
    .filter(|(right, _)| rights.contains(*right))
    .fold(flags::IBV_ACCESS_LOCAL_WRITE.0, |all, (_, flag)| all | flag.0)
}

fn created<T>(object: *mut T) -> io::Result<Raw> {
    let object = NonNull::new(object).ok_or_else(io::Error::last_os_error)?;
    Ok(Raw(object.as_ptr().cast::<c_void>()))
}

fn succeeded(errno: i32) -> io::Result<()> {
    if errno == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(errno.abs())) }
}

/// # Safety
/// The descriptor is open.
unsafe fn make_non_blocking(descriptor: RawFd) -> io::Result<()> {
    // SAFETY: the caller vouches for it.
    Ok(rustix::io::ioctl_fionbio(unsafe { BorrowedFd::borrow_raw(descriptor) }, true)?)
}

/// # Safety
/// The handle is a live queue pair.
unsafe fn set_state(queue_pair: Raw, qp_state: sys::ibv_qp_state::Type) -> bool {
    let mut attributes = sys::ibv_qp_attr { qp_state, ..Default::default() };
    let mask = sys::ibv_qp_attr_mask::IBV_QP_STATE.0 as i32;
    // SAFETY: the caller vouches for the handle.
    unsafe { sys::ibv_modify_qp(queue_pair.0.cast(), &mut attributes, mask) == 0 }
}
