use super::cast::Cast;
use super::coefficients::{Types, require_spread, spread};
use super::prelude::*;
use crate::api::{Tensor, Variable};
use crate::map::Arithmetic;
use crate::types::Srgb;

/// A scale or a bias: a number, or a tensor that broadcasts to `x`. Make one with `into()`.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Coefficient<'a> {
    /// The same for every element, and for every run of a program.
    Number(f32),
    /// Of any type. Its elements are cast to f32.
    Tensor(Operand<'a>),
}

impl From<f32> for Coefficient<'_> {
    fn from(number: f32) -> Self {
        Self::Number(number)
    }
}

impl From<f64> for Coefficient<'_> {
    fn from(number: f64) -> Self {
        Self::Number(number as f32)
    }
}

impl From<i32> for Coefficient<'_> {
    fn from(number: i32) -> Self {
        Self::Number(number as f32)
    }
}

macro_rules! from_operands {
    ($($operand:ty),*) => {$(
        impl<'a> From<$operand> for Coefficient<'a> {
            fn from(tensor: $operand) -> Self {
                Self::Tensor(tensor.into())
            }
        }
    )*};
}

from_operands!(Operand<'a>, &'a Tensor, Value, Variable);

/// What [`Batch::affine`] does. By default it only casts to f32.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct AffineOptions<'a> {
    coefficients: [Coefficient<'a>; 2],
    range: [f32; 2],
    curve: Option<Srgb>,
    dtype: DType,
}

const UNBOUNDED: [f32; 2] = [f32::NEG_INFINITY, f32::INFINITY];

impl Default for AffineOptions<'_> {
    fn default() -> Self {
        Self {
            coefficients: [1.into(), 0.into()],
            range: UNBOUNDED,
            curve: None,
            dtype: DType::F32,
        }
    }
}

impl<'a> AffineOptions<'a> {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// What each element is multiplied by. The default is 1.
    pub fn scale(mut self, scale: impl Into<Coefficient<'a>>) -> Self {
        self.coefficients[0] = scale.into();
        self
    }

    /// What is then added. The default is 0.
    pub fn bias(mut self, bias: impl Into<Coefficient<'a>>) -> Self {
        self.coefficients[1] = bias.into();
        self
    }

    /// Raises any lesser result to this. A NaN stays.
    pub fn min(mut self, min: f32) -> Self {
        self.range[0] = min;
        self
    }

    /// Lowers any greater result to this. A NaN stays.
    pub fn max(mut self, max: f32) -> Self {
        self.range[1] = max;
        self
    }

    /// Encodes `x` as sRGB before the scale, or decodes the sum after the bias. Either way those two apply to sRGB
    /// values, which run from 0 to 1. Devices may differ in the last few bits.
    pub fn srgb(self, curve: Srgb) -> Self {
        Self { curve: Some(curve), ..self }
    }

    /// The result's type: a float, or an integer of 8 or 16 bits. The default is f32.
    pub fn dtype(self, dtype: DType) -> Self {
        Self { dtype, ..self }
    }
}

impl Batch {
    /// `x * scale + bias`, clamped if asked. `x` may have any type.
    ///
    /// It works in f32, and rounds the product and the sum separately. An integer result is rounded to nearest even
    /// and saturates, and a NaN becomes 0.
    ///
    /// ```
    /// # use restride::AffineOptions;
    /// # let gpu = restride::Context::new()?;
    /// let pixels = gpu.upload(&[0u8, 10, 20, 30], [2, 2])?;
    /// let by_channel = gpu.upload(&[0.5f32, 2.0], [2])?;
    /// let mut batch = gpu.batch();
    /// let y = batch.affine(&pixels, AffineOptions::new().scale(&by_channel).bias(-1.0))?;
    /// let y = batch.output(y)?;
    /// batch.submit()?.wait()?;
    /// assert_eq!(y.to_vec::<f32>()?, [-1.0, 19.0, 9.0, 59.0]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn affine<'a>(
        &mut self,
        x: impl Into<Operand<'a>>,
        options: AffineOptions<'a>,
    ) -> Result<Value> {
        let AffineOptions { coefficients, range, curve, dtype } = options;
        let mut operands = vec![x.into()];
        let numbers = coefficients.map(|own| match own {
            Coefficient::Number(number) => Some(number),
            Coefficient::Tensor(tensor) => {
                operands.push(tensor);
                None
            }
        });
        Ok(self.add_any(Affine { numbers, range, curve, dtype }, operands)?[0])
    }
}

/// After `x`, it has an operand for each coefficient that is no number.
pub struct Affine {
    numbers: [Option<f32>; 2],
    range: [f32; 2],
    curve: Option<Srgb>,
    dtype: DType,
}

impl Affine {
    /// `x` as `dtype`, plus a second operand if it `has_bias`.
    pub fn sum(dtype: DType, has_bias: bool) -> Self {
        Self {
            numbers: [Some(1.0), (!has_bias).then_some(0.0)],
            range: UNBOUNDED,
            curve: None,
            dtype,
        }
    }
}

const CURVES: Keywords<Srgb> = Keywords(&["decode", "encode"], &[Srgb::Decode, Srgb::Encode]);

const RESULTS: Types = {
    use DType::*;
    Types(
        &[F64, F32, F16, BF16, F8E4M3, F8E5M2, U8, I8, U16, I16],
        "a float, or an integer of 8 or 16 bits",
    )
};

impl Op for Affine {
    const NAME: &str = "affine";

    fn lower(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        let (&Self { numbers, range, curve, dtype }, x) = (self, operands[0]);
        RESULTS.check("dtype", dtype)?;
        (range[0] <= range[1]).then_some(()).ok_or(Fault::EmptyRange)?;
        let spec = builder.data(x)?.clone();
        let mut coefficients = [None, None];
        for (at, &id) in (0..2).filter(|&at| numbers[at].is_none()).zip(&operands[1..]) {
            // A kernel reads a coefficient of up to two bytes as it is.
            let is_wide = builder.spec(id).dtype.size() > 2 && builder.spec(id).dtype != DType::F32;
            let id = if is_wide { Cast { to: DType::F32 }.lower(builder, &[id])? } else { id };
            coefficients[at] =
                Some(spread(builder, (["scale", "bias"][at], id), &spec.shape, None)?);
        }
        let arithmetic = match curve {
            Some(Srgb::Encode) => Arithmetic::EncodeThenAffine,
            Some(Srgb::Decode) => Arithmetic::AffineThenDecode,
            None if range == UNBOUNDED => Arithmetic::Affine,
            None => Arithmetic::ClampedAffine,
        };
        let formula = Formula::Elementwise {
            arithmetic,
            numbers: numbers.map(Option::unwrap_or_default),
            range,
        };
        let stored = if dtype == DType::F64 { DType::F32 } else { dtype };
        let y = builder
            .push(Spec { dtype: stored, ..spec }, NodeKind::Convert { x, coefficients, formula })?;
        if stored == dtype { Ok(y) } else { Cast { to: dtype }.lower(builder, &[y]) }
    }

    fn follow(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        let (y, extents) = (self.lower(builder, operands)?, builder.extents(operands[0]));
        operands[1..].iter().for_each(|&id| require_spread(builder, id, &extents));
        builder.set_extents(y, extents)
    }
}

pub const AFFINE: OpSchema = OpSchema::new(
    Affine::NAME,
    &[
        Key::X,
        Key::optional("scale", KeyKind::NumberOrCoefficients),
        Key::optional("bias", KeyKind::NumberOrCoefficients),
        Key::optional("min", KeyKind::Number),
        Key::optional("max", KeyKind::Number),
        CURVES.key("srgb"),
        Key::optional("dtype", KeyKind::DType),
    ],
    |batch, keys| {
        let coefficient = |key, default: f32| match keys.operands(key) {
            &[tensor] => Coefficient::Tensor(tensor),
            _ => Coefficient::Number(keys.float(key).unwrap_or(default)),
        };
        let options = AffineOptions {
            coefficients: [coefficient("scale", 1.0), coefficient("bias", 0.0)],
            range: [0, 1].map(|at| keys.float(["min", "max"][at]).unwrap_or(UNBOUNDED[at])),
            curve: keys.word("srgb", CURVES),
            dtype: keys.dtype("dtype").unwrap_or(DType::F32),
        };
        batch.affine(keys.x(), options)
    },
);
