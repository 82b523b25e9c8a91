/// Exports each function under its own name. `$call` gets the name and the body, which returns a
/// `Result`, and gives the status.
#[macro_export]
macro_rules! exports {
    ($call:path; $($(#[$meta:meta])* fn $name:ident($($arg:ident: $type:ty),* $(,)?) $body:block)*) => {$(
        $(#[$meta])*
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($arg: $type),*) -> std::ffi::c_int {
            $call(stringify!($name), || $body)
        }
    )*};
}
