//! Links between the pages, and to the repository's files.

use std::path::Path;

use cudakit_docs::{REPOSITORY, pages, read};
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

/// The file and the anchor of each relative link. Either may be empty.
fn links(page: &Path) -> Vec<(String, String)> {
    let markdown = read(page);
    let links =
        Parser::new_ext(&markdown, Options::ENABLE_TABLES).filter_map(|event| match event {
            Event::Start(Tag::Link { dest_url, .. }) if !dest_url.contains("://") => {
                let (file, anchor) = dest_url.split_once('#').unwrap_or((&dest_url, ""));
                Some((file.into(), anchor.into()))
            }
            _ => None,
        });
    links.collect()
}

/// The anchors that GitHub gives to the headings.
fn anchors(page: &Path) -> Vec<String> {
    let (mut anchors, mut open) = (Vec::new(), None);
    for event in Parser::new(&read(page)) {
        match (event, &mut open) {
            (Event::Start(Tag::Heading { .. }), _) => open = Some(String::new()),
            (Event::Text(text) | Event::Code(text), Some(anchor)) => {
                let text = text.to_lowercase().replace(' ', "-");
                anchor.extend(text.matches(|it: char| it.is_alphanumeric() || "-_".contains(it)));
            }
            (Event::End(TagEnd::Heading(_)), _) => anchors.extend(open.take()),
            _ => {}
        }
    }
    anchors
}

#[test]
fn each_link_leads_to_a_file_and_a_heading() {
    let mut broken = Vec::new();
    for page in pages() {
        for (file, anchor) in links(&page) {
            let target = match file.as_str() {
                "" => page.clone(),
                file => page.with_file_name(file),
            };
            let exists = Path::new(REPOSITORY).join(&target).exists();
            if !(exists && (anchor.is_empty() || anchors(&target).contains(&anchor))) {
                broken.push(format!("{}: {file}#{anchor}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_readme_links_to_each_page() {
    let readme = Path::new("README.md");
    let linked = links(readme);
    for page in pages().iter().filter(|&page| page != readme) {
        let is_linked = linked.iter().any(|(file, _)| page == Path::new(file));
        assert!(is_linked, "{}", page.display());
    }
}
