//! The list of words that a dispatch reads its shapes from.

use super::glsl;
use crate::types::Limits;

/// How many parameters are push constants.
pub const PUSHED_WORDS: usize = glsl::kernel::PUSHED_WORDS as usize;
/// The size of the uniform block that has the rest.
pub const OVERFLOW_BYTES: u64 = 4 * glsl::kernel::OVERFLOW_WORDS as u64;
const _: () = assert!(4 * PUSHED_WORDS == Limits::PUSH_CONSTANT_BYTES);

/// A kernel's parameters, in the order in which it reads them. Numbers wrap, as a shader's do.
#[derive(Debug)]
pub struct Parameters(pub Vec<u32>);

impl Parameters {
    pub fn of<const N: usize>(values: [i64; N]) -> Self {
        let mut words = Self(Vec::with_capacity(PUSHED_WORDS));
        words.push(values);
        words
    }

    pub fn push(&mut self, values: impl IntoIterator<Item = i64>) {
        self.0.extend(values.into_iter().map(|value| value as u32));
    }

    pub fn floats<const N: usize>(&mut self, values: [f32; N]) {
        self.0.extend(values.map(f32::to_bits));
    }

    /// A 64-bit number, low word first.
    pub fn wide(&mut self, value: i64) {
        self.push([value, value >> 32]);
    }

    /// An axis length from 1 to 2^31, with the multiplier for `divmod` in `reshape.glsl`.
    pub fn divisor(&mut self, extent: i64) {
        let power = (extent as u64).next_power_of_two() as i64;
        self.push([extent, ((power - extent) << 32) / extent + 1]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_multiplier_divides_exactly_below_two_to_the_31() {
        let mut rng = fastrand::Rng::with_seed(1);
        let powers =
            (1..=31).flat_map(|bits| [(1u64 << bits) - 1, 1 << bits, (1 << (bits - 1)) + 1]);
        let random: Vec<_> =
            (0..10_000).map(|_| (rng.u64(..1 << 31) >> rng.u32(..31)).max(1)).collect();
        for divisor in powers.chain(random) {
            let mut words = Parameters::of([]);
            words.divisor(divisor as i64);
            let shift = 32 - (words.0[0] - 1).leading_zeros();
            let top = (1u64 << 31) - 1;
            let last_multiple = top / divisor * divisor;
            for n in [
                0,
                divisor - 1,
                last_multiple.saturating_sub(1),
                last_multiple,
                top,
                rng.u64(..top),
            ] {
                let high = ((n * u64::from(words.0[1])) >> 32) as u32;
                assert_eq!(u64::from((high + n as u32) >> shift), n / divisor, "{n} / {divisor}");
            }
        }
    }
}
