//! Settings by profile and by Cargo feature.

use cudakit_e2e::{Project, kernel};

use crate::{assert_says, project_with, refusal, report};

const SETTINGS: &str = "archs = 80\nprebuilt = 'prebuilt'\ndefines.V = 1001\n\
                        [feature.two-fold]\ndefines.V = 1003\nprebuilt = 'two-fold'\n\
                        [profile.dev]\ndefines.V = 1002\n";

fn package(features: &str) -> Project {
    let project = project_with(&kernel("a", "V"));
    project
        .write(
            "Cargo.toml",
            format!("[package]\nname = 'p'\n[features]\n{features}"),
        )
        .write("cudakit.toml", SETTINGS);
    project
}

#[test]
fn the_command_and_the_build_script_see_the_same_tables_and_a_bundle_is_matched_against_them() {
    let mut project = package("default = ['fast']\nfast = ['two-fold']\ntwo-fold = []");
    report(&project, "build --out two-fold");
    report(&project, "build --out prebuilt --no-default-features");
    report(
        &project,
        "verify two-fold --no-default-features -F p/fast --profile dev",
    );
    assert_says(
        &refusal(&project, "verify two-fold --no-default-features"),
        &["V=1003"],
    );

    project
        .set("CUDAKIT_TOOLKIT", "none")
        .set("PROFILE", "release");
    assert!(project.build().stores("a", 1001));
    let said = project.set("PROFILE", "debug").fail();
    assert_says(&said, &["[\"V=1002\"]", "`--profile`"]);
    let outcome = project.set("CARGO_FEATURE_TWO_FOLD", "1").build();
    assert!(outcome.stores("a", 1003) && outcome.warnings().is_empty());
}

#[test]
fn a_name_that_can_never_apply_is_pointed_out() {
    let project = package("twofold = []");
    let outcome = project.build();
    assert!(outcome.stores("a", 1002));
    assert_says(
        outcome.warnings()[0],
        &["Cargo.toml has no feature `two-fold`"],
    );
    assert_says(
        &refusal(&project, "matrix -F single"),
        &["no feature \"single\""],
    );
    for (settings, said) in [
        ("[profile.debug]", "there is no `[profile.debug]`"),
        ("[feature.a.profile.dev]", "`profile` cannot be used within"),
        ("[features.a]", "the nearest known key is `feature`"),
        ("[feature.off]\nflag = '-O3'", "line 2: unknown key `flag`"),
    ] {
        assert_says(&project.write("cudakit.toml", settings).fail(), &[said]);
    }
}
