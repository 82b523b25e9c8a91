//! A library's calls as methods, looked up at run time.

use std::ffi::c_int;

/// A call that did not succeed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CallError {
    /// The call's symbol.
    pub call: &'static str,
    /// What it returned, or `None` if the library lacks it.
    pub status: Option<c_int>,
}

macro_rules! calls {
    (
        $(#[$doc:meta])* $table:ident;
        $($required:literal: { $(fn $name:ident($($arg:ident: $type:ty),* $(,)?);)* })*
    ) => {
        $(#[$doc])*
        #[derive(Debug)]
        #[expect(non_snake_case, reason = "the library's names")]
        pub struct $table {
            $($($name: Option<unsafe extern "system" fn($($type),*) -> std::ffi::c_int>,)*)*
        }

        #[allow(non_snake_case, clippy::too_many_arguments, reason = "the library's signatures")]
        impl $table {
            /// Looks every call up, or names a required one that is absent.
            ///
            /// # Safety
            ///
            /// `library` is the one that has these calls, and stays loaded for good.
            pub(crate) unsafe fn resolve(library: &libloading::Library) -> Result<Self, &'static str> {
                Ok(Self {
                    // SAFETY: each field has the signature that the library gives its symbol.
                    $($($name: match unsafe { library.get(stringify!($name)) } {
                        Ok(symbol) => Some(*symbol),
                        Err(_) if $required => return Err(stringify!($name)),
                        Err(_) => None,
                    },)*)*
                })
            }

            $($(
                #[doc = concat!("Calls `", stringify!($name), "`.")]
                ///
                /// # Safety
                ///
                /// The arguments meet the conditions that NVIDIA's manual sets for the call.
                #[inline]
                pub unsafe fn $name(&self, $($arg: $type),*) -> Result<(), $crate::CallError> {
                    // SAFETY: the caller vouches for the arguments.
                    match self.$name.map(|function| unsafe { function($($arg),*) }) {
                        Some($crate::CUDA_SUCCESS) => Ok(()),
                        status => Err($crate::CallError { call: stringify!($name), status }),
                    }
                }
            )*)*
        }
    };
}
pub(crate) use calls;
