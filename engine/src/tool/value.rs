//! The values of control variables and of events' fields.

use std::fmt;
use std::time::Duration;

/// The type of a control variable or of an event's field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueType {
    /// [`Value::Switch`].
    Switch,
    /// [`Value::Number`].
    Number,
    /// [`Value::Time`].
    Time,
    /// [`Value::Text`].
    Text,
}

/// A value of any [`ValueType`]. It displays as text that a control variable reads back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value<'a> {
    /// A control variable that is left to the engine, or a field that does not apply.
    None,
    /// True or false.
    Switch(bool),
    /// A count, a size or an identifier.
    Number(u64),
    /// A length of time.
    Time(Duration),
    /// A name or a path.
    Text(&'a str),
}

impl ValueType {
    /// In lower case.
    pub fn name(self) -> &'static str {
        ["switch", "number", "time", "text"][self as usize]
    }
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::None => f.pad("auto"),
            Self::Switch(is_on) => is_on.fmt(f),
            Self::Number(number) => number.fmt(f),
            Self::Time(time) => humantime::format_duration(*time).fmt(f),
            Self::Text(text) => f.pad(text),
        }
    }
}

/// What a setting or a field can hold. Its text lasts for `'a`.
pub(crate) trait Typed<'a> {
    const TYPE: ValueType;

    fn value(self) -> Value<'a>;
}

macro_rules! typed {
    ($($variant:ident: $($type:ty),+ => $convert:expr;)*) => {$($(
        impl<'a> Typed<'a> for $type {
            const TYPE: ValueType = ValueType::$variant;

            #[inline]
            fn value(self) -> Value<'a> {
                let convert: fn(Self) -> _ = $convert;
                Value::$variant(convert(self))
            }
        }
    )+)*};
}

typed! {
    Switch: bool => |is_on| is_on;
    Number: u8, u16, u64 => u64::from;
    Number: usize => |number| number as u64;
    Time: Duration => |time| time;
    Text: &'a str => |text| text;
    Text: crate::Opcode, crate::Transport, crate::Progress, super::Cause, super::Notice => Self::name;
}

impl<'a, T: Typed<'a>> Typed<'a> for Option<T> {
    const TYPE: ValueType = T::TYPE;

    #[inline]
    fn value(self) -> Value<'a> {
        self.map_or(Value::None, T::value)
    }
}
