//! The protocol as TypeScript, for the VS Code extension.

use countersign_protocol::methods::Kind;

use super::NOTICE;
use super::model::{Definition, Protocol, Shape, Type};

const TABLES: [(Kind, &str, &str); 4] = [
    (
        Kind::Command,
        "Commands",
        "Sent as `workspace/executeCommand`, with `params` as the first argument.",
    ),
    (Kind::Request, "Requests", "Requests from the editor to the server."),
    (Kind::Notification, "Notifications", "Notifications from the server to the editor."),
    (Kind::ServerRequest, "ServerRequests", "Requests from the server to an extension."),
];

pub fn render(protocol: &Protocol) -> String {
    let mut out = format!("// {NOTICE}\n");
    for (kind, name, about) in TABLES {
        out += &format!("\n{}export interface {name} {{\n", comment("", about));
        for method in protocol.methods_of(kind) {
            let (params, result) = (spell(&method.params), spell(&method.result));
            out += &comment("  ", method.about);
            out += &format!("  \"{}\": {{ params: {params}; result: {result} }};\n", method.name);
        }
        out += "}\n";
    }
    for definition in &protocol.definitions {
        out += &format!("\n{}{}", comment("", &definition.about), declare(definition));
    }
    out
}

fn declare(Definition { name, shape, .. }: &Definition) -> String {
    match shape {
        Shape::Record(fields) if fields.is_empty() => {
            format!("export type {name} = Record<string, never>;\n")
        }
        Shape::Record(fields) => {
            let mut out = format!("export interface {name} {{\n");
            for field in fields {
                let (mark, null) = if field.optional { ("?", " | null") } else { ("", "") };
                out += &comment("  ", &field.about);
                out += &format!("  {}{mark}: {}{null};\n", field.name, spell(&field.ty));
            }
            out + "}\n"
        }
        Shape::Choice(variants) => {
            let lines =
                variants.iter().map(|v| format!("{}  | \"{}\"", comment("  ", &v.about), v.value));
            format!("export type {name} =\n{};\n", lines.collect::<Vec<_>>().join("\n"))
        }
    }
}

fn comment(indent: &str, about: &str) -> String {
    if about.is_empty() { String::new() } else { format!("{indent}/** {about} */\n") }
}

fn spell(ty: &Type) -> String {
    match ty {
        Type::Any => "unknown".into(),
        Type::Null => "null".into(),
        Type::Boolean => "boolean".into(),
        Type::Integer | Type::Number => "number".into(),
        Type::String => "string".into(),
        Type::Array(item) => format!("{}[]", spell(item)),
        Type::Named(name) => name.clone(),
    }
}
