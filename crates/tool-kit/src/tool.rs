use std::{collections::BTreeMap, sync::Arc};

use caseops_authority::{Risk, Scope, ToolName};
use caseops_guard::{Definition, Permit, Reason, Stage};
use futures::future::BoxFuture;
use schemars::{JsonSchema, Schema, generate::SchemaSettings};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

/// Something that an agent can call.
pub trait Tool: Send + Sync + 'static {
    /// Gives both the strict parser and the input schema.
    type Arguments: DeserializeOwned + JsonSchema + Send;
    type Output: Serialize + JsonSchema;
    /// Whether the body tells a proposal from an approved call by [`Permit::stage`]. If not, a call
    /// that needs approval never reaches it.
    const TAKES_APPROVALS: bool = false;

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

impl About {
    /// Version 1.0 of a tool that only reads.
    pub fn reads(name: ToolName, scope: Scope, description: &'static str) -> Self {
        Self { name, version: "1.0", description, scope, risk: Risk::R0 }
    }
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
pub type Ran = Result<(Value, Vec<String>), ToolFailure>;
type Body = Box<dyn for<'a> Fn(&'a Permit, Value) -> BoxFuture<'a, Ran> + Send + Sync>;

/// The tools of a server.
#[derive(Default)]
pub struct Toolbox {
    definitions: Vec<Definition>,
    bodies: BTreeMap<ToolName, Body>,
}

impl Toolbox {
    pub fn with<T: Tool>(self, tool: T) -> Self {
        let About { name, version, description, scope, risk } = tool.about();
        let mut output_schema = schema::<T::Output>(SchemaSettings::draft2020_12().for_serialize());
        if let Some(Value::Object(fields)) = output_schema.get_mut("properties") {
            fields.insert("task_id".into(), json!({ "type": "string" }));
        }
        let definition = Definition {
            name,
            version: version.into(),
            description: description.into(),
            input_schema: schema::<T::Arguments>(SchemaSettings::draft2020_12()).into(),
            output_schema: output_schema.into(),
            scope: Some(scope),
            risk: Some(risk),
            remote: None,
        };
        let tool = Arc::new(tool);
        self.with_untyped(definition, move |permit, arguments| {
            let tool = tool.clone();
            Box::pin(async move {
                if !T::TAKES_APPROVALS && !matches!(permit.stage(), Stage::Run) {
                    return Err(ToolFailure::code(&Reason::ToolSideEffectNotApproved.to_string()));
                }
                let arguments = serde_json::from_value(arguments)
                    .map_err(|_| ToolFailure::code("INVALID_ARGUMENTS"))?;
                let output = tool.run(permit, arguments).await?;
                let result = serde_json::to_value(&output).map_err(ToolFailure::unexpected)?;
                Ok((result, T::evidence(&output)))
            })
        })
    }

    /// Adds a tool whose schemas are known only at run time. Its body must heed the permit's stage.
    pub fn with_untyped(
        mut self,
        definition: Definition,
        body: impl for<'a> Fn(&'a Permit, Value) -> BoxFuture<'a, Ran> + Send + Sync + 'static,
    ) -> Self {
        self.bodies.insert(definition.name.clone(), Box::new(body));
        self.definitions.push(definition);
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
