use proptest::prelude::*;

use super::*;

const HEADER: &str = ".version 8.0\n.target sm_90a, debug\n.address_size 64\n";

fn parse(body: &str) -> Module {
    Module::parse(&format!("{HEADER}{body}")).unwrap()
}

fn layouts(slots: impl IntoIterator<Item = Slot>) -> Vec<(u64, u64)> {
    let pair = |slot: Slot| (slot.layout.size(), slot.layout.align());
    slots.into_iter().map(pair).collect()
}

const AWKWARD: &str = r#"
.file 1 "C:\odd {\.entry no(\"
/* .entry commented() { */
.extern .func (.param .b32 r) vprintf (.param .b64 .ptr .global a);
.func helper() .noreturn { /* } */ { trap; } // }
  .pragma "}"; }
.visible .entry declared(.param .u32 a);
.visible .entry first(
    .param.u64.ptr.global.align 16 p, // é
    .param .align 16 .b8 s[0x20], .param .f32 f, .param .v2 .u32 v
) .maxntid 128, 2 .minnctapersm 2 .pragma "nounroll"; .reqnctapercluster 2 .explicitcluster
{ { mov.b64 {%r1, %r2}, %rd1; } ret; }
.entry second { ret; }
.section .debug_str { $L__info: .b8 95, 90 }
"#;

#[test]
fn only_real_definitions_are_entries() {
    for text in [AWKWARD.to_owned(), AWKWARD.replace('\n', "\r\n")] {
        let module = parse(&text);
        assert_eq!(module.target().to_string(), "sm_90a");
        assert_eq!(module.isa(), PtxIsa::new(8, 0));
        assert_eq!(module.variables(), []);
        let [first, second] = module.entries() else {
            panic!("{module:?}")
        };
        assert_eq!([&first.name, &second.name], ["first", "second"]);
        assert_eq!(
            layouts(first.params.clone()),
            [(8, 8), (32, 16), (4, 4), (8, 8)]
        );
        assert_eq!(
            first.bounds.to_string(),
            "max-threads=128,2,1 cluster=2,1,1 explicit-cluster"
        );
    }
}

#[test]
fn variables_are_sized_past_their_initialisers() {
    let module = parse(
        ".const .align 4 .b8 table[8] = {0, 0, 128, 63};
         .visible .global .attribute(.managed) .u32 a = 4, b[2][3] = {{1, 2}, {3}};
         .global .u64 open[] = {generic(a), 0, 0};
         .extern .global .u32 elsewhere;
         .global .texref texture;
         .extern .shared .b8 scratch[];",
    );
    let names: Vec<_> = (module.variables().iter())
        .map(|it| (it.name.as_str(), it.space))
        .collect();
    assert_eq!(
        names,
        [
            ("table", Space::Constant),
            ("a", Space::Managed),
            ("b", Space::Managed),
            ("open", Space::Global)
        ]
    );
    assert_eq!(
        layouts(module.variables().iter().map(|it| it.slot)),
        [(8, 4), (4, 4), (24, 4), (24, 8)]
    );
}

#[test]
fn errors_give_the_line() {
    for (body, message) in [
        (".entry k()\n{\nret;", "line 5: this `{` is never closed"),
        (".entry k(.param .u32 a b)", "line 4: expected `,` or `)`"),
        (".entry k {}\n.entry k {}", "line 5: the kernel `k` is"),
        (".address_size 32", "line 4: only `.address_size 64`"),
    ] {
        let error = Module::parse(&format!("{HEADER}{body}")).unwrap_err();
        assert!(error.to_string().starts_with(message), "{error}");
    }
    let error = Module::parse("\n__global__ void k() {}").unwrap_err();
    assert!(error.to_string().starts_with("line 2: expected `.version`"));
}

#[test]
fn only_the_version_is_rewritten() {
    assert_eq!(
        with_isa(
            "\u{feff}// .version 1.0\r\n.version\t9.5 // x\r\n.target sm_80",
            PtxIsa::new(7, 0)
        ),
        "\u{feff}// .version 1.0\r\n.version\t7.0 // x\r\n.target sm_80"
    );
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        ..ProptestConfig::default()
    })]

    #[test]
    fn damage_before_a_cut_never_invents_a_kernel(
        cut in 0..AWKWARD.len(),
        noise in "[{}()\\[\\]\"/*;,=é\n]{0,6}",
    ) {
        let kept: String = AWKWARD.chars().take(cut).collect();
        if let Ok(module) = Module::parse(&format!("{HEADER}{kept}{noise}")) {
            let known = ["first", "second", "declared"];
            let is_known = |entry: &Entry| known.iter().any(|it| it.starts_with(&entry.name));
            prop_assert!(module.entries().iter().all(is_known));
        }
    }
}

#[test]
fn functions_are_those_with_a_body() {
    let text = format!("{HEADER}{AWKWARD}");
    let module = Module::parse(&text).unwrap();
    let names = Vec::from_iter(module.functions().iter().map(|it| &it.0));
    assert_eq!(names, ["helper", "first", "second"]);
    assert_eq!(&text[module.functions()[2].1.clone()], " ret; ");
}

#[test]
fn nested_parentheses_are_not_taken_for_the_name_of_a_function() {
    let module = parse(".func .attribute(.unified(1, 2)) (.param .b32 r) f() { ret; }");
    assert_eq!(module.functions()[0].0, "f");
}

#[test]
fn only_the_target_is_rewritten() {
    let text = with_target(HEADER, Arch::new(12, 0));
    assert_eq!(text, HEADER.replace("sm_90a", "sm_120"));
    assert_eq!(target_of(&text), Ok(Arch::new(12, 0)));
}
