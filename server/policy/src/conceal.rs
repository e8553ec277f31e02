//! Writes over what is secret in a secret file, and keeps the rest.
//!
//! The result has the file's length and lines, because git takes a file's size from one call and its bytes from another.

use std::collections::HashSet;
use std::ops::Range;
use std::path::Path;

/// Starts a line that is written over, if it is long enough. Most settings files take it for a comment.
const NOTICE: &[u8] = b"# hidden by Countersign ";
/// An npm setting with one of these in its name is a credential.
const CREDENTIAL_WORDS: [&str; 7] = ["auth", "token", "pass", "secret", "key", "otp", "credential"];
/// Some registries take a token as a part of their address. A shorter run of letters and digits is a name.
const SHORTEST_TOKEN: usize = 16;

/// A line that is committed is no secret, and nor is a plain setting of npm's.
pub fn conceal(path: &Path, bytes: &[u8], committed: &[u8]) -> Vec<u8> {
    if bytes == committed {
        return bytes.to_vec();
    }
    let Ok(text) = str::from_utf8(bytes) else { return written_over(bytes.len()) };
    let committed = String::from_utf8_lossy(committed);
    let public: HashSet<&str> = committed.lines().chain([""]).collect();
    let is_npm = path.file_name().is_some_and(|name| name.eq_ignore_ascii_case(".npmrc"));

    let mut concealed = Vec::with_capacity(bytes.len());
    for whole in text.split_inclusive('\n') {
        let line = whole.lines().next().unwrap_or_default();
        if public.contains(line) {
            concealed.extend(line.as_bytes());
        } else {
            let setting = npm_setting(line).filter(|_| is_npm);
            concealed.extend(setting.map_or_else(|| written_over(line.len()), String::into_bytes));
        }
        concealed.extend(&whole.as_bytes()[line.len()..]);
    }
    concealed
}

/// Whether a text has a line that was written over, and was long enough to say so.
pub fn has_notice(bytes: &[u8]) -> bool {
    bytes.split(|byte| *byte == b'\n').any(|line| line.starts_with(NOTICE))
}

/// Whether a text in which [`conceal`] finds nothing more to hide has something that was written over or starred out.
pub fn is_concealed(bytes: &[u8]) -> bool {
    bytes.contains(&b'#') || bytes.windows(3).any(|it| it == b"***")
}

fn written_over(length: usize) -> Vec<u8> {
    let mut line = if length < NOTICE.len() { Vec::new() } else { NOTICE.to_vec() };
    line.resize(length, b'#');
    line
}

/// The line with any token in it starred out, or `None` if it is a credential, a comment or no setting at all.
fn npm_setting(line: &str) -> Option<String> {
    let (name, value) = line.split_once('=').filter(|_| !line.contains(['#', ';']))?;
    let key = name.rsplit(':').next().unwrap_or(name).to_ascii_lowercase().replace("author", "");
    let value = value.trim();
    let is_variable = value
        .strip_prefix("${")
        .and_then(|it| it.strip_suffix('}'))
        .is_some_and(|it| it.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'));
    let is_harmless = is_variable || matches!(value, "true" | "false");
    if !is_harmless && CREDENTIAL_WORDS.iter().any(|word| key.contains(word)) {
        return None;
    }
    // An address stays, as npm would otherwise fetch a private package's name from the public registry.
    let mut starred = line.to_owned();
    let mut star =
        |span: Range<usize>| starred.replace_range(span.clone(), &"*".repeat(span.len()));
    // A proxy may be given with a login and no scheme.
    let address = line.find("://").map(|at| at + "://".len());
    let address = address
        .or((name.contains("proxy") || name.ends_with("registry")).then_some(name.len() + 1));
    let login =
        address.zip(line.rfind('@')).map(|(start, end)| start..end).filter(|it| !it.is_empty());
    let host_start =
        login.as_ref().map(|it| it.end).or(address).or(line.starts_with("//").then_some(2));
    let host = host_start
        .map_or(0..0, |at| at..line[at..].find(['/', '?']).map_or(line.len(), |end| at + end));
    let query = line.find('?').map(|at| at + 1..line.trim_end().len());
    for span in login.into_iter().chain(query).filter(|span| !span.is_empty()) {
        star(span);
    }

    let mut start = 0;
    for part in line.split_inclusive(|c| !is_in_token(c)) {
        let word = part.trim_end_matches(|c| !is_in_token(c));
        let has = |test: fn(&u8) -> bool| word.as_bytes().iter().any(test);
        let is_random =
            has(u8::is_ascii_digit) || has(u8::is_ascii_uppercase) && has(u8::is_ascii_lowercase);
        if word.len() >= SHORTEST_TOKEN && is_random && !is_variable && !host.contains(&start) {
            star(start..start + word.len());
        }
        start += part.len();
    }
    Some(starred)
}

fn is_in_token(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '-' | '_')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(name: &str, text: &str, committed: &str, expected: &str) {
        let concealed = conceal(name.as_ref(), text.as_bytes(), committed.as_bytes());
        assert_eq!(String::from_utf8(concealed).unwrap(), expected);
        assert_eq!(expected.len(), text.len());
    }

    #[test]
    fn only_lines_that_are_not_committed_are_written_over() {
        check(".env", "A=1\r\n\r\nB=2\r\nC=é", "A=1\nB=0\n", "A=1\r\n\r\n###\r\n####");
        check(".env", "KEY=0123456789012345678901\n", "", "# hidden by Countersign ##\n");
        check("a.pem", "A\r\nB\r\n", "A\nB\n", "A\r\nB\r\n");
        assert_eq!(conceal("a.p12".as_ref(), b"\xff\n1", b"\xff\n1"), b"\xff\n1");
        assert_eq!(conceal("a.p12".as_ref(), b"\xff\n2", b"\xff\n1"), b"###");
    }

    #[test]
    fn npm_keeps_its_settings_and_loses_its_tokens() {
        for kept in [
            "ignore-scripts = true",
            "\u{feff}save-prefix=~",
            "@acme:registry=https://packages.example/npm/",
            "//packages.example/:always-auth=true",
            "//packages.example/:_authToken=${NPM_TOKEN_FOR_CI_2}",
            "public-hoist-pattern[]=*eslint*",
            "init-author-name=A",
            "init-author-email=a@b.example",
            "registry=https://acme-123456789012.artifacts.example/npm/",
        ] {
            check(".npmrc", kept, "", kept);
        }
        for (line, expected) in [
            ("//a/:_authToken=short", "#####################"),
            ("_auth=YTpi", "##########"),
            ("//a/:_password=\"YTpi\"", "#####################"),
            ("; old=abc", "#########"),
            ("YTpi", "####"),
            ("https-proxy=me:pass@a.example:80", "https-proxy=*******@a.example:80"),
            ("proxy=http://me:p@ss@a.example", "proxy=http://*******@a.example"),
            (
                "registry=https://a.example/x7Kq2mPz9Lw4Rt6B/me/",
                "registry=https://a.example/****************/me/",
            ),
            ("registry=https://a.example/?t=abc", "registry=https://a.example/?*****"),
        ] {
            check(".npmrc", line, "", expected);
        }
    }
}
