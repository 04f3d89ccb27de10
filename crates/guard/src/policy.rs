//! An organisation's own rules, in Cedar.

use caseops_authority::{Authority, Class, Risk, Tenant, User};
use cedar_policy::{
    Authorizer, Context, Entities, EntityId, EntityTypeName, EntityUid, PolicySet, Request,
    RestrictedExpression as Expression, Schema, ValidationMode, Validator,
};
use serde::Deserialize;
use serde_json::Value;

use crate::{Approval, Label, Manifest};

const SCHEMA: &str = include_str!("../policy/schema.cedarschema");

/// A Cedar policy set that fits the schema and passes its own tests.
pub struct Policy {
    version: String,
    rules: PolicySet,
    /// The entity types of principal, action and resource.
    types: [EntityTypeName; 3],
}

/// Why a policy file cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct PolicyError(String);

/// What a policy is told of a call.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Question {
    user: String,
    tool: String,
    tenant: String,
    caller: String,
    purpose: String,
    publisher: String,
    risk: Risk,
    class: Class,
    channel: String,
    label: Class,
    untrusted: bool,
    amount: i64,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    cedar: String,
    tests: Vec<Test>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Test {
    name: String,
    action: Ask,
    #[serde(default)]
    given: Question,
    expect: Answer,
}

#[derive(Clone, Copy, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
enum Ask {
    Call,
    ActAlone,
    ActWithOneApprover,
    Approve,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Answer {
    Allow,
    Deny,
}

impl Policy {
    /// The file in force until another is published, and its version.
    pub const DEFAULT: &str = include_str!("../policy/default.toml");
    pub const DEFAULT_VERSION: &str = "caseops.tool-policy.2026-07";
    pub const MAX_BYTES: usize = 256 * 1024;
    /// Cedar's parser recurses on brackets, and a deep enough nest would overflow the stack.
    const MAX_NESTING: i32 = 16;

    /// Reads a policy file, validates it against the schema and runs its tests.
    pub fn load(version: String, toml: &str) -> Result<Self, PolicyError> {
        let file: File = toml::from_str(toml).map_err(refused)?;
        let mut depths = file.cedar.chars().scan(0, |depth: &mut i32, c| {
            *depth = (*depth + i32::from("([{".contains(c)) - i32::from(")]}".contains(c))).max(0);
            Some(*depth)
        });
        if toml.len() > Self::MAX_BYTES || depths.any(|depth| depth > Self::MAX_NESTING) {
            return Err(refused("a policy has at most 256 KiB and 16 levels of brackets"));
        }
        let rules: PolicySet = file.cedar.parse().map_err(refused)?;
        let (schema, _) = Schema::from_cedarschema_str(SCHEMA).map_err(refused)?;
        let validation = Validator::new(schema).validate(&rules, ValidationMode::Strict);
        if let Some(error) = validation.validation_errors().next() {
            return Err(refused(error));
        }
        let named = |name: &str| name.parse().map_err(refused);
        let policy =
            Self { version, rules, types: [named("User")?, named("Action")?, named("Tool")?] };
        policy.run_tests(&file.tests)?;
        Ok(policy)
    }

    fn run_tests(&self, tests: &[Test]) -> Result<(), PolicyError> {
        let expects = |answer| tests.iter().any(|test| test.expect == answer);
        if !expects(Answer::Allow) || !expects(Answer::Deny) {
            return Err(refused("a policy needs at least one allow test and one deny test"));
        }
        let fails = |t: &&Test| self.allows(t.action, &t.given) != (t.expect == Answer::Allow);
        let failed = tests.iter().find(fails);
        failed.map_or(Ok(()), |test| Err(refused(format!("the test {:?} fails", test.name))))
    }

    pub fn version(&self) -> &str {
        &self.version
    }

    pub(crate) fn allows_call(&self, question: &Question) -> bool {
        self.allows(Ask::Call, question)
    }

    pub fn allows_approval(&self, question: &Question) -> bool {
        self.allows(Ask::Approve, question)
    }

    /// The lowest tier at which the policy lets a write go ahead.
    pub(crate) fn tier(&self, question: &Question) -> Risk {
        if !self.allows(Ask::ActWithOneApprover, question) {
            Risk::R3
        } else if !self.allows(Ask::ActAlone, question) {
            Risk::R2
        } else {
            Risk::R1
        }
    }

    fn allows(&self, ask: Ask, question: &Question) -> bool {
        self.request(ask, question).is_some_and(|request| {
            let response =
                Authorizer::new().is_authorized(&request, &self.rules, &Entities::empty());
            // Cedar skips a policy that errors, which would turn a broken `forbid` into an allow.
            response.decision() == cedar_policy::Decision::Allow
                && response.diagnostics().errors().next().is_none()
        })
    }

    fn request(&self, ask: Ask, question: &Question) -> Option<Request> {
        let text = |text: &String| Expression::new_string(text.clone());
        let facts = [
            ("tenant", text(&question.tenant)),
            ("caller", text(&question.caller)),
            ("purpose", text(&question.purpose)),
            ("publisher", text(&question.publisher)),
            ("risk", Expression::new_long(question.risk as i64)),
            ("class", Expression::new_long(question.class as i64)),
            ("channel", text(&question.channel)),
            ("label", Expression::new_long(question.label as i64)),
            ("untrusted", Expression::new_bool(question.untrusted)),
            ("amount", Expression::new_long(question.amount)),
        ];
        let context = Context::from_pairs(facts.map(|(name, fact)| (name.into(), fact))).ok()?;
        let [user, action, tool] = self.types.clone();
        let entity = |kind, id: &str| EntityUid::from_type_name_and_id(kind, EntityId::new(id));
        let (user, tool) = (entity(user, &question.user), entity(tool, &question.tool));
        Request::new(user, entity(action, ask.into()), tool, context, None).ok()
    }
}

fn refused(why: impl ToString) -> PolicyError {
    PolicyError(why.to_string())
}

impl Question {
    pub(crate) fn of_call(
        authority: &Authority,
        manifest: &Manifest,
        label: Label,
        arguments: &Value,
    ) -> Self {
        let grant = authority.grant();
        Self {
            caller: authority.caller().to_string(),
            purpose: grant.purpose.to_string(),
            label: label.class,
            untrusted: label.untrusted,
            ..Self::of_tool(&grant.tenant, &grant.user, manifest, arguments)
        }
    }

    /// Asks whether this person may approve this call.
    pub fn of_approval(approval: &Approval, manifest: &Manifest, arguments: &Value) -> Self {
        Self::of_tool(&approval.tenant, &approval.approver, manifest, arguments)
    }

    fn of_tool(tenant: &Tenant, user: &User, manifest: &Manifest, arguments: &Value) -> Self {
        // An amount that cannot be read counts as the largest there is, never as zero.
        let amount = |name: &String| {
            let read = arguments.get(name).and_then(|value| value.as_str()?.parse::<f64>().ok());
            read.filter(|amount| *amount >= 0.0).map_or(i64::MAX, |amount| amount.ceil() as i64)
        };
        Self {
            amount: manifest.amount_argument.as_ref().map_or(0, amount),
            user: user.to_string(),
            tool: manifest.id.to_string(),
            tenant: tenant.to_string(),
            publisher: manifest.publisher.clone(),
            risk: manifest.risk,
            class: manifest.class,
            channel: manifest.destination.as_ref().map(|to| to.channel.clone()).unwrap_or_default(),
            ..Self::default()
        }
    }
}

/// What a test's `given` starts from.
impl Default for Question {
    fn default() -> Self {
        Self {
            user: String::new(),
            tool: String::new(),
            tenant: String::new(),
            caller: String::new(),
            purpose: "case_investigation".into(),
            publisher: String::new(),
            risk: Risk::R0,
            class: Class::Internal,
            channel: String::new(),
            label: Label::HANDED.class,
            untrusted: false,
            amount: 0,
        }
    }
}
