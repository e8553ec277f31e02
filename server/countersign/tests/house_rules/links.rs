//! Every relative link in the manual leads to a file, and to a heading if it names one.

use std::path::Path;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use crate::{assert_none, files, read, repository};

fn links(text: &str) -> Vec<String> {
    let destination = |event| match event {
        Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
            Some(dest_url.to_string())
        }
        _ => None,
    };
    Parser::new_ext(text, Options::ENABLE_TABLES).filter_map(destination).collect()
}

/// The anchors that GitHub gives the headings.
fn anchors(text: &str) -> Vec<String> {
    let (mut anchors, mut heading) = (Vec::new(), String::new());
    for event in Parser::new(text) {
        match event {
            Event::Start(Tag::Heading { .. }) => heading.clear(),
            Event::Text(part) | Event::Code(part) => heading += &part,
            Event::End(TagEnd::Heading(_)) => {
                heading.retain(|it| it.is_alphanumeric() || " -_".contains(it));
                anchors.push(heading.to_lowercase().replace(' ', "-"));
            }
            _ => {}
        }
    }
    anchors
}

fn resolves(page: &str, link: &str) -> bool {
    let (path, anchor) = link.split_once('#').unwrap_or((link, ""));
    let file = if path.is_empty() { page.into() } else { Path::new(page).with_file_name(path) };
    repository().join(&file).exists()
        && (anchor.is_empty() || anchors(&read(file)).iter().any(|it| it == anchor))
}

#[test]
fn every_relative_link_resolves() {
    let pages = files("docs").into_iter().chain(["README.md", "SECURITY.md"].map(String::from));
    let mut broken = Vec::new();
    for page in pages.filter(|page| page.ends_with(".md")) {
        let relative = links(&read(&page)).into_iter().filter(|link| !link.contains(':'));
        broken.extend(relative.filter(|it| !resolves(&page, it)).map(|it| format!("{page}: {it}")));
    }
    assert_none("These links lead nowhere.", broken);
}

#[test]
fn a_missing_file_or_heading_is_noticed() {
    assert_eq!(links("| a |\n|---|\n| [b](c.md#d) `[e](f)` ![g](h.png) |"), ["c.md#d", "h.png"]);
    assert!(resolves("docs/limits.md", "install.md#verify-a-download"));
    assert!(!resolves("docs/limits.md", "install.md#no-such-heading"));
    assert!(!resolves("docs/limits.md", "no-such-page.md"));
}
