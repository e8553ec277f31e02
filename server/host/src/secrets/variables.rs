//! Which environment variables hold a secret, and what a command that runs unasked gets in their place.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use countersign_core::secret_names::is_secrets_name;
use url::{Host, Url};

use crate::network::proxy;

type Variable = (OsString, OsString);

/// The variables to set over `env`. Those that the user has named in `shown` are left alone.
pub(crate) fn masked(env: &[Variable], shown: &[String]) -> Vec<Variable> {
    let others = env.iter().filter(|(name, _)| shown.iter().all(|it| name != it.as_str()));
    others.filter_map(|(name, value)| Some((name.clone(), stand_in(name, value)?))).collect()
}

fn stand_in(name: &OsStr, value: &OsStr) -> Option<OsString> {
    // Without its proxy's password, a command could not reach even a host that the user allows.
    if proxy::is_named_by(name) {
        return None;
    }
    let is_path = Path::new(value).is_absolute() && Path::new(value).exists();
    let is_switch = ["", "0", "1", "true", "false"].iter().any(|it| value.eq_ignore_ascii_case(it));
    if is_secrets_name(&name.to_string_lossy()) && !is_path && !is_switch {
        return Some(OsString::new());
    }
    without_password(value.to_str()?).map(Into::into)
}

/// Tests need the password of a database on this machine, and connecting to that asks.
fn without_password(address: &str) -> Option<String> {
    let lower = address.to_ascii_lowercase();
    let is_remote = !["localhost", "127.0.0.1"].iter().any(|host| lower.contains(host));
    // JDBC, libpq and ADO.NET have it as a setting.
    let is_password = |it: &str| it.starts_with("password=") || it.starts_with("pwd=");
    if is_remote && lower.split(['?', '&', ';', ' ']).any(is_password) {
        return Some(String::new());
    }
    let Ok(mut url) = Url::parse(address) else {
        // An address with several hosts, as MongoDB's has, is no URL.
        let (scheme, rest) = address.split_once("://").filter(|_| is_remote)?;
        let (login, hosts) = rest.rsplit_once('@')?;
        return Some(format!("{scheme}://{}@{hosts}", login.split_once(':')?.0));
    };
    url.password()?;
    let is_local = match Host::parse(url.host_str()?).ok()? {
        Host::Domain(name) => name == "localhost",
        Host::Ipv4(address) => address.is_loopback(),
        Host::Ipv6(address) => address.is_loopback(),
    };
    url.set_password(None).ok()?;
    (!is_local).then(|| url.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(variable: &str) -> Option<String> {
        let (name, value) = variable.split_once('=').unwrap();
        let masked = masked(&[(name.into(), value.into())], &["TEST_TOKEN".into()]);
        masked.into_iter().next().map(|(_, value)| value.into_string().unwrap())
    }

    #[test]
    fn a_secret_is_emptied_and_an_address_loses_its_password() {
        for secret in [
            "STRIPE_API_KEY=sk",
            "SECRET_KEY_BASE=/+abc",
            "PGPASSWORD=hunter2",
            "db_pass=hunter2",
            "DB=host=db.example password=hunter2",
            "OPENAI_API_KEY_PROD=sk",
            "DB=jdbc:postgresql://db.example/shop?user=app&password=hunter2",
            "TF_VAR_token_prod=abc",
            "SLACK_WEBHOOK_URL=https://hooks.example/abc",
        ] {
            assert_eq!(check(secret).as_deref(), Some(""), "{secret}");
        }
        assert_eq!(
            check("DATABASE_URL=postgres://app:hunter2@db.example:5432/shop").as_deref(),
            Some("postgres://app@db.example:5432/shop")
        );
        assert_eq!(
            check("DB=mongodb://app:hunter2@a.example:1,b.example:1/shop").as_deref(),
            Some("mongodb://app@a.example:1,b.example:1/shop")
        );
    }

    #[test]
    fn settings_are_left_alone() {
        for setting in [
            "PWD=/nowhere",
            "GIT_CONFIG_KEY_0=core.pager",
            "TOKENIZERS_PARALLELISM=off",
            "MAX_OUTPUT_TOKENS=4000",
            "USE_TOKEN=true",
            "TOKEN_FOLDER=/",
            "TEST_TOKEN=abc",
            "HTTPS_PROXY=http://me:hunter2@proxy.example",
            "DATABASE_URL=postgres://app:app@localhost/test",
            "REDIS_URL=redis://:app@127.0.0.1",
            "API_URL=https://api.example",
        ] {
            assert_eq!(check(setting), None, "{setting}");
        }
    }
}
