//! Approximate factors in block low-rank form: between two clusters of unknowns that lie apart, a
//! front has a block of low numerical rank. Amestoy, Ashcraft, Boiteau, Buttari, L'Excellent and
//! Weisbecker, "Improving multifrontal methods by means of block low-rank representations", 2015.

pub mod accumulator;
mod columns;
mod expansion;
pub mod sizes;
pub mod strip;
mod sweep;
#[cfg(test)]
mod tests;
