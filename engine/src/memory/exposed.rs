//! Access to bytes that a peer or a device may change at any moment.
//!
//! No Rust reference to such bytes is ever made, except to aligned atomic words. Everything else
//! goes through [`copy`], which the compiler cannot see into: it is assembly, or a call through a
//! pointer that is read as volatile. The compiler must assume that this code does any access that
//! Rust allows, such as relaxed atomic ones, so it can draw no conclusion from a race. What is left
//! is the machine's behaviour: a race gives a mix of old and new bytes, and nothing worse.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::ptr::NonNull;
use std::sync::atomic::AtomicU32;

use super::fits;
use crate::sync::AtomicU64;

/// Bytes that may be read and written for `'a`, also by others at the same time.
#[derive(Clone, Copy)]
pub(crate) struct Exposed<'a> {
    start: NonNull<u8>,
    length: usize,
    lifetime: PhantomData<&'a [AtomicU64]>,
}

// SAFETY: it allows only accesses that others may make at the same time.
unsafe impl Send for Exposed<'_> {}
// SAFETY: as above.
unsafe impl Sync for Exposed<'_> {}

/// Bytes that may be read for `'a`: a plain slice, or exposed memory.
#[derive(Clone, Copy)]
pub(crate) struct Readable<'a>(Exposed<'a>);

impl<'a> Exposed<'a> {
    pub(crate) const EMPTY: Self =
        Self { start: NonNull::dangling(), length: 0, lifetime: PhantomData };

    /// # Safety
    /// The bytes stay mapped and writable for `'a`, and no `&[u8]` or `&mut [u8]` is used on them.
    #[inline(always)]
    pub(crate) unsafe fn new(start: NonNull<u8>, length: usize) -> Self {
        Self { start, length, lifetime: PhantomData }
    }

    #[inline(always)]
    pub(crate) fn start(self) -> NonNull<u8> {
        self.start
    }

    #[inline(always)]
    pub(crate) fn address(self) -> u64 {
        self.start.as_ptr().expose_provenance() as u64
    }

    #[inline(always)]
    pub(crate) fn len(self) -> usize {
        self.length
    }

    #[inline(always)]
    pub(crate) fn range(self, offset: usize, length: usize) -> Option<Self> {
        if !fits(offset, length, self.length) {
            return None;
        }
        // SAFETY: the range lies inside these bytes.
        Some(unsafe { Self::new(self.start.add(offset), length) })
    }

    /// A range that the engine's own layout or an earlier check guarantees.
    #[inline(always)]
    pub(crate) fn part(self, offset: usize, length: usize) -> Self {
        self.range(offset, length).expect("the range was checked")
    }

    /// `N` words at `offset`, if they are in range and aligned.
    #[inline(always)]
    pub(crate) fn words<const N: usize>(self, offset: usize) -> Option<&'a [AtomicU64; N]> {
        let words = self.range(offset, N * 8)?.start.cast::<[AtomicU64; N]>();
        if !words.is_aligned() {
            std::hint::cold_path();
            return None;
        }
        // SAFETY: in range, aligned, and atomics allow others to write.
        Some(unsafe { words.as_ref() })
    }

    #[inline(always)]
    pub(crate) fn word(self, offset: usize) -> Option<&'a AtomicU64> {
        self.words(offset).map(|[word]| word)
    }

    /// Has `change` work on 32 bits that others may reach as part of a 64-bit word. Rust has no rule for
    /// such a mix, so the call is as opaque as a copy, and the machine's atomicity is what holds.
    #[inline(always)]
    pub(crate) fn with_half_word<T>(
        self,
        offset: usize,
        change: fn(&AtomicU32, T) -> u32,
        argument: T,
    ) -> Option<u32> {
        let word = Some(self.range(offset, 4)?.start.cast::<AtomicU32>())
            .filter(|word| word.is_aligned())?;
        // SAFETY: `change` is a live local. The word is in range and aligned, and atomics allow others to write.
        Some(unsafe { (&raw const change).read_volatile()(word.as_ref(), argument) })
    }

    /// Copies as many bytes as both sides have. They may overlap.
    #[inline(always)]
    pub(crate) fn copy_from(self, source: Readable<'_>) {
        let length = self.length.min(source.len());
        // SAFETY: both ranges are valid for this length.
        unsafe { copy(self.start.as_ptr(), source.0.start.as_ptr(), length) }
    }

    /// Writes as much of an atomic's result as there is room for, in one piece if it is an aligned word.
    #[inline(always)]
    pub(crate) fn set_to(self, value: u64) {
        match self.word(0) {
            Some(word) => word.store(value, std::sync::atomic::Ordering::Relaxed),
            None => self.copy_from(value.to_ne_bytes()[..].into()),
        }
    }

    /// Starts to fetch the bytes into the cache.
    #[inline(always)]
    pub(crate) fn prefetch(self) {
        #[cfg(target_arch = "x86_64")]
        for offset in (0..self.length).step_by(64) {
            use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
            // SAFETY: every x86-64 processor has it, and it accesses nothing.
            unsafe { _mm_prefetch::<_MM_HINT_T0>(self.start.as_ptr().wrapping_add(offset).cast()) };
        }
    }

    /// Copies `count` blocks that lie at regular steps, ours first. None if they do not all fit.
    pub(crate) fn copy_blocks(
        self,
        source: Readable<'_>,
        (block, count): (usize, usize),
        steps: [usize; 2],
    ) -> Option<()> {
        let extent = |step: usize| step.checked_mul(count.checked_sub(1)?)?.checked_add(block);
        let (to, from) = (self.range(0, extent(steps[0])?)?, source.0.range(0, extent(steps[1])?)?);
        let (to, from) = (to.start.as_ptr(), from.start.as_ptr());
        macro_rules! each {
            ($length:expr) => {
                for index in 0..count {
                    // SAFETY: the extents above hold every block.
                    unsafe { copy(to.add(index * steps[0]), from.add(index * steps[1]), $length) }
                }
            };
        }
        // A length that is known makes each copy two instructions.
        match block {
            8 => each!(8),
            4 => each!(4),
            2 => each!(2),
            1 => each!(1),
            _ => each!(block),
        }
        Some(())
    }
}

impl<'a> Readable<'a> {
    #[inline(always)]
    pub(crate) fn start(self) -> *const u8 {
        self.0.start.as_ptr()
    }

    /// # Safety
    /// It is the [`Self::address`] of at least that many bytes that are readable for `'a`.
    #[cfg(feature = "simulator")]
    pub(crate) unsafe fn at(address: u64, length: usize) -> Self {
        let start = NonNull::new(std::ptr::with_exposed_provenance_mut(address as usize));
        Self(Exposed { start: start.unwrap_or(NonNull::dangling()), length, lifetime: PhantomData })
    }

    #[inline(always)]
    pub(crate) fn address(self) -> u64 {
        self.0.address()
    }

    #[inline(always)]
    pub(crate) fn len(self) -> usize {
        self.0.length
    }

    pub(crate) fn to_vec(self) -> Vec<u8> {
        let mut bytes = vec![0; self.len()];
        Exposed::from(&mut bytes[..]).copy_from(self);
        bytes
    }

    #[inline(always)]
    pub(crate) fn part(self, offset: usize, length: usize) -> Self {
        Self(self.0.part(offset, length))
    }
}

impl<'a> From<&'a mut [u8]> for Exposed<'a> {
    #[inline(always)]
    fn from(bytes: &'a mut [u8]) -> Self {
        let length = bytes.len();
        // SAFETY: the exclusive borrow is given up for `'a`.
        unsafe { Self::new(NonNull::from(bytes).cast(), length) }
    }
}

impl<'a> From<&'a [u8]> for Readable<'a> {
    #[inline(always)]
    fn from(bytes: &'a [u8]) -> Self {
        // `Readable` never writes and never gives out what it wraps.
        Self(Exposed {
            start: NonNull::from(bytes).cast(),
            length: bytes.len(),
            lifetime: PhantomData,
        })
    }
}

impl<'a> From<Exposed<'a>> for Readable<'a> {
    #[inline(always)]
    fn from(bytes: Exposed<'a>) -> Self {
        Self(bytes)
    }
}

type Move = unsafe extern "C" fn(*mut c_void, *const c_void, usize) -> *mut c_void;
static MEMMOVE: Move = libc::memmove;

/// # Safety
/// `from` is readable and `to` is writable for `length` bytes.
#[inline(always)]
unsafe fn copy(to: *mut u8, from: *const u8, length: usize) {
    #[cfg(tagwire_loom)]
    if length > 0 {
        // SAFETY: the caller vouches for the ranges.
        return unsafe { crate::sync::copy(to, from, length) };
    }
    #[cfg(target_arch = "x86_64")]
    {
        macro_rules! through_register {
            ($load:literal, $store:literal) => {
                // SAFETY: the caller vouches for that many bytes on each side; `mov` needs no alignment.
                return unsafe {
                    std::arch::asm!(
                        $load,
                        $store,
                        word = out(reg) _,
                        from = in(reg) from,
                        to = in(reg) to,
                        options(nostack, preserves_flags),
                    )
                }
            };
        }
        // Both ends are loaded before either is stored, so the ranges may overlap.
        macro_rules! from_both_ends {
            ($class:ident, $($line:literal),+) => {
                // SAFETY: as above, and the length is from one end's to twice that.
                return unsafe {
                    std::arch::asm!(
                        $($line),+,
                        head = out($class) _,
                        tail = out($class) _,
                        from = in(reg) from,
                        to = in(reg) to,
                        length = in(reg) length,
                        options(nostack, preserves_flags),
                    )
                }
            };
        }
        if length == 8 {
            through_register!("mov {word}, qword ptr [{from}]", "mov [{to}], {word}");
        }
        if length < 8 {
            if length == 1 {
                through_register!("movzx {word:e}, byte ptr [{from}]", "mov [{to}], {word:l}");
            } else if length == 4 {
                through_register!("mov {word:e}, dword ptr [{from}]", "mov [{to}], {word:e}");
            } else if length > 4 {
                from_both_ends!(
                    reg,
                    "mov {head:e}, [{from}]",
                    "mov {tail:e}, [{from} + {length} - 4]",
                    "mov [{to}], {head:e}",
                    "mov [{to} + {length} - 4], {tail:e}"
                );
            } else if length == 2 {
                through_register!("movzx {word:e}, word ptr [{from}]", "mov [{to}], {word:x}");
            } else if length == 3 {
                from_both_ends!(
                    reg,
                    "movzx {head:e}, word ptr [{from}]",
                    "movzx {tail:e}, word ptr [{from} + {length} - 2]",
                    "mov [{to}], {head:x}",
                    "mov [{to} + {length} - 2], {tail:x}"
                );
            }
            return;
        } else if length <= 32 {
            if length <= 16 {
                from_both_ends!(
                    reg,
                    "mov {head}, [{from}]",
                    "mov {tail}, [{from} + {length} - 8]",
                    "mov [{to}], {head}",
                    "mov [{to} + {length} - 8], {tail}"
                );
            }
            from_both_ends!(
                xmm_reg,
                "movups {head}, [{from}]",
                "movups {tail}, [{from} + {length} - 16]",
                "movups [{to}], {head}",
                "movups [{to} + {length} - 16], {tail}"
            );
        } else if length <= 64 {
            // SAFETY: as for `from_both_ends`.
            return unsafe {
                std::arch::asm!(
                    "movups {0}, [{from}]",
                    "movups {1}, [{from} + 16]",
                    "movups {2}, [{from} + {length} - 32]",
                    "movups {3}, [{from} + {length} - 16]",
                    "movups [{to}], {0}",
                    "movups [{to} + 16], {1}",
                    "movups [{to} + {length} - 32], {2}",
                    "movups [{to} + {length} - 16], {3}",
                    out(xmm_reg) _,
                    out(xmm_reg) _,
                    out(xmm_reg) _,
                    out(xmm_reg) _,
                    from = in(reg) from,
                    to = in(reg) to,
                    length = in(reg) length,
                    options(nostack, preserves_flags),
                )
            };
        }
    }
    if length == 0 {
        return;
    }
    // SAFETY: the static always holds `memmove`, and the caller vouches for the ranges.
    unsafe { (&raw const MEMMOVE).read_volatile()(to.cast(), from.cast(), length) };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_and_words_are_checked() {
        let memory = crate::memory::Memory::private(64, false).unwrap();
        let bytes = memory.bytes();
        assert!(bytes.range(64, 0).is_some() && bytes.word(56).is_some());
        assert!(bytes.range(65, 0).is_none() && bytes.range(usize::MAX, 2).is_none());
        assert!(bytes.word(4).is_none() && bytes.word(64).is_none());
    }

    #[test]
    fn a_copy_may_overlap_its_source() {
        for (length, to, from) in (0..80).flat_map(|length| [(length, 0, 3), (length, 3, 0)]) {
            let mut bytes: [u8; 83] = std::array::from_fn(|index| index as u8);
            let mut expected = bytes;
            expected.copy_within(from..from + length, to);
            let all = Exposed::from(&mut bytes[..]);
            all.part(to, length).copy_from(all.part(from, length).into());
            assert_eq!(bytes, expected);
        }
    }

    #[test]
    fn a_copy_touches_only_its_bytes() {
        let source: Vec<u8> = (1..=80).collect();
        for length in 0..80 {
            let mut target = [0; 82];
            Exposed::from(&mut target[1..=length]).copy_from(source[..].into());
            assert_eq!(target[1..=length], source[..length]);
            assert!(target[0] == 0 && target[length + 1..].iter().all(|&byte| byte == 0));
        }
    }
}
