//! Sizes in up to three dimensions.

use std::fmt;

/// The size of a grid, block or cluster, or a number of threads along each axis.
///
/// It converts from an integer, or a tuple of two or three, and an axis left out is 1. Nothing is
/// truncated: a launch that is too large, or negative, is refused.
///
/// ```
/// use cudakit::Dim3;
///
/// assert_eq!(Dim3::from((16, 8_usize)), Dim3::new(16, 8, 1));
/// assert_eq!(Dim3::from(256).to_string(), "256x1x1");
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Dim3([u64; 3]);

impl Dim3 {
    /// The size `x` by `y` by `z`.
    pub const fn new(x: u64, y: u64, z: u64) -> Self {
        Self([x, y, z])
    }

    /// The three axes.
    pub const fn to_array(self) -> [u64; 3] {
        self.0
    }

    #[inline]
    pub(crate) fn volume(self) -> u64 {
        self.0.into_iter().fold(1, u64::saturating_mul)
    }

    /// The axes, if none is above its limit.
    #[inline]
    pub(crate) fn within(self, limits: [u32; 3]) -> Option<[u32; 3]> {
        let [x, y, z] = self.0;
        let fits = x <= limits[0].into() && y <= limits[1].into() && z <= limits[2].into();
        fits.then_some([x as u32, y as u32, z as u32])
    }
}

/// An integer type that the sizes of a launch are given in: `usize`, `u32`, `u64`, `i32` or `i64`.
///
/// Only cudakit implements this trait.
pub trait Count: Widen {}

/// The private methods of [`Count`], which also seal it.
pub trait Widen: TryInto<u64> {
    /// A negative number becomes one that no limit allows.
    #[inline]
    fn widen(self) -> u64 {
        self.try_into().unwrap_or(u64::MAX)
    }
}

macro_rules! counts {
    ($($type:ty)*) => {$(
        impl Count for $type {}
        impl Widen for $type {}
    )*};
}
counts!(i32 i64 u32 u64 usize);

impl<X: Count> From<X> for Dim3 {
    fn from(x: X) -> Self {
        Self([x.widen(), 1, 1])
    }
}

impl<X: Count, Y: Count> From<(X, Y)> for Dim3 {
    fn from((x, y): (X, Y)) -> Self {
        Self([x.widen(), y.widen(), 1])
    }
}

impl<X: Count, Y: Count, Z: Count> From<(X, Y, Z)> for Dim3 {
    fn from((x, y, z): (X, Y, Z)) -> Self {
        Self([x.widen(), y.widen(), z.widen()])
    }
}

impl<X: Count> From<[X; 3]> for Dim3 {
    fn from(axes: [X; 3]) -> Self {
        Self(axes.map(X::widen))
    }
}

impl fmt::Display for Dim3 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [x, y, z] = self.0;
        write!(f, "{x}x{y}x{z}")
    }
}
