//! Memory that many threads write to.

use core::{fmt, marker::PhantomData, ops::Range, ptr::NonNull};

use crate::space::Address;

/// A slice that all threads share and may write to: a kernel's output, or shared memory.
///
/// It stands where host code would have `&mut [T]`, which only one thread could hold. Indices are
/// checked. What is left to the caller is that no two threads race.
pub struct SliceMut<'a, T> {
    start: NonNull<T>,
    /// The same place, if it is known to be in shared memory. The optimiser decides the branches.
    shared: Option<Address>,
    len: usize,
    borrow: PhantomData<&'a mut [T]>,
}

impl<T> SliceMut<'_, T> {
    /// The `len` elements at `start`.
    ///
    /// # Safety
    /// `start` must be aligned and not null, and the elements must stay valid for reads and writes,
    /// with no reference to them, for as long as the slice is used. They must be in global or
    /// shared memory, since [atomics](Self::as_atomics) reach no other.
    #[inline]
    pub unsafe fn from_raw_parts(start: *mut T, len: usize) -> Self {
        Self {
            // SAFETY: the caller vouches that it is not null.
            start: unsafe { NonNull::new_unchecked(start) },
            shared: None,
            len,
            borrow: PhantomData,
        }
    }

    /// # Safety
    /// As for [`from_raw_parts`](Self::from_raw_parts).
    #[cfg(target_arch = "nvptx64")]
    #[inline]
    pub(crate) unsafe fn in_shared(start: Address, len: usize) -> Self {
        Self {
            shared: Some(start),
            // SAFETY: the caller vouches for it.
            ..unsafe { Self::from_raw_parts(start.generic(), len) }
        }
    }

    /// The number of elements.
    #[inline]
    pub fn len(self) -> usize {
        self.len
    }

    /// Whether there is no element.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.len == 0
    }

    /// The address of the first element.
    #[inline]
    pub fn as_ptr(self) -> *mut T {
        self.start.as_ptr()
    }

    /// The elements in `range`.
    ///
    /// # Panics
    /// If the range is reversed or out of bounds.
    #[inline]
    pub fn slice(self, range: Range<usize>) -> Self {
        assert!(range.start <= range.end && range.end <= self.len);
        Self {
            shared: self.shared.map(|it| it.add::<T>(range.start)),
            // SAFETY: they are among those of `self`.
            ..unsafe { Self::from_raw_parts(self.as_ptr().add(range.start), range.len()) }
        }
    }

    /// The element at `index`.
    ///
    /// # Safety
    /// A barrier must lie between this and any other thread's write to the element. In shared
    /// memory, some thread must have written it, and last as a `T`.
    ///
    /// # Panics
    /// If `index` is out of bounds.
    #[inline]
    pub unsafe fn read(self, index: usize) -> T
    where
        T: Copy,
    {
        assert!(index < self.len);
        // SAFETY: it is in bounds, and the caller vouches that it is set and at rest.
        unsafe {
            match self.shared {
                Some(start) => start.add::<T>(index).read(),
                None => self.start.add(index).read(),
            }
        }
    }

    /// Sets the element at `index`.
    ///
    /// # Safety
    /// A barrier must lie between this and any other thread's use of the element.
    ///
    /// # Panics
    /// If `index` is out of bounds.
    #[inline]
    pub unsafe fn write(self, index: usize, value: T) {
        assert!(index < self.len);
        // SAFETY: it is in bounds, and the caller vouches that this thread has it to itself.
        unsafe {
            match self.shared {
                Some(start) => start.add::<T>(index).write(value),
                None => self.start.add(index).write(value),
            }
        }
    }
}

// Derives would ask the same of `T`.
impl<T> Clone for SliceMut<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for SliceMut<'_, T> {}

impl<T> fmt::Debug for SliceMut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SliceMut({:p}, {})", self.start, self.len)
    }
}
