//! A claims team at work: two cases, a handler, two approvers and a mail server.

use caseops::stack::Stack;
use serde_json::{Value, json};

use super::smtp::Smtp;
use crate::world::{Api, RULEBOOK, Reply, Server, Site, World};

pub const NOTE: &str = "caseops_add_case_note";
pub const REQUEST: &str = "caseops_request_missing_documents";
pub const LETTER: &str = "caseops_send_claimant_letter";
pub const PAYMENT: &str = "caseops_approve_claim";
pub const SNAPSHOT: &str = "caseops_get_case_snapshot";
pub const RISK: &str = "caseops_list_risk_signals";

pub const ADDRESS: &str = "o.brackwater@example.test";
/// C-1 lacks its accident certificate.
pub const TABLE: &str = "\
case_id,amount,policy_start,policy_end,incident_date,documents,claimant_name,claimant_email,claimant_phone
C-1,5000,2025-01-01,2026-12-31,2026-03-01,LOSS;ID;Brackwater photos,Ottoline Brackwater,o.brackwater@example.test,+44 20 7946 0321
C-2,7000,2025-01-01,2026-12-31,2026-03-01,LOSS;ID;REPORT,Ivo Marsh,ivo@example.test,
";

pub struct Desk {
    pub world: World,
    pub smtp: Smtp,
    pub handler: Api,
    pub ann: Api,
    pub bob: Api,
}

impl std::ops::Deref for Desk {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

impl Desk {
    pub async fn open() -> Self {
        Self::with(&[]).await
    }

    /// A later `--smtp-url` of `""` sends letters to the outbox folder.
    pub async fn with(options: &[&str]) -> Self {
        let smtp = Smtp::start();
        let world = World::start(options, |plan| {
            plan.settings.smtp_url.get_or_insert(smtp.url.clone());
        });
        Self::staff(world.await, smtp).await
    }

    pub async fn configured(adjust: impl FnOnce(&mut caseops::Settings)) -> Self {
        Self::at(World::configured(adjust).await).await
    }

    /// Letters go wherever this world sends them.
    pub async fn at(world: World) -> Self {
        Self::staff(world, Smtp::start()).await
    }

    /// With the tool server as a process of its own.
    pub async fn split() -> (Self, Server) {
        let (site, smtp) = (Site::new().await, Smtp::start());
        let tools = site.serve(&["--role", "tools", "--smtp-url", &smtp.url]);
        let peer = format!("tools={}", tools.addresses["tools"].as_str().unwrap());
        let stack = Stack::start(site.plan(&["--peer-url", &peer])).await.unwrap();
        let api = Api::new(&stack.addresses.api, stack.local_key.as_ref().unwrap());
        (Self::staff(World { site, stack, api }, smtp).await, tools)
    }

    async fn staff(world: World, smtp: Smtp) -> Self {
        world.api.import(RULEBOOK, TABLE).await;
        Self {
            handler: world.api.user("hal", &["handler"]).await,
            ann: world.api.user("ann", &["approver"]).await,
            bob: world.api.user("bob", &["approver"]).await,
            world,
            smtp,
        }
    }

    /// The handler's action on C-1.
    pub async fn propose(&self, tool: &str, arguments: Value) -> Value {
        propose(&self.handler, tool, arguments).await.expect(201)
    }

    pub async fn payment(&self) -> Value {
        self.propose(PAYMENT, json!({ "amount": "4000.50" })).await
    }

    pub async fn status(&self, action: &Value) -> Value {
        self.api.get(&path(action, "")).await.expect(200)["status"].clone()
    }

    pub async fn reimport(&self, table: String) -> Value {
        let route = "/v1/imports/cases?file_name=claims.csv&rulebook=motor";
        self.api.upload(route, table).await.expect(201)
    }

    pub async fn publish(&self, source: &str) -> Value {
        self.api.post("/v1/policies", json!({ "source": source })).await.expect(201)
    }

    pub async fn security_events(&self) -> Vec<Value> {
        let entries = self.api.items("/v1/audit/events?security=true").await;
        entries.iter().map(|entry| entry["security_event"].clone()).collect()
    }

    pub async fn assert_no_effect(&self, context: &str) {
        assert_eq!(self.site.count("effects").await, 0, "{context}");
        assert_eq!(self.site.count("cases WHERE approved <> ''").await, 0, "{context}");
        assert!(self.smtp.received().is_empty(), "{context}");
    }
}

pub async fn propose(by: &Api, tool: &str, arguments: Value) -> Reply {
    by.post("/v1/cases/C-1/actions", json!({ "tool": tool, "arguments": arguments })).await
}

pub fn path(action: &Value, rest: &str) -> String {
    format!("/v1/actions/{}{rest}", action["action_id"].as_str().unwrap())
}

pub fn yes(action: &Value) -> Value {
    json!({ "decision": "approve", "action_hash": action["action_hash"] })
}

pub async fn approve(by: &Api, action: &Value) -> Reply {
    by.post(&path(action, "/approvals"), yes(action)).await
}

pub async fn switch(by: &Api, on: bool, target: &str, name: &str) -> Reply {
    let name = Some(name).filter(|name| !name.is_empty());
    by.post("/v1/switches", json!({ "on": on, "target": target, "name": name, "reason": "drill" }))
        .await
}

pub async fn key_id(of: &Api) -> String {
    of.get("/v1/me").await.expect(200)["actor_id"].as_str().unwrap().into()
}
