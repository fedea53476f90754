//! Seeded random structs: each generated one has the layout that compiled device code has.
//!
//! The expected figures come from the PTX of a plain nvcc run, in which the code generator has
//! placed each field. rustc then checks the generated structs against them.

use std::{collections::HashMap, fmt::Write, fs, path::Path};

use cudakit_core::interface::Shape;
use cudakit_e2e::{Project, toolkit};
use proptest::{
    prelude::RngExt,
    test_runner::{RngAlgorithm, TestRng},
};

use crate::{cargo, project_in};

const SCALARS: [&str; 16] = [
    "bool",
    "char",
    "short",
    "int",
    "float",
    "double",
    "long long",
    "float*",
    "Mode",
    "uchar3",
    "char4",
    "short3",
    "float2",
    "float3",
    "float4",
    "double2",
];

/// A struct's definition, and what later structs need to know of it.
struct Struct {
    definition: String,
    /// Its own named fields.
    fields: Vec<String>,
    /// The indices of its bases, direct or not.
    ancestors: Vec<usize>,
    /// How deeply it nests, which is limited so that sizes stay small.
    depth: usize,
    /// Whether it, or a struct within it, initialises a member.
    has_initialiser: bool,
}

fn pick<'a, T>(rng: &mut TestRng, items: &'a [T]) -> &'a T {
    &items[rng.random_range(0..items.len())]
}

/// Makes the struct that follows `earlier`, some of which it may derive from or hold.
fn random_struct(rng: &mut TestRng, earlier: &[Struct]) -> Struct {
    let own = earlier.len();
    let usable = Vec::from_iter((0..own).filter(|&it| earlier[it].depth < 2));
    let (mut bases, mut ancestors, mut depth) = (Vec::new(), Vec::new(), 0);
    let mut has_initialiser = false;
    while !usable.is_empty() && rng.random_bool(0.3) {
        let base = *pick(rng, &usable);
        let line = Vec::from_iter(earlier[base].ancestors.iter().copied().chain([base]));
        if line.iter().all(|it| !ancestors.contains(it)) {
            ancestors.extend(line);
            bases.push(base);
            has_initialiser |= earlier[base].has_initialiser;
            depth = depth.max(earlier[base].depth + 1);
        }
    }

    let (mut body, mut fields) = (String::new(), Vec::new());
    for index in 0..*pick(rng, &[0, 1, 2, 2, 3, 3, 4, 5]) {
        let name = format!("m{own}_{index}");
        let (ty, initialiser) = match rng.random_range(0..40) {
            0 => ("__int128".into(), ""),
            1 => (
                "unsigned __int128".into(),
                " = {(unsigned __int128)1 << 64}",
            ),
            2 => {
                write!(body, "union {{ char {name}_c[3]; short {name}_s; }}; ").unwrap();
                continue;
            }
            3..12 if !usable.is_empty() => {
                let member = *pick(rng, &usable);
                depth = depth.max(earlier[member].depth + 1);
                has_initialiser |= earlier[member].has_initialiser;
                (format!("S{member}"), "")
            }
            12..16 => (pick(rng, &SCALARS).to_string(), " = {}"),
            _ => (pick(rng, &SCALARS).to_string(), ""),
        };
        // The second `alignas` keeps the first from asking for less than the type has.
        let alignment = match rng.random_bool(0.1) {
            true => format!("alignas({}) alignas({ty}) ", pick(rng, &[2, 4, 8, 16, 32])),
            false => String::new(),
        };
        let array = pick(rng, &["", "", "", "", "", "", "[3]", "[2][2]"]);
        write!(body, "{alignment}{ty} {name}{array}{initialiser}; ").unwrap();
        fields.push(name);
        has_initialiser |= !initialiser.is_empty();
    }

    let list = Vec::from_iter(bases.iter().map(|it| format!("S{it}"))).join(", ");
    let colon = if bases.is_empty() { "" } else { ":" };
    let attribute = match rng.random_range(0..12) {
        0 => "__attribute__((packed))",
        1 => "__attribute__((aligned(16)))",
        _ => "",
    };
    let mut definition = format!("struct {attribute} S{own} {colon} {list} {{ {body}}};\n");
    if rng.random_bool(0.25) {
        let pack = pick(rng, &[1, 1, 2, 4, 8]);
        definition = format!("#pragma pack(push, {pack})\n{definition}#pragma pack(pop)\n");
    }
    Struct {
        definition,
        fields,
        ancestors,
        depth,
        has_initialiser,
    }
}

/// Passes the struct with this index by value, behind a pointer or as a variable.
///
/// No variable is initialised: for some packed structs, nvcc 13.0 then writes padding without end.
fn usage((index, it): (usize, &Struct)) -> String {
    match index % 3 {
        0 => format!("__global__ void k{index}(S{index}) {{}}\n"),
        1 if !it.has_initialiser => format!("__device__ S{index} v{index};\n"),
        _ => format!("__global__ void k{index}(S{index}* p) {{ p[0] = p[1]; }}\n"),
    }
}

/// Pairs of a Rust expression for a figure of the generated struct, and the C++ for nvcc's.
fn figures(index: usize, it: &Struct) -> Vec<(String, String)> {
    let distance = |to: String| format!("(char*){to} - (char*)p");
    let mut figures = vec![
        (format!("size_of::<S{index}>()"), distance("(p + 1)".into())),
        (
            format!("align_of::<S{index}>()"),
            format!("alignof(S{index})"),
        ),
    ];
    for field in &it.fields {
        figures.push((
            format!("offset_of!(S{index}, {field})"),
            distance(format!("&p->{field}")),
        ));
        figures.push((
            format!("size_of_field!(S{index}, {field})"),
            format!("sizeof p->{field}"),
        ));
    }
    figures
}

/// Compiles a kernel that stores each figure, and reads the stored numbers from its PTX.
fn ask_nvcc(project: &Project, definitions: &str, figures: &[(usize, String)]) -> Vec<u64> {
    let mut source = definitions.to_owned();
    source += "__global__ void figures() { void* memory = (void*)(1L << 32);\n";
    for (at, (index, figure)) in figures.iter().enumerate() {
        let tell = format!("asm volatile(\"// figure {at} %0\" :: \"l\"((long long)({figure})));");
        writeln!(source, "{{ S{index}* p = (S{index}*)memory; {tell} }}").unwrap();
    }
    project.write("oracle.cu", source + "}\n");
    let mut nvcc = project.command(toolkit().join("bin/nvcc"));
    cargo::succeed(nvcc.args(["-w", "-ptx", "-arch=compute_80", "oracle.cu"]));

    let ptx = fs::read_to_string(project.path("oracle.ptx")).unwrap();
    let (mut registers, mut values) = (HashMap::new(), Vec::new());
    for line in ptx.lines() {
        match Vec::from_iter(
            line.split_whitespace()
                .map(|it| it.trim_matches([',', ';'])),
        )[..]
        {
            ["mov.u64" | "mov.b64", register, value] => _ = registers.insert(register, value),
            ["//", "figure", _, operand] => {
                values.push(registers.get(operand).unwrap_or(&operand).parse().unwrap());
            }
            _ => {}
        }
    }
    assert_eq!(values.len(), figures.len());
    values
}

/// `CUDAKIT_TEST_SEED` gives other structs, and `--nocapture` shows the share that is typed.
#[test]
fn each_random_struct_has_nvccs_layout_or_is_untyped() {
    const COUNT: usize = 400;

    let seed = std::env::var("CUDAKIT_TEST_SEED").map_or(1, |it| it.parse().unwrap());
    let mut rng = TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]);
    let mut structs = Vec::new();
    for _ in 0..COUNT {
        structs.push(random_struct(&mut rng, &structs));
    }
    let mut definitions = String::from("enum class Mode : short { A };\n");
    definitions.extend(structs.iter().map(|it| it.definition.as_str()));
    let project = project_in("random");
    project.write(
        "kernels/a.cu",
        definitions.clone() + &String::from_iter(structs.iter().enumerate().map(usage)),
    );
    let built = project.build();

    let (mut rust, mut cpp, mut untyped) = (Vec::new(), Vec::new(), Vec::new());
    for (index, it) in structs.iter().enumerate() {
        let fields = match built.area("a").interface.shape(&format!("S{index}")) {
            Some(Shape::Struct { fields, .. }) => fields,
            other => {
                untyped.push(other.map_or("not shown".into(), Shape::to_string));
                continue;
            }
        };
        let mut figures = figures(index, it);
        // A base is one field, or each of its members is, or it is left out if it is empty.
        for field in fields
            .iter()
            .filter(|field| !it.fields.contains(&field.name))
        {
            let base = it
                .ancestors
                .iter()
                .find(|base| field.ty.to_string() == format!("{{S{base}}}"));
            let place = match base {
                _ if field.name.starts_with('m') => format!("&p->{}", field.name),
                Some(base) if !field.name.is_empty() => format!("&static_cast<S{base}&>(*p)"),
                _ => continue,
            };
            let name = &field.name;
            figures.push((
                format!("offset_of!(S{index}, {name})"),
                format!("(char*){place} - (char*)p"),
            ));
        }
        for (ours, theirs) in figures {
            rust.push(ours);
            cpp.push((index, theirs));
        }
    }
    println!(
        "{} of {COUNT} structs are typed, and {} figures are compared",
        COUNT - untyped.len(),
        rust.len()
    );
    let (wide, others): (Vec<_>, Vec<_>) = untyped.iter().partition(|it| it.contains("128 bits"));
    println!("{} hold a 128-bit integer", wide.len());
    assert!(
        wide.len() < COUNT / 2 && others.len() < COUNT / 10,
        "{untyped:#?}"
    );

    let mut checks = String::new();
    for (figure, value) in rust.iter().zip(ask_nvcc(&project, &definitions, &cpp)) {
        writeln!(checks, "const _: [(); {value}] = [(); {figure}];").unwrap();
    }
    let runtime = Path::new(cargo::REPOSITORY)
        .join("cudakit")
        .canonicalize()
        .unwrap();
    fs::copy(
        Path::new(cargo::REPOSITORY).join("Cargo.lock"),
        project.path("Cargo.lock"),
    )
    .unwrap();
    project.write(
        "Cargo.toml",
        format!("package = {{ name = 'random', edition = '2024' }}\ndependencies.cudakit.path = {runtime:?}"),
    );
    project.write("src/lib.rs", format!("{PREAMBLE}{checks}"));
    cargo::succeed(cargo::cargo_with(&project, "build").env("OUT_DIR", project.out_dir()));
}

const PREAMBLE: &str = "
mod kernels { cudakit::include_kernels!(); }
use {kernels::a::*, std::mem::{MaybeUninit, offset_of}};

const fn size_of_pointee<T>(_: *const T) -> usize { size_of::<T>() }
macro_rules! size_of_field {
    ($ty:ty, $field:ident) => {{
        let value = MaybeUninit::<$ty>::uninit();
        size_of_pointee(unsafe { &raw const (*value.as_ptr()).$field })
    }};
}
";
