//! The queue, reviews, previews of a table, and summaries in the reader's language.

use serde_json::{Value, json};

use crate::world::{Api, Reply, World, each};

const TABLE: &str = "case_id,submitted_at,amount,tenure_days,documents,claimant_email
A_1,2026-01-03,128000,12,LOSS,a@example.test
B%2,2026-01-02,5,400,LOSS;ID,
C,2026-01-01,5,400,LOSS;ID;REPORT,
D,,,3,,";

async fn triaged() -> World {
    let world = World::with_cases(TABLE).await;
    for case in ["A_1", "B%252", "C", "D"] {
        world.api.run(case, "system-runs", json!({})).await;
    }
    world
}

async fn listed(api: &Api, query: &str) -> Value {
    each(&api.get(&format!("/v1/queue?{query}")).await.expect(200)["items"], "case_id")
}

#[tokio::test]
async fn the_queue_is_counted_filtered_and_paged_and_a_viewer_learns_no_reason() {
    let World { api, .. } = &triaged().await;
    for (query, cases) in [
        ("", json!(["C", "B%2", "A_1", "D"])),
        ("state=route_to_human_reviewer", json!(["A_1", "D"])),
        ("reason=rapid-high-value", json!(["A_1"])),
        ("reason=rapid", json!([])),
        ("unknown=amount", json!(["D"])),
        ("missing=ID&min_age_days=1", json!(["A_1"])),
        ("search=%25", json!(["B%2"])),
        ("search=a_", json!(["A_1"])),
    ] {
        assert_eq!(listed(api, query).await, cases, "{query}");
    }
    let cursor = api.get("/v1/queue?limit=3").await.expect(200)["next_cursor"].clone();
    assert_eq!(listed(api, &format!("cursor={}", cursor.as_str().unwrap())).await, json!(["D"]));
    let counts = api.get("/v1/queue/counts").await.expect(200);
    assert_eq!(counts["states"]["route_to_human_reviewer"], 2);
    assert_eq!(
        json!([counts["reasons"], counts["missing"]]),
        json!([{ "rapid-high-value": 1 }, { "ID": 2, "LOSS": 1, "REPORT": 3 }])
    );

    let viewer = api.user("vic", &["viewer"]).await;
    viewer.get("/v1/queue?reason=rapid-high-value").await.expect(403);
    for path in ["/v1/queue", "/v1/queue/counts", "/v1/cases/A_1"] {
        let seen = viewer.get(path).await.expect(200).to_string();
        assert!(
            !["rapid", "100,000", "tenure", "投保"].iter().any(|it| seen.contains(it)),
            "{seen}"
        );
    }
}

#[tokio::test]
async fn a_reviewed_case_leaves_the_queue_until_its_facts_change() {
    let World { api, .. } = &triaged().await;
    let review = |version| json!({ "outcome": "cleared", "reason": "Tenure is explained.", "case_version": version });
    api.post("/v1/cases/A_1/reviews", review(7)).await.expect(409);
    api.post("/v1/cases/A_1/reviews", review(1)).await.expect(201);
    api.run("A_1", "system-runs", json!({})).await;
    api.import(crate::world::RULEBOOK, TABLE).await;
    assert_eq!(
        (listed(api, "").await, listed(api, "state=reviewed").await),
        (json!(["C", "B%2", "D"]), json!(["A_1"]))
    );
    assert_eq!(
        api.user("vic", &["viewer"]).await.items("/v1/cases/A_1/reviews").await[0]["reason"],
        Value::Null
    );

    api.import(crate::world::RULEBOOK, &TABLE.replace("128000", "129000")).await;
    api.upload("/v1/cases/C/documents?file_name=more.txt", "A further page.").await.expect(201);
    assert_eq!(listed(api, "state=not_investigated").await, json!(["C", "A_1"]));
}

#[tokio::test]
async fn summaries_follow_accept_language_and_a_letter_is_in_the_language_asked_for() {
    let World { api, .. } = &triaged().await;
    let viewer = api.user("vic", &["viewer"]).await;
    let run = api.get("/v1/cases/A_1").await.expect(200)["queue"]["triage"]["run_id"].clone();
    let team = api.run("A_1", "collaboration-runs", json!({})).await["run_id"].clone();
    for run in [run, team] {
        for (reader, summary) in [
            (
                api,
                "金额 128,000 CNY，不低于 100,000；且投保时长 12 天，不超过 30。缺少材料：ID、REPORT。",
            ),
            (&viewer, "本案须经人工复核。缺少材料：ID、REPORT。"),
        ] {
            let request = reader.request("GET", &format!("/v1/runs/{}", run.as_str().unwrap()));
            let read =
                Reply::to(request.header("accept-language", "zh-CN,en;q=0.5")).await.expect(200);
            assert_eq!(
                json!([read["triage"]["summary"], read["result"]["summary"]]),
                json!([summary, summary])
            );
            assert!(!read.to_string().contains("translations"), "{read}");
        }
    }
    let request = json!({ "tool": "caseops_request_missing_documents", "arguments": { "language": "zh-CN" } });
    assert_eq!(
        api.post("/v1/cases/A_1/actions", request).await.expect(201)["preview"]["subject"],
        "理赔案件 A_1 需补充材料"
    );
}

#[tokio::test]
async fn a_preview_shows_columns_and_row_errors_and_stores_nothing() {
    let World { api, site, .. } = &World::with_cases("case_id\nA").await;
    let preview = async |map: &str, file: &'static str| {
        api.upload(&format!("/v1/imports/previews?file_name=t.csv&rulebook=motor{map}"), file)
            .await
            .expect(200)
    };
    let unmapped = preview("", "Claim No;Amount\nX;12\nY;lots").await;
    assert_eq!(
        json!([unmapped["columns"], unmapped["fields"][0], unmapped["fields"][3]]),
        json!([["Claim No", "Amount"], ["case_id", null], ["amount", "Amount"]])
    );
    let faulty = preview("&map=case_id=Claim+No", "Claim No;Amount\nX;12\nY;lots").await;
    assert!(
        faulty["errors"][0].as_str().unwrap().contains(r#"row 3, column "Amount": "lots""#),
        "{faulty}"
    );
    assert_eq!(preview("&map=case_id=Claim+No", "Claim No;Amount\nX;12").await["cases"], 1);
    assert_eq!(site.count("cases").await, 1);
}
