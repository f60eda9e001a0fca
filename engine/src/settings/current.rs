//! The settings in force, which a tool may change while a signal handler reads them.

use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};

use super::{Scope, Setting, Settings};
use crate::process::lock;
use crate::{Error, Result};

const MAX_VERSIONS: usize = 4096;

/// Every version is kept, so a reader needs no lock and may borrow.
pub(crate) struct Current {
    versions: boxcar::Vec<Settings>,
    index: AtomicUsize,
    writing: Mutex<()>,
}

impl Current {
    pub(crate) fn new(settings: Settings) -> Self {
        Self { versions: boxcar::vec![settings], index: 0.into(), writing: Mutex::default() }
    }

    pub(crate) fn get(&self) -> &Settings {
        &self.versions[self.index.load(Acquire)]
    }

    pub(crate) fn change(&self, setting: &Setting, text: &str) -> Result<()> {
        let error = |reason| Error::Setting { name: setting.name.into(), reason };
        if !setting.is_writable {
            return Err(error(match setting.scope {
                Scope::Constant => "it is a constant".into(),
                _ => format!("it is fixed at start-up; set {}", setting.variable()),
            }));
        }
        let _writing = lock(&self.writing);
        let mut changed = self.get().clone();
        setting.parse(&mut changed, text.trim()).map_err(error)?;
        let index = match self.versions.iter().find(|(_, known)| **known == changed) {
            Some((index, _)) => index,
            None => {
                let what = "the number of different combinations of settings";
                Error::check_limit(what, self.versions.count() + 1, MAX_VERSIONS)?;
                self.versions.push(changed)
            }
        };
        self.index.store(index, Release);
        Ok(())
    }
}
