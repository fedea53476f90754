//! Writing host memory without reading it first.

use std::mem::MaybeUninit;

/// As `copy_from_slice`, for one part of a destination that is too large for the caches.
///
/// An ordinary store first fetches the line that it overwrites. `memcpy` avoids that for a large
/// copy, but it sees only the part.
///
/// Non-temporal stores make a pageable download of 64 MiB to 1 GiB 1.25 to 1.37 times as fast as
/// `copy_from_slice` does: see docs/performance.md.
#[cfg(target_arch = "x86_64")]
pub(super) fn copy_non_temporal(to: &mut [MaybeUninit<u8>], from: &[MaybeUninit<u8>]) {
    const LINE: usize = 64;

    assert_eq!(to.len(), from.len());
    let start = (to.as_ptr().addr().wrapping_neg() % LINE).min(to.len());
    let end = to.len() - (to.len() - start) % LINE;
    to[..start].copy_from_slice(&from[..start]);
    to[end..].copy_from_slice(&from[end..]);
    if start == end {
        return;
    }
    // The intrinsics may not load padding, and are slow in a debug build.
    // SAFETY: it copies the whole lines from `start` to `end` of two slices that are as long, with
    // instructions that every x86-64 has. The stores are aligned, and fenced before the block ends.
    unsafe {
        std::arch::asm!(
            "2:",
            "movdqu {a}, [{from}]",
            "movdqu {b}, [{from} + 16]",
            "movntdq [{to}], {a}",
            "movntdq [{to} + 16], {b}",
            "add {from}, 32",
            "add {to}, 32",
            "sub {left}, 32",
            "jnz 2b",
            "sfence",
            from = inout(reg) from[start..].as_ptr() => _,
            to = inout(reg) to[start..].as_mut_ptr() => _,
            left = inout(reg) end - start => _,
            a = out(xmm_reg) _,
            b = out(xmm_reg) _,
            options(nostack),
        );
    }
}

#[cfg(not(target_arch = "x86_64"))]
pub(super) fn copy_non_temporal(to: &mut [MaybeUninit<u8>], from: &[MaybeUninit<u8>]) {
    to.copy_from_slice(from);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::transfer::{bytes_of, bytes_of_mut};

    #[test]
    fn just_the_slice_is_written_at_any_alignment_and_length() {
        let source = Vec::from_iter(1..=200_u8);
        for (start, len) in (0..70).flat_map(|start| (0..200).map(move |len| (start, len))) {
            let (mut found, mut expected) = ([0; 300], [0; 300]);
            // SAFETY: any byte is a `u8`.
            let to = unsafe { bytes_of_mut(&mut found[start..][..len]) };
            copy_non_temporal(to, bytes_of(&source[..len]));
            expected[start..][..len].copy_from_slice(&source[..len]);
            assert_eq!(found, expected);
        }
    }
}
