//! What the text formats share: lines, cells and numbers.

pub(crate) mod cells;
pub(crate) mod decimal;
pub(crate) mod lines;
pub(crate) mod number;
pub(crate) mod scan;
pub(crate) mod values;
pub(crate) mod write;
