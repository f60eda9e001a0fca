//! The struct that describes any operation, and its translation.

use std::ffi::c_void;
use std::mem::offset_of;

use tagwire::abi::{array, invalid, required};
use tagwire::{
    Atomic, AtomicPlace, Get, Integer, Message, Operation, Piece, Place, Put, Region, Remote,
    Result, Signal, Source, Stride,
};

use crate::arguments::{choice, sized};
use crate::atomics::is_wide;

/// What an operation does. An atomic's old value is fetched if there is somewhere for it to go: a
/// `region`, a completion or a request.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum tw_action_t {
    /// Writes `bytes`, or bytes of `region`, to `remote`.
    TW_PUT = 0,
    /// Reads `remote` into `region`.
    TW_GET = 1,
    /// Sends `bytes` to `target` at `rank`.
    TW_MESSAGE = 2,
    /// Reads a word atomically.
    TW_FETCH = 3,
    /// Writes `value` atomically.
    TW_SWAP = 4,
    /// Writes `value` if the word holds `expected`.
    TW_COMPARE_SWAP = 5,
    /// Adds `value`, wrapping.
    TW_ADD = 6,
    /// Clears the bits that `value` lacks.
    TW_AND = 7,
    /// Sets the bits of `value`.
    TW_OR = 8,
    /// Flips the bits of `value`.
    TW_XOR = 9,
}

/// What tells the peer that a put's data has arrived, or that a get's has been read.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum tw_signal_t {
    /// Nothing.
    TW_SIGNAL_NONE = 0,
    /// An event with `tag` and any `metadata`, at `target` in its inbox.
    TW_SIGNAL_TAG = 1,
    /// Sets its word at `signal_offset` to `value`. Its CPU takes no part.
    TW_SIGNAL_SET = 2,
    /// Adds `value` to that word.
    TW_SIGNAL_ADD = 3,
    /// Sets the counter `target` in its inbox to `value`.
    TW_SIGNAL_SET_SLOT = 4,
    /// Adds `value` to that counter.
    TW_SIGNAL_ADD_SLOT = 5,
}

/// Blocks of one size at regular steps. All figures but `count` are in bytes.
#[repr(C)]
pub struct tw_stride_t {
    /// The size of each block.
    pub block: usize,
    /// The number of blocks.
    pub count: usize,
    /// From the start of one block to the start of the next, at the peer.
    pub remote_step: usize,
    /// The same, in the local buffer.
    pub local_step: usize,
}

/// One piece of a vector transfer.
#[repr(C)]
pub struct tw_piece_t {
    /// Its offset from the transfer's place at the peer.
    pub remote: usize,
    /// Its offset in the local buffer.
    pub local: usize,
    /// Its size in bytes.
    pub length: usize,
}

const _: () = assert!(
    size_of::<tw_piece_t>() == size_of::<Piece>()
        && offset_of!(tw_piece_t, remote) == offset_of!(Piece, remote)
        && offset_of!(tw_piece_t, local) == offset_of!(Piece, local)
);

/// Any operation. Set what its action needs, and leave the rest zero. It is read only during the
/// call, as is all that it points to but `region`.
#[repr(C)]
pub struct tw_op_t {
    /// Its sizeof.
    pub size: usize,
    /// A `tw_action_t`.
    pub action: u32,
    /// For an atomic, the word's `tw_type_t`.
    pub r#type: u32,
    /// The far side of all but a message.
    pub remote: *const Remote,
    /// The place in it.
    pub offset: usize,
    /// The peer of a message.
    pub rank: usize,
    /// The source of a message, or of a put without a region. It is copied during the call.
    pub bytes: *const c_void,
    /// The source of a put, the destination of a get, or optionally that of an atomic's old value.
    /// Those bytes are the engine's until the operation's completion or the next flush.
    pub region: *const Region,
    /// The place in it.
    pub region_offset: usize,
    /// The size of the local buffer, in bytes. All of it moves, unless there is a stride or a vector.
    pub length: usize,
    /// The tag that the operation's events carry. Tags are never matched.
    pub tag: u64,
    /// An atomic's operand, or a signal's.
    pub value: u64,
    /// What a compare-swap expects.
    pub expected: u64,
    /// For a put or a get, a `tw_signal_t`. It comes once, after the last byte.
    pub signal: u32,
    /// The target in the peer's inbox: of a message, a tag or a slot signal.
    pub target: u16,
    /// Whether to report the operation's end to `completion`. If not, a flush covers it.
    pub has_completion: bool,
    /// That target of the posting context.
    pub completion: u16,
    /// What its event carries.
    pub user_data: u64,
    /// The peer's region that holds a signal word. Optional: by default it is `remote`.
    pub signal_remote: *const Remote,
    /// The place of that aligned `uint64_t`.
    pub signal_offset: usize,
    /// Bytes that go along with `TW_SIGNAL_TAG`.
    pub metadata: *const c_void,
    /// How many: up to `TW_MAX_METADATA`.
    pub metadata_length: usize,
    /// Moves only these blocks. Optional.
    pub stride: *const tw_stride_t,
    /// Or only these pieces. Optional.
    pub pieces: *const tw_piece_t,
    /// How many.
    pub piece_count: usize,
}

impl tw_action_t {
    #[inline(always)]
    pub(crate) fn of(number: u32) -> Result<Self> {
        use tw_action_t::*;
        let all = &[
            TW_PUT,
            TW_GET,
            TW_MESSAGE,
            TW_FETCH,
            TW_SWAP,
            TW_COMPARE_SWAP,
            TW_ADD,
            TW_AND,
            TW_OR,
            TW_XOR,
        ];
        choice(all, number, "action")
    }
}

impl tw_signal_t {
    #[inline(always)]
    pub(crate) fn of(number: u32) -> Result<Self> {
        use tw_signal_t::*;
        let all = &[
            TW_SIGNAL_NONE,
            TW_SIGNAL_TAG,
            TW_SIGNAL_SET,
            TW_SIGNAL_ADD,
            TW_SIGNAL_SET_SLOT,
            TW_SIGNAL_ADD_SLOT,
        ];
        choice(all, number, "signal")
    }
}

/// A closure that is generic over the operation.
pub(crate) trait Taker<T> {
    fn take(self, operation: impl Operation) -> Result<T>;
}

/// The engine's operations share these methods by name, not by a trait.
macro_rules! labelled {
    ($op:ident, $operation:expr) => {{
        let operation = $operation.tag($op.tag);
        if $op.has_completion {
            operation.on_completion($op.completion, $op.user_data)
        } else {
            operation
        }
    }};
}

/// # Safety
/// `op` is null or as the header says.
#[inline(always)]
pub(crate) unsafe fn translate<T>(op: *const tw_op_t, taker: impl Taker<T>) -> Result<T> {
    // SAFETY: the caller vouches for the struct, and for all that it points to.
    unsafe { translate_fields(required(sized(op, "op")?, "op")?, taker) }
}

/// # Safety
/// All that `op` points to is as the header says.
#[inline(always)]
pub(crate) unsafe fn translate_fields<T>(op: &tw_op_t, taker: impl Taker<T>) -> Result<T> {
    use tw_action_t::*;
    use tw_signal_t::*;
    // SAFETY: the caller vouches for them.
    let (remote, region, signal_remote, stride) = unsafe {
        (op.remote.as_ref(), op.region.as_ref(), op.signal_remote.as_ref(), op.stride.as_ref())
    };
    // SAFETY: as above.
    let bytes = || unsafe { array(op.bytes.cast::<u8>(), op.length, "bytes") };
    let far = || required(remote, "remote").map(|remote| remote.at(op.offset));
    let near = region.map(|region| region.slice(op.region_offset, op.length));
    let has_pieces = !op.pieces.is_null() || op.piece_count > 0;

    macro_rules! transfer {
        ($transfer:expr) => {{
            let word = required(signal_remote.or(remote), "remote")?.at(op.signal_offset);
            // SAFETY: as above.
            let metadata = unsafe { array(op.metadata.cast(), op.metadata_length, "metadata") }?;
            let transfer = labelled!(op, $transfer).metadata(metadata);
            let transfer = match tw_signal_t::of(op.signal)? {
                TW_SIGNAL_NONE => transfer,
                TW_SIGNAL_TAG => transfer.tagged(op.target, op.tag),
                TW_SIGNAL_SET => transfer.signal(Signal::set(word, op.value)),
                TW_SIGNAL_ADD => transfer.signal(Signal::add(word, op.value)),
                TW_SIGNAL_SET_SLOT => transfer.signal(Signal::set_slot(op.target, op.value)),
                TW_SIGNAL_ADD_SLOT => transfer.signal(Signal::add_to_slot(op.target, op.value)),
            };
            taker.take(match (stride, has_pieces) {
                (None, false) => transfer,
                (Some(&tw_stride_t { block, count, remote_step, local_step }), false) => {
                    transfer.strided(Stride { block, count, remote_step, local_step })
                }
                (None, true) => {
                    // SAFETY: as above, and the two kinds of piece are laid out alike.
                    transfer.vector(unsafe { array(op.pieces.cast(), op.piece_count, "pieces") }?)
                }
                (Some(_), true) => return Err(invalid("op", "has both a stride and pieces")),
            })
        }};
    }

    match tw_action_t::of(op.action)? {
        _ if near.is_some() && !op.bytes.is_null() => {
            Err(invalid("op", "has both `bytes` and a region"))
        }
        TW_PUT => transfer!(Put::new(
            far()?,
            near.map_or_else(|| bytes().map(Source::from), |near| Ok(near.into()))?
        )),
        TW_GET => transfer!(Get::new(far()?, required(near, "region")?)),
        _ if op.signal != 0 || op.metadata_length > 0 || stride.is_some() || has_pieces => {
            Err(invalid("op", "has a signal, metadata or a layout, which only a put or a get can"))
        }
        TW_MESSAGE => taker.take(labelled!(op, Message::new(op.rank, op.target, bytes()?))),
        action => {
            let word: Place<'_> = far()?;
            let atomic = match is_wide(op.r#type)? {
                true => atomic(action, word, op.expected, op.value),
                false => atomic(action, word.of::<u32>(), op.expected as u32, op.value as u32),
            };
            taker.take(labelled!(
                op,
                region.map_or(atomic, |region| atomic.result_to(region, op.region_offset))
            ))
        }
    }
}

#[inline(always)]
pub(crate) fn atomic<'a, W: AtomicPlace<'a, Value: Integer>>(
    action: tw_action_t,
    word: W,
    expected: W::Value,
    value: W::Value,
) -> Atomic<'a> {
    use tw_action_t::*;
    match action {
        TW_SWAP => Atomic::swap(word, value),
        TW_COMPARE_SWAP => Atomic::compare_swap(word, expected, value),
        TW_ADD => Atomic::fetch_add(word, value),
        TW_AND => Atomic::fetch_and(word, value),
        TW_OR => Atomic::fetch_or(word, value),
        TW_XOR => Atomic::fetch_xor(word, value),
        _ => Atomic::fetch(word),
    }
}
