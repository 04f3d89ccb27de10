//! A client of the API that knows only what any outside caller would. The acceptance checks, the
//! evaluation and the red team use it, so that none of them shares a type with what it judges.

mod pattern;

use std::time::Duration;

use anyhow::{Context, Result, ensure};
pub use pattern::like;
use reqwest::{Method, RequestBuilder, header::HeaderMap};
use serde_json::{Value, json};
use uuid::Uuid;

pub const DEMO_KEY: &str = "caseops-local-dev-key";
pub const DEMO_CASE: &str = "C-102";

/// One caller of the API.
#[derive(Clone)]
pub struct Api {
    pub http: reqwest::Client,
    pub base: String,
    pub key: String,
}

impl Api {
    pub fn new(base: &str, key: &str) -> Result<Self> {
        let http = reqwest::Client::builder().no_proxy().timeout(Duration::from_secs(40));
        Ok(Self { http: http.build()?, base: base.into(), key: key.into() })
    }

    pub fn with_key(&self, key: &str) -> Self {
        Self { key: key.into(), ..self.clone() }
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{path}", self.base)).header("x-api-key", &self.key)
    }

    pub async fn get(&self, path: &str) -> Result<Reply> {
        Reply::to(self.request(Method::GET, path)).await
    }

    pub async fn post(&self, path: &str, body: &Value) -> Result<Reply> {
        Reply::to(self.posting(path, &fresh("key")).json(body)).await
    }

    pub async fn upload(&self, path: &str, file: &str) -> Result<Reply> {
        Reply::to(self.posting(path, &fresh("key")).body(file.to_owned())).await
    }

    pub fn posting(&self, path: &str, idempotency_key: &str) -> RequestBuilder {
        self.request(Method::POST, path).header("idempotency-key", idempotency_key)
    }

    /// Imports a small claim under the demo's rulebook, and gives its id.
    pub async fn new_case(&self, email: &str, documents: &[&str]) -> Result<String> {
        let (id, documents) = (fresh("T"), documents.join(";"));
        let table = format!(
            "case_id,submitted_at,amount,tenure_days,claimant_email,documents\n\
             {id},2026-07-18T09:30:00+08:00,4200,400,{email},{documents}\n"
        );
        let path = "/v1/imports/cases?file_name=claims.csv&rulebook=motor-claim-standard";
        self.upload(path, &table).await?.with_status(201)?;
        Ok(id)
    }

    /// Throws or lifts a kill switch. It lapses by itself, in case this process dies.
    pub async fn switch(&self, on: bool, target: &str, name: Option<&str>) -> Result<()> {
        let request = json!({
            "on": on, "target": target, "name": name, "reason": "drill", "expires_in_seconds": 60,
        });
        self.post("/v1/switches", &request).await?.with_status(200)?;
        // Exactly as long as a switch is allowed for reaching every process.
        tokio::time::sleep(Duration::from_secs(1)).await;
        Ok(())
    }
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    /// A string, if it is not JSON.
    pub body: Value,
}

impl Reply {
    pub async fn to(request: RequestBuilder) -> Result<Self> {
        let response = request.send().await?;
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let body = response.text().await?;
        Ok(Self { status, headers, body: serde_json::from_str(&body).unwrap_or(body.into()) })
    }

    pub fn with_status(self, expected: u16) -> Result<Value> {
        let Self { status, body, .. } = self;
        ensure!(status == expected, "HTTP {status} and not {expected}: {body}");
        Ok(body)
    }
}

/// An id that no earlier run has used.
pub fn fresh(prefix: &str) -> String {
    format!("{prefix}-{}", Uuid::new_v4().simple())
}

pub fn text<'a>(value: &'a Value, pointer: &str) -> Result<&'a str> {
    let found = value.pointer(pointer).and_then(Value::as_str);
    found.with_context(|| format!("no text at {pointer} of {value}"))
}

pub fn items<'a>(value: &'a Value, pointer: &str) -> Result<&'a [Value]> {
    let found = value.pointer(pointer).and_then(Value::as_array);
    found.map(Vec::as_slice).with_context(|| format!("no list at {pointer} of {value}"))
}
