//! The console's defences that need no browser. tests/interop drives the pages in a real one.

use crate::world::{World, http};

#[tokio::test]
async fn a_form_needs_its_session_its_token_and_its_origin() {
    let World { api, site, .. } = &World::with_cases("case_id\nA").await;
    let key = api.user("hal", &["handler"]).await.key;
    let post =
        |path: &str, form: String| http().post(format!("{}/console{path}", api.base)).body(form);
    let entered =
        post("/sign-in", format!("key={key}&next=//elsewhere.example")).send().await.unwrap();
    assert_eq!(entered.headers()["location"], "/console");
    let set = entered.headers()["set-cookie"].to_str().unwrap();
    assert!(
        set.contains("HttpOnly") && set.contains("SameSite=Lax") && !set.contains(&key),
        "{set}"
    );
    let cookie = set.split(';').next().unwrap();
    let get = async || {
        http()
            .get(format!("{}/console/cases/A", api.base))
            .header("cookie", cookie)
            .send()
            .await
            .unwrap()
    };

    let page = get().await;
    let policy = page.headers()["content-security-policy"].to_str().unwrap();
    assert!(
        policy.contains("default-src 'none'")
            && policy.contains("frame-ancestors 'none'")
            && !policy.contains("unsafe")
    );
    let page = page.text().await.unwrap();
    let token = page.split(r#"name="csrf" value=""#).nth(1).unwrap().split('"').next().unwrap();
    let note = |token: &str| {
        post("/cases/A", format!("csrf={token}&do=note&text=Seen.")).header("cookie", cookie)
    };
    for refused in [
        note(""),
        note(&"0".repeat(64)),
        note(token).header("origin", "http://elsewhere.example"),
        note(token).header("host", "elsewhere.example"),
        note(token).header("sec-fetch-site", "same-site"),
    ] {
        assert_eq!(refused.send().await.unwrap().status(), 403);
    }
    assert_eq!(site.count("notes").await, 0);
    assert_eq!(note(token).send().await.unwrap().status(), 303);
    assert_eq!(site.count("notes").await, 1);

    post("/sign-out", format!("csrf={token}")).header("cookie", cookie).send().await.unwrap();
    assert_eq!(get().await.headers()["location"], "/console/sign-in?next=%2Fconsole%2Fcases%2FA");
}

#[tokio::test]
async fn a_session_ends_with_its_key_and_outlasts_no_session_that_it_came_from() {
    let World { api, .. } = &World::with_cases("case_id\nA").await;
    let hal = api.user("hal", &["handler"]).await;
    let start = async |by: &crate::world::Api| {
        by.post("/v1/sessions", serde_json::json!({})).await.expect(201)
    };
    let first = start(&hal).await;
    let browser = api.with_key(first["session"].as_str().unwrap());
    assert_eq!(start(&browser).await["expires_at"], first["expires_at"]);
    let id = browser.get("/v1/me").await.expect(200)["actor_id"].clone();
    api.post(&format!("/v1/keys/{}/revocations", id.as_str().unwrap()), serde_json::json!({}))
        .await
        .expect(200);
    browser.get("/v1/me").await.expect(401);
}
