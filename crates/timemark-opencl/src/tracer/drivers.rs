//! Finds the drivers, and puts our functions in their tables.
//!
//! By `cl_khr_icd`, each object begins with the address of its driver's table, and a loader does
//! nothing but call through that. An entry is one word, so other threads may be calling meanwhile.

use std::ffi::{OsStr, c_char, c_int, c_void};
use std::mem::{self, offset_of};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::sync::{LazyLock, Mutex, OnceLock};
use std::{env, fs, io};

use libloading::os::unix::{Library, RTLD_LAZY};
use opencl_sys::{self as cl, cl_icd::cl_icd_dispatch};
use timemark_core::Result;
use timemark_core::lock::lock;

use super::error::closed_table;
use super::libraries::{is_loader, libraries, loaders, own_path, owner, stay_loaded};
use super::table::{Handle, SLOTS, Table, list, text};

type Find = unsafe extern "C" fn(*const c_char) -> Option<ListPlatforms>;
type ListPlatforms = unsafe extern "C" fn(u32, *mut Handle, *mut u32) -> i32;

pub(super) struct Driver {
    platform: usize,
    table: usize,
    /// The table as it was.
    own: Table,
}

static ENTERED: [OnceLock<Driver>; 16] = [const { OnceLock::new() }; 16];

pub(super) fn entered() -> impl Iterator<Item = &'static Driver> {
    ENTERED.iter().map_while(OnceLock::get)
}

pub(super) fn table_of(object: Handle) -> &'static Table {
    static NONE: LazyLock<Table> = LazyLock::new(Table::empty);
    // SAFETY: the loader, or the driver that we pass it to, reads the same word.
    let table = unsafe { object.cast::<usize>().as_ref() };
    let driver = entered().find(|driver| Some(&driver.table) == table);
    (driver.or_else(|| entered().next())).map_or(&NONE, |driver| &driver.own)
}

/// Gives each of the drivers' `platforms` our functions. Returns how many tables were new.
pub(super) fn enter(platforms: Vec<Handle>, ours: &Table) -> Result<usize> {
    static ALONE: Mutex<()> = Mutex::new(());
    let mut count = 0;
    for platform in platforms {
        // SAFETY: every platform begins with the address of a table.
        let table = unsafe { *platform.cast::<*mut usize>() };
        // SAFETY: every table has the functions of OpenCL 1.0.
        let own = unsafe { Table::copy(table, slots("OpenCL 1.0")) };
        let version = text(own.0.clGetPlatformInfo, platform, cl::CL_PLATFORM_VERSION);

        let _alone = lock(&ALONE);
        if entered().any(|driver| driver.table == table as usize) {
            continue;
        }
        stay_loaded();
        let used = loaders_table(platform, &own)?.unwrap_or(table);
        let free = ENTERED.iter().find(|slot| slot.get().is_none());
        let free = free.ok_or_else(|| closed_table("there are too many drivers"))?;
        let driver = free.get_or_init(|| Driver {
            platform: platform as usize,
            table: table as usize,
            // SAFETY: a table has the functions of its platform's version.
            own: unsafe { Table::copy(used, slots(&version.unwrap_or_default())) },
        });
        let pairs = ours.slots().iter().zip(driver.own.slots()).enumerate();
        let both = pairs.filter(|(_, (ours, own))| **ours != 0 && **own != 0);
        let changes = both.map(|(index, (ours, _))| (used.wrapping_add(index), *ours));
        overwrite(changes).map_err(closed_table)?;
        count += 1;
    }
    Ok(count)
}

/// By `cl_khr_icd` 2.0 a driver tags its `own` table, and a loader that knows the tags calls through
/// one that it made. Both such loaders keep its address in each object's second word.
fn loaders_table(platform: Handle, own: &Table) -> Result<Option<*mut usize>> {
    let own = own.slots();
    if own[0] == 0 || own[0] != own[UNLOAD_COMPILER] {
        return Ok(None);
    }
    // SAFETY: the objects of a tagged driver have that word.
    let table = unsafe { *platform.cast::<*mut usize>().add(1) };
    if table.is_null() {
        return Ok(None);
    }
    // The standard lets a loader keep anything there.
    let maps = maps().map_err(closed_table)?;
    let is_same = |slot: usize| {
        let place = table.wrapping_add(slot);
        let rights = protection(&maps, place as usize).filter(|_| place.is_aligned());
        // SAFETY: it is aligned, and can be read.
        rights.is_some_and(|it| it & libc::PROT_READ != 0 && unsafe { *place } == own[slot])
    };
    match (1..4).all(is_same) {
        true => Ok(Some(table)),
        false => Err(closed_table("the loader's table was not found")),
    }
}

const UNLOAD_COMPILER: usize = offset_of!(cl_icd_dispatch, clGetProgramInfo) / WORD - 1;
const WORD: usize = size_of::<usize>();

/// How long the table of a platform is, at least.
fn slots(version: &str) -> usize {
    let end = match version.get(..10).unwrap_or("OpenCL 1.0") {
        "OpenCL 1.0" => offset_of!(cl_icd_dispatch, clGetExtensionFunctionAddress),
        "OpenCL 1.1" => offset_of!(cl_icd_dispatch, clCreateSubDevicesEXT),
        "OpenCL 1.2" => offset_of!(cl_icd_dispatch, clCreateFromGLTexture),
        "OpenCL 2.0" => offset_of!(cl_icd_dispatch, clGetKernelSubGroupInfoKHR),
        _ => offset_of!(cl_icd_dispatch, clGetDeviceAndHostTimer),
    };
    (end / WORD).min(SLOTS)
}

/// Writes words of a table, which may be constant, and leaves its pages as they were.
fn overwrite(changes: impl Iterator<Item = (*mut usize, usize)>) -> io::Result<()> {
    let maps = maps()?;
    // SAFETY: it has no preconditions.
    let page_bytes = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    for (place, value) in changes {
        let was = protection(&maps, place as usize).ok_or(io::ErrorKind::NotFound)?;
        let page = place.map_addr(|address| address / page_bytes * page_bytes);
        // SAFETY: the page is mapped, and loses no right that it had.
        let protect = |rights| match unsafe { libc::mprotect(page.cast(), page_bytes, rights) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        };
        protect(was | libc::PROT_WRITE)?;
        // SAFETY: the word is aligned, and can be written now.
        unsafe { AtomicUsize::from_ptr(place) }.store(value, SeqCst);
        protect(was)?;
    }
    Ok(())
}

fn maps() -> io::Result<String> {
    Ok(String::from_utf8_lossy(&fs::read("/proc/self/maps")?).into())
}

fn protection(maps: &str, address: usize) -> Option<c_int> {
    maps.lines().find_map(|line| {
        let (range, rest) = line.split_once(' ')?;
        let (start, end) = range.split_once('-')?;
        let hex = |text| usize::from_str_radix(text, 16).ok();
        let rights = [libc::PROT_READ, libc::PROT_WRITE, libc::PROT_EXEC];
        let given = rights.iter().zip(rest.chars()).filter(|it| it.1 != '-');
        (hex(start)?..hex(end)?)
            .contains(&address)
            .then(|| given.map(|it| it.0).sum())
    })
}

/// The platforms of the drivers that Khronos' loader would load.
pub(super) fn installed() -> Vec<Handle> {
    let named = env::var_os("OCL_ICD_FILENAMES").unwrap_or_default();
    let folder = env::var_os("OCL_ICD_VENDORS").unwrap_or("/etc/OpenCL/vendors".into());
    let files = fs::read_dir(folder).into_iter().flatten().flatten();
    let files = (files.map(|file| file.path())).filter(|it| it.extension() == Some("icd".as_ref()));
    let listed = files.filter_map(|file| Some(fs::read_to_string(file).ok()?.trim().into()));
    let paths = env::split_paths(&named).chain(listed);
    (paths.flat_map(|path| platforms_of(&path, libc::RTLD_NOW))).collect()
}

/// The platforms of the drivers that are loaded, or none if no library has been loaded since.
pub(super) fn newly_loaded() -> Vec<Handle> {
    static SEEN: AtomicU64 = AtomicU64::new(0);
    let (paths, loads) = libraries();
    if !paths.iter().any(|path| is_loader(path)) || SEEN.load(SeqCst) == loads {
        return Vec::new();
    }
    let flags = RTLD_LAZY | libc::RTLD_NOLOAD;
    let platforms = paths.iter().flat_map(|path| platforms_of(path, flags));
    let platforms = platforms.collect();
    SEEN.store(loads, SeqCst);
    platforms
}

/// None, unless `path` is a driver. Then it stays loaded.
fn platforms_of(path: &Path, flags: c_int) -> Vec<Handle> {
    let lister = || {
        // SAFETY: it is loaded already, or the loader is about to load it.
        let library = unsafe { Library::open(Some(path), flags) }.ok()?;
        // SAFETY: that is the function's type.
        let find = *unsafe { library.get::<Find>("clGetExtensionFunctionAddress") }.ok()?;
        // A library also answers for those that it links.
        let owner = owner(find as *const c_void).filter(|&owner| Some(owner) != own_path())?;
        let lister = (!is_loader(OsStr::from_bytes(owner.to_bytes()).as_ref()))
            // SAFETY: the name is terminated.
            .then(|| unsafe { find(c"clIcdGetPlatformIDsKHR".as_ptr()) })??;
        mem::forget(library);
        Some(lister)
    };
    let lister = (!path.as_os_str().is_empty()).then(lister).flatten();
    // SAFETY: `list` passes room for `most`.
    list(|most, out, count| Some(unsafe { lister?(most, out, count) }))
}

/// Those that we entered, in the order of a loader that has started.
pub(super) fn platforms() -> Vec<Handle> {
    let of_loader = loaders().first().and_then(|path| {
        // SAFETY: it is loaded already.
        let loader = unsafe { Library::open(Some(path), RTLD_LAZY | libc::RTLD_NOLOAD) }.ok()?;
        // SAFETY: that is the function's type.
        let lister = *unsafe { loader.get::<ListPlatforms>("clGetPlatformIDs") }.ok()?;
        Some(list(|most, out, count| {
            // SAFETY: `list` passes room for `most`.
            Some(unsafe { lister(most, out, count) })
        }))
    });
    let mut all = of_loader.unwrap_or_else(|| entered().map(|it| it.platform as Handle).collect());
    // SAFETY: every platform begins with the address of a table.
    all.retain(|it| entered().any(|driver| driver.table == unsafe { *it.cast() }));
    all
}
