//! Symmetric memory: the heap and the program's global variables, and where they are at each PE.

mod allocator;
mod fork;
mod globals;
mod heap;
mod route;

use std::ffi::{c_int, c_void};
use std::sync::Mutex;

use allocator::Allocator;
pub use globals::Globals;
pub use route::Route;
use tagwire::{Engine, Handle, Place, Region, RegionOptions, Remote, Result, Slice};

use crate::failure::Routine;
use crate::runtime::Runtime;

/// Every PE's heap starts at a multiple of this, so equal offsets are equally aligned.
const HEAP_ALIGNMENT: usize = 1 << 30;

/// A range of addresses that every PE has, at a start of its own.
pub struct Segment {
    start: usize,
    length: usize,
    /// By rank.
    pub remotes: Box<[Remote]>,
    pub region: Region,
}

impl Segment {
    /// Every PE calls this.
    pub fn exchange(engine: &Engine, region: Region) -> Result<Self> {
        let mine = region.handle().to_bytes();
        let import = |bytes: &Vec<u8>| engine.import(Handle::from_bytes(bytes)?);
        let remotes = engine.allgather(&mine, ())?.iter().map(import).collect::<Result<_>>()?;
        Ok(Self { start: region.as_ptr().addr().get(), length: region.len(), remotes, region })
    }

    #[inline(always)]
    fn offset(&self, address: usize) -> Option<(&Self, usize)> {
        let offset = address.wrapping_sub(self.start);
        (offset < self.length).then_some((self, offset))
    }
}

pub struct Symmetric {
    heap: Segment,
    /// Most programs have one.
    globals: Box<[Segment]>,
    program: &'static Globals,
    allocator: Mutex<Allocator>,
}

impl Symmetric {
    pub fn new(engine: &Engine, program: &'static Globals, size: usize) -> Result<Self, String> {
        let make_heap = || {
            let options = RegionOptions::default().aligned(HEAP_ALIGNMENT);
            let region = engine.allocate_with(size.next_multiple_of(allocator::GRAIN), options)?;
            fork::protect(region.shared_pages())?;
            Segment::exchange(engine, region)
        };
        let heap = make_heap().map_err(|error| {
            format!("cannot make a symmetric heap of {size} bytes (SHMEM_SYMMETRIC_SIZE): {error}")
        })?;
        if let Some(other) = heap.remotes.iter().find(|other| other.len() != heap.length) {
            let (ours, theirs, pe) = (heap.length, other.len(), other.rank());
            return Err(format!("SHMEM_SYMMETRIC_SIZE is {ours} here and {theirs} on PE {pe}"));
        }
        let globals = program
            .expose(engine)
            .map_err(|error| format!("cannot make the global variables symmetric: {error}"))?;
        Ok(Self { allocator: Mutex::new(Allocator::new(heap.length)), heap, globals, program })
    }

    #[inline(always)]
    fn find(&self, address: usize) -> Option<(&Segment, usize)> {
        self.heap
            .offset(address)
            .or_else(|| self.globals.iter().find_map(|all| all.offset(address)))
    }

    #[inline(always)]
    pub fn try_place(&self, address: usize, rank: usize) -> Option<Place<'_>> {
        let (segment, offset) = self.find(address)?;
        Some(segment.remotes.get(rank)?.at(offset))
    }

    #[inline(always)]
    pub fn place(&self, address: usize, rank: usize, routine: Routine) -> Place<'_> {
        self.try_place(address, rank).unwrap_or_else(|| routine.not_symmetric(address))
    }

    /// For a put of no bytes.
    pub fn anywhere(&self, rank: usize) -> Place<'_> {
        self.heap.remotes[rank].at(0)
    }

    /// The region that holds an address of this PE, and the offset there.
    #[inline]
    pub fn try_local(&self, address: usize) -> Option<(&Region, usize)> {
        self.find(address).map(|(segment, offset)| (&segment.region, offset))
    }

    #[inline]
    pub fn local(&self, address: usize, routine: Routine) -> (&Region, usize) {
        self.try_local(address).unwrap_or_else(|| routine.not_symmetric(address))
    }

    /// These bytes as the engine can use them without a copy, if they are symmetric.
    #[inline]
    pub fn slice(&self, address: usize, length: usize) -> Option<Slice<'_>> {
        self.try_local(address).map(|(region, offset)| region.slice(offset, length))
    }

    /// Fails unless all these bytes are symmetric.
    #[inline]
    pub fn require(&self, address: usize, length: usize, routine: Routine) {
        match self.find(address) {
            _ if length == 0 => {}
            Some((segment, offset)) if length <= segment.length - offset => {}
            Some((segment, offset)) => routine.check(Err(tagwire::Error::OutOfRange {
                offset,
                length,
                size: segment.length,
            })),
            None => routine.not_symmetric(address),
        }
    }

    /// Whether these bytes are constants of the program, which are the same at every PE.
    pub fn is_constant(&self, address: usize, length: usize) -> bool {
        self.program.is_constant(address, length)
    }

    /// Whether this PE's loads and stores reach that one's heap.
    #[inline]
    pub fn maps(&self, rank: usize) -> bool {
        self.heap.remotes[rank].is_mapped()
    }
}

#[unsafe(no_mangle)]
extern "C" fn tws_addr_accessible(address: *const c_void, pe: c_int, routine: Routine) -> c_int {
    let Runtime { memory, size, .. } = Runtime::get(routine);
    let is_symmetric =
        memory.find(address.addr()).is_some() || memory.is_constant(address.addr(), 1);
    (is_symmetric && (pe as usize) < *size).into()
}

#[unsafe(no_mangle)]
extern "C" fn tws_ptr(address: *mut c_void, pe: c_int, routine: Routine) -> *mut c_void {
    let Runtime { memory, me, size, .. } = Runtime::get(routine);
    let far = match memory.find(address.addr()) {
        Some(_) if pe as usize == *me => Some(address),
        Some((segment, offset)) => segment
            .remotes
            .get(pe as usize)
            .and_then(Remote::as_ptr)
            .map(|start| start.cast::<c_void>().as_ptr().wrapping_byte_add(offset)),
        None => ((pe as usize) < *size && memory.is_constant(address.addr(), 1)).then_some(address),
    };
    far.unwrap_or_default()
}
