//! Fills in a [`Measurement`].

use anyhow::Result;
use tagwire::{Pages, Transport};

use super::calibration::Totals;
use super::measurement::FORMAT_VERSION;
use super::{Bench, Samples};
use crate::machine::{self, Cores};
use crate::team::Team;
use crate::{Case, Measurement, Op, Shape};

impl Bench<'_> {
    /// All but the verdict and the port's counters.
    pub(super) fn summary(&self, totals: &Totals) -> Result<Measurement> {
        let Case { op, mode, size, shape } = self.case;
        let Shape { threads, senders, both_ways, .. } = shape;
        // A round of a ping-pong is two operations.
        let legs = if self.case.is_ping_pong() { 2.0 } else { 1.0 };
        let streams =
            if op == Op::Barrier { 1 } else { threads * senders * (1 + usize::from(both_ways)) };
        let (operations, seconds) = (totals.iterations as f64 * legs, totals.elapsed.as_secs_f64());
        // A row can break before anything is timed.
        let ops_per_s = (operations > 0.0).then(|| operations * streams as f64 / seconds);
        let of_one = |nanoseconds: u64| nanoseconds as f64 / legs;
        let sample = |quantile| self.samples.quantile(quantile).map(of_one);
        let moves_bytes = !matches!(op, Op::Register | Op::Allocate);
        Ok(Measurement {
            format_version: FORMAT_VERSION,
            op,
            mode,
            trip: self.case.trip(),
            size,
            iterations: totals.iterations,
            ns_per_op: seconds * 1e9 / operations.max(1.0),
            min_ns: sample(0.0),
            median_ns: sample(0.5),
            p99_ns: sample(0.99),
            p999_ns: sample(0.999),
            max_ns: sample(1.0),
            samples: Some(self.samples.count()),
            clock_ns: Samples::clock_cost().map(of_one),
            gbit_per_s: ops_per_s.filter(|_| moves_bytes).map(|rate| rate * size as f64 * 8e-9),
            ops_per_s,
            seconds: Some(seconds),
            warm_up: Some(totals.warm_up),
            depth: Some(self.case.depth()),
            batch: Some(self.case.batch()),
            threads: Some(threads),
            senders: Some(senders),
            both_ways: Some(both_ways),
            completion: Some(shape.completion),
            buffers: shape.buffers,
            offset: Some(shape.offset),
            verify: Some(shape.verify),
            ..self.set_up_facts()?
        })
    }

    fn set_up_facts(&self) -> Result<Measurement> {
        let (Team { engine, roles, sites, .. }, shape) = (&*self.team, self.case.shape);
        let (leader, transport) = (roles.leader(), self.team.transport()?);
        let nic = engine.nic().filter(|_| transport == Transport::Verbs);
        let cores = |rank| Cores::from_iter(sites.seats(roles, rank, shape.threads)).to_string();
        let pages = match self.case.op {
            Op::Allocate => engine.allocate(self.case.size)?.pages(),
            Op::Register => Pages::Plain,
            _ => self.stations[0].links[0].arena.region.pages(),
        };
        Ok(Measurement {
            transport: transport.to_string(),
            device: nic.map(|nic| nic.device.name.clone()),
            software: nic.is_some_and(|nic| nic.device.is_software),
            pages: pages.to_string(),
            ranks: Some(roles.ranks),
            progress: Some(engine.settings().progress.to_string()),
            version: Some(env!("CARGO_PKG_VERSION").into()),
            host: sites[leader].host.clone(),
            peer_host: sites[roles.target].host.clone(),
            port: nic.map(|nic| nic.port.number),
            gid_index: nic.map(|nic| nic.gid.index),
            link: nic.map(machine::link),
            mtu: nic.and_then(|nic| sites[roles.target].mtu.map(|mtu| mtu.min(nic.mtu))),
            inline_limit: nic.map(|nic| nic.inline_limit),
            path: nic.map(|nic| nic.path().into()),
            why_portable: nic.and_then(|nic| nic.direct_path.clone().err()),
            masked_atomics: nic.map(|_| engine.uses_masked_atomics()),
            why_no_masked_atomics: nic.and(engine.why_no_masked_atomics()).map(Into::into),
            relaxed_ordering: Some(shape.relaxed_ordering),
            page_size: machine::page_size(pages),
            cores: Some(cores(leader)),
            peer_cores: Some(cores(roles.target)),
            shared_core: Some(sites.are_crowded(roles, self.case)),
            ..Measurement::default()
        })
    }
}
