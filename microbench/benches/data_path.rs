//! The data path within one process, each operation beside its floor: the same work as bare stores,
//! atomics or `memcpy`. The rank is its own peer, on the transport that `TAGWIRE_TRANSPORT` names.

use std::hint::black_box;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};

use criterion::{Bencher, Criterion, Throughput, criterion_group, criterion_main};
use tagwire::{Atomic, Context, Engine, Get, Region, Remote, Result, Signal};
use tagwire_microbench::{BURST, Case, Layout, Mode, Op, Size};

const COUNTER: usize = 0;
const WORD: [u8; 8] = [1; 8];

struct Loopback {
    engine: Engine,
    context: Context,
    region: Region,
    remote: Remote,
}

impl Loopback {
    fn new(layout: Layout) -> Result<Self> {
        let engine = Engine::start()?;
        let (context, region) = (engine.context()?, engine.allocate(layout.length())?);
        region.write(0, &vec![1; layout.length()])?;
        let remote = engine.import(region.handle())?;
        Ok(Self { engine, context, region, remote })
    }
}

fn layout(size: usize) -> Layout {
    Layout::of(Case::new(Op::Put, Mode::Rate, size))
}

/// Times bursts of `post`, which is given each operation's slot, and the flush after each.
fn bursts(
    bencher: &mut Bencher<'_>,
    context: &mut Context,
    layout: Layout,
    mut post: impl FnMut(&mut Context, usize) -> Result<()>,
) {
    bencher.iter(|| {
        (0..BURST).for_each(|index| post(context, layout.slot(index)).unwrap());
        context.flush().unwrap();
    });
}

fn bare_bursts(bencher: &mut Bencher<'_>, layout: Layout, mut operation: impl FnMut(usize)) {
    bencher.iter(|| (0..BURST).for_each(|index| operation(layout.slot(index))));
}

fn words(criterion: &mut Criterion) {
    let layout = layout(8);
    let Loopback { engine, context, region, remote } = &mut Loopback::new(layout).unwrap();
    let (incoming, outgoing) = (layout.incoming(), layout.outgoing(0));
    let bare: Vec<_> = (0..layout.length() / 8).map(|_| AtomicU64::new(0)).collect();
    let bare = |offset: usize| &bare[offset / 8];
    let mut group = criterion.benchmark_group("words");
    group.throughput(Throughput::Elements(BURST as u64));

    group.bench_function("put", |bencher| {
        bursts(bencher, context, layout, |on, slot| on.put(remote.at(incoming + slot), &WORD))
    });
    group.bench_function("put/floor", |bencher| {
        bare_bursts(bencher, layout, |slot| bare(incoming + slot).store(1, Relaxed))
    });

    group.bench_function("get", |bencher| {
        bursts(bencher, context, layout, |on, slot| {
            on.post(Get::new(remote.at(outgoing + slot), region.slice(incoming + slot, 8)))
        })
    });
    group.bench_function("get/floor", |bencher| {
        bare_bursts(bencher, layout, |slot| {
            bare(incoming + slot).store(bare(outgoing + slot).load(Relaxed), Relaxed)
        })
    });

    group.bench_function("put-signal", |bencher| {
        bursts(bencher, context, layout, |on, slot| {
            on.put_signal(remote.at(incoming + slot), &WORD, Signal::add(remote.at(COUNTER), 1))
        })
    });
    group.bench_function("put-signal/floor", |bencher| {
        bare_bursts(bencher, layout, |slot| {
            bare(incoming + slot).store(1, Relaxed);
            bare(COUNTER).fetch_add(1, AcqRel);
        })
    });

    group.bench_function("fetch-add", |bencher| {
        bursts(bencher, context, layout, |on, slot| {
            on.post(Atomic::fetch_add(remote.at(COUNTER), 1).result_to(region, incoming + slot))
        })
    });
    group.bench_function("fetch-add/floor", |bencher| {
        bare_bursts(bencher, layout, |slot| {
            bare(incoming + slot).store(bare(COUNTER).fetch_add(1, AcqRel), Relaxed)
        })
    });

    // Last, since from here on progress has an inbox to drain.
    let mut arrivals = engine.inbox(0).unwrap().queue(0, BURST).unwrap();
    group.bench_function("tagged-put-and-receive", |bencher| {
        bursts(bencher, context, layout, |on, slot| {
            on.tagged_put(remote.at(incoming + slot), &WORD, 0, slot as u64)?;
            arrivals.wait(on).map(|event| _ = black_box(event))
        })
    });
}

fn copies(criterion: &mut Criterion) {
    for size in [256, 4 << 10, 64 << 10, 1 << 20] {
        let layout = layout(size);
        let Loopback { context, region, remote, .. } = &mut Loopback::new(layout).unwrap();
        let (incoming, outgoing) = (layout.incoming(), layout.outgoing(0));
        let mut group = criterion.benchmark_group(Size(size).to_string());
        group.throughput(Throughput::Bytes((BURST * size) as u64));

        group.bench_function("put", |bencher| {
            bursts(bencher, context, layout, |on, slot| {
                on.put(remote.at(incoming + slot), region.slice(outgoing + slot, size))
            })
        });
        group.bench_function("get", |bencher| {
            bursts(bencher, context, layout, |on, slot| {
                on.post(Get::new(remote.at(outgoing + slot), region.slice(incoming + slot, size)))
            })
        });
        group.bench_function("floor", |bencher| {
            #[expect(unsafe_code)]
            // SAFETY: every operation on the region has been flushed, and there is no other rank.
            let bytes = unsafe { region.as_ptr().as_mut() };
            let (to, from) = bytes.split_at_mut(outgoing);
            bare_bursts(bencher, layout, |slot| {
                black_box(&mut to[incoming + slot..][..size]).copy_from_slice(&from[slot..][..size])
            })
        });
    }
}

criterion_group!(benches, words, copies);
criterion_main!(benches);
