//! The options of a resize.

/// How a resize weighs the positions around each sample.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Filter {
    /// One position, whose bits are copied.
    Nearest,
    /// A triangle over two positions.
    #[default]
    Linear,
    /// Catmull-Rom, over four.
    Cubic,
    /// Each position by how much of it the result covers.
    Area,
}

/// Where result `i` of `m` samples an axis of `n` positions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Align {
    /// At `(i + 0.5) n / m - 0.5`, as Pillow and OpenCV do, and ONNX's `half_pixel`.
    #[default]
    Centers,
    /// At `i (n - 1) / (m - 1)`: `align_corners` in PyTorch and ONNX.
    Corners,
    /// At `i n / m`: ONNX's `asymmetric`, and PyTorch's `nearest`.
    Origin,
}
