//! The times of commands, and the timeline file in the trace event format that Perfetto opens.

use std::fs::File;
use std::io::{Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicI64, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use falx_plugin::Timestamps;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{Error, Profile, Result};

const CLOSING: &str = "\n]\n";

static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);

/// A timeline file. It is complete after each entry, so a crash loses nothing.
struct Timeline(Mutex<File>);

impl Timeline {
    /// All queues of a process that name one file share it.
    fn open(path: &Path) -> Result<Arc<Self>> {
        static OPEN: Mutex<Vec<(PathBuf, Arc<Timeline>)>> = Mutex::new(Vec::new());
        let (path, mut open) = (std::path::absolute(path).map_err(Error::io(path))?, OPEN.lock());
        if let Some((_, timeline)) = open.iter().find(|(known, _)| *known == path) {
            return Ok(timeline.clone());
        }
        let mut file = File::create(&path).map_err(Error::io(&path))?;
        let first = json!({"ph": "M", "name": "process_name", "pid": std::process::id(), "args": {"name": "falx"}});
        write!(file, "[\n{first}{CLOSING}").map_err(Error::io(&path))?;
        let timeline = Arc::new(Self(file.into()));
        open.push((path, timeline.clone()));
        Ok(timeline)
    }

    fn append(&self, entry: &Value) {
        let (text, mut file) = (format!(",\n{entry}{CLOSING}"), self.0.lock());
        if let Err(error) =
            file.seek(SeekFrom::End(-(CLOSING.len() as i64))).and_then(|_| file.write_all(text.as_bytes()))
        {
            tracing::warn!(%error, "cannot write to the timeline");
        }
    }
}

/// The times of one lane, and its row in the timeline if there is one.
pub(crate) struct Track {
    timeline: Option<Arc<Timeline>>,
    row: u32,
    /// Nanoseconds to add to the device's clock: the least by which no command has started before its submission.
    offset: AtomicI64,
}

impl Track {
    pub fn new(timeline: Option<&Path>, name: &str) -> Result<Self> {
        static ROWS: AtomicU32 = AtomicU32::new(1);
        LazyLock::force(&EPOCH);
        let (timeline, row) = (timeline.map(Timeline::open).transpose()?, ROWS.fetch_add(1, Relaxed));
        if let Some(timeline) = &timeline {
            let pid = std::process::id();
            timeline.append(&json!({"ph": "M", "name": "thread_name", "pid": pid, "tid": row, "args": {"name": name}}));
        }
        Ok(Self { timeline, row, offset: i64::MIN.into() })
    }

    fn draw(&self, name: &str, Profile { start, end }: Profile) {
        if let Some(timeline) = &self.timeline {
            let (ts, dur) = (start.as_secs_f64() * 1e6, end.saturating_sub(start).as_secs_f64() * 1e6);
            let pid = std::process::id();
            timeline.append(&json!({"ph": "X", "name": name, "pid": pid, "tid": self.row, "ts": ts, "dur": dur}));
        }
    }

    /// Adds work on the host that has just ended.
    pub fn add_host(&self, name: &str, start: Instant) -> Profile {
        let profile = Profile { start: start - *EPOCH, end: EPOCH.elapsed() };
        self.draw(name, profile);
        profile
    }

    /// Adds a command's driver calls, and returns the span of those that have no name of their own.
    pub fn add(&self, name: &str, submitted: Instant, calls: &[(Option<&str>, Timestamps)]) -> Profile {
        let submitted = submitted - *EPOCH;
        if let Some((_, first)) = calls.first() {
            self.offset.fetch_max((submitted.as_nanos() as i64).wrapping_sub(first.start as i64), Relaxed);
        }
        let offset = self.offset.load(Relaxed);
        let on_host = |time: u64| Duration::from_nanos((time as i64).wrapping_add(offset).max(0) as u64);
        let mut own: Option<Profile> = None;
        for &(preparation, times) in calls {
            let profile = Profile { start: on_host(times.start), end: on_host(times.end) };
            self.draw(preparation.unwrap_or(name), profile);
            if preparation.is_none() {
                own.get_or_insert(profile).end = profile.end;
            }
        }
        own.unwrap_or(Profile { start: submitted, end: submitted })
    }
}
