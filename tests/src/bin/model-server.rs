//! The scripted model server, for tests in other languages: `model-server [SCRIPT.json]`.
//!
//! It prints its URL, and exits when stdin closes. `docs/testing.md` describes the script and the control paths.

use std::error::Error;
use std::{env, fs, io};

use countersign_tests::{ModelServer, Reply};

fn main() -> Result<(), Box<dyn Error>> {
    let server = ModelServer::start();
    if let Some(path) = env::args_os().nth(1) {
        server.script(serde_json::from_slice::<Vec<Reply>>(&fs::read(path)?)?);
    }
    println!("{}", server.url());
    io::copy(&mut io::stdin(), &mut io::sink())?;
    Ok(())
}
