//! Gemini CLI's credentials, from its environment and the `.env` files that it loads.

use super::search::{Cloud, Search};
use crate::acp::gemini::own_folder;
use crate::settings::text;

/// The ways to log in that use Google Cloud's default credentials.
const CLOUD_LOGINS: [&str; 2] = ["compute-default-credentials", "vertex-ai"];

pub fn find(search: &mut Search) {
    let own = own_folder(search.sources.home, search.sources.environment);
    let project = search.sources.running.and_then(|running| running.trusted_project);
    for folder in [Some(own.as_path()), own.parent(), project].into_iter().flatten() {
        search.define_from_dotenv(&folder.join(".env"));
    }
    search.variable("GEMINI_CLI_IDE_AUTH_TOKEN");
    search.headers("GEMINI_CLI_CUSTOM_HEADERS", &[',', '\n']);
    search.addresses(|name| ["GOOGLE_GEMINI_BASE_URL", "GOOGLE_VERTEX_BASE_URL"].contains(&name));

    let settings = search.read_json(&own.join("settings.json"));
    if CLOUD_LOGINS.contains(&text(&settings["security"]["auth"]["selectedType"]))
        || search.may_be_on("GOOGLE_GENAI_USE_VERTEXAI")
        || search.may_be_on("GEMINI_CLI_USE_COMPUTE_ADC")
    {
        search.cloud(Cloud::Google);
    }
}
