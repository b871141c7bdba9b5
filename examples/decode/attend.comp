// Attention over a paged Q8_0 cache, a workgroup for each head of each row.
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Qkv { float qkv[]; };
layout(binding = 1) readonly buffer Cache { uint cache[]; };
layout(binding = 2) readonly buffer Schedule { uint schedule[][COLUMNS]; };
layout(binding = 3) writeonly buffer Y { float y[]; };

shared float scores[MAX_TOKENS];

// A token has its key and then its value. A block is an f16 scale and 32 signed bytes.
float cached(uint token, uint at) {
    uint slot = schedule[gl_WorkGroupID.y][FIRST_PAGE + token / PAGE] * PAGE + token % PAGE;
    uint block = slot * TOKEN_BYTES + at / 32 * 34, code = block + 2 + at % 32;
    float scale = unpackHalf2x16(cache[block / 4] >> block % 4 * 8).x;
    return scale * bitfieldExtract(int(cache[code / 4]), int(code % 4 * 8), 8);
}

void main() {
    uint own = gl_LocalInvocationID.x, head = gl_WorkGroupID.x * 64, row = gl_WorkGroupID.y, tokens = schedule[row][1] + 1;
    for (uint token = own; token < tokens; token += 64) {
        float score = 0;
        for (uint at = head; at < head + 64; at++) score += qkv[row * 3 * WIDTH + at] * cached(token, at);
        scores[token] = score / 8;
    }
    barrier();
    float highest = scores[0], total = 0, mixed = 0;
    for (uint token = 1; token < tokens; token++) highest = max(highest, scores[token]);
    for (uint token = 0; token < tokens; token++) {
        float weight = exp(scores[token] - highest);
        total += weight;
        mixed += weight * cached(token, WIDTH + head + own);
    }
    y[row * WIDTH + head + own] = mixed / total;
}
