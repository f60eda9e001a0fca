//! The calls that wait for a result in the caller's own buffer.
#![allow(unsafe_code)]

use super::Context;
use super::check::check_fully;
use super::connection::{Connection, Cursor};
use super::issue::Origin;
use crate::completion::refuse_in_handler;
use crate::device::encoders::BOTH;
use crate::memory::Exposed;
use crate::operation::{Action, Op, Options, ResultPlace};
use crate::transport::{Destination, Layout, Path};
use crate::{Atomic, Place, Rank, Result, Stride};

impl Context {
    /// Fills `into` from a peer's region, and waits for the bytes.
    #[inline(always)]
    pub fn get(&mut self, from: Place<'_>, into: &mut [u8]) -> Result<()> {
        self.get_in(None, from, into)
    }

    /// As [`Self::get`], for these blocks only.
    pub fn get_strided(&mut self, from: Place<'_>, into: &mut [u8], stride: Stride) -> Result<()> {
        self.get_in(Some(Layout::Strided(stride)), from, into)
    }

    #[inline(always)]
    fn get_in(
        &mut self,
        layout: Option<Layout<'_>>,
        from: Place<'_>,
        into: &mut [u8],
    ) -> Result<()> {
        let into = Exposed::from(into);
        if self.get_mapped(layout, from, into).is_some() {
            return Ok(());
        }
        // SAFETY: `fetch_far` sees to that.
        self.fetch_far(&get(layout, from, unsafe { lend(into) }))
    }

    #[inline(always)]
    pub(super) fn get_mapped(
        &mut self,
        layout: Option<Layout<'_>>,
        from: Place<'_>,
        into: Exposed<'_>,
    ) -> Option<()> {
        // SAFETY: that link is done when it returns.
        self.attempt_mapped(&get(layout, from, unsafe { lend(into) })).map(drop)
    }

    /// Returns the word's old bits.
    #[inline(always)]
    pub(super) fn fetch_word(&mut self, atomic: Atomic<'_>) -> Result<u64> {
        let Atomic { word, op, width, .. } = atomic;
        let fetch = |result| Op {
            action: Action::Atomic { word, op, width, result },
            options: Options::default(),
        };
        if let Some(old) = self.attempt_mapped(&fetch(None)) {
            return Ok(old);
        }
        let mut old = [0; 8];
        // SAFETY: `fetch_far` sees to that.
        let result = unsafe { lend(Exposed::from(&mut old[..width as usize])) };
        self.fetch_far(&fetch(Some(result)))?;
        Ok(u64::from_ne_bytes(old))
    }

    /// When it returns or unwinds, no link will write to the operation's buffer any more.
    #[inline(never)]
    fn fetch_far(&mut self, op: &Op<'_>) -> Result<()> {
        struct Loan<'a>(&'a mut Context, Rank);

        impl Drop for Loan<'_> {
            fn drop(&mut self) {
                if let Some(Some(connection)) = self.0.connections.get_mut(self.1) {
                    connection.forget_caller();
                }
            }
        }

        let loan = Loan(self, op.rank());
        match loan.0.gate.is_watched() {
            true => loan.0.fetch_watched(op),
            false => loan.0.fetch_and_wait(op),
        }?;
        std::mem::forget(loan);
        Ok(())
    }

    /// It never defers the operation, so only requests in flight know of its buffer.
    pub(super) fn fetch_and_wait(&mut self, op: &Op<'_>) -> Result<()> {
        let rank = op.rank();
        let mut failures =
            self.connections.get(rank).and_then(Option::as_deref).map_or(0, Connection::failures);
        let path = if refuse_in_handler().is_ok() && self.attempt_by_nic::<BOTH>(op, Origin::Call) {
            Some(Path::Nic)
        } else {
            let (checked, mut cursor) = (check_fully(op, self.resources.key)?, Cursor::new(false));
            if !checked.is_mapped() {
                refuse_in_handler()?;
            }
            if !self.advance(&checked, &mut cursor)? {
                self.wait_for_room(&checked, &mut cursor)?;
            }
            failures = cursor.failures;
            self.connection(rank).0.path_of_result(&checked)
        };
        let Some(marks) = self.connection(rank).0.marks_on(path) else { return Ok(()) };
        self.block_on(|context| context.connection(rank).0.has_delivered(marks, failures))
    }
}

#[inline(always)]
fn get<'a>(layout: Option<Layout<'a>>, from: Place<'a>, into: ResultPlace<'a>) -> Op<'a> {
    Op { action: Action::Get { from, into }, options: Options { layout, ..Options::default() } }
}

/// # Safety
/// As for [`Destination::of_caller`].
#[inline(always)]
unsafe fn lend(buffer: Exposed<'_>) -> ResultPlace<'_> {
    // SAFETY: the caller vouches for it.
    ResultPlace::Caller(unsafe { Destination::of_caller(buffer) })
}
