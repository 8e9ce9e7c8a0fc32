//! Generates the set that `FALX_RANDOM=SEED,KERNELS,SEQUENCES` names.

mod composite;
mod expr;
mod number;
mod scope;
mod sequence;
mod stmt;
mod ty;

use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

use fastrand::Rng;

use self::scope::Generator;

/// The kernels that share one build by the driver.
const PACK: usize = 25;
const PARAMS: &str = "i: usize, x: u64, y: i32, z: f32, ints: &[i32], shapes: &[Shape]";

/// One launchable kernel that chooses among `PACK` bodies. The last stands in the `kernel!` itself, and the others in
/// device functions.
fn pack(number: usize, rng: &mut Rng) -> String {
    let has_f64 = number % 2 == 1;
    let mut generator = Generator::new(rng.fork(), has_f64);
    let (mut functions, mut arms) = (String::new(), String::new());
    for case in 1..PACK {
        functions += &format!("#[device]\nfn case{case}({PARAMS}) -> u64 {}\n", generator.body(true));
        arms += &format!("{case} => case{case}(i, x, y, z, ints, shapes),\n");
    }
    let own = generator.body(false);
    format!(
        "mod pack{number} {{\nuse crate::fixtures::*;\n{functions}\
         crate::pack::pack!({PACK}, {has_f64}, |case, i, x, y, z, ints, shapes| match case {{\n{arms}_ => {own}\n}});\n}}\n"
    )
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-env-changed=FALX_RANDOM");
    // Seed 2 has a loop whose last value Intel's compiler gets wrong unless it is blurred.
    let quick = if env::var_os("CARGO_CFG_DEBUG_ASSERTIONS").is_some() { "1,50,1" } else { "2,50,1" };
    let set = env::var("FALX_RANDOM").unwrap_or_else(|_| quick.into());
    let numbers: Result<Vec<usize>, _> = set.split(',').map(str::parse).collect();
    let Ok(&[seed, kernels, sequences]) = numbers.as_deref() else {
        return Err(format!("FALX_RANDOM is `{set}`; write SEED,KERNELS,SEQUENCES, such as 7,500,10").into());
    };
    let (mut rng, mut source, mut checks) = (Rng::with_seed(seed as u64), String::new(), String::new());
    for number in 0..kernels.div_ceil(PACK) {
        source += &pack(number, &mut rng);
        write!(checks, "pack{number}::check, ")?;
    }
    for number in 0..sequences {
        source += &sequence::sequence(number, &mut rng);
        write!(checks, "sequence{number}, ")?;
    }
    writeln!(
        source,
        "pub(crate) const CHECKS: &[fn(&falx::Queue, &mut crate::Tally) -> falx::Result<()>] = &[{checks}];"
    )?;
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("generated.rs"), source)?)
}
