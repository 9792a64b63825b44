//! Says so when memory runs out, where Rust would only abort.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

const MESSAGE: &str = "error: out of memory. A trace needs about 400 bytes for each job, and \
    850 more for each that is waiting or running at one time. Raise the limit (`ulimit -v`), or play a \
    part with --window\n";
const EXIT_STATUS: libc::c_int = 2;

static HAS_RUN_OUT: AtomicBool = AtomicBool::new(false);

#[global_allocator]
static ALLOCATOR: Watched = Watched;

/// A failure is only noted, since some callers can do without what they asked for.
struct Watched;

fn noted(block: *mut u8) -> *mut u8 {
    if block.is_null() {
        HAS_RUN_OUT.store(true, Relaxed);
    }
    block
}

// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Watched {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        noted(unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        noted(unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        noted(unsafe { System.realloc(block, layout, size) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { System.dealloc(block, layout) }
    }
}

extern "C" fn on_abort(_: libc::c_int) {
    if HAS_RUN_OUT.load(Relaxed) {
        // SAFETY: both calls are allowed in a signal handler, and the text is static.
        unsafe {
            libc::write(libc::STDERR_FILENO, MESSAGE.as_ptr().cast(), MESSAGE.len());
            libc::_exit(EXIT_STATUS);
        }
    }
}

/// Any other abort goes on as before.
pub fn report_exhaustion() {
    // SAFETY: the handler is a plain function that lives as long as the process.
    unsafe { libc::signal(libc::SIGABRT, on_abort as *const () as libc::sighandler_t) };
}
