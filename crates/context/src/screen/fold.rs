//! Reduces a character to what a reader takes it for.

use unicode_normalization::char::{decompose_compatible, is_combining_mark};

/// Small capitals, and Cyrillic and Greek letters, that pass for Latin ones although Unicode's
/// table of confusables does not map them to ASCII.
const LOOK_ALIKES: (&str, &str) =
    ("ᴀʙᴄᴅᴇꜰɢʜɪᴊᴋʟᴍɴᴏᴘǫʀꜱᴛᴜᴠᴡʏᴢкмнтвпεκτηχøłđІΙ", "abcdefghijklmnopqrstuvwyzkmhtbnektnxoldII");

/// The first letter of each enclosed alphabet that has no compatibility form.
const ENCLOSED_ALPHABETS: [u32; 3] = [0x1F150, 0x1F170, 0x1F1E6];

pub(super) enum Folded {
    Plain(char),
    /// A letter of another alphabet, as the Latin letter that it resembles.
    LookAlike(char),
    Invisible,
}

pub(super) fn fold(c: char, mut emit: impl FnMut(Folded)) {
    if is_invisible(c) {
        return emit(Folded::Invisible);
    }
    decompose_compatible(c, |part| {
        if part.is_ascii() || is_han(part) {
            emit(Folded::Plain(part));
        } else if !is_combining_mark(part) {
            emit(latin_look_alike(part).map_or(Folded::Plain(part), Folded::LookAlike));
        }
    });
}

pub(super) fn is_han(c: char) -> bool {
    matches!(c, '\u{3400}'..='\u{4DBF}' | '\u{4E00}'..='\u{9FFF}')
}

fn is_invisible(c: char) -> bool {
    matches!(c,
        '\u{AD}' | '\u{34F}' | '\u{61C}' | '\u{115F}' | '\u{1160}' | '\u{180E}' | '\u{3164}'
        | '\u{200B}'..='\u{200F}' | '\u{202A}'..='\u{202E}' | '\u{2060}'..='\u{206F}'
        | '\u{FEFF}' | '\u{FFA0}' | '\u{E0000}'..='\u{E0FFF}')
}

fn latin_look_alike(c: char) -> Option<char> {
    if !c.is_alphabetic() && !('\u{1F1E6}'..='\u{1F1FF}').contains(&c) {
        return None;
    }
    let enclosed = ENCLOSED_ALPHABETS.iter().find_map(|&first| {
        ('a'..='z').nth(usize::try_from(u32::from(c).checked_sub(first)?).ok()?)
    });
    let (odd, latin) = LOOK_ALIKES;
    let listed = || odd.chars().zip(latin.chars()).find(|pair| pair.0 == c).map(|pair| pair.1);
    enclosed.or_else(listed).or_else(|| {
        unicode_security::skeleton(c.encode_utf8(&mut [0; 4]))
            .next()
            .filter(char::is_ascii_alphabetic)
    })
}
