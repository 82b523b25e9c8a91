//! Strings, into the library and out of it.

use std::borrow::Cow;
use std::ffi::{CStr, CString, c_char};
use std::marker::PhantomData;
use std::path::PathBuf;

/// A `const char *`: null, or a string that lives for `'a`. The header spells it that way.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Text<'a>(*const c_char, PhantomData<&'a CStr>);

impl<'a> Text<'a> {
    pub(crate) const EMPTY: Self = Self(c"".as_ptr(), PhantomData);

    /// For handing to C alone, with a doc comment that says how long it lives.
    pub(crate) fn unbounded(text: &CStr) -> Self {
        Self(text.as_ptr(), PhantomData)
    }

    #[inline]
    fn get(self) -> Option<&'a CStr> {
        // SAFETY: the type's promise, which the header asks of C.
        (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0) })
    }

    /// As a name. It cannot fail, or a `timemark_end` would close the wrong region.
    #[inline]
    pub(crate) fn lossy(self) -> Cow<'a, str> {
        self.get().map_or("(null)".into(), CStr::to_string_lossy)
    }

    /// As a file's path, whose bytes need not be UTF-8. `None` if it is null.
    pub(crate) fn path(self) -> Option<PathBuf> {
        #[cfg(unix)]
        let path =
            <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(self.get()?.to_bytes());
        #[cfg(not(unix))]
        let path = &*self.get()?.to_string_lossy();
        Some(path.into())
    }
}

impl<'a> From<&'a CString> for Text<'a> {
    fn from(text: &'a CString) -> Self {
        Self::unbounded(text)
    }
}

/// A name from a file may hold a zero, which would end the string early.
pub(crate) fn c_string(text: impl ToString) -> CString {
    CString::new(text.to_string().replace('\0', "\u{fffd}")).unwrap_or_default()
}
