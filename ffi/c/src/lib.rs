//! The C interface: `libtagwire`, and through `scripts/c-header` the header `tagwire.h`.
//!
//! Doc comments here are the header's text. [`tagwire::abi`] has the conventions.
//!
//! A pointer to one value is an `Option` of a reference or a box, which has the same ABI, so most
//! functions need no `unsafe`. Every function relies on its caller for what the header asks: a
//! pointer is null or valid, and the thread rule is kept.
#![allow(unsafe_code, non_camel_case_types, clippy::missing_safety_doc)]
#![deny(missing_docs)]

mod arguments;
mod atomics;
mod attributes;
mod collectives;
mod context;
mod descriptor;
mod devices;
mod engine;
mod events;
mod library;
mod listener;
mod post;
mod regions;
mod remotes;
mod request_sets;
mod requests;
mod settings;
mod shared;
mod short_form;
mod start;
mod targets;
mod tool;
mod transfers;
mod wait;
mod wakeup;
mod words;
