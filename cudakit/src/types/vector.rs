//! Vectors of two to four numbers, aligned as CUDA aligns them.

use super::{Bf16, F8E4M3, F8E5M2, F16, NamedType};

macro_rules! vectors {
    ($($name:ident = $cuda:literal, $element:ty [$($field:ident)*], align $align:literal;)*) => {
        $(
            #[doc = concat!("CUDA's `", $cuda, "`.")]
            #[derive(Debug, Clone, Copy, Default, PartialEq)]
            #[repr(C, align($align))]
            pub struct $name {$(
                #[doc = concat!("The component `", stringify!($field), "`.")]
                pub $field: $element,
            )*}

            impl $name {
                /// The vector of these components.
                pub const fn new($($field: $element),*) -> Self {
                    Self { $($field),* }
                }
            }

            __cudakit_value!(unsafe $name);
        )*

        pub(super) const NAMED: &[NamedType] = &[$(NamedType::one::<$name>(stringify!($name))),*];
    };
}

vectors! {
    I8x2 = "char2", i8 [x y], align 2;
    I8x3 = "char3", i8 [x y z], align 1;
    I8x4 = "char4", i8 [x y z w], align 4;
    U8x2 = "uchar2", u8 [x y], align 2;
    U8x3 = "uchar3", u8 [x y z], align 1;
    U8x4 = "uchar4", u8 [x y z w], align 4;
    I16x2 = "short2", i16 [x y], align 4;
    I16x3 = "short3", i16 [x y z], align 2;
    I16x4 = "short4", i16 [x y z w], align 8;
    U16x2 = "ushort2", u16 [x y], align 4;
    U16x3 = "ushort3", u16 [x y z], align 2;
    U16x4 = "ushort4", u16 [x y z w], align 8;
    I32x2 = "int2", i32 [x y], align 8;
    I32x3 = "int3", i32 [x y z], align 4;
    I32x4 = "int4", i32 [x y z w], align 16;
    U32x2 = "uint2", u32 [x y], align 8;
    U32x3 = "uint3", u32 [x y z], align 4;
    U32x4 = "uint4", u32 [x y z w], align 16;
    I64x2 = "longlong2", i64 [x y], align 16;
    I64x3 = "longlong3", i64 [x y z], align 8;
    I64x4 = "longlong4", i64 [x y z w], align 16;
    U64x2 = "ulonglong2", u64 [x y], align 16;
    U64x3 = "ulonglong3", u64 [x y z], align 8;
    U64x4 = "ulonglong4", u64 [x y z w], align 16;
    F32x2 = "float2", f32 [x y], align 8;
    F32x3 = "float3", f32 [x y z], align 4;
    F32x4 = "float4", f32 [x y z w], align 16;
    F64x2 = "double2", f64 [x y], align 16;
    F64x3 = "double3", f64 [x y z], align 8;
    F64x4 = "double4", f64 [x y z w], align 16;
    F16x2 = "__half2", F16 [x y], align 4;
    Bf16x2 = "__nv_bfloat162", Bf16 [x y], align 4;
    F8E4M3x2 = "__nv_fp8x2_e4m3", F8E4M3 [x y], align 2;
    F8E4M3x4 = "__nv_fp8x4_e4m3", F8E4M3 [x y z w], align 4;
    F8E5M2x2 = "__nv_fp8x2_e5m2", F8E5M2 [x y], align 2;
    F8E5M2x4 = "__nv_fp8x4_e5m2", F8E5M2 [x y z w], align 4;
}
