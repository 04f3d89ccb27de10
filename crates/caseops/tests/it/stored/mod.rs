//! What a released version stored opens, whole, after all migrations.
//!
//! `tests/stored/` holds one folder for each format, with an archive for each database. An archive
//! is never changed. For a new format, run this on both databases and commit what it writes:
//! `cargo test --test it -- --ignored freeze`.

mod freeze;

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use caseops::stack::{Plan, Stack};
use caseops_store::Database;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    effects::desk::{TABLE, approve},
    world::{Site, World, each},
};

const RECORD: &str = "record.json";
const DUMP: &str = "dump.sql";

/// What the version that wrote an archive saw in it.
#[derive(Serialize, Deserialize)]
struct Record {
    rows: BTreeMap<String, u64>,
    /// Of a user with every role.
    key: String,
    /// The reply to a GET of each path.
    replies: BTreeMap<String, Value>,
    /// A system run on C-1, with its request.
    finished: (Value, Value),
    queued_run: String,
    /// A payment that lacks one approval.
    payment: Value,
}

fn formats() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored")
}

fn archive(format: &Path, site: &Site) -> PathBuf {
    format.join(if site.postgres.is_some() { "postgres.tar.gz" } else { "sqlite.tar.gz" })
}

fn run(command: &mut Command) {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
}

/// The revision of a site's database once it is migrated, and each table's count of rows.
async fn survey(site: &Site) -> (i64, BTreeMap<String, u64>) {
    let database = Database::connect(&site.owner_url()).await.unwrap();
    database.migrate().await.unwrap();
    let tables = database.signatures().await.unwrap().into_iter();
    let revision = database.revision().await.unwrap();
    database.close().await;
    let own = tables.filter(|(table, _)| table != "_sqlx_migrations");
    (revision, own.map(|(table, (rows, _))| (table, rows)).collect())
}

#[tokio::test]
async fn every_released_format_opens_whole_and_its_work_goes_on() {
    let mut current = false;
    for format in fs::read_dir(formats()).unwrap().map(|entry| entry.unwrap().path()) {
        let site = Site::restored(|site| {
            run(Command::new("tar")
                .arg("-xf")
                .arg(archive(&format, site))
                .current_dir(site.path()));
            if let Some(url) = &site.postgres {
                let options = ["--set", "ON_ERROR_STOP=1", "--file", DUMP, url];
                run(Command::new("psql").args(options).current_dir(site.path()));
            }
        });
        let site = site.await;
        let record: Record =
            serde_json::from_slice(&fs::read(site.path().join(RECORD)).unwrap()).unwrap();
        let (revision, rows) = survey(&site).await;
        current |= format.ends_with(format!("revision-{revision}"));
        for (table, count) in &record.rows {
            assert_eq!(rows.get(table), Some(count), "{table} of {format:?}");
        }
        let plan = Plan { works: false, ..site.plan(&[]) };
        check(World::of(site, plan).await, record).await;
    }
    assert!(current, "the current format has not been frozen");
}

async fn check(world: World, Record { key, replies, finished, queued_run, payment, .. }: Record) {
    let api = world.api.with_key(&key);
    for (path, reply) in replies {
        caseops_probe::like(&api.get(&path).await.expect(200), reply).expect(&path);
    }
    let (request, run) = finished;
    let again = api.post_as(freeze::RUN_KEY, "/v1/cases/C-1/system-runs", request).await;
    caseops_probe::like(&again.expect(200)["result"], run["result"].clone()).unwrap();
    let _worker = Stack::start(world.site.plan(&[])).await.unwrap();
    assert_eq!(api.ended(&queued_run).await["status"], "completed");

    let question = json!({ "question": "Where was the bumper scraped?" });
    let pack = api.run("C-1", "context-investigations", question).await;
    assert!(pack.to_string().contains("scraped on a bollard"), "{pack}");
    let import = "/v1/imports/cases?file_name=claims.csv&rulebook=motor";
    let erased = TABLE.replace("C-2", freeze::ERASED);
    // An action lapses within a week, and must then still be refused for that reason alone.
    let late = approve(&api, &payment).await;
    let status = api.get(&crate::effects::desk::path(&payment, "")).await.expect(200);
    assert!(
        matches!(
            (late.status, status["status"].as_str()),
            (200, Some("executed")) | (409, Some("expired"))
        ),
        "{late:?}"
    );
    assert_eq!(api.upload(import, erased).await.expect(201)["erased"], 1);
    assert_eq!(each(&api.items("/v1/switches").await.into(), "name"), json!(["mallory"]));
    let audit = api.post("/v1/audit/verifications", json!({})).await.body;
    assert!(audit["damage"].is_null() && audit["records"].as_u64() > Some(50), "{audit}");
}
