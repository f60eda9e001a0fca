use super::*;
use crate::{Mode, Op, Shape};

/// Ranks on one machine, with these cores. No kernel lists siblings for such numbers.
fn on_cores(ranks: &[&[usize]]) -> Sites {
    let site = |cores: &&[usize]| Site {
        cores: cores.iter().map(|&number| Core::numbered(number)).collect(),
        ..Site::default()
    };
    Sites(ranks.iter().map(site).collect())
}

const A: usize = 100_000;
const B: usize = 100_001;

#[test]
fn senders_must_share_a_transport() {
    let refusal = |near: [bool; 3]| {
        let sites = Sites(near.map(|is_near| Site { is_near, ..Site::default() }).into());
        sites.require_one_transport(&Roles::new(3, 0, 2).unwrap()).err()
    };
    assert!(refusal([false, false, true]).is_none() && refusal([true; 3]).is_none());
    assert!(refusal([false, true, true]).unwrap().to_string().ends_with("add --transport verbs"));
}

#[test]
fn threads_spread_and_a_target_crowds_them_only_if_it_works() {
    let (sites, roles) = (on_cores(&[&[A, B], &[A, B]]), Roles::new(2, 0, 1).unwrap());
    assert_eq!(sites.seats(&roles, 0, 2), [A, B]);
    let case = |op| Case::new(op, Mode::Rate, 8).shaped(Shape { threads: 2, ..Shape::default() });
    assert!(!sites.are_crowded(&roles, case(Op::Put)));
    assert!(sites.are_crowded(&roles, case(Op::TaggedPut)));
}

#[test]
fn a_rank_with_a_choice_leaves_another_its_only_core() {
    let (sites, roles) = (on_cores(&[&[A, B], &[A]]), Roles::new(2, 0, 1).unwrap());
    assert_eq!([0, 1].map(|rank| sites.seats(&roles, rank, 1)), [[B], [A]]);
    assert!(!sites.are_crowded(&roles, Case::new(Op::Put, Mode::Latency, 8)));
}
