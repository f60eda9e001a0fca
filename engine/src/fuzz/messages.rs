//! Out-of-band messages, and what the service and a context then do with their fields.

use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Duration;

use borsh::{BorshDeserialize, BorshSerialize};

use super::rank::SIZE;
use super::{LoneRank, Target, take};
use crate::completion::TargetSet;
use crate::job::Fate;
use crate::memory::Memory;
use crate::oob::{Answer, Destination, Event, Message, Question, encode};
use crate::process::Waker;
use crate::region::{Import, RegionId};
use crate::transport::ring;
use crate::transport::verbs;
use crate::wire::RemoteAddress;
use crate::{Atomic, Context, Inbox, Put, Region, RegionOptions};

pub(super) const TARGET: Target = Target { name: "messages", seeds, run };

const LENGTH: usize = 64;
/// Each can cost a few descriptors.
const MOST_STEPS: usize = 32;

#[derive(BorshSerialize, BorshDeserialize)]
enum Step {
    Receive { from: u8, files: [File; 3], message: Message },
    Lose(u8),
    Refuse(u8),
    Wait { seconds: u8 },
}

#[derive(Clone, Copy, BorshSerialize, BorshDeserialize)]
enum File {
    None,
    /// Our own, where the region that we import from rank 1 is listed.
    Table,
    /// Large enough for a ring, and filled with this byte.
    Large(u8),
    Small,
    Waker,
}

fn seeds() -> Vec<Vec<u8>> {
    let from = |from, files, message| Step::Receive { from, files, message };
    let tell = |message| from(1, [File::None; 3], message);
    let ask = |number, question| tell(Message::Question { number, question });
    let open =
        |number, destination, wire| ask(number, Question::Open { destination, context: 0, wire });
    let answer =
        |number, files, answer| from(1, files, Message::Answer { number, answer: Ok(answer) });
    // Its fields are private: the fates, then the purpose.
    let news = |fate| {
        tell(Message::News(borsh::from_slice(&encode(&(vec![(2usize, fate)], 1u8))).unwrap()))
    };
    let targets = || borsh::from_slice::<Box<TargetSet>>(&[0xff; size_of::<TargetSet>()]).unwrap();
    let opened = || Answer::Opened { ring: RemoteAddress::default(), targets: targets() };
    let imported = || Answer::Imported { address: 0, iova: 0, length: LENGTH };
    let (inbox, region) = (Destination::Inbox(0), RegionId(3 << 20 | 1));
    let scripts = [
        vec![news(Fate::Died), news(Fate::Vanished), Step::Refuse(3), Step::Wait { seconds: 9 }],
        vec![
            news(Fate::Left { collectives: 1 }),
            Step::Lose(1),
            news(Fate::EndedJob { status: 1 }),
        ],
        vec![
            open(0, inbox, None),
            open(1, Destination::Service, None),
            ask(2, Question::Import(region)),
            ask(3, Question::Targets { inbox: 0 }),
            tell(Message::Close { number: 0 }),
            Step::Lose(1),
        ],
        vec![
            ask(0, Question::Connect { destination: inbox, endpoint: verbs::fuzz::endpoint() }),
            open(1, inbox, Some((0, RemoteAddress::default()))),
            tell(Message::Broken { number: 0 }),
        ],
        vec![
            answer(0, [File::Table, File::Small, File::None], imported()),
            answer(1, [File::Large(0), File::Small, File::None], opened()),
            tell(Message::Revoked(region)),
            Step::Lose(1),
        ],
        vec![
            answer(0, [File::Table, File::None, File::None], imported()),
            answer(1, [File::Large(1), File::Small, File::Waker], opened()),
            answer(2, [File::Large(1), File::Small, File::None], opened()),
            answer(3, [File::None; 3], Answer::Targets(targets())),
        ],
    ];
    scripts.iter().map(|steps| steps.iter().flat_map(encode).collect()).collect()
}

fn open(file: File, rank: &LoneRank, id: RegionId) -> Option<OwnedFd> {
    let filled = |length, byte| {
        let mut memory = Memory::shared(length, false).unwrap();
        memory.bytes().copy_from(vec![byte; length][..].into());
        memory.take_file()
    };
    match file {
        File::None => None,
        File::Table => rank.core.regions.export(id, 0).unwrap()?.files.pop(),
        File::Large(byte) => filled(ring::BYTES, byte),
        File::Small => filled(LENGTH, 0),
        File::Waker => Waker::default().share().ok(),
    }
}

fn run(mut input: &[u8]) {
    let mut rank = LoneRank::start();
    let core = rank.core.clone();
    let inbox = Inbox::new(&core, 0).unwrap();
    let _counter = inbox.counter(0).unwrap();
    // We import our own region as rank 1's, so a copy by system call stays inside it.
    let memory = Arc::new(Memory::from_vec(vec![0; LENGTH]));
    let region = Region::expose(&core, &memory, RegionOptions::default()).unwrap();
    let mut contents = region.handle().contents(core.job_key).unwrap();
    contents.rank = 1;
    let mut import = Import::new(&core, crate::Handle::new(contents, core.job_key)).unwrap();
    let (mut context, mut remote) = (Context::new(&core, 0, 0).unwrap(), None);

    for _ in 0..MOST_STEPS {
        // Keeps questions open, for answers to meet.
        remote = remote.or_else(|| import.step(&core).ok()?);
        if let Some(remote) = &remote {
            let _ = context.try_post(Put::new(remote.at(LENGTH - 8), &[1; 8]).tagged(0, 0));
            let _ = context.try_post(Atomic::fetch_add(remote.at(0), 1).result_to(&region, 8));
        }
        let _ = context.progress();
        rank.step(None);

        let peer = |number| usize::from(number) % SIZE;
        let event = match take(&mut input) {
            None => break,
            Some(Step::Receive { from, files, mut message }) => {
                // The region's address differs in every run, so the input's is taken from there.
                if let Message::Answer {
                    answer: Ok(Answer::Imported { address, iova, .. }), ..
                } = &mut message
                {
                    *address = address.wrapping_add(contents.start.address);
                    *iova = iova.wrapping_add(contents.start.address);
                }
                let files =
                    files.iter().filter_map(|&file| open(file, &rank, contents.id)).collect();
                Some(Event::Message { from: peer(from), bytes: encode(&message), files })
            }
            Some(Step::Lose(number)) => Some(Event::Lost(peer(number))),
            Some(Step::Refuse(number)) => Some(Event::Refused(peer(number))),
            Some(Step::Wait { seconds }) => {
                for _ in 0..seconds % 32 {
                    core.clock.pause(Duration::from_secs(1));
                    rank.step(None);
                }
                None
            }
        };
        rank.step(event);
    }
    rank.step(Some(Event::Message { from: 1, bytes: input.to_vec(), files: Vec::new() }));
}
