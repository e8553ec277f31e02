//! The protocol's reference page.

use countersign_protocol::methods::Kind;

use super::NOTICE;
use super::model::{Definition, Protocol, Shape, Type};

const OPENING: &str = include_str!("opening.md");

const SECTIONS: [(Kind, &str, &str); 4] = [
    (
        Kind::Command,
        "Commands",
        "Send each as `workspace/executeCommand`, with its parameters as the first argument.",
    ),
    (Kind::Request, "Requests", "From the editor to the server."),
    (Kind::Notification, "Notifications", "From the server to the editor."),
    (
        Kind::ServerRequest,
        "Requests to an extension",
        "Sent only to a client that set `extension`.",
    ),
];

pub fn render(protocol: &Protocol) -> String {
    let mut out = format!("<!-- {NOTICE} -->\n\n{OPENING}");
    for (kind, title, about) in SECTIONS {
        out += &format!(
            "\n## {title}\n\n{about}\n\n| Name | Parameters | Result | Meaning |\n|---|---|---|---|\n"
        );
        for method in protocol.methods_of(kind) {
            out += &row(&[
                &format!("`{}`", method.name),
                &spell(&method.params),
                &spell(&method.result),
                method.about,
            ]);
        }
    }
    out += "\n## Types\n\nA field marked `?` may be left out or be `null`.\n";
    for Definition { name, about, shape } in &protocol.definitions {
        out += &format!("\n### {name}\n\n");
        if !about.is_empty() {
            out += &format!("{about}\n\n");
        }
        out += &table(shape);
    }
    out
}

fn table(shape: &Shape) -> String {
    match shape {
        Shape::Record(fields) if fields.is_empty() => "An empty object.\n".into(),
        Shape::Record(fields) => {
            let rows = fields.iter().map(|field| {
                let mark = if field.optional { "?" } else { "" };
                row(&[&format!("`{}{mark}`", field.name), &spell(&field.ty), &field.about])
            });
            format!("| Field | Type | Meaning |\n|---|---|---|\n{}", rows.collect::<String>())
        }
        Shape::Choice(variants) if variants.iter().all(|variant| variant.about.is_empty()) => {
            let values: Vec<_> =
                variants.iter().map(|variant| format!("`\"{}\"`", variant.value)).collect();
            format!("One of {}.\n", values.join(", "))
        }
        Shape::Choice(variants) => {
            let rows = variants
                .iter()
                .map(|variant| row(&[&format!("`\"{}\"`", variant.value), &variant.about]));
            format!("| Value | Meaning |\n|---|---|\n{}", rows.collect::<String>())
        }
    }
}

fn row(cells: &[&str]) -> String {
    let cells: Vec<_> = cells.iter().map(|cell| cell.replace('|', "\\|")).collect();
    format!("| {} |\n", cells.join(" | "))
}

fn spell(ty: &Type) -> String {
    match ty {
        Type::Any => "any".into(),
        Type::Null => "none".into(),
        Type::Boolean => "boolean".into(),
        Type::Integer => "integer".into(),
        Type::Number => "number".into(),
        Type::String => "string".into(),
        Type::Array(item) => format!("list of {}", spell(item)),
        Type::Named(name) => format!("[{name}](#{})", name.to_lowercase()),
    }
}
