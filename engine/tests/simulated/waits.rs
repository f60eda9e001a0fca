//! Waits on arrays of words that a hostile NIC writes.

use std::time::Duration;

use tagwire::simulator::{self, Fault, Simulation, each_seed};
use tagwire::{Compare, Engine, Error, Result, Signal, WaitSet};

use crate::{contents, set_up};

const RANKS: usize = 4;
/// More than a block of the vector scan, with the ranks' words far apart.
const WORDS: usize = 40;
const SPACING: usize = 13;
const LENGTH: usize = 500;

/// Writes the indices of the words that it found, and returns how many.
type Form = fn(WaitSet<'_, u64>, &mut [usize]) -> Result<usize>;

fn one(found: Option<usize>, indices: &mut [usize]) -> usize {
    found.map(|index| indices[0] = index).into_iter().count()
}

fn all(is_ready: bool, indices: &mut [usize]) -> usize {
    (0..RANKS).for_each(|rank| indices[rank] = rank * SPACING);
    if is_ready { RANKS } else { 0 }
}

/// The tests are called in a loop that does nothing else, so they must let other ranks run.
const FORMS: [Form; 6] = [
    |set, indices| Ok(all(set.test_all(), indices)),
    |set, indices| Ok(one(set.test_any(), indices)),
    |set, indices| set.test_some(indices),
    |set, indices| set.wait_all(()).map(|()| all(true, indices)),
    |set, indices| Ok(one(set.wait_any(())?, indices)),
    |set, indices| set.wait_some(indices, ()),
];

#[test]
fn every_form_sees_the_data_that_its_words_announce() {
    let data_of = |rank: usize| WORDS * 8 + rank * LENGTH;
    let gather = |engine: Engine, form: Form| {
        let (mut context, region, remotes) = set_up(&engine, data_of(RANKS))?;
        let rank = engine.rank();
        let signal = Signal::set(remotes[0].at(rank * SPACING * 8), 1);
        context.put_signal(remotes[0].at(data_of(rank)), &[rank as u8 + 1; LENGTH], signal)?;
        if rank == 0 {
            context.flush()?;
            let mut mask: [i32; WORDS] = std::array::from_fn(|index| (index % SPACING) as i32);
            let (set, mut indices) =
                (WaitSet::new(&region, 0, WORDS, Compare::Equal, 1)?, [0; WORDS]);
            while mask.contains(&0) {
                let found = form(set.excluding(&mask)?, &mut indices)?;
                for &index in &indices[..found] {
                    assert_eq!(std::mem::replace(&mut mask[index], 1), 0, "word {index}");
                    let sender = index / SPACING;
                    assert_eq!(
                        contents(&region, data_of(sender), LENGTH),
                        [sender as u8 + 1; LENGTH]
                    );
                }
            }
        }
        engine.barrier(&mut context)
    };
    each_seed(120, |seed| {
        let form = FORMS[seed as usize % FORMS.len()];
        Simulation::new(RANKS, seed).run(|engine| gather(engine, form)).unwrap();
    });
}

#[test]
fn waits_end_at_their_deadline_and_at_a_death() {
    const TIMEOUT: Duration = Duration::from_millis(100);
    let wait = |engine: Engine| {
        let (_context, region, _) = set_up(&engine, 8)?;
        let set = WaitSet::<i16>::new(&region, 0, 4, Compare::Less, 0)?;
        let each_form = |timeout: Duration| {
            let some = set.wait_some(&mut [0; 4], timeout);
            [set.wait_all(timeout).err(), set.wait_any(timeout).err(), some.err()]
        };
        let start = simulator::now();
        assert_eq!(each_form(TIMEOUT), [const { Some(Error::TimedOut) }; 3]);
        assert!((3 * TIMEOUT..4 * TIMEOUT).contains(&(simulator::now() - start)));
        if engine.rank() == 1 {
            simulator::inject(Fault::Kill(1), TIMEOUT);
        }
        assert_eq!(each_form(Duration::MAX), [const { Some(Error::PeerDead { rank: 1 }) }; 3]);
        set.excluding(&[1; 4])?.wait_any(())
    };
    each_seed(5, |seed| assert_eq!(Simulation::new(2, seed).run(wait), Ok(vec![Some(None), None])));
}

#[test]
fn a_wait_for_all_remembers_the_words_that_it_has_seen() {
    let pulses = |engine: Engine| {
        let (mut context, region, remotes) = set_up(&engine, 16)?;
        if engine.rank() == 0 {
            let set = WaitSet::<u64>::new(&region, 0, 2, Compare::Equal, 1)?;
            set.wait_all(())?;
            assert!(!set.test_all());
        } else {
            for (offset, value) in [(0, 1_u64), (0, 0), (8, 1)] {
                context.put(remotes[0].at(offset), &value.to_ne_bytes())?;
                context.flush()?;
                simulator::sleep(Duration::from_millis(50));
            }
        }
        engine.barrier(&mut context)
    };
    each_seed(5, |seed| _ = Simulation::new(2, seed).run(pulses).unwrap());
}
