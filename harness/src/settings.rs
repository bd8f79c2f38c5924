//! How a server is checked, once flags, config file and defaults are merged.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::levels::Levels;
use crate::protocol::Revision;
use crate::sandbox;

#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub(crate) timeout: Duration,
    pub(crate) start_timeout: Duration,
    pub(crate) revision: Option<Revision>,
    pub(crate) allow: Vec<String>,
    pub(crate) skip: Vec<String>,
    pub(crate) sandbox: sandbox::Mode,
    /// Arguments known to work, by tool.
    pub(crate) examples: BTreeMap<String, Vec<Value>>,
    /// A file or folder that the user named, and that must exist. Without one: `scenarios/` under `root`, if it does.
    pub(crate) scenarios: Option<PathBuf>,
    pub(crate) snapshots: PathBuf,
    /// The folder of the config file; empty for the current folder.
    pub(crate) root: PathBuf,
    /// False for servers that the project's scenarios and contract were not written for.
    pub(crate) in_project: bool,
    pub(crate) update: bool,
    /// Only the scenarios whose name or file holds this text.
    pub(crate) filter: Option<String>,
    /// How many scenarios, or servers, run side by side.
    pub(crate) jobs: usize,
    pub(crate) shard: Option<Shard>,
    pub(crate) levels: Levels,
    /// What a client's config put into the target. Some may be secrets.
    pub(crate) variables: Vec<(String, String)>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            timeout: Duration::from_secs(10),
            start_timeout: Duration::from_secs(30),
            revision: None,
            allow: Vec::new(),
            skip: Vec::new(),
            sandbox: sandbox::Mode::default(),
            examples: BTreeMap::new(),
            scenarios: None,
            snapshots: "snapshots".into(),
            root: PathBuf::new(),
            in_project: true,
            update: false,
            filter: None,
            jobs: std::thread::available_parallelism()
                .map_or(2, NonZero::get)
                .max(4),
            shard: None,
            levels: Levels::default(),
            variables: Vec::new(),
        }
    }
}

/// Part `index` of `count`, counted from 1.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
pub struct Shard {
    /// Which part this is.
    pub index: u64,
    /// How many there are.
    pub count: u64,
}

impl Shard {
    /// Depends on the name alone, so that adding a server or scenario moves no other.
    pub(crate) fn owns(self, name: &str) -> bool {
        let hash = Sha256::digest(name)
            .iter()
            .take(8)
            .fold(0, |hash, &byte| hash << 8 | u64::from(byte));
        hash % self.count == self.index - 1
    }

    /// The shard that also does the work that cannot be split.
    pub(crate) fn is_first(self) -> bool {
        self.index == 1
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers = text
            .split_once('/')
            .and_then(|(k, n)| Some((k.parse().ok()?, n.parse().ok()?)));
        match numbers {
            Some((index, count)) if (1..=count).contains(&index) => Ok(Self { index, count }),
            _ => Err("expected K/N with K from 1 to N, such as 2/4"),
        }
    }
}
