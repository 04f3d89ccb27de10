//! The kinds of input that a route can take. One type gives both the parser and the schema.

use axum::body::Bytes;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Problem, Result};

pub(crate) trait Input: Sized + Send + 'static {
    const MAX_BYTES: usize = 0;

    fn parse(query: &str, body: Bytes) -> Result<Self>;

    /// The schema of its query, and OpenAPI's description of its body.
    fn describe(_: &mut SchemaGenerator) -> (Option<Schema>, Option<Value>) {
        (None, None)
    }
}

impl Input for () {
    /// Room for the `{}` that clients send when they have nothing to say.
    const MAX_BYTES: usize = 64;

    fn parse(_: &str, _: Bytes) -> Result<Self> {
        Ok(())
    }
}

/// A JSON body. An empty one is `{}`.
pub(crate) struct Body<T>(pub T);

impl<T: DeserializeOwned + JsonSchema + Send + 'static> Input for Body<T> {
    const MAX_BYTES: usize = 1 << 20;

    fn parse(_: &str, body: Bytes) -> Result<Self> {
        let text = if body.trim_ascii().is_empty() { b"{}" } else { body.trim_ascii() };
        // Serde would also read a struct from an array.
        if !text.starts_with(b"{") {
            return Err(Problem::invalid("body", "send a JSON object"));
        }
        let mut json = serde_json::Deserializer::from_slice(text);
        let value =
            serde_path_to_error::deserialize(&mut json).map_err(|error| named("body", error))?;
        json.end().map_err(|error| Problem::invalid("body", error))?;
        Ok(Self(value))
    }

    fn describe(schemas: &mut SchemaGenerator) -> (Option<Schema>, Option<Value>) {
        (
            None,
            Some(
                json!({ "content": { "application/json": { "schema": schemas.subschema_for::<T>() } } }),
            ),
        )
    }
}

/// A query string.
pub(crate) struct Params<T>(pub T);

impl<T: DeserializeOwned + JsonSchema + Send + 'static> Input for Params<T> {
    fn parse(query: &str, _: Bytes) -> Result<Self> {
        if query.contains("%00") {
            return Err(Problem::invalid("query", "must not hold NUL"));
        }
        let pairs = serde_html_form::Deserializer::from_bytes(query.as_bytes());
        serde_path_to_error::deserialize(pairs).map(Self).map_err(|error| named("query", error))
    }

    fn describe(schemas: &mut SchemaGenerator) -> (Option<Schema>, Option<Value>) {
        (Some(T::json_schema(schemas)), None)
    }
}

/// A file of at most `MAX` bytes as the body, and its options in the query.
pub(crate) struct Upload<T, const MAX: usize>(pub T, pub Bytes);

impl<T: DeserializeOwned + JsonSchema + Send + 'static, const MAX: usize> Input for Upload<T, MAX> {
    const MAX_BYTES: usize = MAX;

    fn parse(query: &str, body: Bytes) -> Result<Self> {
        Ok(Self(Params::parse(query, Bytes::new())?.0, body))
    }

    fn describe(schemas: &mut SchemaGenerator) -> (Option<Schema>, Option<Value>) {
        let file = json!({ "required": true, "content": { "application/octet-stream": {} } });
        (Params::<T>::describe(schemas).0, Some(file))
    }
}

fn named<E: std::fmt::Display>(whole: &str, error: serde_path_to_error::Error<E>) -> Problem {
    let path = error.path().to_string();
    let (field, why) = (if path == "." { whole } else { &path }, error.inner().to_string());
    Problem::invalid(&format!("{field:.200}"), format!("{why:.300}"))
}

/// Two readings of one query, such as paging and a filter.
impl<A: Input, B: Input> Input for (A, B) {
    fn parse(query: &str, body: Bytes) -> Result<Self> {
        Ok((A::parse(query, body.clone())?, B::parse(query, body)?))
    }

    fn describe(schemas: &mut SchemaGenerator) -> (Option<Schema>, Option<Value>) {
        let fields = |query: Option<Schema>| query?.remove("properties")?.as_object().cloned();
        let both = [A::describe(schemas).0, B::describe(schemas).0].into_iter().filter_map(fields);
        (
            Some(
                schemars::json_schema!({ "properties": both.flatten().collect::<serde_json::Map<_, _>>() }),
            ),
            None,
        )
    }
}
