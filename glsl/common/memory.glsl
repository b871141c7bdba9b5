// The source and the destination of a kernel that can take them either as bindings or by address.
//
// A kernel that defines `CAN_TAKE_ADDRESSES` is compiled a second time, with `BY_ADDRESS`.
#ifdef BY_ADDRESS
layout(buffer_reference, buffer_reference_align = 4) buffer WordAt { uint value; };
layout(buffer_reference, buffer_reference_align = 8) buffer PairAt { uvec2 value; };
layout(buffer_reference, buffer_reference_align = 16) buffer ChunkAt { uvec4 value; };

uvec2 source_address = uvec2(pushed[ADDRESSES_AT], pushed[ADDRESSES_AT + 1]);
uvec2 destination_address = uvec2(pushed[ADDRESSES_AT + 2], pushed[ADDRESSES_AT + 3]);

// Indexing an array would be simpler, but a driver may work out that offset in 32 bits.
uvec2 advanced(uvec2 address, uint at, uint log_bytes) {
    uint carry, low = uaddCarry(address.x, at << log_bytes, carry);
    return uvec2(low, address.y + (at >> (32 - log_bytes)) + carry);
}

#define source_word(at) WordAt(advanced(source_address, at, 2)).value
#define source_pair(at) PairAt(advanced(source_address, at, 3)).value
#define source_chunk(at) ChunkAt(advanced(source_address, at, 4)).value
#define destination_word(at) WordAt(advanced(destination_address, at, 2)).value
#define destination_pair(at) PairAt(advanced(destination_address, at, 3)).value
#define destination_chunk(at) ChunkAt(advanced(destination_address, at, 4)).value
#else
#define source_word(at) source_words[at]
#define source_pair(at) source_pairs[at]
#define source_chunk(at) source_chunks[at]
#define destination_word(at) destination_words[at]
#define destination_pair(at) destination_pairs[at]
#define destination_chunk(at) destination_chunks[at]
#endif
