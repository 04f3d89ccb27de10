use axum::{
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use schemars::JsonSchema;
use serde::Serialize;

pub(crate) type Result<T> = std::result::Result<T, Problem>;

/// An error as RFC 9457 writes it. The envelope adds what it knows of the request.
#[derive(Clone, Debug)]
pub(crate) struct Problem {
    pub status: StatusCode,
    pub code: &'static str,
    detail: String,
    reason_codes: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Problem")]
pub(super) struct Wire {
    r#type: String,
    title: String,
    status: u16,
    detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    instance: Option<String>,
    pub code: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    request_id: Option<String>,
    /// Why a guard refused.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    reason_codes: Vec<String>,
}

impl Problem {
    pub const FORBIDDEN: &str = "FORBIDDEN";

    pub fn new(status: StatusCode, code: &'static str, detail: impl ToString) -> Self {
        Self { status, code, detail: detail.to_string(), reason_codes: Vec::new() }
    }

    pub fn with_reasons(self, reason_codes: Vec<String>) -> Self {
        Self { reason_codes, ..self }
    }

    pub fn invalid(field: &str, why: impl std::fmt::Display) -> Self {
        Self::unprocessable("REQUEST_VALIDATION_FAILED", format!("{field}: {why}"))
    }

    pub fn unprocessable(code: &'static str, detail: impl ToString) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, code, detail)
    }

    /// Also the answer for what belongs to another tenant.
    pub fn not_found(code: &'static str, what: &str) -> Self {
        Self::new(StatusCode::NOT_FOUND, code, format!("there is no such {what}"))
    }

    pub fn no_case() -> Self {
        Self::not_found("CASE_NOT_FOUND", "case")
    }

    pub fn no_run() -> Self {
        Self::not_found("RUN_NOT_FOUND", "run")
    }

    pub fn forbidden(detail: impl ToString) -> Self {
        Self::new(StatusCode::FORBIDDEN, Self::FORBIDDEN, detail)
    }

    pub fn conflict(code: &'static str, detail: impl ToString) -> Self {
        Self::new(StatusCode::CONFLICT, code, detail)
    }

    pub fn unavailable(code: &'static str, detail: impl ToString) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, code, detail)
    }

    pub fn wrong_method() -> Self {
        Self::new(
            StatusCode::METHOD_NOT_ALLOWED,
            "METHOD_NOT_ALLOWED",
            "this route takes another method",
        )
    }

    /// Logs the cause, which is no business of the caller's.
    pub fn internal(cause: impl std::fmt::Display) -> Self {
        tracing::error!(%cause, trace_id = caseops_telemetry::trace::id(), "a request failed");
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "INTERNAL_ERROR", "the request failed")
    }

    /// `request` is its path and id.
    pub(super) fn render(self, request: Option<(String, String)>) -> Response {
        let Self { status, code, detail, reason_codes } = self;
        // Both may repeat what the caller sent.
        let safe = |text: String| {
            if caseops_release::find_secret(&text).is_some() { "[BLOCKED]".into() } else { text }
        };
        let (instance, request_id) = request.unzip();
        let wire = Wire {
            r#type: format!("https://caseops.dev/problems/{}", code.to_lowercase()),
            title: status.canonical_reason().unwrap_or_default().into(),
            status: status.as_u16(),
            detail: safe(detail),
            instance: instance.map(safe),
            code: code.into(),
            request_id,
            reason_codes,
        };
        let kind = [(header::CONTENT_TYPE, "application/problem+json")];
        let later = matches!(status.as_u16(), 429 | 503).then_some([(header::RETRY_AFTER, "1")]);
        (status, later, kind, serde_json::to_string(&wire).unwrap_or_default()).into_response()
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.status, axum::Extension(self)).into_response()
    }
}

impl From<caseops_store::Error> for Problem {
    fn from(error: caseops_store::Error) -> Self {
        use caseops_store::Error;
        match error {
            Error::Conflict(why) => Self::conflict("CONFLICT", why),
            Error::Damaged(_) => Self::unprocessable("DATA_CONTRACT_ERROR", error),
            Error::Full => Self::unavailable("DISK_FULL", error),
            Error::Unavailable(_) | Error::Closed => {
                tracing::warn!(%error, trace_id = caseops_telemetry::trace::id(), "a request failed");
                Self::unavailable("DATABASE_UNAVAILABLE", "the database is unavailable")
            }
        }
    }
}

impl From<caseops_supervisor::Error> for Problem {
    fn from(error: caseops_supervisor::Error) -> Self {
        use caseops_supervisor::Error;
        match error {
            Error::CaseNotFound => Self::no_case(),
            Error::NotInForce(why) => Self::unprocessable("DATA_CONTRACT_ERROR", why),
            Error::Invalid { field, why } => Self::invalid(field, why),
            Error::KeyReused => Self::conflict("IDEMPOTENCY_KEY_REUSED", error),
            Error::StillRunning => Self::unavailable("RUN_IN_PROGRESS", error),
            Error::Cancelled => Self::conflict("RUN_CANCELLED", error),
            Error::Revoked => Self::forbidden(error),
            Error::Unavailable(_) => Self::unavailable("TOOLS_UNAVAILABLE", error),
            Error::Store(error) => error.into(),
            Error::Key(error) => Self::internal(error),
        }
    }
}
