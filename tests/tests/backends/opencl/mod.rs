//! The OpenCL backend, on a runtime for the CPU, on a layer that lies or fails, and on NVIDIA's.

/// Makes each `fn(Rig)` a test on the CPU's runtime, and one on an NVIDIA GPU.
macro_rules! cases {
    ($($name:ident),* $(,)?) => {
        mod cpu {$(
            #[test]
            #[ignore = "needs OpenCL on the CPU"]
            fn $name() {
                super::$name(timemark_tests::opencl::Rig::on_the_cpu());
            }
        )*}
        mod hardware {$(
            #[test]
            #[ignore = "needs an NVIDIA GPU"]
            fn $name() {
                let _alone = crate::conformance::alone();
                super::$name(timemark_tests::opencl::Rig::new(timemark_tests::opencl::NVIDIA));
            }
        )*}
    };
}

mod hardware;
#[cfg(target_os = "linux")]
mod layer;
#[cfg(target_os = "linux")]
mod long_run;
mod machine;
mod marks;
mod pocl;
mod regions;
#[cfg(target_os = "linux")]
mod tracer;

mod cpu {
    use timemark_tests::opencl::Rig;

    use super::machine::OpenCl;

    fn run(case: fn(&OpenCl)) {
        let _alone = crate::conformance::alone();
        case(&OpenCl::new(Rig::on_the_cpu()));
    }

    conformance!(#[ignore = "needs OpenCL on the CPU"] run: marks, regions, gates, bench);
}
