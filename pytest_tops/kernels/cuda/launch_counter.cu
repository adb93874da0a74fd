// This kernel does the least work that proves that it ran. It is launched with one thread, and the
// launches of one stream do not overlap, so it needs no atomic operation.
extern "C" __global__ void launch_counter(unsigned long long* launches) { *launches += 1; }
