use super::*;
use crate::config::{Source, file};

#[test]
fn each_source_of_an_area_adds_a_tier() {
    let area = Area::new("a").source("80.ptx").source("90.ptx");
    let files = ["80.ptx", "90.ptx"].map(Location::literal);
    assert_eq!(area.config.source, Some(Source::Files(files.into())));
}

#[test]
fn a_tier_is_added_to_those_of_the_file_and_any_other_source_replaces() {
    let overlaid = |file, code| {
        let mut config = Area::new("a").source(file).config;
        config.overlay(Area::new("a").source(code).config);
        config.source.unwrap()
    };
    let files = |names: &[&str]| Source::Files(names.iter().map(Location::literal).collect());
    assert_eq!(overlaid("80.ptx", "90.ptx"), files(&["80.ptx", "90.ptx"]));
    assert_eq!(overlaid("80.ptx", "a.cu"), files(&["a.cu"]));
    assert_eq!(overlaid("a.cu", "80.ptx"), files(&["80.ptx"]));
}

#[test]
fn each_method_sets_the_key_that_its_documentation_names() {
    let sha256 = "9f86d081".repeat(8);
    let text = format!(
        r#"
        archs = [80, 90]
        keep-archs = 90
        sources = "cuda/*.cu"
        exclude = "cuda/old"
        include = "include"
        defines.TILE = 64
        flags = "-lineinfo"
        arch.sm_90 = {{ defines.TILE = 128, flags = "-O2" }}
        host-code = true
        lower-isa = false
        check-shared-addresses = false
        budget.spills = 0
        compress = false
        incremental = false
        prebuilt = "prebuilt"
        prebuilt-url = "https://example.org/v1"
        headers.cutlass = "3.5.0"
        headers.tiles = {{ url = "https://example.org/a.tar", sha256 = "{sha256}", include = "a" }}
        toolkit = {{ version = "13.0", fetch = true, components = "curand", host-compiler = "g++" }}
        rust = {{ toolchain = "nightly", bootstrap = true }}
        area.a = {{ source = "a.cu", min-arch = 80, required-features = "flash" }}
        area.b = {{ crate = "gpu", features = "fast", rustflags = "-O" }}
        area.c = {{ command = "make", inputs = "Makefile", output = "c.ptx", directory = "c" }}
        "#
    );
    let build = Build::new()
        .archs([80, 90])
        .keep_archs([90])
        .sources(["cuda/*.cu"])
        .exclude("cuda/old")
        .include("include")
        .define("TILE", 64)
        .flag("-lineinfo")
        .define_for("sm_90", "TILE", 128)
        .flag_for("sm_90", "-O2")
        .host_code(true)
        .lower_isa(false)
        .check_shared_addresses(false)
        .budget(Resource::Spills, 0)
        .compress(false)
        .incremental(false)
        .prebuilt("prebuilt")
        .prebuilt_url("https://example.org/v1")
        .cutlass("3.5.0")
        .headers("tiles", "https://example.org/a.tar", &sha256, ["a"])
        .toolkit_version("13.0")
        .toolkit_fetch(true)
        .toolkit_component("curand")
        .toolkit_host_compiler("g++")
        .rust_toolchain("nightly")
        .rust_bootstrap(true)
        .area(
            Area::new("a")
                .source("a.cu")
                .min_arch(80)
                .required_feature("flash"),
        )
        .area(
            Area::new("b")
                .rust_crate("gpu")
                .feature("fast")
                .rustflag("-O"),
        )
        .area(
            Area::new("c")
                .command(["make"])
                .input("Makefile")
                .output("c.ptx")
                .directory("c"),
        );
    assert!(build.error.is_none(), "{:?}", build.error);
    assert_eq!(build.config, file::from_bytes(text.into()).unwrap());

    // These also record where they were given, which differs.
    let text = "area.a = { export = 'WARPS', contracts.axpy = 'threads(n)' }";
    let area = Area::new("a")
        .export("WARPS")
        .contract("axpy", "threads(n)");
    assert_eq!(
        area.config.annotations.settings(),
        file::from_bytes(text.into()).unwrap().areas["a"]
            .annotations
            .settings()
    );
}
