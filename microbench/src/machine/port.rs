//! What the kernel says about the port in use.

use std::collections::BTreeMap;

use tagwire::tool::{Session, VariableHandle, performance_variables};
use tagwire::{Engine, Error, NicInfo, Result};

/// It grows whenever a link is full, which a benchmark is there to achieve.
const NO_FAULT: &str = "port_send_waits";

/// The layer, and the rate unless software has made that up.
pub(crate) fn link(NicInfo { device, port, .. }: &NicInfo) -> String {
    let rate =
        super::read(&format!("/sys/class/infiniband/{}/ports/{}/rate", device.name, port.number));
    match rate.as_deref().and_then(|rate| rate.split_once(" Gb/sec")) {
        Some((rate, _)) if !device.is_software => format!("{}, {rate} Gb/s", port.link),
        _ => port.link.to_string(),
    }
}

/// Those error and retransmit counters that the driver keeps, each with its first value.
pub(crate) struct PortCounters {
    counters: Vec<(VariableHandle, u64)>,
    _session: Session,
}

impl PortCounters {
    pub fn start(engine: &Engine) -> Result<Self> {
        let (session, mut counters) = (engine.tools().session()?, Vec::new());
        let is_wanted = |name: &str| name.starts_with("port_") && name != NO_FAULT;
        for variable in performance_variables().iter().filter(|it| is_wanted(it.name)) {
            match session.handle(variable).and_then(|handle| Ok((handle.total()?, handle))) {
                Ok((first, handle)) => counters.push((handle, first)),
                Err(Error::Unavailable(_)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(Self { counters, _session: session })
    }

    pub fn changes(&self) -> Result<BTreeMap<String, u64>> {
        let change = |(handle, first): &(VariableHandle, u64)| {
            Ok((handle.variable().name.to_owned(), handle.total()?.saturating_sub(*first)))
        };
        self.counters.iter().map(change).collect()
    }
}
