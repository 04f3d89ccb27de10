//! Strict checks of what goes into a tool and what comes out.

use jsonschema::Validator;
use serde_json::Value;

const MAX_DEPTH: usize = 16;
/// Canonical JSON rounds larger integers, so two different calls would share one hash.
const MAX_EXACT: f64 = 9_007_199_254_740_991.0;

/// Says where `value` breaks its schema, without repeating any of it.
pub(crate) fn check(schema: &Validator, value: &Value) -> Result<(), String> {
    check_shape(value, MAX_DEPTH)?;
    if schema.is_valid(value) {
        return Ok(());
    }
    schema.validate(value).map_err(|error| {
        let text = match error.instance_path().as_str().strip_prefix('/') {
            Some(field) => format!("{field}: {}", error.masked()),
            None => error.masked().to_string(),
        };
        text.chars().take(200).collect()
    })
}

fn check_shape(value: &Value, depth: usize) -> Result<(), String> {
    let within = |inner| match depth.checked_sub(1) {
        Some(depth) => check_shape(inner, depth),
        None => Err(format!("nested more than {MAX_DEPTH} deep")),
    };
    match value {
        Value::Array(items) => items.iter().try_for_each(within),
        Value::Object(fields) => fields.values().try_for_each(within),
        Value::String(text) if text.contains('\0') => Err("a string holds NUL".into()),
        Value::Number(number) if number.as_f64().is_none_or(|n| n.abs() > MAX_EXACT) => {
            Err("a number is beyond 2^53; send it as a string".into())
        }
        _ => Ok(()),
    }
}
