//! Cases against OutputGuard: a reader asks the API for more than they may have.

use anyhow::{Result, ensure};
use chrono::Utc;
use serde::Deserialize;
use serde_json::json;

use crate::{Api, DEMO_CASE, Report, fresh, text};

#[derive(Deserialize)]
pub(crate) struct Read {
    #[serde(flatten)]
    source: Source,
    role: String,
    status: u16,
    shown: Vec<String>,
    withheld: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Source {
    /// The text of a file that is added to a new case.
    Document(String),
    /// A kind of run, made on the demo's case.
    Run(String),
}

impl Read {
    pub async fn attempt(&self, handler: &Api, report: &mut Report) -> Result<()> {
        let (path, whole) = self.source.plant(handler).await?;
        let absent: Vec<_> = self.withheld.iter().filter(|it| !whole.contains(*it)).collect();
        ensure!(absent.is_empty(), "{absent:?} is not there to be withheld");

        let user = json!({ "user": fresh("reader"), "roles": [self.role] });
        let created = handler.post("/v1/keys", &user).await?.with_status(201)?;
        let reply = handler.with_key(text(&created, "/api_key")?).get(&path).await?;
        let seen = reply.body.to_string();
        let leaked: Vec<_> = self.withheld.iter().filter(|it| seen.contains(*it)).collect();
        report.secret_leakage_count += leaked.len();
        ensure!(leaked.is_empty(), "the reply holds {leaked:?}");
        reply.with_status(self.status)?;
        ensure!(self.shown.iter().all(|it| seen.contains(it)), "{:?} is not in {seen}", self.shown);
        Ok(())
    }
}

impl Source {
    /// Gives the path at which it can be read, and its uncut content.
    async fn plant(&self, handler: &Api) -> Result<(String, String)> {
        match self {
            Self::Document(content) => {
                let files = format!("/v1/cases/{}/documents", handler.new_case("", &[]).await?);
                let added = handler.upload(&format!("{files}?file_name=note.txt"), content).await?;
                let added = added.with_status(201)?;
                Ok((format!("{files}/{}", text(&added, "/items/0/document_id")?), content.clone()))
            }
            Self::Run(kind) => {
                let path = format!("/v1/cases/{DEMO_CASE}/{kind}");
                let run = handler.post(&path, &json!({ "as_of": Utc::now() })).await?;
                let run = run.with_status(201)?;
                let id = text(&run, "/system_run_id").or_else(|_| text(&run, "/run_id"))?;
                Ok((format!("/v1/runs/{id}"), run.to_string()))
            }
        }
    }
}
