//! The cache of built programs on disk.
//!
//! An entry is one file, named after its key, that holds a checksum and the driver's binary. It is written under another
//! name and then renamed, so processes need no lock. The checksum covers the key too, so that an entry which is damaged,
//! cut or misplaced never reaches the driver.

use std::fmt;
use std::fs::{self, File};
use std::hash::Hash;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use falx_plugin::{BuildOptions, Code, Program};
use xxhash_rust::xxh3::Xxh3Default;

use crate::{Device, Error, Result};

const EXTENSION: &str = "falxbin";
/// The size beyond which the least recently used entries are removed.
const MAX_BYTES: u64 = 512 << 20;
/// The starts of the environment variables through which drivers take options for their compilers.
const DRIVER_VARIABLES: &[&str] = &[
    "CL_CONFIG_",
    "POCL_",
    "IGC_",
    "NEO",
    "RUSTICL_",
    "OCLGRIND_",
    "AMD_OCL_",
    "CUDA_FORCE_PTX_JIT",
    "CUDA_DISABLE_PTX_JIT",
];

pub(super) fn bytes(code: Code<'_>) -> &[u8] {
    match code {
        Code::Spirv(words) => bytemuck::cast_slice(words),
        Code::OpenClC(source) => source.as_bytes(),
        Code::Binary(binary) => binary,
    }
}

/// Whether the code alone decides the binary. Source that may include a file does not.
pub(super) fn is_self_contained(code: Code<'_>, options: &BuildOptions) -> bool {
    !matches!(code, Code::OpenClC(source) if source.contains("include") || options.extra.contains("include"))
}

/// A hash of everything that shapes a binary.
#[derive(Clone, Copy)]
pub(super) struct Key(u128);

impl Key {
    pub fn new(device: &Device, code: Code<'_>, options: &BuildOptions) -> Self {
        let facts = device.facts();
        let is_drivers = |name: &str| DRIVER_VARIABLES.iter().any(|start| name.starts_with(start));
        let mut variables: Vec<_> =
            std::env::vars_os().filter(|(name, _)| is_drivers(&name.to_string_lossy())).collect();
        variables.sort();
        let mut hasher = Xxh3Default::new();
        (env!("CARGO_PKG_VERSION"), device.plugin(), &facts.platform, &facts.platform_version).hash(&mut hasher);
        (
            &facts.name,
            facts.vendor_id,
            &facts.driver_version,
            &facts.version_text,
            facts.max_allocation > u32::MAX.into(),
        )
            .hash(&mut hasher);
        facts.extensions.iter().for_each(|extension| extension.hash(&mut hasher));
        (variables, options, bytes(code)).hash(&mut hasher);
        Self(hasher.digest128())
    }

    fn checksum(self, binary: &[u8]) -> [u8; 16] {
        let mut hasher = Xxh3Default::new();
        (self.0, binary).hash(&mut hasher);
        hasher.digest128().to_le_bytes()
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

/// A folder of built programs, which any number of processes may share.
///
/// ```
/// if let Some(cache) = falx::Settings::from_env()?.cache {
///     println!("{} programs in {}", cache.usage()?.programs, cache.folder().display());
/// }
/// # Ok::<(), falx::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProgramCache {
    folder: PathBuf,
    max_bytes: u64,
}

/// How full a [`ProgramCache`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CacheUsage {
    /// How many programs it holds.
    pub programs: usize,
    /// Their size.
    pub bytes: u64,
    /// The size beyond which the least recently used ones are removed.
    pub max_bytes: u64,
}

struct Entry {
    path: PathBuf,
    bytes: u64,
    used: SystemTime,
}

impl ProgramCache {
    /// The cache in `folder`, which is made when the first program is stored.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into(), max_bytes: MAX_BYTES }
    }

    /// The cache's folder.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// How full the cache is.
    ///
    /// # Errors
    /// If the folder exists and cannot be read.
    pub fn usage(&self) -> Result<CacheUsage> {
        let entries = self.entries().map_err(Error::io(&self.folder))?;
        let bytes = entries.iter().map(|entry| entry.bytes).sum();
        Ok(CacheUsage { programs: entries.len(), bytes, max_bytes: self.max_bytes })
    }

    /// Removes all programs, and no other file.
    ///
    /// # Errors
    /// If one cannot be removed.
    pub fn clear(&self) -> Result<()> {
        self.shrink(None).map_err(Error::io(&self.folder))
    }

    fn path(&self, key: Key) -> PathBuf {
        self.folder.join(format!("{key}.{EXTENSION}"))
    }

    fn entries(&self) -> io::Result<Vec<Entry>> {
        let files = match fs::read_dir(&self.folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            files => files?,
        };
        let entry = |file: fs::DirEntry| {
            let (path, facts) = (file.path(), file.metadata().ok()?);
            let is_entry = facts.is_file() && path.extension()? == EXTENSION;
            is_entry.then_some(Entry { path, bytes: facts.len(), used: facts.modified().ok()? })
        };
        Ok(files.flatten().filter_map(entry).collect())
    }

    /// Removes all but the most recently used entries that fit into `room`.
    fn shrink(&self, mut room: Option<u64>) -> io::Result<()> {
        let mut entries = self.entries()?;
        entries.sort_by_key(|entry| std::cmp::Reverse(entry.used));
        for entry in entries {
            room = room.and_then(|room| room.checked_sub(entry.bytes));
            match room.map_or_else(|| fs::remove_file(&entry.path), |_| Ok(())) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }

    pub(super) fn load(&self, key: Key) -> Option<Vec<u8>> {
        let path = self.path(key);
        // Opening anything but a file could block.
        let file = File::open(Some(&path).filter(|path| path.is_file())?).ok()?;
        if !is_private(&file.metadata().ok()?) {
            return None;
        }
        let (mut checksum, mut binary) = ([0; 16], Vec::new());
        (&file).read_exact(&mut checksum).and_then(|()| (&file).take(self.max_bytes).read_to_end(&mut binary)).ok()?;
        let _ = file.set_modified(SystemTime::now());
        (checksum == key.checksum(&binary)).then_some(binary)
    }

    /// A failure costs only the time of the next build.
    pub(super) fn store(&self, key: Key, program: &dyn Program) {
        let stored = self.write(key, || program.binary().map_err(io::Error::other));
        if let Err(error) = stored {
            tracing::warn!(%error, folder = %self.folder.display(), "cannot cache a program");
        }
    }

    /// `binary` is called only if the folder can be written, since some drivers compile more to answer.
    fn write(&self, key: Key, binary: impl FnOnce() -> io::Result<Vec<u8>>) -> io::Result<()> {
        let mut folder = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
        folder.recursive(true).create(&self.folder)?;
        // With an entry's extension, what a killed process leaves behind is counted and in time removed.
        let mut file = tempfile::Builder::new().suffix(&format!(".{EXTENSION}")).tempfile_in(&self.folder)?;
        let binary = binary()?;
        if !binary.is_empty() {
            file.write_all(&key.checksum(&binary))?;
            file.write_all(&binary)?;
            file.persist(self.path(key))?;
        }
        self.shrink(Some(self.max_bytes))
    }
}

/// A binary is code that this process will run, so nobody else may have been able to write it.
#[cfg(unix)]
fn is_private(file: &fs::Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    // SAFETY: the call has no conditions.
    file.uid() == unsafe { libc::geteuid() } && file.mode() & 0o022 == 0
}

#[cfg(not(unix))]
fn is_private(_file: &fs::Metadata) -> bool {
    true
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn cache(folder: &tempfile::TempDir, max_bytes: u64) -> ProgramCache {
        ProgramCache { folder: folder.path().join("caché dir"), max_bytes }
    }

    #[test]
    fn a_damaged_cut_or_misplaced_entry_is_a_miss() {
        let folder = tempfile::tempdir().unwrap();
        let cache = cache(&folder, 1000);
        cache.write(Key(1), || Ok(b"binary".to_vec())).unwrap();
        assert_eq!(cache.load(Key(1)).unwrap(), b"binary");
        let good = fs::read(cache.path(Key(1))).unwrap();
        fs::copy(cache.path(Key(1)), cache.path(Key(2))).unwrap();
        assert_eq!(cache.load(Key(2)), None);
        for at in 0..good.len() {
            let mut flipped = good.clone();
            flipped[at] ^= 1;
            for bad in [&flipped, &good[..at]] {
                fs::write(cache.path(Key(1)), bad).unwrap();
                assert_eq!(cache.load(Key(1)), None);
            }
        }
    }

    #[test]
    fn the_least_recently_used_entries_go_and_other_files_stay() {
        let folder = tempfile::tempdir().unwrap();
        let cache = cache(&folder, 250);
        for key in [1, 2] {
            cache.write(Key(key), || Ok(vec![0; 100])).unwrap();
            let age = Duration::from_secs(100 - key as u64);
            File::open(cache.path(Key(key))).unwrap().set_modified(SystemTime::now() - age).unwrap();
        }
        let notes = cache.folder.join("notes.txt");
        fs::write(&notes, [0; 999]).unwrap();
        cache.load(Key(1)).unwrap();
        cache.write(Key(3), || Ok(vec![0; 100])).unwrap();
        assert_eq!([1, 2, 3].map(|key| cache.load(Key(key)).is_some()), [true, false, true]);
        cache.clear().unwrap();
        assert!(cache.usage().unwrap().programs == 0 && notes.exists());
    }

    #[test]
    fn writers_and_readers_share_a_cold_cache() {
        let folder = tempfile::tempdir().unwrap();
        let cache = cache(&folder, 1 << 20);
        let share = || {
            for key in 0..50 {
                let binary = vec![key as u8; 1000];
                assert!(cache.load(Key(key)).is_none_or(|loaded| loaded == binary));
                cache.write(Key(key), || Ok(binary.clone())).unwrap();
                assert_eq!(cache.load(Key(key)), Some(binary));
            }
        };
        std::thread::scope(|scope| (0..8).for_each(|_| _ = scope.spawn(share)));
        assert_eq!(cache.usage().unwrap().programs, 50);
    }

    #[cfg(unix)]
    #[test]
    fn entries_are_private_and_others_are_not_trusted() {
        use std::os::unix::fs::PermissionsExt;
        let folder = tempfile::tempdir().unwrap();
        let cache = cache(&folder, 1000);
        cache.write(Key(1), || Ok(vec![1])).unwrap();
        let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
        assert_eq!((mode(&cache.folder), mode(&cache.path(Key(1)))), (0o700, 0o600));
        fs::set_permissions(cache.path(Key(1)), fs::Permissions::from_mode(0o666)).unwrap();
        assert_eq!(cache.load(Key(1)), None);
    }

    #[test]
    fn the_key_follows_the_code_and_the_options() {
        let key = |source, options: &BuildOptions| Key::new(&Device::host(), Code::OpenClC(source), options).0;
        let (plain, defined) = (BuildOptions::default(), BuildOptions { extra: "-DX".into(), ..Default::default() });
        assert_eq!(key("a", &plain), key("a", &plain));
        assert!(key("a", &plain) != key("b", &plain) && key("a", &plain) != key("a", &defined));
    }
}
