//! Seeded random edits: after each, every kernel of an incremental build is as a whole build's.

use std::collections::{BTreeMap, BTreeSet};

use cudakit_core::ptx::{self, Module};
use cudakit_e2e::Outcome;
use object::{Object, ObjectSection};
use proptest::{
    prelude::RngExt,
    test_runner::{RngAlgorithm, TestRng},
};

use crate::project_in;

/// Each `«a¦b»` is one place that an edit can change, with what it may hold. Several are invisible in the
/// front end's lowered source, or far from the kernels that they reach.
const SOURCE: &str = r#"#include <cassert>
#include <cstdio>
«¦// A comment that moves every line.
»constexpr int TILE = «4¦8»;
constexpr int UNROLL = «1¦2»;
constexpr int REGISTERS = «32¦40»;
constexpr float TAG = __builtin_bit_cast(float, «0x7fc00000u¦0xffffffffu»);
enum Mode { PLAIN = «1¦5», FANCY };
typedef «int¦short¦float» Element;
#pragma pack(push, «8¦1»)
struct Record { char tag; «int¦long long» count; «¦float extra;» };
#pragma pack(pop)
union Bits { struct { int low, high; }; double whole; };
__device__ int counter = «1¦2»;
__device__ int* pointer = &«counter¦counter + 1»;
__device__ int only_for_the_host = «3¦4»;
__constant__ float weights[«4¦6»] = {«1¦7», 2};
«¦__constant__ int bias = 9;»
template <int N> __device__ int per_size = N * «1¦3»;
__shared__ int common[«32¦64»];
extern __shared__ float dynamic[];

__device__ int leaf(int x, int step = «1¦2») { return x * «3¦5» + step; }
«¦__device__ int leaf(Element* x) { return 0; }»
__device__ «__forceinline__¦__noinline__» int middle(int x) { return leaf(x) + counter; }
__device__ __noinline__ int apart(int x, int y) { return x / y + «0¦1»; }
template <class T> __device__ T twice(T x) { return x + x * «1¦2»; }
«¦template <> __device__ float twice(float x) { return -x; }»
__device__ int tick() {
    int now;
    asm «volatile¦» ("mov.u32 %0, %%clock;" : "=r"(now));
    return now;
}

extern "C" __global__ void calls(int* out) { *out = middle(*out) + apart(*out, «3¦out[1]»); }
extern "C" __global__ void calls_too(int* out) { *out = apart(*out, «3¦7») + FANCY; }
extern "C" __global__ void checks(int* out) {
    assert(*out «>¦<» 0);
    printf("«first¦second» %d\n", *out);
}
extern "C" __global__ void checks_too(Element* out) { assert(out[«1¦2»]); }
extern "C" __global__ void loops(float* «¦__restrict__» out, const float* in, int n) {
    #pragma unroll UNROLL
    for (int i = 0; i < n; i++) out[i] = in[i * TILE] * weights[i & 3] + «sinf¦cosf»(dynamic[i]);
}
extern "C" __global__ void __maxnreg__(REGISTERS) records(const Record* all, Bits* out) {
    out->«low¦high» = all[threadIdx.x].count + *pointer + per_size<TILE>;
}
extern "C" __global__ void shares(int* out) {
    common[threadIdx.x] = «*out¦tick() - tick()»;
    __syncthreads();
    *out = common[1] + tick() * tick();
}
extern "C" __global__ void tags(float* out) { *out = TAG; }
extern "C" __global__ void powers(double* out) { *out = pow(*out, «out[1]¦2.5»); }
«¦extern "C" __global__ void added(double* out) { common[*(int*)out] = 1; *out = pow(out[1], *out) + common[2]; }»
template <class T>
__global__ void __launch_bounds__(«128¦256») scale(T* out) {
    «¦int unused;»
    *out = twice(*out) + [](T x) { return x «+¦*» x; }(out[1]);
}
template __global__ void scale(int*);
template __global__ void scale(«float¦double»*);
"#;

/// The source with that choice at each place.
fn source(choices: &[usize]) -> String {
    let mut parts = SOURCE.split('«');
    let start = parts.next().unwrap().to_owned();
    parts.zip(choices).fold(start, |text, (part, choice)| {
        let (options, rest) = part.split_once('»').unwrap();
        text + options.split('¦').cycle().nth(*choice).unwrap() + rest
    })
}

/// Each kernel's machine code.
fn machine_code(cubin: &[u8]) -> BTreeMap<String, Vec<u8>> {
    let file = object::File::parse(cubin).unwrap();
    let code = |it: object::Section| {
        Some((
            it.name().ok()?.strip_prefix(".text.")?.into(),
            it.data().ok()?.into(),
        ))
    };
    file.sections().filter_map(code).collect()
}

/// A module's functions and variables, each with all its text.
struct Definitions<'a>(BTreeMap<&'a str, &'a str>);

impl<'a> Definitions<'a> {
    fn new(text: &'a str, module: &'a Module) -> Self {
        let mut found = BTreeMap::new();
        for (name, body) in module.functions() {
            let before = &text[..body.start];
            let start = before.rfind(".func ").max(before.rfind(".entry ")).unwrap();
            found.insert(name.as_str(), &text[start..body.end]);
        }
        let is_variable = |line: &&str| {
            [".global", ".const", ".shared"]
                .iter()
                .any(|it| line.starts_with(it))
        };
        for line in text.lines().map(str::trim).filter(is_variable) {
            let mut words = ptx::tokens(line).map(|it| &line[it]);
            let name = words.find(|it| !it.starts_with(|c: char| c == '.' || c.is_ascii_digit()));
            found.insert(name.unwrap(), line);
        }
        Self(found)
    }

    /// The tokens of `name` and of all that it uses, with each name that a run of cicc chooses numbered anew.
    fn canonical(&self, name: &'a str) -> Vec<String> {
        let (mut pending, mut tokens, mut numbered) = (vec![name], Vec::new(), Vec::new());
        let mut seen = BTreeSet::from([name]);
        while let Some(text) = pending.pop().map(|it| self.0[it]) {
            // cicc declares shared memory within a kernel that is its only user.
            let lines = text
                .lines()
                .filter(|it| !it.starts_with("\t.shared") && !it.starts_with("\t.loc\t"));
            for token in lines.flat_map(|line| ptx::tokens(line).map(|it| &line[it])) {
                let is_defined = self.0.contains_key(token);
                if is_defined && seen.insert(token) {
                    pending.push(token);
                }
                let is_chosen = ["$", "__unnamed_", "__local_depot"]
                    .iter()
                    .any(|it| token.starts_with(it));
                if is_chosen && !numbered.contains(&token) {
                    numbered.push(token);
                }
                tokens.push(match numbered.iter().position(|it| *it == token) {
                    Some(number) => format!("#{number}"),
                    None => token.split('$').next().unwrap().into(),
                });
            }
        }
        tokens
    }

    /// The `.loc` lines of `entry`, with each file and each inlined function by its name in `text`.
    fn lines(&self, entry: &str, text: &str) -> Vec<String> {
        let line_after = |start: &str| {
            text.split_once(start)
                .unwrap()
                .1
                .lines()
                .next()
                .unwrap()
                .to_owned()
        };
        let text_of_file = |number| {
            let mut files = text
                .lines()
                .filter_map(|it| it.trim().strip_prefix(".file"));
            files
                .find_map(|it| it.trim().strip_prefix(&format!("{number} ")))
                .unwrap()
                .to_owned()
        };
        let lines = self.0[entry]
            .lines()
            .filter(|it| it.starts_with("\t.loc\t"));
        let named = |line: &str| {
            let words = Vec::from_iter(ptx::tokens(line).map(|it| &line[it]));
            let name = |pair: &[&str]| match pair[0] {
                ".loc" | "inlined_at" => text_of_file(pair[1].to_owned()),
                "function_name" => line_after(&format!("{}:\n", pair[1])),
                _ => pair[1].into(),
            };
            Vec::from_iter(words.windows(2).map(name)).join(" ")
        };
        lines.map(named).collect()
    }
}

/// Returns how many kernels have the very machine code of the `whole` build, and how many there are.
#[track_caller]
pub fn assert_equivalent(incremental: &Outcome, whole: &Outcome) -> (usize, usize) {
    assert_eq!(incremental.area("a").interface, whole.area("a").interface);
    assert_eq!(incremental.warnings(), whole.warnings());
    let texts = [incremental, whole].map(|it| it.ptx("a", "sm_80"));
    let modules = texts.map(|it| Module::parse(it).unwrap());
    let [ours, theirs] = [0, 1].map(|at| Definitions::new(texts[at], &modules[at]));
    let [linked, assembled] = [incremental, whole].map(|it| machine_code(it.cubin("a", "sm_80")));
    let interface = &whole.area("a").interface;
    for variable in &interface.variables {
        assert_eq!(ours.0[&*variable.symbol], theirs.0[&*variable.symbol]);
    }
    let mut equal = 0;
    for entry in interface.kernels.iter().map(|it| it.entry.as_str()) {
        assert_eq!(
            ours.lines(entry, texts[0]),
            theirs.lines(entry, texts[1]),
            "{entry}"
        );
        if linked[entry] == assembled[entry] {
            equal += 1;
        } else {
            assert!(
                ours.canonical(entry) == theirs.canonical(entry),
                "{entry} differs"
            );
        }
    }
    (equal, interface.kernels.len())
}

#[test]
fn each_kernel_is_as_in_a_whole_build_after_each_random_edit() {
    check_edits("", 10);
}

#[test]
fn so_is_its_line_information() {
    check_edits("flags = '-lineinfo'", 4);
}

/// `CUDAKIT_TEST_SEED` gives other edits, and `CUDAKIT_TEST_ROUNDS` more of them.
fn check_edits(settings: &str, rounds: u8) {
    let number = |name, default| std::env::var(name).map_or(default, |it| it.parse().unwrap());
    let (seed, rounds) = (
        number("CUDAKIT_TEST_SEED", 1),
        number("CUDAKIT_TEST_ROUNDS", rounds),
    );
    let mut rng = TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]);
    let (mut edited, plain) = (project_in("package"), project_in("package"));
    edited
        .set("PROFILE", "debug")
        .write("cudakit.toml", settings);
    plain.write("cudakit.toml", settings);
    let mut choices = vec![0; SOURCE.matches('«').count()];
    edited.write("kernels/a.cu", source(&choices)).build();

    let (mut incremental, mut equal, mut all) = (0, 0, 0);
    for round in 0..rounds {
        let places = Vec::from_iter(
            (0..rng.random_range(1..=4)).map(|_| rng.random_range(0..choices.len())),
        );
        places.iter().for_each(|&at| choices[at] += 1);
        let outcome = edited.write("kernels/a.cu", source(&choices)).build();
        let note = outcome
            .timings
            .lines()
            .find(|it| it.contains("ncremental: "));
        println!("round {round}, places {places:?}: {note:?}");
        let whole = plain.write("kernels/a.cu", source(&choices)).build();
        if outcome.compiled("a").is_none() {
            outcome.assert_same(&whole);
            continue;
        }
        let counts = assert_equivalent(&outcome, &whole);
        (incremental, equal, all) = (incremental + 1, equal + counts.0, all + counts.1);
    }
    println!("{incremental} incremental builds; {equal} of {all} kernels have equal machine code");
    assert!(incremental > rounds / 2);
}
