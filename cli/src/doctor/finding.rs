//! The result of one check.

use std::fmt::Display;

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Ok,
    /// It does not apply, or an earlier check left nothing to look at.
    Skip,
    /// It costs speed, may break a larger job, or breaks a transport that was not asked for.
    Warn,
    /// The transport that was asked for cannot work.
    Fail,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub check: &'static str,
    pub verdict: Verdict,
    pub detail: String,
    pub fixes: Vec<String>,
}

impl Finding {
    pub fn ok(detail: impl Display) -> Self {
        Self { check: "", verdict: Verdict::Ok, detail: detail.to_string(), fixes: Vec::new() }
    }

    pub fn skip(detail: impl Display) -> Self {
        Self { verdict: Verdict::Skip, ..Self::ok(detail) }
    }

    pub fn warn(detail: impl Display, fixes: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { verdict: Verdict::Warn, ..Self::fail(detail, fixes) }
    }

    pub fn fail(detail: impl Display, fixes: impl IntoIterator<Item: Into<String>>) -> Self {
        let mut finding = Self { verdict: Verdict::Fail, ..Self::ok(detail) };
        // Several devices often need the same one.
        for fix in fixes.into_iter().map(Into::into) {
            if !finding.fixes.contains(&fix) {
                finding.fixes.push(fix);
            }
        }
        finding
    }

    pub fn of(self, check: &'static str) -> Self {
        Self { check, ..self }
    }
}
