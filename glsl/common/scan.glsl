// A prefix sum over the threads of a workgroup of `WORKGROUP_SIZE`.

// The threads' numbers are summed in two levels: within a team of this many, then across teams.
const uint TEAM = 16;

shared uint thread_totals[WORKGROUP_SIZE];
shared uint team_totals[WORKGROUP_SIZE / TEAM];

// The sum of what the threads before this one give. All threads must call it, and only once.
uint sum_before(uint own) {
    uint thread = gl_LocalInvocationID.x;
    thread_totals[thread] = own;
    barrier();

    uint before = 0;
    for (uint other = thread - thread % TEAM; other < thread; other++) before += thread_totals[other];
    if (thread % TEAM == TEAM - 1) team_totals[thread / TEAM] = before + own;
    barrier();

    for (uint team = 0; team < thread / TEAM; team++) before += team_totals[team];
    return before;
}
