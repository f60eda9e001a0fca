//! Tests of the direct path that need an mlx5 device, and fail without one:
//!
//! ```sh
//! scripts/mlx5-model cargo test -p tagwire --lib --features mlx5-tests on_model::
//! ```

mod doorbells;
mod failures;
mod idle;
mod rig;
mod same_bytes;
mod wraps;

use super::Nic;
use crate::Settings;
use crate::clock::SystemClock;
use crate::device::Ibverbs;

#[test]
fn every_self_test_passes() {
    let info = Nic::open(&Ibverbs, &Settings::default(), None, &SystemClock).unwrap().info;
    assert_eq!(info.self_test_failures, [""; 0]);
    assert_eq!((info.direct_path, info.atomics, info.masked_atomics), (Ok(()), true, Ok(())));
}
