//! `cargo xtask package`: proves that the published crates work outside the checkout.

use crate::workspace::Workspace;
use anyhow::{Result, ensure};
use cargo_metadata::Package;
use std::fs;
use std::path::Path;
use std::process::Command;

const LICENCES: [&str; 2] = ["LICENSE-APACHE", "LICENSE-MIT"];

const PROGRAM: &str = r#"use falx::prelude::*;

fn main() -> falx::Result<()> {
    let queue = Queue::new()?;
    let mut squares = Buffer::<u32>::zeroed(5)?;
    queue.parallel_for(5, kernel!(|i| squares[i] = (i * i) as u32))?;
    assert_eq!(squares.to_vec()?, [0, 1, 4, 9, 16]);
    println!("the kernel ran on {}", queue.device().name());
    Ok(())
}
"#;

fn show(command: &mut Command) -> Result<()> {
    eprintln!("== {}", command.get_args().map(|word| word.to_string_lossy()).take(2).collect::<Vec<_>>().join(" "));
    let status = command.status()?;
    ensure!(status.success(), "{command:?} failed ({status})");
    Ok(())
}

/// A TOML string. JSON's escapes are a subset of TOML's.
fn quoted(text: impl ToString) -> String {
    serde_json::Value::from(text.to_string()).to_string()
}

pub fn run(workspace: &Workspace) -> Result<()> {
    let published: Vec<&Package> =
        workspace.metadata.packages.iter().filter(|package| package.publish.is_none()).collect();
    let selection = published.iter().map(|package| format!("--package={}", package.name));
    // Sharing the workspace's folder saves building the other makers' crates again.
    let target = workspace.target();
    let cargo = || {
        let mut cargo = workspace.cargo();
        cargo.env("CARGO_TARGET_DIR", target).env("CARGO_INCREMENTAL", "0").env("CARGO_PROFILE_DEV_DEBUG", "false");
        cargo
    };
    // The builds below cover every package, so cargo need not build each one as well.
    show(cargo().args(["package", "--allow-dirty", "--no-verify"]).args(selection))?;

    // Unpacked outside the checkout, the packages stand in for the registry.
    let outside = tempfile::tempdir()?;
    let mut patches = String::from("[patch.crates-io]\n");
    for package in &published {
        let unpacked = outside.path().join(&*package.name);
        let archive = target.join(format!("package/{}-{}.crate", package.name, package.version));
        fs::create_dir(&unpacked)?;
        show(Command::new("tar").arg("-xzf").arg(archive).arg("--strip-components=1").current_dir(&unpacked))?;
        for licence in LICENCES {
            ensure!(unpacked.join(licence).is_file(), "the package {} lacks {licence}", package.name);
        }
        patches += &format!("{} = {{ path = {} }}\n", package.name, quoted(unpacked.display()));
    }
    let config = outside.path().join("patches.toml");
    fs::write(&config, patches)?;

    let run_dependent = |name: &str, dependency: String, config: Option<&Path>| -> Result<()> {
        let folder = outside.path().join(name);
        fs::create_dir_all(folder.join("src"))?;
        fs::write(folder.join("src/main.rs"), PROGRAM)?;
        let manifest = format!(
            "[package]\nname = \"{name}\"\nedition = \"2024\"\n[dependencies]\nfalx = {dependency}\n[workspace]\n"
        );
        fs::write(folder.join("Cargo.toml"), manifest)?;
        show(
            cargo()
                .arg("run")
                .args(config.iter().flat_map(|file| ["--config".as_ref(), file.as_os_str()]))
                .current_dir(folder),
        )
    };
    run_dependent("from-packages", quoted(env!("CARGO_PKG_VERSION")), Some(&config))?;
    let url = format!("file://{}", workspace.root().display());
    run_dependent("from-git", format!("{{ git = {} }}", quoted(&url)), None)?;

    let install = |name: &str, source: &dyn Fn(&mut Command) -> &mut Command| -> Result<()> {
        let root = outside.path().join(name);
        show(source(cargo().args(["install", "--debug", "--root"]).arg(&root).current_dir(outside.path())))?;
        show(Command::new(root.join("bin/falx")).arg("devices"))
    };
    install("installed-from-packages", &|cargo| cargo.args(["--path", "falx-cli", "--config"]).arg(&config))?;
    install("installed-from-git", &|cargo| cargo.args(["--git", &url, "falx-cli"]))?;
    println!("{} packages work outside the checkout, and so does the last commit through git", published.len());
    Ok(())
}
