use std::{
    process::ExitCode,
    time::{Duration, Instant},
};

use caseops_intake::document::{self, Sandbox};

use crate::fixtures::{PNG, attached, docx, multipart, pdf};

/// A shell script in place of the child.
fn stand_in(script: &str) -> Sandbox {
    Sandbox::new("/bin/sh".into(), vec!["-c".into(), script.into()])
}

/// This test binary as the child, without the two lines that its harness prints first.
fn real() -> Sandbox {
    let program = std::env::current_exe().unwrap().display().to_string();
    let script = format!("AS_CHILD=1 '{program}' -q --exact sandbox::child | tail -n +3");
    stand_in(&script)
}

/// Serves one file when [`real`] starts it. Run as a test, it checks that it can be so started.
#[test]
fn child() {
    if std::env::var_os("AS_CHILD").is_some() {
        std::process::exit(i32::from(document::serve_child() != ExitCode::SUCCESS));
    }
    let parsed = tokio::runtime::Runtime::new().unwrap().block_on(real().parse("a.txt", b"a"));
    assert_eq!(parsed.unwrap().text, "a");
}

async fn refusal(sandbox: Sandbox) -> String {
    // More than a pipe holds, so that a child that does not read it could block the parent.
    let error = sandbox.parse("a.txt", &vec![b'a'; 1 << 20]).await.unwrap_err().to_string();
    assert!(error.starts_with("a.txt "), "{error}");
    error
}

#[tokio::test]
async fn the_child_gives_what_this_process_would() {
    let estimate = pdf("BT /F 12 Tf 50 50 Td (a)Tj 3 Tr (b)Tj ET", "", "");
    let letter = docx("<w:p><w:r><w:t>理赔</w:t></w:r></w:p>", &[("vbaProject", "")]);
    let files = [
        ("e.pdf", &*estimate),
        ("l.docx", &letter),
        ("p.png", PNG),
        ("bad.pdf", b"no"),
        ("none.pdf", b""),
    ];
    let parts = files.map(|(name, bytes)| attached(name, bytes));
    let mail = multipart("mixed", &parts.each_ref().map(Vec::as_slice));
    for (name, bytes) in files.into_iter().chain([("理赔.eml", &*mail)]) {
        let outside = real().parse(name, bytes).await.map_err(|error| error.to_string());
        assert_eq!(outside, document::parse(name, bytes).map_err(|error| error.to_string()));
    }
}

#[tokio::test]
async fn an_attachment_that_exhausts_memory_costs_only_itself() {
    // The page's content is one stream of 256 KiB, named often enough to make 2 GiB.
    let bomb = pdf(&" ".repeat(256 << 10), &format!("/Contents[{}]", "4 0 R ".repeat(8192)), "");
    let sound = pdf("BT /F 12 Tf 50 50 Td (sound)Tj ET", "", "");
    let mail =
        multipart("mixed", &[b"\nbody", &attached("a.pdf", &bomb), &attached("b.pdf", &sound)]);
    let parsed = real().parse("a.eml", &mail).await.unwrap();
    // The shell in between hides the child's exit status, so its death shows as an empty reply.
    assert!(parsed.attachments[0].parsed.unreadable.as_ref().unwrap().contains("not valid"));
    assert_eq!((&*parsed.text, &*parsed.attachments[1].parsed.text), ("body", "sound"));
}

#[tokio::test]
async fn the_child_inherits_no_environment() {
    assert!(std::env::var_os("PATH").is_some());
    let script = r#"echo "{\"refused\": \"has $(tr -d '\0' </proc/$$/environ)\"}""#;
    assert_eq!(refusal(stand_in(script)).await, "a.txt has _RJEM_MALLOC_CONF=retain:false");
}

#[tokio::test]
async fn a_child_that_fails_gives_an_error() {
    for (sandbox, cause) in [
        (stand_in("kill -KILL $$"), "stopped the document reader"),
        (stand_in("echo words"), "not valid"),
        (stand_in("exec head -c 300000000 /dev/zero"), "more output"),
        (stand_in("exec sleep 20").with_time_limit(Duration::from_millis(100)), "more than 100ms"),
        (Sandbox::new("/nonexistent".into(), vec![]), "could not be given"),
    ] {
        let error = refusal(sandbox).await;
        assert!(error.contains(cause), "{error}");
    }
}

#[tokio::test]
async fn a_reply_is_checked() {
    let reply = |text: &str, hidden: &str| {
        let part = format!(r#""name":"","kind":"text","text":"{text}","hidden":{hidden}"#);
        stand_in(&format!(r#"printf '%s\n' '{{"read":[{{{part},"features":[],"size":0}},[]]}}'"#))
    };
    assert_eq!(reply("理a", "[[0,3],[3,4]]").parse("a", b"a").await.unwrap().hidden, [0..3, 3..4]);
    for (text, hidden) in
        [("理", "[[0,1]]"), ("a", "[[0,2]]"), ("ab", "[[1,2],[0,1]]"), ("\\u0000", "[]")]
    {
        assert!(refusal(reply(text, hidden)).await.contains("not valid"), "{text} {hidden}");
    }
}

#[tokio::test]
async fn only_a_few_children_run_at_once() {
    let (sandbox, started) = (stand_in("exec sleep 0.2"), Instant::now());
    let all: tokio::task::JoinSet<_> = (0..9).map(|_| refusal(sandbox.clone())).collect();
    all.join_all().await;
    assert!(started.elapsed() >= Duration::from_millis(600));
}
