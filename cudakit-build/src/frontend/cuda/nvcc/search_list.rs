//! Reads the include search list that GCC and Clang print for `-v`.

/// Splits the preprocessor's messages into the folders that it searches and all the rest.
///
/// It does not say where a folder that does not exist would come, so those are put first.
pub(crate) fn split(messages: &str) -> (Vec<String>, String) {
    let (mut folders, mut rest) = (Vec::new(), String::new());
    let mut is_in_list = false;
    for line in messages.lines() {
        if let Some(missing) = line.strip_prefix("ignoring nonexistent directory ") {
            folders.push(missing.trim_matches('"').into());
        } else if line.starts_with("#include ") && line.ends_with("search starts here:") {
            is_in_list = true;
        } else if is_in_list {
            match line.strip_prefix(' ') {
                Some(folder) => folders.push(folder.into()),
                None => is_in_list = false,
            }
        } else if ![
            "ignoring duplicate directory",
            "  as it is a non-system directory",
            "clang -cc1 version",
        ]
        .iter()
        .any(|noise| line.starts_with(noise))
        {
            rest.extend([line, "\n"]);
        }
    }
    (folders, rest)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_list_is_told_from_the_warnings() {
        let (folders, rest) = super::split(
            "ignoring duplicate directory \"/usr/include\"\n\
             ignoring nonexistent directory \"new\"\n\
             #include \"...\" search starts here:\n\
             #include <...> search starts here:\n my headers\n /usr/include\n\
             End of search list.\n\
             a.cu:1:2: warning: #warning hello\n    1 | #warning hello\n",
        );
        assert_eq!(folders, ["new", "my headers", "/usr/include"]);
        assert_eq!(
            rest,
            "a.cu:1:2: warning: #warning hello\n    1 | #warning hello\n"
        );
    }
}
