//! JSON, as an array of objects, and JSON Lines.
//!
//! A value stays raw text until a field wants it, so that no number passes through a float.

use std::{collections::HashMap, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{Error, MapAccess, SeqAccess, Visitor},
};
use serde_json::value::RawValue;

use super::{
    cell::Cell,
    error::Refusal,
    grid::{Grid, MAX_COLUMNS},
    schema::Schema,
};

/// Tells JSON from a CSV file whose title starts with a bracket.
pub fn opens(text: &str) -> bool {
    let mut marks = text.chars().filter(|c| !c.is_whitespace());
    matches!(
        (marks.next(), marks.next()),
        (Some('{'), _) | (Some('['), Some('{' | '[' | ']' | '"') | None)
    )
}

pub fn read<'a>(text: &str, schema: &'a Schema) -> Result<Grid<'a>, Refusal> {
    let is_array = text.trim_start().starts_with('[');
    let grid = Grid::new(schema, if is_array { "record" } else { "line" });
    let mut records = Records { grid, columns: HashMap::new(), refusal: None };
    let outcome = if is_array { records.read_array(text) } else { records.read_lines(text) };
    if let Some(refusal) = records.refusal {
        return Err(refusal);
    }
    outcome.map_err(|cause| format!("is not JSON with one object for each case: {cause}"))?;
    records.grid.check_columns()?;
    Ok(records.grid)
}

struct Records<'a> {
    grid: Grid<'a>,
    columns: HashMap<String, usize>,
    /// Carries the grid's refusal past serde, which knows only its own errors.
    refusal: Option<Refusal>,
}

impl Records<'_> {
    fn read_array(&mut self, text: &str) -> serde_json::Result<()> {
        let mut parser = serde_json::Deserializer::from_str(text);
        parser.deserialize_seq(self)?;
        parser.end()
    }

    fn read_lines(&mut self, text: &str) -> serde_json::Result<()> {
        let mut objects = serde_json::Deserializer::from_str(text).into_iter();
        let (mut line, mut counted) = (1, 0);
        while let Some(object) = objects.next() {
            let end = objects.byte_offset();
            line += text.get(counted..end).unwrap_or_default().matches('\n').count();
            counted = end;
            self.add(line, object?)?;
        }
        Ok(())
    }

    fn add<E: Error>(&mut self, number: usize, object: Object) -> Result<(), E> {
        self.add_row(number, object).map_err(|refusal| {
            self.refusal = Some(refusal);
            E::custom("refused")
        })
    }

    fn add_row(&mut self, number: usize, Object(members): Object) -> Result<(), Refusal> {
        if members.is_empty() {
            return Ok(());
        }
        let mut cells = Vec::new();
        for (key, value) in members {
            let column = match self.columns.get(&key) {
                Some(&column) => column,
                None => {
                    let column = self.grid.add_column(&key)?;
                    // Records may spell a key differently. Both spellings in one is a row's fault.
                    self.grid.bind(column, |_| false)?;
                    *self.columns.entry(key).or_insert(column)
                }
            };
            if self.grid.wants(column) {
                cells.push((column, cell(value.get())));
            }
        }
        self.grid.add_row(number, cells)
    }
}

impl<'de> Visitor<'de> for &mut Records<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an array")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut objects: A) -> Result<(), A::Error> {
        let mut number = 0;
        while let Some(object) = objects.next_element()? {
            number += 1;
            self.add(number, object)?;
        }
        Ok(())
    }
}

/// An object's members as written. A map would silently keep one of two with the same key.
struct Object<'a>(Vec<(String, &'a RawValue)>);

impl<'de> Deserialize<'de> for Object<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Object<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut members: A) -> Result<Self, A::Error> {
        while let Some(member) = members.next_entry()? {
            if self.0.len() == MAX_COLUMNS {
                return Err(A::Error::custom(format!("more than {MAX_COLUMNS} keys")));
            }
            self.0.push(member);
        }
        Ok(self)
    }
}

fn cell(raw: &str) -> Cell<'static> {
    let unfit = |why| Cell::Unfit { shown: raw.into(), why };
    match raw.as_bytes().first() {
        Some(b'"') => match serde_json::from_str::<String>(raw) {
            Ok(text) => Cell::text(&text).into_owned(),
            Err(_) => unfit("is not valid Unicode"),
        },
        Some(b'[') if raw.len() > super::record::MAX_LIST_BYTES => unfit("is too long a list"),
        Some(b'[') => match serde_json::from_str::<Vec<Option<String>>>(raw) {
            Ok(items) => Cell::List(items.into_iter().flatten().collect()),
            Err(_) => unfit("is a list of something other than strings"),
        },
        Some(b'{') => unfit("is an object, where a single value is needed"),
        Some(b'-' | b'0'..=b'9') => Cell::Number { digits: raw.into(), currency: None },
        _ => Cell::text(raw).into_owned(),
    }
}
