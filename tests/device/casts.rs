//! Casts against the `half` crate: every narrow value, and f32 on and around every rounding boundary.

use restride::{DType, Layout};

use crate::host::{Host, elements, float, float_bits, integer};
use crate::{GPU, run_with_stats};

#[test]
fn every_cast_rounds_to_nearest_even() {
    let boundaries =
        (0..1u64 << 20).step_by(3).flat_map(|high| [0, 1, 0xfff].map(|low| high << 12 | low));
    let sources = [DType::U8, DType::I8, DType::F16, DType::BF16]
        .map(|dtype| (dtype, (0..1 << (8 * dtype.size())).collect()));
    for (from, mut data) in
        sources.into_iter().chain([(DType::F32, boundaries.collect::<Vec<u64>>())])
    {
        data.resize(data.len().next_multiple_of(4), 0);
        let x = Host { dtype: from, shape: vec![data.len()], layout: Layout::Dense, data };
        let tensor = x.upload(&GPU, 0);
        // Reversed, the elements are cast one at a time rather than four.
        for (to, axes) in [DType::F32, DType::F16, DType::BF16]
            .into_iter()
            .flat_map(|to| [(to, &[][..]), (to, &[0])])
        {
            let bytes = run_with_stats(&GPU, |batch| {
                batch.cast(&tensor, to).and_then(|y| batch.reverse(y, axes))
            })
            .0
            .to_bytes()
            .unwrap();
            let mut results = elements(&bytes, to);
            if !axes.is_empty() {
                results.reverse();
            }
            for (&source, result) in x.data.iter().zip(results) {
                let value = float(source, from).unwrap_or_else(|| integer(source, from) as f32);
                let is_right = if value.is_nan() {
                    float(result, to).unwrap().is_nan()
                } else {
                    result == float_bits(value, to)
                };
                assert!(is_right, "{from} {source:x} became {to} {result:x}");
            }
        }
    }
}
