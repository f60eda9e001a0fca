//! Testing 1,024 words of which none is ready, beside its floor: a vectorised scan of a plain slice.

use std::hint::black_box;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use tagwire::{Comparable, Compare, Engine, WaitSet};

const WORDS: usize = 1024;

/// Without an early exit, so that the compiler vectorises it.
#[inline(always)]
fn scan<T: Comparable>(words: &[T], value: T) -> bool {
    words.iter().fold(false, |found, &word| found | (word == value))
}

/// With the vectors that the engine uses.
#[allow(unsafe_code)]
fn floor<T: Comparable>(words: &[T], value: T) -> bool {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn with_avx2<T: Comparable>(words: &[T], value: T) -> bool {
            scan(words, value)
        }
        // SAFETY: the CPU has AVX2.
        return unsafe { with_avx2(words, value) };
    }
    scan(words, value)
}

fn words<T: Comparable + From<u8>>(criterion: &mut Criterion) {
    let engine = Engine::start().unwrap();
    let region = engine.allocate(WORDS * size_of::<T>()).unwrap();
    let [zeros, ones] = [0, 1].map(|value| vec![T::from(value); WORDS]);
    let (mask, mut indices) = (vec![1; WORDS], vec![0; WORDS]);
    // Built for each call, as a C interface does.
    let set = |compare| WaitSet::new(black_box(&region), 0, WORDS, compare, T::from(1)).unwrap();
    let mut group = criterion.benchmark_group(std::any::type_name::<T>());
    group.throughput(Throughput::Elements(WORDS as u64));
    let mut bench = |name, finds: &mut dyn FnMut() -> bool| {
        group.bench_function(name, |bencher| bencher.iter(|| assert!(!finds())));
    };

    bench("floor", &mut || floor(black_box(&zeros), black_box(T::from(1))));
    bench("any", &mut || set(Compare::Equal).test_any().is_some());
    bench("any, at least", &mut || set(Compare::AtLeast).test_any().is_some());
    bench("some", &mut || set(Compare::Equal).test_some(&mut indices).unwrap() > 0);
    bench("all", &mut || !set(Compare::NotEqual).test_all());
    bench("any, per word", &mut || {
        WaitSet::per_word(&region, 0, Compare::Equal, &ones).unwrap().test_any().is_some()
    });
    // The worst case: every word meets the condition, and only the mask rules it out.
    bench("any, masked", &mut || {
        set(Compare::NotEqual).excluding(&mask).unwrap().test_any().is_some()
    });
}

criterion_group!(benches, words<u16>, words<i32>, words<u64>);
criterion_main!(benches);
