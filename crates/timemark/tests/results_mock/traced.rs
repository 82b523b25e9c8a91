//! What a track on all queues measured, in its table, its file and its trace.

use serde_json::Value;
use timemark::mock::Mock;
use timemark::{Profile, Profiler, Trace};

use crate::{ms, us};

/// Steps in which the device waits for `data`, and then runs `forward` beside `copy`.
fn run() -> Profile {
    let (mock, profiler) = (Mock::new(), Profiler::new());
    let (compute, copy) = (mock.new_queue(), mock.new_queue());
    profiler.keep_timeline(1000);
    let track = profiler.track("program", &mock.all());
    for _ in 0..10 {
        track.time("data", || mock.advance(ms(2)));
        track.time("forward", || {
            compute.launch_named("embed", ms(1));
            track.time("layer", || compute.launch_named("gemm", ms(6)));
        });
        track.time("copy", || copy.launch_named("memcpy", ms(3)));
        compute.launch_named("fill", us(1000));
        compute.synchronize();
        profiler.step();
    }
    profiler.finish()
}

#[test]
fn the_table_of_its_file_adds_up_and_names_the_wait() {
    let profile = run();
    assert_eq!(Profile::from_bytes(&profile.to_bytes()).unwrap(), profile);
    let text = Vec::from_iter(profile.to_string().split_whitespace()).join(" ");
    for part in [
        "10 steps of 10.0 ms",
        "data 10 2.000 0.000 100% 2.000",
        "(self) 1.000 1.000 0% > embed 10 1.000",
        "(outside) 1.000 1.000 0% > fill 10 1.000 (overlap) -3.000 -3.000",
        "waited for the host for 20% of the run, all of it in data.",
    ] {
        assert!(text.contains(part), "no {part:?} in\n{profile}");
    }
}

#[test]
fn its_trace_has_each_call_and_each_kernel() {
    let (profile, mut trace, mut bytes) = (run(), Trace::new(), Vec::new());
    trace.add(&profile).unwrap();
    trace.write(&mut bytes).unwrap();
    let trace: Value = serde_json::from_slice(&bytes).unwrap();
    let events = trace["traceEvents"].as_array().unwrap();
    let on_device = |name: &'static str| {
        let named = events.iter().filter(move |event| event["name"] == name);
        named.filter(|event| event["flow_out"] != true)
    };
    for name in ["data", "forward", "layer", "copy", "gemm", "memcpy", "fill"] {
        assert_eq!(on_device(name).count(), 10, "{name}");
    }
    assert!(on_device("fill").all(|event| event["args"]["region"] == "(outside)"));
}
