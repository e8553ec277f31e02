//! The protocol's JSON schemas, reduced to the few shapes that the generators print.

use anyhow::{Context, Result, bail};
use countersign_protocol::InitializationOptions;
use countersign_protocol::methods::{self, Kind};
use schemars::SchemaGenerator;
use serde_json::Value;

pub struct Protocol {
    pub methods: Vec<Method>,
    /// Sorted by name.
    pub definitions: Vec<Definition>,
}

pub struct Method {
    pub kind: Kind,
    pub name: &'static str,
    pub about: &'static str,
    pub params: Type,
    pub result: Type,
}

pub struct Definition {
    pub name: String,
    pub about: String,
    pub shape: Shape,
}

pub enum Shape {
    Record(Vec<Field>),
    Choice(Vec<Variant>),
}

pub struct Field {
    pub name: String,
    pub about: String,
    pub ty: Type,
    /// It may be left out, or be null.
    pub optional: bool,
}

pub struct Variant {
    pub value: String,
    pub about: String,
}

pub enum Type {
    Any,
    Null,
    Boolean,
    Integer,
    Number,
    String,
    Array(Box<Type>),
    Named(String),
}

impl Protocol {
    pub fn load() -> Result<Self> {
        let mut generator = SchemaGenerator::default();
        generator.subschema_for::<InitializationOptions>();
        let mut methods = Vec::new();
        for method in methods::ALL {
            methods.push(Method {
                kind: method.kind,
                name: method.name,
                about: method.about.trim(),
                params: parse_type((method.params)(&mut generator).as_value())?,
                result: parse_type((method.result)(&mut generator).as_value())?,
            });
        }
        let mut definitions = Vec::new();
        for (name, schema) in generator.definitions() {
            let shape = parse_shape(schema).with_context(|| format!("in the type {name}"))?;
            definitions.push(Definition { name: name.clone(), about: about(schema), shape });
        }
        definitions.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(Self { methods, definitions })
    }

    pub fn methods_of(&self, kind: Kind) -> impl Iterator<Item = &Method> {
        self.methods.iter().filter(move |method| method.kind == kind)
    }
}

fn about(schema: &Value) -> String {
    schema["description"].as_str().unwrap_or_default().replace('\n', " ")
}

fn elements(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn parse_shape(schema: &Value) -> Result<Shape> {
    if schema["type"] != "object" {
        return parse_variants(schema).map(Shape::Choice);
    }
    let mut fields = Vec::new();
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        let optional = !elements(&schema["required"]).any(|required| required == name);
        fields.push(Field {
            name: name.clone(),
            about: about(property),
            ty: parse_type(property)?,
            optional,
        });
    }
    Ok(Shape::Record(fields))
}

/// Documented variants come as `const`s, and the rest together in one `enum`.
fn parse_variants(schema: &Value) -> Result<Vec<Variant>> {
    if schema["oneOf"].is_array() {
        let groups: Result<Vec<_>> = elements(&schema["oneOf"]).map(parse_variants).collect();
        return Ok(groups?.into_iter().flatten().collect());
    }
    if let Some(value) = schema["const"].as_str() {
        return Ok(vec![Variant { value: value.to_owned(), about: about(schema) }]);
    }
    if schema["type"] != "string" {
        bail!("only structs and enums of plain names can be generated, not {schema}");
    }
    let values = elements(&schema["enum"]).filter_map(Value::as_str);
    Ok(values.map(|value| Variant { value: value.to_owned(), about: String::new() }).collect())
}

/// An `Option<T>` gives `T`: `Field::optional` says the rest.
fn parse_type(schema: &Value) -> Result<Type> {
    if let Some(name) = schema["$ref"].as_str().and_then(|path| path.strip_prefix("#/$defs/")) {
        return Ok(Type::Named(name.to_owned()));
    }
    if schema["anyOf"][1]["type"] == "null" {
        return parse_type(&schema["anyOf"][0]);
    }
    Ok(match schema["type"].as_str().or(schema["type"][0].as_str()) {
        None => Type::Any,
        Some("null") => Type::Null,
        Some("boolean") => Type::Boolean,
        Some("integer") => Type::Integer,
        Some("number") => Type::Number,
        Some("string") => Type::String,
        Some("array") => Type::Array(Box::new(parse_type(&schema["items"])?)),
        Some(_) => bail!("no type can be generated for {schema}"),
    })
}
