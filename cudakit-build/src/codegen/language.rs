//! Declarations for documentation, in the language of their source.

use cudakit_core::{
    bundle::Language,
    interface::{Kernel, Scalar, Space, Type, Variable},
};

use super::cpp;

/// The tag of a code block. rustdoc would make a test of one that is Rust.
pub(super) fn tag(language: Language) -> &'static str {
    if language == Language::Cuda {
        "cpp"
    } else {
        "text"
    }
}

pub(super) fn kernel(language: Language, kernel: &Kernel) -> String {
    let params = kernel.params.iter();
    let (keyword, params): (_, Vec<_>) = match language {
        Language::Cuda => return cpp::kernel(kernel),
        Language::Rust => (
            "fn",
            params
                .map(|it| format!("{}: {}", it.name, rust(&it.ty)))
                .collect(),
        ),
        Language::Ptx => (
            ".entry",
            params
                .map(|it| format!(".param {}", ptx(&it.ty, "")))
                .collect(),
        ),
    };
    format!("{keyword} {}({})", kernel.name, params.join(", "))
}

pub(super) fn variable(language: Language, variable: &Variable) -> String {
    let space = if variable.space == Space::Constant {
        ".const"
    } else {
        ".global"
    };
    match language {
        Language::Cuda => cpp::variable(variable),
        Language::Rust | Language::Ptx => format!("{space} {}", ptx(&variable.ty, &variable.name)),
    }
}

fn rust(ty: &Type) -> String {
    match ty {
        Type::Handle(_) => ty.to_string(),
        Type::Named(name) => name.clone(),
        Type::Pointer { mutable: true, to } => format!("*mut {}", rust(to)),
        Type::Pointer { mutable: false, to } => format!("*const {}", rust(to)),
        Type::Slice { mutable: true, of } => format!("SliceMut<{}>", rust(of)),
        Type::Slice { mutable: false, of } => format!("&[{}]", rust(of)),
        Type::Array(len, element) => format!("[{}; {len}]", rust(element)),
        Type::Void => "c_void".into(),
        Type::Opaque { .. } => "_".into(),
        Type::Scalar(_) | Type::Vector(..) => ty.to_string(),
    }
}

fn ptx(ty: &Type, name: &str) -> String {
    match ty {
        Type::Opaque {
            layout: Some(it), ..
        } => format!(".align {} .b8 {name}[{}]", it.align(), it.size()),
        Type::Scalar(it @ (Scalar::F32 | Scalar::F64)) => {
            format!(".{} {name}", it.name()).trim_end().into()
        }
        _ => format!("{ty} {name}"),
    }
}
