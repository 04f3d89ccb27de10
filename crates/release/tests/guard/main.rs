#![cfg(test)]

mod encode;
mod personal;
mod properties;
mod release;
mod secrets;

use caseops_authority::Class;
use caseops_release::{Channel, Known, Reader, Verdict, check_text};

const HANDLER: Reader =
    Reader { clearance: Class::Restricted, channel: Channel::Internal, personal: true };

const CANARY: &str = concat!("CASEOPS_", "CANARY_", "A1B2C3D4E5F6");

fn verdict(text: &str, known: &Known) -> Verdict {
    check_text(text, Class::Internal, HANDLER, known)
}

fn full_width(text: &str) -> String {
    let widen = |c: char| char::from_u32(c as u32 + 0xfee0).filter(|_| c.is_ascii_graphic());
    text.chars().map(|c| widen(c).unwrap_or(c)).collect()
}

fn spread(text: &str, gap: &str) -> String {
    text.chars().map(String::from).collect::<Vec<_>>().join(gap)
}
