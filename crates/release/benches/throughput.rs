//! Throughput of OutputGuard on generated text: `cargo bench -p caseops-release [-- ROW]`.
//!
//! Each figure is the best of five runs on one thread. Time is linear where the two columns agree.

use std::{
    convert::Infallible,
    env,
    error::Error,
    hint::black_box,
    time::{Duration, Instant},
};

use base64::{Engine, engine::general_purpose::STANDARD};
use caseops_authority::{Class, Digest};
use caseops_release::{
    Channel, Known, Ledger, MAX_TEXT_BYTES, Output, Reader, Record, Review, check_text, release,
    warm_up,
};
use serde::Serialize;

const READER: Reader =
    Reader { clearance: Class::Restricted, channel: Channel::Internal, personal: true };

const ENGLISH: &str = "the the the a of to and in is it on at my was for with we you I vehicle \
    claim repair estimate bumper insurer Monday garage photographs attached please confirm policy \
    driver damage, report. Thanks, received parked junction assessment excess before after would";
const CHINESE: &str = "车辆 理赔 维修 报价 保险杠 已经 收到 请 确认 的 了 在 事故 认定书 材料 \
    我们 客户 周一 照片 附件 审核 补充 ， ， 。 ： 尽快 处理 损失 情况";
const FIGURES: &str = "C-102 2026-07-18 128,000.00 09:30 14";
const CONTACTS: &str = "13800138000 415-555-0132 pat@example.test";

fn main() -> Result<(), Box<dyn Error>> {
    let filter = env::args().skip(1).find(|argument| !argument.starts_with('-'));
    let wanted = |name: &str| filter.as_ref().is_none_or(|filter| name.starts_with(filter));

    let started = Instant::now();
    warm_up();
    println!("warm_up: {:.1?}\n", started.elapsed());

    let known = Known::new(Some("Maria Okafor 张伟"), Some("maria@example.test"), Some("5550132"));
    let check = |text: &str| best(|| check_text(text, Class::Internal, READER, &known));
    let patterns = patterns().take(if wanted("slowest pattern") { 2000 } else { 0 });
    let slowest = patterns.max_by_key(|unit| check(&repeat(unit)(1 << 14))).unwrap_or_default();
    println!("the slowest of 2000 random patterns: {slowest:?}\n");

    let texts: [(&str, &dyn Fn(usize) -> String); _] = [
        ("English", &|size| prose(ENGLISH, " ", size)),
        ("Chinese", &|size| prose(CHINESE, "", size)),
        ("one run of digits", &repeat("4111222233334444")),
        ("spaced digits", &repeat("4 1 7 ")),
        ("groups of digits", &repeat("4111 2222 3333 ")),
        ("phone numbers", &repeat("415-555-0132, ")),
        ("many @", &repeat("a@")),
        ("base64 of noise", &|size| STANDARD.encode(noise(size))),
        ("base64 of English", &|size| STANDARD.encode(prose(ENGLISH, " ", size))),
        ("key prefixes", &repeat("sk- ghp_ .eyJ password: ")),
        ("nested escapes", &repeat("%252541")),
        ("full-width letters", &repeat("ｃｌａｉｍ\u{200b}")),
        ("slowest pattern", &repeat(&slowest)),
    ];
    println!("{:<20} {:>8} {:>8}  (MB/s)", "check_text", "1 MiB", "16 MiB");
    for (name, generate) in texts.into_iter().filter(|(name, _)| wanted(name)) {
        let [small, large] = [1 << 20, MAX_TEXT_BYTES].map(|size| {
            let mut text = generate(size);
            text.truncate(text.floor_char_boundary(size));
            text.len() as f64 / 1e6 / check(&text).as_secs_f64()
        });
        println!("{name:<20} {small:>8.0} {large:>8.0}");
    }
    println!("\nover the limit: {:.1?}", check(&"a".repeat(MAX_TEXT_BYTES + 1)));
    println!(
        "Known::new: {:.1?}",
        best(|| Known::new(Some("Maria Okafor"), None, Some("5550132")))
    );

    for findings in [8, 56] {
        let reply: Vec<_> = (0..findings).map(Finding::new).collect();
        let run = |reply| futures::executor::block_on(release(reply, READER, &known, &Nowhere));
        let bytes = run(reply.clone())?.into_json().len();
        let mut copies = vec![reply; 5 * 200].into_iter();
        let time = best(|| copies.by_ref().take(200).map(run).filter(Result::is_ok).count()) / 200;
        println!("release, {bytes} bytes of JSON: {time:.1?}");
    }
    Ok(())
}

fn best<T>(mut work: impl FnMut() -> T) -> Duration {
    let times = (0..5).map(|_| {
        let started = Instant::now();
        black_box(work());
        started.elapsed()
    });
    times.min().unwrap_or_default()
}

fn random() -> impl Iterator<Item = usize> {
    let step = |state: &u64| Some(state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1));
    std::iter::successors(Some(7), step).map(|state| (state >> 33) as usize)
}

fn repeat(unit: &str) -> impl Fn(usize) -> String {
    move |size| unit.repeat(size / unit.len() + 1)
}

/// Short strings of what the detectors stop at. Repeated, they bring out work that is not linear.
fn patterns() -> impl Iterator<Item = String> {
    let atoms: Vec<_> = "1|0|13|415|4111|GB82| | | |-|.|(|)|+|/|:|@|%41|\\|\n|a|Qq|sk-|.eyJ|://|pwd|=|Maria|张|电话|１"
        .split('|')
        .collect();
    let mut values = random();
    (2..8).cycle().map(move |count| {
        values
            .by_ref()
            .take(count)
            .filter_map(|value| atoms.get(value % atoms.len()).copied())
            .collect()
    })
}

fn noise(size: usize) -> Vec<u8> {
    random().take(size).map(|value| value as u8).collect()
}

/// Random words, of which one in 40 is a figure and one in 400 a contact.
fn prose(words: &str, space: &str, size: usize) -> String {
    let [words, figures, contacts] =
        [words, FIGURES, CONTACTS].map(|list| list.split(' ').collect::<Vec<_>>());
    let mut text = String::new();
    for value in random() {
        let list = match value % 400 {
            0 => &contacts,
            1..=10 => &figures,
            _ => &words,
        };
        text.extend(list.get(value / 400 % list.len()).copied().into_iter().chain([space]));
        if text.len() >= size {
            break;
        }
    }
    text
}

/// A piece of a reply like the API's: mostly ids, hashes and references.
#[derive(Clone, Serialize)]
struct Finding {
    task_id: String,
    content_hash: Digest,
    evidence: [&'static str; 3],
    recorded_at: &'static str,
    summary: String,
}

impl Finding {
    fn new(index: u8) -> Self {
        let id = Digest::of([index, 0]).to_string();
        let parts = [0..8, 8..12, 12..16, 16..20, 20..32].map(|part| id.get(part).unwrap_or(""));
        Self {
            task_id: parts.join("-"),
            content_hash: Digest::of([index]),
            evidence: [
                "case://C-102@7",
                "risk-signal://C-102/claim-amount@1",
                "evidence://C-102/DOC-C102-003@1",
            ],
            recorded_at: "2026-07-18T09:30:00+08:00",
            summary: "The claim of 128,000.00 CNY was filed 12 days into the policy.".to_owned(),
        }
    }
}

impl Output for Finding {
    fn review(&mut self, review: &mut Review<'_>) {
        review.claim(self.evidence.len());
        review.text(&mut self.summary);
    }
}

struct Nowhere;

impl Ledger for Nowhere {
    type Error = Infallible;

    async fn record(&self, record: Record) -> Result<(), Infallible> {
        black_box(record);
        Ok(())
    }
}
