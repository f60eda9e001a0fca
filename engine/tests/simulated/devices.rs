//! Each kind of NIC, and each way in which NICs differ.

use tagwire::simulator::{Atomics, Cause, Profile, Simulation, each_seed};
use tagwire::{Compare, Engine, Error, GidKind, NicInfo, Result, Signal};

use crate::{contents, set_up};

/// Puts of each size with the source overwritten at once, then an atomic and a get.
fn greet(engine: Engine) -> Result<(NicInfo, bool)> {
    const SIZES: [usize; 12] = [1, 8, 47, 48, 49, 96, 97, 101, 102, 1023, 1025, 40_000];
    const ADDED: u64 = 0x0102_0304_0506_0708;
    let (mut context, region, remotes) = set_up(&engine, 16 + 40_000)?;
    let peer = &remotes[1 - engine.rank()];
    for (round, size) in (1..).zip(SIZES) {
        let mut source = vec![round as u8; size];
        context.put_signal(peer.at(16), &source, Signal::set(peer.at(0), round))?;
        source.fill(0);
        region.wait_until(0, Compare::Equal, round, &mut context)?;
        assert_eq!(contents(&region, 16, size), vec![round as u8; size]);
        context.get(peer.at(16), &mut source)?;
        assert_eq!(source, vec![round as u8; size]);
        assert_eq!(context.fetch_add(peer.at(8), ADDED)?, (round - 1) * ADDED);
        engine.barrier(&mut context)?;
    }
    Ok((engine.nic().expect("the transport is verbs").clone(), engine.uses_nic_atomics()))
}

/// Returns what rank 0 found out about its NIC, and whether the job uses its atomics.
fn greet_on(profiles: &[Profile]) -> (NicInfo, bool) {
    let mut found = None;
    each_seed(10, |seed| {
        found = Simulation::new(2, seed).profiles(profiles).run(greet).unwrap().swap_remove(0);
    });
    found.expect("no rank was killed")
}

fn changed(mut profile: Profile, change: impl FnOnce(&mut Profile)) -> Profile {
    change(&mut profile);
    profile
}

fn refusal(profiles: &[Profile]) -> Error {
    match Simulation::new(2, 0).profiles(profiles).run(greet).unwrap_err().cause {
        Cause::Error(error) => error,
        other => panic!("{other}"),
    }
}

#[test]
fn every_profile_starts_unaided() {
    for profile in Profile::USABLE {
        let (nic, uses_atomics) = greet_on(&[profile]);
        assert_eq!(
            (&*nic.device.name, uses_atomics),
            (profile.name, profile.atomics != Atomics::None && profile != Profile::RXE)
        );
    }
}

#[test]
fn small_inline_limits_are_found() {
    for (limit, used) in [(0, 0), (48, 48), (101, 96), (828, 220)] {
        let (nic, _) = greet_on(&[changed(Profile::MLX5, |it| it.inline_limit = limit)]);
        assert_eq!(nic.inline_limit, used);
    }
}

#[test]
fn one_nic_without_sound_atomics_moves_all_to_the_cpus() {
    for atomics in [Atomics::None, Atomics::Swapped] {
        let (nic, uses_atomics) =
            greet_on(&[Profile::MLX5, changed(Profile::MLX5, |it| it.atomics = atomics)]);
        assert!(nic.atomics && !uses_atomics);
    }
}

#[test]
fn a_sparse_gid_table_gives_its_roce_v2_ipv4_entry() {
    let (nic, _) = greet_on(&[changed(Profile::MLX5, |it| it.first_gid_index = 4), Profile::MLX5]);
    assert_eq!((nic.gid.index, nic.gid.kind), (7, GidKind::RoceV2));
    assert!(nic.gid.address.to_ipv4_mapped().is_some());
}

#[test]
fn infiniband_takes_the_full_partition_key() {
    let (nic, _) = greet_on(&[Profile::MLX5_INFINIBAND]);
    assert_eq!((nic.pkey, nic.port.partition_keys[1]), (0x8001, 0x8001));
}

#[test]
fn unlike_ends_take_the_smaller_limits() {
    let small = changed(Profile::MLX4, |it| (it.max_reads, it.max_message) = (1, 32 << 10));
    assert_eq!(greet_on(&[Profile::BNXT_RE, Profile::MLX5]).0.mtu, 1024);
    assert_eq!(greet_on(&[Profile::MLX5, small]).0.mtu, 4096);
}

#[test]
fn efa_and_iwarp_are_refused_by_name() {
    for (profile, reason) in [
        (Profile::EFA, "efa_0: it has no reliable connections (EFA"),
        (Profile::IWARP, "irdma0: iWARP is not supported"),
    ] {
        for profiles in [&[profile][..], &[Profile::MLX5, profile]] {
            let error = refusal(profiles).to_string();
            assert!(error.contains(reason), "{error}");
        }
    }
}

#[test]
fn unlike_link_layers_are_refused_by_name() {
    let error = refusal(&[Profile::MLX5, Profile::MLX5_INFINIBAND]).to_string();
    assert!(error.contains("the link layers differ"), "{error}");
}

#[test]
fn no_locked_memory_limit_makes_a_rank_hang() {
    let mut refusals = 0;
    for limit in (0..40).map(|step| step * (16 << 10)) {
        let short = changed(Profile::MLX5, |it| it.locked_memory = Some(limit));
        let simulation = Simulation::new(2, 0).profiles([Profile::MLX5, short]);
        let errors = match simulation.run(|engine| Ok(greet(engine).err())) {
            Ok(errors) => errors.into_iter().flatten().flatten().collect(),
            Err(failure) => match failure.cause {
                Cause::Error(error) => vec![error],
                _ => panic!("{failure}"),
            },
        };
        let names_it =
            |error: &Error| error.to_string().contains(&format!("limit is {limit} bytes"));
        assert!(errors.is_empty() || errors.iter().any(names_it), "{errors:?}");
        refusals += usize::from(!errors.is_empty());
    }
    assert!(refusals > 10);
}
