//! `countersign serve`: the runtime and the log around the language server.

use std::io;
use std::process::ExitCode;
use std::sync::Arc;

use countersign_host::log_file::LogFile;

use crate::failure::Result;
use crate::lsp;
use crate::setup::Setup;

#[derive(Clone)]
struct RedactedLog(LogFile, Arc<Setup>);

pub fn serve() -> Result<ExitCode> {
    let setup = Setup::new(&[])?;
    let log = RedactedLog(LogFile::new(&setup.folders), setup.clone());
    tracing_subscriber::fmt().with_target(false).with_writer(move || log.clone()).init();
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        tracing::error!("{panic}");
        report(panic);
    }));

    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let code = tokio::task::LocalSet::new().block_on(&runtime, lsp::serve(setup));
    // A checkpoint may still be scanning, and is safe to cut short.
    runtime.shutdown_background();
    countersign_host::watch::wait_for_commands();
    countersign_host::shell::wait_for_removals();
    Ok(code)
}

impl io::Write for RedactedLog {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        // A log that cannot be written must not stop anything, and whatever needs the disk will say so.
        let _ = self.0.append(&self.1.redactor().redact(&String::from_utf8_lossy(line)));
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
