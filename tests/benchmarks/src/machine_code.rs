//! Builds each cubin of a bundle again with plain nvcc, and compares the machine code.

use std::{collections::BTreeMap, fs, path::Path, process::Command, sync::Mutex, thread};

use cudakit::ArtifactKind;
use cudakit_core::bundle::{Area, Artifact, Folder};
use object::{Object, ObjectSection};

use crate::{
    Result,
    consumer::{FLAGS, toolkit},
    measure::{self, Time},
    verdict,
};

/// Returns the time that plain nvcc took. It is an error if any code differs.
pub fn compare(root: &Path, bundle: &Folder) -> Result<Time> {
    let areas = bundle.manifest().areas.iter();
    let cubins: Vec<(&Area, &Artifact)> = areas
        .flat_map(|area| area.artifacts.iter().map(move |artifact| (area, artifact)))
        .filter(|(_, artifact)| artifact.kind == ArtifactKind::Cubin)
        .collect();
    let folder = tempfile::tempdir()?;
    let path =
        |area: &Area, cubin: &Artifact| folder.path().join(format!("{}.{}", area.name, cubin.arch));

    let queue = Mutex::new(cubins.iter());
    let work = || -> Result {
        let next = || queue.lock().expect("no worker panics").next();
        std::iter::from_fn(next).try_for_each(|(area, cubin)| {
            let mut nvcc = Command::new(toolkit().join("bin/nvcc"));
            nvcc.current_dir(root)
                .arg("-cubin")
                .arg(format!("-arch={}", cubin.arch))
                .args(FLAGS);
            measure::output(
                nvcc.arg(&area.origin.source)
                    .arg("-o")
                    .arg(path(area, cubin)),
            )
            .map(drop)
        })
    };
    let time = measure::timed(|| {
        thread::scope(|scope| {
            let workers: Vec<_> = (0..measure::cores()).map(|_| scope.spawn(work)).collect();
            workers
                .into_iter()
                .try_for_each(|worker| worker.join().expect("no worker panics"))
        })
    })?;

    let mut sections = 0;
    for (area, cubin) in &cubins {
        let (ours, plain) = (
            code(&bundle.read(*cubin)?)?,
            code(&fs::read(path(area, cubin))?)?,
        );
        if ours != plain || ours.is_empty() {
            return Err(format!("the {cubin} of {} differs from plain nvcc's", area.name).into());
        }
        sections += ours.len();
    }
    let measure =
        format!("cubins whose {sections} sections of code and constants equal plain nvcc's");
    verdict(&measure, cubins.len() as f64, 77.0..);
    Ok(time)
}

/// Each function's instructions and each constant bank, by section name.
fn code(cubin: &[u8]) -> Result<BTreeMap<String, Vec<u8>>> {
    let mut found = BTreeMap::new();
    for section in object::File::parse(cubin)?.sections() {
        let name = section.name()?;
        if name.starts_with(".text") || name.starts_with(".nv.constant") {
            found.insert(name.to_owned(), section.data()?.to_vec());
        }
    }
    Ok(found)
}
