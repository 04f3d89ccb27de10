//! A caller as the manual asks for one: it repeats a request, under the same key, until one of the
//! replicas answers it.

use std::{
    sync::atomic::{AtomicUsize, Ordering},
    time::Duration,
};

use anyhow::{Result, bail};
use caseops_probe::{Api, DEMO_KEY, Reply, fresh};
use reqwest::{Method, RequestBuilder};
use serde_json::Value;

use crate::stack::{API, Stack};

const REPLICAS: [&str; 2] = [API, "http://api-listener-2:8080"];
const TRIES: usize = 300;

pub struct Client {
    replicas: [Api; 2],
    turn: AtomicUsize,
}

impl Client {
    pub fn new(stack: &Stack) -> Self {
        let replicas = REPLICAS.map(|base| Api { base: base.into(), ..stack.api.clone() });
        Self { replicas, turn: AtomicUsize::new(0) }
    }

    pub async fn get(&self, path: &str) -> Result<Value> {
        self.insist(DEMO_KEY, |api| api.request(Method::GET, path)).await?.with_status(200)
    }

    pub async fn post(&self, key: &str, path: &str, body: &Value) -> Result<Reply> {
        let once = fresh("key");
        self.insist(key, |api| api.posting(path, &once).json(body)).await
    }

    pub async fn insist(
        &self,
        key: &str,
        request: impl Fn(&Api) -> RequestBuilder,
    ) -> Result<Reply> {
        let first = self.turn.fetch_add(1, Ordering::Relaxed) % REPLICAS.len();
        let mut last = String::new();
        for api in self.replicas.iter().cycle().skip(first).take(TRIES) {
            match Reply::to(request(&api.with_key(key))).await {
                Ok(reply) if ![408, 429, 503].contains(&reply.status) => return Ok(reply),
                Ok(reply) => last = reply.body.to_string(),
                Err(error) => last = error.to_string(),
            }
            tokio::time::sleep(Duration::from_millis(400)).await;
        }
        bail!("no replica answered in {TRIES} tries: {last}")
    }
}
