//! On `wasm32-unknown-unknown` the standard library drops all output. These take the place of its
//! macros after `#[macro_use] extern crate apportion_policy;`.

/// Writes a line to the scheduler's log.
#[macro_export]
macro_rules! println {
    () => {};
    ($($argument:tt)+) => { $crate::host::log(&::std::format!($($argument)+)) };
}

/// Writes a line to the scheduler's log.
#[macro_export]
macro_rules! eprintln {
    ($($argument:tt)*) => { $crate::println!($($argument)*) };
}

/// Writes a whole line to the scheduler's log.
#[macro_export]
macro_rules! print {
    ($($argument:tt)*) => { $crate::println!($($argument)*) };
}

/// Writes a whole line to the scheduler's log.
#[macro_export]
macro_rules! eprint {
    ($($argument:tt)*) => { $crate::println!($($argument)*) };
}
