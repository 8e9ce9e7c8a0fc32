//! What is linked, what is left out, and what the translator refuses.

use falx_devicelib::{ASSERT_FAIL, Choice, Library, Linked, Mode, Path};
use falx_spirv::opencl_c::{Dialect, translate};
use falx_spirv::{Error, Feature, Module, ParameterKind};

use crate::kernels;

fn read(name: &str, variant: &str) -> Option<Module> {
    kernels::get(name, variant).map(|bytes| Module::from_bytes(bytes).unwrap())
}

fn link(module: &Module, kernel: &str, extensions: &str, choice: Choice) -> Linked {
    falx_devicelib::link(&module.only_kernel(kernel).unwrap(), extensions, &choice).unwrap()
}

fn imports(linked: &Linked) -> Vec<String> {
    linked.module.imports().into_iter().map(|import| import.name).collect()
}

#[test]
fn every_way_of_compiling_the_corpus_links_and_translates() {
    for (name, variant, bytes) in kernels::all().iter().filter(|module| module.0.starts_with("corpus/")) {
        let outcome = Module::from_bytes(bytes).and_then(|module| {
            let mut linked = falx_devicelib::link(&module, "", &Choice::default())?.module;
            linked.limit_version((1, 0))?;
            let again = Module::from_words(&linked.to_words())?;
            assert_eq!(again.version(), (1, 0));
            translate(&again, Dialect::Standard).and(translate(&linked, Dialect::Nvidia))
        });
        assert!(outcome.is_ok(), "{name} {variant}: {}", outcome.unwrap_err());
    }
}

#[test]
fn the_assert_stays_an_import_only_where_it_is_listed() {
    let Some(module) = read("asserts", "1.2-O2") else { return };
    let listed = Library::Assert.extension();
    let native = link(&module, "one", listed, Choice::default());
    assert_eq!((imports(&native), native.can_fail), (vec![ASSERT_FAIL.to_owned()], false));
    for (extensions, mode) in [(&*format!("{listed}_2"), Mode::Auto), (listed, Mode::Fallback)] {
        let fallback = link(&module, "one", extensions, Choice::all(mode));
        assert_eq!((fallback.report.path(Library::Assert), fallback.can_fail), (Some(Path::Fallback), true));
        // Intel's GPU compiler replaces any function of that name.
        assert!(!String::from_utf8_lossy(&fallback.module.to_bytes()).contains(ASSERT_FAIL));
    }
    let plain = link(&module, "increment", "", Choice::default());
    assert!(plain.report.decisions().is_empty() && !plain.can_fail);
}

#[test]
fn each_precision_of_math_is_chosen_apart() {
    let Some(module) = read("libraries", "2.0-O2") else { return };
    let only_double = Library::MathFp64.extension();
    let single = link(&module, "single_precision", only_double, Choice::default());
    assert!(imports(&single).is_empty() && !single.module.features().contains(&Feature::F64));
    let mut left = imports(&link(&module, "double_precision", only_double, Choice::default()));
    let mut all: Vec<_> = Library::MathFp64.functions().collect();
    left.sort();
    all.sort();
    assert_eq!(left, all);
}

#[test]
fn an_import_from_no_library_is_named() {
    let Some(module) = read("asserts", "2.0-O0") else { return };
    let outcome = falx_devicelib::link(&module, "", &Choice::default());
    assert_eq!(outcome.unwrap_err(), Error::Unresolved("checked_half".into()));
}

#[test]
fn writes_are_seen_in_unoptimised_code() {
    let Some(module) = read("corpus/parallel", "2.0-O0") else { return };
    let written = |name| {
        let parameters = module.kernel(name).unwrap().parameters.into_iter();
        parameters.map(|it| matches!(it.kind, ParameterKind::Pointer { is_written: true, .. })).collect::<Vec<_>>()
    };
    assert_eq!(written("staged"), [false, true, false, true]);
    assert_eq!(written("frontier"), [false, false, false, true]);
    assert_eq!(written("scan"), [true, true]);
}

#[test]
fn what_opencl_c_lacks_is_refused_by_instruction() {
    let Some(module) = read("untranslatable", "2.0-O0") else { return };
    let refusal = |name| translate(&module.only_kernel(name).unwrap(), Dialect::Standard).unwrap_err().to_string();
    assert!(refusal("writes_a_global").contains("OpStore to OpenCL C 1.2: it writes to a program-scope variable"));
    assert!(refusal("may_write_a_global").contains("OpPhi to OpenCL C 1.2: a pointer may point to"));
}

#[test]
fn only_nvidia_is_kept_from_seeing_tests_for_overflow() {
    let Some(module) = read("drivers", "2.0-O0") else { return };
    let hidden = |dialect| translate(&module, dialect).unwrap().matches(") & 1;").count();
    assert_eq!([Dialect::Standard, Dialect::Nvidia].map(hidden), [0, 4]);
}

#[test]
fn an_assert_gets_a_vote_or_a_prefetch() {
    let Some(module) = read("triad", "2.0-O2") else { return };
    let (mut voting, mut prefetching) = (module.clone(), module);
    voting.vote_on_asserts(ASSERT_FAIL).unwrap();
    prefetching.prefetch_past_asserts(ASSERT_FAIL);
    let [voting, prefetching] = [voting, prefetching].map(|module| {
        let linked = link(&Module::from_words(&module.to_words()).unwrap(), "triad", "", Choice::default());
        translate(&linked.module, Dialect::Nvidia).unwrap()
    });
    assert_eq!((voting.matches("= !falx_ballot(").count(), voting.matches("mad(").count()), (2, 3));
    assert_eq!(prefetching.matches("prefetch.global").count(), 3);
}
