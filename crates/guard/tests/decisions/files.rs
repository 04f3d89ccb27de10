//! Manifests and policies that must be refused before any call.

use caseops_authority::{Class, Live, Registry, Workload};
use caseops_guard::{Destination, Lock, Policy, Switches, Target, ToolGuard};
use serde_json::json;

use crate::scene::Scene;

fn lock(scene: &Scene) -> Lock {
    Lock([(scene.manifest.id.clone(), scene.manifest.clone())].into())
}

#[test]
fn manifests_are_read_and_merged_and_no_name_is_served_twice() {
    let mut scene = Scene::new();
    let read = Lock::parse(&toml::to_string(&lock(&scene)).unwrap()).unwrap();
    let merged = Lock::default().merge(read).unwrap();
    assert_eq!(merged.0.len(), 1);
    let twice = [scene.definition.clone(), scene.definition.clone()];
    assert!(ToolGuard::new(twice, &merged, String::new(), Live::new(Default::default())).is_err());
    assert!(merged.merge(lock(&scene)).is_err());

    assert!(scene.definition.check_schemas().is_ok());
    scene.definition.output_schema = json!({ "type": 7 });
    assert!(scene.definition.check_schemas().is_err());
    scene.stop(Target::Global, "");
    assert_eq!(Switches::from_iter(scene.switches).all().count(), 1);
}

#[test]
fn no_agent_both_reads_restricted_data_and_sends_its_own_text_outside() {
    let mixes = |agent: Workload, change: fn(&mut Scene, &mut Destination)| {
        let mut scene = Scene::new();
        let mut to =
            Destination { channel: "mail".into(), clearance: Class::Confidential, ids_only: false };
        change(&mut scene, &mut to);
        (scene.manifest.destination, scene.manifest.callers) = (Some(to), [agent.clone()].into());
        lock(&scene).check_registry(&Registry([(agent, scene.ceiling)].into())).is_err()
    };
    let risk = || Workload::fixed("risk");
    assert!(mixes(risk(), |_, _| {}));
    assert!(!mixes(Workload::PERSON, |_, _| {}));
    assert!(!mixes(risk(), |_, to| to.ids_only = true));
    assert!(!mixes(risk(), |_, to| to.clearance = Class::Restricted));
    assert!(!mixes(risk(), |s, _| s.ceiling.clearance = Class::Confidential));
    assert!(!mixes(risk(), |s, _| s.ceiling.scopes.clear()));
}

#[test]
fn a_policy_is_refused_past_its_limits_or_without_passing_tests_of_both_kinds() {
    let refusal = |text: &str| Policy::load("v1".into(), text).err().map(|why| why.to_string());
    let refused = |text: &str, why| refusal(text).is_some_and(|said| said.contains(why));
    let nested = |depth| {
        let condition = format!("{}false{}", "(".repeat(depth), ")".repeat(depth));
        let rule =
            format!("cedar = '''forbid (principal, action, resource) when {{ {condition} }};");
        Policy::DEFAULT.replacen("cedar = '''", &rule, 1)
    };
    let padded =
        |size: usize| Policy::DEFAULT.to_owned() + &" ".repeat(size - Policy::DEFAULT.len());
    assert_eq!((refusal(&nested(15)), refusal(&padded(256 << 10))), (None, None));
    assert!(refused(&nested(16), "at most") && refused(&padded((256 << 10) + 1), "at most"));

    for (from, to) in [("\"allow\"", "\"deny\""), ("\"deny\"", "\"allow\"")] {
        assert!(refused(&Policy::DEFAULT.replace(from, to), "at least one"));
    }
    assert!(refused(&Policy::DEFAULT.replace("marketing_export", "case_handling"), "fails"));
    assert!(refused(&Policy::DEFAULT.replace("context.purpose", "context.mood"), "mood"));
}
