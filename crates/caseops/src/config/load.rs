//! A flag beats a variable, which beats the file, which beats the default.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use caseops_tool_kit::SecretSource;
use clap::{ArgMatches, parser::ValueSource};
use serde_json::{Map, Value};

use super::Settings;

const MAX_BYTES: usize = 1 << 20;

impl Settings {
    /// Completes what the command line gave. `file` need exist only if it was `named`.
    pub(crate) fn load(self, given: &ArgMatches, file: &Path, named: bool) -> Result<Self> {
        let (mut tree, exists) = (serde_json::to_value(self)?, named || file.exists());
        let was_given = |name: &str| {
            given.ids().any(|id| id == name)
                && given.value_source(name).is_some_and(|from| from != ValueSource::DefaultValue)
        };
        if exists {
            let (name, bytes) = crate::commands::read_file(file, MAX_BYTES)?;
            let text = caseops_intake::decode(&bytes).map_err(|why| anyhow!("{name} {why}"))?;
            // The parser's own report would quote the line, and with it perhaps a password.
            let written: Map<String, Value> = toml::from_str(&text).map_err(|error| {
                let before =
                    error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
                anyhow!(
                    "{}, line {}: {}",
                    file.display(),
                    before.split('\n').count(),
                    error.message()
                )
            })?;
            for (name, value) in written.into_iter().filter(|(name, _)| !was_given(name)) {
                *place(&mut tree, [name]) = value;
            }
        }
        let mut sources = overlay_variables(&mut tree);
        sources.extend(exists.then(|| file.display().to_string()));
        let source = if sources.is_empty() { "the settings".into() } else { sources.join(" or ") };
        let mut settings: Self = serde_path_to_error::deserialize(tree).context(source)?;
        let file = std::path::absolute(file)?;
        settings.paths().for_each(|path| *path = file.with_file_name("").join(&*path));
        settings.file = exists.then_some(file);
        settings.check()?;
        Ok(settings)
    }

    /// Every path, so that a relative one can be read from the file's own folder.
    fn paths(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        let mut paths = vec![&mut self.manifests];
        let mut secrets: Vec<&mut Option<SecretSource>> = Vec::new();
        secrets.extend(self.model.iter_mut().map(|model| &mut model.api_key));
        secrets.extend(self.oidc.iter_mut().map(|oidc| &mut oidc.client_secret));
        for server in self.upstreams.values_mut() {
            secrets.push(&mut server.credential);
            paths.extend(server.read.iter_mut().chain(&mut server.write));
        }
        if let Some(tls) = &mut self.tls {
            paths.extend(
                [&mut tls.certificate, &mut tls.key, &mut tls.authority].into_iter().flatten(),
            );
        }
        paths.into_iter().chain(secrets.into_iter().filter_map(|secret| match secret {
            Some(SecretSource::File(path)) => Some(path),
            _ => None,
        }))
    }

    /// The schema of the file, in which anything may be left out.
    pub(crate) fn schema() -> Value {
        let mut schema = schemars::schema_for!(Self);
        schema.remove("required");
        schema.into()
    }
}

/// `CASEOPS_MODEL__URL` sets `url` in `[model]`. A value is TOML, or else a string. Gives the
/// names that it used.
fn overlay_variables(tree: &mut Value) -> Vec<String> {
    let mut used = Vec::new();
    let texts =
        std::env::vars_os().filter_map(|(n, v)| n.into_string().ok().zip(v.into_string().ok()));
    for (name, text) in texts {
        let Some(path) = name.strip_prefix("CASEOPS_").filter(|it| it.contains("__")) else {
            continue;
        };
        let typed = toml::from_str::<Map<String, Value>>(&format!("it = {text}")).ok();
        let value = typed.and_then(|mut table| table.remove("it")).unwrap_or(text.into());
        *place(tree, path.split("__").map(str::to_lowercase)) = value;
        used.push(name);
    }
    used
}

fn place(tree: &mut Value, path: impl IntoIterator<Item = String>) -> &mut Value {
    path.into_iter().fold(tree, |node, name| {
        if !node.is_object() {
            *node = Map::new().into();
        }
        match node {
            Value::Object(fields) => fields.entry(name).or_insert(Value::Null),
            other => other,
        }
    })
}
