//! What the text formats share: lines and numbers.

pub(crate) mod decimal;
pub(crate) mod lines;
pub(crate) mod number;
