//! Choices that are saved, shared and embedded.

use std::{fs, thread};

use cudakit::{ArtifactHash, Error, Gpu, Null, Tuner};
use cudakit_stand_in::Machine;
use tempfile::tempdir;

use super::{candidates, open, spend};
use crate::{areas::Math, assert_matches, assert_says};

const FIXTURE: &str = include_str!("../../../../fixtures/tuning-1/tuning.toml");

fn tune(tuner: &Tuner, both @ (gpu, math): &(Gpu, Math), key: usize) -> Result<i32, Error> {
    let times = candidates(tuner, both, &[700, 600]);
    times
        .run(gpu, [key], |_, &time| spend(math, gpu, Null, time))
        .copied()
}

#[test]
fn a_choice_holds_until_the_kernels_the_candidates_or_the_gpu_change() {
    Machine::new().devices([90, 90, 80]).run(|driver| {
        let (both, folder) = (open(driver), tempdir().unwrap());
        let path = folder.path().join("new/tuning.toml");
        let tuner = Tuner::open(&path).unwrap();
        assert!(!path.exists());
        tune(&tuner, &both, usize::MAX).unwrap();

        let embedded = Tuner::new().embed(&fs::read_to_string(&path).unwrap());
        for tuner in [Tuner::open(&path).unwrap(), embedded.unwrap()] {
            let known = |name, device, hash, times: &[i32]| {
                let gpu = Gpu::open(device).unwrap();
                let times = tuner
                    .candidates(name, &gpu, [hash], times.to_vec())
                    .unwrap();
                times.known([usize::MAX]).copied()
            };
            let hash = both.1.artifact().hash();
            assert_eq!(known("spend", 0, hash, &[600, 700]), Some(600));
            assert_eq!(known("other", 0, hash, &[700, 600]), None);
            assert_eq!(known("spend", 2, hash, &[700, 600]), None);
            assert_eq!(
                known("spend", 0, ArtifactHash::from_bytes([1; 32]), &[700, 600]),
                None
            );
            assert_eq!(known("spend", 0, hash, &[700, 600, 500]), None);
        }
    });
}

#[test]
fn tuners_that_share_a_file_lose_nothing_and_agree() {
    Machine::new().run(|driver| {
        let (both, folder) = (&open(driver), tempdir().unwrap());
        let path = folder.path().join("tuning.toml");
        fs::write(&path, "\u{feff}# Mine.").unwrap();
        // A file's lock belongs to whoever opened it, so threads exclude each other as processes do.
        let tuners = [1, 2, 3, 4].map(|own| (own, Tuner::open(&path).unwrap()));
        let shared = thread::scope(|scope| {
            let threads = tuners.map(|(own, tuner)| {
                scope.spawn(move || {
                    [0, own, 10 * own].map(|key| tune(&tuner, both, key).unwrap())[0]
                })
            });
            threads.map(|it| it.join().unwrap())
        });

        let text = fs::read_to_string(&path).unwrap();
        assert!(text.starts_with("\u{feff}# Mine.\n"));
        assert_eq!(text.matches("[[choice]]").count(), 9);
        let times = candidates(&Tuner::open(&path).unwrap(), both, &[700, 600]);
        assert_eq!(shared.map(Some), [times.known([0]).copied(); 4]);
        assert!(
            [1, 2, 3, 4, 10, 20, 30, 40]
                .iter()
                .all(|&key| times.known([key]).is_some())
        );
    });
}

#[test]
fn a_choice_that_was_saved_after_the_file_was_opened_is_not_made_again() {
    Machine::new().run(|driver| {
        let (both, folder) = (open(driver), tempdir().unwrap());
        let [early, late] =
            [(); 2].map(|()| Tuner::open(folder.path().join("tuning.toml")).unwrap());
        tune(&early, &both, 1).unwrap();
        let (best, calls) = driver.calls_of(|| tune(&late, &both, 1));
        assert_eq!(best.unwrap(), 600);
        assert_eq!(calls.iter().filter(|it| it.contains("Launch")).count(), 1);
    });
}

#[test]
fn a_damaged_file_is_an_error_and_is_left_alone() {
    Machine::new().run(|driver| {
        let (both, folder) = (open(driver), tempdir().unwrap());
        let path = folder.path().join("tuning.toml");
        let tuner = Tuner::open(&path).unwrap();
        let cut = &FIXTURE.as_bytes()[..FIXTURE.len() - 9];
        let large = vec![b'\n'; (16 << 20) + 1];
        for (bytes, words) in [
            (cut, "line"),
            (b"format = 2", "format 2"),
            (b"\xff\xfe", "UTF-8"),
            (&large, "16 MiB"),
        ] {
            fs::write(&path, bytes).unwrap();
            for error in [
                Tuner::open(&path).unwrap_err(),
                tune(&tuner, &both, 1).unwrap_err(),
            ] {
                assert_matches!(error, Error::TuningFile { .. });
                assert_says(error, &[path.to_str().unwrap(), words]);
            }
            assert!(fs::read(&path).unwrap() == bytes);
        }
        assert_says(
            Tuner::open(folder.path()).unwrap_err(),
            &["not a regular file"],
        );
    });
}

#[test]
fn a_choice_that_cannot_be_saved_is_an_error_once() {
    Machine::new().run(|driver| {
        let (both, folder) = (open(driver), tempdir().unwrap());
        // Either way the file reads as absent, and its folder cannot be made.
        let parent = folder.path().join("parent");
        #[cfg(unix)]
        std::os::unix::fs::symlink("gone", &parent).unwrap();
        #[cfg(windows)]
        fs::write(&parent, "").unwrap();
        let tuner = Tuner::open(parent.join("tuning.toml")).unwrap();
        assert_says(
            tune(&tuner, &both, 1).unwrap_err(),
            &["cannot write the tuning file"],
        );
        assert_eq!(tune(&tuner, &both, 1).unwrap(), 600);
    });
}

#[test]
fn a_file_of_format_1_opens_whole() {
    Machine::new().run(|_| {
        let (gpu, tuner) = (Gpu::open(0).unwrap(), Tuner::new().embed(FIXTURE).unwrap());
        assert_says(format!("{tuner:?}"), &["choices: 4"]);
        let blocks = tuner
            .candidates(
                "scale",
                &gpu,
                [ArtifactHash::from_bytes([0xab; 32])],
                [64, 256, 1024],
            )
            .unwrap();
        assert_eq!(
            [blocks.known([1024]), blocks.known([usize::MAX, 2])],
            [Some(&64), Some(&1024)]
        );
    });
}
