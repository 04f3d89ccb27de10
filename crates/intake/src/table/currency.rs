//! Currency codes and symbols. An amount is never taken for one in another currency.

/// What each symbol or name may stand for. A longer one comes before any that it contains.
const SYMBOLS: &[(&str, &[&str])] = &[
    ("US$", &["USD"]),
    ("HK$", &["HKD"]),
    ("NT$", &["TWD"]),
    ("NZ$", &["NZD"]),
    ("CA$", &["CAD"]),
    ("AU$", &["AUD"]),
    ("MX$", &["MXN"]),
    ("A$", &["AUD"]),
    ("C$", &["CAD"]),
    ("R$", &["BRL"]),
    ("S$", &["SGD"]),
    ("$", &["USD", "CAD", "AUD", "NZD", "SGD", "HKD", "TWD", "MXN", "ARS", "CLP", "COP"]),
    ("CN¥", &["CNY"]),
    ("JP¥", &["JPY"]),
    ("¥", &["CNY", "JPY"]),
    ("￥", &["CNY", "JPY"]),
    ("RMB", &["CNY"]),
    ("人民币", &["CNY"]),
    ("美元", &["USD"]),
    ("欧元", &["EUR"]),
    ("日元", &["JPY"]),
    ("港元", &["HKD"]),
    ("港币", &["HKD"]),
    ("元", &["CNY", "TWD", "HKD"]),
    ("円", &["JPY"]),
    ("€", &["EUR"]),
    ("£", &["GBP"]),
    ("₹", &["INR"]),
    ("₩", &["KRW"]),
    ("₽", &["RUB"]),
    ("₺", &["TRY"]),
    ("₪", &["ILS"]),
    ("₫", &["VND"]),
    ("₱", &["PHP"]),
    ("₦", &["NGN"]),
    ("฿", &["THB"]),
    ("zł", &["PLN"]),
    ("Kč", &["CZK"]),
    ("kr", &["SEK", "NOK", "DKK", "ISK"]),
];

/// The codes that are recognised among other words, where any three letters could be an acronym.
const FURTHER_CODES: &[&str] = &["CHF", "ZAR", "HUF", "RON", "AED", "SAR", "MYR", "IDR", "EGP"];

fn is_known_code(word: &str) -> bool {
    let mut codes = SYMBOLS.iter().flat_map(|(_, codes)| *codes).chain(FURTHER_CODES);
    codes.any(|code| code.eq_ignore_ascii_case(word))
}

fn symbol(mark: &str) -> Option<&'static [&'static str]> {
    SYMBOLS.iter().find(|(symbol, _)| symbol.eq_ignore_ascii_case(mark)).map(|(_, codes)| *codes)
}

/// Whether the letters or signs beside a number name a currency.
pub fn is_mark(mark: &str) -> bool {
    let is_code = mark.len() == 3 && mark.bytes().all(|b| b.is_ascii_uppercase());
    is_code || is_known_code(mark) || symbol(mark).is_some()
}

/// The currency that a header or a number format names, as `Amount (EUR)` does.
pub fn mentioned_in(text: &str) -> Option<&str> {
    let mut words = text.split(|c: char| !c.is_ascii_alphabetic());
    let word = words.find(|word| is_known_code(word) || symbol(word).is_some());
    let signs = SYMBOLS.iter().map(|(symbol, _)| *symbol);
    word.or_else(|| {
        signs.filter(|s| !s.bytes().all(|b| b.is_ascii_alphabetic())).find(|s| text.contains(s))
    })
}

/// The code that `mark` stands for. A symbol of several currencies is `expected`, if it can be.
pub fn resolve(mark: &str, expected: &str) -> Result<String, String> {
    match symbol(mark) {
        Some(codes) if codes.contains(&expected) => Ok(expected.into()),
        Some([code]) => Ok((*code).into()),
        Some(_) => Err(format!(
            "is in {mark}, which is not {expected} and stands for several currencies; \
             give the three-letter code"
        )),
        None if mark.len() == 3 && mark.bytes().all(|b| b.is_ascii_alphabetic()) => {
            Ok(mark.to_ascii_uppercase())
        }
        None => Err("is not a three-letter currency code such as USD".into()),
    }
}
