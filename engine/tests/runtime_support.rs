//! The calls that a runtime such as OpenSHMEM needs: strided gets, placed and adopted memory, job_end.
#![allow(unsafe_code)]

use std::ptr::NonNull;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use tagwire::tool::{Detail, EventType, Safety};
use tagwire::{
    Bootstrap, Engine, Error, RegionOptions, Result, Settings, SharedPages, Solo, Stride, Transport,
};

fn start(bootstrap: &mut impl Bootstrap) -> Result<Engine> {
    let mut settings = Settings::default();
    settings.transport = Transport::Shm;
    Engine::join(bootstrap, settings)
}

#[test]
fn a_strided_get_fills_its_blocks_and_no_gap() -> Result<()> {
    let engine = start(&mut Solo)?;
    let mut context = engine.context()?;
    let bytes: Vec<u8> = (1..=250).collect();
    for options in [RegionOptions::default(), RegionOptions::default().private()] {
        let region = engine.allocate_with(bytes.len(), options)?;
        region.write(0, &bytes)?;
        let remote = engine.import(region.handle())?;
        for (block, count) in [(1, 9), (2, 9), (3, 1), (4, 9), (8, 9), (17, 5), (8, 0)] {
            let stride = Stride { block, count, remote_step: block + 5, local_step: block + 2 };
            let (mut got, mut wanted) = ([0; 120], [0; 120]);
            for index in 0..count {
                wanted[index * stride.local_step..][..block]
                    .copy_from_slice(&bytes[3 + index * stride.remote_step..][..block]);
            }
            context.get_strided(remote.at(3), &mut got, stride)?;
            assert_eq!(got, wanted, "{count} blocks of {block}");
        }
        for (remote_step, local_step) in [(243, 8), (8, 9), (usize::MAX, 8), (8, usize::MAX)] {
            let (mut got, stride) =
                ([0; 16], Stride { block: 8, count: 2, remote_step, local_step });
            let outcome = context.get_strided(remote.at(0), &mut got, stride);
            assert!(matches!(outcome, Err(Error::OutOfRange { .. })), "{outcome:?}");
            assert_eq!(got, [0; 16]);
        }
    }
    Ok(())
}

#[test]
fn aligned_memory_is_what_peers_reach() -> Result<()> {
    let engine = start(&mut Solo)?;
    let mut context = engine.context()?;
    for options in [RegionOptions::default(), RegionOptions::default().private()] {
        for (length, alignment) in [(8, 1), (5000, 1 << 16), (3 << 20, 1 << 30)] {
            let region = engine.allocate_with(length, options.aligned(alignment))?;
            assert!(region.as_ptr().addr().get().is_multiple_of(alignment));
            context.put(engine.import(region.handle())?.at(length - 8), &7u64.to_ne_bytes())?;
            context.flush()?;
            assert_eq!(region.load(length - 8)?, 7);
        }
        for alignment in [0, 48, 1 << 63] {
            assert!(engine.allocate_with(8, options.aligned(alignment)).is_err(), "{alignment}");
        }
    }
    Ok(())
}

#[test]
fn only_a_mapped_region_has_a_pointer() -> Result<()> {
    let engine = start(&mut Solo)?;
    let region = engine.allocate(64)?;
    let remote = engine.import(region.handle())?;
    let bytes = remote.as_ptr().expect("it is mapped");
    assert_eq!(bytes.len(), 64);
    // SAFETY: the word is inside, and nothing else uses it.
    unsafe { bytes.cast::<u64>().add(1).write(5) };
    assert_eq!(region.load(8)?, 5);

    let private = engine.allocate_with(64, RegionOptions::default().private())?;
    assert!(
        engine.import(private.handle())?.as_ptr().is_none() && private.shared_pages().is_none()
    );
    Ok(())
}

/// The wait status of a forked child that exits with what `body` returns.
fn in_child(body: impl FnOnce() -> i32) -> i32 {
    let mut status = 0;
    // SAFETY: the bodies take no lock and do not allocate.
    unsafe {
        match libc::fork() {
            0 => {
                libc::prctl(libc::PR_SET_DUMPABLE, 0);
                libc::_exit(body())
            }
            child => assert!(child > 0 && libc::waitpid(child, &mut status, 0) == child),
        }
    }
    status
}

#[test]
fn adopted_pages_keep_their_contents_and_a_child_gets_a_copy() -> Result<()> {
    #[repr(align(65536))]
    struct Pages([u64; 3 << 13]);
    static mut PAGES: Pages = Pages([0; _]);
    const LAST: usize = size_of::<Pages>() - 8;

    // SAFETY: the static is whole pages that only this test uses, and `word` is its last.
    let (start_of_pages, word) = unsafe {
        let first = NonNull::new_unchecked(&raw mut PAGES.0).cast::<u8>();
        (first, first.add(LAST).cast::<u64>())
    };
    // SAFETY: as above.
    let (read, write) =
        (|| unsafe { word.read_volatile() }, |new| unsafe { word.write_volatile(new) });
    // SAFETY: as above.
    let adopt = |length| unsafe {
        SharedPages::adopt(NonNull::slice_from_raw_parts(start_of_pages, length))
    };
    write(1);
    assert!(matches!(adopt(LAST), Err(Error::Misuse(_))));
    let (pages, engine) = (adopt(LAST + 8)?, start(&mut Solo)?);
    let region = engine.register_shared(&pages, RegionOptions::default())?;
    let remote = engine.import(region.handle())?;
    assert!(remote.is_mapped());
    assert_eq!((engine.context()?.fetch_add(remote.at(LAST), 1)?, read()), (1, 2));

    // SAFETY: one child is meant to fault, and the other restores them.
    unsafe { pages.withhold_from_children() }?;
    assert_eq!(libc::WTERMSIG(in_child(|| read() as i32)), libc::SIGSEGV);
    let snapshot = pages.snapshot()?;
    write(3);
    let status = in_child(|| {
        // SAFETY: this is the child, which never drops it.
        let seen = unsafe { snapshot.restore() }.map_or(0, |()| read());
        write(4);
        seen as i32
    });
    drop((remote, region, pages, engine));
    assert_eq!((libc::WEXITSTATUS(status), read()), (2, 3));
    Ok(())
}

/// One of two ranks that are threads.
struct Half(usize, Sender<Vec<u8>>, Receiver<Vec<u8>>);

impl Bootstrap for Half {
    fn rank(&self) -> usize {
        self.0
    }

    fn size(&self) -> usize {
        2
    }

    fn allgather(&mut self, mine: &[u8]) -> Result<Vec<Vec<u8>>> {
        self.1.send(mine.to_vec()).expect("the other rank listens");
        let mut all = vec![self.2.recv().expect("the other rank answers")];
        all.insert(self.0, mine.to_vec());
        Ok(all)
    }
}

#[test]
fn job_end_reaches_a_rank_that_calls_nothing() -> Result<()> {
    let ((to_0, at_0), (to_1, at_1)) = (mpsc::channel(), mpsc::channel());
    let other = std::thread::spawn(|| start(&mut Half(1, to_0, at_1)));
    let (engine, other) = (start(&mut Half(0, to_1, at_0))?, other.join().expect("no panic")?);
    let (report, reports) = mpsc::channel();
    let registration = engine.tools().register(EventType::find("job_end")?)?;
    registration.set_callback(Safety::ThreadSafe, move |event| {
        if let Detail::JobEnd { rank, status, .. } = *event.detail() {
            let _ = report.send((rank, status));
        }
    })?;
    other.end_job(256 + 9)?;
    assert_eq!(reports.recv_timeout(Duration::from_secs(30)), Ok((1, 9)));
    Ok(())
}
