use cudakit_core::{
    bundle::{Area, Origin},
    interface::{Definition, Field, Interface, Layout, Param, Scalar, Shape, Type},
};
use proc_macro2::{TokenStream, TokenTree};

use super::*;

fn area(name: &str, interface: &str) -> Area {
    Area {
        host: None,
        name: name.into(),
        origin: Origin {
            source: format!("kernels/{name}.cu"),
            ..Origin::default()
        },
        artifacts: Vec::new(),
        interface: toml::from_str(&interface.replace("]]\n", "]]\ntiers = '80'\n")).unwrap(),
    }
}

fn generate(areas: impl Into<Vec<Area>>) -> Result<String, Error> {
    rust(&Manifest::new(areas.into()), "cudakit")
}

fn definition(name: &str, shape: &str) -> String {
    format!("[[type]]\nname = '{name}'\nshape = '{shape}'\n")
}

fn tokens(stream: TokenStream) -> Vec<String> {
    let flatten = |tree| match tree {
        TokenTree::Group(group) => tokens(group.stream()),
        token => vec![token.to_string()],
    };
    stream.into_iter().flat_map(flatten).collect()
}

#[test]
fn a_clash_names_both_files() {
    let error = generate([area("a1", ""), area("a_1", "")])
        .unwrap_err()
        .to_string();
    let expected = "`kernels/a1.cu` and `kernels/a_1.cu` would both be called `A1`";
    assert!(error.starts_with(expected), "{error}");
}

#[test]
fn types_are_shared_only_if_all_that_they_hold_is() {
    let with =
        |inner| definition("Inner", inner) + &definition("Outer", "struct(8,8) 0 p: *mut {Inner}");
    let (float, int) = (with("struct(4,4) 0 x: f32"), with("struct(4,4) 0 x: i32"));
    let text = generate([area("a", &float), area("b", &int), area("c", &float)]).unwrap();
    assert_eq!(text.matches("pub struct Outer").count(), 2);
    assert_eq!(text.matches("pub use super::a::Outer;").count(), 1);

    // An area that comes first with another `Outer` does not part those that share theirs.
    let text = generate([area("a", &int), area("b", &float), area("c", &float)]).unwrap();
    assert_eq!(text.matches("pub use super::b::Outer;").count(), 1);
}

#[test]
fn a_made_up_field_name_yields_to_the_sources_own() {
    let shape = "struct(16,4) 0 self: u8; 8 _pad1: i32; 12 self_: f32";
    let text = generate([area("a", &definition("S", shape))]).unwrap();
    for field in [
        "self__2: u8",
        "_pad1_2: [u8; 7]",
        "_pad1: i32",
        "self_: f32",
    ] {
        assert!(text.contains(&format!("pub {field},")), "{text}");
    }
}

#[test]
fn a_field_has_one_name_in_a_struct_and_in_its_borrowing_form() {
    let kernel = "[[kernel]]\nentry = 'k'\nname = 'k'\nparams = 's: {S}'\n";
    let shape = definition("S", "struct(16,8) 0 self: *mut f32; 8 self_: i64");
    let mut area = area("a", &format!("{kernel}{shape}"));
    let kernel = &mut area.interface.kernels[0];
    let contract = "threads(1) len(s.self, 1)".parse().unwrap();
    kernel
        .contracts
        .insert(*kernel.tiers.first().unwrap(), contract);
    let text = generate([area]).unwrap();
    assert_eq!(text.matches("pub self_: i64,").count(), 2, "{text}");
    assert_eq!(text.matches("pub self__2: ").count(), 2, "{text}");
}

#[test]
fn no_text_of_a_manifest_becomes_code() {
    for payload in [
        "x\nEVIL\n",
        "x\rEVIL\u{2028}\u{202e}",
        "\", EVIL, \"",
        "\\\", EVIL, \\",
        "*/ EVIL /*",
        "x: u8, EVIL: u8",
        "`\n/// ```\n/// EVIL\n/// ```",
        "``` <script> [EVIL]",
    ] {
        let mut area = area(
            "k",
            "[[kernel]]\nentry = 'k'\nname = 'k'\nparams = ''\n\
             [[variable]]\nsymbol = 'v'\nname = 'v'\nspace = 'global'\nmutable = true\ntype = 'u8'\n",
        );
        let text = || payload.to_owned();
        let opaque = Type::Opaque {
            layout: Some(Layout::POINTER),
            reason: text(),
        };
        let Interface {
            kernels,
            variables,
            types,
            ..
        } = &mut area.interface;
        (kernels[0].entry, kernels[0].name, variables[0].name) = (text(), text(), text());
        kernels[0].doc = text().replace('`', "");
        kernels[0].params = [opaque.clone(), Type::Named(text())]
            .map(|ty| Param { name: text(), ty })
            .into();
        let fields = vec![Field {
            offset: 0,
            name: text(),
            ty: opaque,
        }];
        let shapes = [
            (
                text(),
                Shape::Struct {
                    layout: Layout::POINTER,
                    fields,
                },
            ),
            (
                text() + "2",
                Shape::Enum {
                    repr: Scalar::U8,
                    values: vec![(text(), 0)],
                },
            ),
        ];
        *types = shapes
            .map(|(name, shape)| Definition {
                name,
                shape,
                tiers: BTreeSet::new(),
                inherited: Default::default(),
            })
            .into();
        area.origin.source = text();

        let code = generate([area]).unwrap();
        assert!(
            !tokens(code.parse().unwrap()).contains(&"EVIL".into()),
            "{code}"
        );
        let comments = Vec::from_iter(code.lines().filter_map(|it| it.trim().strip_prefix("/// ")));
        let fences = Vec::from_iter(comments.iter().copied().filter(|it| it.starts_with("```")));
        assert_eq!(fences, ["```cpp", "```", "```cpp", "```"], "{code}");
        assert!(!code.contains(['\r', '\u{2028}', '\u{202e}']));
    }
}
