//! The two files that hold the review of a server: what its tools said of themselves, and what
//! they are allowed.

use std::{collections::BTreeSet, fs, io, path::Path};

use caseops_authority::{Class, Digest, Risk, ToolName, Workload};
use caseops_claims::tools::{CASE_HANDLING, CASE_INVESTIGATION};
use caseops_context::screen::screen;
use caseops_guard::{Definition, Destination, Lock, Manifest};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::{Error, Publisher, Upstream, qualified};

const HEADER: &str = "\
# Each tool starts with the most cautious values, under which nothing can call it. Read its
# definition in the .json file beside this one, and then set:
#   risk                   R0 if it only reads. R2 needs one approver, and R3 two
#   class                  the class of what it returns
#   destination.clearance  the class of data that its server may receive; every task is at least
#                          confidential
#   allowed                the only values of an argument that names a resource. Delete the line
#                          of an argument that may have any value
# Pinning again keeps these values, and rewrites comments.

";

/// A tool as its server lists it. Titles, icons and annotations are never passed on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Listed {
    pub name: String,
    description: String,
    input_schema: Map<String, Value>,
    output_schema: Option<Map<String, Value>>,
}

/// What has been reviewed of one server.
#[derive(Clone, Default)]
pub struct Pins {
    pub(crate) reviewed: Vec<Listed>,
    pub lock: Lock,
}

/// One way in which a server is not as it was pinned.
#[derive(Serialize)]
pub struct Difference {
    tool: ToolName,
    /// `added`, `removed`, `description`, `input_schema` or `output_schema`.
    change: String,
    pinned: Option<String>,
    now: Option<String>,
    /// Whether the instruction screen would reject the definition as it is now.
    suspicious: bool,
}

impl Pins {
    /// A server that was never pinned has no tools.
    pub fn read(folder: &Path, publisher: &Publisher) -> Result<Self, Error> {
        let read = |extension, otherwise: &str| {
            let file = folder.join(format!("{publisher}.{extension}"));
            match fs::read_to_string(&file) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {
                    Ok((otherwise.into(), file))
                }
                Err(error) => Err(Error::of(file.display(), error)),
                Ok(text) => Ok((text, file)),
            }
        };
        let ((json, json_file), (toml, toml_file)) = (read("json", "[]")?, read("toml", "")?);
        let reviewed =
            serde_json::from_str(&json).map_err(|e| Error::of(json_file.display(), e))?;
        let lock = Lock::parse(&toml).map_err(|why| Error::of(toml_file.display(), why))?;
        let (prefix, channel) = (format!("{publisher}."), publisher.channel());
        for (name, manifest) in &lock.0 {
            let sent = |to: &Destination| to.channel == channel && !to.ids_only;
            let sound = name.as_str().starts_with(&prefix)
                && manifest.publisher == publisher.as_str()
                && manifest.untrusted
                && manifest.destination.as_ref().is_some_and(sent);
            if !sound {
                let why = format!("{name} must keep its publisher, its channel and `untrusted`");
                return Err(Error::of(toml_file.display(), why));
            }
        }
        Ok(Self { reviewed, lock })
    }

    /// What the server lists now, with what this review already allows, and how the two differ.
    pub async fn renew(&self, upstream: &Upstream) -> Result<(Self, Vec<Difference>), Error> {
        let (publisher, reviewed) = (&upstream.publisher, upstream.list().await?);
        let mut lock = Lock::default();
        for listed in &reviewed {
            let definition = listed.definition(publisher)?;
            definition.check_schemas().map_err(|why| Error::of(publisher, why))?;
            let digest = definition.digest().map_err(|why| Error::of(publisher, why))?;
            let manifest = match self.lock.0.get(&definition.name) {
                Some(old) => Manifest { digest, ..old.clone() },
                None => listed.cautious(publisher, definition, digest)?,
            };
            lock.0.insert(manifest.id.clone(), manifest);
        }
        let mut differences = Vec::new();
        for name in BTreeSet::from_iter(self.reviewed.iter().chain(&reviewed).map(|it| &it.name)) {
            let find = |all: &[Listed]| all.iter().find(|it| it.name == *name).map(|it| json!(it));
            let tool = qualified(publisher, name)?;
            differences.extend(compare(&tool, find(&self.reviewed), find(&reviewed)));
        }
        Ok((Self { reviewed, lock }, differences))
    }

    pub fn write(&self, folder: &Path, publisher: &Publisher) -> Result<(), Error> {
        let manifests = toml::to_string(&self.lock).map_err(|why| Error::of(publisher, why))?;
        let files = [
            ("json", format!("{:#}\n", json!(self.reviewed))),
            ("toml", HEADER.to_owned() + &manifests),
        ];
        let written = fs::create_dir_all(folder).and_then(|()| {
            let file = |extension| folder.join(format!("{publisher}.{extension}"));
            files.iter().try_for_each(|(extension, text)| fs::write(file(extension), text))
        });
        written.map_err(|why| Error::of(folder.display(), why))
    }
}

fn compare(tool: &ToolName, pinned: Option<Value>, now: Option<Value>) -> Vec<Difference> {
    let suspicious = now
        .as_ref()
        .is_some_and(|all| !screen(&format!("{all:#}").replace("\\n", "\n")).is_clean());
    let difference = |change: &str, field| {
        let text = |of: &Option<Value>| {
            let value = of.as_ref()?.get(field)?;
            Some(value.as_str().map_or_else(|| value.to_string(), String::from))
        };
        let (tool, change) = (tool.clone(), change.into());
        Difference { tool, change, pinned: text(&pinned), now: text(&now), suspicious }
    };
    match (&pinned, &now) {
        (None, _) => vec![difference("added", "description")],
        (_, None) => vec![difference("removed", "description")],
        (Some(old), Some(new)) => {
            let fields = ["description", "input_schema", "output_schema"].into_iter();
            fields.filter(|f| old.get(f) != new.get(f)).map(|f| difference(f, f)).collect()
        }
    }
}

impl From<rmcp::model::Tool> for Listed {
    fn from(tool: rmcp::model::Tool) -> Self {
        Self {
            name: tool.name.into(),
            description: tool.description.unwrap_or_default().into(),
            input_schema: Map::clone(&tool.input_schema),
            output_schema: tool.output_schema.as_deref().cloned(),
        }
    }
}

impl Listed {
    /// The tool as our callers see it.
    pub fn definition(&self, publisher: &Publisher) -> Result<Definition, Error> {
        let mut input = self.input_schema.clone();
        if !input.contains_key("additionalProperties") {
            // Only the first can see fields that subschemas name, and older drafts lack it.
            let is_composed = ["allOf", "anyOf", "oneOf", "$ref", "if"]
                .iter()
                .any(|key| input.contains_key(*key));
            let closing =
                if is_composed { "unevaluatedProperties" } else { "additionalProperties" };
            input.entry(closing).or_insert(false.into());
        }
        // With an id of its own, its references still start from its own root.
        let mut structured = self.output_schema.clone().unwrap_or_default();
        structured.entry("$id").or_insert("urn:caseops:upstream-result".into());
        let text = json!({ "type": "string" });
        let fields = json!({
            "text": text, "structured": structured, "failed": { "type": "boolean" },
            "evidence_ref": text, "action_id": text, "status": text, "task_id": text,
        });
        Ok(Definition {
            name: qualified(publisher, &self.name)?,
            version: "pinned".into(),
            description: self.description.clone(),
            input_schema: input.into(),
            output_schema: json!({ "type": "object", "properties": fields, "additionalProperties": false }),
            scope: None,
            risk: None,
            remote: None,
        })
    }

    fn cautious(
        &self,
        publisher: &Publisher,
        it: Definition,
        digest: Digest,
    ) -> Result<Manifest, Error> {
        let required = self.input_schema.get("required").and_then(Value::as_array).into_iter();
        let is_text = |name: &&str| {
            it.input_schema.pointer(&format!("/properties/{name}/type")) == Some(&json!("string"))
        };
        let named = required.flatten().filter_map(Value::as_str).filter(is_text);
        Ok(Manifest {
            allowed: named.map(|name| (name.into(), BTreeSet::new())).collect(),
            id: it.name,
            publisher: publisher.to_string(),
            version: it.version,
            digest,
            scope: format!("{publisher}:use").parse().map_err(|why| Error::of(publisher, why))?,
            purposes: [CASE_INVESTIGATION, CASE_HANDLING].into(),
            callers: [Workload::CLIENT, Workload::PERSON].into(),
            risk: Risk::R3,
            class: Class::Restricted,
            untrusted: true,
            resource_type: "case".into(),
            resource_argument: None,
            parts: Default::default(),
            amount_argument: None,
            destination: Some(Destination {
                channel: publisher.channel(),
                clearance: Class::Public,
                ids_only: false,
            }),
            timeout_ms: 10_000,
            max_result_bytes: 256 * 1024,
        })
    }
}
