//! The values of control variables and of events' fields.

use std::ffi::c_char;

use crate::tool::{Value, ValueType};

/// The type of a control variable, of an event's field, or of a value.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum tw_value_type_t {
    /// No value: a control variable that is left to the engine, or a field that does not apply.
    TW_VALUE_NONE = 0,
    /// `number` is 0 or 1.
    TW_VALUE_SWITCH = 1,
    /// `number` is a count, a size or an identifier.
    TW_VALUE_NUMBER = 2,
    /// `number` is in nanoseconds.
    TW_VALUE_TIME = 3,
    /// `characters` is a name or a path.
    TW_VALUE_TEXT = 4,
}

use tw_value_type_t::*;

impl From<ValueType> for tw_value_type_t {
    fn from(value_type: ValueType) -> Self {
        match value_type {
            ValueType::Switch => TW_VALUE_SWITCH,
            ValueType::Number => TW_VALUE_NUMBER,
            ValueType::Time => TW_VALUE_TIME,
            ValueType::Text => TW_VALUE_TEXT,
        }
    }
}

/// A value of any type.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct tw_tool_value_t {
    /// Which of the other fields hold it.
    pub value_type: tw_value_type_t,
    /// A switch, a number or a time. Otherwise zero.
    pub number: u64,
    /// Text, with no terminating zero: print it with "%.*s". Never null.
    pub characters: *const c_char,
    /// The bytes of the text. Otherwise zero.
    pub length: usize,
}

impl From<Value<'_>> for tw_tool_value_t {
    fn from(value: Value<'_>) -> Self {
        let (value_type, number, text) = match value {
            Value::None => (TW_VALUE_NONE, 0, ""),
            Value::Switch(is_on) => (TW_VALUE_SWITCH, is_on.into(), ""),
            Value::Number(number) => (TW_VALUE_NUMBER, number, ""),
            Value::Time(time) => {
                (TW_VALUE_TIME, time.as_nanos().try_into().unwrap_or(u64::MAX), "")
            }
            Value::Text(text) => (TW_VALUE_TEXT, 0, text),
        };
        // An empty `str` may point nowhere.
        let characters = if text.is_empty() { c"".as_ptr() } else { text.as_ptr().cast() };
        Self { value_type, number, characters, length: text.len() }
    }
}
