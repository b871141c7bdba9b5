//! Kernels, and the lists of words that they take as parameters.

pub mod forms;
mod specialise;
mod stage;

pub use forms::{Form, MapForm};

/// How many parameters fit the 128 bytes of push constants that every device has.
pub const PUSHED_WORDS: usize = 32;
/// The size of the uniform block that has the rest: the most that every device binds.
pub const OVERFLOW_BYTES: u64 = 16 << 10;

#[repr(C, align(4))]
struct WordAligned<T: ?Sized>(T);

macro_rules! shaders {
    ($($variant:ident = $file:literal,)*) => {
        /// A file in `glsl/kernels`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Shader {
            $($variant,)*
        }

        impl Shader {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $file,)*
                }
            }

            pub fn spirv(self) -> &'static [u32] {
                let code: &'static WordAligned<[u8]> = match self {
                    $(Self::$variant => const {
                        &WordAligned(*include_bytes!(concat!(env!("SPIRV_DIR"), "/", $file, ".spv")))
                    },)*
                };
                bytemuck::cast_slice(&code.0)
            }
        }
    };
}

shaders! {
    CheckIndices = "check_indices",
    CheckTable = "check_table",
    ConvertPixels = "convert_pixels",
    MoveBlocks = "move_blocks",
    MoveChunks = "move_chunks",
    MoveLinear = "move_linear",
    MoveLinearTable = "move_linear_table",
    MoveRows = "move_rows",
    MoveSquares = "move_squares",
    MoveStrided = "move_strided",
    MoveTable = "move_table",
    MoveTexels = "move_texels",
    MoveTiles = "move_tiles",
    ScatterBins = "scatter_bins",
    ScatterClaim = "scatter_claim",
    ScatterFinish = "scatter_finish",
    ScatterKeys = "scatter_keys",
    ScatterReduce = "scatter_reduce",
    ScatterWinners = "scatter_winners",
    SortCount = "sort_count",
    SortPlace = "sort_place",
    SortScan = "sort_scan",
    SortSmall = "sort_small",
}

/// A shader and its specialisation constants: the key of a pipeline. It never holds a shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Kernel {
    pub shader: Shader,
    /// By constant id. The first is the workgroup size.
    pub constants: [u32; 6],
}

impl Kernel {
    pub fn new(shader: Shader, workgroup_size: u32, others: &[u32]) -> Self {
        let mut constants = [0; 6];
        constants[0] = workgroup_size;
        constants[1..=others.len()].copy_from_slice(others);
        Self { shader, constants }
    }

    pub fn workgroup_size(&self) -> u32 {
        self.constants[0]
    }
}

/// A kernel's parameters, in the order in which it reads them. Numbers wrap, as a shader's do.
#[derive(Debug)]
pub struct Words(pub Vec<u32>);

impl Words {
    pub fn of<const N: usize>(values: [i64; N]) -> Self {
        let mut words = Self(Vec::with_capacity(PUSHED_WORDS));
        words.push(values);
        words
    }

    pub fn push<const N: usize>(&mut self, values: [i64; N]) {
        self.0.extend(values.map(|value| value as u32));
    }

    pub fn pair(&mut self, value: i64) {
        self.push([value, value >> 32]);
    }

    /// An axis length from 1 to 2^31, for `peel` in `reshape.glsl`.
    pub fn extent(&mut self, extent: i64) {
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
            let mut words = Words::of([]);
            words.extent(divisor as i64);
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
