#version 450
// The entries of a few tuples, in order of key. One workgroup sorts them with a bitonic network.
#include "common/kernel.glsl"
#include "common/keys.glsl"

// These fill the 16 KiB of shared memory that every device has.
EXPORT const uint MAX_TUPLES = 2048;
shared uint keys[MAX_TUPLES];
shared uint tuples[MAX_TUPLES];

// Equal keys stay in the order of their tuples.
void order(uint low, uint high) {
    uvec2 first = uvec2(keys[low], tuples[low]), second = uvec2(keys[high], tuples[high]);
    if (first.x > second.x || (first.x == second.x && first.y > second.y)) {
        keys[low] = second.x;
        tuples[low] = second.y;
        keys[high] = first.x;
        tuples[high] = first.y;
    }
}

void main() {
    uint count = next_word(), dropped = next_word();
    uint thread = gl_LocalInvocationID.x, threads = gl_WorkGroupSize.x;
    uint key_stage = cursor;
    // Every invocation takes this one, which moves its cursor on to the payload's stage.
    keys[thread] = next_key(thread, thread < count, dropped);
    tuples[thread] = thread;
    uint payload_stage = cursor;
    for (uint tuple = thread + threads; tuple < count; tuple += threads) {
        cursor = key_stage;
        keys[tuple] = next_key(tuple, true, dropped);
        tuples[tuple] = tuple;
    }

    // Each merge begins by mirroring its halves, so all comparisons go one way, and missing entries need no place.
    for (uint half_merged = 1; half_merged < count; half_merged *= 2) {
        for (uint distance = half_merged; distance > 0; distance /= 2) {
            barrier();
            uint flipped = distance == half_merged ? 2 * distance - 1 : distance;
            for (uint pair = thread; 2 * (pair & -distance) < count; pair += threads) {
                uint low = pair + (pair & -distance);
                if ((low ^ flipped) < count && low < count) order(low, low ^ flipped);
            }
        }
    }
    barrier();
    for (uint at = thread; at < count; at += threads) {
        cursor = payload_stage;
        entries[at] = uvec2(keys[at], next_payload(tuples[at]));
    }
}
