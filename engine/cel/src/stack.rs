//! Recursion over users' input moves to a new stack segment rather than overflow a small thread.

const STACK_PER_LEVEL: usize = 128 * 1024;
const SEGMENT: usize = 2 * 1024 * 1024;

/// Runs one level of a recursion.
#[inline]
pub(crate) fn deeper<T>(level: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(STACK_PER_LEVEL, SEGMENT, level)
}

/// Runs a recursion of known depth, whose levels then need no check of their own.
#[inline]
pub fn with_stack_for<T>(levels: usize, recursion: impl FnOnce() -> T) -> T {
    let room = STACK_PER_LEVEL + levels * 4096;
    stacker::maybe_grow(room, room + SEGMENT, recursion)
}
