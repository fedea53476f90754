//! The text of a tuning file. [`Tuner::open`](super::Tuner::open) describes it.

use std::collections::BTreeMap;

use cudakit_core::bundle::parse_toml;
use serde::Deserialize;
use toml::{Table, Value, de::Deserializer};

use crate::{error::Error, identity::Identity};

const FORMAT: i64 = 1;

/// What a new file starts with.
const HEADER: &str = "\
# The fastest candidates that cudakit's Tuner has found. Delete a choice to have it made again.
format = 1
";

/// For each question, the index of the best of its candidates.
pub(super) type Choices = BTreeMap<Question, usize>;

/// All that a choice depends on, but for its key.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Topic {
    pub(super) name: String,
    /// Sorted.
    pub(super) candidates: Vec<String>,
    pub(super) identity: Identity,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Question {
    pub(super) topic: Topic,
    pub(super) key: Vec<usize>,
}

/// The readable file `text`, followed by one more choice.
pub(super) fn append(text: &str, question: &Question, best: usize) -> String {
    let line_end = match text.is_empty() || text.ends_with('\n') {
        true => "",
        false => "\n",
    };
    let header = if is_blank(text) { HEADER } else { "" };
    [text, line_end, header, &entry(question, best)].concat()
}

fn entry(Question { topic, key }: &Question, best: usize) -> String {
    // TOML's integers are signed, so the upper half of `usize` is stored as the negative numbers.
    let key = Vec::from_iter(key.iter().map(|&number| number as i64));
    format!(
        "\n[[choice]]\nname = {}\nkey = {}\nbest = {}\ncandidates = {}\nidentity = {}\n",
        Value::from(&*topic.name),
        Value::from(key),
        Value::from(&*topic.candidates[best]),
        Value::from(topic.candidates.clone()),
        Value::from(topic.identity.to_string()),
    )
}

/// Reads the text of the file that `origin` names. Of two choices for one question, the later one counts.
pub(super) fn parse(origin: &str, text: &str) -> Result<Choices, Error> {
    choices(text).map_err(|reason| Error::TuningFile {
        origin: origin.to_owned(),
        reason: reason.trim_end().to_owned(),
    })
}

/// Whether `text` has only comments, and so lacks even the `format`.
fn is_blank(text: &str) -> bool {
    let mut lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
    lines.all(|line| line.is_empty() || line.starts_with('#'))
}

fn choices(text: &str) -> Result<Choices, String> {
    let table = parse_toml(text).and_then(|it| Table::deserialize(Deserializer::from(it)));
    let mut file = Fields(table.map_err(|error| error.to_string())?);
    if file.0.is_empty() {
        return Ok(Choices::new());
    }
    let format: i64 = file.take("format")?;
    if format != FORMAT {
        return Err(format!(
            "it has format {format}, and this cudakit reads format {FORMAT}; a later one may read it"
        ));
    }
    let tables: Vec<Table> = match file.0.contains_key("choice") {
        true => file.take("choice")?,
        false => Vec::new(),
    };
    file.finish()?;
    let numbered = tables.into_iter().zip(1..);
    let read = |(table, number)| {
        choice(Fields(table)).map_err(|reason| format!("in choice {number}, {reason}"))
    };
    numbered.map(read).collect()
}

fn choice(mut fields: Fields) -> Result<(Question, usize), String> {
    let name = fields.take("name")?;
    let key: Vec<i64> = fields.take("key")?;
    let best: String = fields.take("best")?;
    let mut candidates: Vec<String> = fields.take("candidates")?;
    let identity = fields.take("identity")?;
    fields.finish()?;

    candidates.sort();
    let Ok(best) = candidates.binary_search(&best) else {
        return Err(format!(
            "`best` is {best:?}, which is not one of the `candidates`"
        ));
    };
    let topic = Topic {
        name,
        candidates,
        identity,
    };
    let key = Vec::from_iter(key.into_iter().map(|number| number as usize));
    Ok((Question { topic, key }, best))
}

/// The keys of a table that are yet to be read.
struct Fields(Table);

impl Fields {
    fn take<T: serde::de::DeserializeOwned>(&mut self, key: &str) -> Result<T, String> {
        let value = self
            .0
            .remove(key)
            .ok_or_else(|| format!("`{key}` is missing"))?;
        value
            .try_into()
            .map_err(|error| format!("`{key}` is wrong: {error}"))
    }

    fn finish(self) -> Result<(), String> {
        let unknown = self.0.keys().next();
        unknown.map_or(Ok(()), |key| Err(format!("the key {key:?} is unknown")))
    }
}

#[cfg(test)]
pub(super) mod tests {
    use proptest::{
        collection::{btree_set, vec},
        prelude::*,
        test_runner::RngSeed,
    };

    use super::*;

    const IDENTITY: &str =
        "cudakit-1;driver=1;cuda=13.0;device=H100;capability=9.0;multiprocessors=132;artifacts=";

    pub(in crate::tune) fn question(
        name: &str,
        candidates: Vec<String>,
        key: Vec<usize>,
    ) -> Question {
        let topic = Topic {
            name: name.to_owned(),
            candidates,
            identity: IDENTITY.parse().unwrap(),
        };
        Question { topic, key }
    }

    fn file() -> String {
        append(
            "",
            &question("scale", vec!["a".into(), "b".into()], vec![4]),
            1,
        )
    }

    #[test]
    fn a_file_reads_the_same_however_an_editor_saves_it() {
        let clean = choices(&file()).unwrap();
        assert_eq!(Vec::from_iter(clean.values()), [&1]);
        for saved in [
            format!("\u{feff}{}", file()),
            file().replace('\n', "\r\n"),
            file().trim_end().to_owned(),
            file().replace(r#"["a", "b"]"#, "['b', 'a',] # reordered"),
        ] {
            assert_eq!(choices(&saved).as_ref(), Ok(&clean), "{saved}");
        }
        assert_eq!(choices("\u{feff}# Nothing yet.\n"), Ok(Choices::new()));
    }

    #[test]
    fn each_kind_of_damage_is_named() {
        for (from, to, reason) in [
            ("format = 1", "format = 2", "it has format 2"),
            ("format = 1", "", "`format` is missing"),
            (
                "[[choice]]",
                "[[choices]]",
                "the key \"choices\" is unknown",
            ),
            ("[4]", "4", "in choice 1, `key` is wrong"),
            ("[4]", "[4", "line 7"),
            (
                "best = \"b\"",
                "best = \"c\"",
                "not one of the `candidates`",
            ),
            ("cudakit-1", "cudakit", "`identity` is wrong"),
        ] {
            let found = choices(&file().replace(from, to)).unwrap_err();
            assert!(found.contains(reason), "{found}");
        }
    }

    #[test]
    fn deep_nesting_is_refused() {
        let level = format!("{} = {{ ", ["a"; 60].join("."));
        let text = level.repeat(70) + &"}".repeat(70);
        assert!(choices(&text).unwrap_err().contains("nested past"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(20), ..Default::default() })]

        #[test]
        fn any_names_and_key_read_back(
            name in "(?s).*", candidates in btree_set("[\"'\\\\\n\r\0a\\]é]{0,6}", 1..4), key in vec(any::<usize>(), 0..4),
        ) {
            let best = candidates.len() - 1;
            let question = question(&name, Vec::from_iter(candidates), key);
            let text = append("", &question, best);
            prop_assert_eq!(choices(&text), Ok(Choices::from([(question, best)])));
        }
    }
}
