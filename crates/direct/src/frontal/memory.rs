//! The memory that an elimination takes, known beforehand.

use sparsum_graph::Buckets;
use sparsum_matrix::{Csr, Scalar};

use super::form::Form;
use super::low_rank::sizes::{is_packed, unpacked_entries};
use super::update::{Contribution, Update};
use crate::symbolic::Node;

/// Spent updates may hold one part in this many of the planned memory.
pub const SPARE_SHARE: u64 = 8;

/// The entries of a front that are stored as they are, and not in strips.
pub fn plain_entries(form: Form, node: &Node, packs: bool) -> usize {
    let d = if form.is_symmetric() { 2 * node.pivots as usize } else { 0 };
    if packs && is_packed(node) { unpacked_entries(node) + d } else { form.planned_entries(node) }
}

/// The memory that an elimination needs for factors in `T` if no pivot is delayed. If it `packs`,
/// the strips come on top.
pub fn peak_bytes<T: Scalar>(
    (nodes, children): (&[Node], &Buckets<u32>),
    form: Form,
    a: &Csr<impl Scalar>,
    packs: bool,
) -> u64 {
    let overhead = 4 * size_of::<Contribution<T>>() / size_of::<T>();
    let update = |node: &Node| (Update::<T>::entries(form, node.border as usize) + overhead) as f64;
    let (mut stored, mut indices, mut stack, mut highest) = (0.0, 0.0, 0.0, 0.0f64);
    for (at, node) in nodes.iter().enumerate() {
        let plain = plain_entries(form, node, packs) as f64;
        stored += plain;
        indices += 2.0 * f64::from(node.pivots + node.border);
        stack += update(node);
        highest = highest.max(stack + form.planned_entries(node) as f64 - plain);
        stack -= children.get(at).iter().map(|&c| update(&nodes[c as usize])).sum::<f64>();
    }
    // Threads in other subtrees hold updates too, but the largest ones exist near the root only.
    let copied = if form.is_symmetric() { 0.25 } else { 1.5 } * a.entries() as f64;
    let values = stored + 1.25 * highest + copied + 4.0 * a.rows() as f64;
    let bookkeeping = 4.0 * indices + 64.0 * a.rows() as f64;
    let bytes = (values * size_of::<T>() as f64 + bookkeeping) as u64;
    bytes.saturating_add(bytes / (SPARE_SHARE - 1))
}
