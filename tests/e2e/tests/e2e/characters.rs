//! `char` and `wchar_t`, which have no sign under a host compiler for Arm.

use cudakit_e2e::variable;

use crate::{assert_says, project_with};

const SOURCE: &str = "constexpr char NARROW = (char)200;
constexpr wchar_t WIDE = (wchar_t)0x80000000u;
#pragma cudakit export NARROW WIDE
template <char C> __global__ void mark(char* out) { *out = C; }
template __global__ void mark<(char)200>(char*);
extern \"C\" __global__ void widen(int* out, char c) { *out = c; }
";

#[test]
fn rust_has_the_same_types_and_values_whichever_sign_the_kernel_sees() {
    let arm = variable("CUDAKIT_TEST_AARCH64_CXX");
    for (compiler, load) in [
        ("g++".as_ref(), "ld.param.s8"),
        (arm.as_path(), "ld.param.u8"),
    ] {
        let project = project_with(SOURCE);
        project.write(
            "cudakit.toml",
            format!("toolkit.host-compiler = {compiler:?}"),
        );
        let built = project.build();
        assert_says(built.ptx("a", "sm_80"), &[load]);
        assert_says(
            &built.rust,
            &[
                "const NARROW: i8 = -56;",
                "const WIDE: i32 = -2147483648;",
                "<-56> for",
            ],
        );
    }
}
