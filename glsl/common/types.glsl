// What shaders and the host must agree on. `build/interface.rs` turns two kinds of line, in any file
// under `glsl/`, into Rust:
//
//     layout(constant_id = 3) const Form ROW_FORM = 0;    a field of that file's `Constants`
//     EXPORT const uint TILE_WORDS = 2304;                a constant in that file's module
#define EXPORT

// Each of these is a Rust type on the host, and a number here.
#define Form uint
#define CastTypes uint
#define DType uint
#define Reduce uint
#define MapForm uint
#define Traits uint
#define Arithmetic uint
#define BlockFormat uint
#define ChannelType uint
#define Filter uint

// The variants of two Rust enums, by their Rust names. A variant that is missing here is a compile error.
EXPORT const DType Bool = 0;
EXPORT const DType U8 = 1;
EXPORT const DType I8 = 2;
EXPORT const DType U16 = 3;
EXPORT const DType I16 = 4;
EXPORT const DType F16 = 5;
EXPORT const DType BF16 = 6;
EXPORT const DType U32 = 7;
EXPORT const DType I32 = 8;
EXPORT const DType F32 = 9;
EXPORT const DType U64 = 10;
EXPORT const DType I64 = 11;
EXPORT const DType F64 = 12;
EXPORT const DType F8E4M3 = 13;
EXPORT const DType F8E5M2 = 14;

EXPORT const Reduce Sum = 0;
EXPORT const Reduce Mean = 1;
EXPORT const Reduce Mul = 2;
EXPORT const Reduce Min = 3;
EXPORT const Reduce Max = 4;
EXPORT const Reduce Replace = 5;
