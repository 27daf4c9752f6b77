//! Files on Windows.

use std::fs::File;
use std::io;
use std::os::windows::fs::FileExt;
use std::os::windows::io::AsHandle;

/// Stdin or stdout as a file.
pub fn duplicate(stream: impl AsHandle) -> io::Result<File> {
    Ok(stream.as_handle().try_clone_to_owned()?.into())
}

/// The volume and the number that a file has under all its names.
pub fn id_of(file: &File) -> Option<[u64; 2]> {
    let file = winapi_util::file::information(file).ok()?;
    Some([file.volume_serial_number(), file.file_index()])
}

/// Fills `bytes` from a place in a file, which other threads may be reading elsewhere.
pub fn read_exact_at(file: &File, bytes: &mut [u8], at: u64) -> io::Result<()> {
    let mut filled = 0;
    while filled < bytes.len() {
        match file.seek_read(&mut bytes[filled..], at + filled as u64)? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            count => filled += count,
        }
    }
    Ok(())
}
