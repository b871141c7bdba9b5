//! Why the arguments of a call were refused, and the checks that many calls share.

use super::{BlockFormat, DType, Error, Layout, Reduce, Result};

/// What is wrong with the arguments of a call.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its variant and fields mean")]
pub enum Fault {
    #[error("rank {rank} is above the limit of {limit}")]
    RankTooHigh { rank: usize, limit: usize },

    #[error("`{argument}` has rank {rank}, but needs {expected}")]
    WrongRank { argument: &'static str, rank: usize, expected: usize },

    #[error("there is no axis {axis} at rank {rank}")]
    NoSuchAxis { axis: i64, rank: usize },

    #[error("axis {axis} is given twice")]
    RepeatedAxis { axis: usize },

    #[error("there are no operands")]
    NoOperands,

    #[error("shape {shape:?} is too large for any device")]
    ShapeOverflows { shape: Vec<u128> },

    #[error("shape {shape:?} takes {bytes} bytes, but the device allocates at most {limit}")]
    TooLarge { shape: Vec<usize>, bytes: u64, limit: u64 },

    #[error("`{argument}` has {len} entries, but needs {expected}")]
    WrongLength { argument: &'static str, len: usize, expected: usize },

    #[error("`{argument}` is {value}, but must be at least {least}")]
    TooSmall { argument: &'static str, value: i64, least: i64 },

    #[error("`{argument}` has shape {shape:?}, but needs {expected:?}")]
    WrongShape { argument: &'static str, shape: Vec<usize>, expected: Vec<usize> },

    #[error("`{argument}` has type {dtype}, but needs {expected}")]
    WrongType { argument: &'static str, dtype: DType, expected: DType },

    #[error("start {start} and size {size} do not fit axis {axis}, of length {length}")]
    WindowOutside { axis: usize, start: i128, size: i128, length: usize },

    #[error("axis {axis}, of length {length}, cannot be padded by ({before}, {after})")]
    BadPadding { axis: usize, length: usize, before: i64, after: i64 },

    #[error("the step along axis {axis} is 0")]
    ZeroStep { axis: usize },

    #[error("the sizes add up to {total}, but axis {axis} has length {length}")]
    SizesDoNotAddUp { total: u128, axis: usize, length: usize },

    #[error("axis {axis}, of length {length}, is not a multiple of {divisor}")]
    NotDivisible { axis: usize, length: usize, divisor: u128 },

    #[error("a window that spans {width} does not fit axis {axis}, of length {length}")]
    WindowTooWide { axis: usize, width: u128, length: usize },

    #[error("shape {from:?} does not broadcast to {to:?}")]
    BadBroadcast { from: Vec<usize>, to: Vec<usize> },

    /// No call gives this, since any type can be cast to any other.
    #[error("{from} cannot be cast to {to}")]
    BadCast { from: DType, to: DType },

    #[error("{from} of shape {shape:?} cannot be seen as {to}: {reason}")]
    BadBitcast { shape: Vec<usize>, from: DType, to: DType, reason: &'static str },

    #[error("{dtype} cannot hold the value {value}")]
    ValueDoesNotFit { value: String, dtype: DType },

    #[error("shape {from:?} cannot become {to:?}: {reason}")]
    BadReshape { from: Vec<usize>, to: Vec<i64>, reason: &'static str },

    #[error("indices have type {dtype}, but need an integer type")]
    NotIndices { dtype: DType },

    #[error("indices have rank 0, so there is no axis for their tuples")]
    ScalarIndices,

    #[error("indices have length {extent} along axis {axis}, but the data only {length}")]
    IndicesTooLong { axis: usize, extent: usize, length: usize },

    #[error("index tuples have {depth} coordinates, but there are only {axes} axes to index")]
    IndexTooDeep { depth: usize, axes: usize },

    #[error("`batch_dims` is {batch_dims}, but can be at most {most}")]
    BadBatchDims { batch_dims: i64, most: usize },

    #[error(
        "{reduce} is not defined for {dtype}, only for f32, f16, bf16, i32, u32 and i64; to overwrite \
         elements of any type, reduce with `replace`"
    )]
    BadReduction { reduce: Reduce, dtype: DType },

    #[error("{count} {what} are above the limit of {limit}")]
    TooMany { what: &'static str, count: u64, limit: u64 },

    #[error(
        "a view with offset {offset}, shape {shape:?} and strides {strides:?} leaves its {len} elements"
    )]
    ViewOutside { offset: usize, shape: Vec<usize>, strides: Vec<isize>, len: usize },

    #[error("the tensor must be dense and contiguous")]
    NotContiguous,

    #[error("the destination's strides may reach an element twice")]
    DestinationOverlaps,

    #[error("`{argument}` has the layout {layout:?}, but needs {expected:?}")]
    WrongLayout { argument: &'static str, layout: Layout, expected: Layout },

    #[error("the length {length} is above its bound of {bound}")]
    AboveBound { length: usize, bound: usize },

    #[error("the program does not use the tensor or image that is to be replaced")]
    UnusedTensor,

    #[error("the program uses views of the old tensor, so the new one needs the same strides")]
    OtherStrides,

    #[error("the code does not begin with SPIR-V's magic number")]
    NotSpirv,

    #[error("the buffer lacks the usage {usage}")]
    MissingUsage { usage: String },

    #[error("`{argument}` is at byte {offset}, which is not a multiple of {alignment}")]
    Misaligned { argument: &'static str, offset: u64, alignment: u64 },

    #[error(
        "{bytes} bytes at offset {offset}, in whole 4-byte words, pass the buffer's end at {size}"
    )]
    PastBuffer { offset: u64, bytes: u64, size: u64 },

    #[error("the run needs {needed} bytes of scratch, but was given {bytes}")]
    TooLittleScratch { bytes: u64, needed: u64 },

    #[error("the scratch overlaps a range that the run binds")]
    ScratchOverlaps,

    #[error("frame {frame} cannot be recorded, since frame {finished} is finished")]
    FrameFinished { frame: u64, finished: u64 },

    #[error("the format {format} is not among those that `HostImage::new` lists")]
    BadFormat { format: String },

    #[error("the layout `{argument}` does not keep the image's contents")]
    BadImageLayout { argument: &'static str },

    #[error("pixels have type {dtype}, but need u8, i8, f16, bf16 or f32")]
    NotPixels { dtype: DType },

    #[error(
        "the new image needs the old one's format, and its size unless every rectangle follows a length"
    )]
    OtherImage,

    #[error("the tensor, image or kernel belongs to another context")]
    ForeignTensor,

    #[error("the value, length, variable or download belongs to another batch")]
    ForeignValue,

    #[error("the length is a sum, so a run sets its terms instead")]
    LengthIsSum,

    #[error("the image lacks the usage {usage}")]
    #[non_exhaustive]
    MissingImageUsage { usage: String },

    #[error("`{argument}` has type {dtype}, but needs {expected}")]
    #[non_exhaustive]
    TypeNotTaken { argument: &'static str, dtype: DType, expected: &'static str },

    #[error(
        "the last axis has {length} {what}, which are no whole number of {format} blocks of {each}"
    )]
    #[non_exhaustive]
    PartOfBlock { format: BlockFormat, length: usize, each: usize, what: &'static str },

    #[error("{format} can only be decoded; q4_0, q4_1, q5_0, q5_1 and q8_0 can be encoded")]
    #[non_exhaustive]
    CannotEncode { format: BlockFormat },

    #[error("`{argument}` has shape {shape:?}, which does not broadcast to {to:?}")]
    #[non_exhaustive]
    DoesNotBroadcast { argument: &'static str, shape: Vec<usize>, to: Vec<usize> },

    #[error("`min` and `max` must be numbers, and `min` not the greater")]
    EmptyRange,

    #[error("{dtype} has no zero point")]
    #[non_exhaustive]
    NoZeroPoint { dtype: DType },

    #[doc(hidden)]
    #[error("{reason}")]
    ConflictingKeys { reason: &'static str },

    #[error("`antialias` and the filter `area` need the alignment `centers`")]
    NeedsCenters,

    #[error("the image is a placeholder, so a run must name a real one for it")]
    PlaceholderImage,

    #[error(
        "offset {offset} of structure type {structure} is no feature: name a VkBool32 of \
         VkPhysicalDeviceFeatures2, or of an extension's structure"
    )]
    #[non_exhaustive]
    NotAFeature { structure: i32, offset: usize },

    #[error("operand {operand} of step {step} would have to be copied, which its options forbid")]
    #[non_exhaustive]
    OperandCopied { step: usize, operand: usize },

    #[error("a recorded run takes no semaphores, since the host submits it")]
    SemaphoresInRecording,
    #[error("the op cannot follow a length at run time: {reason}")]
    #[non_exhaustive]
    CannotFollow { reason: &'static str },
    #[error("the length is on the device, so a run cannot set it")]
    LengthIsOnDevice,
}

type Checked = Result<(), Fault>;

impl Fault {
    pub(crate) fn in_op(self, op: &'static str) -> Error {
        Error::Invalid { op, fault: self }
    }

    pub(crate) fn check_rank(rank: usize, limit: usize) -> Checked {
        if rank <= limit { Ok(()) } else { Err(Self::RankTooHigh { rank, limit }) }
    }

    pub(crate) fn check_same_rank(argument: &'static str, rank: usize, expected: usize) -> Checked {
        if rank == expected { Ok(()) } else { Err(Self::WrongRank { argument, rank, expected }) }
    }

    pub(crate) fn check_length(argument: &'static str, len: usize, expected: usize) -> Checked {
        if len == expected { Ok(()) } else { Err(Self::WrongLength { argument, len, expected }) }
    }

    pub(crate) fn check_count(what: &'static str, count: u64, limit: u64) -> Checked {
        if count <= limit { Ok(()) } else { Err(Self::TooMany { what, count, limit }) }
    }

    pub(crate) fn check_aligned(argument: &'static str, offset: u64, alignment: u64) -> Checked {
        let is_aligned = offset.is_multiple_of(alignment);
        if is_aligned { Ok(()) } else { Err(Self::Misaligned { argument, offset, alignment }) }
    }

    pub(crate) fn check_type(argument: &'static str, dtype: DType, expected: DType) -> Checked {
        if dtype == expected { Ok(()) } else { Err(Self::WrongType { argument, dtype, expected }) }
    }

    pub(crate) fn check_layout(
        argument: &'static str,
        layout: Layout,
        expected: Layout,
    ) -> Checked {
        if layout == expected {
            Ok(())
        } else {
            Err(Self::WrongLayout { argument, layout, expected })
        }
    }

    pub(crate) fn check_indices(dtype: DType) -> Checked {
        if dtype.is_integer() { Ok(()) } else { Err(Self::NotIndices { dtype }) }
    }

    pub(crate) fn check_shape(
        argument: &'static str,
        shape: &[usize],
        expected: &[usize],
    ) -> Checked {
        if shape == expected {
            return Ok(());
        }
        Err(Self::WrongShape { argument, shape: shape.to_vec(), expected: expected.to_vec() })
    }

    /// `value` as a length or position, if it is at least `least`, which must not be negative.
    pub(crate) fn at_least(argument: &'static str, value: i64, least: i64) -> Result<usize, Self> {
        if value < least {
            return Err(Self::TooSmall { argument, value, least });
        }
        Ok(value.try_into().unwrap_or(usize::MAX))
    }
}
