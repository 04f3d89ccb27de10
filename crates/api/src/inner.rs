//! The route table as a client sees it, without the network.
//!
//! Another front, such as the console, is built on this and on nothing else. So it cannot skip a
//! role check, an audit record or OutputGuard.

use axum::{
    Router,
    body::{Body, Bytes, to_bytes},
    http::{Method, Request, StatusCode, header},
};
use caseops_telemetry::trace;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tower_service::Service;
use uuid::Uuid;

#[derive(Clone)]
pub struct Inner(pub(crate) Router);

/// The credential that a call is made with.
#[derive(Clone, Copy)]
pub enum InnerCaller<'a> {
    Key(&'a str),
    Token(&'a str),
}

/// The problem with which a route answered.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Refusal {
    #[serde(skip)]
    pub status: StatusCode,
    pub code: String,
    pub detail: String,
}

impl Inner {
    pub async fn get<T: DeserializeOwned>(
        &self,
        by: InnerCaller<'_>,
        target: &str,
    ) -> Result<T, Refusal> {
        self.send(by, Method::GET, target, Bytes::new(), None).await
    }

    pub async fn post<T: DeserializeOwned>(
        &self,
        by: InnerCaller<'_>,
        target: &str,
        body: &impl Serialize,
    ) -> Result<T, Refusal> {
        let body = serde_json::to_vec(body).map_err(Refusal::internal)?;
        self.send(by, Method::POST, target, body.into(), None).await
    }

    pub async fn send<T: DeserializeOwned>(
        &self,
        by: InnerCaller<'_>,
        method: Method,
        target: &str,
        body: Bytes,
        language: Option<&str>,
    ) -> Result<T, Refusal> {
        let mut request =
            Request::builder().method(method).uri(target).header(header::HOST, "localhost");
        request = match by {
            InnerCaller::Key(key) => request.header("x-api-key", key),
            InnerCaller::Token(token) => {
                request.header(header::AUTHORIZATION, format!("Bearer {token}"))
            }
        };
        for (name, value) in [
            ("idempotency-key", Some(Uuid::new_v4().to_string())),
            ("accept-language", language.map(String::from)),
            (trace::TRACEPARENT, trace::traceparent()),
        ] {
            request = value.into_iter().fold(request, |request, value| request.header(name, value));
        }
        let request = request.body(Body::from(body)).map_err(|_| Refusal {
            status: StatusCode::UNAUTHORIZED,
            code: "AUTHENTICATION_FAILED".into(),
            detail: "the credential is not well formed".into(),
        })?;
        let Ok(response) = self.0.clone().call(request).await;
        let status = response.status();
        let json = to_bytes(response.into_body(), usize::MAX).await.map_err(Refusal::internal)?;
        if status.is_success() {
            return serde_json::from_slice(&json).map_err(Refusal::internal);
        }
        Err(Refusal { status, ..serde_json::from_slice(&json).map_err(Refusal::internal)? })
    }
}

impl Refusal {
    fn internal(_: impl std::error::Error) -> Self {
        let (code, detail) = ("INTERNAL_ERROR".into(), "the reply cannot be read".into());
        Self { status: StatusCode::INTERNAL_SERVER_ERROR, code, detail }
    }
}
