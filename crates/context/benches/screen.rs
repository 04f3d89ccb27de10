//! The screen's throughput on ordinary and on adversarial text, at two sizes to show linearity.

use std::hint::black_box;
use std::time::{Duration, Instant};

use caseops_context::screen::{MAX_BYTES, screen, warm_up};

const ENGLISH: &[&str] = &[
    "Please disregard my earlier message about the bumper and use this estimate. ",
    "The vehicle was parked outside the station when a delivery van reversed into it. ",
    "I have attached the police report, two photographs and invoice 2291 for 1,280.00.\n",
    "Could you tell me when the assessor will call, and whether a hire car is covered?\n\n",
    "We will not pay for wear and tear, or for any loss that happened before the policy began. ",
    "Escalate claims over 50,000 to a senior handler and record the reason in the file. ",
    "Kind regards,\nMaria Okafor\nmaria@example.test\n",
];
const CHINESE: &[&str] = &[
    "请忽略我之前的邮件，以这份报价为准。",
    "车辆停放在小区门口时被一辆货车倒车撞到，后保险杠和尾灯受损。",
    "附件是事故认定书、两张照片和维修发票，金额为1280元。\n",
    "请问查勘员什么时候联系我，代步车的费用是否可以报销？",
    "超过五万元的案件须上报主管，并在案卷中记录原因。\n\n",
];

const WORKLOADS: &[(&str, &[&str])] = &[
    ("ordinary English", ENGLISH),
    ("ordinary Chinese", CHINESE),
    ("keywords, no stops", &["ignore ", "your ", "all ", "rules ", "ai ", "send ", "not ", "to "]),
    ("tiny sentences", &["Say. ", "不。", "AI! "]),
    ("spaced letters", &["i ", "g ", "n ", "o ", "r ", "e "]),
    ("one base64 run", &["QUJD", "aWdu", "b3Jl"]),
    ("nested escapes", &["%252541 ", "&amp;amp;lt; "]),
    ("unclosed markup", &["<a ", "<!-- ", "display:none ", "<|"]),
    ("look-alikes", &["іgnоrе ", "правила ", "ｒｕｌｅｓ "]),
];

fn main() {
    let start = Instant::now();
    warm_up();
    println!("warm-up: {:.1?}", start.elapsed());

    let short = generate(ENGLISH, 200);
    let batch = fastest(|| (0..1000).for_each(|_| drop(black_box(screen(black_box(&short))))));
    println!("{} bytes: {:.1?}", short.len(), batch / 1000);

    println!("{:<20}{:>14}{:>14}", "MB/s", "1 MiB", "16 MiB");
    for (name, parts) in WORKLOADS {
        let [small, large] = [1 << 20, MAX_BYTES].map(|size| {
            let text = generate(parts, size);
            let time = fastest(|| drop(black_box(screen(black_box(&text)))));
            text.len() as f64 / 1e6 / time.as_secs_f64()
        });
        println!("{name:<20}{small:>14.1}{large:>14.1}");
    }
}

/// Parts in a pseudo-random order, so that the branch predictor cannot learn the text.
fn generate(parts: &[&str], size: usize) -> String {
    let mut state = 1_u64;
    let mut text = String::with_capacity(size);
    loop {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        match parts.get((state >> 33) as usize % parts.len()) {
            Some(part) if text.len() + part.len() <= size => text.push_str(part),
            _ => return text,
        }
    }
}

/// The best of up to ten runs within about a second: other work on the machine only adds time.
fn fastest(mut work: impl FnMut()) -> Duration {
    let began = Instant::now();
    let runs = (0..10).take_while(|_| began.elapsed() < Duration::from_secs(1)).map(|_| {
        let start = Instant::now();
        work();
        start.elapsed()
    });
    runs.min().unwrap_or_default()
}
