//! OutputGuard: decides what may leave and makes Released values.
