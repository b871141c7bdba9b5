//! A multiset of integers as one number: the sum of a fixed base to the power of each, modulo a prime.
//!
//! Different multisets almost never agree, and that of a strided range takes only logarithmic time.

use std::iter::{Product, Sum};
use std::ops::{Add, Mul};

use crate::map::Stride;

const PRIME: u64 = (1 << 61) - 1;
const BASE: Fingerprint = Fingerprint(0x1234_5678_9abc_def5);

/// A sum is the union of two multisets, and a product has every sum of a member of each.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fingerprint(u64);

impl Fingerprint {
    pub const EMPTY: Self = Self(0);

    pub fn of(member: i64) -> Self {
        BASE.power_and_series(member.rem_euclid(PRIME as i64 - 1)).0
    }

    /// The offsets of `count` positions, each times `scale`.
    pub fn along(stride: Stride, count: i64, scale: i64) -> Self {
        let pairs = |count| Self::of(2 * stride.linear * scale).power_and_series(count).1;
        pairs((count + 1) / 2) + Self::of(stride.at(1) * scale) * pairs(count / 2)
    }

    pub fn inverse(self) -> Self {
        self.power_and_series(PRIME as i64 - 2).0
    }

    /// The `n`th power, and the sum of all lower ones.
    fn power_and_series(self, n: i64) -> (Self, Self) {
        (0..i64::BITS - n.leading_zeros()).rev().fold((Self(1), Self(0)), |(power, series), bit| {
            let (power, series) = (power * power, series + series * power);
            if n >> bit & 1 == 1 { (power * self, series + power) } else { (power, series) }
        })
    }
}

impl Add for Fingerprint {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self((self.0 + other.0) % PRIME)
    }
}

impl Mul for Fingerprint {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let whole = u128::from(self.0) * u128::from(other.0);
        Self(whole as u64 & PRIME) + Self((whole >> 61) as u64)
    }
}

impl Sum for Fingerprint {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::EMPTY, Add::add)
    }
}

impl Product for Fingerprint {
    fn product<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self(1), Mul::mul)
    }
}

#[test]
fn a_range_has_the_fingerprint_of_its_members() {
    let stride = Stride { linear: -6, odd: 4 };
    let members =
        |positions: &[i64]| positions.iter().map(|&at| Fingerprint::of(2 * stride.at(at))).sum();
    assert_eq!(Fingerprint::along(stride, 5, 2), members(&[0, 1, 2, 3, 4]));
    assert_ne!(Fingerprint::along(stride, 5, 2), members(&[0, 1, 1, 4, 4]));
}
