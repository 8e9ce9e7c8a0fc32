//! The cargo workspace: where it is, and what it builds.

use anyhow::{Context, Result, ensure};
use cargo_metadata::{Artifact, Message, Metadata, MetadataCommand};
use std::fs;
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// The workspace that this program belongs to.
pub struct Workspace {
    pub metadata: Metadata,
}

impl Workspace {
    pub fn locate() -> Result<Self> {
        Ok(Self { metadata: MetadataCommand::new().no_deps().exec()? })
    }

    pub fn root(&self) -> &Path {
        self.metadata.workspace_root.as_std_path()
    }

    pub fn target(&self) -> &Path {
        self.metadata.target_directory.as_std_path()
    }

    /// An empty folder of that name under `target/xtask/`.
    pub fn fresh_folder(&self, name: &str) -> Result<PathBuf> {
        let folder = self.target().join("xtask").join(name);
        if folder.exists() {
            fs::remove_dir_all(&folder).with_context(|| format!("emptying {}", folder.display()))?;
        }
        fs::create_dir_all(&folder)?;
        Ok(folder)
    }

    /// The cargo that started this program, set to run in the workspace's root.
    pub fn cargo(&self) -> Command {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.current_dir(self.root());
        // `cargo run` describes xtask in these. Build scripts that watch them would run again for each change.
        for (name, _) in std::env::vars_os() {
            if name.to_str().is_some_and(|name| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_")) {
                cargo.env_remove(name);
            }
        }
        cargo
    }

    /// Builds every test of the workspace, and returns what the workspace's own packages gave.
    pub fn build_tests(&self) -> Result<Artifacts> {
        let mut cargo = self
            .cargo()
            .args(["test", "--workspace", "--no-run", "--message-format=json-render-diagnostics"])
            .stdout(Stdio::piped())
            .spawn()?;
        let mut artifacts = Vec::new();
        for message in Message::parse_stream(BufReader::new(cargo.stdout.take().context("cargo has no output")?)) {
            if let Message::CompilerArtifact(artifact) = message?
                && self.metadata.workspace_members.contains(&artifact.package_id)
            {
                artifacts.push(artifact);
            }
        }
        ensure!(cargo.wait()?.success(), "the tests do not build");
        Ok(Artifacts(artifacts))
    }
}

/// What a build of the tests made.
pub struct Artifacts(Vec<Artifact>);

impl Artifacts {
    fn is_device_suite(artifact: &Artifact) -> bool {
        artifact.target.is_test() && artifact.target.name == "device"
    }

    /// The test program that runs on each driver, and the folder of its package.
    pub fn device_suite(&self) -> Result<(&Path, &Path)> {
        let suite = self.0.iter().find(|artifact| Self::is_device_suite(artifact));
        suite
            .and_then(|suite| Some((suite.executable.as_ref()?, suite.manifest_path.parent()?)))
            .map(|(program, folder)| (program.as_std_path(), folder.as_std_path()))
            .context("the workspace has no test named `device`")
    }

    /// The arguments that make `cargo test` choose every test but the device suite and the doc tests.
    pub fn plain_targets(&self) -> Vec<String> {
        let mut arguments = vec!["--lib".to_owned(), "--bins".to_owned()];
        for artifact in self.0.iter().filter(|artifact| artifact.profile.test && !Self::is_device_suite(artifact)) {
            let target = &artifact.target;
            if target.is_test() {
                arguments.push(format!("--test={}", target.name));
            } else if target.is_example() {
                arguments.push(format!("--example={}", target.name));
            }
        }
        arguments
    }

    /// The `falx` command.
    pub fn command(&self) -> Option<&Path> {
        let command = self.0.iter().find(|a| a.target.is_bin() && a.target.name == "falx" && !a.profile.test)?;
        Some(command.executable.as_ref()?.as_std_path())
    }

    /// The Level Zero test driver's shared library.
    pub fn ze_test_driver(&self) -> Option<&Path> {
        self.0
            .iter()
            .filter(|artifact| artifact.target.name == "falx_ze_test_driver")
            .flat_map(|artifact| &artifact.filenames)
            .find(|file| file.extension() == Some(std::env::consts::DLL_EXTENSION))
            .map(|file| file.as_std_path())
    }
}
