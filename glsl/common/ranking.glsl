// What the kernels of `top_k` share. An entry is an element's key and its index, and the least entries are picked.
#include "common/chunk.glsl"

layout(binding = 0) readonly buffer Elements { uint elements[]; };
layout(binding = 2) readonly buffer Entries { uvec2 entries[]; };
layout(binding = 3) writeonly buffer Indices { uint indices[]; };

// It stands for no element, and comes after all.
const uvec2 NO_ENTRY = uvec2(~0u);

struct Ranking {
    // Of each row: its elements, and how many are picked.
    uint row_length, k;
    // Where the first row's elements, values and indices begin.
    uint first_element, first_value, first_index;
    // 16 if an element is half a word, and otherwise 0.
    uint spare_bits;
    // The bits of infinity at the top of a word, or 0 for an integer.
    uint infinity;
    // Flipping these makes unsigned order the wanted one.
    uint flipped;
} ranking;

void next_ranking() {
    uvec2 row = next_pair(), firsts = next_pair(), more = next_pair(), format = next_pair();
    ranking = Ranking(row.x, row.y, firsts.x, firsts.y, more.x, more.y, format.x, format.y);
}

// At the top of a word.
uint element_of(uint row, uint index) {
    uint at = ranking.first_element + row * ranking.row_length + index, spare = ranking.spare_bits;
    return elements[at >> spare / 16] >> (at * 16 & spare) << spare;
}

uint key_of(uint bits) {
    uint magnitude = bits & 0x7fffffff;
    // Both zeros get one key, and all NaNs the highest.
    uint of_float = magnitude > ranking.infinity ? ~0u : 0x80000000 + (int(bits) < 0 ? -magnitude : magnitude);
    return ((ranking.infinity == 0 ? bits : of_float) ^ ranking.flipped) >> ranking.spare_bits;
}

uvec2 entry_of(uint row, uint index) {
    return uvec2(key_of(element_of(row, index)), index);
}

bool comes_before(uvec2 a, uvec2 b) {
    return a.x < b.x || (a.x == b.x && a.y < b.y);
}

// The value is copied from its element, since a key has lost the sign of a zero and the payload of a NaN.
void store_result(uint row, uint rank, uint index) {
    uint at = ranking.first_value + row * ranking.k + rank, bits = element_of(row, index);
    indices[ranking.first_index + row * ranking.k + rank] = index;
    if (ranking.spare_bits == 0) destination_word(at) = bits;
    else merge_word(at / 2, bits >> 16 | bits, 0xffffu << at % 2 * 16);
}
