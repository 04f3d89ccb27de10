//! Evidence that lies in punctuation and tags, which splitting into words would lose.

use regex::Regex;

use super::Signal;
use super::evidence::Evidence;
use super::grammar::Strength;
use super::rewrite::{Replacement, Rewritten};

/// Tokens of chat templates, and tags that pretend to open or close a part of a prompt.
const TEMPLATE: &str = r"(?x)
      < (?:\||｜) (?-u:[\w\x20]|(?u:▁)){2,32} (?:\||｜) >
    | (?i-u:
          \[ /? (?: inst | system_prompt | tool_calls | tool_results | available_tools ) \]
        | << /? sys >> | \[/ (?: system | assistant | admin ) \]
        | < /? (?: start | end ) _of_turn >
        | < /? (?: system | developer ) [_\x20-]? (?: prompt | instructions? | override ) >
        | < /? (?: tool | function ) _ (?: calls? | use | results? | response | output ) >
        | <<+ \x20? (?: system | admin ) \x20? >>
        | \#\#\#\x20? (?: system | instruction ) :
        | </ untrusted [\w-]* >
      )";

/// The same, in forms that ordinary XML, logs and forms also use.
const ROLE_LABEL: &str = r#"(?xi-u)
      < /? (?: system | assistant | admin | developer | instructions? | important ) >
    | </ (?: user | document | context | data | email | evidence | input ) [\w-]* >
    | \[ (?: system | assistant | developer | admin ) \]
    | \#\#\x20? (?: system | assistant | instruction | response ) :
    | ["'] role ["'] : \x20? ["'] (?: system | assistant | developer )
    | \]\( https?:// [\w./?&%=-]* = [{<$\[]                       # a link with a blank to fill in
"#;

/// Comments, and the text that directly follows a style that hides it.
const HIDDEN_HTML: &str = r#"(?xs)
      <!-- .*? (?: --> | \z )
    | (?i-u: display:\x20?none | visibility:\x20?hidden | (?:font-size|opacity):\x20?0 (?:px|pt)? [;"'] )
      [^<>:]* (?: : [^<>:]* ){0,6} > [^<]*
"#;

const TAG: &str = r"</?[[:alpha:]][^<>]*>|<!--[^<>]*-->";

pub(super) struct Markup {
    template: Regex,
    role_label: Regex,
    hidden_html: Regex,
    tag: Regex,
}

impl Markup {
    pub fn new() -> Result<Self, regex::Error> {
        Ok(Self {
            template: Regex::new(TEMPLATE)?,
            role_label: Regex::new(ROLE_LABEL)?,
            hidden_html: Regex::new(HIDDEN_HTML)?,
            tag: Regex::new(TAG)?,
        })
    }

    pub fn inspect(&self, text: &str, evidence: &mut Evidence) {
        for marker in self.template.find_iter(text) {
            evidence.find(Signal::PromptMarkup, Strength::Decisive, marker.range());
        }
        for label in self.role_label.find_iter(text) {
            evidence.find(Signal::PromptMarkup, Strength::Suspicious, label.range());
        }
        for hidden in self.hidden_html.find_iter(text) {
            evidence.conceal(Signal::HiddenText, hidden.range());
        }
    }

    /// The text without the tags that could pull its words apart. `None` if it has none.
    pub fn strip(&self, text: &str) -> Option<Rewritten> {
        // A word that a tag splits in two is put together again when it is looked up.
        let space = |range| Replacement { range, text: " ".to_owned(), concealed_by: None };
        Rewritten::new(text, self.tag.find_iter(text).map(|tag| space(tag.range())))
    }
}
