// What a shader needs to know of each element type.

// Four elements, with no bits above their own. Only an 8-byte type has high words.
struct Elements {
    uvec4 low;
    uvec4 high;
};

uint bytes_of(DType type) {
    return type == U64 || type == I64 || type == F64 ? 8
        : type == U32 || type == I32 || type == F32 ? 4
        : type == U16 || type == I16 || type == F16 || type == BF16 ? 2
        : 1;
}

bool is_fp8(DType type) { return type == F8E4M3 || type == F8E5M2; }
bool is_float(DType type) { return is_fp8(type) || type == F16 || type == BF16 || type == F32 || type == F64; }
bool is_signed_integer(DType type) { return type == I8 || type == I16 || type == I32 || type == I64; }

// The bits of a low word that an element has.
uint bits_of(DType type) {
    return ~0u >> (32 - 8 * min(bytes_of(type), 4));
}
