//! OIDC bearer tokens and token exchange, against a provider that signs whatever the test asks.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use axum::{Json, Router, http::HeaderMap, routing::get};
use caseops_authority::{SigningKey, Workload};
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use serde_json::{Value, json};

use crate::world::{RULEBOOK, Reply, World, http, listen};

struct Provider {
    issuer: String,
    /// The published key, as PKCS#8.
    key: Arc<Mutex<Vec<u8>>>,
}

fn public(pkcs8: &[u8]) -> (String, String) {
    let key = SigningKey::from_pkcs8(Workload::fixed("provider"), pkcs8).unwrap();
    (key.public().id().into(), key.public().clone().into())
}

impl Provider {
    async fn with_world() -> (Self, World) {
        let key = Arc::new(Mutex::new(SigningKey::generate().unwrap()));
        let published = key.clone();
        let metadata = async |headers: HeaderMap| {
            let issuer = format!("http://{}", headers["host"].to_str().unwrap());
            Json(json!({ "issuer": issuer, "jwks_uri": format!("{issuer}/keys") }))
        };
        let keys = async move || {
            let (kid, x) = public(&published.lock().unwrap());
            Json(
                json!({ "keys": [{ "kty": "unheard-of" }, { "kty": "OKP", "crv": "Ed25519", "kid": kid, "x": x }] }),
            )
        };
        let routes = Router::new().route("/.well-known/openid-configuration", get(metadata));
        let issuer = listen(routes.route("/keys", get(keys))).await;
        let oidc = json!({
            "issuer": issuer, "audience": "caseops", "tenant_claim": "org", "roles_claim": "/realm/roles",
            "roles": { "claims": ["handler"], "leads": ["approver"] },
        });
        let world =
            World::configured(|it| it.oidc = Some(serde_json::from_value(oidc).unwrap())).await;
        world.api.import(RULEBOOK, "case_id,claimant_email\nA,a@example.test").await;
        (Self { issuer, key }, world)
    }

    /// A handler's token. A null among the `changes` takes a claim out.
    fn token(&self, changes: Value) -> String {
        let mut claims = json!({
            "iss": self.issuer, "aud": "caseops", "sub": "hal", "org": "default",
            "realm": { "roles": ["claims", "admin"] }, "exp": chrono::Utc::now().timestamp() + 300,
        });
        let fields = claims.as_object_mut().unwrap();
        fields.extend(changes.as_object().unwrap().clone());
        fields.retain(|_, value| !value.is_null());
        let key = self.key.lock().unwrap();
        let mut header = Header::new(Algorithm::EdDSA);
        header.kid = Some(public(&key).0);
        jsonwebtoken::encode(&header, &claims, &EncodingKey::from_ed_der(&key)).unwrap()
    }
}

async fn send(world: &World, token: &str, path: &str, body: Option<Value>) -> Reply {
    let url = format!("{}{path}", world.api.base);
    let request = body.map_or(http().get(&url), |body| http().post(&url).json(&body));
    Reply::to(
        request.bearer_auth(token).header("idempotency-key", uuid::Uuid::new_v4().to_string()),
    )
    .await
}

#[tokio::test]
async fn only_a_token_of_this_issuer_for_this_audience_signs_in_and_keys_rotate() {
    let (provider, world) = Provider::with_world().await;
    let me = async |token: String| send(&world, &token, "/v1/me", None).await;
    let old = provider.token(json!({}));
    let seen = me(old.clone()).await.expect(200);
    assert_eq!(
        json!([seen["tenant"], seen["user"], seen["roles"]]),
        json!(["default", "hal", ["handler"]])
    );
    for changes in [
        json!({ "aud": "another" }),
        json!({ "aud": null }),
        json!({ "iss": "http://127.0.0.1:9" }),
        json!({ "iss": null }),
        json!({ "exp": 1 }),
        json!({ "exp": null }),
        json!({ "nbf": 9_999_999_999_u64 }),
        json!({ "org": null }),
        json!({ "sub": "local" }),
    ] {
        assert_eq!(me(provider.token(changes.clone())).await.status, 401, "{changes}");
    }
    assert_eq!(me(provider.token(json!({ "realm": null }))).await.status, 403);
    let claims = jsonwebtoken::dangerous::insecure_decode::<Value>(&old).unwrap().claims;
    let as_secret = EncodingKey::from_secret(public(&provider.key.lock().unwrap()).1.as_bytes());
    assert_eq!(
        me(jsonwebtoken::encode(&Header::default(), &claims, &as_secret.unwrap()).unwrap())
            .await
            .status,
        401
    );
    assert_eq!(
        world.api.with_key(seen["actor_id"].as_str().unwrap()).get("/v1/me").await.status,
        401
    );

    *provider.key.lock().unwrap() = SigningKey::generate().unwrap();
    tokio::time::sleep(Duration::from_millis(2100)).await;
    assert_eq!(me(provider.token(json!({}))).await.status, 200);
    assert_eq!(me(old).await.status, 401);
}

#[tokio::test]
async fn people_of_the_provider_propose_and_approve_with_the_roles_that_they_have_now() {
    let (provider, world) = Provider::with_world().await;
    let ann = provider.token(json!({ "sub": "ann", "realm": { "roles": ["leads"] } }));
    for (subject, demoted, status) in [("One", false, 200), ("Two", true, 403)] {
        let letter = json!({ "tool": "caseops_send_claimant_letter", "arguments": { "subject": subject, "body": "Thank you." } });
        let action = send(&world, &provider.token(json!({})), "/v1/cases/A/actions", Some(letter))
            .await
            .expect(201);
        if demoted {
            send(&world, &provider.token(json!({ "realm": null })), "/v1/me", None)
                .await
                .expect(403);
        }
        let path = format!("/v1/actions/{}/approvals", action["action_id"].as_str().unwrap());
        let yes = json!({ "decision": "approve", "action_hash": action["action_hash"] });
        send(&world, &ann, &path, Some(yes)).await.expect(status);
    }
    assert_eq!(world.site.count("effects").await, 1);
}

#[tokio::test]
async fn an_mcp_client_finds_the_token_endpoint_and_exchanges_a_token_for_one_case() {
    let (provider, world) = Provider::with_world().await;
    let read = async |url: String| Reply::to(http().get(url)).await.expect(200);
    let resource =
        read(format!("{}/.well-known/oauth-protected-resource/mcp", world.stack.addresses.tools))
            .await;
    let issuer = resource["authorization_servers"][0].as_str().unwrap();
    let metadata = read(format!("{issuer}/.well-known/oauth-authorization-server")).await;
    assert_eq!(metadata["issuer"], issuer);

    let own = provider.token(json!({}));
    let exchange = async |(name, value): (&str, &str)| {
        let mut form = std::collections::BTreeMap::from([
            ("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"),
            ("subject_token", &own),
            ("subject_token_type", "urn:ietf:params:oauth:token-type:access_token"),
            ("resource", resource["resource"].as_str().unwrap()),
            ("scope", "case:A caseops_get_case_snapshot"),
        ]);
        form.insert(name, value);
        let form = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(form).finish();
        Reply::to(http().post(metadata["token_endpoint"].as_str().unwrap()).body(form)).await
    };
    let issued = exchange(("client_id", "any")).await.expect(200);
    assert!(issued["expires_in"].as_u64().unwrap() <= 300, "{issued}");
    let call = async |token: &str| {
        world.mcp(token, "caseops_get_case_snapshot", json!({ "case_id": "A" })).await
    };
    call(issued["access_token"].as_str().unwrap()).await.allowed();
    call(&own).await.expect(401);
    for (change, error) in [
        (("resource", "http://127.0.0.1:9/mcp"), "invalid_target"),
        (("scope", "caseops_get_case_snapshot"), "invalid_scope"),
        (("scope", "case:B caseops_get_case_snapshot"), "invalid_scope"),
        (("subject_token", &*world.api.key), "invalid_request"),
        (
            ("subject_token", &provider.token(json!({ "realm": { "roles": ["leads"] } }))),
            "invalid_request",
        ),
        (("grant_type", "password"), "unsupported_grant_type"),
    ] {
        assert_eq!(exchange(change).await.expect(400)["error"], error, "{change:?}");
    }
}
