//! Ranged, pinned and asynchronous copies of tensors and views.

use std::{mem::MaybeUninit, ops::Range};

use super::{DeviceTensor, Region, TensorView, TensorViewMut};
use crate::{
    error::Error,
    memory::Access,
    size::check_len,
    stream::{DirectQueue, Target},
    transfer::{
        Host, PinnedBuffer, Transfer, bytes_of, bytes_of_mut, check_not_captured,
        ranges::{Direction, Ranged, byte_range},
    },
    types::Element,
};

impl Region<'_> {
    /// The bytes of one range, which lies within it.
    fn range(self, range: &Range<usize>) -> Self {
        assert!(range.end <= self.bytes);
        self.part::<u8>(range.start, range.len())
    }

    fn ranged(
        self,
        target: Target,
        access: Access,
        ranges: &[Range<usize>],
        work: impl FnOnce(Ranged) -> Result<(), Error>,
    ) -> Result<(), Error> {
        assert!(!target.is_recording() && ranges.iter().all(|it| it.end <= self.bytes));
        let (pools, address) = (self.pools(), self.address);
        self.ordered(target, access, |current, stream| {
            check_not_captured(current, stream)?;
            work(Ranged {
                current,
                stream,
                pools,
                address,
            })
        })
    }

    fn write_ranges(
        self,
        target: Target,
        ranges: &[Range<usize>],
        slices: &[&[MaybeUninit<u8>]],
    ) -> Result<(), Error> {
        if let ([range], [slice]) = (ranges, slices) {
            return self.range(range).upload(target, slice);
        }
        // SAFETY: `ranged` checks the ranges, and orders this with the allocation's other uses.
        self.ranged(target, Access::Write, ranges, |it| unsafe {
            it.write(ranges, slices)
        })
    }

    pub(crate) fn read_ranges(
        self,
        target: Target,
        ranges: &[Range<usize>],
        slices: &mut [&mut [MaybeUninit<u8>]],
    ) -> Result<(), Error> {
        if let ([range], [slice]) = (ranges, &mut *slices) {
            return self.range(range).download(target, slice);
        }
        // SAFETY: `ranged` checks the ranges, and orders this with the allocation's other uses.
        self.ranged(target, Access::Read, ranges, |it| unsafe {
            it.read(ranges, slices)
        })
    }

    /// # Safety
    /// It must hold `len` values of `T`, and `buffer` as many or, for a download, room for them.
    unsafe fn transfer<T>(
        self,
        target: Target,
        direction: Direction,
        buffer: PinnedBuffer<T>,
        len: usize,
    ) -> Result<Transfer<T>, Error> {
        let access = match direction {
            Direction::ToDevice => Access::Write,
            Direction::ToHost => Access::Read,
        };
        let mut transfer = Transfer::new(self.allocation, buffer);
        self.ordered(target, access, |current, stream| {
            // SAFETY: the copy is ordered, and the caller vouches for the lengths.
            Ok(unsafe { transfer.start(current, stream, direction, self.address, len) }?)
        })?;
        Ok(transfer)
    }
}

macro_rules! readable {
    ($($type:ty),*) => {$(
        impl<T: Element> $type {
            /// Fills each slice with the elements from its index on. Ranges that touch or overlap
            /// are fetched once, and many small ones together. Feature: `transfers`.
            ///
            /// # Errors
            /// [`Error::OutOfRange`], before anything is read; [`Error::OutOfPinnedMemory`]; or as
            /// for [`download`](Self::download).
            pub fn read_ranges(
                &self,
                queue: &impl DirectQueue,
                reads: &mut [(usize, &mut [T])],
            ) -> Result<(), Error> {
                let ranges = reads.iter().map(|(at, it)| byte_range::<T>(*at, it.len(), self.len()));
                let ranges = ranges.collect::<Result<Vec<_>, _>>()?;
                // SAFETY: only values of `T` are written there.
                let slices = reads.iter_mut().map(|(_, it)| unsafe { bytes_of_mut(it) });
                self.region().read_ranges(queue.target(), &ranges, &mut Vec::from_iter(slices))
            }

            /// As [`download`](Self::download), in place of the content of `buffer`.
            /// Feature: `transfers`.
            ///
            /// # Errors
            /// It does not fit the buffer's capacity, which leaves the buffer as it was. Any other
            /// error of `download` leaves it empty.
            #[inline]
            pub fn download_pinned(
                &self,
                queue: &impl DirectQueue,
                buffer: &mut PinnedBuffer<T>,
            ) -> Result<(), Error> {
                let (region, target) = (self.region(), queue.target());
                let fill = |room: &mut _| region.copy_host(target, Host::Destination(room), true);
                // SAFETY: the copy writes as many values of `T`, and is over when it returns.
                unsafe { buffer.refill(self.len(), fill) }
            }

            /// Enqueues a copy of it that replaces the content of `buffer`, and does not wait.
            /// Feature: `transfers`.
            ///
            /// # Errors
            /// It does not fit the buffer's capacity, `queue` is of another context, or the driver
            /// refuses. The buffer is dropped.
            #[doc(alias = "cudaMemcpyAsync")]
            pub fn download_async(
                &self,
                queue: &impl DirectQueue,
                mut buffer: PinnedBuffer<T>,
            ) -> Result<Transfer<T>, Error> {
                let len = buffer.check_room(self.len())?;
                buffer.clear();
                // SAFETY: the buffer has room.
                unsafe { self.region().transfer(queue.target(), Direction::ToHost, buffer, len) }
            }
        }
    )*};
}
readable!(DeviceTensor<T>, TensorView<'_, T>, TensorViewMut<'_, T>);

macro_rules! writable {
    ($($type:ty),*) => {$(
        impl<T: Element> $type {
            /// Writes each slice to the elements from its index on, and to no others. Where two
            /// overlap, the later one wins. It returns once the slices have been read.
            /// Feature: `transfers`.
            ///
            /// Ranges that touch or overlap are fused. They are packed into pinned blocks of 512 KiB, by
            /// four threads for a write of 3 MiB or more. One kernel then places all ranges of a
            /// block or, for fewer than four, the copy engine does. That kernel is PTX inside cudakit,
            /// which the driver compiles on first use; if it will not, each range gets a copy of its own.
            ///
            /// ```no_run
            /// # let gpu = cudakit::Gpu::open(0)?;
            /// let mut table = cudakit::DeviceTensor::<i32>::zeros(&gpu, [6])?;
            /// table.write_ranges(&gpu, &[(0, &[1, 1]), (1, &[2, 2]), (5, &[3])])?;
            /// assert_eq!(table.to_vec(&gpu)?, [1, 2, 2, 0, 0, 3]);
            /// # Ok::<(), cudakit::Error>(())
            /// ```
            ///
            /// # Errors
            /// [`Error::OutOfRange`], before anything is written. After
            /// [`Error::OutOfPinnedMemory`], or an error of [`upload`](Self::upload), some ranges
            /// may have been written.
            pub fn write_ranges(
                &mut self,
                queue: &impl DirectQueue,
                writes: &[(usize, &[T])],
            ) -> Result<(), Error> {
                let ranges = writes.iter().map(|(at, it)| byte_range::<T>(*at, it.len(), self.len()));
                let ranges = ranges.collect::<Result<Vec<_>, _>>()?;
                let slices = Vec::from_iter(writes.iter().map(|(_, it)| bytes_of(it)));
                self.region().write_ranges(queue.target(), &ranges, &slices)
            }

            /// As [`upload`](Self::upload), from `buffer`. It returns when the copy is done.
            /// Feature: `transfers`.
            ///
            /// # Errors
            /// As for [`upload`](Self::upload).
            #[inline]
            pub fn upload_pinned(
                &mut self,
                queue: &impl DirectQueue,
                buffer: &PinnedBuffer<T>,
            ) -> Result<(), Error> {
                check_len("the pinned buffer", self.len(), buffer.len())?;
                // SAFETY: the copy is over when it returns.
                let bytes = bytes_of(unsafe { buffer.as_slice() });
                self.region().copy_host(queue.target(), Host::Source(bytes), true)
            }

            /// Enqueues filling it from `buffer`, and does not wait. Feature: `transfers`.
            ///
            /// # Errors
            /// `buffer` has another length, `queue` is of another context, or the driver refuses.
            /// The buffer is dropped.
            #[doc(alias = "cudaMemcpyAsync")]
            pub fn upload_async(
                &mut self,
                queue: &impl DirectQueue,
                buffer: PinnedBuffer<T>,
            ) -> Result<Transfer<T>, Error> {
                check_len("the pinned buffer", self.len(), buffer.len())?;
                // SAFETY: the buffer has as many elements.
                unsafe { self.region().transfer(queue.target(), Direction::ToDevice, buffer, self.len()) }
            }
        }
    )*};
}
writable!(DeviceTensor<T>, TensorViewMut<'_, T>);
