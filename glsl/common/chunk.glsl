// A chunk is the aligned 16 bytes of the destination that one invocation owns.

layout(binding = 1) buffer DestinationWords { uint destination_words[]; };
layout(binding = 1) buffer DestinationChunks { uvec4 destination_chunks[]; };

struct Chunk {
    uvec4 bits;
    // The bits that are this dispatch's to write.
    uvec4 mask;
};

// Another invocation may own the rest of the word, so a plain store would be a race.
void merge_word(uint at, uint bits, uint mask) {
    atomicAnd(destination_word(at), ~mask);
    atomicOr(destination_word(at), bits & mask);
}

// Stores only the masked bits. `unit` is the fewest bytes that the mask treats together.
void store_masked(uint at, Chunk chunk, uint unit) {
    if (all(equal(chunk.mask, uvec4(~0u)))) {
        destination_chunk(at) = chunk.bits;
    } else if (unit < 16) {
        [[unroll]] for (uint word = 0; word < 4; word++) {
            if (chunk.mask[word] == ~0u) {
                destination_word(4 * at + word) = chunk.bits[word];
            } else if (unit < 4 && chunk.mask[word] != 0) {
                merge_word(4 * at + word, chunk.bits[word], chunk.mask[word]);
            }
        }
    }
}
