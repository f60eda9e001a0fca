//! A signal is never visible before its data.

use tagwire::{Compare, Put, Signal};

use crate::case::{
    CPU_ATOMICS, Case, DEFAULTS, NIC_SETS, NO_INLINE, OUT_OF_ORDER, SERVICE_COPY, SHALLOW, SLEEP,
};
use crate::job::{Job, Memory, Peers};
use crate::outcome::Outcome;
use crate::pattern::{assert_holds, clear, pattern, random};
use crate::run::Run;

pub fn cases() -> Vec<Vec<Case>> {
    let settings = [DEFAULTS, NO_INLINE, SHALLOW, CPU_ATOMICS, OUT_OF_ORDER, SERVICE_COPY];
    vec![
        Case::new(words_follow_their_data).under(&[&settings[..], &NIC_SETS].concat()),
        Case::new(slots_follow_their_data).under(&[DEFAULTS, SHALLOW, SERVICE_COPY, SLEEP]),
    ]
}

const LENGTHS: [usize; 8] = [0, 1, 8, 100, 221, 1500, 4097, 20_000];
const STRIDE: usize = 20_001;
/// Every byte of a multiple changes at each step, so a torn value is no multiple.
const WIDE_STEP: u64 = 0x0101_0101_0101_0101;

/// Numbered puts of mixed sizes; after put `n`, counted from 1, the signal is `n` steps.
#[derive(Clone, Copy, Debug, Hash)]
struct Stream {
    count: usize,
    memory: Memory,
    is_add: bool,
    step: u64,
}

impl Stream {
    fn bytes(self, index: usize) -> Vec<u8> {
        let length = LENGTHS[(random(self) as usize % 8 + index * 3) % LENGTHS.len()];
        pattern((self, index), length)
    }

    fn send<'a>(
        self,
        job: &mut Job,
        to: &tagwire::Remote,
        signal: impl Fn(u64) -> Signal<'a>,
    ) -> Outcome {
        let source = job.engine.allocate(STRIDE * self.count)?;
        for index in 0..self.count {
            let (place, bytes) = (to.at(index * STRIDE), self.bytes(index));
            let signal = signal(if self.is_add { 1 } else { index as u64 + 1 } * self.step);
            if random((self, index)).is_multiple_of(2) {
                source.write(index * STRIDE, &bytes)?;
                job.insist(
                    Put::new(place, source.slice(index * STRIDE, bytes.len())).signal(signal),
                )?;
            } else {
                job.context.put_signal(place, &bytes, signal)?;
            }
        }
        Ok(job.context.flush()?)
    }

    fn total(self) -> u64 {
        self.count as u64 * self.step
    }

    fn watch(
        self,
        region: &tagwire::Region,
        mut next_after: impl FnMut(u64) -> tagwire::Result<u64>,
    ) -> Outcome {
        let expected: Vec<_> = (0..self.count).map(|index| self.bytes(index)).collect();
        let mut seen = 0;
        while seen < self.total() {
            let value = next_after(seen)?;
            let is_sound = value > seen && value <= self.total() && value.is_multiple_of(self.step);
            assert!(is_sound, "{self:?}: the signal went from {seen:#x} to {value:#x}");
            for index in ((seen / self.step) as usize..(value / self.step) as usize).rev() {
                assert_holds(region, index * STRIDE, &expected[index], (self, index));
            }
            seen = value;
        }
        Ok(())
    }
}

fn words_follow_their_data(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let count = run.count("puts in a stream", 8, 32);
    for (memory, word_memory) in Memory::pairs_of_paths() {
        let (region, data) = job.expose(memory, STRIDE * count)?;
        for is_add in [false, true] {
            // Where the setting overrules the device, only one byte changes.
            let is_forced = job.engine.settings().whole_word_writes == Some(true);
            let stream =
                Stream { count, memory, is_add, step: if is_forced { 1 } else { WIDE_STEP } };
            let (word, words) = job.expose(word_memory, 3 * 8)?;
            for (turn, Peers { to, from }) in job.turns().into_iter().enumerate() {
                if let Some(to) = to {
                    let signal = if is_add { Signal::add } else { Signal::set };
                    stream
                        .send(&mut job, &data[to], |value| signal(words[to].at(turn * 8), value))?;
                }
                if from.is_some() {
                    stream.watch(&region, |seen| {
                        word.wait_until(turn * 8, Compare::NotEqual, seen, ())
                    })?;
                    clear(&region);
                }
                job.barrier()?;
                assert_eq!(word.load(turn * 8)?, from.map_or(0, |_| stream.total()));
            }
        }
    }
    Ok(())
}

fn slots_follow_their_data(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let count = run.count("puts in a stream", 8, 32);
    let mut number = 0;
    for memory in Memory::BOTH_PATHS {
        let (region, data) = job.expose(memory, STRIDE * count)?;
        for (is_add, step) in [(false, 3), (true, 3), (false, WIDE_STEP), (true, WIDE_STEP)] {
            let stream = Stream { count, memory, is_add, step };
            for Peers { to, from } in job.turns() {
                number += 1;
                let slot = job.inbox.counter(number)?;
                job.barrier()?;
                if let Some(to) = to {
                    let signal = if is_add { Signal::add_to_slot } else { Signal::set_slot };
                    stream.send(&mut job, &data[to], |value| signal(number, value))?;
                }
                if from.is_some() {
                    stream.watch(&region, |seen| slot.wait_until(Compare::NotEqual, seen, ()))?;
                    clear(&region);
                }
                job.barrier()?;
                job.poll()?;
                assert_eq!(slot.value(), from.map_or(0, |_| stream.total()));
            }
        }
    }
    Ok(())
}
