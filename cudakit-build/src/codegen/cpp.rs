//! C++ declarations, for documentation. Typedefs are gone, so integers go by their widths.

use cudakit_core::interface::{Handle, Kernel, Scalar, Space, Type, Variable};

/// `__global__ void axpy(float a, const float* x, float* y, int n)`.
pub(super) fn kernel(kernel: &Kernel) -> String {
    let params = Vec::from_iter(
        kernel
            .params
            .iter()
            .map(|it| declaration(&it.ty, &it.name, false)),
    );
    format!("__global__ void {}({})", kernel.name, params.join(", "))
}

/// `__constant__ float table[4]`.
pub(super) fn variable(variable: &Variable) -> String {
    let space = match variable.space {
        Space::Constant => "__constant__",
        Space::Global => "__device__",
        Space::Managed => "__managed__",
    };
    format!(
        "{space} {}",
        declaration(&variable.ty, &variable.name, !variable.mutable)
    )
}

/// `const float* x`.
pub(super) fn declaration(ty: &Type, name: &str, is_const: bool) -> String {
    let space = if name.is_empty() { "" } else { " " };
    wrap(ty, format!("{space}{name}"), is_const)
}

/// Builds the declarator outwards from the name, as C reads it.
fn wrap(ty: &Type, declarator: String, is_const: bool) -> String {
    let qualifier = if is_const { "const " } else { "" };
    match ty {
        Type::Pointer { mutable, to } | Type::Slice { mutable, of: to } => {
            let star = if is_const { "* const" } else { "*" };
            let declarator = match **to {
                Type::Array(..) => format!(" ({star}{})", declarator.trim_start()),
                _ => format!("{star}{declarator}"),
            };
            wrap(to, declarator, !mutable)
        }
        Type::Array(len, element) => wrap(element, format!("{declarator}[{len}]"), is_const),
        Type::Scalar(it) => format!("{qualifier}{}{declarator}", scalar(*it)),
        Type::Vector(lane, lanes) => format!("{qualifier}{}{declarator}", vector(*lane, *lanes)),
        Type::Handle(Handle::TensorMap) => format!("{qualifier}CUtensorMap{declarator}"),
        Type::Handle(it) => format!("{qualifier}cuda{it:?}Object_t{declarator}"),
        Type::Named(name) => format!("{qualifier}{name}{declarator}"),
        Type::Void | Type::Opaque { layout: None, .. } => format!("{qualifier}void{declarator}"),
        Type::Opaque {
            layout: Some(layout),
            ..
        } => format!("/* {} bytes */{declarator}", layout.size()),
    }
}

fn scalar(scalar: Scalar) -> &'static str {
    match scalar {
        Scalar::Bool => "bool",
        Scalar::I8 => "int8_t",
        Scalar::U8 => "uint8_t",
        Scalar::I16 => "int16_t",
        Scalar::U16 => "uint16_t",
        Scalar::I32 => "int",
        Scalar::U32 => "uint32_t",
        Scalar::I64 => "int64_t",
        Scalar::U64 => "uint64_t",
        Scalar::I128 => "__int128",
        Scalar::U128 => "unsigned __int128",
        Scalar::Isize => "ptrdiff_t",
        Scalar::Usize => "size_t",
        Scalar::F32 => "float",
        Scalar::F64 => "double",
        Scalar::F16 => "__half",
        Scalar::Bf16 => "__nv_bfloat16",
        Scalar::F8E4M3 => "__nv_fp8_e4m3",
        Scalar::F8E5M2 => "__nv_fp8_e5m2",
    }
}

fn vector(lane: Scalar, lanes: u8) -> String {
    let stem = match lane {
        Scalar::I8 => "char",
        Scalar::U8 => "uchar",
        Scalar::I16 => "short",
        Scalar::U16 => "ushort",
        Scalar::U32 => "uint",
        Scalar::I64 => "longlong",
        Scalar::U64 => "ulonglong",
        Scalar::F8E4M3 | Scalar::F8E5M2 => {
            return scalar(lane).replace("fp8", &format!("fp8x{lanes}"));
        }
        _ => scalar(lane),
    };
    format!("{stem}{lanes}")
}
