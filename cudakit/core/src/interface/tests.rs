use proptest::prelude::*;

use super::*;

/// One tier's interface, from TOML without the `tiers` keys.
fn tier(name: &str, text: &str) -> Interface {
    let text = text.replace("]]\n", &format!("]]\ntiers = '{name}'\n"));
    let interface: Interface = toml::from_str(&text.replace("TIER", name)).unwrap();
    interface.validate().unwrap();
    interface
}

fn kernel(entry: &str, name: &str, params: &str) -> String {
    format!("[[kernel]]\nentry = '{entry}'\nname = '{name}'\nparams = '{params}'\n")
}

fn definition(name: &str, shape: &str) -> String {
    format!("[[type]]\nname = '{name}'\nshape = '{shape}'\n")
}

fn variable(ty: &str) -> String {
    format!(
        "[[variable]]\nsymbol = 'v'\nname = 'v'\nspace = 'global'\nmutable = true\ntype = '{ty}'\n"
    )
}

fn merged<'a>(parts: impl IntoIterator<Item = &'a Interface>) -> Result<Interface, Mismatch> {
    let mut all = Interface::default();
    parts
        .into_iter()
        .try_for_each(|part| all.merge(part.clone()))?;
    Ok(all)
}

/// Tiers that differ in every way that is allowed.
fn tiers() -> Vec<Interface> {
    let k = |params| kernel("k", "k", params);
    let point = definition("P", "struct(8,4) 0 x: f32; 4 : opaque(4,4){it is a union}");
    vec![
        tier(
            "sm_75",
            &(k(": *mut {P}; : {E}") + &definition("E", "enum(u8) A=0")),
        ),
        tier(
            "sm_80",
            &(k("p: *mut {P}; e: {E}")
                + "bounds.TIER = 'max-threads=64,1,1'\n"
                + &variable("[2][3]f16")
                + &definition("E", "enum(u8) A=0; B=1")
                + &point),
        ),
        tier(
            "sm_90",
            &(k("q: *mut {P}; e: {E}")
                + &kernel("new", "new", "")
                + &variable("[4][3]f16")
                + &definition("E", "enum(u8) A=0; B=1")
                + &point),
        ),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48,
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        ..ProptestConfig::default()
    })]

    #[test]
    fn merging_in_any_order_equals_narrowing_the_whole(
        chosen in prop::sample::subsequence(tiers(), 0..=3).prop_shuffle(),
    ) {
        let mut whole = merged(&tiers()).unwrap();
        whole.retain_tiers(&chosen.iter().flat_map(|it| it.kernels[0].tiers.clone()).collect());
        prop_assert_eq!(merged(&chosen).unwrap(), whole);
    }
}

#[test]
fn the_stored_form_reads_back() {
    let whole = merged(&tiers()).unwrap();
    let read: Interface = toml::from_str(&toml::to_string(&whole).unwrap()).unwrap();
    assert_eq!(read, whole);
    assert_eq!(read.validate(), Ok(()));
    assert_eq!(read.kernels[0].params[0].name, "q");
}

#[test]
fn a_signature_that_differs_between_tiers_is_refused() {
    let by_pointer = |shape| kernel("k", "k", "p: *const {P}") + &definition("P", shape);
    for (old, new, expected) in [
        (
            kernel("k", "k", "n: i32"),
            kernel("k", "k", "n: u32"),
            "kernel `k` differs between tiers:\n  compute_80: (n: i32)\n  compute_90: (n: u32)",
        ),
        (
            kernel("_Z1ki", "k", "n: i32"),
            kernel("_Z1kf", "k", "n: f32"),
            "kernel `k` differs",
        ),
        (
            by_pointer("struct(4,4) 0 x: f32"),
            by_pointer("struct(4,4) 0 x: i32"),
            "the type `P`, which the kernel `k` takes, differs",
        ),
    ] {
        let error = merged(&[tier("sm_90", &new), tier("sm_80", &old)]).unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
    }
}

#[test]
fn a_type_that_no_kernel_takes_may_differ_and_then_has_no_shape() {
    let with = |shape| variable("{P}") + &definition("P", shape);
    let old = tier("sm_80", &with("struct(4,4) 0 x: f32"));
    let new = tier("sm_90", &with("struct(8,8) 0 x: f64"));
    assert_eq!(merged(&[old, new]).unwrap().shape("P"), None);
}

#[test]
fn what_no_build_writes_is_refused() {
    for text in [
        kernel("a\"b", "k", ""),
        kernel("k", "k", "x: void"),
        kernel("k", "k", "x: {Missing}"),
        kernel("k", "k", "x: opaque(4,3){}"),
        kernel("k", "k", &format!("x: {}u8", "*mut ".repeat(100))),
        kernel("k", "k", "") + &kernel("k", "k", ""),
        definition("E", "enum(u8) A=256"),
        definition("P", "struct(4,4) 4 x: f32"),
    ] {
        let read = toml::from_str::<Interface>(&text.replace("]]\n", "]]\ntiers = '80'\n"));
        assert!(!read.is_ok_and(|it| it.validate().is_ok()), "{text}");
    }
}

#[test]
fn only_a_parameter_can_be_a_slice() {
    for text in ["x: &[f32]", "y: &mut [[3]{Pair}]"] {
        assert_eq!(text.parse::<Param>().unwrap().to_string(), text);
    }
    assert!("x: &[&[f32]]".parse::<Param>().is_err());
    assert!("x: *const &[f32]".parse::<Param>().is_err());
    assert!("struct(16,8) 0 x: &[f32]".parse::<Shape>().is_err());
}

#[test]
fn a_contract_is_refused_if_a_field_overruns_its_struct_or_the_next() {
    for fields in [
        "0 x: *mut f32; 8 more: [99999999999]*mut f32",
        "0 x: *mut f32; 8 none: [0]*mut f32",
        "0 x: *mut f32; 4 n: i32",
    ] {
        let text = kernel("k", "k", "p: {P}")
            + "contract.80 = 'threads(1) len(p.x, 1)'\n"
            + &definition("P", &format!("struct(16,8) {fields}"));
        let read: Interface = toml::from_str(&text.replace("]]\n", "]]\ntiers = '80'\n")).unwrap();
        let error = read.validate().unwrap_err();
        assert!(
            error.contains("the fields of `P` overlap, or do not fit"),
            "{error}"
        );
    }
}
