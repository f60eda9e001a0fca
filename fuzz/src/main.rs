//! Runs the target that `FUZZ_TARGET` names, or lists them all. They are in `engine/src/fuzz`.
#![no_main]

use std::sync::LazyLock;
use std::{env, fs, process};

use tagwire::fuzz::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let Ok(name) = env::var("FUZZ_TARGET") else {
        TARGETS.iter().for_each(|target| println!("{}", target.name));
        process::exit(0);
    };
    TARGETS.iter().find(|target| target.name == name).expect("FUZZ_TARGET names a target")
});

/// Runs before libFuzzer reads the corpus.
fn plant_seeds() {
    let seeds = (TARGET.seeds)();
    let Ok(corpus) = env::var("FUZZ_CORPUS") else { return };
    for (number, seed) in seeds.iter().enumerate() {
        fs::write(format!("{corpus}/seed-{number}"), seed).expect("the corpus is writable");
    }
}

libfuzzer_sys::fuzz_target!(init: plant_seeds(), |input: &[u8]| (TARGET.run)(input));
