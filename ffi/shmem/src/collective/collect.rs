//! Collect, by Bruck's algorithm: in each round a member doubles the run of blocks that it has, from
//! its own onwards.

use std::ffi::{c_int, c_void};
use std::ops::Range;

use super::{Group, MOST_MAILED, Members, copy_in};
use crate::failure::Routine;

impl Group<'_> {
    /// `all` has this member's block in place. Member i's starts at `start(i)`.
    fn gather(&self, all: &mut [u8], start: impl Fn(usize) -> usize, is_mailed: bool) {
        let (me, size, address) = (self.me, self.size, all.as_ptr().addr());
        // In two parts, since it may wrap around.
        let run = |first: usize, blocks: usize| -> [Range<usize>; 2] {
            let end = first + blocks;
            [start(first)..start(end.min(size)), 0..start(end.saturating_sub(size))]
        };
        let mut outgoing = Vec::new();
        for distance in self.distances() {
            let (to, from) = (self.before(me, distance), self.after(me, distance));
            let blocks = distance.min(size - distance);
            if is_mailed {
                let ([first, second], [head, tail]) = (run(me, blocks), run(from, blocks));
                outgoing.clear();
                outgoing.extend(all[first].iter().chain(&all[second]));
                let sent = outgoing.len();
                outgoing.resize(sent + head.len() + tail.len(), 0);
                let (out, incoming) = outgoing.split_at_mut(sent);
                self.exchange((to, out), (from, incoming));
                let (first, second) = incoming.split_at(head.len());
                all[head].copy_from_slice(first);
                all[tail].copy_from_slice(second);
            } else {
                self.knock(to);
                self.await_knock(from);
                for part in run(from, blocks) {
                    self.fetch::<true>(&mut all[part.clone()], address + part.start, from);
                }
            }
        }
        if !is_mailed {
            // Others may still be reading ours.
            self.sync();
        }
    }

    /// Where each member's block starts, and the end of the last.
    fn starts(&self, length: usize) -> Vec<usize> {
        let mut lengths = vec![[0; 8]; self.size];
        lengths[self.me] = length.to_ne_bytes();
        self.gather(lengths.as_flattened_mut(), |member| member * 8, true);
        let ends = lengths.into_iter().scan(0usize, |end, length| {
            *end = end.saturating_add(usize::from_ne_bytes(length));
            Some(*end)
        });
        [0].into_iter().chain(ends).collect()
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn tws_collect(
    members: &Members,
    dest: *mut c_void,
    source: *const c_void,
    length: usize,
    is_even: bool,
    routine: Routine,
) -> c_int {
    let group = Group::new(members, routine);
    let starts = if is_even { Vec::new() } else { group.starts(length) };
    let start =
        |member: usize| if is_even { member.saturating_mul(length) } else { starts[member] };
    // SAFETY: the program's promise.
    let all = unsafe {
        let all = group.dest(dest, start(group.size));
        copy_in(&mut all[start(group.me)..][..length], source, routine);
        all
    };
    group.gather(all, start, all.len() <= 2 * MOST_MAILED);
    0
}
