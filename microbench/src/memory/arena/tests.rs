use tagwire::{Settings, Solo};

use super::*;
use crate::memory::Epoch;
use crate::{Mode, Shape};

const TARGET: Part = Part { sends: false, receives: true };
const SENDER: Part = Part { sends: true, receives: false };

fn blank_arena(case: Case, part: Part) -> Arena {
    let engine = Engine::join(&mut Solo, Settings::default()).unwrap();
    let mut arena = Arena::new(&engine, case, part, 1).unwrap();
    arena.reset().unwrap();
    arena
}

fn finding(check: impl FnOnce(&mut Findings) -> Result<()>) -> Option<String> {
    let mut findings = Findings::default();
    check(&mut findings).unwrap();
    findings.0
}

fn is_right(arena: &Arena, iterations: u64) -> bool {
    finding(|found| arena.check_trial(iterations, found)).is_none()
}

fn arrive(arena: &Arena, pattern: Pattern, range: Range<usize>) {
    pattern.write(&arena.region, arena.layout.incoming(), range).unwrap();
}

fn flip(region: &Region, offset: usize) {
    let mut byte = [0];
    region.read(offset, &mut byte).unwrap();
    region.write(offset, &[byte[0] ^ 1]).unwrap();
}

#[test]
fn one_wrong_byte_anywhere_fails() {
    let arena = blank_arena(Case::new(Op::Put, Mode::Rate, 5), TARGET);
    let Arena { region, layout, .. } = &arena;
    assert!(!is_right(&arena, 2), "nothing has arrived");
    for slot in [layout.slot(0), layout.slot(1)] {
        arrive(&arena, Pattern::sent_by(1, 0), slot..slot + 5);
    }
    for offset in (layout.incoming()..layout.outgoing(0)).chain([COUNTER]) {
        assert!(is_right(&arena, 2));
        flip(region, offset);
        assert!(!is_right(&arena, 2), "offset {offset}");
        flip(region, offset);
    }
}

#[test]
fn a_strided_put_must_leave_its_gaps() {
    let arena = blank_arena(Case::new(Op::StridedPut, Mode::Rate, 24), TARGET);
    let fill = |range| arrive(&arena, Pattern::sent_by(1, 0), range);
    (0..48).step_by(6).for_each(|start| fill(start..start + 3));
    assert!(is_right(&arena, 1));
    fill(3..4);
    assert!(!is_right(&arena, 1));
}

#[test]
fn a_wrong_old_value_fails() {
    let arena = blank_arena(Case::new(Op::FetchAdd, Mode::Rate, 8), SENDER);
    (0..3).for_each(|old| arena.region.store(FETCHED + old * 8, old as u64).unwrap());
    assert!(is_right(&arena, 3));
    arena.region.store(FETCHED + 8, 0).unwrap();
    let finding = finding(|found| arena.check_trial(3, found));
    assert_eq!(finding.unwrap(), "iteration 1: fetched 0x0, not 0x1");
}

#[test]
fn one_stale_byte_of_a_verified_burst_is_named() {
    let shape = Shape { verify: true, depth: Some(4), offset: 3, ..Shape::default() };
    let arena = blank_arena(Case::new(Op::Put, Mode::Rate, 1 << 20).shaped(shape), TARGET);
    let fresh = |burst| Pattern::fresh(1, Epoch { burst, ..Epoch::default() });
    let check = || finding(|found| arena.check_burst(fresh(1), 4..8, found));
    arrive(&arena, fresh(1), 0..arena.layout.area());
    assert_eq!(check(), None);
    let stale = arena.layout.slot(2) + 70_001;
    arrive(&arena, fresh(0), stale..stale + 1);
    assert!(check().unwrap().starts_with("iteration 6: offset 70001 holds"), "{:?}", check());
}
