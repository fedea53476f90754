use std::{fs, path::Path};

use proptest::{
    prelude::*,
    sample::Index,
    test_runner::{RngSeed, TestRunner},
};

use super::TARGETS;

/// Replaces a few bytes of a file by a mark, or by a piece from elsewhere in it.
fn edit() -> impl Strategy<Value = (Index, usize, Option<String>, Index, usize)> {
    let mark = prop::option::of("[]\\[{}()<>\"'/*;:,.=#_ \n09é-]");
    (
        any::<Index>(),
        0..6_usize,
        mark,
        any::<Index>(),
        0..24_usize,
    )
}

#[test]
fn each_parser_keeps_its_promises_on_damaged_files() {
    for (name, target) in TARGETS {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/seeds");
        let files = fs::read_dir(folder.join(name)).unwrap();
        let mut seeds = Vec::from_iter(files.map(|it| fs::read(it.unwrap().path()).unwrap()));
        seeds.sort();
        // Some seeds are what fuzzing has found.
        seeds.iter().for_each(|seed| target(seed));

        let mut runner = TestRunner::new(ProptestConfig {
            cases: 128,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        });
        let cases = (0..seeds.len(), prop::collection::vec(edit(), 1..4));
        let outcome = runner.run(&cases, |(seed, edits)| {
            let mut bytes = seeds[seed].clone();
            for (at, cut, mark, from, length) in edits {
                let (at, from) = (at.index(bytes.len() + 1), from.index(bytes.len() + 1));
                let piece = Vec::from_iter(bytes[from..].iter().copied().take(length));
                let end = bytes.len().min(at + cut);
                bytes.splice(at..end, mark.map_or(piece, String::into_bytes));
            }
            target(&bytes);
            Ok(())
        });
        outcome.unwrap_or_else(|error| panic!("{name}: {error}"));
    }
}
