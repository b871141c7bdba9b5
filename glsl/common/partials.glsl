// Handing a partial result to another invocation of the workgroup.

EXPORT const uint MAX_WORKGROUP_SIZE = 256;

// By word and then by invocation, which keeps neighbours in different banks.
shared uint partial_words[TOTAL_WORDS * MAX_WORKGROUP_SIZE];

void share_partial(Partial partial) {
    [[unroll]] for (uint word = 0; word < TOTAL_WORDS; word++) {
        uint bits = word < VALUE_WORDS ? partial.value[min(word, 3)] : partial.operands;
        partial_words[word * MAX_WORKGROUP_SIZE + gl_LocalInvocationID.x] = bits;
    }
}

Partial shared_partial(uint invocation) {
    Partial partial = Partial(uvec4(0), partial_words[VALUE_WORDS * MAX_WORKGROUP_SIZE + invocation]);
    [[unroll]] for (uint word = 0; word < VALUE_WORDS; word++) {
        partial.value[word] = partial_words[word * MAX_WORKGROUP_SIZE + invocation];
    }
    return partial;
}
