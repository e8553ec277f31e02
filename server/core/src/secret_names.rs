//! Tells from a variable's name that its value is a secret.

/// A name with a word that ends in one of these is a secret's, as `PGPASSWORD` and `SECRET_KEY_BASE` are.
const SECRET_WORDS: [&str; 7] =
    ["APIKEY", "CREDENTIALS", "PASSPHRASE", "PASSWD", "PASSWORD", "SECRET", "TOKEN"];
/// These have other meanings inside a name, as in `GIT_CONFIG_KEY_0`.
const SECRET_ENDINGS: [&str; 6] = ["_AUTH", "_DSN", "_KEY", "_PASS", "_PAT", "_PWD"];
/// A hook's address is all that it takes to post there.
const WEBHOOK: &str = "WEBHOOK";

pub fn is_secrets_name(name: &str) -> bool {
    let name = name.to_ascii_uppercase().replace("API_KEY", "APIKEY");
    let is_secret =
        |word: &str| word == WEBHOOK || SECRET_WORDS.iter().any(|it| word.ends_with(it));
    name.split('_').any(is_secret) || SECRET_ENDINGS.iter().any(|it| name.ends_with(it))
}
