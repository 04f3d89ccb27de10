//! The verdict on claims other than the book's one, by every route that gives one.

use serde_json::json;

use crate::world::{RULEBOOK, World};

const HEADER: &str =
    "case_id,amount,currency,tenure_days,policy_start,policy_end,incident_date,documents";
const REVIEW: &str = "route_to_human_reviewer";
const REQUEST: &str = "request_missing_evidence";
const CONTINUE: &str = "continue_read_only_review";

#[tokio::test]
async fn both_teams_reach_the_right_verdict() {
    let others = |count: usize| {
        (0..count).map(|n| format!("photo {n};")).collect::<String>()
            + "LOSS;ID;police accident report"
    };
    let (six, many) = (format!("5,,400,,,,{}", others(6)), format!("5,,400,,,,{}", others(400)));
    type Case<'a> = (&'a str, &'a str, &'a str, &'a [&'a str], &'a [&'a str], &'a [&'a str]);
    let cases: [Case; 14] = [
        ("complete", "5,,400,,,,LOSS;ID;REPORT", CONTINUE, &[], &[], &[]),
        ("no identity", "5,,400,,,,LOSS;REPORT", REQUEST, &[], &[], &["ID"]),
        ("nothing", "5,,400,,,,", REQUEST, &[], &[], &["LOSS", "ID", "REPORT"]),
        ("30 days", "128000,,30,,,,LOSS;ID;REPORT", REVIEW, &["rapid-high-value"], &[], &[]),
        ("31 days", "128000,,31,,,,LOSS;ID;REPORT", CONTINUE, &[], &[], &[]),
        (
            "derived tenure",
            "100000,,,2026-01-01,,2026-01-31,LOSS;ID",
            REVIEW,
            &["rapid-high-value"],
            &[],
            &["REPORT"],
        ),
        ("unknown tenure", "128000,,?,,,,LOSS;ID;REPORT", REVIEW, &[], &["tenure_days"], &[]),
        ("no signals", ",,,,,,LOSS;ID;REPORT", REVIEW, &[], &["amount", "tenure_days"], &[]),
        ("dollars", "5,USD,12,,,,LOSS;ID;REPORT", REVIEW, &[], &["amount"], &[]),
        (
            "lapsed",
            "5,,,2024-01-01,2024-12-31,2025-01-01,LOSS;ID;REPORT",
            REVIEW,
            &["coverage-not-in-force"],
            &[],
            &[],
        ),
        (
            "spellings",
            "5,,400,,,,loss| ＩＤＥＮＴＩＴＹ Document |POLICE ACCIDENT REPORT",
            CONTINUE,
            &[],
            &[],
            &[],
        ),
        ("9007199254740993", "5,,400,,,,LOSS;ID;道路交通事故认定书", CONTINUE, &[], &[], &[]),
        ("six others", &six, CONTINUE, &[], &[], &[]),
        ("400 others", &many, CONTINUE, &[], &[], &[]),
    ];
    let rows: String = cases.iter().map(|(id, row, ..)| format!("\n{id},{row}")).collect();
    let World { api, .. } = &World::with_cases(&format!("{HEADER}{rows}")).await;

    for (id, _, action, reasons, unknown, missing) in cases {
        for (kind, body) in [
            ("collaboration-runs", json!({})),
            ("context-investigations", json!({ "question": "What is the verdict?" })),
            ("system-runs", json!({})),
        ] {
            let run = api.run(id, kind, body).await;
            let found = [
                "case_id",
                "recommended_action",
                "review_reasons",
                "unknown_facts",
                "missing_documents",
            ];
            let found = json!(found.map(|field| &run["triage"][field]));
            assert_eq!(
                found,
                json!([id, action, reasons, unknown, missing]),
                "{kind}: {}",
                run["triage"]["summary"]
            );
            assert!(
                ["completed", "complete", "needs_human"].contains(&run["status"].as_str().unwrap()),
                "{id} {kind}"
            );
        }
        assert_eq!(
            api.run(id, "agent-runs", json!({})).await["result"]["missing_document_codes"],
            json!(missing),
            "{id}"
        );
    }
}

#[tokio::test]
async fn the_filing_date_picks_the_rulebook_version() {
    let table = "case_id,amount,tenure_days,submitted_at,documents\nbefore,5,400,2019-12-31,LOSS\nold,5,400,2024-12-31,LOSS\nnew,5,400,2025-01-01,LOSS";
    let World { api, .. } = &World::with_cases(table).await;
    let lighter = "id = 'motor'\nversion = '2'\neffective_from = 2025-01-01\ncurrency = 'CNY'\n[[required_documents]]\ncode = 'LOSS'\nname = 'Loss statement'";
    api.upload("/v1/imports/rulebooks", lighter).await.expect(201);

    assert_eq!(
        api.run("old", "system-runs", json!({})).await["triage"]["recommended_action"],
        REQUEST
    );
    assert_eq!(
        api.run("new", "system-runs", json!({})).await["triage"]["recommended_action"],
        CONTINUE
    );
    assert_eq!(
        api.run("new", "investigations", json!({})).await["result"]["decision"]["code"],
        "DOCUMENTS_COMPLETE"
    );
    assert_eq!(
        api.post("/v1/cases/before/investigations", json!({})).await.expect(422)["code"],
        "DATA_CONTRACT_ERROR"
    );
    let changed =
        api.upload("/v1/imports/rulebooks", RULEBOOK.replace("100000", "1")).await.expect(409);
    assert!(changed["detail"].as_str().unwrap().contains("new version"));
}

#[tokio::test]
async fn an_import_is_all_or_nothing_and_leaves_unchanged_rows_alone() {
    let World { api, site, .. } = &World::with_cases("case_id,amount,age\nA,5,41\nB,6,42").await;
    let bad = api
        .upload(
            "/v1/imports/cases?file_name=claims.csv&rulebook=motor",
            "case_id,amount\nA,7\nC,8\nD,lots",
        )
        .await;
    let problem = bad.expect(422)["detail"].to_string();
    assert!(
        ["claims.csv", "row 4", "amount", "lots"].iter().all(|part| problem.contains(part)),
        "{problem}"
    );

    let again = api.import(RULEBOOK, "Case ID;Amount\nA;5.00\nB;9\nC;1").await;
    assert_eq!(json!([again["created"], again["updated"], again["unchanged"]]), json!([1, 1, 1]));
    assert_eq!(site.sql("SELECT version FROM cases ORDER BY case_id").await, ["1", "2", "1"]);
    assert_eq!(site.count("cases WHERE body LIKE '%\"age\"%'").await, 0);
}
