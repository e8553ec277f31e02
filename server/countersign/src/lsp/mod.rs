//! The LSP edge. Only this module knows tower-lsp.
//!
//! tower-lsp keeps the lifecycle and decodes the standard methods. The transport is ours, because its own has no
//! limits, ends on one bad frame, and can deadlock while a handler waits for the editor.

pub mod framing;
mod outbox;
mod service;

use std::io;
use std::process::ExitCode;
use std::rc::Rc;
use std::sync::Arc;

use countersign_core::limits;
pub(crate) use outbox::Outbox;
use serde_json::Value;
use service::Backend;
use tokio::sync::{Semaphore, mpsc};
use tower_lsp::LspService;
use tower_lsp::jsonrpc::{Error, Id, Request, Response};
use tower_service::Service;

use crate::setup::Setup;
use crate::supervisor;

/// Serves on standard input and output, until `exit` or the end of the input. Needs a `LocalSet`.
pub(crate) async fn serve(setup: Arc<Setup>) -> ExitCode {
    let outbox = Rc::new(Outbox::start(setup.clone()));
    let (to_supervisor, from_editor) = mpsc::unbounded_channel();
    let supervisor = tokio::task::spawn_local(supervisor::run(setup, outbox.clone(), from_editor));
    let code = tokio::select! {
        code = dispatch(Backend { supervisor: to_supervisor.clone() }, &outbox) => code,
        // With its loop gone, the server could only pretend to supervise.
        () = to_supervisor.closed() => ExitCode::FAILURE,
    };
    let _ = to_supervisor.send(supervisor::FromEditor::Exit);
    let _ = supervisor.await;
    let _ = tokio::time::timeout(limits::STOP_GRACE_TIME, outbox.unread_at_most(0)).await;
    code
}

async fn dispatch(backend: Backend, outbox: &Rc<Outbox>) -> ExitCode {
    let (mut service, _unused_client) = LspService::new(|_| backend.clone());
    let in_flight = Arc::new(Semaphore::new(limits::LSP_REQUESTS_IN_FLIGHT));
    let (mut frames, mut was_shut_down) = (read_frames(), false);
    while let Some(frame) = frames.recv().await {
        let request = match frame.and_then(|body| decode(&body, outbox)) {
            Ok(Some(request)) => request,
            Ok(None) => continue,
            Err(error) => {
                outbox.send(&Response::from_error(Id::Null, error));
                continue;
            }
        };
        was_shut_down |= request.method() == "shutdown";
        if request.method() == "exit" {
            return if was_shut_down { ExitCode::SUCCESS } else { ExitCode::FAILURE };
        }
        outbox.unread_at_most(limits::LSP_FRAME_BYTES).await;
        let permit = in_flight.clone().acquire_owned().await;
        if std::future::poll_fn(|context| service.poll_ready(context)).await.is_err() {
            break;
        }
        // Tasks start in the order they were spawned, and each handler enqueues before it first waits.
        let handled = if request.method().starts_with("countersign/") {
            Box::pin(backend.clone().extension_request(request))
        } else {
            service.call(request)
        };
        let outbox = outbox.clone();
        tokio::task::spawn_local(async move {
            handled.await.iter().flatten().for_each(|response| outbox.send(response));
            drop(permit);
        });
    }
    ExitCode::SUCCESS
}

/// A request or notification. An answer to one of ours goes to the outbox.
fn decode(body: &[u8], outbox: &Outbox) -> Result<Option<Request>, Error> {
    let explain = |error: Error, cause: serde_json::Error| Error {
        message: format!("{}: {cause}", error.message).into(),
        ..error
    };
    let mut message: Value =
        serde_json::from_slice(body).map_err(|cause| explain(Error::parse_error(), cause))?;
    if message.get("method").is_none() && message.get("id").is_some() {
        outbox.answered(message);
        return Ok(None);
    }
    if let Some(fields) = message.as_object_mut() {
        // tower-lsp refuses a method with no parameters when it is sent empty ones.
        fields.retain(|name, value| name != "params" || !value.is_null());
        if fields.get("method").is_some_and(|method| method == "shutdown") {
            fields.remove("params");
        }
    }
    serde_json::from_value(message)
        .map(Some)
        .map_err(|cause| explain(Error::invalid_request(), cause))
}

fn read_frames() -> mpsc::Receiver<Result<Vec<u8>, Error>> {
    let (sender, receiver) = mpsc::channel(1);
    std::thread::spawn(move || {
        let mut input = io::stdin().lock();
        while let Ok(Some(frame)) = framing::read(&mut input) {
            let frame = frame.map_err(|fault| Error {
                message: fault.to_string().into(),
                ..Error::parse_error()
            });
            if sender.blocking_send(frame).is_err() {
                break;
            }
        }
    });
    receiver
}
