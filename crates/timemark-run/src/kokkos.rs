//! What Kokkos calls, by `KOKKOS_TOOLS_LIBS`. Its kernels, regions, copies and sections become
//! regions. Each text is null or terminated.

use std::borrow::Cow;
use std::ffi::{CStr, c_char, c_void};
use std::sync::{Mutex, MutexGuard};

use timemark::lock::lock;
use timemark::process::PerProcess;

use crate::session::{Open, Place, with_session};
use crate::{names, stack};

/// Their domains on a thread's stack. NVTX's are 0 and addresses.
const KERNELS: usize = 1;
const REGIONS: usize = 2;
const COPIES: usize = 3;

/// The name of a memory space.
#[repr(C)]
struct Space([u8; 64]);

struct Section {
    name: String,
    open: Option<Open>,
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_init_library(_order: i32, _version: u64, _devices: u32, _: *mut c_void) {}

/// Without this, Kokkos fences around each kernel once it has a tool.
#[unsafe(no_mangle)]
extern "C" fn kokkosp_request_tool_settings(_count: u32, needs_fences: Option<&mut u8>) {
    needs_fences.into_iter().for_each(|needs| *needs = 0);
}

macro_rules! kernels {
    ($($begin:ident $end:ident)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $begin(name: *const c_char, _device: u32, _id: *mut u64) {
            // SAFETY: Kokkos' promise.
            let label = unsafe { names::read(name) };
            stack::push(KERNELS, &row_of_kernel(&label), |_| ());
        }

        #[unsafe(no_mangle)]
        extern "C" fn $end(_id: u64) {
            stack::pop(KERNELS);
        }
    )*};
}

kernels! {
    kokkosp_begin_parallel_for kokkosp_end_parallel_for
    kokkosp_begin_parallel_reduce kokkosp_end_parallel_reduce
    kokkosp_begin_parallel_scan kokkosp_end_parallel_scan
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kokkosp_push_profile_region(name: *const c_char) {
    // SAFETY: Kokkos' promise.
    let name = unsafe { names::read(name) };
    stack::push(REGIONS, &names::shared(&name), |_| ());
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_pop_profile_region() {
    stack::pop(REGIONS);
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_begin_deep_copy(
    to: Space,
    _to_label: *const c_char,
    _to_data: *const c_void,
    from: Space,
    _from_label: *const c_char,
    _from_data: *const c_void,
    bytes: u64,
) {
    let [from, to] = [&from, &to].map(|space| {
        let name = CStr::from_bytes_until_nul(&space.0).unwrap_or_default();
        name.to_string_lossy()
    });
    let name = format!("deep_copy {from} to {to}");
    stack::push(COPIES, &name, |open| open.region.add_bytes(bytes));
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_end_deep_copy() {
    stack::pop(COPIES);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kokkosp_create_profile_section(name: *const c_char, id: Option<&mut u32>) {
    // SAFETY: Kokkos' promise.
    let name = names::shared(&unsafe { names::read(name) }).into_owned();
    let mut sections = sections();
    let free = sections.iter().position(Option::is_none);
    let at = free.unwrap_or_else(|| {
        sections.push(None);
        sections.len() - 1
    });
    sections[at] = Some(Section { name, open: None });
    id.into_iter().for_each(|id| *id = at as u32);
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_start_profile_section(id: u32) {
    if let Some(Some(Section { name, open })) = sections().get_mut(id as usize) {
        *open = with_session(|session| session.open(name, Place::Detached(None)));
    }
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_stop_profile_section(id: u32) {
    if let Some(Some(section)) = sections().get_mut(id as usize) {
        section.open = None;
    }
}

#[unsafe(no_mangle)]
extern "C" fn kokkosp_destroy_profile_section(id: u32) {
    sections().get_mut(id as usize).map(Option::take);
}

/// A kernel with no label comes under its functor's type, which may fill several lines.
fn row_of_kernel(label: &str) -> Cow<'_, str> {
    let reduced = label.strip_prefix("CombinedFunctorReducer<");
    let functor = reduced.and_then(|it| arguments(it).next()).unwrap_or(label);
    // nvcc's type of a lambda holds the function that it stands in, and its number there.
    let lambda = functor.starts_with("__nv_").then(|| {
        let mut tag = arguments(functor.split_once("__nv_dl_tag<")?.1).skip(1);
        let function = tag.next()?.trim_matches(['&', '(', ')', ' ']);
        Some(format!("{function} lambda {}", tag.next()?).into())
    });
    lambda.flatten().unwrap_or_else(|| names::shared(functor))
}

/// Those of a template, from the text after its `<`.
fn arguments(text: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    let ends_one = move |letter| {
        depth += i32::from("<(".contains(letter)) - i32::from(">)".contains(letter));
        letter == ',' && depth == 0 || depth < 0
    };
    text.split(ends_one).map(str::trim)
}

fn sections() -> MutexGuard<'static, Vec<Option<Section>>> {
    static SECTIONS: PerProcess<Mutex<Vec<Option<Section>>>> = PerProcess::new();
    let sections = SECTIONS.get_or_init(Mutex::default);
    lock(sections)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kernel_with_no_label_goes_by_its_function_or_its_functor() {
        let lambda = "__nv_hdl_wrapper_t<false, false, false, __nv_dl_tag<void (Grid<int, 2>::*)\
                      (int, int), &Grid<int, 2>::relax, 3>, void(long int), Kokkos::View<double*> >";
        let reduction = |it| format!("CombinedFunctorReducer<{it}, FunctorAnalysis<A, B>, void>");
        for (label, row) in [
            (lambda, "Grid<int, 2>::relax lambda 3"),
            (&reduction(lambda), "Grid<int, 2>::relax lambda 3"),
            (&reduction("Norm<float, long>"), "Norm<float, long>"),
            ("sweep 12, red", "sweep *, red"),
            ("__nv_dl_tag<", "__nv_dl_tag<"),
        ] {
            assert_eq!(row_of_kernel(label), row);
        }
    }
}
