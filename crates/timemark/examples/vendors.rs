//! One program for every vendor. A feature picks `open`, and the timing code in `main` is the same.
//!
//! ```sh
//! cargo run -p timemark --example vendors --features cudarc   # or cust, hip, opencl, mlu, or none
//! ```

use std::error::Error;

use timemark::{Bench, Profiler, Queue};

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

const BYTES: usize = 64 << 20;

fn main() -> Result {
    // `clear` enqueues a write of a buffer on the vendor's stream, which `queue` wraps.
    let (queue, mut clear) = open()?;

    let start = queue.mark()?;
    clear()?;
    println!(
        "The first clear took {:.1?}\n",
        queue.mark()?.since(&start)?
    );

    let profiler = Profiler::new();
    let track = profiler.track("compute", &queue);
    for _ in 0..20 {
        let mut region = track.region("once");
        clear()?;
        region.next("twice");
        clear()?;
        clear()?;
        drop(region);
        profiler.step();
    }
    println!("{}\n", profiler.finish());

    let result = Bench::new(&queue).bytes(BYTES as u64).run("clear", clear)?;
    println!("{result}");
    Ok(())
}

cfg_if::cfg_if! {
    if #[cfg(feature = "cudarc")] {
        fn open() -> Result<(Queue, impl FnMut() -> Result)> {
            let stream = cudarc::driver::CudaContext::new(0)?.default_stream();
            let mut buffer = stream.alloc_zeros::<u8>(BYTES)?;
            Ok((Queue::wrap(&stream)?, move || Ok(stream.memset_zeros(&mut buffer)?)))
        }
    } else if #[cfg(feature = "cust")] {
        fn open() -> Result<(Queue, impl FnMut() -> Result)> {
            use cust::prelude::{DeviceBuffer, Stream, StreamFlags};

            // The context must outlive the buffer, so it is kept for the process.
            std::mem::forget(cust::quick_init()?);
            let stream = std::sync::Arc::new(Stream::new(StreamFlags::NON_BLOCKING, None)?);
            // SAFETY: the buffer is never read.
            let mut buffer = unsafe { DeviceBuffer::<u8>::uninitialized(BYTES) }?;
            // SAFETY: nothing else uses the buffer, and freeing it waits for the stream.
            Ok((Queue::wrap(&stream)?, move || Ok(unsafe { buffer.set_8_async(0, &stream) }?)))
        }
    } else if #[cfg(feature = "hip")] {
        fn open() -> Result<(Queue, impl FnMut() -> Result)> {
            let failed = |failure| format!("HIP failed: {failure:?}");
            // Any binding will do that gives a `hipStream_t`.
            let hip = timemark_hip_sys::load()?;
            let (mut stream, mut buffer) = (std::ptr::null_mut(), std::ptr::null_mut());
            // SAFETY: the pointer is valid for a write. The stream is kept for the process.
            unsafe { hip.hipStreamCreateWithFlags(&mut stream, 0) }.map_err(failed)?;
            // SAFETY: as above, and so is the buffer.
            unsafe { hip.hipMalloc(&mut buffer, BYTES) }.map_err(failed)?;
            // SAFETY: the stream is never destroyed.
            let queue = Queue::from_backend(unsafe { timemark::hip::HipQueue::from_raw(stream) }?);
            // SAFETY: the buffer has that many bytes.
            Ok((queue, move || Ok(unsafe { hip.hipMemsetAsync(buffer, 0, BYTES, stream) }.map_err(failed)?)))
        }
    } else if #[cfg(feature = "opencl")] {
        fn open() -> Result<(Queue, impl FnMut() -> Result)> {
            use opencl3::command_queue::{CL_QUEUE_PROFILING_ENABLE, CommandQueue};
            use opencl3::context::Context;
            use opencl3::device::{CL_DEVICE_TYPE_ALL, Device, get_all_devices};
            use opencl3::memory::{Buffer, CL_MEM_READ_WRITE};

            let device = *get_all_devices(CL_DEVICE_TYPE_ALL)?.first().ok_or("no OpenCL device")?;
            let context = Context::from_device(&Device::new(device))?;
            let stream = CommandQueue::create_default(&context, CL_QUEUE_PROFILING_ENABLE)?;
            // SAFETY: these flags take no host pointer.
            let mut buffer = unsafe {
                Buffer::<u32>::create(&context, CL_MEM_READ_WRITE, BYTES / 4, std::ptr::null_mut())
            }?;
            Ok((Queue::wrap(&stream)?, move || {
                // SAFETY: the range is the whole buffer.
                unsafe { stream.enqueue_fill_buffer(&mut buffer, &[0], 0, BYTES, &[]) }?;
                Ok(())
            }))
        }
    } else if #[cfg(feature = "mlu")] {
        fn open() -> Result<(Queue, impl FnMut() -> Result)> {
            let ok = |status| match status {
                cnrt_sys::CNRT_SUCCESS => Result::Ok(()),
                _ => Err(format!("CNRT returned {status}").into()),
            };
            let cnrt = cnrt_sys::load()?;
            if cnrt.generation() != Some(cnrt_sys::Generation::Modern) {
                return Err("this example makes its own calls by the names of CNRT 5.0 and later".into());
            }
            // CNRT has no Rust type for a queue, so timemark makes one and lends its handle.
            let queue = timemark::Device::open("mlu:0")?.new_queue()?;
            let stream = queue.as_raw().ok_or("the queue has no handle")?.cast();
            let mut buffer = std::ptr::null_mut();
            // SAFETY: it takes no pointer.
            ok(unsafe { cnrt.cnrtSetDevice(0) })?;
            // SAFETY: the pointer is valid for a write. The buffer is kept for the process.
            ok(unsafe { cnrt.cnrtMalloc(&mut buffer, BYTES) })?;
            // SAFETY: the buffer has that many bytes, and `main` keeps the queue while it clears.
            Ok((queue, move || ok(unsafe { cnrt.cnrtMemsetAsync(buffer, 0, BYTES, stream) })))
        }
    } else {
        fn open() -> Result<(Queue, impl FnMut() -> Result)> {
            let mut buffer = vec![0_u8; BYTES];
            Ok((Queue::host(), move || {
                std::hint::black_box(&mut buffer).fill(0);
                Ok(())
            }))
        }
    }
}
