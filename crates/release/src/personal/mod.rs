use std::sync::LazyLock;

use regex::Regex;

static EMAIL: LazyLock<Result<Regex, regex::Error>> =
    LazyLock::new(|| Regex::new(r"[A-Za-z0-9._%+-]+(@[A-Za-z0-9.-]+\.[A-Za-z]{2,})"));

/// The names and contacts that a case itself holds.
#[derive(Clone, Debug, Default)]
pub struct Known(Vec<(String, &'static str)>);

impl Known {
    pub fn new(name: Option<&str>, email: Option<&str>, phone: Option<&str>) -> Self {
        let values = [(name, "[NAME]"), (email, "[EMAIL]"), (phone, "[PHONE]")].into_iter();
        Self(
            values
                .filter_map(|(v, mark)| Some((v.filter(|v| !v.is_empty())?.into(), mark)))
                .collect(),
        )
    }
}

pub(crate) fn redact(text: &str, known: &Known) -> Option<String> {
    let rest = EMAIL.as_ref().map_or(String::new(), |e| e.replace_all(text, "[EMAIL]$1").into());
    let rest = known.0.iter().fold(rest, |rest, (value, mark)| rest.replace(value, mark));
    (rest != text).then_some(rest)
}
