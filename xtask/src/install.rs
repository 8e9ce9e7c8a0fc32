//! Gets drivers and tools from pip, conda-forge and Debian.
//!
//! Each function returns the path of one file, installing its package only if the file is not there yet. An error says
//! why the file cannot be had, and becomes the reason for a skip.

use anyhow::{Context, Result, bail, ensure};
use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// A file of a Debian package.
#[derive(Clone, Copy)]
pub struct Debian {
    package: &'static str,
    file: File,
}

#[derive(Clone, Copy)]
enum File {
    Program(&'static str),
    /// Relative to one of the system's library folders.
    Library(&'static str),
    Header(&'static str),
}

impl Debian {
    pub const OPENCL_LOADER: Self = Self { package: "ocl-icd-libopencl1", file: File::Library("libOpenCL.so.1") };
    pub const POCL: Self = Self { package: "pocl-opencl-icd", file: File::Library("libpocl.so.2") };
    pub const RUSTICL: Self = Self { package: "mesa-opencl-icd", file: File::Library("libRusticlOpenCL.so.1") };
    pub const OCLGRIND: Self = Self { package: "oclgrind", file: File::Library("oclgrind/liboclgrind-rt-icd.so") };
    pub const ZE_LOADER: Self = Self { package: "libze1", file: File::Library("libze_loader.so.1") };
    pub const ZE_HEADER: Self = Self { package: "libze-dev", file: File::Header("level_zero/ze_ddi.h") };
    pub const LIBCLANG: Self = Self { package: "libclang1-15", file: File::Library("libclang-15.so.1") };
    pub const CLANG: Self = Self { package: "clang-15", file: File::Program("clang-15") };
    pub const LLVM_SPIRV: Self = Self { package: "llvm-spirv-15", file: File::Program("llvm-spirv-15") };
    pub const SPIRV_VAL: Self = Self { package: "spirv-tools", file: File::Program("spirv-val") };
    pub const MPIEXEC: Self = Self { package: "mpich", file: File::Program("mpiexec.mpich") };
    pub const MPI_LIBRARY: Self = Self { package: "libmpich-dev", file: File::Library("libmpich.so") };
    pub const OCLOC: Self = Self { package: "intel-opencl-icd", file: File::Program("ocloc") };

    fn find(self) -> Option<PathBuf> {
        match self.file {
            File::Program(name) => which::which(name).ok(),
            File::Header(name) => Some(Path::new("/usr/include").join(name)).filter(|path| path.exists()),
            File::Library(name) => {
                let multiarch = format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH);
                let folders = [multiarch.as_str(), "/usr/lib64", "/usr/lib"];
                folders.iter().map(|folder| Path::new(folder).join(name)).find(|path| path.exists())
            }
        }
    }
}

/// Installs into one folder, and system-wide when running as root.
pub struct Installer {
    folder: PathBuf,
    allowed: bool,
    apt_is_updated: Cell<bool>,
}

impl Installer {
    /// Unless it is `allowed` to install, the installer only finds what is there.
    pub fn new(folder: PathBuf, allowed: bool) -> Self {
        Self { folder, allowed, apt_is_updated: Cell::new(false) }
    }

    /// Intel's CPU runtime.
    pub fn intel(&self) -> Result<PathBuf> {
        self.prefix("intel", "lib/libintelocl.so", |prefix| {
            ensure!(cfg!(all(target_os = "linux", target_arch = "x86_64")), "Intel's wheel is for Linux on x86-64");
            run(Command::new("python3").args(["-m", "venv"]).arg(prefix))?;
            run(Command::new(prefix.join("bin/pip"))
                .args(["install", "--quiet", "--disable-pip-version-check"])
                .args(["intel-opencl-rt==2026.2.*", "intel-cmplr-lib-rt==2026.2.*"]))
        })
    }

    /// PoCL 7.
    pub fn pocl7(&self) -> Result<PathBuf> {
        self.prefix("pocl7", "lib/libpocl.so.2", |prefix| conda(prefix, &["pocl-cpu=7"]))
    }

    /// The current Level Zero loader.
    pub fn ze_loader(&self) -> Result<PathBuf> {
        self.current("lib/libze_loader.so.1")
    }

    /// The current `spirv-val`, or else the system's.
    pub fn spirv_val(&self) -> Result<PathBuf> {
        self.current("bin/spirv-val").or_else(|_| self.debian(Debian::SPIRV_VAL))
    }

    fn current(&self, file: &str) -> Result<PathBuf> {
        self.prefix("ze", file, |prefix| conda(prefix, &["level-zero", "spirv-tools"]))
    }

    /// A file of the system.
    pub fn debian(&self, wanted: Debian) -> Result<PathBuf> {
        if let Some(path) = wanted.find() {
            return Ok(path);
        }
        let package = wanted.package;
        ensure!(self.allowed && is_root() && which::which("apt-get").is_ok(), "install Debian's {package}");
        eprintln!("installing {package}");
        if !self.apt_is_updated.replace(true) {
            run(Command::new("apt-get").args(["update", "-qq"]))?;
        }
        run(Command::new("apt-get")
            .args(["install", "-qq", "--yes", "--no-install-recommends", package])
            .env("DEBIAN_FRONTEND", "noninteractive"))?;
        wanted.find().with_context(|| format!("{package} is installed but lacks the expected file"))
    }

    fn prefix(&self, name: &str, file: &str, install: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
        let prefix = self.folder.join(name);
        let file = prefix.join(file);
        // It marks an installation that has begun and not ended, so that an interrupted one is made again.
        let unfinished = self.folder.join(format!("{name}.unfinished"));
        if !file.exists() || unfinished.exists() {
            ensure!(self.allowed, "{} is not installed", prefix.display());
            if unfinished.exists() && prefix.exists() {
                std::fs::remove_dir_all(&prefix)?;
            }
            ensure!(!prefix.exists(), "{} is there but lacks {}", prefix.display(), file.display());
            eprintln!("installing into {}", prefix.display());
            std::fs::create_dir_all(&self.folder)?;
            std::fs::write(&unfinished, "")?;
            install(&prefix)?;
            ensure!(file.exists(), "the installation made no {}", file.display());
            std::fs::remove_file(unfinished)?;
        }
        Ok(file)
    }
}

fn conda(prefix: &Path, packages: &[&str]) -> Result<()> {
    let Some(program) = ["micromamba", "mamba", "conda"].iter().find_map(|name| which::which(name).ok()) else {
        bail!("it needs micromamba or conda on the PATH");
    };
    run(Command::new(program)
        .args(["create", "--quiet", "--yes", "--override-channels", "--channel", "conda-forge", "--prefix"])
        .arg(prefix)
        .args(packages))
}

fn is_root() -> bool {
    Command::new("id").arg("-u").output().is_ok_and(|id| id.stdout.trim_ascii() == b"0")
}

/// Runs a command to its end, and shows its output only if it fails.
pub fn run(command: &mut Command) -> Result<()> {
    let program = Path::new(command.get_program()).file_name().unwrap_or_default().display().to_string();
    let output = command.stdin(Stdio::null()).output().with_context(|| format!("cannot run {program}"))?;
    if !output.status.success() {
        eprintln!(
            "{command:?}\n{}{}",
            String::from_utf8_lossy(&output.stdout),
            String::from_utf8_lossy(&output.stderr)
        );
        bail!("{program} failed ({})", output.status);
    }
    Ok(())
}
