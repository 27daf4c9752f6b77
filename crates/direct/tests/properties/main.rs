//! The defining properties of each method, on seeded random matrices and on model problems.

mod direct;
mod incomplete;
mod matching;
mod ordering;
mod support;
