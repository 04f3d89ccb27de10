use std::{collections::BTreeMap, sync::Arc};

use caseops_authority::{Risk, Scope, ToolName};
use caseops_guard::{Definition, Permit};
use futures::future::BoxFuture;
use schemars::{JsonSchema, Schema, generate::SchemaSettings};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

/// Something that an agent can call.
pub trait Tool: Send + Sync + 'static {
    /// Gives both the strict parser and the input schema.
    type Arguments: DeserializeOwned + JsonSchema + Send;
    type Output: Serialize + JsonSchema;

    fn about(&self) -> About;

    /// Take the tenant and the resource from the permit, not from the arguments.
    fn run(
        &self,
        permit: &Permit,
        arguments: Self::Arguments,
    ) -> impl Future<Output = Result<Self::Output, ToolFailure>> + Send;

    /// The references that the caller may cite once it has been given this result.
    fn evidence(_: &Self::Output) -> Vec<String> {
        Vec::new()
    }
}

/// What a tool says of itself. A change to any of it needs a new line in the manifest lock.
#[derive(Clone, Debug)]
pub struct About {
    pub name: ToolName,
    pub version: &'static str,
    pub description: &'static str,
    pub scope: Scope,
    pub risk: Risk,
}

/// A permitted call that gave no result.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ToolFailure {
    pub reason_codes: Vec<String>,
    /// For the caller to read, so it holds no data and nothing internal.
    pub detail: Option<String>,
}

impl ToolFailure {
    pub fn code(code: &str) -> Self {
        Self { reason_codes: vec![code.into()], detail: None }
    }

    pub fn because(code: &str, detail: impl Into<String>) -> Self {
        Self { detail: Some(detail.into()), ..Self::code(code) }
    }

    /// Logs the cause, and tells the caller only that there was one.
    pub fn unexpected(error: impl std::error::Error) -> Self {
        tracing::warn!(%error, trace_id = caseops_telemetry::trace::id(), "a tool failed");
        Self::code("TOOL_UNEXPECTED_ERROR")
    }
}

/// A result as JSON, and the evidence in it.
pub(crate) type Ran = Result<(Value, Vec<String>), ToolFailure>;
type Body = Box<dyn for<'a> Fn(&'a Permit, Value) -> BoxFuture<'a, Ran> + Send + Sync>;

/// The tools of a server.
#[derive(Default)]
pub struct Toolbox {
    definitions: Vec<Definition>,
    bodies: BTreeMap<ToolName, Body>,
}

impl Toolbox {
    pub fn with<T: Tool>(mut self, tool: T) -> Self {
        let About { name, version, description, scope, risk } = tool.about();
        let mut output_schema = schema::<T::Output>(SchemaSettings::draft2020_12().for_serialize());
        if let Some(Value::Object(fields)) = output_schema.get_mut("properties") {
            fields.insert("task_id".into(), json!({ "type": "string" }));
        }
        self.definitions.push(Definition {
            name: name.clone(),
            version: version.into(),
            description: description.into(),
            input_schema: schema::<T::Arguments>(SchemaSettings::draft2020_12()).into(),
            output_schema: output_schema.into(),
            scope,
            risk,
        });
        let tool = Arc::new(tool);
        let body: Body = Box::new(move |permit, arguments| {
            let tool = tool.clone();
            Box::pin(async move {
                let arguments = serde_json::from_value(arguments)
                    .map_err(|_| ToolFailure::code("INVALID_ARGUMENTS"))?;
                let output = tool.run(permit, arguments).await?;
                Ok((
                    serde_json::to_value(&output).map_err(ToolFailure::unexpected)?,
                    T::evidence(&output),
                ))
            })
        });
        self.bodies.insert(name, body);
        self
    }

    pub fn definitions(&self) -> &[Definition] {
        &self.definitions
    }

    /// Which tool runs is the permit's word too.
    pub(crate) async fn run(&self, permit: &Permit, arguments: Value) -> Ran {
        let body = self.bodies.get(&permit.manifest().id);
        body.ok_or_else(|| ToolFailure::code("UNKNOWN_TOOL"))?(permit, arguments).await
    }
}

/// A closed schema: a field that it does not name is an error, in either direction.
fn schema<T: JsonSchema>(settings: SchemaSettings) -> Schema {
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.insert("additionalProperties".into(), false.into());
    schema
}
