//! The launches that every tool times. To keep the figures honest, add to the list and never take
//! from it.

use serde::Serialize;

/// The length of each of the four buffers.
pub(crate) const FLOATS: u32 = 1 << 26;

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Case {
    pub(crate) name: String,
    #[serde(flatten)]
    pub(crate) launch: Launch,
    pub(crate) n: u32,
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(crate) enum Launch {
    /// A function of `kernels.cu`.
    Kernel {
        function: &'static str,
        grid: (u32, u32, u32),
        block: (u32, u32, u32),
    },
    /// cuBLAS's product of two n x n matrices.
    Gemm { bf16: bool },
    /// cuBLAS's product of an n x n matrix and a vector.
    Gemv,
    /// cuBLAS's scaled sum of two vectors.
    Axpy,
}

impl Case {
    pub(crate) fn spin(ns: u32) -> Self {
        let name = format!("spin {} us", f64::from(ns) / 1000.0);
        Self::kernel(name, "spin", (1, 1), (1, 1), ns)
    }

    pub(crate) fn vector(function: &'static str, n: u32) -> Self {
        let name = format!("{function} 2^{}", n.ilog2());
        Self::kernel(name, function, (n.div_ceil(256), 1), (256, 1), n)
    }

    pub(crate) fn bf16_product(n: u32) -> Self {
        Self::cublas("bf16 product", Launch::Gemm { bf16: true }, n)
    }

    fn matrix(function: &'static str, n: u32) -> Self {
        let name = format!("{function} {n}x{n}");
        Self::kernel(name, function, (n / 32, n / 32), (32, 32), n)
    }

    fn kernel(
        name: String,
        function: &'static str,
        grid: (u32, u32),
        block: (u32, u32),
        n: u32,
    ) -> Self {
        let [grid, block] = [grid, block].map(|(x, y)| (x, y, 1));
        let launch = Launch::Kernel {
            function,
            grid,
            block,
        };
        Self { name, launch, n }
    }

    fn cublas(what: &str, launch: Launch, n: u32) -> Self {
        let name = format!("cuBLAS {what} {n}");
        Self { name, launch, n }
    }
}

pub(crate) fn all() -> Vec<Case> {
    let mut cases = [0, 2, 10, 100, 1000]
        .map(|us| Case::spin(us * 1000))
        .to_vec();
    cases.extend([10, 16, 20, 22, 26].map(|power| Case::vector("saxpy", 1 << power)));
    cases.extend([
        Case::kernel(
            "reduction 2^21".into(),
            "reduction",
            (1024, 1),
            (256, 1),
            1 << 21,
        ),
        Case::matrix("stencil", 1024),
        Case::matrix("transpose", 2048),
        Case::matrix("product", 256),
        Case::matrix("product", 1536),
    ]);
    cases.extend([128, 256, 512, 1024, 2048].map(Case::bf16_product));
    cases.extend([
        Case::cublas("f32 product", Launch::Gemm { bf16: false }, 1024),
        Case::cublas("gemv", Launch::Gemv, 1024),
        Case::cublas("axpy", Launch::Axpy, 1 << 18),
    ]);
    cases
}
