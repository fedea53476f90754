//! The types that C++ and CUDA define themselves.

use cudakit_core::interface::{Scalar, Type};

/// nvcc gives device code the `long` and the `wchar_t` of the machine that it runs on.
const LONG: [Scalar; 2] = match cfg!(windows) {
    true => [Scalar::I32, Scalar::U32],
    false => [Scalar::I64, Scalar::U64],
};
const WCHAR: Scalar = if cfg!(windows) {
    Scalar::U16
} else {
    Scalar::I32
};

/// The Rust value with the bits of `value`, which the compiler gave for a constant of the type `scalar`.
///
/// The two differ for `char` and `wchar_t` under a host compiler for Arm, where they have no sign.
pub(crate) fn same_bits(scalar: Scalar, value: i128) -> i128 {
    match scalar {
        Scalar::I8 => u8::try_from(value).map_or(value, |it| it.cast_signed().into()),
        Scalar::I32 => u32::try_from(value).map_or(value, |it| it.cast_signed().into()),
        _ => value,
    }
}

/// The scalar that keywords such as `unsigned long` spell.
///
/// `char` is `i8` even where it has no sign, so that a program compiles with a bundle from any machine.
pub(crate) fn keywords(name: &str) -> Option<Scalar> {
    Some(match name {
        "float" => Scalar::F32,
        "int" => Scalar::I32,
        "unsigned" | "unsigned int" => Scalar::U32,
        "long" => LONG[0],
        "unsigned long" => LONG[1],
        "double" => Scalar::F64,
        "char" | "signed char" => Scalar::I8,
        "unsigned char" => Scalar::U8,
        "short" => Scalar::I16,
        "unsigned short" => Scalar::U16,
        "long long" => Scalar::I64,
        "unsigned long long" => Scalar::U64,
        "__int128" => Scalar::I128,
        "unsigned __int128" => Scalar::U128,
        _ => return None,
    })
}

/// The scalar for a typedef that means more than its definition says, or has none.
pub(crate) fn typedef(name: &str) -> Option<Scalar> {
    Some(match name {
        "size_t" | "_ZSt6size_t" | "uintptr_t" => Scalar::Usize,
        "ptrdiff_t" | "_ZSt9ptrdiff_t" | "ssize_t" | "intptr_t" => Scalar::Isize,
        "__nv_bool" => Scalar::Bool,
        "wchar_t" => WCHAR,
        "__int128_t" => Scalar::I128,
        "__uint128_t" => Scalar::U128,
        _ => return None,
    })
}

/// The type for a struct of CUDA's own: a small float or a vector.
pub(crate) fn record(tag: &str) -> Option<Type> {
    let (lane, lanes) = match tag {
        "__half" => (Scalar::F16, 1),
        "__half2" => (Scalar::F16, 2),
        "__nv_bfloat16" => (Scalar::Bf16, 1),
        "__nv_bfloat162" => (Scalar::Bf16, 2),
        "__nv_fp8_e4m3" => (Scalar::F8E4M3, 1),
        "__nv_fp8x2_e4m3" => (Scalar::F8E4M3, 2),
        "__nv_fp8x4_e4m3" => (Scalar::F8E4M3, 4),
        "__nv_fp8_e5m2" => (Scalar::F8E5M2, 1),
        "__nv_fp8x2_e5m2" => (Scalar::F8E5M2, 2),
        "__nv_fp8x4_e5m2" => (Scalar::F8E5M2, 4),
        "dim3" => (Scalar::U32, 3),
        _ => vector(tag.strip_suffix("_16a").unwrap_or(tag))?,
    };
    match lanes {
        1 => Some(Type::Scalar(lane)),
        _ => Type::vector(lane, lanes),
    }
}

/// The lane of `double4_32a` and its like, which are more aligned than any [`Type::Vector`].
pub(super) fn wide_vector(tag: &str) -> Option<Scalar> {
    let (lane, lanes) = vector(tag.strip_suffix("_32a")?)?;
    (lanes == 4).then_some(lane)
}

fn vector(tag: &str) -> Option<(Scalar, u8)> {
    let (stem, lanes) = tag.split_at_checked(tag.len().checked_sub(1)?)?;
    let lane = match stem {
        "uchar" => Scalar::U8,
        "ushort" => Scalar::U16,
        "uint" => Scalar::U32,
        "ulong" => LONG[1],
        "longlong" => Scalar::I64,
        "ulonglong" => Scalar::U64,
        "char" | "short" | "int" | "long" | "float" | "double" => keywords(stem)?,
        _ => return None,
    };
    Some((lane, lanes.parse().ok()?))
}
