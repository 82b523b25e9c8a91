//! Kernel times through CUPTI.

use timemark::{Bench, BenchWarning};

use super::*;

cases!(a_benchmark_names_its_kernels_and_sees_other_streams);

fn a_benchmark_names_its_kernels_and_sees_other_streams(gpu: &Gpu) {
    let (queue, side) = (gpu.queue(), gpu.queue());
    let graph = gpu.capture(&queue, || {
        (0..3).try_for_each(|_| gpu.spin(&queue, 50 * US))
    });
    let graph = graph.unwrap();
    let work = || {
        gpu.spin(&side, 10 * US).map_err(refused)?;
        graph.launch(&queue, 2).map_err(refused)
    };
    let result = Bench::new(&queue).time_kernels().run("six", work).unwrap();
    gpu.wait(&side).unwrap();
    let kernels = result.kernels();
    assert_eq!(kernels.len(), 1, "{result}");
    assert_eq!((kernels[0].name(), kernels[0].calls()), ("spin", 6));
    assert!(
        (300 * US..312 * US).contains(&result.busy().unwrap()),
        "{result}"
    );
    assert!(result.warnings().contains(&BenchWarning::OtherQueue));
}
