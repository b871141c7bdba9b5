//! Casts against their definition: every narrow value, and wide ones on and around every kind of rounding boundary.

use restride::{DType, Layout, Profile};

use crate::host::{Host, elements, truncate};
use crate::number_reference::{cast, real};
use crate::{open, run_with_stats};

fn values_of(dtype: DType) -> Vec<u64> {
    let width = 8 * dtype.size() as u32;
    if width <= 16 {
        return (0..1 << width).collect();
    }
    // After any top bits, a tie, its neighbours and a run of ones, at each place; and those shifted down.
    let mut rng = fastrand::Rng::with_seed(1);
    let tails = (0..width).flat_map(|place| {
        [0, 1 << place, (1 << place) + 1, (1 << place) - 1].map(|tail| (place, tail))
    });
    let mut values = Vec::new();
    for (place, tail) in tails {
        for turn in 0..200 {
            let mut top = rng.u64(..);
            // Most exponents of an f64 would only overflow or vanish.
            if dtype == DType::F64 && turn % 8 != 0 {
                top = top & !(0x7ff << 52) | rng.u64(860..1160) << 52;
            }
            let value = truncate(top & (!1 << place) | tail, dtype);
            let shifted = value >> rng.u32(..width);
            values.extend([
                value,
                truncate(if turn % 2 == 0 { shifted } else { shifted.wrapping_neg() }, dtype),
            ]);
        }
    }
    let edges = [
        0.0,
        448.0,
        464.0,
        57_344.0,
        61_440.0,
        65_520.0,
        2f64.powi(31),
        2f64.powi(32),
        2f64.powi(63),
        2f64.powi(64),
        f64::INFINITY,
    ];
    let edges = edges
        .into_iter()
        .flat_map(|own| [own, -own])
        .map(|own| cast(own.to_bits(), DType::F64, dtype));
    values.extend(
        edges
            .flat_map(|bits| [bits.wrapping_sub(1), bits, bits.wrapping_add(1), 0])
            .map(|bits| truncate(bits, dtype)),
    );
    values
}

#[test]
fn exhaustive_casts_are_as_defined() {
    for &from in DType::ALL {
        let data = values_of(from);
        let x = Host { dtype: from, shape: vec![data.len()], layout: Layout::Dense, data };
        // A context of its own frees these many pipelines again.
        let gpu = open(Profile::Gpu, |_| {});
        let tensor = x.upload(&gpu, 0);
        for &to in DType::ALL {
            // Reversed, the elements are cast one at a time rather than in groups.
            let is_reversed: &[_] =
                if [from, to].contains(&DType::F32) { &[false, true] } else { &[false] };
            for &is_reversed in is_reversed {
                let y = run_with_stats(&gpu, |batch| {
                    batch
                        .cast(&tensor, to)
                        .and_then(|y| batch.reverse(y, &[0][..is_reversed.into()]))
                });
                let mut results = elements(&y.0.to_bytes().unwrap(), to);
                if is_reversed {
                    results.reverse();
                }
                for (&source, result) in x.data.iter().zip(results) {
                    let expected = cast(source, from, to);
                    let are_nan = [expected, result]
                        .iter()
                        .all(|&own| real(own, to).is_some_and(f64::is_nan));
                    assert!(
                        result == expected || are_nan,
                        "{from} {source:x} became {to} {result:x}, not {expected:x}"
                    );
                }
            }
        }
    }
}
