//! What the real transfers showed.

use tagwire::Transport;
use tagwire_microbench::Size;

use crate::doctor::facts::{End, Facts, Path};
use crate::doctor::finding::Finding;
use crate::doctor::transfer::{Cause, Failure, LARGE, Success};

pub fn shm(facts: &Facts) -> Finding {
    match &facts.shm {
        None => Finding::skip("the transport is verbs"),
        Some(Ok(success)) => verified(success, "two processes"),
        Some(Err(failure)) => Finding::fail(
            &failure.message,
            [
                "Ranks need /proc, memfd_create and Unix sockets; check the sandbox, and `ulimit -a` for files, processes and memory",
            ],
        ),
    }
}

pub fn verbs(facts: &Facts) -> Finding {
    match &facts.verbs {
        None => Finding::skip("the transport is shm"),
        Some(Ok(success)) => verified(success, "two processes"),
        Some(Err(_)) if facts.devices.is_empty() && facts.settings.transport == Transport::Auto => {
            Finding::skip("no usable device")
        }
        Some(Err(failure)) => Finding::fail(
            &failure.message,
            [
                "Mend what is reported above. If nothing is, compare the settings with `tagwire info`, and see `dmesg`",
            ],
        ),
    }
}

pub fn path(path: &Path) -> Vec<Finding> {
    let (ends, transfer) = match path {
        Path::Met { ends, transfer } => (ends, transfer),
        Path::Unmet(reason) => {
            let fixes = [
                "Run `tagwire doctor` on both sides with the same TAGWIRE_TOKEN and ADDR:PORT, an address of the listener",
                "Let TCP between the nodes through the firewall",
            ];
            return vec![Finding::fail(reason, fixes).of("peer")];
        }
    };
    let outcome = match transfer {
        Ok(success) => verified(success, &format!("{} and {}", ends[0].host, ends[1].host)),
        Err(failure) => broken_path(failure, ends),
    };
    vec![peer(ends).of("peer"), outcome.of("path-transfer")]
}

fn peer([ours, theirs]: &[End; 2]) -> Finding {
    let Some(far) = &theirs.link else {
        return Finding::ok(format!("{} answers, and uses no RDMA port", theirs.host));
    };
    let shown = format!("{} answers, with {} at MTU {}", theirs.host, far.device, far.mtu);
    match &ours.link {
        Some(near) if near.is_roce != far.is_roce => Finding::warn(
            format!("{shown}; one end is InfiniBand and the other RoCE"),
            ["Set TAGWIRE_DEVICE on each side to a device on the same fabric"],
        ),
        Some(near) if near.mtu != far.mtu => Finding::warn(
            format!("{shown}; ours is {}, and the path uses the smaller", near.mtu),
            ["Give both nodes' interfaces the same MTU"],
        ),
        _ => Finding::ok(shown),
    }
}

fn broken_path(failure: &Failure, ends: &[End; 2]) -> Finding {
    let message = &failure.message;
    let is_roce = ends[0].link.as_ref().is_some_and(|link| link.is_roce);
    match failure.cause {
        Cause::Start | Cause::LockedMemory => Finding::fail(
            message,
            [
                "Mend what either side reports above. Two nodes need verbs on both, and the same job-wide settings",
            ],
        ),
        Cause::Unreachable => Finding::fail(
            format!("nothing gets through: {message}"),
            [
                if is_roce {
                    "Listen on the RDMA interface's address, check that the two GIDs can ping each other, and let UDP port 4791 through"
                } else {
                    "Check that both ports are in one subnet and partition (`ibping`, TAGWIRE_PKEY)"
                },
                "Let TCP on any port between the nodes through the firewall: ranks connect over it",
            ],
        ),
        Cause::LargePackets => Finding::fail(
            format!("small packets get through, and large ones do not: {message}"),
            ["Raise the MTU of the switches between the nodes, or set TAGWIRE_MTU=1024"],
        ),
        Cause::WrongData => Finding::fail(
            message,
            [
                "If the fabric routes adaptively, set TAGWIRE_OUT_OF_ORDER=true; else check the adapters' firmware",
            ],
        ),
    }
}

fn verified(success: &Success, between: &str) -> Finding {
    let (size, route) = (Size(LARGE), &success.route);
    Finding::ok(format!("{between} verified {size} puts and gets, and atomics, over {route}"))
}
