//! The solve formats, and their products with a vector.

pub mod blocked;
pub mod epilogue;
pub mod in_place;
pub mod operator;
pub mod sliced;
pub mod triangle;

pub use in_place::is_nodal;
pub use sliced::Layout;
