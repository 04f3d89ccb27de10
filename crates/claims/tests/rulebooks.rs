#![allow(clippy::unwrap_used)]

use caseops_claims::{Cover, Facts, Rulebook, Signals, Value, review};

const HEAD: &str = "id = 'r'\nversion = '1'\neffective_from = 2026-01-01\ncurrency = 'usd'\n";

fn with_rule(when: &str) -> Result<Rulebook, String> {
    Rulebook::from_toml(&format!("{HEAD}[[review_rules]]\nid = 'rule'\nwhen = {when}"))
        .map_err(|e| e.to_string())
}

#[test]
fn a_rule_fires_is_clear_or_is_undecided() {
    let facts = Facts {
        amount: Some("1000.50".parse().unwrap()),
        policy_start: "2026-01-01".parse().ok(),
        incident_date: "2026-01-31".parse().ok(),
        other: [("kind".into(), Value::Text(" ＴＨＥＦＴ ".into()))].into(),
        ..Facts::default()
    };
    for (when, fired, unknown) in [
        ("{ amount = { at_least = 1000.5 } }", true, ""),
        ("{ amount = { above = 1000.5 } }", false, ""),
        ("{ amount = { above = 1000, below = '1000.51' } }", true, ""),
        ("{ tenure_days = { at_most = 30 } }", true, ""),
        ("{ 'Tenure Days' = { below = 30 } }", false, ""),
        ("{ incident_date = { at_least = 2026-01-31 } }", true, ""),
        ("{ kind = { one_of = ['fire', 'Theft'] } }", true, ""),
        ("{ kind = { one_of = ['fire'] } }", false, ""),
        ("{ amount = { at_least = 1 }, witnesses = { at_most = 0 } }", false, "witnesses"),
        // One false condition clears a rule, whatever else is unknown.
        ("{ amount = { at_least = 5000 }, witnesses = { at_most = 0 } }", false, ""),
    ] {
        let rulebook = with_rule(when).unwrap();
        let found = review(&rulebook.review_rules, &Signals::of(&facts, &rulebook));
        let open = Vec::from_iter(found.unknown_facts).join(",");
        assert_eq!((!found.reasons.is_empty(), open.as_str()), (fired, unknown), "{when}");
    }
}

#[test]
fn a_mistake_in_a_rulebook_is_named() {
    for (when, named) in [
        ("{}", "at least one condition"),
        ("{ amount = { atleast = 1 } }", "atleast is not one of"),
        ("{ amount = { at_least = 'much' } }", "neither a number nor a date"),
        ("{ amount = { one_of = [] } }", "at least one value"),
        ("{ amount = { one_of = ['yes'] } }", "amount is a number"),
        ("{ claimant_name = { one_of = ['x'] } }", "personal data"),
    ] {
        let error = with_rule(when).unwrap_err();
        assert!(error.contains(named), "{when}: {error}");
    }
    let twice = "[[required_documents]]\ncode = 'A'\nname = 'Form'\n[[required_documents]]\ncode = 'B'\nname = 'FORM'";
    for (rest, named) in [
        (twice, "names both A and B"),
        ("effective_to = 2025-01-01", "lies before"),
        ("curency = 1", "curency"),
    ] {
        let error = Rulebook::from_toml(&format!("{HEAD}{rest}")).unwrap_err().to_string();
        assert!(error.contains(named), "{error}");
    }
}

#[test]
fn a_policy_is_in_force_on_both_end_days() {
    for (day, lapsed) in
        [("2025-12-31", true), ("2026-01-01", false), ("2026-12-31", false), ("2027-01-01", true)]
    {
        let (policy_start, policy_end) = ("2026-01-01".parse().ok(), "2026-12-31".parse().ok());
        let cover = Cover { policy_start, policy_end, incident_date: day.parse().ok() };
        assert_eq!(cover.lapse().is_required(), lapsed, "{day}");
    }
}
