//! OCP's 8-bit floats on the host.

/// How one of the two lays out its bits.
#[derive(Clone, Copy)]
struct Encoding {
    mantissa_bits: i32,
    /// The power of two of the least normal value.
    least_exponent: i32,
    /// The code of the largest finite value.
    largest: u8,
    infinity: Option<u8>,
}

const SIGN: u8 = 0x80;
const NAN: u8 = 0x7f;

impl Encoding {
    fn decode(self, bits: u8) -> f32 {
        let code = bits & !SIGN;
        let binade = (i32::from(code) >> self.mantissa_bits).max(1) - 1;
        let steps = i32::from(code) - (binade << self.mantissa_bits);
        let magnitude = match code {
            _ if Some(code) == self.infinity => f32::INFINITY,
            _ if code > self.largest => f32::NAN,
            _ => steps as f32 * self.step(binade),
        };
        if bits & SIGN == 0 { magnitude } else { -magnitude }
    }

    fn encode(self, value: f32) -> u8 {
        let magnitude = value.abs().min(self.decode(self.largest));
        let binade = ((magnitude.to_bits() >> 23) as i32 - 127 - self.least_exponent).max(0);
        let steps = (magnitude / self.step(binade)).round_ties_even() as i32;
        let code =
            if value.is_nan() { NAN } else { (steps + (binade << self.mantissa_bits)) as u8 };
        if value.is_sign_negative() { code | SIGN } else { code }
    }

    /// The distance between values. Subnormals have that of the first binade.
    fn step(self, binade: i32) -> f32 {
        f32::from_bits(((127 + self.least_exponent + binade - self.mantissa_bits) as u32) << 23)
    }
}

macro_rules! float8 {
    ($(#[$doc:meta])* $name:ident, $encoding:expr) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Default)]
        #[repr(transparent)]
        pub struct $name(u8);

        impl $name {
            /// The largest finite value.
            pub const MAX: Self = Self($encoding.largest);

            /// The nearest value, with ties to even. Anything beyond the range saturates, even an infinity.
            pub fn from_f32(value: f32) -> Self {
                Self($encoding.encode(value))
            }

            /// The exact value.
            pub fn to_f32(self) -> f32 {
                $encoding.decode(self.0)
            }

            /// The value that is stored as this byte.
            pub const fn from_bits(bits: u8) -> Self {
                Self(bits)
            }

            /// The byte that it is stored as.
            pub const fn to_bits(self) -> u8 {
                self.0
            }
        }

        impl From<$name> for f64 {
            fn from(value: $name) -> Self {
                value.to_f32().into()
            }
        }

        impl PartialEq for $name {
            fn eq(&self, other: &Self) -> bool {
                self.to_f32() == other.to_f32()
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.to_f32().fmt(f)
            }
        }

        #[allow(unsafe_code, reason = "bytemuck's derive would be one more dependency")]
        // SAFETY: it is a transparent `u8`, and any byte is a value.
        unsafe impl bytemuck::Zeroable for $name {}
        #[allow(unsafe_code, reason = "as above")]
        // SAFETY: as above.
        unsafe impl bytemuck::Pod for $name {}
    };
}

const E4M3: Encoding =
    Encoding { mantissa_bits: 3, least_exponent: -6, largest: 0x7e, infinity: None };
const E5M2: Encoding =
    Encoding { mantissa_bits: 2, least_exponent: -14, largest: 0x7b, infinity: Some(0x7c) };

float8! {
    /// An element of [`DType::F8E4M3`](crate::DType::F8E4M3).
    F8E4M3, E4M3
}

float8! {
    /// An element of [`DType::F8E5M2`](crate::DType::F8E5M2).
    F8E5M2, E5M2
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn known_values() {
        let e4m3 = [0x01, 0x08, 0x38, 0xfe].map(|bits| F8E4M3(bits).to_f32());
        assert_eq!(e4m3, [1.0 / 512.0, 1.0 / 64.0, 1.0, -448.0]);
        assert!(F8E4M3(0x7f).to_f32().is_nan());
        // E5M2 is the top half of an f16.
        for bits in 0..=u8::MAX {
            let (own, wide) =
                (F8E5M2(bits).to_f32(), half::f16::from_bits(u16::from(bits) << 8).to_f32());
            assert!(own.to_bits() == wide.to_bits() || own.is_nan() && wide.is_nan(), "{bits:x}");
        }
    }

    #[test]
    fn ties_go_to_even_and_the_ends_saturate() {
        for encoding in [E4M3, E5M2] {
            for code in 0..encoding.largest {
                let [low, high] = [code, code + 1].map(|own| encoding.decode(own));
                let tie = (low + high) / 2.0;
                let codes = [low, tie.next_down(), tie, tie.next_up(), -high]
                    .map(|own| encoding.encode(own));
                assert_eq!(codes, [code, code, code + code % 2, code + 1, SIGN | (code + 1)]);
            }
            assert_eq!(
                [1e9, f32::INFINITY, f32::NAN].map(|own| encoding.encode(own)),
                [encoding.largest, encoding.largest, NAN]
            );
        }
    }
}
