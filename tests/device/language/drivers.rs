//! Forms that some driver's compiler gets wrong unless falx writes them otherwise.

use falx::prelude::*;

#[test]
fn the_negation_of_min_is_negative() {
    agrees!(48, |i| {
        let x = (i as i64 * 7) << 62;
        let (unsigned, narrow) = ((x as u64).wrapping_neg(), ((x >> 32) as i32).wrapping_neg());
        let by_rounds: i64 = (0..2).map(|k: i64| k.wrapping_sub(x << k) >> 63).sum();
        [
            unsigned as i64 >> 63,
            (!(x ^ 1 << 62)).wrapping_add(1) >> 32 >> 31,
            i64::from(narrow) >> 40,
            ((x.swap_bytes() as u8).wrapping_neg() >> 7).wrapping_neg().into(),
            by_rounds,
        ]
    });
}

#[test]
fn each_item_has_its_own_array_where_the_index_is_a_choice() {
    agrees!(48, |i| {
        let y = i * 7 % 11;
        let (mut pair, mut four) = ([0, y], [y + 1, y, y * y, y ^ 5]);
        for _ in 0..=i % 4 {
            pair[i.min(1)] += 255;
            pair[y % 2] *= 3;
        }
        four[y % 4] *= 3;
        four[usize::from(y > 4)] += 5;
        *(if y > 6 { &mut four[1] } else { &mut four[3] }) += 7;
        (pair, four)
    });
}

#[test]
fn a_device_that_miscompiles_is_not_the_default() -> falx::Result<()> {
    let chosen = Queue::builder().filter(falx::DeviceFilter::default()).build()?;
    assert!(!chosen.device().name().starts_with("llvmpipe"), "{} was chosen", chosen.device());
    Ok(())
}

#[test]
fn variables_pass_constants_round_a_loop() {
    agrees!(48, |i| {
        let (mut whole, mut real, mut pair) = ((0u64, 1), (0f32, 1.0), [2u32, 1]);
        let (mut one, mut other) = (0u64, 1);
        for _ in 0..i {
            whole = (whole.1, whole.0 + whole.1);
            real = (real.1, real.0 + real.1);
            other += one;
            one = other - one;
            pair = [pair[1], pair[0] ^ pair[1].wrapping_mul(3)];
        }
        (whole.0, real.0, pair[0], one)
    });
}

#[test]
fn each_item_has_its_own_arrays_where_one_of_two_is_chosen() {
    agrees!(48, |i| {
        let x = u64::MAX - i as u64 * 7 % 11;
        let (mut ping, mut pong, mut flags, mut bytes) = ([x; 3], [x; 3], [false; 5], [-1i8; 5]);
        (if i & 2 == 0 { &mut ping } else { &mut pong })[i.min(2)] ^= x & 0xff;
        (flags[i % 5], bytes[i % 4]) = (true, -(i as i8));
        (ping.iter().chain(&pong).fold(0u64, |hash, &each| hash.rotate_left(7).wrapping_add(each)), flags, bytes)
    });
}
