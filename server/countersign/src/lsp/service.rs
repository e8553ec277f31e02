//! The standard LSP methods, each turned into a message for the supervisor. No handler waits for the editor.

use countersign_core::text::PositionEncoding;
use countersign_protocol::{Level, OfferedAction, methods};
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use tower_lsp::jsonrpc::{Error, ErrorCode, Request, Response, Result};
use tower_lsp::lsp_types::*;
use tower_lsp::{ExitedError, LanguageServer};

use crate::editor::{Change, Marker, Point, SOURCE, Span, Traits};
use crate::failure::{Cause, Failure, Reply};
use crate::supervisor::{FromEditor, OtherProblem, Spot};

/// LSP's `RequestFailed`.
const REFUSED: i64 = -32803;

#[derive(Clone)]
pub struct Backend {
    pub supervisor: mpsc::UnboundedSender<FromEditor>,
}

impl Backend {
    pub async fn extension_request(
        self,
        request: Request,
    ) -> std::result::Result<Option<Response>, ExitedError> {
        let (method, Some(id), params) = request.into_parts() else { return Ok(None) };
        let result = self.request(method.into(), params.unwrap_or_default()).await;
        Ok(Some(Response::from_parts(id, result)))
    }

    fn tell(&self, message: FromEditor) {
        let _ = self.supervisor.send(message);
    }

    async fn ask<T: Default>(&self, message: impl FnOnce(oneshot::Sender<T>) -> FromEditor) -> T {
        let (reply, answer) = oneshot::channel();
        self.tell(message(reply));
        answer.await.unwrap_or_default()
    }

    async fn request(&self, method: String, params: Value) -> Result<Value> {
        let (reply, answer) = Reply::new();
        self.tell(FromEditor::Request { method, params, reply });
        let dropped = |_| Err(Failure::new("The conversation was closed before this was done."));
        answer.await.unwrap_or_else(dropped).map_err(|failure| Error {
            code: match failure.cause {
                Cause::BadArgument => ErrorCode::InvalidParams,
                Cause::UnknownMethod => ErrorCode::MethodNotFound,
                Cause::Refused | Cause::Busy | Cause::Problem(_) => ErrorCode::ServerError(REFUSED),
            },
            data: failure
                .problem()
                .map(|problem| json!({ "problem": problem, "unsaved": failure.unsaved, "onlyLosses": failure.only_losses })),
            message: failure.message.into(),
        })
    }
}

#[tower_lsp::async_trait]
impl LanguageServer for Backend {
    async fn initialize(&self, params: InitializeParams) -> Result<InitializeResult> {
        let options = params.initialization_options.filter(Value::is_object).unwrap_or(json!({}));
        let options = serde_json::from_value(options)
            .map_err(|error| Error::invalid_params(format!("initializationOptions: {error}")))?;
        let ClientCapabilities { general, window, workspace, .. } = params.capabilities;
        let offered = general.and_then(|general| general.position_encodings).unwrap_or_default();
        let (kind, encoding) = negotiate(&offered);
        let traits = Traits {
            encoding,
            creates_progress: window.and_then(|window| window.work_done_progress) == Some(true),
            applies_edits: workspace.as_ref().and_then(|workspace| workspace.apply_edit)
                == Some(true),
            refreshes_lenses: workspace.and_then(|workspace| workspace.code_lens?.refresh_support)
                == Some(true),
        };
        let mut roots = uris(params.workspace_folders.unwrap_or_default());
        if roots.is_empty() {
            roots.extend(params.root_uri.map(String::from));
        }
        self.tell(FromEditor::Initialize { options, traits, roots });
        let server_info =
            ServerInfo { name: SOURCE.into(), version: Some(env!("CARGO_PKG_VERSION").into()) };
        Ok(InitializeResult { capabilities: capabilities(kind), server_info: Some(server_info) })
    }

    async fn initialized(&self, _: InitializedParams) {
        self.tell(FromEditor::Initialized);
    }

    async fn shutdown(&self) -> Result<()> {
        self.ask(FromEditor::Shutdown).await;
        Ok(())
    }

    async fn did_change_workspace_folders(&self, params: DidChangeWorkspaceFoldersParams) {
        let WorkspaceFoldersChangeEvent { added, removed } = params.event;
        self.tell(FromEditor::Roots { added: uris(added), removed: uris(removed) });
    }

    async fn did_open(&self, params: DidOpenTextDocumentParams) {
        let TextDocumentItem { uri, version, text, .. } = params.text_document;
        self.tell(FromEditor::Opened { uri: uri.into(), version, text });
    }

    async fn did_change(&self, params: DidChangeTextDocumentParams) {
        let VersionedTextDocumentIdentifier { uri, version } = params.text_document;
        let changes = params.content_changes.into_iter();
        let changes = changes.map(|it| Change { span: it.range.map(span), text: it.text });
        self.tell(FromEditor::Changed { uri: uri.into(), version, changes: changes.collect() });
    }

    async fn did_save(&self, params: DidSaveTextDocumentParams) {
        self.tell(FromEditor::Saved { uri: params.text_document.uri.into() });
    }

    async fn did_close(&self, params: DidCloseTextDocumentParams) {
        self.tell(FromEditor::Closed { uri: params.text_document.uri.into() });
    }

    async fn did_change_watched_files(&self, _: DidChangeWatchedFilesParams) {
        self.tell(FromEditor::DiskChanged);
    }

    async fn code_action(&self, params: CodeActionParams) -> Result<Option<CodeActionResponse>> {
        // Actions on save and fix-all name the kinds they want and run whatever they get, so they must get nothing.
        let CodeActionContext { diagnostics, only, trigger_kind } = params.context;
        let is_automatic = trigger_kind == Some(CodeActionTriggerKind::AUTOMATIC);
        let wants_fixes = |kind: &CodeActionKind| ["", "quickfix"].contains(&kind.as_str());
        if only.is_some_and(|kinds| is_automatic || !kinds.iter().any(wants_fixes)) {
            return Ok(Some(Vec::new()));
        }
        let others = diagnostics.into_iter().filter(|it| it.source.as_deref() != Some(SOURCE));
        let problem =
            |it: Diagnostic| OtherProblem { line: it.range.start.line, message: it.message };
        let problems = others.map(problem).collect();
        let spot = Spot { uri: params.text_document.uri.into(), span: span(params.range) };
        let offers = self.ask(|reply| FromEditor::Actions { spot, problems, reply }).await;
        // With no diagnostic attached and none preferred, no auto-fix can pick one.
        let action = |offer: OfferedAction| CodeAction {
            title: offer.title.clone(),
            kind: Some(CodeActionKind::QUICKFIX),
            command: Some(command(offer)),
            ..CodeAction::default()
        };
        Ok(Some(offers.into_iter().map(action).map(Into::into).collect()))
    }

    async fn code_lens(&self, params: CodeLensParams) -> Result<Option<Vec<CodeLens>>> {
        let uri = params.text_document.uri.into();
        let lenses = self.ask(|reply| FromEditor::Lenses { uri, reply }).await;
        let lens =
            |(at, offer)| CodeLens { range: range(at), command: Some(command(offer)), data: None };
        Ok(Some(lenses.into_iter().map(lens).collect()))
    }

    async fn hover(&self, params: HoverParams) -> Result<Option<Hover>> {
        let TextDocumentPositionParams { text_document, position } =
            params.text_document_position_params;
        let spot =
            Spot { uri: text_document.uri.into(), span: span(Range::new(position, position)) };
        let markdown = self.ask(|reply| FromEditor::Hover { spot, reply }).await;
        let contents = markdown.map(|value| {
            HoverContents::Markup(MarkupContent { kind: MarkupKind::Markdown, value })
        });
        Ok(contents.map(|contents| Hover { contents, range: None }))
    }

    async fn execute_command(&self, params: ExecuteCommandParams) -> Result<Option<Value>> {
        let argument = params.arguments.into_iter().next().unwrap_or_default();
        self.request(params.command, argument).await.map(Some)
    }
}

fn negotiate(offered: &[PositionEncodingKind]) -> (PositionEncodingKind, PositionEncoding) {
    // Neovim warns when two servers on a buffer differ, and UTF-16 is what the others are likely to use.
    let offered = if offered.contains(&PositionEncodingKind::UTF16) { &[] } else { offered };
    let known = offered.iter().find_map(|kind| match kind.as_str() {
        "utf-8" => Some((kind.clone(), PositionEncoding::Utf8)),
        "utf-32" => Some((kind.clone(), PositionEncoding::Utf32)),
        _ => None,
    });
    known.unwrap_or((PositionEncodingKind::UTF16, PositionEncoding::Utf16))
}

fn capabilities(encoding: PositionEncodingKind) -> ServerCapabilities {
    let commands = methods::ALL.iter().filter(|method| method.kind == methods::Kind::Command);
    let sync = TextDocumentSyncOptions {
        open_close: Some(true),
        change: Some(TextDocumentSyncKind::INCREMENTAL),
        save: Some(true.into()),
        ..Default::default()
    };
    let folders = WorkspaceFoldersServerCapabilities {
        supported: Some(true),
        change_notifications: Some(OneOf::Left(true)),
    };
    let actions = CodeActionOptions {
        code_action_kinds: Some(vec![CodeActionKind::QUICKFIX]),
        ..Default::default()
    };
    ServerCapabilities {
        position_encoding: Some(encoding),
        text_document_sync: Some(sync.into()),
        hover_provider: Some(true.into()),
        code_action_provider: Some(actions.into()),
        code_lens_provider: Some(CodeLensOptions { resolve_provider: Some(false) }),
        execute_command_provider: Some(ExecuteCommandOptions {
            commands: commands.map(|method| method.name.into()).collect(),
            ..Default::default()
        }),
        workspace: Some(WorkspaceServerCapabilities {
            workspace_folders: Some(folders),
            file_operations: None,
        }),
        ..Default::default()
    }
}

fn uris(folders: Vec<WorkspaceFolder>) -> Vec<String> {
    folders.into_iter().map(|folder| folder.uri.into()).collect()
}

fn command(offer: OfferedAction) -> Command {
    Command { title: offer.title, command: offer.command, arguments: Some(vec![offer.argument]) }
}

fn span(range: Range) -> Span {
    let point = |position: Position| Point { line: position.line, column: position.character };
    Span { start: point(range.start), end: point(range.end) }
}

pub(super) fn range(span: Span) -> Range {
    let position = |point: Point| Position::new(point.line, point.column);
    Range::new(position(span.start), position(span.end))
}

/// Diagnostics and messages number their levels alike.
pub(super) fn severity(level: Level) -> DiagnosticSeverity {
    match level {
        Level::Error => DiagnosticSeverity::ERROR,
        Level::Warning => DiagnosticSeverity::WARNING,
        Level::Info => DiagnosticSeverity::INFORMATION,
    }
}

pub(super) fn diagnostic(marker: &Marker) -> Diagnostic {
    Diagnostic {
        range: range(marker.span),
        severity: Some(severity(marker.level)),
        code: Some(NumberOrString::String(marker.code.into())),
        source: Some(SOURCE.into()),
        message: marker.message.clone(),
        data: Some(json!({ "id": marker.id, "hunk": marker.hunk })),
        ..Diagnostic::default()
    }
}
