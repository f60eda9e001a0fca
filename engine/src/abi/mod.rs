//! The conventions of the C interface, and the C forms of what it shares with tools.
//!
//! They are here, not in `libtagwire`, because a C tool can be loaded into a Rust program. A Rust
//! program needs none of this. Items with C names appear in `tagwire.h`, with their doc comments.
//!
//! An entry point takes `Option<&T>` for a handle and [`Out`] for a result, and runs in [`guard`]:
//!
//! ```
//! use std::mem::MaybeUninit;
//! use tagwire::Engine;
//! use tagwire::abi::{guard, required, tw_error_t};
//!
//! extern "C" fn rank(engine: Option<&Engine>, rank: Option<&mut MaybeUninit<usize>>) -> tw_error_t {
//!     guard(|| {
//!         required(rank, "rank")?.write(required(engine, "engine")?.rank());
//!         Ok(())
//!     })
//! }
//! assert_eq!(rank(None, None), tw_error_t::TW_INVALID_ARGUMENT);
//! ```
#![allow(unsafe_code, non_camel_case_types)]

mod arguments;
mod error;
mod failure;
mod key;
mod kind;
mod status;
pub mod tool;

pub use crate::context::Binding;
pub use crate::inbox::PolledQueue;
pub use arguments::{Out, UserData, array, array_mut, give, invalid, required, text};
pub use error::{error_name, tw_error_t};
pub use failure::{fail, guard, guard_or, last_error, last_message};
pub use key::{tw_destructor_t, tw_key_t};
pub use kind::{tw_class_t, tw_kind_t, tw_opcode_t};
pub use status::*;
