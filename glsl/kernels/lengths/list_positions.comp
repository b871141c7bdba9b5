#version 450
// The position that each coordinate reads along an axis whose length is known only when the plan runs.
#include "common/kernel.glsl"

layout(binding = 1) writeonly buffer Positions { int positions[]; };

void main() {
    cursor = PUSHED_WORDS;
    uint at = invocation_index();
    if (at >= next_word()) return;
    int position = int(next_word() + at * next_word());
    int length = int(next_word()), period = int(next_word()), mirror = int(next_word());
    bool clamps = next_word() != 0;
    int shift = int(next_word()), outside = int(next_word());
    if (period > 0) {
        int flip = position >> 31;
        position = (int(uint(position ^ flip) % uint(period)) ^ flip) + (period & flip);
        if (position >= length) position = mirror - position;
    }
    if (clamps) position = min(max(position, 0), length - 1);
    positions[at] = position >= 0 && position < length ? position + shift : outside;
}
