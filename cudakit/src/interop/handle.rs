//! What one process sends another, as bytes.

use crate::{
    error::Error,
    size::{at_most, check_len},
    tensor::DeviceTensor,
    types::Element,
};

/// The driver's 64 bytes, and the size of what they name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Token {
    pub(super) opaque: [u8; 64],
    pub(super) bytes: u64,
}

/// A tag of four bytes, the size, and the driver's part.
const LEN: usize = 4 + 8 + 64;

impl Token {
    fn read(tag: &[u8; 4], bytes: &[u8]) -> Result<Self, Error> {
        check_len("the handle", LEN, bytes.len())?;
        let token = bytes.strip_prefix(tag).and_then(|rest| {
            let (size, opaque) = rest.split_first_chunk()?;
            Some(Self {
                opaque: opaque.try_into().ok()?,
                bytes: u64::from_le_bytes(*size),
            })
        });
        token.ok_or_else(|| Error::invalid("the handle", "it is not of this kind"))
    }

    /// Checks that a tensor of `shape` lies within what it names.
    pub(super) fn check_fit<T: Element>(&self, shape: &[usize]) -> Result<(), Error> {
        let bytes = DeviceTensor::<T>::bytes_for(shape)?;
        at_most("the tensor's size in bytes", bytes, self.bytes as usize).map(drop)
    }
}

macro_rules! handles {
    ($($(#[$meta:meta])* $name:ident $tag:literal;)*) => {$(
        $(#[$meta])*
        ///
        /// It means something only on this machine.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        pub struct $name(pub(super) Token);

        impl $name {
            /// The bytes to send. Every handle of one kind has as many.
            pub fn to_bytes(&self) -> Vec<u8> {
                [&$tag[..], &self.0.bytes.to_le_bytes(), &self.0.opaque].concat()
            }

            /// Reads what [`to_bytes`](Self::to_bytes) wrote.
            ///
            /// # Errors
            /// They have another length, or are of another kind of handle.
            pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
                Token::read($tag, bytes).map(Self)
            }
        }
    )*};
}

handles! {
    /// Names a tensor from [`DeviceTensor::shareable_zeros`] to another process.
    TensorHandle b"ckT1";
    /// Names a [shareable](crate::control::SharedEvent::shareable) event to another process.
    EventHandle b"ckE1";
}
#[cfg(unix)]
handles! {
    /// Names a tensor of a shareable pool to a process that has imported the pool.
    PoolTensorHandle b"ckP1";
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_come_back_only_whole_and_as_their_own_kind() {
        let handle = TensorHandle(Token {
            opaque: [7; 64],
            bytes: 1024,
        });
        let bytes = handle.to_bytes();
        assert_eq!(TensorHandle::from_bytes(&bytes).unwrap(), handle);
        assert!(EventHandle::from_bytes(&bytes).is_err());
        assert!(TensorHandle::from_bytes(&bytes[1..]).is_err());
    }
}
