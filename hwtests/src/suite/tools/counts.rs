//! Every kind of operation, posted in every way, is counted once and has one completion.

use tagwire::tool::VariableClass;
use tagwire::{
    Atomic, Compare, Error, Get, Message, Opcode, Operation, Put, Result, Signal, Stride, Transport,
};

use super::log::Log;
use super::meter::Meter;
use crate::case::{CPU_ATOMICS, Case, DEFAULTS, SHALLOW};
use crate::job::{Job, Memory};
use crate::outcome::{Outcome, assert_fails};
use crate::run::Run;

pub fn cases() -> Vec<Vec<Case>> {
    vec![
        Case::new(posted_operations).under(&[DEFAULTS, SHALLOW, CPU_ATOMICS]),
        Case::new(blocking_operations).once(),
        Case::new(posts_of_handlers).once(),
        Case::new(transfers_by_path).ranks(2).once(),
    ]
}

struct Audit(Meter, Log);

impl Audit {
    fn new(job: &Job) -> Result<Self> {
        let meter = Meter::matching(&job.engine, |variable| {
            variable.name.ends_with("_operations") || variable.class == VariableClass::Aggregate
        })?;
        Ok(Self(meter, Log::of(&job.engine, &["post", "completion"])?))
    }

    /// Flushes. There must have been `count` operations of this kind, and no others.
    #[track_caller]
    fn expect(&self, job: &mut Job, opcode: Opcode, count: u64, length: u64) -> Result<()> {
        job.context.flush()?;
        let [operations, bytes] = ["operations", "bytes"].map(|x| format!("{}_{x}", opcode.name()));
        let flushes = if opcode == Opcode::Flush { count + 1 } else { 1 };
        let mut ended = self.1.take_operations();
        self.0.expect(&[
            (&operations, count),
            (&bytes, count * length),
            ("flush_operations", flushes),
        ]);
        assert_eq!(ended.pop(), Some((Opcode::Flush, false)));
        assert_eq!(ended, vec![(opcode, false); count as usize]);
        Ok(())
    }

    #[track_caller]
    fn each_way(
        &self,
        job: &mut Job,
        operation: impl Operation + Copy,
        opcode: Opcode,
        length: u64,
    ) -> Result<()> {
        job.insist(operation)?;
        let context = &mut job.context;
        context.post(operation)?;
        context.request(operation)?.wait(&mut *context)?.result()?;
        let mut persistent = context.persistent(operation)?;
        context.start(&mut persistent)?;
        persistent.wait(&mut *context)?.result()?;
        let mut request = context.batch(|batch| {
            batch.post(operation)?;
            batch.start(&mut persistent)?;
            batch.request(operation)
        })?;
        request.wait(&mut *context)?.result().and(persistent.wait(&mut *context)?.result())?;
        self.expect(job, opcode, 7, length)
    }
}

fn posted_operations(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let _arrivals = job.inbox.counter(0)?;
    for memory in Memory::BOTH_PATHS {
        let (region, remotes) = job.expose(memory, 1024)?;
        let (to, audit) = (job.ring().to, Audit::new(&job)?);
        let (word, data, near) = (remotes[to].at(0), remotes[to].at(8), region.slice(512, 300));
        let (put, get, add) = (Put::new(data, near), Get::new(data, near), Signal::add(word, 1));
        let stride = Stride { block: 10, count: 3, remote_step: 20, local_step: 10 };
        let job = &mut job;
        audit.each_way(job, put, Opcode::Put, 300)?;
        audit.each_way(job, put.strided(stride), Opcode::Put, 30)?;
        audit.each_way(job, put.tagged(0, 1), Opcode::TaggedPut, 300)?;
        audit.each_way(job, put.signal(add), Opcode::PutSignal, 300)?;
        audit.each_way(job, get, Opcode::Get, 300)?;
        audit.each_way(job, get.tagged(0, 1), Opcode::TaggedGet, 300)?;
        audit.each_way(job, get.signal(add), Opcode::GetSignal, 300)?;
        audit.each_way(job, Message::new(to, 0, &[1; 20]), Opcode::Message, 20)?;
        for (atomic, opcode) in [
            (Atomic::fetch(word), Opcode::Fetch),
            (Atomic::swap(word, 1), Opcode::Swap),
            (Atomic::compare_swap(word, 1, 2), Opcode::CompareSwap),
            (Atomic::fetch_add(word, 1), Opcode::FetchAdd),
            (Atomic::fetch_and(word, 1), Opcode::FetchAnd),
            (Atomic::fetch_or(word, 1), Opcode::FetchOr),
            (Atomic::fetch_xor(word, 1), Opcode::FetchXor),
        ] {
            audit.each_way(job, atomic, opcode, 0)?;
        }
        job.barrier()?;
    }
    Ok(())
}

fn blocking_operations(run: &Run) -> Outcome {
    let job = &mut Job::start(run)?;
    for memory in Memory::BOTH_PATHS {
        let (_region, remotes) = job.expose(memory, 64)?;
        let (far, audit) = (&remotes[job.ring().to], Audit::new(job)?);
        assert_fails!(job.context.put(far.at(64), &[1]), Error::OutOfRange { .. });
        assert_fails!(job.context.get(far.at(64), &mut [1]), Error::OutOfRange { .. });
        job.context.get(far.at(0), &mut [0; 40])?;
        audit.expect(job, Opcode::Get, 1, 40)?;
        assert_eq!(job.context.fetch_add(far.at(0), 2)?, 0);
        assert_eq!(job.context.fetch_add(far.at(8).of::<u32>(), 2)?, 0);
        audit.expect(job, Opcode::FetchAdd, 2, 0)?;
        assert_eq!(job.context.wait_then_set(far.at(0), Compare::Equal, 2, 3)?, 2);
        audit.expect(job, Opcode::WaitThenSet, 1, 0)?;

        for mut request in [job.context.persistent_flush(), job.context.request_flush()] {
            if request.kind().is_some_and(|kind| kind.is_persistent()) {
                job.context.start(&mut request)?;
            }
            request.wait(&mut job.context)?.result()?;
        }
        audit.expect(job, Opcode::Flush, 2, 0)?;
        job.engine.allgather(&[1; 5], ())?;
        audit.expect(job, Opcode::Allgather, 1, 0)?;
        job.engine.request_barrier(&mut job.context)?.wait(&mut job.context)?.result()?;
        while job.engine.try_barrier() == Err(Error::WouldBlock) {
            job.poll()?;
        }
        job.barrier()?;
        audit.expect(job, Opcode::Barrier, 3, 0)?;
    }
    Ok(())
}

fn posts_of_handlers(run: &Run) -> Outcome {
    let job = &mut Job::start(run)?;
    let (_region, remotes) = job.expose(Memory::Vec, 64)?;
    let (far, audit) = (remotes[job.ring().to].clone(), Audit::new(job)?);
    let (first, ends) = (far.clone(), job.context.counter(1)?);
    job.context.handler(0, move |poster, _| {
        // More than a send queue or a ring holds, so that some wait in the backlog.
        let put = Put::new(far.at(0), &[1; 8]).on_completion(1, 0);
        (0..600).try_for_each(|_| poster.post(put)).unwrap();
    })?;
    job.context.post(Put::new(first.at(0), &[1; 8]).on_completion(0, 0))?;
    ends.wait(600, &mut job.context)?;
    audit.expect(job, Opcode::Put, 601, 8)?;
    Ok(job.barrier()?)
}

fn transfers_by_path(run: &Run) -> Outcome {
    let mut job = Job::start(run)?;
    let (region, remotes) = job.expose(Memory::Allocated, 8192)?;
    let (far, near) = (remotes[job.ring().to].at(0), region.slice(4096, 4096));
    let is_verbs = job.engine.transport_to(job.ring().to)? == Transport::Verbs;
    let can_inline = job.engine.nic().is_some_and(|nic| nic.inline_limit >= 8);
    job.context.put(far, &[1; 4096])?;
    job.settle()?;
    let meter = Meter::matching(&job.engine, |variable| {
        variable.name.ends_with("_transfers") || variable.name == "doorbells"
    })?;
    let expect = |path, count| match is_verbs {
        true => meter.expect(&[(path, count), ("doorbells", 1)]),
        false => meter.expect(&[("mapped_transfers", count)]),
    };
    job.context.put(far, &[1; 8])?;
    expect(if can_inline { "inline_transfers" } else { "pooled_transfers" }, 1);
    job.context.put(far, &[1; 4096])?;
    expect("pooled_transfers", 1);
    job.context.get(far, &mut [0; 100])?;
    expect("pooled_transfers", 1);
    job.context.post(Get::new(far, near))?;
    expect("direct_transfers", 1);
    job.context.batch(|batch| (0..3).try_for_each(|_| batch.put(far, near)))?;
    expect("direct_transfers", 3);
    Ok(job.settle()?)
}
