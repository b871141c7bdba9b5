// Draws a token for each row, as the greatest of its logits plus Gumbel noise.
layout(local_size_x = 128) in;
layout(binding = 0) readonly buffer Logits { float logits[]; };
layout(binding = 1) readonly buffer Schedule { uint schedule[][COLUMNS]; };
layout(binding = 2) writeonly buffer Sampled { uint sampled[]; };
layout(push_constant) uniform Pushed { uint offset; int row_stride, token_stride; };

const float TEMPERATURE = 0.6;
shared float highest[128];
shared uint chosen[128];

float noise(uint seed) {
    for (uint turn = 0; turn < 3; turn++) seed = (seed ^ seed >> 15) * 0x9e3779b1u;
    return -log(-log((float(seed >> 9) + 0.5) / (1 << 23)));
}

void main() {
    uint own = gl_LocalInvocationID.x, row = gl_WorkGroupID.x;
    uint seed = (schedule[row][0] * MAX_TOKENS + schedule[row][1]) * VOCABULARY;
    highest[own] = -1e30;
    chosen[own] = 0;
    for (uint token = own; token < VOCABULARY; token += 128) {
        float score = logits[offset + row * row_stride + token * token_stride] + TEMPERATURE * noise(seed + token);
        if (score > highest[own]) {
            highest[own] = score;
            chosen[own] = token;
        }
    }
    barrier();
    if (own != 0) return;
    for (uint other = 1; other < 128; other++) own = highest[other] > highest[own] ? other : own;
    sampled[row] = chosen[own];
}
