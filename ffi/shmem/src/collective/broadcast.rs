//! Broadcast along a binomial tree.

use std::ffi::{c_int, c_void};

use super::{Group, MOST_MAILED, Members, copy_in};
use crate::failure::Routine;
use crate::rma;

#[unsafe(no_mangle)]
unsafe extern "C" fn tws_broadcast(
    members: &Members,
    dest: *mut c_void,
    source: *const c_void,
    length: usize,
    root: c_int,
    routine: Routine,
) -> c_int {
    let group = Group::new(members, routine);
    if root as usize >= group.size {
        routine.no_such_pe(root, group.size);
    }
    let (me, root, is_mailed) = (group.me, root as usize, length <= MOST_MAILED);
    // A member's parent is nearer to the root by the lowest bit of its distance.
    let place = group.before(me, root);
    let up = if place == 0 { usize::MAX } else { 1 << place.trailing_zeros() };
    let distances = group.distances().rev().filter(|&down| down < up && place + down < group.size);
    let children = distances.map(|down| group.after(me, down));
    let holds = |member| if member == root { source } else { dest.cast_const() };
    if me != root {
        // SAFETY: the program's promise.
        let (parent, into) = (group.before(me, up), unsafe { group.dest(dest, length) });
        if is_mailed {
            group.receive(parent, into);
        } else {
            group.await_knock(parent);
            group.fetch::<true>(into, holds(parent).addr(), parent);
            group.knock(parent);
        }
    }
    // SAFETY: the program's promise.
    let held = unsafe { rma::bytes(holds(me), length, routine) };
    children
        .clone()
        .for_each(|child| if is_mailed { group.send(child, held) } else { group.knock(child) });
    // On an active set the root's `dest` stays as it is.
    if me == root && !members.is_active_set {
        // SAFETY: the program's promise.
        unsafe { copy_in(group.dest(dest, length), source, routine) };
    }
    children.filter(|_| !is_mailed).for_each(|child| group.await_knock(child));
    0
}
