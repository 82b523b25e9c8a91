//! The README's example: a profile and a benchmark of work on a CUDA stream.
//!
//! `cargo run --release -p timemark --features cudarc --example first`

use cudarc::driver::CudaContext;
use timemark::{Bench, Profiler, Queue};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let stream = CudaContext::new(0)?.new_stream()?;
    let mut data = stream.alloc_zeros::<u8>(1 << 24)?;
    let queue = Queue::wrap(&stream)?; // the only line that depends on the vendor

    let profiler = Profiler::new();
    let gpu = profiler.track("compute", &queue);
    for _ in 0..100 {
        gpu.time("clear", || stream.memset_zeros(&mut data))?; // never waits for the GPU
        profiler.step();
    }
    println!("{}", profiler.finish());

    let bench = Bench::new(&queue).bytes(1 << 24);
    println!("{}", bench.run("clear", || stream.memset_zeros(&mut data))?);
    Ok(())
}
