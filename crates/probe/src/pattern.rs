use anyhow::{Context, Result, ensure};
use serde_json::Value;

/// An object may have more fields than its pattern. A list must match item for item.
pub fn like(found: &Value, pattern: Value) -> Result<()> {
    compare(found, &pattern, "")
}

fn compare(found: &Value, pattern: &Value, at: &str) -> Result<()> {
    match (found, pattern) {
        (Value::Object(found), Value::Object(fields)) => {
            fields.iter().try_for_each(|(name, pattern)| {
                let field = found.get(name).with_context(|| format!("{at}/{name} is missing"))?;
                compare(field, pattern, &format!("{at}/{name}"))
            })
        }
        (Value::Array(found), Value::Array(patterns)) if found.len() == patterns.len() => {
            let mut pairs = found.iter().zip(patterns).enumerate();
            pairs.try_for_each(|(n, (item, pattern))| compare(item, pattern, &format!("{at}/{n}")))
        }
        _ => {
            ensure!(found == pattern, "{at} is {found} and not {pattern}");
            Ok(())
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn a_pattern_ignores_further_fields_and_nothing_else() {
        let found = json!({ "status": "ok", "checks": [{ "name": "mcp", "latency_ms": 2 }] });
        let why = |pattern| super::like(&found, pattern).err().map(|why| why.to_string());
        assert_eq!(why(json!({ "checks": [{ "name": "mcp" }] })), None);
        assert_eq!(why(json!({ "detail": null })).unwrap(), "/detail is missing");
        assert!(why(json!({ "checks": [] })).is_some());
        assert_eq!(
            why(json!({ "checks": [{ "name": "a2a" }] })).unwrap(),
            r#"/checks/0/name is "mcp" and not "a2a""#
        );
    }
}
