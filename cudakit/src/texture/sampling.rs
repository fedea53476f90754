//! How a texture turns coordinates into values.

use crate::{driver::texture::*, error::Error};

/// The address mode: what a read outside the texture returns. Feature: `texture`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Addressing {
    /// The nearest texel of its edge.
    #[default]
    Clamp,
    /// Zero.
    Border,
    /// The texture repeats. This needs normalised coordinates.
    Wrap,
    /// The texture repeats, every other time flipped. This needs normalised coordinates.
    Mirror,
}

/// The filter mode: what a read between texels returns. Feature: `texture`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Filter {
    /// The nearest texel.
    #[default]
    Nearest,
    /// A mix of the neighbours, with 8 bits of weight. Integers must be read as floats for this.
    Linear,
}

/// How a [`Texture`](super::Texture) is read. By default coordinates count texels and are clamped,
/// and a read gives the nearest texel as it is. Feature: `texture`.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
#[must_use]
pub struct Sampling {
    addressing: [Addressing; 3],
    filter: Filter,
    normalized_coordinates: bool,
    normalized_values: bool,
}

impl Sampling {
    /// Clamped coordinates that count texels, with no filter.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the address mode of every axis.
    pub fn addressing(self, addressing: Addressing) -> Self {
        self.addressing_xyz([addressing; 3])
    }

    /// Sets the address mode along each of a kernel's `x`, `y` and `z`.
    pub fn addressing_xyz(self, addressing: [Addressing; 3]) -> Self {
        Self { addressing, ..self }
    }

    /// Sets the filter mode.
    pub fn filter(self, filter: Filter) -> Self {
        Self { filter, ..self }
    }

    /// Whether coordinates run from 0 to 1.
    pub fn normalized_coordinates(mut self, normalized: bool) -> Self {
        self.normalized_coordinates = normalized;
        self
    }

    /// Whether integers of 8 or 16 bits read as floats from 0 to 1 or, if they are signed, from -1.
    pub fn normalized_values(mut self, normalized: bool) -> Self {
        self.normalized_values = normalized;
        self
    }

    /// It refuses what the driver would quietly read in another way.
    pub(super) fn describe(&self, format: u32) -> Result<TextureDescription, Error> {
        let is_float = matches!(format, CU_AD_FORMAT_HALF | CU_AD_FORMAT_FLOAT);
        let is_wide = matches!(
            format,
            CU_AD_FORMAT_UNSIGNED_INT32 | CU_AD_FORMAT_SIGNED_INT32
        );
        let repeats = |it: &Addressing| matches!(it, Addressing::Wrap | Addressing::Mirror);
        let refuse = |reason| Err(Error::invalid("the sampling", reason));
        if !self.normalized_coordinates && self.addressing.iter().any(repeats) {
            return refuse("wrapping and mirroring need `normalized_coordinates`");
        }
        if self.normalized_values && (is_float || is_wide) {
            return refuse("`normalized_values` is for integers of 8 or 16 bits");
        }
        let as_integer = !is_float && !self.normalized_values;
        if as_integer && self.filter == Filter::Linear {
            return refuse("a linear filter needs floats, or `normalized_values`");
        }
        let flag = |is_set, flag| if is_set { flag } else { 0 };
        Ok(TextureDescription {
            addressing: self.addressing.map(|it| match it {
                Addressing::Clamp => CU_TR_ADDRESS_MODE_CLAMP,
                Addressing::Border => CU_TR_ADDRESS_MODE_BORDER,
                Addressing::Wrap => CU_TR_ADDRESS_MODE_WRAP,
                Addressing::Mirror => CU_TR_ADDRESS_MODE_MIRROR,
            }),
            filter: match self.filter {
                Filter::Nearest => CU_TR_FILTER_MODE_POINT,
                Filter::Linear => CU_TR_FILTER_MODE_LINEAR,
            },
            flags: flag(as_integer, CU_TRSF_READ_AS_INTEGER)
                | flag(self.normalized_coordinates, CU_TRSF_NORMALIZED_COORDINATES),
            ..Default::default()
        })
    }
}
