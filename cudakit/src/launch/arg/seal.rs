//! Keeping the traits of pointer arguments to the types that we give them.
//!
//! A private supertrait without parameters is not enough. With an element type of their own, users
//! could implement `Buffer<Theirs>` for a buffer of something smaller.

/// Implemented just where the public trait that `Role` stands for is, with the same parameters.
pub trait Sealed<T, Q, Role> {}

/// A type for each public trait, under its name.
pub mod role {
    macro_rules! roles {
        ($($name:ident)*) => {$(
            #[derive(Debug)]
            pub enum $name {}
        )*};
    }
    roles!(Ptr PtrMut Buffer BufferMut);
}

/// Implements a public trait and its seal.
macro_rules! sealed {
    ([$($generics:tt)*] $trait:ident<$element:ty, $queue:ty> for $type:ty) => {
        impl<$($generics)*> $trait<$element, $queue> for $type {}
        impl<$($generics)*> $crate::launch::arg::Sealed<$element, $queue, $crate::launch::arg::role::$trait> for $type {}
    };
}
pub(crate) use sealed;
