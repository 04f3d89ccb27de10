//! The fields that an import stores, and the header under which each is expected.

use std::collections::BTreeMap;

use caseops_claims::{FactKind, Rulebook, fact_name};

use super::error::{Refusal, quote};

/// What a field becomes in a case record.
#[derive(Clone, Debug, PartialEq)]
pub enum Role {
    CaseId,
    SubmittedAt,
    Currency,
    Amount,
    PolicyStart,
    PolicyEnd,
    IncidentDate,
    TenureDays,
    Documents,
    ClaimantName,
    ClaimantEmail,
    ClaimantPhone,
    /// A column that a rulebook names, with its kind under each version.
    Fact(Vec<FactKind>),
}

/// In the order in which a row is read: the day of filing picks the rulebook version, which gives
/// the default currency, and an amount is checked against the row's currency.
const CASE_FIELDS: [(&str, Role); 12] = [
    ("case_id", Role::CaseId),
    ("submitted_at", Role::SubmittedAt),
    ("currency", Role::Currency),
    ("amount", Role::Amount),
    ("policy_start", Role::PolicyStart),
    ("policy_end", Role::PolicyEnd),
    ("incident_date", Role::IncidentDate),
    ("tenure_days", Role::TenureDays),
    ("documents", Role::Documents),
    ("claimant_name", Role::ClaimantName),
    ("claimant_email", Role::ClaimantEmail),
    ("claimant_phone", Role::ClaimantPhone),
];

impl Role {
    pub fn holds(&self, kind: FactKind) -> bool {
        match self {
            Self::Amount | Self::TenureDays => kind == FactKind::Number,
            Self::SubmittedAt | Self::PolicyStart | Self::PolicyEnd | Self::IncidentDate => {
                kind == FactKind::Date
            }
            Self::Fact(kinds) => kinds.contains(&kind),
            _ => kind == FactKind::Text,
        }
    }
}

#[derive(Debug)]
pub struct Field {
    pub name: String,
    pub role: Role,
    /// The column that `--map` names for it.
    pub mapped: Option<String>,
    key: String,
}

#[derive(Debug)]
pub struct Schema {
    pub fields: Vec<Field>,
    pub rulebooks: Vec<Rulebook>,
    /// Stands in for a day on which no version is in force.
    pub latest: Rulebook,
    /// For a look at the columns, before the user has said which is which.
    pub may_lack_columns: bool,
}

impl Schema {
    pub fn new(rulebooks: &[Rulebook], map: &[(String, String)]) -> Result<Self, Refusal> {
        let latest = rulebooks.last().ok_or("cannot be read without a rulebook")?;
        let columns: Vec<BTreeMap<_, _>> =
            rulebooks.iter().map(|v| v.columns().collect()).collect();
        let newest: BTreeMap<_, _> = columns.iter().flatten().collect();
        let facts = newest.into_iter().map(|(&name, kind)| {
            let kinds = columns.iter().map(|version| *version.get(name).unwrap_or(kind));
            (name, Role::Fact(kinds.collect()))
        });
        let fields = CASE_FIELDS.into_iter().chain(facts);
        let fields = fields.map(|(name, role)| Field {
            name: name.into(),
            role,
            mapped: None,
            key: key(name),
        });
        let mut schema = Self {
            fields: fields.collect(),
            rulebooks: rulebooks.into(),
            latest: latest.clone(),
            may_lack_columns: false,
        };
        for (field, column) in map {
            schema.map(field, column)?;
        }
        Ok(schema)
    }

    fn map(&mut self, name: &str, column: &str) -> Result<(), String> {
        let Some(field) = self.fields.iter_mut().find(|field| key(&field.name) == key(name)) else {
            let names: Vec<_> = self.fields.iter().map(|field| field.name.as_str()).collect();
            return Err(format!(
                "cannot be read: --map takes FIELD=COLUMN, and {} is not a field; \
                 the fields are {}",
                quote(name),
                names.join(", ")
            ));
        };
        if field.mapped.is_some() && field.key != key(column) {
            return Err(format!("cannot be read: --map gives two columns for {}", field.name));
        }
        field.key = key(column);
        field.mapped = Some(column.into());
        Ok(())
    }

    /// The fields, with their positions, that a column with this header holds.
    pub fn fields_under(&self, header: &str) -> impl Iterator<Item = (usize, &Field)> {
        let key = key(header);
        self.fields.iter().enumerate().filter(move |(_, f)| !key.is_empty() && f.key == key)
    }
}

/// Equal for `Case ID`, `case-id` and `caseId`.
fn key(header: &str) -> String {
    fact_name(header).replace(|c| c == '_' || super::cell::is_padding(c), "")
}
