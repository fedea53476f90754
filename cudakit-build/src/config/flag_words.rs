//! Flags as the programs behind nvcc get them, however they were nested and quoted.

/// Short options of the preprocessor that may be joined to their value, the longest first.
const JOINED: [&str; 8] = [
    "idirafter",
    "isystem",
    "include",
    "imacros",
    "MF",
    "I",
    "D",
    "B",
];

/// The words of `flag`. `-Xcompiler=-Wp,"-a=b"` has `-Xcompiler`, `-Wp`, `-a` and `b`.
pub(super) fn flag_words(flag: &str) -> Vec<String> {
    let is_quoting = |it| it == '"' || it == '\'' || (it == '\\' && cfg!(unix));
    let plain = flag.replace(is_quoting, "");
    let words = plain.split(['=', ',', ' ']).filter(|it| !it.is_empty());
    words.map(Into::into).collect()
}

/// Each value in `flags`, after the name of the option that it belongs to.
pub(crate) fn flag_values(flags: &[String]) -> Vec<(String, String)> {
    let (mut values, mut option) = (Vec::new(), String::new());
    for word in flags.iter().flat_map(|flag| flag_words(flag)) {
        let name = word.trim_start_matches('-');
        if name == word {
            values.push((option.clone(), word));
        } else if !name.starts_with('X') && name != "Wp" {
            let joined = JOINED
                .iter()
                .find_map(|it| Some((*it, name.strip_prefix(it)?)));
            let joined = joined.filter(|(_, value)| !value.is_empty() && !value.starts_with('-'));
            option = joined.map_or(name, |it| it.0).into();
            values.extend(joined.map(|(_, value)| (option.clone(), value.into())));
        }
    }
    values
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_value_is_found_with_its_option_at_any_depth() {
        let flags = "-O3 -Xcompiler=-isystem/a,-include -Xcompiler b.h --include-path /c,/d -Xptxas=--e='/f'";
        let flags = Vec::from_iter(flags.split(' ').map(String::from));
        let values = super::flag_values(&flags).into_iter();
        assert_eq!(
            Vec::from_iter(values.map(|(option, value)| format!("{option} {value}"))),
            [
                "isystem /a",
                "include b.h",
                "include-path /c",
                "include-path /d",
                "e /f"
            ]
        );
    }
}
