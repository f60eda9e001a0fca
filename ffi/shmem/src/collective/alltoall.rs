//! All-to-all: Bruck's algorithm for small blocks, and direct fetches for the rest.

use std::ffi::{c_int, c_void};

use super::{Group, Members, mailbox};
use crate::context::Ctx;
use crate::failure::Routine;
use crate::rma::{self, Strides};

impl Group<'_> {
    /// Block i is for the member i places after us. Afterwards it is from the one i places before.
    fn pass_around(&self, blocks: &mut [u8], length: usize) {
        let (mut out, mut incoming) = (Vec::new(), Vec::new());
        for distance in self.distances() {
            let moving = (0..self.size).filter(|index| index & distance != 0);
            let places = moving.map(|index| index * length..(index + 1) * length);
            out.clear();
            places.clone().for_each(|place| out.extend_from_slice(&blocks[place]));
            incoming.resize(out.len(), 0);
            let (to, from) = (self.after(self.me, distance), self.before(self.me, distance));
            self.exchange((to, &out), (from, &mut incoming));
            places
                .zip(incoming.chunks(length))
                .for_each(|(place, block)| blocks[place].copy_from_slice(block));
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn tws_alltoall(
    members: &Members,
    dest: *mut c_void,
    source: *const c_void,
    block: &Strides,
    routine: Routine,
) -> c_int {
    let (group, Strides { count, width, .. }) = (Group::new(members, routine), *block);
    let whole = Strides { count: count.saturating_mul(group.size), ..*block };
    let [(dest_step, dest_extent), (source_step, source_extent)] = whole.sides(routine);
    // SAFETY: the program's promise.
    let into = unsafe { group.dest(dest, dest_extent) };
    let (me, length) = (group.me, count * width);
    if (1..=mailbox::PAYLOAD).contains(&length) {
        // SAFETY: the program's promise.
        let from = unsafe { rma::bytes(source, source_extent, routine) };
        let mut blocks = Vec::with_capacity(length * group.size);
        let elements = |member: usize| member * count..(member + 1) * count;
        for element in (0..group.size).flat_map(|index| elements(group.after(me, index))) {
            blocks.extend_from_slice(&from[element * source_step..][..width]);
        }
        group.pass_around(&mut blocks, length);
        let arrived = (0..group.size).flat_map(|index| elements(group.before(me, index)));
        for (element, bytes) in arrived.zip(blocks.chunks(width)) {
            into[element * dest_step..][..width].copy_from_slice(bytes);
        }
    } else if length > 0 {
        group.sync();
        let ours = source.addr().wrapping_add(me * count * source_step);
        // Each starts with itself, so that they do not all fetch from one.
        for member in (0..group.size).map(|index| group.after(me, index)) {
            let into = &mut into[member * count * dest_step..];
            if [dest_step, source_step] == [width; 2] {
                group.fetch::<false>(&mut into[..length], ours, member);
            } else {
                Ctx::DEFAULT.with(routine, |context, route| {
                    rma::get_strided(
                        (context, route.memory),
                        into,
                        (ours, group.rank(member)),
                        *block,
                        routine,
                    );
                });
            }
        }
        Ctx::DEFAULT.quiet(routine);
        group.sync();
    }
    0
}
