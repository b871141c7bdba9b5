// One stage of an index map, applied to four lanes at once. `interface/stage.rs` writes its parameters.
#include "common/packed.glsl"
#include "ops/reshape.glsl"
#include "ops/slice.glsl"
#include "ops/pad.glsl"
#include "ops/gather_nd.glsl"

layout(binding = 2) readonly buffer SourceIndices { uint source_indices[]; };
#ifdef TABLED
// The table has taken the fourth binding, so both sides' indices share the third.
#define destination_indices source_indices
#else
layout(binding = 3) readonly buffer DestinationIndices { uint destination_indices[]; };
#endif
const bool OF_SOURCE = true;
const bool OF_DESTINATION = false;

// A form is a specialisation constant that says what a stage can do, so that the rest compiles away.
// Its low bits are the rank, and the next ones the length of an index tuple. Rank 0 is the general
// form, which reads both as parameters.
EXPORT const uint DEPTH_SHIFT = 4;
const uint COUNT_BITS = (1 << DEPTH_SHIFT) - 1;
// Constant borders.
EXPORT const uint PADS = 1 << 8;
// The strides of packed axes.
EXPORT const uint PAIRS = 1 << 9;
// Borders that repeat the source.
EXPORT const uint REPEATS = 1 << 10;
// Look-ups that serve only a part of their axis.
EXPORT const uint WINDOWS = 1 << 11;
// Indices of i64.
EXPORT const uint WIDE = 1 << 12;
// Every index looks up the same tuple, as for a start on the device. A compiler then does that once for all lanes.
EXPORT const uint ONE_TUPLE = 1 << 13;
// With `PAIRS`, the outermost axis has none, as the planes of a packed tensor do not.
EXPORT const uint PLANES = 1 << 14;
// Indices of any other type than i32, u32 and i64.
EXPORT const uint RARE_INDICES = 1 << 16;
// A kernel adds this if all lanes have the same index.
const uint ONE_LANE = 1 << 15;

uint rank_of(Form form) { return form & COUNT_BITS; }
uint depth_of(Form form) { return (form >> DEPTH_SHIFT) & COUNT_BITS; }
bool is_general(Form form) { return rank_of(form) == 0; }
bool looks_up(Form form) { return is_general(form) || depth_of(form) != 0; }
Form without_lookup(Form form) { return form & ~(COUNT_BITS << DEPTH_SHIFT); }
bool has(Form form, uint feature) { return (form & feature) != 0; }

struct Lanes {
    // Row-major into the next stage; after the last, an address.
    uvec4 index;
    // Lanes that will load from memory. The others take their fill value.
    bvec4 pending;
    // Lanes whose index lies in a window that another dispatch serves. They must not be written.
    bvec4 elsewhere;
    uvec4 fill_low;
    uvec4 fill_high;
};

Lanes start_lanes(uvec4 index, bvec4 pending) {
    return Lanes(index, pending, bvec4(false), uvec4(0), uvec4(0));
}

uvec4 next_offset(Form form, uvec4 position) {
    uvec4 offset = slice_offset(position, next_word());
    if (has(form, PAIRS)) offset += pair_offset(position, next_word());
    return offset;
}

uvec4 load_index_words(Form form, bool side, uvec4 at) {
    if (has(form, ONE_TUPLE | ONE_LANE)) return uvec4(side == OF_SOURCE ? source_indices[at.x] : destination_indices[at.x]);
    if (side == OF_SOURCE) {
        return uvec4(source_indices[at.x], source_indices[at.y], source_indices[at.z], source_indices[at.w]);
    }
    return uvec4(
        destination_indices[at.x], destination_indices[at.y], destination_indices[at.z], destination_indices[at.w]);
}

Indices load_indices(Form form, bool side, uint rule, uvec4 at) {
    bool is_any_type = is_general(form) || has(form, RARE_INDICES), is_signed = has(rule, INDICES_SIGNED);
    uint log_bytes = is_any_type ? rule >> INDEX_SIZE_SHIFT : has(form, WIDE) ? 3 : 2;
    if (log_bytes == 3) {
        Indices wide = Indices(load_index_words(form, side, 2 * at), load_index_words(form, side, 2 * at + 1));
        // A huge u64 must not pass for a negative number.
        if (is_any_type) wide.high = min(wide.high, is_signed ? ~0u : ~0u >> 1);
        return wide;
    }
    uvec4 low = load_index_words(form, side, is_any_type ? at >> (2 - log_bytes) : at);
    if (is_any_type) {
        uint spare = 32 - (8 << log_bytes);
        low <<= spare - (at << log_bytes) % 4 * 8;
        low = is_signed ? uvec4(ivec4(low) >> spare) : low >> spare;
    }
    return Indices(low, is_signed ? uvec4(ivec4(low) >> 31) : uvec4(0));
}

// Adds the coordinates in each lane's index tuple to its address. A lane out of range keeps fill 0.
void look_up(Form form, bool side, uint depth, uvec4 tuple, inout Lanes lanes) {
    uint rule = next_word();
    bvec4 in_range = bvec4(true);
    uvec4 offset = uvec4(0);
    bvec4 in_window = bvec4(true);
    [[unroll]] for (uint axis = 0; axis < depth; axis++) {
        uvec4 at = tuple + next_word();
        if (!has(form, ONE_TUPLE)) at = mix(uvec4(0), at, lanes.pending);
        Indices indices = load_indices(form, side, rule, at);
        uvec2 length = has(form, WINDOWS) ? next_pair() : uvec2(next_word(), 0);
        in_range = both(in_range, resolve_indices(indices, length, rule));
        if (has(form, WINDOWS)) {
            uvec2 first = next_pair();
            in_window = both(in_window, enter_window(indices, first, next_word()));
        }
        offset += next_offset(form, indices.low);
    }
    lanes.index += offset;
    in_range = both(in_range, lanes.pending);
    lanes.elsewhere = either(lanes.elsewhere, both(in_range, not(in_window)));
    lanes.pending = both(in_range, in_window);
}

void apply_stage(Form form, bool side, inout Lanes lanes) {
    uint rank = is_general(form) ? next_word() : rank_of(form);
    uint depth = is_general(form) ? next_word() : depth_of(form);
    uvec4 outer = lanes.index;
    uvec4 tuple = uvec4(0);
    bvec4 inside = bvec4(true);
    lanes.index = slice_start(next_word());

    // Axes come innermost first, so what remains of the index is the outermost coordinate.
    [[unroll]] for (uint axis = 0; axis < rank; axis++) {
        uvec4 position = outer;
        if (axis + 1 < rank) position = divmod(outer, next_divisor());
        if (has(form, PADS)) {
            uint before = next_word();
            inside = both(inside, pad_constant(position, before, next_word()));
        }
        if (has(form, REPEATS)) {
            uint highest = next_word();
            Divisor period = next_divisor();
            uint mirror = next_word();
            if (period.size != 0) position = pad_repeat(position, highest, period, mirror);
        }
        lanes.index += next_offset(has(form, PLANES) && axis + 1 == rank ? form & ~PAIRS : form, position);
        if (depth > 0 && !has(form, ONE_TUPLE)) tuple += next_offset(form, position);
    }

    if (has(form, PADS)) {
        uvec2 fill = next_pair();
        bvec4 in_border = both(lanes.pending, not(inside));
        lanes.fill_low = mix(lanes.fill_low, fill.xxxx, in_border);
        lanes.fill_high = mix(lanes.fill_high, fill.yyyy, in_border);
        lanes.pending = both(lanes.pending, inside);
    }
    if (depth > 0) look_up(form, side, depth, tuple, lanes);
}
