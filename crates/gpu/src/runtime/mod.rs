//! What all work on a card rests on: NVIDIA's libraries, compiled kernels, memory and the stream.

pub mod buffer;
pub mod cache;
pub mod context;
pub mod device;
pub mod driver;
pub mod grid;
pub mod halo;
pub mod launch;
pub mod library;
pub mod mailbox;
pub mod modules;
pub mod nvrtc;
pub mod pinned;
pub mod pool;
pub mod properties;
pub mod recording;
pub mod search;
pub mod shapes;
pub mod sources;
pub mod staging;
pub mod stream;
pub mod tape;
pub mod toolkit;
pub mod transfer;
