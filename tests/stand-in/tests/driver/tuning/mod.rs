//! Timing and tuning, on a device whose clock the tests set.

mod files;

use std::time::Duration;

use cudakit::{DeviceTensor, Error, Gpu, Launch, Null, PtrMut, Queue, Tuner, TuningCandidates};
use cudakit_stand_in::{Driver, Machine, State, allocations};

use crate::{
    areas::{self, Math},
    assert_matches, assert_says,
};

/// A `Math` whose `axpy` takes as many microseconds as its last argument says, and adds them to `y[0]`.
fn open(driver: &Driver) -> (Gpu, Math) {
    let effect = |state: &mut State, launch: &cudakit_stand_in::Launch| {
        let microseconds = u32::from_ne_bytes(launch.args[3][..].try_into().unwrap());
        state.clock += u64::from(microseconds);
        let y = usize::from_ne_bytes(launch.args[2][..].try_into().unwrap());
        if y != 0 {
            let y: &mut [u8; 4] = state.device(y, 4).unwrap().try_into().unwrap();
            *y = (f32::from_ne_bytes(*y) + microseconds as f32).to_ne_bytes();
        }
    };
    driver.state().effects.insert("axpy".into(), effect);
    areas::open(driver)
}

/// With no time to spend, the launch is refused.
fn spend<Q: Queue>(
    math: &Math,
    queue: &Q,
    y: impl PtrMut<f32, Q>,
    microseconds: i32,
) -> Result<(), Error> {
    let launch = Launch::new(1, if microseconds == 0 { 4096 } else { 1 });
    Ok(unsafe { math.axpy(queue, launch, 1.0, Null, y, microseconds) }?)
}

fn candidates(tuner: &Tuner, (gpu, math): &(Gpu, Math), times: &[i32]) -> TuningCandidates<i32> {
    let times = times.iter().copied();
    tuner
        .candidates("spend", gpu, [math.artifact().hash()], times)
        .unwrap()
}

#[test]
fn the_time_is_that_of_the_work_alone() {
    Machine::new().run(|driver| {
        let (gpu, math) = open(driver);
        spend(&math, &gpu, Null, 9000).unwrap();
        let objects = driver.state().objects.len();
        let took = gpu.time(|queue| spend(&math, queue, Null, 500));
        assert_eq!(took.unwrap(), Duration::from_micros(500));
        assert!(driver.state().is_idle());
        assert_matches!(
            gpu.time(|queue| spend(&math, queue, Null, 0)),
            Err(Error::Kernel(_))
        );
        assert_eq!(driver.state().objects.len(), objects);
    });
}

#[test]
fn the_fastest_that_launches_and_is_right_runs_once_on_the_first_contents() {
    Machine::new().run(|driver| {
        let both @ (gpu, math) = &open(driver);
        let times = candidates(&Tuner::new(), both, &[900, 0, 410, 100, 400]);
        let (mut y, mut checks) = (DeviceTensor::from_slice(gpu, [1], &[5.0]).unwrap(), 0);
        for runs in [1.0, 2.0] {
            let best = times.run(gpu, [64], |trial, &time| {
                trial.preserve(&mut y)?;
                spend(math, gpu, &mut y, time)?;
                trial.check(|| {
                    checks += 1;
                    Ok(y.to_vec(gpu)? != [105.0])
                })
            });
            assert_eq!((*best.unwrap(), checks), (400, 4));
            assert_eq!(y.to_vec(gpu).unwrap(), [5.0 + runs * 400.0]);
        }
        assert_eq!([times.known([64]), times.known([65])], [Some(&400), None]);
    });
}

#[test]
fn a_device_that_speeds_up_or_stalls_once_misleads_no_choice() {
    Machine::new().run(|driver| {
        let both @ (gpu, math) = &open(driver);
        let (times, mut calls) = (candidates(&Tuner::new(), both, &[1000, 1050, 1100]), 0);
        let best = times.run(gpu, [], |_, &time| {
            calls += 1;
            let stall = if (10..13).contains(&calls) && time == 1000 {
                50_000
            } else {
                0
            };
            spend(math, gpu, Null, time * (200 - calls) / 100 + stall)
        });
        assert_eq!(best.unwrap(), &1000);
    });
}

#[test]
fn a_known_choice_calls_no_driver_and_allocates_nothing() {
    Machine::new().run(|driver| {
        let both @ (gpu, math) = &open(driver);
        let times = candidates(&Tuner::new(), both, &[700, 600]);
        let mut y = DeviceTensor::<f32>::zeros(gpu, [1]).unwrap();
        times
            .run(gpu, [1, 2], |_, &time| spend(math, gpu, Null, time))
            .unwrap();
        let (allocated, calls) = driver.calls_of(|| {
            let before = allocations();
            assert_eq!(
                times
                    .run(gpu, [1, 2], |trial, _| trial.preserve(&mut y))
                    .unwrap(),
                &600
            );
            allocations() - before
        });
        assert_eq!((allocated, calls), (0, vec![]));
    });
}

#[test]
fn where_no_candidate_works_each_reason_is_given_and_the_buffers_are_as_they_were() {
    Machine::new().run(|driver| {
        let both @ (gpu, math) = &open(driver);
        let times = candidates(&Tuner::new(), both, &[0, 7]);
        let [mut x, mut y] =
            [1.0, 2.0].map(|it| DeviceTensor::from_slice(gpu, [1], &[it]).unwrap());
        let refused = times.run(gpu, [3], |trial, &time| {
            trial.preserve(&mut x)?;
            spend(math, gpu, &mut x, time)?;
            trial.preserve(&mut y)?;
            spend(math, gpu, &mut y, time)?;
            trial.check(|| Ok(false))
        });
        assert_says(
            refused.unwrap_err(),
            &["`spend` works at [3]", "\n  0: `axpy`", "\n  7: its result"],
        );
        assert_eq!([x, y].map(|it| it.to_vec(gpu).unwrap()[0]), [1.0, 2.0]);
        assert_eq!(times.known([3]), None);
    });
}

#[test]
fn a_fault_on_the_device_ends_the_tuning() {
    Machine::new().run(|driver| {
        let both @ (gpu, math) = &open(driver);
        let times = candidates(&Tuner::new(), both, &[1, 2]);
        driver.state().fail("cuStreamSynchronize", 700);
        assert_matches!(
            times.run(gpu, [], |_, &time| spend(math, gpu, Null, time)),
            Err(Error::Driver(_))
        );
        assert_eq!(
            (times.known([]), driver.state().launches().len()),
            (None, 1)
        );
    });
}

#[test]
fn nothing_is_timed_inside_a_capture() {
    Machine::new().run(|driver| {
        let both @ (gpu, math) = &open(driver);
        let times = candidates(&Tuner::new(), both, &[700, 600]);
        times
            .run(gpu, [1], |_, &time| spend(math, gpu, Null, time))
            .unwrap();
        let graph = gpu.capture(|recorder| {
            let recorded = |key| {
                times.run(recorder, [key], |_, &time| {
                    spend(math, recorder, Null, time)
                })
            };
            assert_says(
                recorded(2).unwrap_err(),
                &["no choice for [2]", "before capturing"],
            );
            assert_matches!(
                times.run(gpu, [2], |_, _| panic!("it ran")),
                Err(Error::Invalid { .. })
            );
            recorded(1).map(drop)
        });
        let took = gpu.time(|queue| graph?.launch(queue));
        assert_eq!(took.unwrap().as_micros(), 600);
    });
}

#[test]
fn candidates_need_names_of_their_own() {
    Machine::new().run(|_| {
        let (gpu, tuner) = (Gpu::open(0).unwrap(), Tuner::new());
        assert_says(
            tuner.candidates("x", &gpu, [], [0; 0]).unwrap_err(),
            &["at least one"],
        );
        assert_says(
            tuner.candidates("x", &gpu, [], [1, 2, 1]).unwrap_err(),
            &["two of `x` print as `1`"],
        );
    });
}

#[test]
fn a_choice_that_is_only_looked_up_preserves_nothing() {
    Machine::new().run(|driver| {
        let (both @ (gpu, math), tuner) = (&open(driver), Tuner::new());
        let [first, second] = [(); 2].map(|()| candidates(&tuner, both, &[700, 600]));
        first
            .run(gpu, [], |_, &time| spend(math, gpu, Null, time))
            .unwrap();
        assert_eq!(second.known([]), Some(&600));
        let mut y = DeviceTensor::<f32>::zeros(gpu, [1]).unwrap();
        let (best, calls) =
            driver.calls_of(|| second.run(gpu, [], |trial, _| trial.preserve(&mut y)));
        assert_eq!((best.unwrap(), calls), (&600, vec![]));
    });
}

#[test]
fn each_turn_is_held_back_by_a_kernel_that_is_loaded_once() {
    Machine::new().run(|driver| {
        let both @ (gpu, math) = &open(driver);
        let hold = cudakit_stand_in::Kernel {
            params: vec![8],
            registers: 8,
            ..Default::default()
        };
        driver.state().kernels.insert("cudakit_hold".into(), hold);
        let times = candidates(&Tuner::new(), both, &[700, 600]);
        let tune = |key| {
            times
                .run(gpu, [key], |_, &time| spend(math, gpu, Null, time))
                .unwrap()
        };
        tune(1);
        let (_, calls) = driver.calls_of(|| tune(2));
        assert!(
            !calls
                .iter()
                .any(|it| it.starts_with("cuModule") || *it == "cuCtxSynchronize")
        );
        let state = driver.state();
        let holds = state
            .launches()
            .into_iter()
            .filter(|it| it.kernel == "cudakit_hold");
        assert_eq!(holds.count(), state.count("cuEventElapsedTime"));
    });
}
