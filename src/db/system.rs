//! What the standard library lacks: mapping a file, and the free room on a disk. Only Unix has them here.
#![allow(unsafe_code)]

pub use self::platform::{Mapping, free_bytes};

#[cfg(all(unix, not(target_os = "emscripten")))]
mod platform {
    use std::ffi::{CString, c_void};
    use std::fs::File;
    use std::mem::MaybeUninit;
    use std::ops::Range;
    use std::os::fd::AsRawFd;
    use std::os::unix::ffi::OsStrExt;
    use std::path::Path;

    /// A read-only view of a file, which may reach past the file's end.
    #[derive(Debug)]
    pub struct Mapping {
        start: *mut c_void,
        length: usize,
    }

    // SAFETY: it owns its pages, and nothing writes through it.
    unsafe impl Send for Mapping {}
    // SAFETY: as above.
    unsafe impl Sync for Mapping {}

    impl Mapping {
        pub fn of(file: &File, length: usize) -> Option<Self> {
            // SAFETY: the system chooses the address, so no existing memory is affected.
            let start = unsafe {
                libc::mmap(std::ptr::null_mut(), length, libc::PROT_READ, libc::MAP_SHARED, file.as_raw_fd(), 0)
            };
            (start != libc::MAP_FAILED).then(|| Self { start, length })
        }

        pub fn len(&self) -> usize {
            self.length
        }

        /// # Safety
        /// The range must be within the mapping and the file, and must not change while it is borrowed.
        pub unsafe fn bytes(&self, range: Range<usize>) -> &[u8] {
            // SAFETY: the caller's promise.
            unsafe { std::slice::from_raw_parts(self.start.cast::<u8>().add(range.start), range.len()) }
        }

        /// Takes its pages out of the process's memory.
        pub fn give_back(&self) {
            // SAFETY: the pages of a shared file are read in again with the same content, so borrows stay true.
            unsafe { libc::madvise(self.start, self.length, libc::MADV_DONTNEED) };
        }
    }

    impl Drop for Mapping {
        fn drop(&mut self) {
            // SAFETY: these are the pages that `of` mapped, and no borrow outlives `self`.
            unsafe { libc::munmap(self.start, self.length) };
        }
    }

    pub fn free_bytes(path: &Path) -> Option<u64> {
        let (path, mut disk) = (CString::new(path.as_os_str().as_bytes()).ok()?, MaybeUninit::uninit());
        // SAFETY: the path outlives the call, which fills `disk` if it returns 0.
        let disk = unsafe { (libc::statvfs(path.as_ptr(), disk.as_mut_ptr()) == 0).then(|| disk.assume_init()) }?;
        #[allow(clippy::unnecessary_cast, reason = "these types differ between systems")]
        Some(disk.f_bavail as u64 * disk.f_frsize as u64)
    }
}

#[cfg(not(all(unix, not(target_os = "emscripten"))))]
mod platform {
    #[derive(Debug)]
    pub enum Mapping {}

    impl Mapping {
        pub fn of(_: &std::fs::File, _: usize) -> Option<Self> {
            None
        }

        pub fn len(&self) -> usize {
            match *self {}
        }

        pub unsafe fn bytes(&self, _: std::ops::Range<usize>) -> &[u8] {
            match *self {}
        }

        pub fn give_back(&self) {}
    }

    pub fn free_bytes(_: &std::path::Path) -> Option<u64> {
        None
    }
}
