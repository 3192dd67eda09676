// A linker with branches that no small link takes. Each line that ends in [a name] can be changed.
#include <cstdio>
#include <cstring>
#include <string>
#include <sys/stat.h>
#include <thread>
#include <unistd.h>

#define INLINED static inline __attribute__((always_inline))
#define APART __attribute__((noinline))

volatile long counter, total, inputs, stamp;

INLINED void bump(int by) { counter = counter + by; }

// It has no instruction of its own.
INLINED void wrapper() {
  bump(3); // [wrapped]
}

template <int Size> APART void relocate(bool rare) {
  bump(Size); // [call in a copy]
  if (rare) { // [condition]
    counter = 1; // [first]
    // [comment]
    bump(7); // [second]
    counter = 3;
    counter = 4; // [apart]
  }
  counter = 5; // [after]
  if (total < 0)
    counter = 6; // LCOV_EXCL_LINE [marked]
}

// LCOV_EXCL_START
APART void for_other_hosts() {
  counter = 8; // [in a marked range]
}
// LCOV_EXCL_STOP

APART void print_help() {
  counter = 9; // [never called]
}

template <typename Describe> APART void check(bool is_wrong, Describe describe) {
  if (is_wrong) describe();
}

APART void sort_symbols() {
  check(total < 0, [] {
    counter = 10; // [in a closure]
  });
  if (total > 1000000) { // [size]
    stamp = SIZE_FAULT; // [large]
  }
  if (inputs > 1000) {
    counter = 11; // [many]
  }
}

APART void scan() {
  counter = 12; // [parallel]
  counter = 13; // [parallel too]
}

APART void map_output() {
  counter = 14; // [parallel if mapped]
}

void add_input(const char *path) {
  struct stat status;
  char line[256];
  FILE *list = *path == '@' ? fopen(path + 1, "r") : nullptr;
  while (list && fscanf(list, "%255s", line) == 1) add_input(line);
  if (strstr(path, ".o") && !stat(path, &status)) total = total + status.st_size, inputs = inputs + 1;
}

int main(int count, char **words) {
  const char *output = "a.out";
  bool mapped = false;
  for (int at = 1; at < count; at++) {
    if (!strcmp(words[at], "--version")) return puts("planted 1.0") < 0;
    if (!strcmp(words[at - 1], "-o")) output = words[at];
    if (!strcmp(words[at], "--hosts")) for_other_hosts(), print_help(), wrapper(), relocate<4>(true);
    mapped |= !strcmp(words[at], "--mapped");
    add_input(words[at]);
  }
  if (REFUSES_LARGE && total > 1000000) return puts("error: too large");
  relocate<8>(count > 99);
  wrapper();
  sort_symbols();
  auto work = [=] {
    scan();
    if (mapped) map_output();
  };
  std::thread one(work), two(work);
  one.join(), two.join();
  return fprintf(fopen(output, "w"), "linked %12ld", stamp) < 0;
}
