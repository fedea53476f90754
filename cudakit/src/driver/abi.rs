//! Declaring the structs and constants of cuda.h, so that a test can hold each against the header.
//!
//! Those tests run a C compiler, which a Windows program under Wine cannot, so they are for Unix.

/// Declares structs, each with the name that cuda.h has for it and for its fields.
///
/// A field holds integers, floats or raw pointers. One with no C name is padding, or is left at
/// zero. `where` names more places: the fields of a field, or the other members of a union.
macro_rules! structs {
    ($(struct $name:ident as $c_name:ident {
        $($field:ident $(as $c_field:literal)?: $type:ty),* $(,)?
    } $(where { $($($part:ident).+ as $c_part:literal,)* })?)*) => {
        $(
            #[derive(Debug, Clone, Copy)]
            #[repr(C)]
            pub(crate) struct $name {
                $(pub(crate) $field: $type),*
            }

            impl Default for $name {
                fn default() -> Self {
                    // SAFETY: it holds only numbers and raw pointers.
                    unsafe { std::mem::zeroed() }
                }
            }
        )*

        #[cfg(all(test, unix, feature = "interop"))]
        #[test]
        fn structs_are_those_of_cuda_12_and_13() {
            let claims = [$(layout!($name as $c_name {
                $($($field as $c_field,)?)* $($($($part).+ as $c_part,)*)?
            })),*];
            $crate::driver::abi::tests::check(&claims.concat());
        }
    };
}

/// Declares enumerators and flags under the names that cuda.h has for them.
macro_rules! constants {
    ($($name:ident = $value:literal),* $(,)?) => {
        $(pub(crate) const $name: u32 = $value;)*

        #[cfg(all(test, unix, feature = "interop"))]
        #[test]
        fn constants_are_those_of_cuda_12_and_13() {
            use $crate::driver::abi::tests::{check, claim};
            check(&[$(claim(format!("{} == {}", stringify!($name), $name))),*].concat());
        }
    };
}

/// C assertions that a struct of cuda.h is laid out as ours is.
#[cfg(all(test, unix, feature = "interop"))]
macro_rules! layout {
    ($name:ident as $c_name:ident { $($($field:ident).+ as $c_field:literal),* $(,)? }) => {{
        use $crate::driver::abi::tests as claims;
        let name = stringify!($c_name);
        [
            claims::whole::<$name>(name),
            $(claims::field(name, $c_field, std::mem::offset_of!($name, $($field).+), |it: &$name| {
                &it.$($field).+
            })),*
        ]
        .concat()
    }};
}

#[cfg(all(test, unix, feature = "interop"))]
pub(super) mod tests {
    use std::{any, env, fs, path::PathBuf, process::Command};

    pub(in crate::driver) fn claim(text: String) -> String {
        format!("_Static_assert({text}, \"{text}\");\n")
    }

    pub(in crate::driver) fn whole<T>(name: &str) -> String {
        claim(format!("sizeof({name}) == {}", size_of::<T>()))
            + &claim(format!("_Alignof({name}) <= {}", align_of::<T>()))
    }

    /// An array of ours may stand for several fields in a row, of which `field` is the first.
    pub(in crate::driver) fn field<S, F>(
        name: &str,
        field: &str,
        offset: usize,
        _: fn(&S) -> &F,
    ) -> String {
        let is_array = any::type_name::<F>().starts_with('[');
        let (relation, size) = (if is_array { "<=" } else { "==" }, size_of::<F>());
        claim(format!("offsetof({name}, {field}) == {offset}"))
            + &claim(format!("sizeof((({name}*)0)->{field}) {relation} {size}"))
    }

    /// What the C compiler says against `claims`, with the header of the toolkit in `variable`.
    fn objections(variable: &str, claims: &str) -> Option<String> {
        let root = env::var_os(variable).map(PathBuf::from);
        let root = root.unwrap_or_else(|| panic!("set {variable} to a toolkit, as tests/run does"));
        let targets = fs::read_dir(root.join("targets")).into_iter().flatten();
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("claims.c");
        let text = format!("#include <stddef.h>\n#include <cuda.h>\n{claims}");
        fs::write(&file, text).unwrap();
        let mut compiler = Command::new(env::var_os("TARGET_CC").unwrap_or("cc".into()));
        for prefix in targets.map(|it| it.unwrap().path()).chain([root]) {
            compiler.arg("-I").arg(prefix.join("include"));
        }
        let output = compiler.arg("-fsyntax-only").arg(file).output().unwrap();
        (!output.status.success()).then(|| String::from_utf8_lossy(&output.stderr).into_owned())
    }

    /// Fails unless `claims` hold with the header of each toolkit.
    pub(in crate::driver) fn check(claims: &str) {
        for (variable, major) in [
            ("CUDAKIT_TEST_TOOLKIT_12", 12),
            ("CUDAKIT_TOOLKIT", 13),
            ("CUDAKIT_TEST_TOOLKIT_NEWEST", 13),
        ] {
            let claims = claim(format!("CUDA_VERSION / 1000 == {major}")) + claims;
            if let Some(text) = objections(variable, &claims) {
                panic!("with {variable}:\n{text}");
            }
        }
    }

    #[test]
    fn a_wrong_layout_is_noticed() {
        struct Swapped {
            id: [u32; 2],
        }
        let claims = layout!(Swapped as CUmemLocation { id as "id" });
        let text = objections("CUDAKIT_TOOLKIT", &claims).unwrap();
        assert!(text.contains("offsetof(CUmemLocation, id) == 0"), "{text}");
    }
}
