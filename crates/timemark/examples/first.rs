//! The README's example: a profile of work on CUDA.
//!
//! `cargo run --release -p timemark --features cudarc,cupti --example first`

use cudarc::driver::CudaContext;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let stream = CudaContext::new(0)?.new_stream()?;
    let mut data = stream.alloc_zeros::<u8>(1 << 24)?;

    let profiler = timemark::Profiler::global(); // regions record from here on
    for _ in 0..100 {
        let region = timemark::region("clear"); // all that it launches, on any stream
        stream.memset_zeros(&mut data)?;
        region.close(); // never waits for the GPU
        timemark::step();
    }
    println!("{}", profiler.finish());
    Ok(())
}
