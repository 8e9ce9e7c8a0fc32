//! The quick sets of random kernels and sequences agree with plain loops.

#[test]
fn with_debug_assertions() {
    let tally = falx_random::compare();
    assert!(tally.faults.is_empty(), "{}", tally.faults.join("\n"));
    assert!(tally.values > 0 && tally.failures > 0 && tally.sequences > 0, "{tally:?}");
}

#[test]
fn without_debug_assertions() {
    let tally = falx_random_unchecked::compare();
    assert!(tally.faults.is_empty(), "{}", tally.faults.join("\n"));
    assert!(tally.values > 0 && tally.failures > 0 && tally.sequences > 0, "{tally:?}");
}
