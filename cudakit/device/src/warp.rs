//! The 32 threads that run together.
//!
//! Each function but [`lane`] waits until every thread of the warp has called it or ended.

use crate::Number;

/// The number of threads in a warp.
pub const SIZE: usize = 32;

/// The thread's place in its warp.
#[inline]
pub fn lane() -> usize {
    on_gpu! { =>
        let lane: u32;
        // SAFETY: every thread has this register, and it never changes.
        unsafe { core::arch::asm!("mov.u32 {}, %laneid;", out(reg32) lane, options(pure, nomem, nostack)) };
        lane as usize
    }
}

/// Makes the earlier writes of the warp's threads visible to each other: `__syncwarp()`.
#[inline]
pub fn sync() {
    on_gpu! { =>
        // SAFETY: it only waits.
        unsafe { core::arch::asm!("bar.warp.sync -1;", options(nostack)) }
    }
}

/// A bit for each lane that passes `true`.
#[inline]
pub fn ballot(vote: bool) -> u32 {
    on_gpu! { vote =>
        let lanes;
        // SAFETY: it touches only registers.
        unsafe {
            core::arch::asm!(
                "{{ .reg .pred vote; setp.ne.u32 vote, {}, 0; vote.sync.ballot.b32 {}, vote, -1; }}",
                in(reg32) u32::from(vote), out(reg32) lanes, options(nomem, nostack),
            );
        }
        lanes
    }
}

macro_rules! shuffles {
    ($($(#[$doc:meta])* $name:ident($operand:ident) = $mode:literal, $clamp:literal;)*) => {$(
        $(#[$doc])*
        ///
        /// The second argument counts modulo 32. What comes from a lane that has ended, or that the
        /// block does not fill, is unspecified.
        #[inline]
        pub fn $name<T: Number>(value: T, $operand: usize) -> T {
            by_words(value, |word| on_gpu! { word, $operand =>
                let received;
                // SAFETY: it touches only registers.
                unsafe {
                    core::arch::asm!(
                        concat!("shfl.sync.", $mode, ".b32 {}, {}, {}, ", $clamp, ", -1;"),
                        out(reg32) received, in(reg32) word, in(reg32) $operand as u32,
                        options(nomem, nostack),
                    );
                }
                received
            })
        }
    )*};
}

shuffles! {
    /// The `value` of the thread in `lane`.
    shuffle(lane) = "idx", 31;
    /// The `value` of the thread `distance` lanes below, or the thread's own if there is none.
    shuffle_up(distance) = "up", 0;
    /// The `value` of the thread `distance` lanes above, or the thread's own if there is none.
    shuffle_down(distance) = "down", 31;
    /// The `value` of the thread whose lane differs from this one's in the bits of `mask`.
    shuffle_xor(mask) = "bfly", 31;
}

/// Combines the `value` of all 32 threads, and gives each the result. `combine` should be
/// associative and commutative.
///
/// ```no_run
/// let total = cudakit_device::warp::reduce(1.0_f32, |a, b| a + b);
/// ```
#[inline]
pub fn reduce<T: Number>(value: T, combine: impl Fn(T, T) -> T) -> T {
    let step = |value, mask| combine(value, shuffle_xor(value, mask));
    [16, 8, 4, 2, 1].into_iter().fold(value, step)
}

/// Replaces each 32 bits of `value`.
#[inline]
fn by_words<T: Number>(value: T, replace: impl Fn(u32) -> u32) -> T {
    let mut words = [0_u32; 4];
    // SAFETY: a number has at most 16 bytes, and no padding.
    unsafe { words.as_mut_ptr().cast::<T>().write_unaligned(value) };
    for word in &mut words[..size_of::<T>().div_ceil(4)] {
        *word = replace(*word);
    }
    // SAFETY: any bits are a number.
    unsafe { words.as_ptr().cast::<T>().read_unaligned() }
}
