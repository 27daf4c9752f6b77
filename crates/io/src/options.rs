//! How to read.

use std::sync::Arc;

use crate::error::{Result, Warning};

/// How to read.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct ReadOptions {
    /// Turns every warning into an error.
    pub strict: bool,
    /// Called, from any thread, with the number of further bytes of the file that have been read.
    pub progress: Option<Arc<dyn Fn(u64) + Send + Sync>>,
    /// How much text a thread parses at a time, if not what suits the source. The result does not
    /// depend on it.
    #[doc(hidden)]
    pub chunk_bytes: Option<usize>,
}

impl ReadOptions {
    pub(crate) fn report(&self, bytes: usize) {
        if let Some(progress) = &self.progress {
            progress(bytes as u64);
        }
    }

    /// Names the file in the warnings, and refuses them if reading is strict.
    pub(crate) fn judge(&self, warnings: &mut [Warning], file: &str) -> Result<()> {
        warnings.iter_mut().for_each(|warning| warning.name_file(file));
        match warnings.first() {
            Some(warning) if self.strict => Err(warning.clone().refusal()),
            _ => Ok(()),
        }
    }
}
