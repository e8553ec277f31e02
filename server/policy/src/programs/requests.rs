//! Network clients that ask a service to delete something.

use super::{Effect, Invocation, Options};
use crate::paths::{base_name, listed};

pub(super) const DELETES: &str = "delete data on a service, where undo cannot reach";

pub(super) const CURL_VALUED: &str =
    "-o -H -d -X -u -A -e -F -T -b -c -m -w -x -K -D -E -Q --output --header --data --request --user
    --proto --retry --max-time --connect-timeout --url --json --data-raw --data-binary --data-urlencode --form
    --cookie --cookie-jar --write-out --user-agent --dump-header --cacert --cert --key --quote --unix-socket
    --proxy --resolve --connect-to --oauth2-bearer";
pub(super) const WGET_VALUED: &str =
    "-O -o -P -U -T -t --output-document --directory-prefix --header --method --body-data";
const HTTPIE_VALUED: &str =
    "-a -A -o -p --auth --auth-type --output --print --session --timeout --verify";
const API_VALUED: &str =
    "-X -H -f -F -q -t --method --header --field --raw-field --jq --template --input";

/// Options with which a request does not go where its address says.
const DETOURS: &str = "-x --proxy --unix-socket --resolve --connect-to";
/// The usual ports of stores and clusters: Docker, CouchDB, Qdrant, `kubectl proxy`, Vault, Consul, Elasticsearch.
const SERVICE_PORTS: &str = "2375 5984 6333 8001 8200 8500 9200";
const FTP_DELETIONS: &str = "dele delete mdelete rm mrm rmd rmdir";

pub(super) fn effects(call: &Invocation) -> Vec<Effect> {
    let parse = |valued| Options::parse(call.args, valued);
    let deletes = match call.program {
        "curl" => curl(&parse(CURL_VALUED)),
        "wget" => {
            let options = parse(WGET_VALUED);
            options.value("--method").is_some_and(is_delete) && !are_local(&options.operands)
        }
        "http" | "https" | "xh" | "xhs" | "curlie" => {
            let options = parse(HTTPIE_VALUED);
            matches!(options.operands[..], [method, url, ..] if is_delete(method) && !is_local(url))
                && !options.has("--offline")
        }
        "grpcurl" => match call.args {
            [.., address, method] => base_name(method).starts_with("Delete") && !is_local(address),
            _ => false,
        },
        "pwsh" | "powershell" => {
            call.args.join(" ").to_ascii_lowercase().contains("-method delete")
        }
        "ftp" | "sftp" | "lftp" => {
            let scripts = parse("-c -e").values("-c -e").into_iter().chain([call.input]);
            scripts.flat_map(|script| script.split([';', '\n'])).any(deletes_over_ftp)
        }
        "gh" | "glab" | "az" => {
            let options = parse(&format!("{API_VALUED} -m"));
            options.operands.first().is_some_and(|first| listed("api rest", first))
                && (options.value("-X -m --method").is_some_and(is_delete)
                    || options
                        .values("-f -F --field --raw-field")
                        .into_iter()
                        .any(is_deleting_mutation))
        }
        _ => false,
    };
    Vec::from_iter(deletes.then_some(Effect::warn(DELETES)))
}

/// Whether the arguments after `gh api` make a GET, or a GraphQL query that is written out and is no mutation.
pub(crate) fn api_call_only_reads(args: &[String]) -> bool {
    const FIELDS: &str = "-f -F --field --raw-field";
    const OTHERS: &str = "-X --method -H --header -q --jq -t --template --cache -i --include --paginate --slurp --silent";
    let options = Options::parse(args, &format!("{API_VALUED} --cache"));
    let [endpoint] = options.operands[..] else { return false };
    let (fields, methods) = (options.values(FIELDS), options.values("-X --method"));
    let reads = match endpoint {
        "graphql" => !fields.iter().any(|it| it.to_ascii_lowercase().contains("mutation")),
        // A field turns the default method into POST.
        _ => !endpoint.contains("graphql") && (fields.is_empty() || !methods.is_empty()),
    };
    reads
        && options.only(&format!("{FIELDS} {OTHERS}"))
        && methods.iter().all(|method| method.eq_ignore_ascii_case("get"))
        && options.values("-H --header").into_iter().all(is_plain_header)
        // `@FILE` sends a file.
        && !fields.iter().any(|field| field.contains("=@"))
}

pub(crate) fn api_call_visibly_writes(args: &[String]) -> bool {
    let options = Options::parse(args, API_VALUED);
    match options.value("-X --method") {
        Some(method) => !method.eq_ignore_ascii_case("get"),
        None => options.has("-f -F --field --raw-field --input"),
    }
}

/// The scheme, host and port from which `curl` gets one page, if it sends nothing but its address and saves nothing.
pub(crate) fn origin_read_by_curl(args: &[String]) -> Option<&str> {
    const READING: &str =
        "-s -S -f -L -i -I -v -H -m -o -w --silent --show-error --fail --location --include --head
        --header --max-time --connect-timeout --compressed";
    let options = Options::parse(args, CURL_VALUED);
    let [url] = options.operands[..] else { return None };
    let rest = url.strip_prefix("https://").or_else(|| url.strip_prefix("http://"))?;
    let host = rest.split(['/', '?']).next()?;
    let only_reads = options.only(READING)
        && options.values("-H --header").into_iter().all(is_plain_header)
        && options.values("-o").iter().all(|file| *file == "/dev/null")
        // A format can also name a file to read or write.
        && options.values("-w").iter().all(|it| !it.contains('@') && !it.contains("%output"));
    let is_plain = host.chars().all(|c| c.is_ascii_alphanumeric() || "-.:".contains(c));
    (only_reads && is_plain && !host.is_empty())
        .then(|| &url[..url.len() - rest.len() + host.len()])
}

fn is_plain_header(header: &str) -> bool {
    let name = header.split(':').next().unwrap_or_default().to_ascii_lowercase();
    listed("accept x-github-api-version", &name)
}

fn curl(options: &Options) -> bool {
    let urls = [options.operands.clone(), options.values("--url")].concat();
    let overrides_method = |header: &str| {
        header.split_once(':').is_some_and(|(name, method)| {
            name.to_ascii_lowercase().ends_with("-method-override") && is_delete(method.trim())
        })
    };
    let method = options.value("-X --request");
    let bodies = options.values("-d --data --data-raw --data-binary --json");
    let posts = method.map_or(!bodies.is_empty(), |method| method.eq_ignore_ascii_case("post"));
    let deletes = method.is_some_and(is_delete)
        || options.values("-H --header").into_iter().any(overrides_method)
        || options.values("-Q --quote").into_iter().any(deletes_over_ftp)
        || posts && urls.iter().any(|url| is_deleting_endpoint(url))
        || bodies.into_iter().any(is_deleting_mutation);
    deletes && (options.has(DETOURS) || !are_local(&urls))
}

fn deletes_over_ftp(command: &str) -> bool {
    let verb = command.trim_start_matches(['-', '+', '*']).split_whitespace().next();
    verb.is_some_and(|verb| listed(FTP_DELETIONS, &verb.to_ascii_lowercase()))
}

fn is_delete(method: &str) -> bool {
    method.eq_ignore_ascii_case("delete")
}

/// Whether the address ends in the verb, as `/users/7/delete` and `/_delete_by_query` do.
fn is_deleting_endpoint(url: &str) -> bool {
    let path = url.split(['?', '#']).next().unwrap_or_default().trim_end_matches('/');
    let last = path.rsplit('/').next().unwrap_or_default();
    last.split(['_', '-', '.', ':']).any(|word| listed("delete purge destroy", word))
}

/// Whether the text holds a GraphQL mutation with a name such as `deleteIssue` or `volumeDelete`.
fn is_deleting_mutation(text: &str) -> bool {
    let field = text.split_once("mutation").and_then(|(_, rest)| rest.split_once('{'));
    let name = field.and_then(|(_, rest)| rest.split(['(', '{']).next()).unwrap_or_default().trim();
    name.starts_with("delete") || name.ends_with("Delete")
}

pub(super) fn are_local(urls: &[&str]) -> bool {
    !urls.is_empty() && urls.iter().all(|url| is_local(url))
}

/// Whether the address is that of a program under development on this machine, whose data is there to be tested on.
/// The address may lack a scheme or hold unknown text, so it is no job for a URL parser.
fn is_local(url: &str) -> bool {
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
    let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
    let address = authority.rsplit('@').next().unwrap_or_default();
    let (host, port) =
        address.rsplit_once(':').filter(|_| !address.ends_with(']')).unwrap_or((address, ""));
    // HTTPie reads `:3000` as a port of this machine.
    let is_here = listed("localhost 127.0.0.1 0.0.0.0 [::1]", host)
        || host.ends_with(".localhost")
        || url.starts_with(':');
    is_here && (!listed(SERVICE_PORTS, port) || rest.contains("/_doc/"))
}
