//! Fuzz targets for what arrives from outside. `cargo test` and `scripts/fuzz` run the same ones.
//!
//! A target passes if it does not panic. None sends to an address, or copies to a process, that its
//! input names.

mod handles;
mod messages;
mod rank;
mod sockets;
mod start_up;
#[cfg(test)]
mod tests;

use borsh::BorshDeserialize;

/// One kind of input.
pub struct Target {
    /// What `scripts/fuzz` calls it.
    pub name: &'static str,
    /// Valid inputs, for a fuzzer to start from.
    pub seeds: fn() -> Vec<Vec<u8>>,
    /// Feeds the engine one input.
    pub run: fn(&[u8]),
}

/// All of them. Those that need a module's private parts live beside it.
pub const TARGETS: &[Target] = &[
    handles::TARGET,
    sockets::TARGET,
    crate::bootstrap::fuzz::TARGET,
    start_up::TARGET,
    messages::TARGET,
    crate::transport::verbs::fuzz::TARGET,
    crate::transport::fuzz::RECORDS,
    crate::transport::fuzz::IMMEDIATES,
];

pub(crate) use rank::LoneRank;

/// The next value of an input, if it has one.
pub(crate) fn take<T: BorshDeserialize>(input: &mut &[u8]) -> Option<T> {
    T::deserialize(input).ok()
}
