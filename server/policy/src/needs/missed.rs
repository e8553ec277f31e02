//! Recognises, in a command's output, a login that it went looking for.

use countersign_core::logins::{LOGINS, Login};

use super::LOGIN_MARK;

/// Logins, and how programs word the lack of each, in lower case.
const COMPLAINTS: &[(&str, &[&str])] = &[
    (
        "aws",
        &[
            "unable to locate credentials",
            "could not load credentials",
            "no valid credential sources",
        ],
    ),
    ("azure", &["run 'az login'"]),
    ("cargo", &["no token found"]),
    ("docker", &["no basic auth credentials", "requested access to the resource is denied"]),
    (
        "gcloud",
        &[
            "default credentials were not found",
            "could not load the default credentials",
            "active account selected",
        ],
    ),
    ("gh", &["please run:  gh auth login", "to log in, run: gh auth login", "set the gh_token"]),
    ("git", &["could not read username for", "could not read password for"]),
    ("gpg", &["gpg failed to sign", "no secret key"]),
    ("kube", &["localhost:8080 was refused", "invalid kube-config file"]),
    ("npm", &["code eneedauth", "code e401", "err_pnpm_fetch_401"]),
    ("postgres", &["no password supplied"]),
    (
        "ssh",
        &[
            "permission denied (publickey",
            "host key verification failed",
            "ssh: could not resolve hostname",
        ],
    ),
];
const UNREADABLE: [&str; 4] =
    ["permission denied", "operation not permitted", "eacces", "no such file"];
const UNSET: [&str; 6] = ["not set", "unset", "missing", "required", "must be set", "is empty"];

pub fn missed_login(output: &str) -> Option<&'static Login> {
    output.lines().find_map(|line| {
        let lower = line.to_ascii_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|it| lower.contains(it));
        if let Some((name, _)) = COMPLAINTS.iter().find(|(_, complaints)| says(complaints)) {
            return Login::named(name);
        }
        let (is_unreadable, is_unset) = (says(&UNREADABLE), says(&UNSET));
        LOGINS.iter().find(|login| {
            let mut words = line.split(|it: char| !it.is_ascii_alphanumeric() && it != '_');
            is_unreadable && login.places.split_whitespace().any(|it| names_place(line, it))
                || is_unset && words.any(|word| login.has_variable(word))
        })
    })
}

fn names_place(line: &str, place: &str) -> bool {
    let mut rests =
        line.match_indices(place).map(|(start, _)| (&line[..start], &line[start + place.len()..]));
    rests.any(|(before, after)| before.ends_with('/') && !after.starts_with(char::is_alphanumeric))
}

/// A paragraph for the user and the model.
pub fn explain_missed(Login { name, .. }: &Login) -> String {
    format!(
        "The sandbox hides the user's {name} login from a command that does not run its program directly, as when a script \
         does. If that is why this failed, end the command with `{LOGIN_MARK} {name}`, and the user will be asked."
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missed_login_is_told_from_other_failures() {
        for (output, expected) in [
            ("Cloning\ngit@example.invalid: Permission denied (publickey).", Some("ssh")),
            ("fatal: could not read Username for 'https://example.invalid'", Some("git")),
            ("PermissionError: [Errno 13] Permission denied: '/home/u/.netrc'", Some("netrc")),
            ("error: GITHUB_TOKEN is not set", Some("gh")),
            ("touch: /home/u/.opam/x: Permission denied", None),
            ("GITHUB_TOKEN: ${{ secrets.GITHUB_TOKEN }}", None),
            ("Wrote /home/u/.ssh/config", None),
        ] {
            assert_eq!(missed_login(output).map(|it| it.name), expected, "{output}");
        }
    }
}
