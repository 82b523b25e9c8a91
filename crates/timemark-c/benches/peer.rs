//! The Rust side of `against_rust.cu`, which calls it so that both sides take turns in one process.

use std::ffi::c_void;

use timemark::cuda::CudaQueue;
use timemark::{Bench, Profiler, Queue, Track};

struct Peer {
    profiler: Profiler,
    track: Track,
    bench: Bench,
}

/// # Safety
///
/// `stream` is null, for the host, or a stream that is never destroyed.
#[unsafe(no_mangle)]
unsafe extern "C" fn peer_new(stream: *mut c_void) -> Box<Peer> {
    let queue = match stream.is_null() {
        true => Queue::host(),
        // SAFETY: the caller's promise.
        false => Queue::from_backend(unsafe { CudaQueue::from_raw(stream) }.expect("no stream")),
    };
    let profiler = Profiler::new();
    let (track, bench) = (profiler.track("compute", &queue), Bench::new(&queue));
    Box::new(Peer {
        profiler,
        track,
        bench,
    })
}

#[unsafe(no_mangle)]
extern "C" fn peer_regions(peer: &Peer, count: u32) {
    for _ in 0..count {
        let _region = peer.track.region("work");
    }
}

#[unsafe(no_mangle)]
extern "C" fn peer_timed(peer: &Peer) -> u64 {
    let profile = peer.profiler.finish();
    profile.region("work").map_or(0, |work| work.timed())
}

#[unsafe(no_mangle)]
extern "C" fn peer_bench_ns(peer: &Peer, launch: extern "C" fn()) -> f64 {
    let result = peer.bench.run("work", || launch());
    result.expect("the benchmark failed").time().as_nanos() as f64
}
