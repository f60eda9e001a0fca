//! Finds symmetric addresses at the PEs of a team.

use std::ffi::{c_int, c_void};
use std::sync::Arc;

use tagwire::{Place, Remote};

use super::Symmetric;
use crate::failure::Routine;

#[derive(Clone)]
pub struct Route {
    pub memory: &'static Symmetric,
    /// The start and length of the heap and of the first segment of globals.
    usual: [(usize, usize); 2],
    /// The same two at each PE.
    remotes: Arc<[[&'static Remote; 2]]>,
}

impl Route {
    pub fn new(memory: &'static Symmetric, pes: &[u32]) -> Self {
        let segments = [&memory.heap, memory.globals.first().unwrap_or(&memory.heap)];
        let remotes = pes.iter().map(|&pe| segments.map(|segment| &segment.remotes[pe as usize]));
        Self {
            memory,
            usual: segments.map(|segment| (segment.start, segment.length)),
            remotes: remotes.collect(),
        }
    }

    #[inline(always)]
    pub fn usual_place(&self, address: *const c_void, pe: c_int) -> Option<Place<'static>> {
        let remotes = self.remotes.get(pe as u32 as usize)?;
        let within = |index: usize| {
            let (start, length) = self.usual[index];
            let offset = address.addr().wrapping_sub(start);
            (offset < length).then(|| remotes[index].at(offset))
        };
        within(0).or_else(|| {
            std::hint::cold_path();
            within(1)
        })
    }

    #[inline(always)]
    pub fn rank(&self, pe: c_int, routine: Routine) -> usize {
        match self.remotes.get(pe as u32 as usize) {
            Some([heap, _]) => heap.rank(),
            None => routine.no_such_pe(pe, self.remotes.len()),
        }
    }

    #[inline(always)]
    pub fn try_place(&self, address: *const c_void, pe: c_int) -> Option<Place<'static>> {
        self.usual_place(address, pe).or_else(|| self.other_place(address, pe))
    }

    #[cold]
    fn other_place(&self, address: *const c_void, pe: c_int) -> Option<Place<'static>> {
        self.memory.try_place(address.addr(), self.remotes.get(pe as u32 as usize)?[0].rank())
    }

    #[inline(always)]
    pub fn place(&self, address: *const c_void, pe: c_int, routine: Routine) -> Place<'static> {
        self.try_place(address, pe).unwrap_or_else(|| self.refuse(address, pe, routine))
    }

    /// For an address that has no place at that PE.
    #[cold]
    pub fn refuse(&self, address: *const c_void, pe: c_int, routine: Routine) -> ! {
        self.rank(pe, routine);
        routine.not_symmetric(address.addr())
    }
}
