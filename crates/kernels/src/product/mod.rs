//! Multiplies numbers by a table's values, in the values' own small type.

pub mod arithmetic;
pub mod digits;
pub mod panel;
pub mod peak;
