//! `tagwire info`.

use tagwire::Settings;
use tagwire::tool::{self, Call, Scope};

use crate::{finish, tagwire};

#[test]
fn without_a_device_it_says_why_and_shows_the_rest() {
    let outcome = finish(tagwire("info").env("TAGWIRE_DEVICE", "absent0"));
    assert_eq!((outcome.code, outcome.stderr.as_str()), (Some(0), ""));
    let variables = Settings::TABLE.iter().map(|setting| match setting.scope {
        Scope::Constant => setting.name.into(),
        _ => setting.variable(),
    });
    let facts = ["no usable RDMA device", "huge pages", "locked-memory", "absent0 (default: auto)"];
    for expected in variables.chain(facts.map(String::from)) {
        assert!(outcome.lines.iter().any(|line| line.contains(&expected)), "{expected}");
    }
}

#[test]
fn a_nonsense_setting_is_named() {
    finish(tagwire("info").env("TAGWIRE_MTU", "1500")).assert_failed(1, "TAGWIRE_MTU");
}

#[test]
fn the_tool_interface_is_listed_without_a_device() {
    let print = |arguments| {
        let output = tagwire(arguments).env("TAGWIRE_DEVICE", "absent0").output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    let text = print("info --tools");
    let json: serde_json::Value = serde_json::from_str(&print("info --tools --json")).unwrap();
    for (array, count) in [
        ("control_variables", tool::control_variables().len()),
        ("performance_variables", tool::performance_variables().len()),
        ("events", tool::event_types().len()),
        ("categories", tool::categories().len()),
        ("calls", Call::ALL.len()),
    ] {
        assert_eq!(json[array].as_array().unwrap().len(), count, "{array}");
        for element in json[array].as_array().unwrap() {
            for key in ["name", "description"] {
                assert!(text.contains(element[key].as_str().unwrap()), "{element}");
            }
        }
    }
    finish(&mut tagwire("info --json")).assert_failed(2, "--tools");
}
