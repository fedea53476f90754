//! The types of parameters, fields and variables.

/// A size and an alignment, in bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Layout {
    size: u64,
    align: u64,
}

impl Layout {
    /// The layout of a device address.
    pub const POINTER: Self = Self { size: 8, align: 8 };

    /// `None` unless the size is from 1 byte to 1 TiB, and the alignment one that Rust can state.
    pub const fn new(size: u64, align: u64) -> Option<Self> {
        match size > 0 && size <= 1 << 40 && align.is_power_of_two() && align <= 1 << 29 {
            true => Some(Self { size, align }),
            false => None,
        }
    }

    /// The size.
    pub const fn size(self) -> u64 {
        self.size
    }

    /// The alignment, a power of two.
    pub const fn align(self) -> u64 {
        self.align
    }

    /// The layout of `len` of these in a row.
    pub fn repeat(self, len: u64) -> Option<Self> {
        Self::new(self.size.checked_mul(len)?, self.align)
    }
}

/// A type, free of the language that declared it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Type {
    /// `f32`.
    Scalar(Scalar),
    /// `f32x4`: one of CUDA's vector types. Make it with [`Type::vector`].
    Vector(Scalar, u8),
    /// `{ns::Params}`: see [`Interface::shape`](super::Interface::shape).
    Named(String),
    /// `*const f32` or `*mut f32`.
    Pointer {
        /// Whether the device may write through it.
        mutable: bool,
        /// What it points to.
        to: Box<Type>,
    },
    /// `&[f32]` or `&mut [f32]`: a parameter of a Rust kernel. In PTX it is two, a pointer and a
    /// number of elements.
    Slice {
        /// Whether the device may write to it.
        mutable: bool,
        /// Its elements.
        of: Box<Type>,
    },
    /// `[4]f32`.
    Array(u64, Box<Type>),
    /// `texture`, `surface` or `tensor_map`.
    Handle(Handle),
    /// `void`, behind a pointer.
    Void,
    /// `opaque(4,4){reason}`, or behind a pointer `opaque{reason}`: what could not be mapped.
    Opaque {
        /// All that is known of it.
        layout: Option<Layout>,
        /// Why no more is known, as a clause.
        reason: String,
    },
}

impl Type {
    /// The most pointers and arrays that one type nests.
    pub const MAX_DEPTH: usize = 32;

    /// The vector of `lanes` times `lane`, if CUDA has one.
    pub fn vector(lane: Scalar, lanes: u8) -> Option<Self> {
        use Scalar::*;
        let exists = match lane {
            Bool | I128 | U128 | Usize | Isize => false,
            F16 | Bf16 => lanes == 2,
            F8E4M3 | F8E5M2 => matches!(lanes, 2 | 4),
            _ => matches!(lanes, 2..=4),
        };
        exists.then_some(Self::Vector(lane, lanes))
    }

    /// What is left when every pointer, slice and array is taken off.
    pub fn leaf(&self) -> &Self {
        match self {
            Self::Pointer { to: inner, .. }
            | Self::Slice { of: inner, .. }
            | Self::Array(_, inner) => inner.leaf(),
            _ => self,
        }
    }

    /// How many pointers, slices and arrays lie around the [leaf](Self::leaf).
    pub fn depth(&self) -> usize {
        match self {
            Self::Pointer { to: inner, .. }
            | Self::Slice { of: inner, .. }
            | Self::Array(_, inner) => 1 + inner.depth(),
            _ => 0,
        }
    }
}

/// A parameter through which a kernel reaches memory without a pointer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Handle {
    /// A `cudaTextureObject_t`.
    Texture,
    /// A `cudaSurfaceObject_t`.
    Surface,
    /// A `CUtensorMap`.
    TensorMap,
}

impl Handle {
    /// The size, and the least alignment that any toolkit gives it.
    pub const fn layout(self) -> Layout {
        match self {
            Self::Texture | Self::Surface => Layout::POINTER,
            Self::TensorMap => Layout {
                size: 128,
                align: 64,
            },
        }
    }
}

macro_rules! scalars {
    ($($variant:ident $name:literal $size:literal,)*) => {
        /// A number, or `bool`. Each is aligned to its size.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Scalar {
            $(#[doc = concat!("`", $name, "`.")] $variant,)*
        }

        impl Scalar {
            /// The name in a manifest.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// The size and the alignment.
            pub const fn layout(self) -> Layout {
                match self { $(Self::$variant => Layout { size: $size, align: $size },)* }
            }

            pub(super) fn from_name(name: &str) -> Option<Self> {
                match name { $($name => Some(Self::$variant),)* _ => None }
            }
        }
    };
}

scalars! {
    F32 "f32" 4, Usize "usize" 8, I32 "i32" 4, U32 "u32" 4, F64 "f64" 8, Bool "bool" 1,
    I8 "i8" 1, U8 "u8" 1, I16 "i16" 2, U16 "u16" 2, I64 "i64" 8, U64 "u64" 8,
    I128 "i128" 16, U128 "u128" 16, Isize "isize" 8,
    F16 "f16" 2, Bf16 "bf16" 2, F8E4M3 "f8e4m3" 1, F8E5M2 "f8e5m2" 1,
}

impl Scalar {
    /// Whether Rust has a type of this name. The others are small floats, which the runtime defines.
    pub const fn is_primitive(self) -> bool {
        !matches!(self, Self::F16 | Self::Bf16 | Self::F8E4M3 | Self::F8E5M2)
    }

    /// The layout of a vector of these.
    pub fn vector_layout(self, lanes: u8) -> Layout {
        let lane = self.layout().size;
        let size = lane * u64::from(lanes);
        let align = if size.is_power_of_two() {
            size.min(16)
        } else {
            lane
        };
        Layout { size, align }
    }

    /// The values of an integer that can underlie an enum.
    pub fn range(self) -> Option<std::ops::RangeInclusive<i128>> {
        let bits = self.layout().size * 8;
        match self {
            Self::I8 | Self::I16 | Self::I32 | Self::I64 | Self::Isize => {
                Some(-(1 << (bits - 1))..=(1 << (bits - 1)) - 1)
            }
            Self::U8 | Self::U16 | Self::U32 | Self::U64 | Self::Usize => Some(0..=(1 << bits) - 1),
            _ => None,
        }
    }
}

/// What a [`Type::Named`] stands for.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Shape {
    /// `struct(8,4) 0 x: f32; 4 n: i32`.
    Struct {
        /// The size and alignment of the struct, padding included.
        layout: Layout,
        /// In the order of their offsets.
        fields: Vec<Field>,
    },
    /// `enum(u8) Add=0; Mul=7`.
    Enum {
        /// The underlying integer.
        repr: Scalar,
        /// Each enumerator's name and value, as declared.
        values: Vec<(String, i128)>,
    },
    /// `opaque reason`: why it could not be mapped.
    Opaque(String),
}

/// One member of a struct.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Field {
    /// Bytes from the start of the struct.
    pub offset: u64,
    /// Empty for an anonymous member.
    pub name: String,
    /// Its type.
    pub ty: Type,
}

impl Field {
    /// Whether each of `fields` starts after the one before, and within a struct of this layout.
    pub fn fit(fields: &[Self], whole: Layout) -> bool {
        fields.is_sorted_by(|a, b| a.offset < b.offset)
            && fields.last().is_none_or(|it| it.offset < whole.size())
    }
}

/// One parameter of a kernel.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Param {
    /// Empty where it has none, or none is known.
    pub name: String,
    /// Its type.
    pub ty: Type,
}

impl Param {
    /// The most bytes in one parameter. No GPU takes a tenth of this.
    pub const MAX_SIZE: u64 = 1 << 20;
}
