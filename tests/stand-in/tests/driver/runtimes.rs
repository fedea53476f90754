//! The runtime and its cache of modules.

use std::{sync::Barrier, thread};

use cudakit::{
    ArtifactKind, ArtifactLoadError, DeviceTensor, Error, Jit, KernelArea, KernelErrorKind, Launch,
    ModuleRequest, Null, Options, Policy, Runtime,
};
use cudakit_stand_in::{Driver, Machine};

use crate::{
    areas::{self, Area, Math},
    assert_matches, assert_says,
};

fn open(driver: &Driver, options: Options) -> Runtime<Area> {
    areas::declare(driver);
    Runtime::open(0, options).unwrap()
}

fn names(runtime: &Runtime<Area>) -> Vec<String> {
    let loaded = runtime.loaded();
    loaded.areas().iter().map(|it| it.name().into()).collect()
}

#[test]
fn finding_a_loaded_area_calls_neither_the_driver_nor_the_allocator() {
    Machine::new().run(|driver| {
        let runtime = open(driver, Options::new().module_budget(1 << 20));
        runtime.preload(Area::ALL).unwrap();
        let (allocations, calls) = driver.calls_of(|| {
            let before = cudakit_stand_in::allocations();
            runtime.load(Area::Attention).unwrap();
            runtime.kernels::<Math>().unwrap();
            cudakit_stand_in::allocations() - before
        });
        assert_eq!((allocations, calls), (0, vec![]));
        assert!(cudakit_stand_in::allocations() > 0);
    });
}

#[test]
fn threads_that_ask_at_once_share_one_load() {
    Machine::new().run(|driver| {
        let (runtime, start) = (open(driver, Options::new()), Barrier::new(8));
        thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| {
                    start.wait();
                    runtime.preload(Area::ALL).unwrap();
                });
            }
        });
        assert_eq!(driver.state().images.len(), 2);
        let seen = runtime.gpu().telemetry();
        assert_eq!((seen.module_misses(), seen.module_hits()), (2, 14));
        assert_says(
            runtime.loaded(),
            &["attention: cubin sm_90a", "math: cubin sm_90 "],
        );
    });
}

#[test]
fn the_policy_chooses_and_each_artifact_has_its_own_entry() {
    Machine::new().run(|driver| {
        let runtime = open(driver, Options::new().policy(Policy::new().jit(Jit::Force)));
        let chosen = *runtime.load(Area::Math).unwrap().artifact();
        assert_eq!(chosen.kind(), ArtifactKind::Ptx);
        assert_eq!(
            runtime.identity(&[Area::Math]).unwrap().artifacts(),
            [chosen.hash()]
        );

        // The last two have one hash, in two areas.
        let four = areas::hash(4);
        for (area, hash) in [
            (Area::Math, chosen.hash()),
            (Area::Math, four),
            (Area::Attention, four),
        ] {
            let request = ModuleRequest::pinned(area, hash).unwrap();
            assert_eq!(
                runtime.load_request(&request).unwrap().area().name(),
                area.name()
            );
        }
        assert_eq!(names(&runtime), ["attention", "math", "math"]);
    });
}

#[test]
fn a_load_that_fails_is_tried_again() {
    Machine::new().run(|driver| {
        let runtime = open(driver, Options::new());
        driver.state().fail("cuModuleLoadData", 2);
        assert_matches!(
            runtime.load(Area::Math),
            Err(ArtifactLoadError::Refused { .. })
        );
        assert_eq!(runtime.loaded().bytes(), 0);
        runtime.load(Area::Math).unwrap();
    });
}

#[test]
fn the_budget_evicts_only_what_nothing_uses_and_waits_for_its_kernels() {
    Machine::new().run(|driver| {
        let runtime = open(driver, Options::new().module_budget(12));
        let (gpu, math) = (runtime.gpu(), runtime.kernels::<Math>().unwrap());
        let kernel = math.kernel("axpy").unwrap();
        let graph =
            gpu.capture(|it| Ok(unsafe { math.axpy(it, Launch::linear(1), 0.0, Null, Null, 0) }?));
        drop(math);
        runtime.preload(&[Area::Attention]).unwrap();
        assert_eq!(names(&runtime), ["attention", "math"]);
        runtime.evict_to(0);
        assert_eq!(names(&runtime), ["math"]);

        let graph = graph.unwrap();
        drop(kernel);
        runtime.evict_to(0);
        assert!(runtime.loaded().area("math").unwrap().is_in_use());
        drop(graph);
        let math: Math = runtime.kernels().unwrap();
        unsafe { math.axpy(gpu, Launch::linear(1), 0.0, Null, Null, 0) }.unwrap();
        drop(math);

        runtime.preload(&[Area::Attention]).unwrap();
        assert_eq!(names(&runtime), ["attention"]);
        assert_eq!(
            (driver.state().modules(), gpu.telemetry().module_evictions()),
            (1, 2)
        );
        assert!(driver.state().is_idle());
    });
}

#[test]
fn a_module_whose_variable_the_host_has_set_is_never_evicted() {
    Machine::new().run(|driver| {
        let runtime = open(driver, Options::new());
        let taps = || runtime.kernels::<Math>().unwrap().taps().unwrap();
        taps().write(runtime.gpu(), &[1.0; 4]).unwrap();
        runtime.evict_to(0);
        assert_eq!(taps().read(runtime.gpu()).unwrap(), [1.0; 4]);
    });
}

#[test]
fn ptx_given_at_run_time_is_cached_by_its_text_and_checked_at_launch() {
    const PTX: &str = ".version 7.0\n.target sm_80\n.address_size 64\n\
        .entry axpy(.param .f32 a, .param .u64 x, .param .u64 y, .param .u32 n) { ret; }";

    Machine::new().run(|driver| {
        let runtime = open(driver, Options::new());
        let gpu = runtime.gpu();
        for text in [PTX, PTX, &format!("{PTX}\n")] {
            runtime.load_ptx("made", text).unwrap();
        }
        assert_eq!(driver.state().images.len(), 2);

        let axpy = runtime
            .load_ptx("made", PTX)
            .unwrap()
            .kernel("axpy")
            .unwrap();
        let mut y = DeviceTensor::<f32>::zeros(gpu, [1]).unwrap();
        unsafe { axpy.launch(gpu, Launch::linear(1), (1.0_f32, Null, &mut y, 1)) }.unwrap();
        let wrong = unsafe { axpy.launch(gpu, Launch::linear(1), (1, Null, Null, 1)) };
        assert_matches!(
            wrong.unwrap_err().kind(),
            KernelErrorKind::ArgumentType { index: 0, .. }
        );
        runtime.evict_to(0);
        assert_eq!(names(&runtime), ["made"]);

        let load = |text: &str| runtime.load_ptx("bad", text).unwrap_err();
        assert_says(
            load(&PTX[..PTX.len() - 1]),
            &["the PTX is invalid", "line 4"],
        );
        assert_matches!(load(&format!("{PTX}//\0 ")), Error::Invalid { .. });
        let too_new = load(&PTX.replace("7.0", "9.5"));
        assert_matches!(too_new, Error::Load(ArtifactLoadError::NoArtifact { .. }));
    });
}

#[test]
fn a_probe_reports_a_compiler_that_is_turned_off() {
    Machine::new().run(|driver| {
        let runtime = open(driver, Options::new());
        driver.state().fail("cuModuleLoadDataEx", 223);
        assert_says(runtime.gpu().probe_ptx().unwrap_err(), &["223"]);
    });
}
