//! An OpenSHMEM 1.5 runtime on the engine's public API.
//!
//! `routines.c` defines the typed routines, each as one call to a `tws_` function here. Those share
//! one safety contract, which is the specification's: pointers are valid for the lengths given,
//! nothing is used while another thread destroys it, and threads keep to the level that they asked
//! for.
#![allow(unsafe_code)]

mod atomics;
mod collective;
mod context;
mod entry_point;
mod environment;
mod failure;
mod handles;
mod lock;
mod memory;
mod rma;
mod runtime;
mod tags;
mod team;
mod wait;
