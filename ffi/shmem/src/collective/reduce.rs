//! Reductions. Every member gets the same bits, also where the order of floating-point sums matters.
//!
//! Members past the greatest power of two hand their part to a partner first, and get the result last.

use std::ffi::{c_int, c_void};
use std::ops::Range;

use super::mailbox::PAYLOAD;
use super::{Group, MOST_MAILED, Members, copy_in};
use crate::failure::Routine;

/// Leaves in each element of the first array its combination with the second's.
type Combine = unsafe extern "C" fn(*mut c_void, *const c_void, usize);

/// Fits a cache, and is aligned for any element.
const PIECE: usize = 32 << 10;

#[repr(align(16))]
struct Aligned<const N: usize>([u8; N]);

#[derive(Clone, Copy)]
struct Reduction {
    combine: Combine,
    width: usize,
}

impl Reduction {
    /// Both are whole, aligned elements.
    fn apply(self, into: &mut [u8], from: &[u8]) {
        let count = into.len().min(from.len()) / self.width;
        // SAFETY: both hold that many.
        unsafe { (self.combine)(into.as_mut_ptr().cast(), from.as_ptr().cast(), count) };
    }
}

impl Group<'_> {
    /// The number of members that take part in the rounds, and this one's partner beyond or among them.
    fn fold(&self) -> (usize, Option<usize>) {
        let core = 1 << self.size.ilog2();
        (core, Some(self.me ^ core).filter(|&partner| partner < self.size))
    }

    /// By recursive doubling, for at most `MOST` bytes.
    fn reduce_by_mail<const MOST: usize>(
        &self,
        values: &mut [u8],
        combine: impl Fn(&mut [u8], &[u8]),
    ) {
        let (mut theirs, (core, partner)) = (Aligned([0; MOST]), self.fold());
        let theirs = &mut theirs.0[..values.len()];
        if let (Some(partner), true) = (partner, self.me >= core) {
            self.send(partner, values);
            return self.receive(partner, values);
        }
        if let Some(partner) = partner {
            self.receive(partner, theirs);
            combine(values, theirs);
        }
        for peer in self.distances().filter(|&bit| bit < core).map(|bit| self.me ^ bit) {
            self.exchange((peer, values), (peer, theirs));
            // Both put the lower member's on the left.
            if peer < self.me {
                values.swap_with_slice(theirs);
            }
            combine(values, theirs);
        }
        partner.inspect(|&partner| self.send(partner, values));
    }

    /// By Rabenseifner's algorithm: halving scatters the sums, and doubling gathers them.
    fn reduce_by_fetch(&self, values: &mut [u8], reduction: Reduction) {
        let (address, (core, partner)) = (values.as_ptr().addr(), self.fold());
        let mut piece = vec![0u128; values.len().min(PIECE).div_ceil(16)];
        // SAFETY: the numbers are plain bytes.
        let piece = unsafe { piece.align_to_mut::<u8>().1 };
        let mut absorb = |values: &mut [u8], part: Range<usize>, peer| {
            for (index, ours) in values[part.clone()].chunks_mut(PIECE).enumerate() {
                let theirs = &mut piece[..ours.len()];
                self.fetch::<true>(theirs, address + part.start + index * PIECE, peer);
                reduction.apply(ours, theirs);
            }
        };
        let meet = |peer| {
            self.knock(peer);
            self.await_knock(peer);
        };
        if let (Some(partner), true) = (partner, self.me >= core) {
            meet(partner);
            self.fetch::<true>(values, address, partner);
            return self.knock(partner);
        }
        if let Some(partner) = partner {
            self.await_knock(partner);
            absorb(values, 0..values.len(), partner);
        }
        // The share of the `members` around one of them, where that is a power of two.
        let count = values.len() / reduction.width;
        let share = |member: usize, members: usize| {
            let first = member / members * members;
            let bound = |member: usize| {
                (count as u128 * member as u128 / core as u128) as usize * reduction.width
            };
            bound(first)..bound(first + members)
        };
        let bits = self.distances().filter(|&bit| bit < core);
        for bit in bits.clone().rev() {
            meet(self.me ^ bit);
            absorb(values, share(self.me, bit), self.me ^ bit);
        }
        for bit in bits.clone() {
            let (peer, part) = (self.me ^ bit, share(self.me ^ bit, bit));
            meet(peer);
            self.fetch::<true>(&mut values[part.clone()], address + part.start, peer);
        }
        // They may still be reading ours.
        let peers = bits.map(|bit| self.me ^ bit).chain(partner);
        peers.clone().for_each(|peer| self.knock(peer));
        peers.for_each(|peer| self.await_knock(peer));
    }

    /// Leaves true only what is true for every member.
    pub fn agree<const N: usize>(&self, claims: &mut [bool; N]) {
        let mut bytes = claims.map(u8::from);
        self.reduce_by_mail::<N>(&mut bytes, |ours, theirs| {
            ours.iter_mut().zip(theirs).for_each(|(ours, theirs)| *ours &= theirs);
        });
        *claims = bytes.map(|byte| byte != 0);
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn tws_reduce(
    members: &Members,
    dest: *mut c_void,
    source: *const c_void,
    count: usize,
    width: usize,
    combine: Combine,
    routine: Routine,
) -> c_int {
    let (group, reduction) = (Group::new(members, routine), Reduction { combine, width });
    // SAFETY: the program's promise.
    let values = unsafe {
        let values = group.dest(dest, count.saturating_mul(width));
        copy_in(values, source, routine);
        values
    };
    let combine = |ours: &mut [u8], theirs: &[u8]| reduction.apply(ours, theirs);
    match values.len() {
        // Clearing a longer buffer would take as long as the rest.
        0..=PAYLOAD => group.reduce_by_mail::<PAYLOAD>(values, combine),
        length if length <= MOST_MAILED => group.reduce_by_mail::<MOST_MAILED>(values, combine),
        _ => group.reduce_by_fetch(values, reduction),
    }
    0
}
