// GGUF's formats of quantised blocks.
EXPORT const BlockFormat Q4_0 = 0;
EXPORT const BlockFormat Q4_1 = 1;
EXPORT const BlockFormat Q5_0 = 2;
EXPORT const BlockFormat Q5_1 = 3;
EXPORT const BlockFormat Q8_0 = 4;
EXPORT const BlockFormat Q2K = 5;
EXPORT const BlockFormat Q3K = 6;
EXPORT const BlockFormat Q4K = 7;
EXPORT const BlockFormat Q5K = 8;
EXPORT const BlockFormat Q6K = 9;
EXPORT const BlockFormat Iq4Nl = 10;
EXPORT const BlockFormat Iq4Xs = 11;
EXPORT const BlockFormat Mxfp4 = 12;

layout(constant_id = 6) const BlockFormat FORMAT = 0;

// Of the first five. Each has an f16 scale, then any f16 minimum, then any word of fifth bits, and then its codes.
const bool HAS_MINIMUM = FORMAT == Q4_1 || FORMAT == Q5_1;
const bool HAS_FIFTH_BITS = FORMAT == Q5_0 || FORMAT == Q5_1;
