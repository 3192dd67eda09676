// A linker that writes a constant file. Each line that ends in a name in brackets can be changed.
#include <cstdio>
#include <cstring>
#include <thread>

#define INLINED static inline __attribute__((always_inline))
#define APART __attribute__((noinline))

namespace toy {

volatile int counter;

INLINED void bump(int by) { counter = counter + by; }

INLINED void fold_sections() {
  counter = counter * 3; // [inlined]
}

APART void only_calls() {
  counter = 1;
  bump(5); // [call]
  counter = 2;
}

template <typename Word> APART void relocate(Word word) {
  // [comment]
  counter = word + 7; // [generic]
#ifdef OTHER_TARGET
  counter = 9; // [other target]
#endif
  counter = counter + 1; // [after removal]
}

APART void write_map(int level) {
  counter = level * 11; // [one overload]
}

APART void write_map(const char *name) {
  counter = name[0]; // [other overload]
}

void discarded() {
  for (int at = 0; at < 1000; at++) counter = counter * at; // [discarded]
}

APART void map_output() {
  counter = counter ^ 5; // [backing]
}

APART void scan() {
  std::thread worker([] {
    counter = counter - 4; // [closure]
  });
  worker.join();
}

} // namespace toy

int main(int count, char **words) {
  const char *output = "a.out";
  for (int at = 1; at < count; at++) {
    if (!strcmp(words[at], "--version")) return puts("planted 1.0") < 0;
    if (!strcmp(words[at - 1], "-o")) output = words[at];
    if (!strcmp(words[at], "--mapped")) toy::map_output();
    if (!strcmp(words[at], "--icf")) toy::fold_sections();
    if (!strcmp(words[at], "--32")) toy::relocate<char>(count), toy::write_map(words[at]);
  }
  toy::only_calls();
  toy::relocate<long>(count);
  toy::write_map(count);
#ifndef NO_THREAD
  toy::scan();
#endif
  return fputs("linked", fopen(output, "w")) < 0;
}
