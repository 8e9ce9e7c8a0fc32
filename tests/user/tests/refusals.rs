//! Programs that must not compile. In each file, every misuse has a legal twin, on which no error may fall.

#[test]
fn each_misuse_gets_its_error() {
    trybuild::TestCases::new().compile_fail("tests/refused/*.rs");
}
