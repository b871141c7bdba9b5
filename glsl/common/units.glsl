// Building a chunk from its units, in rounds of four lanes.
#include "common/chunk.glsl"

// Bytes that move together: an element, or as many neighbouring ones as the map keeps together.
layout(constant_id = 1) const uint UNIT = 4;

const uint UNITS_PER_CHUNK = 16 / UNIT;
// Units of 8 and 16 bytes leave lanes unused, and those compile away.
const uint ROUNDS = (UNITS_PER_CHUNK + 3) / 4;
const uvec4 LANE = uvec4(0, 1, 2, 3);

// Shifts one round's lanes in at the end of a chunk.
uvec4 append(uvec4 chunk, uvec4 lanes) {
    if (UNIT == 16) return lanes.xxxx;
    if (UNIT == 8) return lanes.xxyy;
    if (UNIT == 4) return lanes;
    if (UNIT == 2) return uvec4(chunk.zw, (lanes.xz & 0xffff) | lanes.yw << 16);
    lanes = (lanes & 0xff) << (8 * LANE);
    return uvec4(chunk.yzw, lanes.x | lanes.y | lanes.z | lanes.w);
}

uvec4 append_mask(uvec4 mask, bvec4 written) {
    return append(mask, mix(uvec4(0), uvec4(~0u), written));
}
