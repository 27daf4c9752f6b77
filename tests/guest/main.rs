//! The library inside a program that owns the process: its memory, its traps and its threads.
//!
//! These tests change what all threads share, so they have a binary of their own and take turns.
#![cfg(target_os = "linux")]

mod allocator;
mod memory;
mod process;

use std::sync::{Mutex, MutexGuard, PoisonError};

use sparsum::{Family, Options};

#[global_allocator]
static ALLOCATOR: allocator::Watched = allocator::Watched;

fn take_turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

fn options(family: Family, settings: &str) -> Options<f64> {
    let mut options = Options::default();
    options.family = family;
    for (key, value) in settings.split_whitespace().filter_map(|setting| setting.split_once('=')) {
        options.parameters.set(key, value).unwrap();
    }
    options
}
