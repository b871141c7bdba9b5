//! A tensor that is written out in a plan.

use std::fmt;

use restride::DType;
use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::json::{check_rank, within};
use crate::number::Number;
use crate::words::Word;

pub struct Constant {
    pub dtype: DType,
    pub shape: Vec<usize>,
    pub bytes: Vec<u8>,
}

/// The data waits as text until its type is known. As numbers, it would take many times the memory.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ConstantText<'a> {
    dtype: Word<DType>,
    #[serde(borrow)]
    shape: &'a RawValue,
    #[serde(borrow)]
    data: &'a RawValue,
}

impl ConstantText<'_> {
    pub fn parse(&self) -> anyhow::Result<Constant> {
        let dtype = self.dtype.0;
        check_rank("shape", self.shape)?;
        let shape =
            Vec::<usize>::deserialize(self.shape).map_err(|error| within("shape", &error))?;
        let bytes =
            self.data.deserialize_seq(Elements(dtype)).map_err(|error| within("data", &error))?;
        let (count, needed) = (
            bytes.len() / dtype.size(),
            shape.iter().fold(1, |product: usize, &length| product.saturating_mul(length)),
        );
        anyhow::ensure!(count == needed, "`data` has {count} entries, but needs {needed}");
        Ok(Constant { dtype, shape, bytes })
    }
}

struct Elements(DType);

impl<'de> Visitor<'de> for Elements {
    type Value = Vec<u8>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list of numbers")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut numbers: A) -> Result<Vec<u8>, A::Error> {
        let mut bytes = Vec::new();
        while let Some(number) = numbers.next_element::<Number>()? {
            let element = number.for_type(self.0).and_then(|it| Ok(it.to_bytes(self.0)?));
            bytes.extend(element.map_err(A::Error::custom)?);
        }
        Ok(bytes)
    }
}
