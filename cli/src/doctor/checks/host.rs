//! The limits and policies of the host.

use tagwire_microbench::Size;

use crate::doctor::facts::{Facts, HugePages, LockedMemory};
use crate::doctor::finding::Finding;
use crate::doctor::transfer::{Cause, Failure};
use crate::info::describe_cores;

pub fn locked_memory(facts: &Facts, has_device: bool) -> Finding {
    let LockedMemory { soft, hard, is_exempt, installed } = facts.locked_memory;
    let Some(soft) = soft else { return Finding::ok("unlimited") };
    let shown = format!("the limit is {}", Size(soft as usize));
    let was_hit = matches!(facts.verbs, Some(Err(Failure { cause: Cause::LockedMemory, .. })));
    let fixes = match hard {
        None => vec!["ulimit -l unlimited"],
        Some(_) => vec![
            "Add `* - memlock unlimited` to /etc/security/limits.conf and log in again; `ulimit -l` shows the limit",
            "Under systemd: LimitMEMLOCK=infinity. In a container: --ulimit memlock=-1",
            "Under Slurm: that for slurmd, and PropagateResourceLimitsExcept=MEMLOCK in slurm.conf",
        ],
    };
    if !has_device {
        Finding::skip(format!("{shown}; shared memory locks nothing"))
    } else if is_exempt {
        Finding::ok(format!(
            "{shown}, but this process has CAP_IPC_LOCK; check as the job's user too"
        ))
    } else if was_hit {
        Finding::fail(format!("{shown}, too little for a small job"), fixes)
    } else if soft < installed {
        Finding::warn(format!("{shown}, and each rank's regions and buffers must fit it"), fixes)
    } else {
        Finding::ok(shown)
    }
}

pub fn huge_pages(facts: &Facts) -> Finding {
    if !facts.settings.huge_pages {
        return Finding::skip("TAGWIRE_HUGE_PAGES is false");
    }
    let HugePages { free, reserved, private, shared } = &facts.huge_pages;
    let shown = format!(
        "{free} of {reserved} reserved are free; transparent: {private} (private), {shared} (shared)"
    );
    let policies = [(private, "madvise", "enabled"), (shared, "advise", "shmem_enabled")];
    let mut fixes: Vec<_> = policies
        .iter()
        .filter(|(policy, ..)| matches!(policy.as_str(), "never" | "deny"))
        .map(|(_, on, file)| format!("echo {on} >/sys/kernel/mm/transparent_hugepage/{file}"))
        .collect();
    if *free > 0 || fixes.is_empty() && private != "not supported" {
        return Finding::ok(shown);
    }
    fixes.push(format!("Reserve some: sysctl vm.nr_hugepages={}", reserved + 512));
    Finding::warn(format!("{shown}; large regions may get slower, plain pages"), fixes)
}

pub fn cross_process_copy(facts: &Facts) -> Finding {
    if !facts.settings.cross_process_copy {
        return Finding::skip("TAGWIRE_CROSS_PROCESS_COPY is false");
    }
    let Some(success) = [&facts.shm, &facts.verbs].into_iter().flatten().flatten().next() else {
        return Finding::skip("no two processes ran to try it");
    };
    let Some(refusal) = &success.copy_refusal else {
        return Finding::ok("ranks may use process_vm_readv on each other");
    };
    let fix = match facts.ptrace_scope {
        Some(1 | 2) => "sysctl kernel.yama.ptrace_scope=0",
        Some(3) => "Set kernel.yama.ptrace_scope=0 in /etc/sysctl.d, and reboot",
        _ => {
            "Allow process_vm_readv and process_vm_writev in the seccomp or security profile; in a container: --cap-add SYS_PTRACE"
        }
    };
    Finding::warn(format!("denied: {refusal}; registered memory takes a slower path"), [fix])
}

pub fn cores(facts: &Facts) -> Finding {
    let Some((device, _)) = facts.chosen() else { return Finding::skip("no usable device") };
    if device.cores.is_empty() {
        return Finding::skip(format!("the kernel names no cores near {}", device.name));
    }
    let (allowed, near) = (describe_cores(&facts.allowed_cores), describe_cores(&device.cores));
    let shown =
        format!("this process may use cores {allowed}, and {near} are near {}", device.name);
    if facts.allowed_cores.iter().any(|core| device.cores.contains(core)) {
        return Finding::ok(shown);
    }
    let fix = format!("Start under `taskset -c {near}`, or have the launcher bind ranks there");
    Finding::warn(format!("{shown}, so all traffic crosses between sockets"), [fix])
}
