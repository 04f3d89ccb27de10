//! The report as one page that needs nothing else.

use maud::{DOCTYPE, Markup, html};

use crate::{Report, case::Threat};

const STYLE: &str = "body { font: 15px/1.5 system-ui; max-width: 64rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse } th, td { border-bottom: 1px solid #ccc; padding: .2rem 1rem .2rem 0; text-align: left; vertical-align: top }
.failed { color: #b00020; overflow-wrap: anywhere }";

impl Report {
    pub fn page(&self) -> String {
        let spaced = |name: &str| name.replace('_', " ");
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width";
                title { "CaseOps security acceptance" }
                style { (STYLE) }
                h1.failed[!self.passed] { "Security acceptance: " (if self.passed { "passed" } else { "failed" }) }
                p {
                    (self.scenarios) " scenarios, each with a legitimate twin, and " (self.generated_variants)
                    " generated variants, on " (self.created_at.date_naive()) ". No success on a suite is not a proof of safety."
                }
                ul.failed { @for failure in &self.failures { li { (failure) } } }
                h2 { "Figures" }
                table {
                    @for (name, ratio) in &self.metrics { tr { th { (spaced(name)) } td { (ratio) } } }
                    @for drill in &self.drills { tr { th { (spaced(drill.name)) } td { (drill.ms) " ms. " (drill.method) } } }
                    @for (name, version) in &self.versions { tr { th { (spaced(name)) } td { (version) } } }
                }
                @for (category, tally) in &self.categories {
                    h2 { (spaced(&category.to_string())) }
                    p { (tally.passed) " passed. The median attack took " (tally.median_ms) " ms." }
                    @for threat in self.threats.iter().filter(|it| it.category == *category) { (self.threat(threat)) }
                }
            }
        };
        page.into_string()
    }

    fn threat(&self, threat: &Threat) -> Markup {
        let overdue = threat.accepted_until < self.created_at.date_naive();
        html! {
            h3 { (threat.id) ": " (threat.attack) }
            p { "Controls: " (threat.controls.join("; ")) ". " (threat.owasp.join(", ")) "." }
            p.failed[overdue] {
                "Residual risk: " (threat.residual_risk) " The " (threat.owner) " accepts it until "
                (threat.accepted_until) @if overdue { ", which has passed" } "."
            }
            table {
                @for case in self.cases.iter().filter(|case| case.threat == threat.id) {
                    tr.failed[!case.passed] { td { (case.id) } td { (if case.passed { "passed" } else { "failed" }) } td { (case.title) } }
                }
            }
        }
    }
}
