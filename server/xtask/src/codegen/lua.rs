//! The protocol as LuaCATS annotations, for the Neovim plugin. The plugin turns JSON null into nil.

use countersign_protocol::methods::Kind;

use super::NOTICE;
use super::model::{Definition, Protocol, Shape, Type};

pub fn render(protocol: &Protocol) -> String {
    let mut out = format!("-- {NOTICE}\n---@meta\n");
    for (kind, name) in [(Kind::Command, "Command"), (Kind::Request, "Request")] {
        out += &format!("\n---@alias countersign.{name}Name\n");
        for method in protocol.methods_of(kind) {
            let (params, result) = (spell(&method.params), spell(&method.result));
            out += &format!("---| '{}' # {params} -> {result}\n", method.name);
        }
    }
    for Definition { name, about, shape } in &protocol.definitions {
        out += "\n";
        if !about.is_empty() {
            out += &format!("--- {about}\n");
        }
        match shape {
            Shape::Record(fields) => {
                out += &format!("---@class countersign.{name}\n");
                for field in fields {
                    let mark = if field.optional { "?" } else { "" };
                    out += &format!(
                        "---@field {}{mark} {}{}\n",
                        field.name,
                        spell(&field.ty),
                        comment(&field.about)
                    );
                }
            }
            Shape::Choice(variants) => {
                out += &format!("---@alias countersign.{name}\n");
                for variant in variants {
                    out += &format!("---| '{}'{}\n", variant.value, comment(&variant.about));
                }
            }
        }
    }
    out
}

fn comment(about: &str) -> String {
    if about.is_empty() { String::new() } else { format!(" # {about}") }
}

fn spell(ty: &Type) -> String {
    match ty {
        Type::Any => "any".into(),
        Type::Null => "nil".into(),
        Type::Boolean => "boolean".into(),
        Type::Integer => "integer".into(),
        Type::Number => "number".into(),
        Type::String => "string".into(),
        Type::Array(item) => format!("{}[]", spell(item)),
        Type::Named(name) => format!("countersign.{name}"),
    }
}
