//! The program's global and static variables: finding them, and moving them onto shared memory.

use std::ffi::{c_int, c_void};
use std::fmt;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::OnceLock;

use libc::{Elf64_Phdr, PF_W, PT_GNU_RELRO, PT_INTERP, PT_LOAD};
use tagwire::{Engine, RegionOptions, Result, SharedPages};

use super::{Segment, fork};

pub struct Globals {
    image: Image,
    /// The writable ranges once more, or why peers must copy instead.
    shared: Result<Vec<SharedPages>, String>,
}

/// The executable in memory. The variables of shared libraries are not symmetric.
#[derive(Default)]
struct Image {
    writable: Vec<Range<usize>>,
    /// Everything that is loaded.
    loaded: Vec<Range<usize>>,
    has_interpreter: bool,
    has_relro: bool,
}

impl Image {
    fn of_program() -> Self {
        unsafe extern "C" fn first(
            info: *mut libc::dl_phdr_info,
            _: usize,
            out: *mut c_void,
        ) -> c_int {
            // SAFETY: the loader gives a valid description, and `out` is the image below.
            unsafe {
                let headers =
                    std::slice::from_raw_parts((*info).dlpi_phdr, (*info).dlpi_phnum.into());
                *out.cast::<Image>() = Image::new((*info).dlpi_addr as usize, headers);
            }
            1
        }

        let mut image = Self::default();
        // SAFETY: the callback stops at the first object, which is the executable.
        unsafe { libc::dl_iterate_phdr(Some(first), (&raw mut image).cast()) };
        image
    }

    fn new(bias: usize, headers: &[Elf64_Phdr]) -> Self {
        // SAFETY: it has no precondition.
        let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        let of_type = |kind| headers.iter().filter(move |header| header.p_type == kind);
        let range = |header: &Elf64_Phdr| {
            let start = bias + header.p_vaddr as usize;
            start..start + header.p_memsz as usize
        };
        let relro = of_type(PT_GNU_RELRO).next().map(range);
        let mut writable: Vec<Range<usize>> = Vec::new();
        for Range { mut start, end } in
            of_type(PT_LOAD).filter(|load| load.p_flags & PF_W != 0).map(range)
        {
            // The loader has made the pages up to its end read-only.
            start = relro
                .as_ref()
                .filter(|relro| relro.contains(&start))
                .map_or(start, |relro| relro.end);
            let pages = start / page * page..end.next_multiple_of(page);
            match writable.last_mut() {
                _ if start >= end => {}
                Some(last) if last.end >= pages.start => last.end = pages.end,
                _ => writable.push(pages),
            }
        }
        Self {
            writable,
            loaded: of_type(PT_LOAD).map(range).collect(),
            has_interpreter: of_type(PT_INTERP).next().is_some(),
            has_relro: relro.is_some(),
        }
    }

    fn holds(&self, address: usize) -> bool {
        self.loaded.iter().any(|range| range.contains(&address))
    }

    /// A forked child has no variables until our handler has run, so nothing before that may need any.
    fn obstacle(&self) -> Option<&'static str> {
        // SAFETY: the name is a C string.
        let malloc = unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"malloc".as_ptr()) };
        let threads = std::fs::read_dir("/proc/self/task").map(Iterator::count);
        if !self.has_interpreter {
            Some("the C library is linked statically")
        } else if self.holds(malloc.addr()) {
            Some("the program has a malloc of its own")
        } else if self.holds((&raw const GLOBALS).addr()) && !self.has_relro {
            Some("the program holds this library, and was linked without relro")
        } else if !fork::has_handlers() {
            Some("fork handlers could not be installed")
        } else if !matches!(threads, Ok(1)) {
            Some("other threads were running before shmem_init, and could write during the move")
        } else {
            None
        }
    }
}

static GLOBALS: OnceLock<Globals> = OnceLock::new();

fn pointer(range: &Range<usize>) -> NonNull<[u8]> {
    let start = NonNull::new(std::ptr::with_exposed_provenance_mut(range.start));
    NonNull::slice_from_raw_parts(start.unwrap_or(NonNull::dangling()), range.len())
}

impl Globals {
    pub fn prepare() -> &'static Self {
        GLOBALS.get_or_init(|| {
            let image = Image::of_program();
            let adopt = |range| {
                // SAFETY: these are whole, writable pages of the executable, no other thread exists,
                // and the fork handlers give a child its copy.
                let pages = unsafe { SharedPages::adopt(pointer(range)) }?;
                fork::protect(Some(pages.clone())).map(|()| pages)
            };
            let shared = match image.obstacle() {
                Some(obstacle) => Err(obstacle.into()),
                None => image
                    .writable
                    .iter()
                    .map(adopt)
                    .collect::<Result<_>>()
                    .map_err(|error| error.to_string()),
            };
            Self { image, shared }
        })
    }

    pub(super) fn expose(&self, engine: &Engine) -> Result<Box<[Segment]>> {
        let expose = |(index, range): (usize, &Range<usize>)| {
            let region = match &self.shared {
                Ok(shared) => engine.register_shared(&shared[index], RegionOptions::default()),
                // SAFETY: the executable stays mapped for good.
                Err(_) => unsafe { engine.register_raw(pointer(range), RegionOptions::default()) },
            };
            Segment::exchange(engine, region?)
        };
        self.image.writable.iter().enumerate().map(expose).collect()
    }

    /// For bytes that are not among the writable ones.
    pub(super) fn is_constant(&self, address: usize, length: usize) -> bool {
        let holds_all =
            |range: &Range<usize>| range.contains(&address) && length <= range.end - address;
        self.image.loaded.iter().any(holds_all)
    }
}

impl fmt::Display for Globals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.shared {
            Ok(_) => write!(f, "global variables are on shared memory"),
            Err(cause) => write!(f, "global variables take the slower path within a node: {cause}"),
        }
    }
}
