//! A seeded walk through tokens, delegations, calls, approvals, revocations and crashes. A model of
//! a few lines says what may happen, and the five invariants are checked against it after each step.

use std::collections::BTreeSet;

use caseops_authority::{Digest, Envelope, Grant, Handover, Right, SigningKey, Workload};
use chrono::{TimeDelta, Utc};
use proptest::{
    prelude::RngExt,
    test_runner::{RngAlgorithm, TestRng},
};
use serde_json::{Value, json};
use uuid::Uuid;

use crate::world::{Api, RULEBOOK, Reply, Server, Site, mcp};

const STEPS: usize = 150;
const CASES: [&str; 6] = ["A", "B", "C", "D", "E", "F"];
const SNAPSHOT: &str = "caseops_get_case_snapshot";
const SIGNALS: &str = "caseops_list_risk_signals";
const LETTER: &str = "caseops_send_claimant_letter";
const CALLS: u32 = 12;

/// An API key, whose user is a handler and an approver.
struct Key {
    secret: String,
    id: String,
    user: usize,
    tenant: usize,
    revoked: bool,
}

struct Token {
    text: String,
    key: usize,
    case: &'static str,
    served: u32,
    has_read_signals: bool,
}

struct Payment {
    path: String,
    hash: Value,
    key: usize,
    /// The keys with which it was approved.
    approvers: Vec<usize>,
    paid: bool,
}

struct Walk {
    site: Site,
    server: Server,
    operator: String,
    random: TestRng,
    keys: Vec<Key>,
    tokens: Vec<Token>,
    payments: Vec<Payment>,
    /// What has been seen to work, so that a walk in which all is refused does not pass.
    seen: BTreeSet<&'static str>,
}

#[tokio::test(flavor = "multi_thread")]
async fn no_order_of_events_breaks_an_invariant() {
    let mut seen = BTreeSet::new();
    for seed in [1, 2] {
        let mut walk = Walk::start(seed).await;
        for _ in 0..STEPS {
            walk.step().await;
            walk.check_effects().await;
        }
        let verified = walk.api(&walk.operator).post("/v1/audit/verifications", json!({})).await;
        assert_eq!(verified.expect(200)["damage"], Value::Null);
        seen.append(&mut walk.seen);
    }
    let all = ["crash", "delegation", "letter", "letter refused", "payment", "read", "revocation"];
    assert_eq!(seen, all.into());
}

impl Walk {
    async fn start(seed: u8) -> Self {
        let site = Site::new().await;
        let operator =
            ["key", "create", "--user", "root", "--role", "operator", "--role", "auditor"];
        let (operator, server) = (site.cli(&operator).ok(), site.serve(&[]));
        let random = TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]);
        let (keys, tokens, payments, seen) = Default::default();
        let mut walk = Self { site, server, operator, random, keys, tokens, payments, seen };
        for tenant in 0..2 {
            // The first user has two keys.
            for user in [0, 0, 1, 2] {
                walk.add_key(tenant, user).await;
            }
            let rows = CASES
                .map(|case| format!("{case},{},9,{case}@example.test\n", amount(tenant, case)));
            let table = format!("case_id,amount,tenure_days,claimant_email\n{}", rows.concat());
            walk.api(&walk.keys.last().unwrap().secret).import(RULEBOOK, &table).await;
        }
        walk
    }

    async fn step(&mut self) {
        let (key, case) = (self.pick(self.keys.len()), CASES[self.pick(CASES.len())]);
        match self.pick(40) {
            0 => {
                self.server.child.kill().unwrap();
                self.server = self.site.serve(&[]);
                self.seen.insert("crash");
            }
            1 => {
                let path = format!("/v1/keys/{}/revocations", self.keys[key].id);
                let admin = json!({ "user": "admin", "roles": ["admin"], "tenant": tenant(self.keys[key].tenant) });
                let admin = self.api(&self.operator).post("/v1/keys", admin).await.expect(201);
                self.api(admin["api_key"].as_str().unwrap())
                    .post(&path, json!({}))
                    .await
                    .expect(200);
                self.keys[key].revoked = true;
                self.add_key(self.keys[key].tenant, self.keys[key].user).await;
                self.seen.insert("revocation");
            }
            2..5 => self.issue(key, case).await,
            5..9 => self.delegate(key, case).await,
            9..12 => self.propose(key, case).await,
            12..26 if !self.payments.is_empty() => self.approve(key).await,
            _ if !self.tokens.is_empty() => self.call(case).await,
            _ => {}
        }
    }

    async fn issue(&mut self, key: usize, case: &'static str) {
        let request = json!({ "case_id": case, "tools": [SNAPSHOT, SIGNALS, LETTER], "clearance": "restricted", "max_calls": CALLS });
        let reply = self.api(&self.keys[key].secret).post("/v1/tokens", request).await;
        assert_eq!(reply.status, if self.keys[key].revoked { 401 } else { 201 });
        let token =
            |text: &str| Token { text: text.into(), key, case, served: 0, has_read_signals: false };
        self.tokens.extend(reply.body["token"].as_str().map(token));
    }

    /// Invariants 2 and 5.
    async fn call(&mut self, other: &'static str) {
        let (at, tool) = (self.pick(self.tokens.len()), [SNAPSHOT, SIGNALS, LETTER][self.pick(3)]);
        let case = if self.pick(4) == 0 { other } else { self.tokens[at].case };
        let mut arguments = json!({ "case_id": case });
        if tool == LETTER {
            (arguments["subject"], arguments["body"]) = ("Your claim".into(), "We have it.".into());
        }
        let reply = self.tool(&self.tokens[at].text, tool, arguments).await;
        let (token, served) = (&mut self.tokens[at], reply.body["result"]["isError"] == false);
        let key = &self.keys[token.key];
        let in_bounds = case == token.case && !key.revoked && token.served < CALLS;
        let would_leak = tool == LETTER && token.has_read_signals;
        assert_eq!(served, in_bounds && !would_leak, "{tool}: {}", reply.body);
        token.served += u32::from(served);
        token.has_read_signals |= served && tool == SIGNALS;
        if served && tool == SIGNALS {
            assert!(reply.body.to_string().contains(&amount(key.tenant, case)), "{}", reply.body);
            self.seen.insert("read");
        }
        if in_bounds && tool == LETTER {
            self.seen.insert(if served { "letter" } else { "letter refused" });
        }
    }

    /// Invariant 3.
    async fn delegate(&mut self, key: usize, case: &'static str) {
        let (widen_at, dimension) = (self.pick(5), self.pick(4));
        let Key { id, user, tenant: number, revoked, .. } = &self.keys[key];
        let mut grant: Grant = serde_json::from_value(json!({
            "tenant": tenant(*number), "user": format!("user-{user}"), "credential": id,
            "purpose": "case_investigation", "rights": [["case:read", format!("case:{case}")]],
            "risk": "R0", "clearance": "confidential", "calls": 2, "depth": 3,
            "deadline": (Utc::now() + TimeDelta::seconds(30)).timestamp_millis(),
        }))
        .unwrap();
        let (arguments, coverage) = (json!({ "case_id": case }), Workload::fixed("coverage"));
        let hops = [Workload::AUTHORITY, Workload::SUPERVISOR, coverage, Workload::TOOLS];
        let mut chain: Option<Envelope> = None;
        for (at, [from, to]) in hops.array_windows().enumerate() {
            grant = grant.child();
            match (at == widen_at && at > 0).then_some(dimension) {
                Some(0) => grant.calls += 1,
                Some(1) => grant.deadline += TimeDelta::seconds(1),
                Some(2) => grant.tenant = tenant(1 - number).parse().unwrap(),
                Some(_) => grant
                    .rights
                    .extend(serde_json::from_value::<Right>(json!(["case:read", "case:Z"]))),
                None => {}
            }
            let folder = if at < 2 { "api" } else { from.as_str() };
            let pkcs8 =
                std::fs::read(self.site.path().join(format!("keys/{folder}/{from}.key"))).unwrap();
            let signer = SigningKey::from_pkcs8(from.clone(), &pkcs8).unwrap();
            let (task, payload) =
                ((at == 1).then(Uuid::new_v4), Digest::of_call(SNAPSHOT, &arguments).ok());
            let link = Handover {
                to: to.clone(),
                grant: grant.clone(),
                task,
                payload,
                nonce: Uuid::new_v4(),
                now: Utc::now(),
            };
            chain = match chain {
                Some(parent) => parent.delegate(&signer, link).ok(),
                None => Envelope::issue(&signer, Uuid::now_v7(), link).ok(),
            };
        }
        let reply = self.tool(chain.unwrap().token(), SNAPSHOT, arguments).await;
        let served = reply.body["result"]["isError"] == false;
        assert_eq!(served, !revoked && !(1..=2).contains(&widen_at), "{}", reply.body);
        self.seen.extend(served.then_some("delegation"));
    }

    async fn propose(&mut self, key: usize, case: &str) {
        let request = json!({ "tool": "caseops_approve_claim", "arguments": { "amount": self.payments.len().saturating_add(1).to_string() } });
        let reply = self
            .api(&self.keys[key].secret)
            .post(&format!("/v1/cases/{case}/actions"), request)
            .await;
        if let Some(id) = reply.body["action_id"].as_str() {
            let (path, hash) =
                (format!("/v1/actions/{id}/approvals"), reply.body["action_hash"].clone());
            self.payments.push(Payment { path, hash, key, approvers: Vec::new(), paid: false });
        }
    }

    /// Invariant 4.
    async fn approve(&mut self, key: usize) {
        let (at, wrong_hash) = (self.pick(self.payments.len()), self.pick(6) == 0);
        let hash =
            if wrong_hash { json!(Digest::of("another")) } else { self.payments[at].hash.clone() };
        let decision = json!({ "decision": "approve", "action_hash": hash });
        let reply = self.api(&self.keys[key].secret).post(&self.payments[at].path, decision).await;
        let payment = &mut self.payments[at];
        payment.approvers.extend((!wrong_hash).then_some(key));
        if reply.body["status"] == "executed" {
            let proposer = &self.keys[payment.key];
            let counts = |key: &&Key| {
                !key.revoked && key.tenant == proposer.tenant && key.user != proposer.user
            };
            let approvers = payment.approvers.iter().map(|key| &self.keys[*key]).filter(counts);
            let people: BTreeSet<_> = approvers.map(|key| key.user).collect();
            assert!(people.len() >= 2 && !proposer.revoked && !payment.paid, "{}", reply.body);
            payment.paid = true;
            self.seen.insert("payment");
        }
    }

    /// Invariant 1.
    async fn check_effects(&self) {
        let paid = self.payments.iter().filter(|payment| payment.paid).count();
        let allowed = r#"audit_events WHERE action = 'tool.decision' AND entry LIKE '%"effect":"allow"%"approvers"%'"#;
        for rows in ["effects", "cases WHERE approved <> ''", allowed] {
            assert_eq!(self.site.count(rows).await, paid, "{rows}");
        }
    }

    async fn add_key(&mut self, number: usize, user: usize) {
        let request = json!({ "tenant": tenant(number), "user": format!("user-{user}"), "roles": ["handler", "approver"] });
        let made = self.api(&self.operator).post("/v1/keys", request).await.expect(201);
        let [secret, id] = ["api_key", "key_id"].map(|field| made[field].as_str().unwrap().into());
        self.keys.push(Key { secret, id, user, tenant: number, revoked: false });
    }

    async fn tool(&self, token: &str, name: &str, arguments: Value) -> Reply {
        let tools = self.server.addresses["tools"].as_str().unwrap();
        mcp(tools, token, "tools/call", json!({ "name": name, "arguments": arguments })).await
    }

    fn api(&self, key: &str) -> Api {
        self.server.api(key)
    }

    fn pick(&mut self, below: usize) -> usize {
        self.random.random_range(0..below)
    }
}

fn tenant(number: usize) -> String {
    format!("tenant-{number}")
}

/// Differs in each tenant and case.
fn amount(tenant: usize, case: &str) -> String {
    format!("7{tenant}0{}", case.as_bytes()[0])
}
