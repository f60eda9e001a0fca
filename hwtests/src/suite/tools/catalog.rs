//! What a tool finds with no engine.

use tagwire::Error;
use tagwire::tool::{
    Category, ControlVariable, EventType, PerformanceVariable, categories, control_variables,
    event_types, performance_variables,
};

use crate::case::Case;
use crate::outcome::{Outcome, assert_fails};
use crate::run::Run;

pub fn cases() -> Vec<Vec<Case>> {
    vec![
        Case::new(names_lead_to_their_entries).ranks(1).once(),
        Case::new(each_entry_is_in_one_category).ranks(1).once(),
    ]
}

/// A name that two entries shared would lead to the first.
fn names_lead_to_their_entries(_: &Run) -> Outcome {
    macro_rules! check {
        ($($type:ty: $list:ident),*) => {$(
            for (index, entry) in $list().iter().enumerate() {
                assert_eq!(<$type>::index_of(entry.name)?, index, "{}", entry.name);
                assert_eq!(<$type>::find(&entry.name.to_uppercase())?.name, entry.name);
                assert!(entry.description.ends_with('.'), "{}", entry.name);
            }
            assert_fails!(<$type>::find("nonsense"), Error::UnknownName(_));
        )*};
    }
    check!(ControlVariable: control_variables, PerformanceVariable: performance_variables);
    check!(EventType: event_types, Category: categories);
    for event_type in event_types() {
        for (index, field) in event_type.fields.iter().enumerate() {
            assert_eq!(event_type.field_index(field.name)?, index);
        }
    }
    Ok(())
}

fn each_entry_is_in_one_category(_: &Run) -> Outcome {
    macro_rules! check {
        ($($list:ident),*) => {$(
            let mut members: Vec<_> = categories().iter().flat_map(Category::$list).collect();
            members.sort();
            assert!(members.into_iter().eq(0..$list().len()));
        )*};
    }
    check!(control_variables, performance_variables, event_types);
    Ok(())
}
