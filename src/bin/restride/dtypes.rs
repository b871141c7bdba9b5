//! What each file format calls the element types.

use npyz::TypeChar;
use restride::DType;
use safetensors::Dtype;

const NAMES: [(DType, Dtype, Option<TypeChar>); 15] = [
    (DType::Bool, Dtype::BOOL, Some(TypeChar::Bool)),
    (DType::U8, Dtype::U8, Some(TypeChar::Uint)),
    (DType::I8, Dtype::I8, Some(TypeChar::Int)),
    (DType::F8E4M3, Dtype::F8_E4M3, None),
    (DType::F8E5M2, Dtype::F8_E5M2, None),
    (DType::U16, Dtype::U16, Some(TypeChar::Uint)),
    (DType::I16, Dtype::I16, Some(TypeChar::Int)),
    (DType::F16, Dtype::F16, Some(TypeChar::Float)),
    (DType::BF16, Dtype::BF16, None),
    (DType::U32, Dtype::U32, Some(TypeChar::Uint)),
    (DType::I32, Dtype::I32, Some(TypeChar::Int)),
    (DType::F32, Dtype::F32, Some(TypeChar::Float)),
    (DType::U64, Dtype::U64, Some(TypeChar::Uint)),
    (DType::I64, Dtype::I64, Some(TypeChar::Int)),
    (DType::F64, Dtype::F64, Some(TypeChar::Float)),
];

pub fn from_safetensors(dtype: Dtype) -> Option<DType> {
    NAMES.iter().find(|names| names.1 == dtype).map(|names| names.0)
}

pub fn to_safetensors(dtype: DType) -> Option<Dtype> {
    NAMES.iter().find(|names| names.0 == dtype).map(|names| names.1)
}

pub fn from_npy(dtype: &npyz::TypeStr) -> Option<DType> {
    let same_kind = NAMES.iter().filter(|names| names.2 == Some(dtype.type_char()));
    same_kind.map(|names| names.0).find(|ours| Some(ours.size()) == dtype.num_bytes())
}

pub fn to_npy(dtype: DType) -> Option<npyz::TypeStr> {
    let kind = NAMES.iter().find(|names| names.0 == dtype)?.2?;
    let order = if dtype.size() == 1 { '|' } else { '<' };
    format!("{order}{}{}", kind.to_str(), dtype.size()).parse().ok()
}

/// The widest unsigned type whose size divides `bytes`.
pub fn unsigned(bytes: usize) -> DType {
    [DType::U8, DType::U16, DType::U32, DType::U64][bytes.trailing_zeros().min(3) as usize]
}
