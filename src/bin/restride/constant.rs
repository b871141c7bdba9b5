//! A tensor that is written out in a plan.

use std::fmt;

use restride::DType;
use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::json::{check_rank, within};
use crate::{number, step};

pub struct Constant {
    pub dtype: DType,
    pub shape: Vec<usize>,
    pub bytes: Vec<u8>,
}

/// The data waits as text until its type is known. As numbers, it would take many times the memory.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ConstantText<'a> {
    #[serde(borrow)]
    dtype: &'a RawValue,
    #[serde(borrow)]
    shape: &'a RawValue,
    #[serde(borrow)]
    data: &'a RawValue,
}

impl ConstantText<'_> {
    pub fn parse(&self) -> anyhow::Result<Constant> {
        let dtype = step::dtype(self.dtype).map_err(|error| within("dtype", &error))?;
        check_rank("shape", self.shape)?;
        let shape =
            Vec::<usize>::deserialize(self.shape).map_err(|error| within("shape", &error))?;
        let bytes =
            self.data.deserialize_seq(Elements(dtype)).map_err(|error| within("data", &error))?;
        let count = bytes.len() / dtype.size();
        let needed = shape.iter().copied().fold(1, usize::saturating_mul);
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
        while let Some(text) = numbers.next_element()? {
            let number = number::parse(text).map_err(A::Error::custom)?;
            let element = number.for_type(self.0).and_then(|scalar| scalar.to_bytes(self.0));
            bytes.extend(element.map_err(A::Error::custom)?);
        }
        Ok(bytes)
    }
}
