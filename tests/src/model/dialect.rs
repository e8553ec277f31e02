//! What the server needs to know of a model API, and the parts that the APIs share.

use std::io;
use std::net::TcpStream;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread::sleep;
use std::time::Duration;

use serde_json::{Value, json};

use super::http::{Request, send_head, send_json};
use super::{Block, Reply, ToolResult, anthropic, chat, gemini, responses};

pub struct Dialect {
    pub serves: fn(path: &str) -> bool,
    /// A request of the agent's loop offers tools. Others, such as for a title, use up no reply.
    pub is_loop: fn(&Request) -> bool,
    /// What the user's side said before the model first spoke.
    pub opening: fn(&Request) -> String,
    /// Everything in the request that the model itself did not write.
    pub told: fn(&Request) -> String,
    pub tool_results: fn(&Request) -> Vec<ToolResult>,
    pub send: fn(&TcpStream, &Request, &Reply) -> io::Result<()>,
}

impl Dialect {
    pub fn of(request: &Request) -> Option<&'static Self> {
        let all = [&anthropic::DIALECT, &responses::DIALECT, &chat::DIALECT, &gemini::DIALECT];
        all.into_iter().find(|dialect| (dialect.serves)(&request.path))
    }
}

/// Sends an error as OpenAI and Google shape it, or else streams the blocks. Says whether the stream is to be ended.
pub fn stream_blocks(
    socket: &TcpStream,
    reply: &Reply,
    mut send_block: impl FnMut(usize, &Block) -> io::Result<()>,
) -> io::Result<bool> {
    if let Some(status) = reply.status {
        let error = json!({ "error": { "code": status, "message": format!("scripted {status}") } });
        return send_json(socket, status, &reply.headers, &error).map(|()| false);
    }
    send_head(socket, 200, "text/event-stream", &reply.headers)?;
    for (index, block) in
        reply.blocks.iter().enumerate().take(if reply.cut { 1 } else { usize::MAX })
    {
        sleep(Duration::from_millis(reply.delay_ms));
        send_block(index, block)?;
    }
    Ok(!reply.cut)
}

pub fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

pub fn text_of(content: &Value) -> String {
    match content {
        Value::String(text) => text.clone(),
        Value::Array(blocks) => joined(blocks.iter()),
        Value::Object(block) => {
            let fields =
                ["text", "content", "parts", "functionResponse", "response", "output", "error"];
            fields.into_iter().find_map(|field| block.get(field)).map(text_of).unwrap_or_default()
        }
        _ => String::new(),
    }
}

pub fn joined<'a>(contents: impl Iterator<Item = &'a Value>) -> String {
    contents.map(text_of).collect::<Vec<_>>().join("\n")
}

/// Ids sort by their last part in the order that they were made.
pub fn fresh_id(prefix: &str) -> String {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    format!("{prefix}_{:06}", NEXT.fetch_add(1, Ordering::Relaxed))
}
