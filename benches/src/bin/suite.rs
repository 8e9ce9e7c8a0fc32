//! Times the programs of `peers/suite.cpp`. Usage: `suite SCALE [NAME…]`.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    falx_benches::harness::run_programs(falx_benches::suite::PROGRAMS)
}
