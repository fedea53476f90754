//! Reads `cudakit.toml`.

use std::{collections::btree_map::Entry, io, path::Path};

use cudakit_core::bundle::parse_toml;

use super::{
    ArchList, AreaConfig, Common, Component, Condition, Config, ConfigError, Headers, Location,
    Options, Pin, Problem, Profile, Resource, RustConfig, Source, ToolkitConfig, Url, check_name,
    parse_min_arch, parse_sha256,
    value::{self, Value},
};
use crate::{
    error::{self, IoContext},
    support::{env::Env, limits::MAX_CONFIG},
};

pub(crate) const FILE_NAME: &str = "cudakit.toml";

const TOP_KEYS: &[&str] = &[
    "archs",
    "keep-archs",
    "sources",
    "exclude",
    "compress",
    "incremental",
    "prebuilt",
    "prebuilt-url",
    "profile",
    "feature",
    "toolkit",
    "rust",
    "area",
];
const AREA_KEYS: &[&str] = &[
    "source",
    "crate",
    "command",
    "archs",
    "min-arch",
    "required-features",
    "features",
    "rustflags",
    "inputs",
    "output",
    "directory",
    "contracts",
    "export",
];
const COMMON_KEYS: &[&str] = &[
    "include",
    "headers",
    "defines",
    "flags",
    "arch",
    "host-code",
    "lower-isa",
    "check-shared-addresses",
    "budget",
];

type Result<T> = std::result::Result<T, ConfigError>;

/// The settings of the package in `root`, which need not have a file.
pub(crate) fn read(root: &Path, env: &Env) -> error::Result<Config> {
    let path = root.join(FILE_NAME);
    match MAX_CONFIG.read_file(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            env.watch_absent(&path);
            Ok(Config::default())
        }
        result => {
            env.watch(&path);
            Ok(from_bytes(result.cannot("read", &path)?)?)
        }
    }
}

/// The settings in the content of a file.
pub(crate) fn from_bytes(bytes: Vec<u8>) -> Result<Config> {
    parse(&decode(bytes).map_err(|problem| problem.at(FILE_NAME))?)
}

/// Takes UTF-8, or the UTF-16 that PowerShell's `>` writes.
fn decode(bytes: Vec<u8>) -> std::result::Result<String, Problem> {
    let utf_16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        let units: Vec<_> = rest.as_chunks().0.iter().copied().map(unit).collect();
        String::from_utf16(&units).ok()
    };
    let text = match bytes.as_slice() {
        [0xff, 0xfe, rest @ ..] => utf_16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf_16(rest, u16::from_be_bytes),
        _ => String::from_utf8(bytes).ok(),
    };
    text.ok_or(Problem::Encoding)
}

fn parse(text: &str) -> Result<Config> {
    let table = parse_toml(text).map_err(|error| {
        let before = error.span().and_then(|span| text.get(..span.start));
        let problem = before.and_then(|it| look_alike(text, it.len()));
        problem
            .unwrap_or(Problem::Syntax(error.message().into()))
            .at(before.map_or(FILE_NAME.into(), value::place))
    })?;
    settings(value::entries(table.get_ref(), text), true)
}

/// Reads the keys at the top of the file, or those of a profile or a feature, which are the same.
fn settings(values: Vec<Value>, is_top: bool) -> Result<Config> {
    let mut config = Config::default();
    for value in values {
        match value.key {
            "profile" | "feature" if !is_top => {
                value.check(Err(Problem::NestedVariant(value.key.into())))?
            }
            "profile" | "feature" => {
                for table in value.table()? {
                    let condition = match (value.key, table.key) {
                        ("feature", name) => Condition::Feature(name.into()),
                        (_, "dev") => Condition::Profile(Profile::Dev),
                        (_, "release") => Condition::Profile(Profile::Release),
                        (_, name) => table.check(Err(Problem::Profile(name.into())))?,
                    };
                    let settings = settings(table.table()?, false)?;
                    config.variants.push((condition, settings));
                }
            }
            "prebuilt-url" => config.prebuilt_url = Some(url(&value)?),
            "archs" => config.archs = Some(archs(&value)?),
            "keep-archs" => config.keep_archs = Some(archs(&value)?),
            "sources" => config.sources = Some(locations(&value)?),
            "exclude" => config.exclude = locations(&value)?,
            "compress" => config.compress = Some(value.boolean()?),
            "incremental" => config.incremental = Some(value.boolean()?),
            "prebuilt" => config.prebuilt = Some(value.string()?.replace('\\', "/").into()),
            "toolkit" => config.toolkit = toolkit(&value)?,
            "rust" => config.rust = rust(&value)?,
            "area" => {
                for table in value.table()? {
                    let name = table.check(check_name(table.key))?;
                    match config.areas.entry(name) {
                        Entry::Vacant(entry) => _ = entry.insert(area(&table)?),
                        Entry::Occupied(entry) => {
                            table.check(Err(Problem::SecondTable(entry.key().clone())))?
                        }
                    }
                }
            }
            _ => common(&value, &mut config.common, TOP_KEYS)?,
        }
    }
    Ok(config)
}

/// Blames a syntax error at `offset` on what a word processor or a web page put into its line.
fn look_alike(text: &str, offset: usize) -> Option<Problem> {
    let start = text[..offset].rfind('\n').map_or(0, |at| at + 1);
    text[start..]
        .lines()
        .next()?
        .chars()
        .find_map(|found| match found {
            '“' | '”' | '‘' | '’' => Some(Problem::LookAlike("a curly quote", "\"")),
            _ if found.is_whitespace() && !found.is_ascii() => {
                Some(Problem::LookAlike("a special space", " "))
            }
            _ => None,
        })
}

fn toolkit(table: &Value) -> Result<ToolkitConfig> {
    let mut toolkit = ToolkitConfig::default();
    for value in table.table()? {
        match value.key {
            "version" => toolkit.version = Some(value.check(Pin::parse(&value.word()?))?),
            "fetch" => toolkit.fetch = Some(value.boolean()?),
            "host-compiler" => toolkit.host_compiler = Some(value.string()?.into()),
            "components" => {
                for item in value.items() {
                    let component = item.check(Component::named(item.string()?))?;
                    toolkit.components.push(component);
                }
            }
            _ => unknown_in_table(
                &value,
                &[&["version", "fetch", "components", "host-compiler"]],
            )?,
        }
    }
    Ok(toolkit)
}

fn rust(table: &Value) -> Result<RustConfig> {
    let mut rust = RustConfig::default();
    for value in table.table()? {
        match value.key {
            "toolchain" => rust.toolchain = Some(value.word()?),
            "bootstrap" => rust.bootstrap = Some(value.boolean()?),
            _ => unknown_in_table(&value, &[&["toolchain", "bootstrap"]])?,
        }
    }
    Ok(rust)
}

fn area(table: &Value) -> Result<AreaConfig> {
    let mut area = AreaConfig::default();
    for value in table.table()? {
        match value.key {
            "source" | "crate" | "command" if area.source.is_some() => {
                value.check(Err(Problem::SecondSource))?
            }
            "source" => area.source = Some(Source::Files(locations(&value)?)),
            "crate" => area.source = Some(Source::Crate(Location::typed(value.string()?))),
            "command" => area.source = Some(Source::Command(value.arguments()?)),
            "features" => area.features = texts(&value)?,
            "rustflags" => area.rustflags = value.arguments()?,
            "inputs" => area.inputs = locations(&value)?,
            "output" => area.output = Some(Location::typed(value.string()?)),
            "directory" => area.directory = Some(Location::typed(value.string()?)),
            "archs" => area.archs = Some(archs(&value)?),
            "min-arch" => area.min_arch = Some(value.check(parse_min_arch(&value.word()?))?),
            "required-features" => area.required_features = texts(&value)?,
            "contracts" => {
                for entry in value.table()? {
                    let lines = texts(&entry)?.join(" ");
                    entry.check(area.annotations.contract(entry.key, &lines, entry.place()))?;
                }
            }
            "export" => {
                for item in value.items() {
                    item.check(area.annotations.export(item.string()?, item.place()))?;
                }
            }
            _ => common(&value, &mut area.common, AREA_KEYS)?,
        }
    }
    Ok(area)
}

/// Reads a key that the top of the file and the areas share. `own` are the table's other keys.
fn common(value: &Value, common: &mut Common, own: &'static [&'static str]) -> Result<()> {
    match value.key {
        "include" => common.include = locations(value)?,
        "headers" => {
            for entry in value.table()? {
                let name = entry.check(check_name(entry.key))?;
                if common.headers.iter().any(|it| it.0 == name) {
                    return entry.check(Err(Problem::SecondLibrary(name)));
                }
                common.headers.push((name, headers(&entry)?));
            }
        }
        "defines" => defines(value, &mut common.options)?,
        "flags" => flags(value, &mut common.options)?,
        "host-code" => common.host_code = Some(value.boolean()?),
        "lower-isa" => common.lower_isa = Some(value.boolean()?),
        "check-shared-addresses" => common.check_shared_addresses = Some(value.boolean()?),
        "arch" if value.is_table() => {
            for table in value.table()? {
                let options = common
                    .per_arch
                    .entry(table.check(table.key.parse())?)
                    .or_default();
                for value in table.table()? {
                    match value.key {
                        "defines" => defines(&value, options)?,
                        "flags" => flags(&value, options)?,
                        _ => unknown_in_table(&value, &[&["defines", "flags"]])?,
                    }
                }
            }
        }
        "arch" => value.unknown(&[own])?,
        "budget" => {
            for value in value.table()? {
                match Resource::ALL.into_iter().find(|it| it.key() == value.key) {
                    Some(resource) => _ = common.budget.insert(resource, value.count()?),
                    None => unknown_in_table(&value, &[&Resource::ALL.map(Resource::key)])?,
                }
            }
        }
        _ => unknown_in_table(value, &[own, COMMON_KEYS])?,
    }
    Ok(())
}

/// Takes `cutlass = "3.5.0"`, or a table that names an archive.
fn headers(entry: &Value) -> Result<Headers> {
    let no_archive = || entry.check(Err(Problem::NoArchive(entry.key.into())));
    match entry.key {
        _ if entry.is_table() => {}
        Headers::CUTLASS => return entry.check(Headers::cutlass(&entry.word()?)),
        key if is_top_key(key) => {
            return entry.check(Err(Problem::MisplacedKey { key: key.into() }));
        }
        _ => return no_archive(),
    }
    let (mut address, mut sha256, mut include) = (None, None, Vec::new());
    for value in entry.table()? {
        match value.key {
            "url" => address = Some(url(&value)?),
            "sha256" => sha256 = Some(value.check(parse_sha256(value.string()?))?),
            "include" => include = texts(&value)?,
            _ => unknown_in_table(&value, &[&["url", "sha256", "include"]])?,
        }
    }
    match address.zip(sha256) {
        Some((url, sha256)) => entry.check(Headers::archive(url, sha256, &include)),
        None => no_archive(),
    }
}

fn url(value: &Value) -> Result<Url> {
    value.check(Url::parse(value.string()?))
}

/// A line added at the end of the file lands in its last table, so say when that is the cause.
fn unknown_in_table(value: &Value, known: &[&[&'static str]]) -> Result<()> {
    let is_near = known
        .concat()
        .iter()
        .any(|key| value.key.strip_suffix('s') == Some(key));
    match !is_near && is_top_key(value.key) {
        true => value.check(Err(Problem::MisplacedKey {
            key: value.key.into(),
        })),
        false => value.unknown(known),
    }
}

fn is_top_key(key: &str) -> bool {
    TOP_KEYS.contains(&key) || COMMON_KEYS.contains(&key)
}

fn archs(value: &Value) -> Result<ArchList> {
    let mut list = ArchList::default();
    for item in value.items() {
        list.extend(item.check(ArchList::parse(&item.word()?))?.iter());
    }
    value.check(if list.is_empty() {
        Err(Problem::NoArchs)
    } else {
        Ok(list)
    })
}

fn texts(value: &Value) -> Result<Vec<String>> {
    value
        .items()
        .iter()
        .map(|item| item.string().map(Into::into))
        .collect()
}

fn locations(value: &Value) -> Result<Vec<Location>> {
    value
        .items()
        .iter()
        .map(|item| item.string().map(Location::typed))
        .collect()
}

/// Takes `{ TILE = 64 }` or `["TILE=64", "FAST"]`.
fn defines(value: &Value, options: &mut Options) -> Result<()> {
    if value.is_table() {
        let define = |entry: &Value| entry.check(options.define(entry.key, &entry.macro_value()?));
        return value.table()?.iter().try_for_each(define);
    }
    value.items().iter().try_for_each(|item| {
        let text = item.string()?;
        let (name, value) = text.split_once('=').unwrap_or((text, "1"));
        item.check(options.define(name, value))
    })
}

fn flags(value: &Value, options: &mut Options) -> Result<()> {
    value
        .items()
        .iter()
        .try_for_each(|item| item.check(options.flag(&item.word()?)))
}

impl Resource {
    const ALL: [Self; 4] = [
        Self::Registers,
        Self::SharedMemory,
        Self::Stack,
        Self::Spills,
    ];

    /// Its key under `[budget]`.
    pub(crate) fn key(self) -> &'static str {
        match self {
            Self::Registers => "registers",
            Self::SharedMemory => "shared-memory",
            Self::Stack => "stack",
            Self::Spills => "spills",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FULL: &str = r#"archs = [80, 8.9, "sm_90a"] # comment
sources = ["kernels/**/*.cu"]
exclude = "kernels/experimental/**"
include = ["kernels/include", "$DEP_CUTLASS_INCLUDE"]
defines = { TILE = 0x40, FAST = true, SCALE = 1.50, TYPE = "half" }
flags = ["-std=c++17"]

[toolkit]
version = 13.10
fetch = true

[arch.sm_90a]
defines = ["TILE=128", "HOPPER"]

[area.my-attention]
min-arch = 80
required-features = ["flash"]
budget = { registers = 128, spills = 0 }
"#;

    fn error(text: &str) -> String {
        parse(text).unwrap_err().to_string()
    }

    #[test]
    fn deep_tables_fit_the_stack_of_a_thread() {
        let open = format!("{{ {} = ", ["a"; 70].join("."));
        let error = error(&format!("area = {}1{}", open.repeat(70), "}".repeat(70)));
        assert!(error.ends_with("nested past the limit of 32"), "{error}");
    }

    #[test]
    fn values_keep_the_meaning_that_was_typed() {
        let config = parse(FULL).unwrap();
        assert_eq!(config.archs.unwrap().names(), ["sm_80", "sm_89", "sm_90a"]);
        assert_eq!(config.toolkit.version.unwrap().to_string(), "13.10");
        let defines: Vec<_> = config.common.options.defines.into_values().collect();
        assert_eq!(defines, ["1", "1.50", "64", "half"]);
        assert_eq!(
            config.common.per_arch[&"90a".parse().unwrap()].defines["HOPPER"],
            "1"
        );
        assert_eq!(
            config.areas["my_attention"].common.budget[&Resource::Registers],
            128
        );
    }

    #[test]
    fn a_file_saved_on_windows_reads_like_a_clean_one() {
        let windows = format!(
            "\u{feff}{}",
            FULL.replace('\n', "\r\n").replace("s/", r"s\\")
        );
        let utf_16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [windows.into_bytes(), utf_16] {
            assert_eq!(from_bytes(bytes).unwrap(), parse(FULL).unwrap());
        }
    }

    #[test]
    fn an_unknown_key_gives_its_line_and_the_nearest_known_one() {
        assert_eq!(
            error("\n[area.a]\nmin_arch = 80"),
            "cudakit.toml, line 3: unknown key `min_arch`; the nearest known key is `min-arch`"
        );
        assert!(error("arch = ['80']").ends_with("the nearest known key is `archs`"));
        assert!(error("[area.a]\nsources = 'a.cu'").ends_with("is `source`"));
    }

    #[test]
    fn a_key_that_slipped_into_a_table_is_sent_back_up() {
        assert!(error("[toolkit]\narchs = [80]").contains("line 2: `archs` belongs above"));
    }

    #[test]
    fn two_spellings_of_one_area_do_not_hide_each_other() {
        let text = "[area.a-b]\nsource = 'x.cu'\n[area.a_b]\nsource = 'y.cu'";
        assert!(error(text).contains("line 3: the area `a_b` has a table already"));
    }

    #[test]
    fn two_spellings_of_one_library_of_headers_are_refused() {
        let archive = format!("{{ url = 'file:///a.tar', sha256 = '{}' }}", "0".repeat(64));
        let text = format!("[headers]\na-b = {archive}\na_b = {archive}");
        assert!(error(&text).contains("line 3: `headers.a_b` is given twice"));
    }

    #[test]
    fn a_bad_value_gives_its_own_line() {
        assert!(error("archs = [\n80,\n'ampere']").contains("line 3: `ampere` is not"));
        assert!(error("archs =\u{a0}[80]").contains("line 1: there is a special space"));
        assert!(error("\narchs = [“sm_80”]").contains("line 2: there is a curly quote"));
        assert!(error("compress = 'no'").contains("`compress` takes `true` or `false`"));
        assert!(error("\nflags = [").starts_with("cudakit.toml, line 2"));
    }
}
