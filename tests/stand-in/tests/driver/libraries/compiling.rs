//! The real NVRTC, which needs no GPU.

use std::env;

use cudakit::{
    AreaPtx, ArtifactKind, CudaSource, Error, Gpu, KernelArea, KernelErrorKind, Launch,
    LibraryErrorKind as Kind, LibraryPolicy, Options, Runtime, load_artifact,
};
use cudakit_stand_in::{Kernel, Machine};

use super::{only_in, open, refusal};
use crate::{assert_matches, assert_says};

const SCALE: &str = "template <class T> __global__ void scale(T* x, T a) { *x *= a + OFFSET; }";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum NoArea {}

impl KernelArea for NoArea {
    const ALL: &'static [Self] = &[];

    fn embedded(self) -> &'static AreaPtx {
        match self {}
    }
}

fn real() -> LibraryPolicy {
    only_in(env::var("CUDAKIT_TEST_NVRTC").expect("tests/run installs NVRTC, and sets this"))
}

fn scale(offset: i32) -> CudaSource {
    CudaSource::new("scale", SCALE)
        .define("OFFSET", offset)
        .instantiate("scale<float>")
}

#[test]
fn a_source_becomes_a_cached_cubin_whose_launches_are_checked() {
    Machine::new().run(|driver| {
        let kernel = Kernel {
            params: vec![8, 4],
            ..Kernel::default()
        };
        driver
            .state()
            .kernels
            .insert("_Z5scaleIfEvPT_S0_".into(), kernel);
        let gpu = Gpu::open(0).unwrap();
        let runtime = Runtime::<NoArea>::new(gpu.clone(), Options::new().libraries(real()));
        let module = runtime.load_source(&scale(1)).unwrap();
        assert_says(module.artifact(), &["cubin sm_90"]);
        assert_eq!(
            runtime.load_source(&scale(1)).unwrap().cu_module(),
            module.cu_module()
        );
        assert_ne!(
            runtime.load_source(&scale(2)).unwrap().artifact(),
            module.artifact()
        );

        let kernel = module.kernel("scale<float>").unwrap();
        let mut x = gpu.stream().alloc_zeros::<f32>(1).unwrap();
        unsafe { kernel.launch(&gpu, Launch::linear(1), (&mut x, 2.0_f32)) }.unwrap();
        let error =
            unsafe { kernel.launch(&gpu, Launch::linear(1), (&mut x, 2.0_f64)) }.unwrap_err();
        assert_matches!(error.kind(), KernelErrorKind::ArgumentType { index: 1, .. });
    });
}

#[test]
fn a_device_newer_than_nvrtc_gets_ptx_and_a_source_may_name_its_architecture() {
    Machine::new().devices([150, 90]).run(|_| {
        let [future, hopper] = [0, 1].map(|ordinal| Gpu::open(ordinal).unwrap());
        let libraries = open(real());
        let module = load_artifact(&future, libraries.compile(&scale(0)).unwrap()).unwrap();
        assert_eq!(module.artifact().kind(), ArtifactKind::Ptx);

        let specific = libraries
            .compile(&scale(0).arch("sm_90a".parse().unwrap()))
            .unwrap();
        assert_says(
            load_artifact(&hopper, specific).unwrap().artifact(),
            &["cubin sm_90a"],
        );
    });
}

#[test]
fn a_source_and_a_header_compile_as_an_editor_on_windows_saves_them() {
    Machine::new().run(|_| {
        let (gpu, libraries) = (Gpu::open(0).unwrap(), open(real()));
        let artifact = |save: fn(&str) -> String| {
            let text = "#include \"a.h\"\n__global__ void set(int* x) { *x = ONE; }\n";
            let source =
                CudaSource::new("set", save(text)).header("a.h", save("#define ONE \\\n1\n"));
            load_artifact(&gpu, libraries.compile(&source).unwrap())
                .unwrap()
                .artifact()
                .to_string()
        };
        assert_eq!(
            artifact(|text| format!("\u{feff}{}", text.replace('\n', "\r\n"))),
            artifact(str::to_owned)
        );
    });
}

#[test]
fn a_bad_source_or_flag_is_refused_with_the_compilers_log() {
    Machine::new().run(|_| {
        let libraries = open(real());
        let broken =
            CudaSource::new("broken", "#include \"a.h\"").header("a.h", "\nint x = nothing;");
        for (source, says) in [
            (broken, "a.h(2): error"),
            (scale(0).flag("--no-such-flag"), "--no-such-flag"),
            (scale(0).instantiate("absent<int>"), "absent"),
        ] {
            let (kind, text) = refusal(libraries.compile(&source));
            assert_matches!(kind, Kind::Compile { .. });
            assert_says(text, &[says]);
        }
        for source in [scale(0).flag("-arch=sm_80"), CudaSource::new("nul", "\0")] {
            assert_matches!(libraries.compile(&source), Err(Error::Invalid { .. }));
        }
    });
}

// conda's package, which the tests have on x86-64 Linux, comes without CUDA's headers.
#[cfg(any(windows, target_arch = "aarch64"))]
#[test]
fn the_headers_beside_nvrtc_are_found() {
    Machine::new().run(|_| {
        let text = "#include <cuda_fp16.h>\n__global__ void one(__half* x) { *x = 1.0f; }";
        let (gpu, source) = (Gpu::open(0).unwrap(), CudaSource::new("one", text));
        let module = load_artifact(&gpu, open(real()).compile(&source).unwrap());
        assert_says(module.unwrap().artifact(), &["cubin sm_90"]);
    });
}

#[test]
fn a_header_is_found_in_a_folder_whose_name_is_not_ascii() {
    Machine::new().run(|_| {
        let folder = tempfile::Builder::new().prefix("José ").tempdir().unwrap();
        std::fs::write(folder.path().join("a.h"), "#error it was read").unwrap();
        let source = CudaSource::new("far", "#include <a.h>").include(folder.path());
        assert_says(refusal(open(real()).compile(&source)).1, &["it was read"]);
    });
}

// No code page but UTF-8 has both.
#[cfg(windows)]
#[test]
fn a_folder_that_nvrtc_could_not_name_is_refused() {
    Machine::new().run(|_| {
        let error = open(real()).compile(&scale(0).include("猫 ठ")).unwrap_err();
        assert_says(error, &["猫 ठ", "code page"]);
    });
}
