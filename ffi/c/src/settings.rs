//! Settings, by name.

use std::ffi::c_char;
use std::mem::MaybeUninit;

use tagwire::abi::{array_mut, guard, required, text, tw_error_t};
use tagwire::{Error, Settings};

use crate::arguments::{create, free};

/// Makes the default settings, whatever the environment says. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn tw_settings_create(
    settings: Option<&mut MaybeUninit<Option<Box<Settings>>>>,
) -> tw_error_t {
    create(settings, "settings", || Ok(Settings::default()))
}

/// Makes the defaults as the `TAGWIRE_*` variables change them. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn tw_settings_from_env(
    settings: Option<&mut MaybeUninit<Option<Box<Settings>>>>,
) -> tw_error_t {
    create(settings, "settings", Settings::from_env)
}

/// Sets one of docs/settings.md from text, such as "pool_size" to "4MiB".
/// Threads: one per settings.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_settings_set(
    settings: Option<&mut Settings>,
    name: *const c_char,
    value: *const c_char,
) -> tw_error_t {
    guard(|| {
        // SAFETY: the header's contract.
        let (name, value) = unsafe { (text(name, "name")?, text(value, "value")?) };
        required(settings, "settings")?.set(name, value)
    })
}

/// Writes a setting as terminated text, or gives `TW_WRONG_LENGTH` if `capacity` bytes are too few.
/// Threads: any, while none sets.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_settings_get(
    settings: Option<&Settings>,
    name: *const c_char,
    value: *mut c_char,
    capacity: usize,
) -> tw_error_t {
    guard(|| {
        // SAFETY: the header's contract.
        let name = unsafe { text(name, "name") }?;
        let setting = Settings::TABLE.iter().find(|setting| setting.name == name);
        let unknown = || Error::Setting { name: name.into(), reason: "no such setting".into() };
        let found = setting.ok_or_else(unknown)?.value(required(settings, "settings")?) + "\0";
        let short = Error::WrongLength { what: "`value`", length: capacity, expected: found.len() };
        // SAFETY: the header's contract.
        let value = unsafe { array_mut(value.cast::<u8>(), capacity, "value") }?;
        value.get_mut(..found.len()).ok_or(short)?.copy_from_slice(found.as_bytes());
        Ok(())
    })
}

/// Frees settings. An engine has its own copy. Threads: one per settings.
#[unsafe(no_mangle)]
pub extern "C" fn tw_settings_free(settings: Option<Box<Settings>>) {
    free(settings);
}
