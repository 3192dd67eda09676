// Faults for compute-sanitizer to find, chosen by the first argument.
// The tests take the line of each from its "planted" comment.
#include <cassert>
#include <cstdlib>
#include <cstring>

__global__ void write_past_end(int *data) {
  data[threadIdx.x + 2] = 1;  // planted: memcheck
}

__global__ void race_on_shared(int *data) {
  __shared__ volatile int cells[64];
  cells[threadIdx.x] = threadIdx.x;  // planted: racecheck
  data[threadIdx.x] = cells[63 - threadIdx.x];
}

// racecheck calls a race within one warp a warning.
__global__ void race_in_warp(int *data) {
  __shared__ volatile int cells[32];
  cells[threadIdx.x] = threadIdx.x;  // planted: warp-race
  data[threadIdx.x] = cells[31 - threadIdx.x];
}

__global__ void fail_assertion(int *data) { assert(!data); }

__global__ void read_unset(int *data) {
  if (threadIdx.x < 2) data[threadIdx.x] += 1;  // planted: initcheck
}

__global__ void sync_outside_mask(int *data) {
  unsigned mask = __ballot_sync(~0u, threadIdx.x < 1);
  if (threadIdx.x <= 1) {
    data[threadIdx.x] = 1;
    __syncwarp(mask);  // planted: synccheck
    data[threadIdx.x + 32] = 2;
  }
}

int main(int, char **argv) {
  auto asked = [&](const char *fault) { return strcmp(argv[1], fault) == 0; };
  if (asked("no-cuda")) return 0;
  int *data;
  cudaMalloc(&data, 64 * sizeof(int));  // planted: leak
  if (asked("memcheck")) write_past_end<<<1, 64>>>(data);
  if (asked("racecheck")) race_on_shared<<<1, 64>>>(data);
  if (asked("initcheck")) read_unset<<<1, 64>>>(data);
  if (asked("synccheck")) sync_outside_mask<<<1, 32>>>(data);
  if (asked("warp-race")) race_in_warp<<<1, 32>>>(data);
  if (asked("assert")) fail_assertion<<<1, 1>>>(data);
  if (asked("api")) cudaSetDevice(1000);  // planted: api
  cudaDeviceSynchronize();
  if (!asked("leak")) cudaFree(data);
  if (asked("abort")) abort();
  return asked("exit") ? 7 : 0;
}
