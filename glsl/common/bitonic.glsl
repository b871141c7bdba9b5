// Sorts within one workgroup, with a bitonic network. It takes all the 16 KiB of shared memory that every device has.
//
// With `HAS_PAYLOADS`, each word has a payload `MAX_PAIRS` words later, which orders equal words.
EXPORT const uint MAX_PAIRS = 2048;
shared uint sorted[2 * MAX_PAIRS];

uvec2 sorted_pair(uint at) {
    return uvec2(sorted[at], HAS_PAYLOADS ? sorted[MAX_PAIRS + at] : 0);
}

void set_pair(uint at, uvec2 pair) {
    sorted[at] = pair.x;
    if (HAS_PAYLOADS) sorted[MAX_PAIRS + at] = pair.y;
}

void order(uint low, uint high) {
    uvec2 first = sorted_pair(low), second = sorted_pair(high);
    if (first.x > second.x || (first.x == second.x && first.y > second.y)) {
        set_pair(low, second);
        set_pair(high, first);
    }
}

// Sorts each `run` of the first `count`. Unless there is only one, it is a power of two. All threads must call it.
void sort_runs(uint count, uint run) {
    // Each merge begins by mirroring its halves, so all comparisons go one way, and missing entries need no place.
    for (uint half_merged = 1; half_merged < run; half_merged *= 2) {
        for (uint distance = half_merged; distance > 0; distance /= 2) {
            barrier();
            uint flipped = distance == half_merged ? 2 * distance - 1 : distance;
            for (uint pair = gl_LocalInvocationID.x; 2 * (pair & -distance) < count; pair += gl_WorkGroupSize.x) {
                uint low = pair + (pair & -distance);
                if ((low ^ flipped) < count && low < count) order(low, low ^ flipped);
            }
        }
    }
    barrier();
}
