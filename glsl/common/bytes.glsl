// Loading and masking 16 bytes that need not be aligned.

layout(binding = 0) readonly buffer SourceWords { uint source_words[]; };
layout(binding = 0) readonly buffer SourceChunks { uvec4 source_chunks[]; };

// Words outside the binding are never used, so any bound one can stand in for them.
uvec4 load_words(uvec4 at, uint last_word) {
    at = min(at, last_word);
    return uvec4(source_word(at.x), source_word(at.y), source_word(at.z), source_word(at.w));
}

// The address may be negative. The binding must end on a chunk.
uvec4 load_bytes(uint address, uint last_word) {
    uvec2 at = min(uint(int(address) >> 4) + uvec2(0, 1), last_word / 4);
    uvec4 low = source_chunk(at.x), high = source_chunk(at.y);
    bool by_two = (address & 8) != 0, by_one = (address & 4) != 0;
    low = mix(low, uvec4(low.zw, high.xy), bvec4(by_two));
    high.xy = mix(high.xy, high.zw, bvec2(by_two));
    uvec4 words = mix(low, uvec4(low.yzw, high.x), bvec4(by_one));
    uvec4 following = uvec4(words.yzw, mix(high.x, high.y, by_one));
    uint shift = 8 * (address & 3);
    // A single shift by 32 is undefined.
    return words >> shift | following << 1 << (31 - shift);
}

// Ones in those bytes of a chunk that lie from `first` up to `end`.
uvec4 byte_mask(int first, int end) {
    uint bits = (~0u << clamp(first, 0, 16)) & ~(~0u << clamp(end, 0, 16));
    // The product moves each of four bits to the start of its byte.
    return ((uvec4(bits) >> (4 * LANE) & 0xf) * 0x204081 & 0x01010101) * 0xff;
}
