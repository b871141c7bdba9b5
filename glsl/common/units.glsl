// Building a chunk from its units, four units in each iteration.
#include "common/chunk.glsl"

// Bytes that move together: an element, or as many neighbouring ones as the map keeps together.
// With 0, it is a parameter. Otherwise `unit` is a constant too, once the driver has specialised it.
layout(constant_id = 1) const uint FIXED_UNIT = 4;
uint unit = FIXED_UNIT;

uint chunk_of(uint address) { return address >> (4 - findLSB(unit)); }
uint units_per_chunk() { return 16u >> findLSB(unit); }
uint place_in_chunk(uint address) { return address & (units_per_chunk() - 1); }
// Units of 8 and 16 bytes leave lanes unused, and those compile away.
uint iterations() { return (units_per_chunk() + 3) / 4; }

// With 16-byte units, each lane moves a chunk of its own.
EXPORT const uint LANES = 4;

// Shifts one iteration's lanes in at the end of a chunk.
uvec4 append(uvec4 chunk, uvec4 lanes) {
    if (unit == 16) return lanes.xxxx;
    if (unit == 8) return lanes.xxyy;
    if (unit == 4) return lanes;
    if (unit == 2) return uvec4(chunk.zw, (lanes.xz & 0xffff) | lanes.yw << 16);
    lanes = (lanes & 0xff) << (8 * LANE);
    return uvec4(chunk.yzw, lanes.x | lanes.y | lanes.z | lanes.w);
}

uvec4 append_mask(uvec4 mask, bvec4 written) {
    return append(mask, mix(uvec4(0), uvec4(~0u), written));
}
