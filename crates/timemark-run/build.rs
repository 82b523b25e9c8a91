//! Keeps the library loaded.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // By that the binary archive chooses this library's linker.
    println!("cargo::rerun-if-env-changed=RUSTC_WRAPPER");
    // Kokkos and OpenCL's loader close their tools, and its handlers and threads must outlive that.
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux") {
        println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    }
}
