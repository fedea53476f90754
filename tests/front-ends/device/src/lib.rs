//! A kernel for each part of cudakit-device. Each thread writes only its own elements.

#![no_std]

use core::ffi::c_void;

use cudakit_device::{
    Atomic, Float, SliceMut, Value, block, dynamic_shared, fence, kernel, shared, thread, warp,
};

include!("functions.rs");

/// Writes the thread's own run of `N` elements.
fn put<T: Copy, const N: usize>(out: SliceMut<T>, thread: usize, values: [T; N]) {
    for (at, value) in values.into_iter().enumerate() {
        // SAFETY: each thread passes its own number, and the index is checked.
        unsafe { out.write(thread * N + at, value) };
    }
}

#[kernel]
fn tier(out: SliceMut<bool>) {
    put(
        out,
        0,
        [
            cfg!(cuda_arch_at_least = "80"),
            cfg!(cuda_arch_at_least = "90"),
            cfg!(cuda_arch = "90"),
        ],
    );
}

#[kernel]
fn place(out: SliceMut<[usize; 3]>) {
    let (at, count) = (thread::global_index(), thread::global_count());
    let axes = [
        at,
        thread::index(),
        block::index(),
        block::size(),
        block::count(),
    ];
    put(
        out,
        (at.z * count.y + at.y) * count.x + at.x,
        axes.map(|it| [it.x, it.y, it.z]),
    );
}

#[derive(Clone, Copy, Value)]
#[repr(C)]
pub struct Pair {
    pub flag: bool,
    pub values: [i16; 2],
}

/// Without `#[repr(C)]`, so that rustc reorders it.
#[derive(Clone, Copy, Value)]
pub struct Nested {
    pub r#type: u8,
    pub wide: f64,
    pub pair: Pair,
}

#[kernel]
#[expect(clippy::too_many_arguments)]
unsafe fn values(
    mut small: i8,
    r#in: bool,
    huge: u128,
    nested: Nested,
    array: [u16; 3],
    pairs: &[Pair],
    raw: *const c_void,
    out: *mut i64,
) {
    small -= 1;
    let found = [
        small.into(),
        r#in.into(),
        (huge >> 100) as i64,
        nested.r#type.into(),
        nested.wide as i64,
        nested.pair.values[1].into(),
        array[2].into(),
        pairs
            .iter()
            .filter(|it| it.flag)
            .map(|it| i64::from(it.values[0]))
            .sum(),
        // SAFETY: the caller passes a pointer to at least one byte.
        unsafe { raw.cast::<u8>().read() }.into(),
    ];
    // SAFETY: the caller passes room for nine values, and launches one thread.
    unsafe { out.cast::<[i64; 9]>().write(found) };
}

#[kernel]
fn compare(a: &[u8], b: &[u8], out: SliceMut<i64>) {
    put(out, 0, [a.len() as i64, (a == b).into(), a.cmp(b) as i64]);
}

#[kernel]
fn lanes(out: SliceMut<u64>) {
    let lane = warp::lane() as u64;
    let own = lane << 32 | lane;
    warp::sync();
    put(
        out,
        thread::index().x,
        [
            warp::shuffle(own, 5),
            warp::shuffle_up(own, 2),
            warp::shuffle_down(own, 3),
            warp::shuffle_xor(lane as u8, 1).into(),
            warp::reduce(lane as f64, |a, b| a + b) as u64,
            warp::ballot(lane < 4).into(),
        ],
    );
}

/// The same array for every caller.
fn tile() -> SliceMut<'static, u32> {
    shared!([u32; 64])
}

#[kernel]
fn mirror(out: SliceMut<u32>) {
    let (me, other, dynamic) = (
        thread::index().x,
        shared!([u32; 64]),
        dynamic_shared::<u64>(),
    );
    // Both branches have a copy of the array's code, and of the barrier.
    if me.is_multiple_of(3) {
        put(tile(), me, [me as u32]);
        block::sync();
        put(other, me, [100]);
    } else {
        put(other, me, [200]);
        put(tile(), me, [me as u32]);
        block::sync();
    }
    put(dynamic, me, [me as u64 * 2]);
    block::sync();
    // SAFETY: all threads wrote before the barrier, and none writes after it.
    let across = unsafe {
        [
            tile().read(63 - me),
            other.read(63 - me),
            dynamic.read(63 - me) as u32,
        ]
    };
    put(
        out,
        me,
        [across[0], across[1], across[2], dynamic.len() as u32],
    );
}

/// Swaps two threads' values through shared memory, for each width of word.
#[kernel]
fn swap(bytes: SliceMut<[u8; 3]>, pairs: SliceMut<Pair>, nested: SliceMut<Nested>) {
    fn swap<T: Copy + 'static>(values: SliceMut<T>) {
        let (me, tile) = (thread::index().x, shared!([T; 3]).slice(1..3));
        // SAFETY: only this thread touches its own value.
        put(tile, me, [unsafe { values.read(me) }]);
        block::sync();
        // One thread goes by the generic pointer.
        // SAFETY: both threads wrote the tile before the barrier, and it is not empty.
        let other = unsafe {
            if me == 0 {
                tile.read(1)
            } else {
                tile.as_ptr().read()
            }
        };
        put(values, me, [other]);
    }
    swap(bytes);
    swap(pairs);
    swap(nested);
}

#[kernel]
fn count(ints: &[Atomic<i32>], longs: &[Atomic<u64>], floats: SliceMut<f64>) {
    let (me, votes) = (thread::global_index().x, shared!([u32; 1]).as_atomics());
    if thread::index().x == 0 {
        votes[0].store(0);
    }
    block::sync();
    votes[0].fetch_add(1);
    block::sync();
    ints[0].fetch_min(-(me as i32));
    ints[1].fetch_max(votes[0].load() as i32);
    if ints[2].compare_and_swap(0, 7) == 0 {
        fence();
        ints[3].fetch_add(1);
    }
    longs[0].fetch_or(1 << (me % 64));
    longs[1].fetch_xor(me as u64 + 1);
    longs[2].fetch_and(!(1 << (me % 32)));
    floats.as_atomics()[0].fetch_add(0.5);
}

#[kernel]
fn floats(x: f32, y: f64, singles: SliceMut<f32>, doubles: SliceMut<f64>) {
    put(singles, 0, [x.rsqrt(), x.erf(), x.erfc(), x.gamma()]);
    put(doubles, 0, [y.rsqrt(), y.erf(), y.erfc(), y.gamma()]);
    put(singles.slice(4..singles.len()), 0, functions!(x));
    put(doubles.slice(4..doubles.len()), 0, functions!(y));
}
