// A block's scale from its largest magnitude, and its elements quantised by that. A team of invocations shares a block.
#include "common/converted.glsl"
#include "ops/arithmetic.glsl"

EXPORT const uint WORKGROUP_SIZE = 128;

// As bits, which order magnitudes as their values do, with a NaN above all.
shared uint largest[WORKGROUP_SIZE];

struct Team {
    Traits destination;
    Traits source;
    Divisor members;
    uint member;
    uint block;
    uint elements;
    // Where the block lies on each side.
    Lanes place;
    Lanes x;
    // Whether the block exists, and is this dispatch's to read.
    bool is_served;
    float scale;
};

// Four elements of the block, from `first` on. Those past its end are zero.
vec4 load_four(Team team, uint first) {
    DType type = type_of(team.source);
    bool is_loaded = team.x.pending.x;
    bvec4 exists = QUADS == 0 ? lessThan(first + LANE, uvec4(team.elements)) : bvec4(true);
    uint start = is_loaded ? team.x.index.x + first : 0;
    uvec4 elements = QUADS == 0
        ? load_each(team.source, start + mix(uvec4(0), LANE, both(exists, bvec4(is_loaded)))).low
        : quad_of(load_group(team.source, start / 4), 0, type);
    return widen_to_f32(mix(uvec4(0), is_loaded ? elements : uvec4(team.x.fill_low.x & bits_of(type)), exists), type);
}

Team find_scale() {
    Team team;
    team.destination = next_traits(DESTINATION_TRAITS);
    team.source = next_traits(X_TRAITS);
    team.block = invocation_index();
    team.members = next_divisor();
    team.member = divmod(team.block, team.members);
    team.block = enter_box(uvec4(team.block)).x;
    bvec4 is_served = bvec4(team.block < next_word());
    team.elements = next_word();
    float per_magnitude = uintBitsToFloat(next_word());
    team.place = follow_destination(DESTINATION_FORM, team.destination, uvec4(team.block));
    team.x = follow(X_FORM, team.source, uvec4(team.block), is_served);
    team.is_served = is_served.x;

    uint leader = gl_LocalInvocationID.x - team.member;
    if (team.member == 0) largest[leader] = 0;
    barrier();
    uvec4 magnitudes = uvec4(0);
    for (uint first = 4 * team.member; first < (team.is_served ? team.elements : 0); first += 4 * team.members.size) {
        magnitudes = max(magnitudes, floatBitsToUint(load_four(team, first)) & ~F32_SIGN);
    }
    atomicMax(largest[leader], max(max(magnitudes.x, magnitudes.y), max(magnitudes.z, magnitudes.w)));
    barrier();
    precise float scale = uintBitsToFloat(largest[leader]) * per_magnitude;
    team.scale = scale;
    return team;
}

bool stores_scale(Team team, Lanes place) {
    return team.member == 0 && team.is_served && place.pending.x;
}

void store_elements(Team team) {
    vec4 factor = reciprocal(vec4(team.scale));
    DType to = type_of(team.destination);
    uint start = team.place.index.x, end = team.is_served && team.place.pending.x ? team.elements : 0;
    for (uint first = 4 * team.member; first < end; first += 4 * team.members.size) {
        uvec4 results = quantize(load_four(team, first), factor, vec4(0), to), group = uvec4(0);
        if (QUADS == 0) {
            store_each(start + first + LANE, Elements(results, uvec4(0)), lessThan(first + LANE, uvec4(end)), to);
        } else {
            set_quad(group, 0, results, to);
            store_group((start + first) / 4, group, to);
        }
    }
}
