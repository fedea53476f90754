//! Inputs that no toolkit writes. The real ones are tested in `tests/launchers`.

use proptest::prelude::*;

use super::*;
use crate::frontend::cuda::nvcc::Reply;

const STUB: &str = "void __device_stub__Z1k1PPS_fP1E(struct P&);\n__cudaRegisterEntry();";
const DEVICE: &str = "\
enum E {
A, B = (-2)};
typedef long long big;
struct P {
# 3 \"/home/someone/k.cu\"
int a;
float b[2] __attribute__((__aligned__(4)));};
static  __device__  __var_used__ struct P v;
__global__ __var_used__ void k(
struct P __val_param(p), struct P *q, float f, enum E *__T4){
";

fn ptx(size: u32, third: &str) -> ptx::Module {
    let text = format!(
        ".version 8.0 .target sm_80 .global .align 4 .b8 v[{size}];
         .entry k(.param .align 4 .b8 a[{size}], .param .u64 b, .param {third} c, .param .u64 d) {{}}"
    );
    ptx::Module::parse(&text).unwrap()
}

/// Plays nvcc, for which `P` is an `int` and two `float`s.
fn compile(_: &[u8], appendix: &str) -> Result<Reply> {
    let (mut lowered, mut ptx) = (String::new(), String::from("__cudakit_questions\n"));
    for line in appendix.lines() {
        let Some(name) = line.split(' ').find(|it| it.contains("answer")) else {
            continue;
        };
        let has = |part| line.contains(part);
        let value = match () {
            _ if has("__alignof") || has("sizeof(*") => 4,
            _ if has("sizeof((") => {
                if has(".b") {
                    8
                } else {
                    4
                }
            }
            _ if has("sizeof") || has("+ 1") => 12,
            _ if has(", b)") || has(".b") => 4,
            _ => 0,
        };
        match () {
            _ if has("asm") => ptx += &format!("// {name} {value}\n"),
            _ if line.ends_with("*)0;") => lowered += &format!(" __var_used__ struct P *{name};\n"),
            _ => lowered += &format!(" __var_used__ long {name} = {value}UL;\n"),
        }
    }
    Ok(Reply::Compiled { lowered, ptx })
}

fn extract(module: &ptx::Module, stub: &str, lowered: &str, source: &str) -> Result<Interface> {
    let kept = KeptFiles {
        stub,
        lowered,
        source: source.as_bytes(),
        compile: &compile,
    };
    super::extract(module, kept)
}

fn params(interface: &Interface) -> Vec<String> {
    interface.kernels[0]
        .params
        .iter()
        .map(Param::to_string)
        .collect()
}

#[test]
fn kept_files_give_names_and_types() {
    let interface = extract(&ptx(12, ".f32"), STUB, DEVICE, "").unwrap();
    assert_eq!(
        params(&interface),
        ["p: {P}", "q: *mut {P}", "f: f32", ": *mut {E}"]
    );
}

#[test]
fn a_struct_is_untyped_unless_nvcc_answers() {
    let kept = KeptFiles {
        stub: STUB,
        lowered: DEVICE,
        source: &[],
        compile: &|_, _| {
            Ok(Reply::Compiled {
                lowered: String::new(),
                ptx: String::new(),
            })
        },
    };
    let interface = super::extract(&ptx(12, ".f32"), kept).unwrap();
    assert_eq!(
        params(&interface)[0],
        "p: opaque(12,4){`P` has a name by which nvcc cannot be asked for its layout}"
    );
}

#[test]
fn without_both_files_only_the_ptx_is_believed() {
    let fewer = DEVICE.replace("float f, ", "");
    for (stub, device) in [
        ("", ""),
        (STUB, ""),
        ("", DEVICE),
        (DEVICE, STUB),
        (STUB, &fewer),
    ] {
        let interface = extract(&ptx(12, ".f32"), stub, device, "").unwrap();
        let opaque = |layout| format!(": opaque({layout}){{only the PTX is known}}");
        let expected = [opaque("12,4"), opaque("8,8"), ": f32".into(), opaque("8,8")];
        assert_eq!(params(&interface), expected);
    }
}

#[test]
fn what_the_ptx_contradicts_falls_back_wherever_it_is_used() {
    let interface = extract(&ptx(16, ".u32"), STUB, DEVICE, "").unwrap();
    let reason = "`P` has another size in the PTX";
    assert_eq!(
        params(&interface),
        [
            &format!("p: opaque(16,4){{{reason}}}"),
            "q: *mut {P}",
            "f: opaque(4,4){its type disagrees with the PTX}",
            ": *mut {E}",
        ]
    );
    assert_eq!(
        interface.shape("P").unwrap().to_string(),
        format!("opaque {reason}")
    );
}

#[test]
fn a_long_long_is_doubted_where_the_source_has_an_int128_of_its_name() {
    let device = DEVICE.replace("int a;", "big a;");
    let is_doubted = |source| {
        let interface = extract(&ptx(16, ".f32"), STUB, &device, source).unwrap();
        interface
            .shape("P")
            .unwrap()
            .to_string()
            .contains("64 or 128")
    };
    assert!(is_doubted("using big = __int128; struct P { big a; };"));
    assert!(!is_doubted(
        "typedef long long big; typedef __int128 bigger;"
    ));
}

#[test]
fn a_typedef_is_laid_out_once_however_often_it_is_used() {
    let chain = (1..=60).map(|at| format!("typedef struct {{t{0} *a; t{0} *b;}} t{at};\n", at - 1));
    let device = format!("typedef int t0;\n{}{DEVICE}", String::from_iter(chain));
    let device = device.replace("struct P *q", "t60 *q");
    let interface = extract(&ptx(12, ".f32"), STUB, &device, "").unwrap();
    assert!(params(&interface)[1].starts_with("q: *mut opaque"));
}

#[test]
fn a_type_that_nests_past_a_limit_is_untyped() {
    let chain = (1..=5000).map(|at| format!("struct s{at} {{struct s{} m;}};\n", at - 1));
    let device = format!(
        "struct s0 {{int m;}};\n{}{DEVICE}",
        String::from_iter(chain)
    );
    let interface = extract(
        &ptx(12, ".f32"),
        STUB,
        &device.replace("int a;", "struct s5000 a;"),
        "",
    );
    assert!(params(&interface.unwrap())[0].ends_with("it nests too deeply}"));

    let stars = DEVICE.replace("*q", &format!("{}q", "*".repeat(33)));
    let interface = extract(&ptx(12, ".f32"), STUB, &stars, "").unwrap();
    assert!(params(&interface)[1].contains("opaque(8,8)"));
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        ..ProptestConfig::default()
    })]

    #[test]
    fn damaged_files_never_change_a_size(
        at in 0..DEVICE.len(),
        cut in 0..8_usize,
        noise in "(struct P |long |[{}()\\[\\]*;:,=#0-9 é\n]){0,4}",
    ) {
        let mut device = DEVICE.to_owned();
        device.replace_range(at..DEVICE.len().min(at + cut), &noise);
        let interface = extract(&ptx(12, ".f32"), STUB, &device, "").unwrap();
        let stored: Interface = toml::from_str(&toml::to_string(&interface).unwrap()).unwrap();
        prop_assert_eq!(&stored, &interface);
        let sizes = stored.kernels[0].params.iter().map(|it| stored.layout(&it.ty).unwrap().size());
        prop_assert_eq!(Vec::from_iter(sizes), [12, 8, 4, 8]);
    }
}
