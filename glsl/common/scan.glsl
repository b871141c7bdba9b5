// A prefix sum over the threads of a workgroup of `WORKGROUP_SIZE`. Numbers have a high word only if `IS_WIDE`.

// The threads' numbers are summed in two levels: within a team of this many, then across teams.
const uint TEAM = 16;

shared uint thread_totals[2][WORKGROUP_SIZE];
shared uint team_totals[2][WORKGROUP_SIZE / TEAM];

uvec2 plus(uvec2 a, uvec2 b) {
    uint carry, low = uaddCarry(a.x, b.x, carry);
    return uvec2(low, IS_WIDE ? a.y + b.y + carry : 0);
}

#define load_number(words, at) uvec2(words[0][at], IS_WIDE ? words[1][at] : 0)
#define store_number(words, at, number) { words[0][at] = (number).x; if (IS_WIDE) words[1][at] = (number).y; }

// The sum of what the threads before this one give. All threads must call it, and only once.
uvec2 sum_before(uvec2 own) {
    uint thread = gl_LocalInvocationID.x;
    store_number(thread_totals, thread, own);
    barrier();
    uvec2 before = uvec2(0);
    for (uint other = thread - thread % TEAM; other < thread; other++) before = plus(before, load_number(thread_totals, other));
    if (thread % TEAM == TEAM - 1) store_number(team_totals, thread / TEAM, plus(before, own));
    barrier();
    for (uint team = 0; team < thread / TEAM; team++) before = plus(before, load_number(team_totals, team));
    return before;
}
