//! What the words around a number say it is.

use crate::scan;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cue {
    /// Labelled as a phone number.
    Phone,
    /// In a sentence about calling or texting.
    PhoneTalk,
    Card,
    Ssn,
    ResidentId,
    /// Labelled as the number of a thing: a policy, an invoice, an order.
    Reference,
    Amount,
}

/// How many words back a cue still counts.
const REACH: usize = 6;

/// The nearest cue in the sentence that leads up to a number.
pub(super) fn before(text: &str) -> Option<Cue> {
    let text = scan::tail(text, 80);
    if text.trim_end().ends_with(['$', '€', '£', '¥']) {
        return Some(Cue::Amount);
    }
    let mut rest = text.trim_end_matches(|c: char| !c.is_alphanumeric());
    if rest.ends_with(scan::is_cjk) {
        return chinese(rest);
    }
    // A comma or a line end cuts a number off from `claim` or `USD`.
    let attached = !scan::after(text, rest.len()).contains([',', ';', '\n', '?', '!']);
    let (mut distance, mut numbered) = (0, false);
    while distance < REACH && !rest.is_empty() {
        let start = scan::run_start(rest, rest.len(), |b| b.is_ascii_alphanumeric());
        let word = Lower::new(scan::after(rest, start));
        let label = distance == 0;
        match (word.bytes(), meaning(word.bytes())) {
            (b"number" | b"numbers" | b"no" | b"nr" | b"num", _) => numbered = true,
            (b"is" | b"was" | b"s" | b"id" | b"code", _) => {}
            (b"my" | b"his" | b"her" | b"our" | b"their" | b"new", _) if label && numbered => {
                return Some(Cue::PhoneTalk);
            }
            (b"office" | b"desk" | b"home" | b"work" | b"direct", _) if label => {
                return Some(Cue::PhoneTalk);
            }
            (_, Some(cue @ (Cue::Reference | Cue::Amount))) if label && attached => {
                return Some(cue);
            }
            (_, Some(Cue::Reference | Cue::Amount) | None) => distance += 1,
            (_, Some(Cue::Phone)) if !label => return Some(Cue::PhoneTalk),
            (_, cue) => return cue,
        }
        let earlier =
            scan::before(rest, start).trim_end_matches(|c: char| !c.is_ascii_alphanumeric());
        let gap = scan::slice(rest, earlier.len()..start);
        if distance > 0 && gap.contains(['.', '!', '?', '\n']) {
            return None;
        }
        rest = earlier;
    }
    None
}

/// The word that follows a number, as in `555 0132 (mobile)` or `1280000 CNY`.
pub(super) fn after(text: &str) -> Option<Cue> {
    let text = scan::head(text, 24).trim_start_matches([' ', '-', '(', ')']);
    if text.starts_with(['元', '€']) {
        return Some(Cue::Amount);
    }
    let word = Lower::new(scan::before(text, scan::run_end(text, 0, |b| b.is_ascii_alphabetic())));
    match word.bytes() {
        b"office" | b"desk" | b"home" | b"work" => Some(Cue::PhoneTalk),
        word => meaning(word).filter(|cue| matches!(cue, Cue::Phone | Cue::Amount)),
    }
}

/// Is `word` the name of a kind of personal number?
pub(super) fn is_label(word: &str) -> bool {
    !matches!(
        meaning(Lower::new(word).bytes()),
        None | Some(Cue::Reference | Cue::Amount | Cue::PhoneTalk)
    )
}

pub(super) fn names_iban(before: &str) -> bool {
    scan::tail(before, 20).as_bytes().windows(4).any(|word| word.eq_ignore_ascii_case(b"iban"))
}

fn meaning(word: &[u8]) -> Option<Cue> {
    Some(match word {
        b"phone" | b"phones" | b"telephone" | b"tel" | b"ph" | b"mobile" | b"mob" | b"cell"
        | b"cellphone" | b"landline" | b"fax" | b"hotline" | b"whatsapp" | b"wechat"
        | b"telefon" | b"telefono" | b"tlf" => Cue::Phone,
        b"call" | b"calls" | b"called" | b"calling" | b"callback" | b"phoned" | b"ring"
        | b"rang" | b"dial" | b"dialled" | b"dialed" | b"text" | b"texts" | b"texted" | b"sms"
        | b"message" | b"messages" | b"voicemail" | b"contact" | b"contacted" | b"reach"
        | b"reached" | b"reachable" | b"answer" | b"answering" => Cue::PhoneTalk,
        b"card" | b"cards" | b"cc" | b"visa" | b"mastercard" | b"maestro" | b"amex" | b"diners"
        | b"jcb" | b"unionpay" => Cue::Card,
        b"ssn" | b"social" | b"itin" => Cue::Ssn,
        b"resident" | b"identity" => Cue::ResidentId,
        b"claim" | b"case" | b"policy" | b"invoice" | b"order" | b"ref" | b"reference"
        | b"serial" | b"tracking" | b"ticket" | b"receipt" | b"report" | b"part" | b"vin"
        | b"imei" | b"isbn" | b"sku" | b"license" | b"licence" | b"zip" | b"postcode"
        | b"version" | b"timestamp" | b"epoch" => Cue::Reference,
        b"amount" | b"total" | b"usd" | b"eur" | b"gbp" | b"cny" | b"rmb" | b"jpy" | b"chf"
        | b"dollars" | b"euros" | b"km" | b"bytes" => Cue::Amount,
        _ => return None,
    })
}

/// Chinese has no spaces to count words by, so the reach is in characters.
fn chinese(text: &str) -> Option<Cue> {
    const WORDS: [(Cue, &[&str]); 6] = [
        (Cue::Phone, &["电话", "電話", "手机", "手機", "座机", "传真", "热线", "致电", "拨打"]),
        (Cue::PhoneTalk, &["联系", "联络", "回电", "来电", "短信"]),
        (Cue::Card, &["卡号", "银行卡", "信用卡", "借记卡"]),
        (Cue::ResidentId, &["身份证", "证件号", "身份号"]),
        (Cue::Reference, &["单号", "编号", "案号", "案件号", "票号", "流水号", "序列号", "保单"]),
        (Cue::Amount, &["金额", "合计", "人民币", "共计"]),
    ];
    let clause = scan::tail(text, 30).rsplit(['。', '，', '；', '\n']).next()?;
    clause.char_indices().rev().find_map(|(at, c)| {
        let (start, rest) = clause.split_at(at + c.len_utf8());
        let (cue, _) = WORDS.iter().find(|(_, words)| words.iter().any(|w| start.ends_with(w)))?;
        let label = rest.chars().all(|c| "号码是为".contains(c));
        (label || !matches!(cue, Cue::Reference | Cue::Amount)).then_some(*cue)
    })
}

/// A word in lower case, without an allocation. One too long to be a cue is empty.
struct Lower([u8; 12], usize);

impl Lower {
    fn new(word: &str) -> Self {
        let mut letters = [0; 12];
        letters.iter_mut().zip(word.bytes()).for_each(|(to, b)| *to = b.to_ascii_lowercase());
        Self(letters, word.len())
    }

    fn bytes(&self) -> &[u8] {
        self.0.get(..self.1).unwrap_or_default()
    }
}
