//! The catalogs as C structs. They are made once, so that a signal handler can read them.

use std::ffi::{CString, c_char, c_int};
use std::mem::MaybeUninit;
use std::sync::LazyLock;

use super::descriptions::*;
use super::entry;
use crate::abi::{guard, invalid, required, text, tw_error_t};
use crate::tool::{
    self, Call, Category, ControlVariable, EventType, Field, PerformanceVariable, Safety, Scope,
    VariableClass,
};
use crate::{Error, Result};

struct Catalogs {
    controls: Vec<tw_tool_control_t>,
    variables: Vec<tw_tool_variable_t>,
    event_types: Vec<(tw_tool_event_type_t, Vec<tw_tool_field_t>)>,
    categories: Vec<tw_tool_category_t>,
    calls: Vec<tw_tool_call_t>,
}

// SAFETY: its pointers lead to data that never changes and is never freed.
unsafe impl Send for Catalogs {}
// SAFETY: as for `Send`.
unsafe impl Sync for Catalogs {}

static CATALOGS: LazyLock<Catalogs> = LazyLock::new(|| Catalogs {
    controls: tool::control_variables().iter().map(describe_control).collect(),
    variables: tool::performance_variables().iter().map(describe_variable).collect(),
    event_types: tool::event_types().iter().map(describe_event_type).collect(),
    categories: tool::categories().iter().map(describe_category).collect(),
    calls: Call::ALL.iter().map(describe_call).collect(),
});

/// Before a tool gets the table.
pub(super) fn prepare() {
    LazyLock::force(&CATALOGS);
}

fn leak(text: &str) -> *const c_char {
    CString::new(text).unwrap_or_default().into_raw()
}

fn index_of(category: Category) -> usize {
    Category::index_of(category.name).expect("every category is listed")
}

fn describe_control(variable: &ControlVariable) -> tw_tool_control_t {
    tw_tool_control_t {
        name: leak(variable.name),
        description: leak(variable.description),
        category: index_of(variable.category),
        value_type: variable.value_type.into(),
        scope: match variable.scope {
            Scope::Constant => tw_scope_t::TW_SCOPE_CONSTANT,
            Scope::ReadOnly => tw_scope_t::TW_SCOPE_READ_ONLY,
            Scope::Local => tw_scope_t::TW_SCOPE_LOCAL,
            Scope::AllRanks => tw_scope_t::TW_SCOPE_ALL_RANKS,
        },
        is_writable: variable.is_writable,
        default_value: variable.default_value().into(),
    }
}

fn describe_variable(variable: &PerformanceVariable) -> tw_tool_variable_t {
    use tw_variable_class_t::*;
    tw_tool_variable_t {
        name: leak(variable.name),
        description: leak(variable.description),
        category: index_of(variable.category),
        variable_class: match variable.class {
            VariableClass::Counter => TW_VARIABLE_COUNTER,
            VariableClass::Aggregate => TW_VARIABLE_AGGREGATE,
            VariableClass::Timer => TW_VARIABLE_TIMER,
            VariableClass::Level => TW_VARIABLE_LEVEL,
            VariableClass::HighWatermark => TW_VARIABLE_HIGH_WATERMARK,
            VariableClass::LowWatermark => TW_VARIABLE_LOW_WATERMARK,
        },
        needs_watch: variable.needs_watch,
    }
}

fn describe_event_type(event_type: &EventType) -> (tw_tool_event_type_t, Vec<tw_tool_field_t>) {
    let describe = |field: &Field| tw_tool_field_t {
        name: leak(field.name),
        description: leak(field.description),
        value_type: field.value_type.into(),
    };
    let described = tw_tool_event_type_t {
        name: leak(event_type.name),
        description: leak(event_type.description),
        category: index_of(event_type.category),
        field_count: event_type.fields.len(),
    };
    (described, event_type.fields.iter().map(describe).collect())
}

fn describe_category(category: &Category) -> tw_tool_category_t {
    fn members(indices: impl Iterator<Item = usize>) -> tw_tool_members_t {
        let indices = Vec::from_iter(indices).leak();
        tw_tool_members_t { indices: indices.as_ptr(), count: indices.len() }
    }
    tw_tool_category_t {
        name: leak(category.name),
        description: leak(category.description),
        control_variables: members(category.control_variables()),
        performance_variables: members(category.performance_variables()),
        event_types: members(category.event_types()),
    }
}

fn describe_call(call: &Call) -> tw_tool_call_t {
    tw_tool_call_t {
        name: leak(call.name()),
        description: leak(call.description()),
        is_allowed_at: Safety::ALL.map(|level| call.is_allowed_at(level)),
    }
}

fn find_call(name: &str) -> Result<usize> {
    let index = Call::ALL.iter().position(|call| call.name().eq_ignore_ascii_case(name.trim()));
    index.ok_or(Error::UnknownName("call"))
}

pub(super) extern "C" fn count(catalog: c_int) -> usize {
    let Catalogs { controls, variables, event_types, categories, calls } = &*CATALOGS;
    let counts =
        [controls.len(), variables.len(), event_types.len(), categories.len(), calls.len()];
    counts.get(catalog as usize).copied().unwrap_or(0)
}

pub(super) unsafe extern "C" fn find(
    catalog: c_int,
    name: *const c_char,
    index: Option<&mut MaybeUninit<usize>>,
) -> tw_error_t {
    let searches = [
        ControlVariable::index_of,
        PerformanceVariable::index_of,
        EventType::index_of,
        Category::index_of,
        find_call,
    ];
    guard(|| {
        let search = searches.get(catalog as usize);
        let search = search.ok_or_else(|| invalid("catalog", "is no tw_catalog_t"))?;
        // SAFETY: the caller vouches for the string.
        required(index, "index")?.write(search(unsafe { text(name, "name") }?)?);
        Ok(())
    })
}

pub(super) unsafe extern "C" fn find_field(
    event_type: usize,
    name: *const c_char,
    index: Option<&mut MaybeUninit<usize>>,
) -> tw_error_t {
    guard(|| {
        let event_type = entry(tool::event_types(), event_type, "event_type")?;
        // SAFETY: the caller vouches for the string.
        required(index, "index")?.write(event_type.field_index(unsafe { text(name, "name") }?)?);
        Ok(())
    })
}

pub(super) extern "C" fn control(index: usize) -> Option<&'static tw_tool_control_t> {
    CATALOGS.controls.get(index)
}

pub(super) extern "C" fn variable(index: usize) -> Option<&'static tw_tool_variable_t> {
    CATALOGS.variables.get(index)
}

pub(super) extern "C" fn event_type(index: usize) -> Option<&'static tw_tool_event_type_t> {
    Some(&CATALOGS.event_types.get(index)?.0)
}

pub(super) extern "C" fn field(
    event_type: usize,
    index: usize,
) -> Option<&'static tw_tool_field_t> {
    CATALOGS.event_types.get(event_type)?.1.get(index)
}

pub(super) extern "C" fn category(index: usize) -> Option<&'static tw_tool_category_t> {
    CATALOGS.categories.get(index)
}

pub(super) extern "C" fn call(index: usize) -> Option<&'static tw_tool_call_t> {
    CATALOGS.calls.get(index)
}
