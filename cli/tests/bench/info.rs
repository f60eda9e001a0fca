//! `tagwire info`.

use tagwire::Settings;

use crate::{finish, tagwire};

#[test]
fn without_a_device_it_says_why_and_shows_the_rest() {
    let outcome = finish(tagwire("info").env("TAGWIRE_DEVICE", "absent0"));
    assert_eq!((outcome.code, outcome.stderr.as_str()), (Some(0), ""));
    let variables = Settings::TABLE.iter().map(|setting| setting.variable());
    let facts = ["no usable RDMA device", "huge pages", "locked-memory", "absent0 (default: auto)"];
    for expected in variables.chain(facts.map(String::from)) {
        assert!(outcome.lines.iter().any(|line| line.contains(&expected)), "{expected}");
    }
}

#[test]
fn a_nonsense_setting_is_named() {
    finish(tagwire("info").env("TAGWIRE_MTU", "1500")).assert_failed(1, "TAGWIRE_MTU");
}
