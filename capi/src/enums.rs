//! Enums as numbers, since C may pass any. A number is the value's place in its list, which only grows.

use restride::{
    BlockFormat, BlockOrder, Bounds, DType, DeviceKind, Layout, PadMode, Profile, Reduce, Srgb,
    Transfers,
};

use crate::status::{Failure, Result};

pub fn choose<T: Copy>(what: &str, number: u32, all: &[T]) -> Result<T> {
    all.get(number as usize).copied().ok_or_else(|| Failure::bad(format!("{number} is no {what}")))
}

pub fn number<T: PartialEq>(value: T, all: &[T]) -> u32 {
    all.iter().take_while(|other| **other != value).count() as u32
}

pub type RestrideDType = u32;
pub const RESTRIDE_BOOL: RestrideDType = 0;
pub const RESTRIDE_U8: RestrideDType = 1;
pub const RESTRIDE_I8: RestrideDType = 2;
pub const RESTRIDE_U16: RestrideDType = 3;
pub const RESTRIDE_I16: RestrideDType = 4;
pub const RESTRIDE_F16: RestrideDType = 5;
pub const RESTRIDE_BF16: RestrideDType = 6;
pub const RESTRIDE_U32: RestrideDType = 7;
pub const RESTRIDE_I32: RestrideDType = 8;
pub const RESTRIDE_F32: RestrideDType = 9;
pub const RESTRIDE_U64: RestrideDType = 10;
pub const RESTRIDE_I64: RestrideDType = 11;
pub const RESTRIDE_F64: RestrideDType = 12;
pub const RESTRIDE_F8_E4M3: RestrideDType = 13;
pub const RESTRIDE_F8_E5M2: RestrideDType = 14;
pub(crate) const DTYPES: &[DType] = &[
    DType::Bool,
    DType::U8,
    DType::I8,
    DType::U16,
    DType::I16,
    DType::F16,
    DType::BF16,
    DType::U32,
    DType::I32,
    DType::F32,
    DType::U64,
    DType::I64,
    DType::F64,
    DType::F8E4M3,
    DType::F8E5M2,
];

pub fn dtype(number: RestrideDType) -> Result<DType> {
    choose("dtype", number, DTYPES)
}

pub type RestrideLayout = u32;
pub const RESTRIDE_DENSE: RestrideLayout = 0;
pub const RESTRIDE_PACKED: RestrideLayout = 1;
pub(crate) const LAYOUTS: &[Layout] = &[Layout::Dense, Layout::Packed];

pub fn layout(number: RestrideLayout) -> Result<Layout> {
    choose("layout", number, LAYOUTS)
}

pub type RestrideProfile = u32;
pub const RESTRIDE_PROFILE_AUTO: RestrideProfile = 0;
pub const RESTRIDE_PROFILE_GPU: RestrideProfile = 1;
pub const RESTRIDE_PROFILE_MINIMUM: RestrideProfile = 2;

pub fn profile(number: RestrideProfile) -> Result<Profile> {
    choose("profile", number, &[Profile::Auto, Profile::Gpu, Profile::Minimum])
}

pub type RestrideTransfers = u32;
pub const RESTRIDE_TRANSFERS_AUTO: RestrideTransfers = 0;
pub const RESTRIDE_TRANSFERS_NEVER: RestrideTransfers = 1;
pub const RESTRIDE_TRANSFERS_PREFER: RestrideTransfers = 2;

pub fn transfers(number: RestrideTransfers) -> Result<Transfers> {
    choose("transfers", number, &[Transfers::Auto, Transfers::Never, Transfers::Prefer])
}

pub type RestrideBounds = u32;
pub const RESTRIDE_BOUNDS_SKIP: RestrideBounds = 0;
pub const RESTRIDE_BOUNDS_CLAMP: RestrideBounds = 1;
pub const RESTRIDE_BOUNDS_ERROR: RestrideBounds = 2;

pub fn bounds(number: RestrideBounds) -> Result<Bounds> {
    choose("bounds", number, &[Bounds::Skip, Bounds::Clamp, Bounds::Error])
}

pub type RestrideReduce = u32;
pub const RESTRIDE_REDUCE_SUM: RestrideReduce = 0;
pub const RESTRIDE_REDUCE_REPLACE: RestrideReduce = 1;
pub const RESTRIDE_REDUCE_MEAN: RestrideReduce = 2;
pub const RESTRIDE_REDUCE_MUL: RestrideReduce = 3;
pub const RESTRIDE_REDUCE_MIN: RestrideReduce = 4;
pub const RESTRIDE_REDUCE_MAX: RestrideReduce = 5;

pub fn reduce(number: RestrideReduce) -> Result<Reduce> {
    choose(
        "reduce",
        number,
        &[Reduce::Sum, Reduce::Replace, Reduce::Mean, Reduce::Mul, Reduce::Min, Reduce::Max],
    )
}

pub type RestridePadMode = u32;
pub const RESTRIDE_PAD_REFLECT: RestridePadMode = 0;
pub const RESTRIDE_PAD_SYMMETRIC: RestridePadMode = 1;
pub const RESTRIDE_PAD_EDGE: RestridePadMode = 2;
pub const RESTRIDE_PAD_WRAP: RestridePadMode = 3;

pub fn pad_mode(number: RestridePadMode) -> Result<PadMode> {
    choose(
        "pad_mode",
        number,
        &[PadMode::Reflect, PadMode::Symmetric, PadMode::Edge, PadMode::Wrap],
    )
}

pub type RestrideBlockOrder = u32;
pub const RESTRIDE_ORDER_DCR: RestrideBlockOrder = 0;
pub const RESTRIDE_ORDER_CRD: RestrideBlockOrder = 1;

pub fn block_order(number: RestrideBlockOrder) -> Result<BlockOrder> {
    choose("block_order", number, &[BlockOrder::Dcr, BlockOrder::Crd])
}

pub type RestrideSrgb = u32;
pub const RESTRIDE_SRGB_NONE: RestrideSrgb = 0;
pub const RESTRIDE_SRGB_DECODE: RestrideSrgb = 1;
pub const RESTRIDE_SRGB_ENCODE: RestrideSrgb = 2;

pub fn srgb(number: RestrideSrgb) -> Result<Option<Srgb>> {
    choose("srgb", number, &[None, Some(Srgb::Decode), Some(Srgb::Encode)])
}

pub type RestrideBlockFormat = u32;
pub const RESTRIDE_Q4_0: RestrideBlockFormat = 0;
pub const RESTRIDE_Q4_1: RestrideBlockFormat = 1;
pub const RESTRIDE_Q5_0: RestrideBlockFormat = 2;
pub const RESTRIDE_Q5_1: RestrideBlockFormat = 3;
pub const RESTRIDE_Q8_0: RestrideBlockFormat = 4;
pub const RESTRIDE_Q2_K: RestrideBlockFormat = 5;
pub const RESTRIDE_Q3_K: RestrideBlockFormat = 6;
pub const RESTRIDE_Q4_K: RestrideBlockFormat = 7;
pub const RESTRIDE_Q5_K: RestrideBlockFormat = 8;
pub const RESTRIDE_Q6_K: RestrideBlockFormat = 9;
pub const RESTRIDE_IQ4_NL: RestrideBlockFormat = 10;
pub const RESTRIDE_IQ4_XS: RestrideBlockFormat = 11;
pub const RESTRIDE_MXFP4: RestrideBlockFormat = 12;

pub fn block_format(number: RestrideBlockFormat) -> Result<BlockFormat> {
    use BlockFormat::*;
    choose(
        "block_format",
        number,
        &[Q4_0, Q4_1, Q5_0, Q5_1, Q8_0, Q2K, Q3K, Q4K, Q5K, Q6K, Iq4Nl, Iq4Xs, Mxfp4],
    )
}

pub type RestrideDeviceKind = u32;
pub const RESTRIDE_DEVICE_DISCRETE: RestrideDeviceKind = 0;
pub const RESTRIDE_DEVICE_INTEGRATED: RestrideDeviceKind = 1;
pub const RESTRIDE_DEVICE_VIRTUAL: RestrideDeviceKind = 2;
pub const RESTRIDE_DEVICE_OTHER: RestrideDeviceKind = 3;
pub const RESTRIDE_DEVICE_SOFTWARE: RestrideDeviceKind = 4;
pub(crate) const DEVICE_KINDS: &[DeviceKind] = &[
    DeviceKind::Discrete,
    DeviceKind::Integrated,
    DeviceKind::Virtual,
    DeviceKind::Other,
    DeviceKind::Software,
];
