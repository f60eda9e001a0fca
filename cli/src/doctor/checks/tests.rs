//! Each verdict, from a healthy machine with one thing changed.

use tagwire::{GidKind, Settings, Transport};

use super::super::facts::*;
use super::super::transfer::{Cause, Failure, Success};
use super::Verdict::{Fail, Ok as Fine, Skip, Warn};
use super::{Finding, Verdict};

fn healthy() -> Facts {
    let address = [192, 0, 2, 1].into();
    let port = Port {
        number: 1,
        is_active: true,
        is_roce: true,
        interface: Some("eth2".into()),
        mtu: 4096,
        gids: vec![Gid { index: 3, address, kind: GidKind::RoceV2, is_ours: true }],
        ..Port::default()
    };
    let device = Device {
        name: "mlx5_0".into(),
        node: Some("/dev/infiniband/uverbs0".into()),
        is_listed: true,
        cores: vec![0, 1, 2, 3],
        ports: vec![port],
        ..Device::default()
    };
    let mut settings = Settings::default();
    settings.transport = Transport::Verbs;
    Facts {
        settings,
        adapters: Vec::new(),
        devices: vec![device],
        choice: Ok(Choice {
            device: "mlx5_0".into(),
            port: 1,
            gid_index: 3,
            direct_path: Ok(()),
            masked_atomics: Ok(()),
            self_test_failures: Vec::new(),
        }),
        locked_memory: LockedMemory { installed: 1 << 36, ..LockedMemory::default() },
        huge_pages: HugePages {
            private: "madvise".into(),
            shared: "advise".into(),
            ..HugePages::default()
        },
        ptrace_scope: None,
        allowed_cores: vec![3, 4],
        shm: Some(Ok(Success::default())),
        verbs: Some(Ok(Success::default())),
    }
}

/// A machine on which the engine finds nothing to use.
fn broken() -> Facts {
    Facts {
        choice: Err(failure(Cause::Start)),
        verbs: Some(Err(failure(Cause::Start))),
        ..healthy()
    }
}

fn failure(cause: Cause) -> Failure {
    Failure { cause, message: "the engine's reason".into() }
}

fn port(facts: &mut Facts) -> &mut Port {
    &mut facts.devices[0].ports[0]
}

#[track_caller]
fn assert_among(findings: &[Finding], check: &str, verdict: Verdict, text: &str) {
    let found = findings.iter().find(|finding| finding.check == check).unwrap();
    assert!(found.verdict == verdict && format!("{found:?}").contains(text), "{found:?}");
    assert_eq!(found.fixes.is_empty(), matches!(verdict, Fine | Skip), "{found:?}");
}

#[track_caller]
fn expect(facts: &Facts, check: &str, verdict: Verdict, text: &str) {
    assert_among(&super::node(facts), check, verdict, text);
}

#[test]
fn a_healthy_machine_passes_everything() {
    super::node(&healthy()).iter().for_each(|found| assert_eq!(found.verdict, Fine, "{found:?}"));
}

#[test]
fn a_missing_device_fails_only_verbs() {
    let mut facts = Facts { devices: Vec::new(), ..broken() };
    expect(&facts, "device", Fail, "rdma link add");
    expect(&facts, "verbs-transfer", Fail, "the engine's reason");
    for check in ["provider", "permissions", "port", "gid", "mtu", "data-path", "cores"] {
        expect(&facts, check, Skip, "no usable device");
    }
    facts.adapters.push("0000:3b:00.0".into());
    facts.settings.transport = Transport::Auto;
    expect(&facts, "device", Warn, "lspci -k -s 0000:3b:00.0");
    expect(&facts, "verbs-transfer", Skip, "");
    facts.settings.transport = Transport::Shm;
    expect(&facts, "device", Skip, "shm");
}

#[test]
fn the_portable_path_is_a_fault_only_after_a_failed_self_test() {
    let mut facts = healthy();
    expect(&facts, "data-path", Fine, "direct, with masked atomics");
    let choice = facts.choice.as_mut().ok().unwrap();
    choice.direct_path = Err("the device is not mlx5".into());
    choice.masked_atomics = Err("they need the direct path".into());
    expect(&facts, "data-path", Fine, "portable (the device is not mlx5), without masked");
    facts.choice.as_mut().ok().unwrap().self_test_failures.push("atomics: the cause".into());
    expect(&facts, "data-path", Warn, "a failed self-test of atomics: the cause");
}

#[test]
fn a_device_may_be_misnamed_or_of_the_wrong_kind() {
    let mut facts = broken();
    facts.devices[0].refusal = Some("iWARP is not supported".into());
    expect(&facts, "device", Fail, "iWARP");
    facts.settings.device = Some("mlx5_9".into());
    expect(&facts, "device", Fail, "one of: mlx5_0");
}

#[test]
fn an_unlisted_device_lacks_its_provider_its_file_or_a_module() {
    let mut facts = broken();
    facts.devices[0].is_listed = false;
    expect(&facts, "provider", Fail, "ibverbs-providers");
    facts.devices[0].access = Access::Missing;
    expect(&facts, "provider", Skip, "");
    expect(&facts, "permissions", Fail, "--device /dev/infiniband");
    (facts.devices[0].node, facts.devices[0].access) = (None, Access::Granted);
    expect(&facts, "provider", Fail, "modprobe ib_uverbs");
}

#[test]
fn a_closed_file_is_not_blamed_on_the_device() {
    let mut facts = broken();
    facts.devices[0].refusal = Some("cannot be opened".into());
    for (access, fix) in [(Access::Denied, "chmod a+rw"), (Access::Forbidden, "DeviceAllow")] {
        facts.devices[0].access = access;
        expect(&facts, "device", Fine, "mlx5_0");
        expect(&facts, "permissions", Fail, fix);
    }
}

#[test]
fn the_fix_for_a_port_depends_on_its_link() {
    let mut facts = broken();
    port(&mut facts).is_active = false;
    expect(&facts, "port", Fail, "ip link set eth2 up");
    port(&mut facts).is_roce = false;
    for (state, fix) in [("LinkUp", "opensm"), ("Disabled", "ibportstate"), ("Polling", "cable")] {
        port(&mut facts).physical_state = state.into();
        expect(&facts, "port", Fail, fix);
    }
    facts.settings.port = Some(2);
    expect(&facts, "port", Fail, "TAGWIRE_PORT");
}

#[test]
fn a_spare_port_may_be_down() {
    let mut facts = healthy();
    facts.devices[0].ports.push(Port { number: 2, ..Port::default() });
    expect(&facts, "port", Fine, "left out: mlx5_0 port 2");
}

#[test]
fn a_gid_may_be_missing() {
    let mut facts = broken();
    facts.settings.gid_index = Some(7);
    expect(&facts, "gid", Fail, "Unset TAGWIRE_GID_INDEX");
    port(&mut facts).gids.clear();
    expect(&facts, "gid", Fail, "dev eth2");
}

#[test]
fn a_gid_may_not_reach_far() {
    let mut facts = healthy();
    port(&mut facts).gids[0].kind = GidKind::RoceV1;
    expect(&facts, "gid", Warn, "Turn on RoCE v2");
    port(&mut facts).gids[0].address = "fe80::1".parse().unwrap();
    expect(&facts, "gid", Warn, "link-local");
    port(&mut facts).gids[0].is_ours = false;
    expect(&facts, "gid", Warn, "--network host");
    facts.verbs = Some(Err(failure(Cause::Unreachable)));
    expect(&facts, "gid", Fail, "--network host");
    port(&mut facts).gids[0].kind = GidKind::InfiniBand;
    expect(&facts, "gid", Fine, "fe80::1");
}

#[test]
fn a_small_mtu_is_a_warning_unless_it_was_chosen() {
    let mut facts = healthy();
    port(&mut facts).mtu = 1024;
    expect(&facts, "mtu", Warn, "ip link set eth2 mtu 9000");
    port(&mut facts).is_roce = false;
    expect(&facts, "mtu", Warn, "subnet manager");
    facts.settings.mtu = Some(1024);
    expect(&facts, "mtu", Fine, "TAGWIRE_MTU");
}

#[test]
fn the_locked_memory_limit_matters_only_where_it_binds() {
    let mut facts = healthy();
    facts.locked_memory.soft = Some(1 << 40);
    expect(&facts, "locked-memory", Fine, "1 TiB");
    facts.locked_memory.soft = Some(64 << 10);
    expect(&facts, "locked-memory", Warn, "ulimit -l unlimited");
    facts.locked_memory.hard = Some(64 << 10);
    facts.verbs = Some(Err(failure(Cause::LockedMemory)));
    expect(&facts, "locked-memory", Fail, "limits.conf");
    facts.locked_memory.is_exempt = true;
    expect(&facts, "locked-memory", Fine, "CAP_IPC_LOCK");
    facts.devices.clear();
    expect(&facts, "locked-memory", Skip, "64 KiB");
}

#[test]
fn either_kind_of_huge_page_serves() {
    let mut facts = healthy();
    facts.huge_pages.shared = "never".into();
    expect(&facts, "huge-pages", Warn, "shmem_enabled");
    facts.huge_pages.private = "not supported".into();
    expect(&facts, "huge-pages", Warn, "vm.nr_hugepages=512");
    facts.huge_pages.free = 1;
    expect(&facts, "huge-pages", Fine, "");
    facts.settings.huge_pages = false;
    expect(&facts, "huge-pages", Skip, "TAGWIRE_HUGE_PAGES");
}

#[test]
fn a_denied_copy_is_traced_to_yama_or_the_sandbox() {
    let mut facts = healthy();
    facts.shm = Some(Ok(Success { copy_refusal: Some("EPERM".into()), ..Success::default() }));
    for (scope, fix) in [(None, "seccomp"), (Some(1), "ptrace_scope=0"), (Some(3), "reboot")] {
        facts.ptrace_scope = scope;
        expect(&facts, "cross-process-copy", Warn, fix);
    }
    (facts.shm, facts.verbs) = (None, None);
    expect(&facts, "cross-process-copy", Skip, "no two processes");
    facts.settings.cross_process_copy = false;
    expect(&facts, "cross-process-copy", Skip, "TAGWIRE_CROSS_PROCESS_COPY");
}

#[test]
fn far_cores_are_a_warning() {
    let mut facts = Facts { allowed_cores: vec![8, 9], ..healthy() };
    expect(&facts, "cores", Warn, "taskset -c 0-3");
    facts.devices[0].cores.clear();
    expect(&facts, "cores", Skip, "");
}

#[test]
fn the_default_transport_needs_only_shared_memory() {
    let mut facts = Facts { shm: Some(Err(failure(Cause::Start))), ..broken() };
    facts.settings.transport = Transport::Auto;
    expect(&facts, "verbs-transfer", Warn, "the engine's reason");
    expect(&facts, "shm-transfer", Fail, "the engine's reason");
}

#[test]
fn a_path_is_judged_by_its_ends_and_by_how_far_the_transfer_got() {
    let end = |is_roce, mtu| End {
        host: "node1".into(),
        link: Some(Link { device: "mlx5_0".into(), is_roce, mtu }),
    };
    let judge =
        |ours, transfer| super::path(&Path::Met { ends: [ours, end(true, 4096)], transfer });
    let passed = || Ok(Success::default());
    assert_among(&super::path(&Path::Unmet("refused".into())), "peer", Fail, "TAGWIRE_TOKEN");
    assert_among(&judge(end(true, 4096), passed()), "peer", Fine, "node1");
    assert_among(&judge(end(true, 1024), passed()), "peer", Warn, "same MTU");
    assert_among(&judge(end(false, 4096), passed()), "peer", Warn, "same fabric");
    assert_among(&judge(end(true, 4096), passed()), "path-transfer", Fine, "verified");
    for (is_roce, cause, fix) in [
        (true, Cause::Start, "either side"),
        (true, Cause::Unreachable, "4791"),
        (false, Cause::Unreachable, "TAGWIRE_PKEY"),
        (true, Cause::LargePackets, "TAGWIRE_MTU=1024"),
        (true, Cause::WrongData, "TAGWIRE_OUT_OF_ORDER"),
    ] {
        assert_among(&judge(end(is_roce, 4096), Err(failure(cause))), "path-transfer", Fail, fix);
    }
}
