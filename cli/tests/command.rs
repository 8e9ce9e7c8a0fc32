//! Runs the `falx` command as a user does.

use serde_json::{Value, json};
use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::Command;

const SOURCE: &str = "#include <falx.h>
#include \"gain.h\"
kernel void scale(global const float *from, global float *to, int count) {
    assert(count > LEAST);
    to[get_global_id(0)] = GAIN * __devicelib_erfcf(from[get_global_id(0)]);
}
";

/// A folder to work in, with a cache of its own.
struct User(tempfile::TempDir);

struct Ran {
    succeeded: bool,
    stdout: String,
    stderr: String,
}

fn skip(reason: &str) {
    std::io::stderr().write_all(format!("skipped: {reason}\n").as_bytes()).unwrap();
}

impl User {
    fn new() -> Self {
        Self(tempfile::Builder::new().prefix("fälx user ").tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn run_with(&self, line: &str, environment: &[(&str, &str)]) -> Ran {
        let mut falx = Command::new(env!("CARGO_BIN_EXE_falx"));
        falx.args(line.split(' ')).current_dir(&self.0).env("FALX_CACHE_DIR", self.path("cache"));
        let output = falx
            .env_remove("FALX_DEVICE")
            .env_remove("FALX_DEVICELIB")
            .envs(environment.iter().copied())
            .output()
            .unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Ran { succeeded: output.status.success(), stdout, stderr }
    }

    fn run(&self, line: &str) -> Ran {
        self.run_with(line, &[])
    }

    fn text(&self, line: &str) -> String {
        let ran = self.run(line);
        assert!(ran.succeeded, "falx {line}\n{}{}", ran.stdout, ran.stderr);
        ran.stdout
    }

    fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.text(&format!("{line} --json"))).unwrap()
    }

    fn error(&self, line: &str) -> String {
        let ran = self.run(line);
        assert!(!ran.succeeded && !ran.stderr.contains("panicked"), "falx {line}\n{}{}", ran.stdout, ran.stderr);
        ran.stderr
    }

    /// A user who has compiled `k.cl` to `k.spv`, if clang is there. The source is saved as Windows editors save it.
    fn with_module() -> Option<Self> {
        let user = Self::new();
        fs::create_dir(user.path("headers")).unwrap();
        fs::write(user.path("headers/gain.h"), "#define GAIN 2.5f\n").unwrap();
        fs::write(user.path("k.cl"), format!("\u{feff}{}", SOURCE.replace('\n', "\r\n"))).unwrap();
        let ran = user.run("compile k.cl -DLEAST=3 -I headers");
        if ran.stderr.contains("needs clang") {
            skip("falx compile needs clang and llvm-spirv");
            return None;
        }
        assert!(ran.succeeded, "{}", ran.stderr);
        Some(user)
    }

    /// The first OpenCL device's entry in `falx devices`.
    fn opencl_device(&self) -> Option<Value> {
        let listing: Value = serde_json::from_str(&self.run("devices -d opencl --json").stdout).unwrap();
        let device = listing["devices"].get(0).cloned();
        device.is_none().then(|| skip("there is no OpenCL device"));
        device
    }
}

fn row<'a>(report: &'a Value, name: &str) -> &'a Value {
    report["rows"].as_array().unwrap().iter().find(|row| row["name"] == name).unwrap()
}

#[test]
fn devices_lists_the_host_and_one_default() {
    let user = User::new();
    let listing = user.json("devices");
    let devices = listing["devices"].as_array().unwrap();
    assert_eq!(devices.iter().filter(|device| device["default"] == true).count(), 1);
    assert!(devices.iter().any(|device| device["selector"] == "host:0" && device["code"] == "rust"));
    let text = user.run_with("devices", &[("FALX_DEVICE", "host")]).stdout;
    assert!(text.starts_with("host:0") && text.contains("(default)") && !text.contains("opencl"), "{text}");
    assert!(user.error("devices -d cuda").contains("`host`, `level_zero`, `opencl`"));
}

#[test]
#[cfg(target_os = "linux")]
fn devices_says_why_a_driver_did_not_load() {
    let user = User::new();
    fs::write(user.path("gone.icd"), "libgone.so\n").unwrap();
    let ran = user.run_with("devices -d opencl", &[("OCL_ICD_VENDORS", user.0.path().to_str().unwrap())]);
    assert!(!ran.succeeded && ran.stderr.contains("no usable device matches `opencl`"), "{}", ran.stderr);
    for expected in ["gone.icd", "libgone.so: cannot open", "Install"] {
        assert!(ran.stdout.contains(expected), "{}", ran.stdout);
    }
}

#[test]
fn check_tries_the_host() {
    let report = User::new().json("check -d host");
    assert_eq!(row(&report, "assert-fallback")["result"], "passed");
    assert_eq!(row(&report, "assert-native")["result"], "skipped");
}

#[test]
fn check_tries_a_driver_and_fails_when_a_trial_does() {
    let user = User::new();
    let Some(device) = user.opencl_device() else { return };
    let report = user.json("check -d opencl");
    for name in ["minimum local memory", "version strings", "dimensions", "parameter-size", "assert-fallback"] {
        assert_eq!(row(&report, name)["result"], "passed", "{name}");
    }
    let native = if device["libraries"][0]["path"] == "native" { "passed" } else { "skipped" };
    assert_eq!(row(&report, "assert-native")["result"], native);

    let ran = user.run("check -d opencl --only dimensions --timeout 0");
    assert!(!ran.succeeded && ran.stdout.contains("| FAILED  | stopped after 0 s"), "{}", ran.stdout);
}

#[test]
fn inspect_shows_parameters_and_imports() {
    let Some(user) = User::with_module() else { return };
    let report = user.json("inspect k.spv -d host");
    let kernel = &report["kernels"][0];
    let column = |key| kernel["parameters"].as_array().unwrap().iter().map(|it| it[key].clone()).collect::<Value>();
    assert_eq!(kernel["name"], "scale");
    assert_eq!((column("name"), column("written")), (json!(["from", "to", "count"]), json!([false, true, false])));
    let text = user.text("inspect k.spv -d host");
    assert!(text.contains("import __devicelib_erfcf, from the math library"), "{text}");
    if user.opencl_device().is_some() {
        let text = user.run_with("inspect k.spv -d opencl", &[("FALX_DEVICELIB", "assert=fallback")]).stdout;
        assert!(text.contains("assert: fallback (chosen") && text.contains("math: fallback"), "{text}");
    }
}

#[test]
fn translate_gives_source_that_compiles() {
    let Some(user) = User::with_module() else { return };
    user.text("translate k.spv -o back.cl");
    assert_eq!(user.text("translate k.spv"), fs::read_to_string(user.path("back.cl")).unwrap());
    user.text("compile back.cl --std 1.2 -o back.spv");
    let report = user.json("inspect back.spv -d host");
    assert_eq!((&report["kernels"][0]["name"], &report["imports"]), (&json!("k_scale"), &json!([])));
}

#[test]
fn build_fills_the_cache_and_clear_empties_it() {
    let Some(user) = User::with_module().filter(|user| user.opencl_device().is_some()) else { return };
    assert_eq!(user.json("cache")["programs"], 0);
    assert_eq!(user.json("build k.spv -d opencl")["kernels"][0]["name"], "scale");
    assert!(user.text("build k.cl -D LEAST=3 -Iheaders -d opencl").contains("math: fallback"));
    assert_eq!(user.json("cache")["programs"], 1);
    fs::write(user.path("cache/notes.txt"), "mine").unwrap();
    assert_eq!(user.json("cache --clear")["programs"], 0);
    assert!(user.path("cache/notes.txt").exists());
    assert!(user.error("build k.spv -d host").contains("precompiled modules"));
}

#[test]
fn bad_input_is_named_and_nothing_is_lost() {
    let Some(user) = User::with_module() else { return };
    let [source, module] = ["k.cl", "k.spv"].map(|name| fs::read(user.path(name)).unwrap());
    assert!(user.error("compile k.cl").contains("k.cl:2:10: fatal error: 'gain.h' file not found"));
    assert!(user.error("compile k.cl -DLEAST=3 -I headers -o ./k.cl").contains("is an input"));
    assert!(user.error("translate k.spv -o k.spv").contains("is an input"));
    assert_eq!(["k.cl", "k.spv"].map(|name| fs::read(user.path(name)).unwrap()), [source, module.clone()]);
    fs::write(user.path("cut.spv"), &module[..module.len() / 2]).unwrap();
    for command in ["inspect", "translate", "build"] {
        for file in ["absent.spv", "cut.spv", "headers"] {
            assert!(user.error(&format!("{command} {file} -d host")).contains(file));
        }
    }
}

#[test]
fn completions_know_the_subcommands() {
    let user = User::new();
    for shell in ["bash", "zsh", "fish"] {
        assert!(user.text(&format!("completions {shell}")).contains("translate"));
    }
}
