//! The edit loop on candle's kernels for sm_90, under Cargo: one small kernel of quantized.cu is edited.

use std::{fs, path::Path};

use crate::{
    Result,
    consumer::{Consumer, Run, Tool},
    corpus, measure, verdict,
};

/// A line of the kernel `quantize_q8_1`.
const LINE: &str = "    const float d = amax / 127;\n    const int8_t q =";

pub fn run(shared: &Path) -> Result {
    let sources = corpus::download(shared)?;
    let original = fs::read_to_string(sources.join("quantized.cu"))?;
    let edited =
        |consumer: &Consumer, what: &str, divisor: u32, incremental: &str| -> Result<Run> {
            let text = original.replacen(LINE, &LINE.replace("127", &divisor.to_string()), 1);
            fs::write(consumer.root.join("kernels/quantized.cu"), text)?;
            let variables = [
                ("CUDAKIT_ARCHS", "90"),
                ("CUDAKIT_INCREMENTAL", incremental),
            ];
            let mut cargo = consumer.cargo("build");
            cargo.env("CUDAKIT_CACHE_DIR", shared.join("edit-cache"));
            consumer.build(what, cargo.envs(variables))
        };

    let ours = corpus::checkout(shared, &sources, "edited", Tool::Cudakit)?;
    let cold = edited(&ours, "cold", 126, "1")?;
    let first = edited(&ours, "the first edit", 125, "1")?;
    let later = (120..125).map(|divisor| edited(&ours, "a later edit", divisor, "1"));
    let later: Vec<_> = later.collect::<Result<_>>()?;
    println!(
        "{}",
        fs::read_to_string(cold.out_dir.join("cudakit.timings.txt"))?
    );
    let step = measure::median(later.iter().map(|it| it.step.wall).collect());
    let cargo = measure::median(later.iter().map(|it| it.whole.wall).collect());
    let whole = edited(&ours, "an edit, not incrementally", 119, "0")?
        .step
        .wall;

    let theirs = corpus::checkout(shared, &sources, "edited-cudaforge", Tool::Cudaforge)?;
    edited(&theirs, "cold", 126, "")?;
    let cudaforge = edited(&theirs, "an edit", 125, "")?.step.wall;

    verdict(
        "a later edit, times faster than whole",
        whole / step,
        12.0..,
    );
    verdict("the same, than cudaforge", cudaforge / step, 10.0..);
    verdict("its cargo build, than cold", cold.whole.wall / cargo, 8.0..);
    verdict("the first edit, than whole", whole / first.step.wall, 3.0..);
    Ok(())
}
