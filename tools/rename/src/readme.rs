//! Rewrites the README, which tells users to take cudakit from git, for the published packages.

use crate::names::Names;

/// Marks a paragraph that holds only for git: it explains the placeholder in `git = "URL"`.
const PLACEHOLDER: &str = "`URL`";

/// Makes the dependency lines and `cargo install` name the published packages.
pub fn rename(readme: &str, names: &Names) -> String {
    let (key, flag) = match &names.registry {
        Some(it) => (format!(", registry = {it:?}"), format!("--registry {it} ")),
        None => Default::default(),
    };
    let command = flag + names.of("cudakit-build").unwrap_or_default();
    let mut text = readme.replace("--git URL cudakit-build", &command);
    for (old, new) in names.pairs() {
        let version = &names.version;
        text = text.replace(
            &format!("{old} = {{ git = \"URL\""),
            &format!("{old} = {{ package = {new:?}, version = {version:?}{key}"),
        );
    }
    let note = format!(
        "Only the packages have other names: code says `cudakit::` and `cudakit_build::`.\n\
         `cargo install {command} --features cli` installs the command `cargo cudakit`."
    );
    let paragraphs = text.split("\n\n");
    Vec::from_iter(paragraphs.map(|it| if it.contains(PLACEHOLDER) { &note } else { it }))
        .join("\n\n")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::checkout::Checkout;

    const README: &str = r#"cudakit = { git = "URL", features = ["jit"] }
cudakit-build = { git = "URL" }
cargo install --git URL cudakit-build --features cli

`URL` is this repository's.
A path works too.

A bundle comes from any URL.
"#;

    fn renamed(registry: Option<&str>) -> String {
        let names = Names::new(
            &Checkout::open().unwrap(),
            "kit".into(),
            registry.map(Into::into),
        )
        .unwrap();
        rename(README, &names).replace(&names.version, "VERSION")
    }

    #[test]
    fn only_what_is_said_of_git_changes() {
        let expected = r#"cudakit = { package = "kit", version = "VERSION", features = ["jit"] }
cudakit-build = { package = "kit-build", version = "VERSION" }
cargo install kit-build --features cli

Only the packages have other names: code says `cudakit::` and `cudakit_build::`.
`cargo install kit-build --features cli` installs the command `cargo cudakit`.

A bundle comes from any URL.
"#;
        assert_eq!(renamed(None), expected);
    }

    #[test]
    fn each_line_names_a_private_registry() {
        let text = renamed(Some("ours"));
        assert_eq!(text.matches(r#""VERSION", registry = "ours""#).count(), 2);
        assert_eq!(text.matches("install --registry ours kit-build").count(), 2);
    }
}
