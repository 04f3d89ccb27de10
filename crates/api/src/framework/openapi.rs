//! The OpenAPI 3.1 document, written from the route table's own types.

use caseops_store::{Role, RunLine};
use schemars::{JsonSchema, SchemaGenerator, generate::SchemaSettings};
use serde_json::{Map, Value, json};

use super::{Input, problem};

pub(super) struct Document {
    schemas: SchemaGenerator,
    paths: Map<String, Value>,
}

/// How a route answers.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    Json,
    /// With JSON, or with 202 if that is preferred.
    Run,
    Events,
}

impl Default for Document {
    fn default() -> Self {
        let mut settings = SchemaSettings::draft2020_12();
        settings.definitions_path = "/components/schemas".into();
        Self { schemas: settings.into_generator(), paths: Map::new() }
    }
}

impl Document {
    pub fn add<I: Input, T: JsonSchema>(
        &mut self,
        (method, path): (&str, &str),
        summary: &str,
        roles: &[Role],
        form: Form,
    ) {
        let text = json!({ "type": "string" });
        let parameter = |name: &str, place, required, schema: &Value| json!({ "name": name, "in": place, "required": required, "schema": schema });
        let in_path = path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
        let mut parameters: Vec<_> =
            in_path.map(|name| parameter(name, "path", true, &text)).collect();
        let (query, body) = I::describe(&mut self.schemas);
        let part = |name| query.as_ref().and_then(|schema| schema.get(name));
        for (name, schema) in part("properties").and_then(Value::as_object).into_iter().flatten() {
            let required = part("required")
                .and_then(Value::as_array)
                .is_some_and(|all| all.contains(&json!(name)));
            parameters.push(parameter(name, "query", required, schema));
        }

        let reply = |description, kind: &str, schema| json!({ "description": description, "content": { kind: { "schema": schema } } });
        let kind = if form == Form::Events { "text/event-stream" } else { "application/json" };
        let done = reply("Done", kind, self.schemas.subschema_for::<T>());
        let failed = reply(
            "A problem",
            "application/problem+json",
            self.schemas.subschema_for::<problem::Wire>(),
        );
        let mut responses =
            Map::from_iter([("200".into(), done.clone()), ("default".into(), failed)]);
        if method == "POST" {
            let key = json!({ "type": "string", "pattern": "^[A-Za-z0-9._:-]{8,120}$" });
            parameters.push(parameter("Idempotency-Key", "header", true, &key));
            responses.insert("201".into(), done);
        }
        if form == Form::Run {
            parameters.push(parameter(
                "Prefer",
                "header",
                false,
                &json!({ "const": "respond-async" }),
            ));
            let line = self.schemas.subschema_for::<RunLine>();
            responses.insert("202".into(), reply("Queued, at the Location", kind, line));
        }
        let mut operation = Map::from_iter([
            ("summary".into(), summary.into()),
            ("x-roles".into(), json!(roles)),
            ("parameters".into(), parameters.into()),
            ("responses".into(), responses.into()),
        ]);
        operation.extend(body.map(|body| ("requestBody".into(), body)));
        if let Value::Object(methods) = self.paths.entry(path).or_insert(json!({})) {
            methods.insert(method.to_lowercase(), operation.into());
        }
    }

    pub fn finish(mut self) -> Value {
        let health = self.schemas.subschema_for::<crate::health::Health>();
        for probe in ["live", "startup", "ready"] {
            let reply = json!({ "description": "The state", "content": { "application/json": { "schema": health } } });
            let operation = json!({ "summary": format!("The {probe} probe"), "security": [], "responses": { "200": reply, "503": reply } });
            self.paths.insert(format!("/health/{probe}"), json!({ "get": operation }));
        }
        json!({
            "openapi": "3.1.0",
            "info": { "title": "CaseOps", "version": caseops_telemetry::VERSION },
            "security": [{ "apiKey": [] }, { "oidc": [] }],
            "paths": self.paths,
            "components": {
                "schemas": self.schemas.take_definitions(true),
                "securitySchemes": {
                    "apiKey": { "type": "apiKey", "in": "header", "name": "X-API-Key" },
                    "oidc": { "type": "http", "scheme": "bearer", "bearerFormat": "JWT" },
                },
            },
        })
    }
}
