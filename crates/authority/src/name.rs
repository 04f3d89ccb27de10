//! Names as types, so that a tenant is never passed where a user belongs.

/// A name that is empty, too long or holds a character that it may not.
#[derive(Debug, thiserror::Error)]
#[error("a {kind} is 1 to {max} {alphabet}")]
pub struct NameError {
    pub kind: &'static str,
    pub max: usize,
    pub alphabet: &'static str,
}

/// Defines a string type that is checked wherever it is parsed or deserialised.
#[macro_export]
macro_rules! name {
    ($(#[$doc:meta])* $name:ident, $kind:literal, $max:literal) => {
        $crate::name!($(#[$doc])* $name, $kind, $max, "letters, digits or any of . _ : -", |text| {
            text.bytes().all(|b| b.is_ascii_alphanumeric() || b"._:-".contains(&b))
        });
    };
    ($(#[$doc:meta])* $name:ident, $kind:literal, $max:literal, $alphabet:literal, $valid:expr) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(try_from = "String")]
        #[schemars(inline, extend("minLength" = 1, "maxLength" = $max))]
        pub struct $name(std::borrow::Cow<'static, str>);

        impl $name {
            /// A name that is written in the program, and so needs no check at run time.
            pub const fn fixed(name: &'static str) -> Self {
                Self(std::borrow::Cow::Borrowed(name))
            }

            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl TryFrom<String> for $name {
            type Error = $crate::NameError;

            fn try_from(text: String) -> Result<Self, Self::Error> {
                let valid: fn(&str) -> bool = $valid;
                if (1..=$max).contains(&text.chars().count()) && valid(&text) {
                    Ok(Self(text.into()))
                } else {
                    Err($crate::NameError { kind: $kind, max: $max, alphabet: $alphabet })
                }
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::NameError;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                text.to_owned().try_into()
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

name!(
    /// An organisation whose data is kept apart from every other's.
    Tenant, "tenant", 80
);
name!(
    /// The person on whose behalf work is done.
    User, "user name", 120, "printable characters, with no space at either end",
    |text| text.trim() == text && !text.contains(char::is_control)
);
name!(
    /// A program that holds a key or receives envelopes.
    Workload, "workload name", 64
);
name!(
    /// A kind of access, such as `case:read`.
    Scope, "scope", 80
);
name!(
    /// Why data is used, such as `case_investigation`.
    Purpose, "purpose", 80
);
name!(
    /// The name by which a tool is called.
    ToolName, "tool name", 128
);

impl Workload {
    /// Signs the first link of every chain.
    pub const AUTHORITY: Self = Self::fixed("authority");
    /// Receives a run's grant and shares it out.
    pub const SUPERVISOR: Self = Self::fixed("supervisor");
    /// The tool server. It has no key in the ring, so no chain goes on from it.
    pub const TOOLS: Self = Self::fixed("tools");
    /// A signed-in person, for whom the authority signs a single call.
    pub const PERSON: Self = Self::fixed("person");
    /// Whoever bears a reusable token.
    pub const CLIENT: Self = Self::fixed("mcp-client");
}
